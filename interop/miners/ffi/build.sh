#!/usr/bin/env bash
# build.sh FOLDER JOBS: makes FOLDER a copy of the filecoin-ffi module with its Rust library built.
# The module's own Makefile would download a binary.
set -euo pipefail
folder=$1 jobs=$2
here=$(realpath "$(dirname "$0")")
module=github.com/filecoin-project/filecoin-ffi
version=$(awk -v module=$module '$1 == module { print $2 }' "$here/../go.mod")

made_from=$(echo "$version" | cat - "$here/profile.toml" "$here/header.rs" | sha256sum)
[[ -f $folder/made-from && $(<"$folder/made-from") == "$made_from" ]] && exit

echo "run: building filecoin-ffi $version in $folder" >&2
GOWORK=off go mod download -C / "$module@$version"
rm -rf "$folder"
mkdir -p "$folder"
cp -r --no-preserve=mode "$(go env GOMODCACHE)/$module@$version/." "$folder"
# The installed Rust will do; with this file, rustup would download another.
rm "$folder/rust/rust-toolchain.toml"
install -D "$here/header.rs" "$folder/rust/src/bin/header.rs"

export CARGO_TARGET_DIR=$folder-target
options=(--release --locked --jobs "$jobs" --manifest-path "$folder/rust/Cargo.toml"
  --config "$here/profile.toml" --no-default-features --features "fvm,c-headers")
cargo build "${options[@]}"
cargo run "${options[@]}" --bin header -- "$folder/filcrypto.h"
cp "$CARGO_TARGET_DIR/release/libfilcrypto.a" "$folder"
sed "s/@VERSION@/$version/; s/@PRIVATE_LIBS@/-lm -ldl -lpthread/" \
  "$folder/rust/filcrypto.pc.template" >"$folder/filcrypto.pc"
echo "$made_from" >"$folder/made-from"
