#!/usr/bin/env bash
# ./run demo [CIRCUIT]: proves a sample through the daemon, with a development key.
set -euo pipefail
source scripts/common.sh
build filprove
PATH=$PWD/$build_dir/bin:$PATH

work=$(mktemp -d)
address=unix://$work/filprove.sock
daemon=
trap '[ -z "$daemon" ] || { kill "$daemon" && wait "$daemon"; } || :; rm -r "$work"' EXIT

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

circuit=${1:-wpost-2k}
ensure_dev_key "$circuit"
show filprove sample "$circuit" --out "$work/request.json"

# An empty configuration keeps the demo apart from a daemon that is installed on this host.
serve=(filprove serve -c /dev/null --listen "$address" --state "$work/state"
  --params "$dev_params" --dev-params)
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
[ $# -gt 0 ] || printf '\nThat was a WindowPoSt. For a PoRep, whose key takes minutes without a GPU: ./run demo porep-2k\n'
