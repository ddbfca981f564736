#!/usr/bin/env bash
# ./run lint [FILE...]: every linter that applies to those files, or to the whole checkout.
set -euo pipefail
source scripts/common.sh
ensure_environment "$FILPROVE_CACHE/lint" scripts/lint-environment.yml
linters=$FILPROVE_CACHE/lint/bin

mapfile -t candidates < <(git ls-files --cached --others --exclude-standard -- "$@")
[ ${#candidates[@]} -gt 0 ] || fail "no such files in this checkout: $*"
failed=()

# check NAME PATTERN COMMAND...: runs COMMAND on the files whose path matches PATTERN, if any.
check() {
  local name=$1 pattern=$2 files=() file
  for file in "${candidates[@]}"; do
    if [[ -f $file && $file =~ $pattern ]]; then files+=("$file"); fi
  done
  [ ${#files[@]} -gt 0 ] || return 0
  echo "lint: $name"
  "${@:3}" "${files[@]}" || failed+=("$name")
}

tidy() {
  configure || return
  # Makes the generated headers, and compiles nothing.
  ninja -C "$build_dir" --quiet build.ninja || return
  ninja -C "$build_dir" -t targets rule CUSTOM_COMMAND | grep -E '\.(h|inc)$' |
    xargs ninja -C "$build_dir" --quiet || return
  python scripts/tidy.py --clang-tidy "$linters/clang-tidy" --toolchain "$toolchain" \
    --build "$build_dir" --cache "$FILPROVE_CACHE/tidy" --jobs "$jobs" "$@"
}

clippy() {
  cargo clippy --quiet --release --jobs "$jobs" --manifest-path interop/oracle/Cargo.toml -- -D warnings
}

clippy_damocles() {
  cargo_damocles clippy -- -D warnings
}

# interop/miners needs filecoin-ffi built, so ./run miners vets it.
go_checks() {
  ! gofmt -d "$@" | grep . && generate_go_stubs && go vet -C interop/client ./... &&
    go vet -C interop/lotus ./...
}

ruff() {
  "$linters/ruff" format --no-cache --diff --quiet "$@" && "$linters/ruff" check --no-cache --quiet "$@"
}

# Folder by folder, since several have a conftest.py.
mypy() {
  local folder status=0
  for folder in $(dirname "$@" | sort -u); do
    "$linters/mypy" --cache-dir "$FILPROVE_CACHE/mypy" --no-error-summary "$folder"/*.py || status=1
  done
  return $status
}

check clang-format '\.(cpp|h|cu|cuh)$' "$linters/clang-format" --dry-run --Werror
check shellcheck '(\.sh|(^|/)run)$' "$linters/shellcheck" --external-sources
check ruff '\.py$' ruff
check mypy '\.py$' mypy
check biome '\.(html|js|mjs)$' "$linters/biome" lint --error-on-warnings
check rustfmt '\.rs$' rustfmt --edition 2021 --check
check clippy '^interop/oracle/' clippy
check clippy '^interop/damocles/' clippy_damocles
check go '\.go$' go_checks
check clang-tidy '\.(cpp|h|cu|cuh)$' tidy

[ ${#failed[@]} -eq 0 ] || fail "lint failed: ${failed[*]}"
echo "lint: clean"
