# Completion of filprove for bash. It reads the program's own help, so it knows what that version does.
# shellcheck shell=bash

_filprove_commands() { sed -nE '/^COMMANDS:/,/^$/ s/^  ([a-z][a-z0-9-]*) .*/\1/p' <<<"$1"; }

_filprove() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local path=() word help value words
  help=$("$1" help 2>/dev/null) || return
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ $word != help ]] && _filprove_commands "$help" | grep -qxF -- "$word"; then
      path+=("$word")
      help=$("$1" help "${path[@]}")
    fi
  done

  if [[ $previous =~ ^--?[a-z-]+$ ]]; then
    value=$(sed -nE "s/^ +(-[a-z], +)?$previous(, +--[a-z-]+)? ([^ ]+).*/\3/p" <<<"$help")
  fi
  if [[ $value == *'|'* && $value != *[A-Z]* ]]; then
    words=${value//|/ }
  elif [[ $value ]]; then
    return # a file name, by default
  elif [[ $current == -* ]]; then
    words=$(grep -oE '^ +-[-a-zA-Z0-9, ]*' <<<"$help" | grep -oE -- '--[a-z][a-z0-9-]*')
  else
    words=$(_filprove_commands "$help")
    [[ $help != *$'\n  KIND '* ]] || words+=" porep snap wpost winning"
    [[ $help != *$'\n  ID '*porep* ]] || words+=" $(echo {porep,snap,wpost,winning}-{2k,8m,512m,32g,64g})"
    [[ ${path[*]} != "params fetch" ]] || words+=" 2KiB 8MiB 512MiB 32GiB 64GiB"
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _filprove filprove
