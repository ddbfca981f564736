#!/usr/bin/env bash
# ./run package: a relocatable archive and a .deb. Both need only glibc 2.28 and, for a GPU, a driver.
set -euo pipefail
source scripts/common.sh

build_dir=build-package
export FILPROVE_TESTS=OFF FILPROVE_CUDA=${FILPROVE_CUDA:-ON} FILPROVE_SANITIZE=
# Code also runs on later cards with the same major number: sm_86 serves sm_89.
export FILPROVE_CUDA_ARCHS=${FILPROVE_CUDA_ARCHS:-75-real;80-real;86-real;90-real;100-real;120-real}
build filprove

version=$(cached CMAKE_PROJECT_VERSION)
name=filprove-$version-linux-x86_64
root=$build_dir/$name
umask 022
rm -rf "$root"
cmake --install $build_dir --prefix "$root" --strip >/dev/null
python scripts/licences.py "$toolchain" "$root/lib/filprove" "$root/share/doc/filprove/third-party"
mkdir -p "$root/share/man/man1"
python scripts/manpage.py "$root/bin/filprove" | gzip -9n >"$root/share/man/man1/filprove.1.gz"
chmod -R go-w,a+rX "$root"

glibc=$(x86_64-conda-linux-gnu-objdump -p "$root/bin/filprove" "$root"/lib/filprove/* |
  grep -oP 'GLIBC_2\.\K\d+' | sort -n | tail -1)
[ "$glibc" -le 28 ] || fail "the archive would need glibc 2.$glibc"

! ldd "$root/bin/filprove" | grep -F "$toolchain" || fail "the archive would need the toolchain"

# Driver 525 can neither compile a later toolkit's PTX nor unpack zstd, which --compress-mode brings.
if [ "$FILPROVE_CUDA" = ON ]; then
  [[ $(cuobjdump --list-ptx "$root/bin/filprove" 2>&1) != *.ptx* ]] ||
    fail "the program holds PTX: end each of FILPROVE_CUDA_ARCHS in -real"
  x86_64-conda-linux-gnu-objcopy -O binary -j .nv_fatbin "$root/bin/filprove" $build_dir/fatbin
  ! LC_ALL=C grep -qaP '\x00\x28\xb5\x2f\xfd' $build_dir/fatbin ||
    fail "the GPU code is compressed with zstd, which needs driver 550"
fi

mkdir -p build
tar -C $build_dir --sort=name --owner=0 --group=0 -czf "build/$name.tar.gz" "$name"

# The .deb is the same folder as /opt/filprove, with links from where the system looks.
system=$PWD/$build_dir/deb/root
rm -rf "${system%/*}" build/filprove_*_amd64.deb
mkdir -p "$system/opt"
cp -al "$root" "$system/opt/filprove"
for file in bin/filprove share/{doc/filprove,man/man1/filprove.1.gz,bash-completion/completions/filprove}; do
  mkdir -p "$(dirname "$system/usr/$file")"
  ln -s "/opt/filprove/$file" "$system/usr/$file"
done
install -D -m 644 -t "$system/usr/lib/systemd/system" packaging/filprove.s*
install -D -m 644 packaging/tmpfiles.conf "$system/usr/lib/tmpfiles.d/filprove.conf"
install -D -m 644 -t "$system/etc" packaging/filprove.toml
cpack --config packaging/deb/cpack.cmake -R "$version" -B "${system%/*}" \
  -D "CPACK_INSTALLED_DIRECTORIES=$system;/" >/dev/null
mv "${system%/*}"/filprove_*_amd64.deb build/

ls "build/$name.tar.gz" build/filprove_*_amd64.deb
