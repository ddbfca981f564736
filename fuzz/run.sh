#!/usr/bin/env bash
# fuzz/run.sh [SECONDS [TARGET...]]: builds the fuzzers under AddressSanitizer and UBSan, and runs
# them one after another, for 600 seconds each by default. It stops at the first finding, whose
# input it leaves in build-fuzz/findings; build-fuzz/bin/fuzz_TARGET FILE repeats it.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

seconds=${1:-600}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || targets=(c1 bincode keys download sizes settings tap request lotus damocles)
clang=$FILPROVE_CACHE/fuzz
ensure_environment "$toolchain" environment.yml
ensure_environment "$clang" fuzz/environment.yml

if [ ! -f build-fuzz/build.ninja ]; then
  gcc=$toolchain/bin/x86_64-conda-linux-gnu-g++
  flags=(--no-default-config --target=x86_64-conda-linux-gnu "--sysroot=$("$gcc" -print-sysroot)"
    "--gcc-install-dir=$(dirname "$("$gcc" -print-libgcc-file-name)")" -fsanitize=fuzzer-no-link)
  cmake -S . -B build-fuzz -G Ninja -DCMAKE_PREFIX_PATH="$toolchain" \
    -DCMAKE_CXX_COMPILER="$clang/bin/clang" -DCMAKE_CXX_COMPILER_ARG1=--driver-mode=g++ \
    -DCMAKE_CXX_FLAGS="${flags[*]}" -DCMAKE_BUILD_RPATH="$toolchain/lib" \
    -DFILPROVE_CUDA=OFF -DFILPROVE_SANITIZE=address,undefined -DFILPROVE_FUZZ=ON
fi
ninja -C build-fuzz -j "$jobs" "${targets[@]/#/fuzz_}"

for target in "${targets[@]}"; do
  corpus=build-fuzz/corpus/$target
  mkdir -p "$corpus" build-fuzz/findings
  # The seeds are written before libFuzzer reads the folder.
  FILPROVE_FUZZ_CORPUS=$corpus "build-fuzz/bin/fuzz_$target" "$corpus" -max_total_time="$seconds" \
    -timeout=60 -rss_limit_mb=2048 -print_final_stats=1 -artifact_prefix="build-fuzz/findings/$target-"
done
