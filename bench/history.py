#!/usr/bin/env python3
"""How fast `jobs` and the status page answer from a large history. Needs no key and no GPU.

Build the targets filprove and fill_history first.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from daemon import Daemon, note, report, serving

LIMIT_SECONDS = 0.2
# Those that match nothing read the whole index.
COMMANDS = [
    "jobs",
    "jobs --outcome failed --since 3d",
    "jobs --outcome refused",
    "jobs --search nothing-has-this",
    "jobs show --number 211",
    "jobs compare",
    "jobs compare --before made-up-1 --after made-up-3",
]
PATHS = [
    "/jobs?limit=51",
    "/jobs?limit=51&slow=1",
    "/jobs?limit=51&search=nothing-has-this",
    "/job?number=211",
    "/trend?since=30d",
]


def median_seconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(7):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return round(statistics.median(times), 4)


def fill(options: argparse.Namespace, state: Path) -> Path:
    if not state.exists():
        note(f"writing {options.jobs} jobs")
        filler = Path(options.filprove).with_name("fill_history")
        subprocess.run([filler, state, str(options.jobs)], check=True)
    return state


def serving_history(
    options: argparse.Namespace, state: Path, copy: Path
) -> AbstractContextManager[Daemon]:
    """A daemon without keys, on a copy of a history."""
    flags = ["--backend", "cpu", "--state", str(shutil.copytree(state, copy))]
    return serving(argparse.Namespace(**vars(options), params=str(copy), log=None, serve=flags))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filprove", default="build/bin/filprove", help="the program")
    parser.add_argument("--jobs", type=int, default=500_000)
    parser.add_argument("--state", type=Path, help="keep the history here, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="filprove-") as folder:
        state = fill(options, options.state or Path(folder, "state"))
        seconds = {}
        for line in COMMANDS:
            command = [options.filprove, *line.split(), "--state", state]
            run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
            seconds[line] = median_seconds(run)
        with serving_history(options, state, Path(folder, "copy")) as daemon:
            seconds |= {path: median_seconds(partial(daemon.get, path)) for path in PATHS}
            jobs = daemon.get("/jobs?limit=1")["jobs"][0]["number"]
        figures = {"jobs": jobs, "bytes": (state / "history.db").stat().st_size, "seconds": seconds}
    report(figures, {f"all within {LIMIT_SECONDS} s": max(seconds.values()) <= LIMIT_SECONDS})


if __name__ == "__main__":
    main()
