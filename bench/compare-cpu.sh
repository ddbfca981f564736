#!/usr/bin/env bash
# Times a 2 KiB PoRep on the CPU with the reference's seal_commit_phase2 and with filprove: same
# key, same cores, one after the other, each after one proof to warm up. Prints a line of JSON.
# usage: bench/compare-cpu.sh [RUNS]     (default: 3)
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh
runs=${1:-3}
oracle=$CARGO_TARGET_DIR/release/oracle
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

ensure_environment "$toolchain" environment.yml
{ build filprove && build_oracle && ensure_dev_key porep-2k; } >&2 || exit
"$oracle" make porep 5 --out "$work/request.json"
"$oracle" prove "$work/request.json" --params "$dev_params" --repeat $((runs + 1)) >"$work/theirs"
"$build_dir/bin/filprove" bench porep-2k --backend cpu --params "$dev_params" --dev-params \
  --runs "$runs" --json --log-level warn >"$work/ours"

python - "$work" <<'EOF'
import json, os, statistics, sys

os.chdir(sys.argv[1])
theirs = statistics.median([json.loads(line)["seconds"] for line in open("theirs")][1:])
ours = json.load(open("ours"))["seconds_per_proof"]
cores = len(os.sched_getaffinity(0))
print(json.dumps(dict(cores=cores, reference_seconds=theirs, filprove_seconds=ours, ratio=ours / theirs)))
EOF
