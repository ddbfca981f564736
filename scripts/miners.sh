#!/usr/bin/env bash
# ./run miners [PYTEST OPTION...]: filprove behind a real Lotus, on a private chain.
set -euo pipefail
source scripts/common.sh
need cargo go

cache=$FILPROVE_CACHE/miners
interop/miners/ffi/build.sh "$cache/filecoin-ffi" "$jobs"
# The workspace puts the built copy of filecoin-ffi in the place of the module.
export GOWORK=$cache/go.work
rm -f "$GOWORK"
go work init "$PWD/interop/miners"
go work edit -replace "github.com/filecoin-project/filecoin-ffi=$cache/filecoin-ffi"

build filprove
go build -C interop/miners -p "$jobs" -ldflags="-s -w" -o "$PWD/$build_dir/bin/lotus_chain"
for circuit in porep-2k snap-2k wpost-2k winning-2k; do ensure_dev_key $circuit; done
FILPROVE_BIN=$PWD/$build_dir/bin python -m pytest -p no:cacheprovider -x \
  interop/test_lotus_chain.py "$@"
go vet -C interop/miners -p "$jobs" .
