#!/usr/bin/env bash
# ./run interop [--full] [PYTEST OPTION...]: filprove against the reference and real clients.
set -euo pipefail
source scripts/common.sh
need cargo go haproxy

build filprove witness_dump prove_fixed vanilla_dump
build_oracle
cargo_damocles build
generate_go_stubs
go build -C interop/client -o "$PWD/$build_dir/bin/curio_client"
go build -C interop/lotus -o "$PWD/$build_dir/bin/lotus_miner"
FILPROVE_BIN=$PWD/$build_dir/bin exec python -m pytest -p no:cacheprovider interop \
  --ignore interop/test_lotus_chain.py "$@"
