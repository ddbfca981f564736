#!/usr/bin/env bash
# ./run package: a relocatable archive that needs only glibc 2.28 and, for the GPU, a driver.
set -euo pipefail
source scripts/common.sh

build_dir=build-package
export FILPROVE_TESTS=OFF FILPROVE_CUDA=${FILPROVE_CUDA:-ON} FILPROVE_SANITIZE=
# Code also runs on later cards with the same major number: sm_86 serves sm_89.
export FILPROVE_CUDA_ARCHS=${FILPROVE_CUDA_ARCHS:-75-real;80-real;86-real;90-real;100-real;120-real}
build filprove

name=filprove-$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' $build_dir/CMakeCache.txt)-linux-x86_64
root=$build_dir/$name
rm -rf "$root"
cmake --install $build_dir --prefix "$root" --strip >/dev/null
python scripts/licences.py "$toolchain" "$root/lib/filprove" "$root/share/doc/filprove/third-party"

glibc=$(x86_64-conda-linux-gnu-objdump -p "$root/bin/filprove" "$root"/lib/filprove/* |
  grep -oP 'GLIBC_2\.\K\d+' | sort -n | tail -1)
[ "$glibc" -le 28 ] || fail "the archive would need glibc 2.$glibc"

mkdir -p build
tar -C $build_dir --sort=name --owner=0 --group=0 -czf "build/$name.tar.gz" "$name"
echo "build/$name.tar.gz"
