#!/usr/bin/env python3
"""How fast `status` and `jobs` answer over many daemons with large histories. Needs no key or GPU.

Build the targets filprove and fill_history first.
"""

import argparse
import json
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from history import fill, median_seconds, serving_history

from daemon import note, report

LIMIT_SECONDS = 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filprove", default="build/bin/filprove", help="the program")
    parser.add_argument("--daemons", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=100_000, help="in each history")
    parser.add_argument("--state", type=Path, help="keep the history here, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="filprove-") as folder, ExitStack() as stack:
        state = fill(options, options.state or Path(folder, "state"))
        note(f"starting {options.daemons} daemons, each on a copy of it")
        daemons = [
            stack.enter_context(serving_history(options, state, Path(folder, f"host-{number}")))
            for number in range(options.daemons)
        ]
        servers = [f"--server={daemon.address}" for daemon in daemons]

        def ask(line: str) -> bytes:
            command = [options.filprove, *line.split(), *servers, "--timeout=1m", "--json"]
            return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

        search = f"jobs --miner f01000 --sector {options.jobs // 2}"
        lines = ["status", "jobs summary", "jobs summary --since 24h", search]
        seconds = {line: median_seconds(partial(ask, line)) for line in lines}
        found = json.loads(ask(search))["jobs"]
        hosts = json.loads(ask("jobs summary"))["hosts"]
    jobs = sum(sum(work["outcomes"].values()) for host in hosts for work in host["circuits"])
    checks = {
        f"all within {LIMIT_SECONDS} s": max(seconds.values()) <= LIMIT_SECONDS,
        "the summary counts every job": jobs == options.daemons * options.jobs,
        "the sector is found on every host": len(found) == options.daemons,
    }
    report({"daemons": options.daemons, "jobs": jobs, "seconds": seconds}, checks)


if __name__ == "__main__":
    main()
