#!/usr/bin/env bash
# Builds build/bin/peer-c2 and build/bin/peer-kernels, which need only glibc and a driver.
# usage: bench/peer/build.sh [ARCHITECTURE]     (default: sm_90)
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/common.sh
ensure_environment "$toolchain" environment.yml
need cargo

export CARGO_TARGET_DIR=$FILPROVE_CACHE/peer-${1:-sm_90} NVCC_APPEND_FLAGS=-arch=${1:-sm_90}
export CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++ CXXSTDLIB=
export RUSTFLAGS="-Clinker=$CC -L$toolchain/lib -Clink-arg=-l:libstdc++.a -Clink-arg=-lc"
cargo build --release --jobs "$jobs" --manifest-path bench/peer/Cargo.toml
install -D -t build/bin "$CARGO_TARGET_DIR"/release/peer-{c2,kernels}
