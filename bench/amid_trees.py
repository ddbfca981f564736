#!/usr/bin/env python3
"""Times WinningPoSt and WindowPoSt through a daemon, alone and while it builds a sector's trees.

Prints one JSON object.
"""

import random
import statistics
import subprocess
import time
from pathlib import Path

from daemon import Call, Daemon, Json, argument_parser, report, serving, wait_until


def timed(daemon: Daemon, requests: dict[str, tuple[Path, int]], calls: list[Call]) -> Json:
    figures = {}
    for circuit, (request, runs) in requests.items():
        seconds = []
        for _ in range(runs):
            time.sleep(random.uniform(0.05, 0.15))
            calls.append(Call(daemon, f"{circuit}-{len(calls)}", request))
            seconds.append(calls[-1].seconds())
        figures[circuit] = {"median": statistics.median(seconds), "slowest": max(seconds)}
    return figures


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--folder", required=True, help="for `filprove bench pc2-SIZE --folder`")
    parser.add_argument("--trees", default="pc2-32g")
    parser.add_argument("--winning", default="winning-32g")
    parser.add_argument("--window", default="wpost-32g", help="empty for none")
    parser.add_argument(
        "--runs", type=int, default=30, help="of WinningPoSt; a tenth of WindowPoSt"
    )
    options = parser.parse_args()
    with serving(options) as daemon:
        counts = {options.window: max(options.runs // 10, 1), options.winning: options.runs}
        requests = {name: (daemon.sample(name, 1), runs) for name, runs in counts.items() if name}
        calls: list[Call] = []
        timed(daemon, {name: (path, 1) for name, (path, _) in requests.items()}, calls)
        alone = timed(daemon, requests, calls)

        def trees_built() -> int:
            return sum(
                record.get("job", "").startswith("pc2") for record in daemon.records("job done")
            )

        bench = [daemon.program, "bench", options.trees, "--base-trees", "1", "--runs", "1000"]
        where = ["--folder", options.folder, "--server", daemon.address]
        with subprocess.Popen([*bench, *where]) as builder:
            try:
                wait_until(lambda: trees_built() or builder.poll() is not None, "the first trees")
                amid = timed(daemon, requests, calls)
                kept_building = builder.poll() is None
            finally:
                builder.terminate()
        report(
            {"alone": alone, "amid_trees": amid, "base_trees_built": trees_built()},
            {"kept_building": kept_building, "proofs_verify": daemon.verifies(calls[-1])},
        )


if __name__ == "__main__":
    main()
