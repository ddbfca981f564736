#!/usr/bin/env bash
# ./run demo: proves a 2 KiB PoRep through the daemon, with a development key.
set -euo pipefail
source scripts/common.sh
build filprove
ensure_porep_key
PATH=$PWD/$build_dir/bin:$PATH

work=$(mktemp -d)
address=unix://$work/filprove.sock
daemon=
trap '[ -z "$daemon" ] || { kill "$daemon" && wait "$daemon"; } || :; rm -r "$work"' EXIT

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

show filprove sample porep-2k --out "$work/request.json"

serve=(filprove serve --listen "$address" --params "$dev_params" --dev-params)
printf '\n$ %s &\n' "${serve[*]}"
"${serve[@]}" 2>"$work/daemon.log" &
daemon=$!
until filprove status --server "$address" &>/dev/null; do
  kill -0 "$daemon" 2>/dev/null || fail "the daemon did not start: $(cat "$work/daemon.log")"
  sleep 0.1
done

show filprove prove --request "$work/request.json" --out "$work/proof" --server "$address"
show filprove verify --request "$work/request.json" --proof "$work/proof" --params "$dev_params" --dev-params
printf '\nThe log of the daemon, with the time of each phase:\n'
cat "$work/daemon.log"
