#!/usr/bin/env bash
# usage: try-deb.sh ROOT
# Installs the .deb of ./run package in ROOT, a Debian root from
# `debootstrap --variant=minbase --include=ca-certificates,procps stable ROOT`. There it fetches
# development keys from a loopback server, passes doctor --full, serves a proof as the user filprove,
# and is purged without a trace. Needs root, ip and python3.
set -euo pipefail
cd "$(dirname "$0")/../.."
# Mounts and processes end with these namespaces.
[ $$ = 1 ] || exec unshare --mount --pid --net --fork --kill-child "$PWD/tests/packaging/try-deb.sh" "$@"
root=$(realpath "$1")
ip link set lo up
mount -t proc proc "$root/proc"
for folder in tmp var/tmp run; do mount -t tmpfs -o mode=1777 none "$root/$folder"; done
cp build/filprove_*_amd64.deb "$root/tmp/filprove.deb"

inside() {
  printf '\n$ %s\n' "$*" >&2
  env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp chroot "$root" "$@"
}
contents() {
  # dpkg and passwd keep logs and backups of their own.
  (cd "$root" && find . -xdev ! -path './var/lib/dpkg/*' ! -path './var/log/*' ! -name '*-' | sort &&
    cat etc/passwd etc/group)
}
before=$(contents)

inside dpkg -i /tmp/filprove.deb
inside test -s /usr/share/man/man1/filprove.1.gz -a -s /usr/share/bash-completion/completions/filprove

inside filprove params generate wpost-2k --params /tmp/gateway
python3 - "$root/tmp/gateway" >"$root/tmp/manifest.json" <<'END'
import hashlib, json, pathlib, sys
manifest = {}
for file in list(pathlib.Path(sys.argv[1]).iterdir()):
    digest = hashlib.blake2b(file.read_bytes()).hexdigest()[:32]
    manifest[file.name] = {"cid": digest, "digest": digest, "sector_size": 2048}
    file.rename(file.with_name(digest))
print(json.dumps(manifest))
END
python3 -m http.server --bind 127.0.0.1 --directory "$root/tmp/gateway" 8080 &>/dev/null &
inside filprove params fetch 2KiB --manifest /tmp/manifest.json --gateway http://127.0.0.1:8080/
inside filprove doctor --full --dev-params

# What systemd does for the unit.
inside install -d -o filprove -g filprove /run/curio /var/lib/filprove
chroot --userspec=filprove:filprove "$root" \
  /opt/filprove/bin/filprove serve --config /etc/filprove.toml --state /var/lib/filprove --dev-params &
daemon=$!
for _ in {1..600}; do [ -S "$root/run/curio/cuzk.sock" ] || sleep 0.1; done
inside filprove sample wpost-2k --out /tmp/request.json
inside filprove prove --request /tmp/request.json --out /tmp/proof --server unix:///run/curio/cuzk.sock
inside filprove verify --request /tmp/request.json --proof /tmp/proof --dev-params
inside filprove status
kill "$daemon"
wait "$daemon"

inside dpkg --purge filprove
diff <(echo "$before") <(contents)
echo "passed"
