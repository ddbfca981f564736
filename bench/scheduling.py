#!/usr/bin/env python3
"""Measures a daemon under a sealing backlog: throughput, WinningPoSt latency, cancel, memory.

Prints one JSON object. Takes about eight times as long as one PoRep, plus the key's load.
"""

import argparse
import random
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from daemon import Call, Daemon, Json, argument_parser, note, report, serving, wait_until

BACKLOG = 3  # one job on the device, one with its witnesses, one in line
SAMPLES = 4


class Backlog:
    """Keeps PoRep jobs queued, for as long as top_up() is called."""

    def __init__(self, daemon: Daemon, samples: list[Path]) -> None:
        self.daemon = daemon
        self.samples = samples
        self.flying: list[Call] = []
        self.done: list[Call] = []
        self.sent = 0

    def send(self) -> Call:
        self.sent += 1
        return Call(self.daemon, f"porep-{self.sent}", self.samples[self.sent % len(self.samples)])

    def collect(self, call: Call) -> float:
        self.done.append(call)
        return call.seconds()

    def top_up(self) -> int:
        """Gives the number of proofs so far."""
        for call in [call for call in self.flying if call.process.poll() is not None]:
            self.flying.remove(call)
            self.collect(call)
        while len(self.flying) < BACKLOG:
            self.flying.append(self.send())
        return len(self.done)

    def wait_for(self, count: int) -> float:
        """Gives the time at which there are so many proofs."""
        wait_until(lambda: self.top_up() >= count, "queued proofs", 0.002)
        return time.monotonic()

    def stop(self) -> None:
        for call in self.flying:
            call.disconnect()


def memory(daemon: Daemon) -> Json:
    devices = daemon.get("/status")["devices"]
    figures = {
        "device_bytes": sum(device["used_bytes"] for device in devices),
        "resident_bytes": daemon.resident_bytes(),
    }
    if devices[0]["is_gpu"] and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        figures["driver_bytes"] = sum(map(int, subprocess.check_output(query).split())) << 20
    return figures


def wait_for_keys(daemon: Daemon, circuit: str) -> None:
    def loaded() -> bool:
        if failures := daemon.records("a key could not be preloaded"):
            raise SystemExit(failures[0]["reason"])
        keys = [key for key in daemon.get("/status")["keys"] if key["circuit_id"] == circuit]
        if not keys:
            raise SystemExit(f"there is no key for {circuit}")
        return keys[0]["idle_secs"] is not None and keys[0]["users"] == 0

    wait_until(loaded, "the key", 0.1)


def seconds_between_proofs(backlog: Backlog, intervals: int) -> float:
    first = len(backlog.done) + 1
    # Sent together, a later job could get a step in before the first, and so ahead of the clock.
    leader = backlog.send()
    backlog.flying.append(leader)
    wait_until(
        lambda: (
            (backlog.daemon.job(leader.name) or {}).get("stage") == "proving"
            or leader.process.poll() is not None
        ),
        "the first job",
    )
    start = backlog.wait_for(first)
    return (backlog.wait_for(first + intervals) - start) / intervals


def send_winning(backlog: Backlog, samples: list[Path], count: int) -> dict[Call, float]:
    pauses = random.Random(1)
    seconds = {}
    for number in range(count):
        backlog.top_up()
        time.sleep(pauses.uniform(0, 0.1))
        call = Call(backlog.daemon, f"winning-{number}", samples[number % len(samples)])
        seconds[call] = call.seconds()
    return seconds


def cancel_seconds(backlog: Backlog) -> float:
    """From the death of a client whose job is on a device until no device works for that job."""

    def on_devices() -> set[str]:
        devices = backlog.daemon.get("/status")["devices"]
        return {lane["job_id"] for device in devices for lane in device["lanes"]}

    def victims() -> list[Call]:
        """Jobs at a device that would not end by themselves in the next moment."""
        backlog.top_up()
        jobs = backlog.daemon.get("/status")["queue"]
        early = {job["job_id"] for job in jobs if job["steps_done"] < job["steps"] - 1}
        names = early & on_devices()
        return [call for call in backlog.flying if call.name in names]

    while not (found := victims()):
        time.sleep(0.01)
    victim = found[0]
    backlog.flying.remove(victim)
    start = time.monotonic()
    victim.disconnect()
    wait_until(lambda: victim.name not in on_devices(), "the cancel", 0.002)
    seconds = time.monotonic() - start
    wait_until(lambda: not backlog.daemon.job(victim.name), "the cancelled job's end")
    if not any(record["job"] == victim.name for record in backlog.daemon.records("job cancelled")):
        return cancel_seconds(backlog)
    return seconds


def measure(daemon: Daemon, options: argparse.Namespace, pool: ThreadPoolExecutor) -> Json:
    def samples(circuit: str) -> list[Path]:
        return list(pool.map(lambda seed: daemon.sample(circuit, seed), range(SAMPLES)))

    backlog = Backlog(daemon, samples(options.porep))
    winning_samples = samples(options.winning)
    wait_for_keys(daemon, options.porep)
    ready_seconds = daemon.get("/status")["uptime_secs"]
    note(f"samples and key are ready after {ready_seconds:.1f} s")

    first_winning = Call(daemon, "winning-idle", winning_samples[0])
    idle_winning_seconds = first_winning.seconds()
    alone = [backlog.collect(backlog.send()) for _ in range(options.alone)]
    summary = daemon.records("job done")[-1]
    marks = {"alone": memory(daemon)}
    note(f"one at a time: {alone}")

    queued = seconds_between_proofs(backlog, options.queued)
    marks["queued"] = memory(daemon)
    note(f"queued: {queued:.3f} s a proof")

    winning = send_winning(backlog, winning_samples, options.requests)
    marks["winning"] = memory(daemon)
    note(f"slowest WinningPoSt: {max(winning.values()):.3f} s")

    cancel = cancel_seconds(backlog)
    marks["cancelled"] = memory(daemon)
    backlog.stop()
    valid = list(pool.map(daemon.verifies, [first_winning, *backlog.done, *winning]))
    device = daemon.get("/status")["devices"][0]
    spans = daemon.get("/timeline")["spans"]
    return {
        "device": device["name"],
        "circuits": [options.porep, options.winning],
        "derived_key": summary["derived_key"],
        "ready_seconds": ready_seconds,
        "alone_seconds": alone,
        "alone_device_share": summary["device_ms"] / summary["total_ms"],
        "alone_span_coverage": summary["covered_ms"] / summary["total_ms"],
        "queued_seconds_per_proof": queued,
        "winning_idle_seconds": idle_winning_seconds,
        "winning_requests": len(winning),
        "winning_median_seconds": statistics.median(winning.values()),
        "winning_slowest_seconds": max(winning.values()),
        "winning_lanes": sorted({s["device"] for s in spans if s["job"].startswith("winning-")}),
        "cancel_seconds": cancel,
        "memory": marks,
        "peak_device_bytes": device["peak_bytes"],
        "proofs": len(valid),
        "invalid_proofs": valid.count(False),
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--porep", default="porep-32g", help="the backlog's circuit")
    parser.add_argument("--winning", default="winning-32g", help="the urgent circuit")
    parser.add_argument("--alone", type=int, default=2, help="proofs one at a time")
    parser.add_argument("--queued", type=int, default=2, help="timed proofs under the backlog")
    parser.add_argument("--requests", type=int, default=50, help="WinningPoSt requests")
    options = parser.parse_args()
    config = f'[srs]\npreload = ["{options.porep}"]\n'
    with serving(options, config) as daemon, ThreadPoolExecutor(8) as pool:
        figures = measure(daemon, options, pool)
    held = [m.get("driver_bytes", m["device_bytes"]) for m in figures["memory"].values()]
    checks = {
        "queued_is_no_slower": figures["queued_seconds_per_proof"] <= min(figures["alone_seconds"]),
        "winning_within_1s": figures["winning_slowest_seconds"] <= 1,
        "cancel_within_1s": figures["cancel_seconds"] <= 1,
        "device_memory_is_steady": max(held) <= held[0],
        "proofs_are_valid": figures["invalid_proofs"] == 0,
    }
    report(figures, checks)


if __name__ == "__main__":
    main()
