#!/usr/bin/env python3
"""What the history costs a WinningPoSt, and whether it blames a program that shares the card.

Needs a GPU and about 30 s. Two daemons, one without a history, take turns at the same request.
Then another process keeps the card busy while the recording daemon goes on proving.
"""

import argparse
import ctypes
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from multiprocessing import Event, Process, synchronize
from pathlib import Path

from daemon import Daemon, Json, note, report, serving

MOST_COST = 0.01


def keep_card_busy(started: synchronize.Event) -> None:
    """Fills 2 GiB of the first card, over and over."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context, pointer, size = ctypes.c_void_p(), ctypes.c_uint64(), 2 << 30
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(size)) == 0
    while True:
        for value in range(32):
            assert cuda.cuMemsetD32_v2(pointer, value + 1, ctypes.c_size_t(size // 4)) == 0
        assert cuda.cuCtxSynchronize() == 0
        started.set()


def prove(daemon: Daemon, request: Path, runs: int) -> list[float]:
    """The caller's seconds for each proof. The daemon returns only proofs that it has verified."""
    flags = ["--request", str(request), "--server", daemon.address, "--runs", str(runs), "--json"]
    output = subprocess.check_output([daemon.program, "bench", *flags, "--log-level=error"])
    return [run["seconds"] for run in json.loads(output)["runs"]]


def measure_cost(on: Daemon, off: Daemon, request: Path, seconds: float) -> Json:
    times: dict[Daemon, list[float]] = {on: [], off: []}
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for daemon in [on, off, off, on]:
            times[daemon] += prove(daemon, request, 15)
    with_history, without = (statistics.median(times[daemon]) for daemon in (on, off))
    variance = sum(statistics.variance(each) / len(each) for each in times.values())
    history = on.get("/status")["history"]
    return {
        "proofs_each": len(times[on]),
        "ms_with_history": round(1e3 * with_history, 3),
        "ms_without": round(1e3 * without, 3),
        "cost": round(with_history / without - 1, 4),
        "noise": round(1.96 * math.sqrt(variance * math.pi / 2) / without, 4),
        "cpu_ms_per_job": round(1e3 * history["cpu_seconds"] / history["recorded_jobs"], 3),
    }


def share_card(daemon: Daemon, request: Path) -> Json:
    prove(daemon, request, 20)
    known = len(daemon.records("proofs have become slower"))
    started = Event()
    neighbour = Process(target=keep_card_busy, args=[started], daemon=True)
    neighbour.start()
    if not started.wait(10):
        sys.exit("the other program could not use the card")
    prove(daemon, request, 20)
    neighbour.kill()
    time.sleep(0.5)
    return {
        "false_alarms": known,
        "found": daemon.records("proofs have become slower")[known:],
        "last_conditions": daemon.get("/jobs?limit=1")["jobs"][0]["conditions"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filprove", default="build/bin/filprove", help="the program")
    parser.add_argument("--params", help="a folder with the key; by default one is made")
    parser.add_argument("--circuit", default="winning-32g")
    parser.add_argument("--seconds", type=float, default=10, help="for measuring the cost")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="filprove-") as folder:
        if not options.params:
            options.params = folder
            flags = ["--params", folder, "--dev-params", "--log-level=error"]
            subprocess.check_output(
                [options.filprove, "params", "generate", options.circuit, *flags]
            )
        options.log, options.serve = None, ["--vram-limit", "12GiB"]
        with serving(options) as on:
            request = on.sample(options.circuit, 0)
            with serving(options, "history.enabled = false") as off:
                figures = measure_cost(on, off, request, options.seconds)
            note(f"the cost: {figures}")
            figures |= share_card(on, request)
    blamed = [record["changed"] for record in figures["found"]]
    checks = {
        "recording costs under 1%": figures["cost"] < MOST_COST,
        "the slowdown is reported once": len(blamed) == 1,
        "the other program is named": any("other programs" in text for text in blamed),
    }
    report(figures, checks)


if __name__ == "__main__":
    main()
