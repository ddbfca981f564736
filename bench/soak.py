#!/usr/bin/env python3
"""Sends a daemon thousands of jobs, with cancels, disconnects and bad inputs among them.

Checks that no job is lost, that every proof verifies in another process, and that resident memory
ends within 5% of its level after warm-up. Prints one JSON object. Needs the four 2 KiB keys, in a
folder that does not change meanwhile: a daemon loads a WinningPoSt key as soon as it arrives.
"""

import base64
import json
import random
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from daemon import Call, Daemon, argument_parser, note, report, serving, wait_until

COMMON = "wpost-2k"
RARE = ("porep-2k", "snap-2k", "winning-2k")
TREATMENTS = {"prove": 85, "cancel": 5, "disconnect": 5, "corrupt": 3, "truncate": 2}
SUMMARIES = {"job done": "done", "job failed": "failed", "job cancelled": "cancelled"}
# What the daemon's log may say of a job, given what its client saw. An interrupted job may have
# ended just before, or never have arrived.
AGREES = {
    "proved": [["done"]],
    "rejected": [["failed"]],
    "interrupted": [["cancelled"], ["done"], []],
}


class Job(NamedTuple):
    name: str
    circuit: str
    treatment: str
    luck: float  # from 0 to 1: which sample, and when it is interrupted


def plan(prefix: str, count: int, each_rare: int, chance: random.Random) -> list[Job]:
    """`each_rare` whole proofs of each rare kind, and one of each interrupted or spoilt."""
    kinds = [(circuit, "prove") for circuit in RARE] * each_rare
    kinds += [(circuit, how) for circuit in RARE for how in ("disconnect", "truncate")]
    treatments = chance.choices(list(TREATMENTS), list(TREATMENTS.values()), k=count - len(kinds))
    kinds += [(COMMON, treatment) for treatment in treatments]
    chance.shuffle(kinds)
    return [Job(f"{prefix}-{i}", *kind, chance.random()) for i, kind in enumerate(kinds)]


def spoil(sample: Path, job: Job) -> Path:
    request = json.loads(sample.read_text())
    is_list = "vanilla_proofs" in request
    holder, place = (request["vanilla_proofs"], 0) if is_list else (request, "vanilla_proof")
    data = bytearray(base64.b64decode(holder[place]))
    if job.treatment == "truncate":
        del data[1 + int(job.luck * (len(data) - 2)) :]
    else:
        data[-64] ^= 1  # comm_c of a PoSt entry
    holder[place] = base64.b64encode(data).decode()
    path = sample.with_name(f"{job.name}.json")
    path.write_text(json.dumps(request))
    return path


class Soak:
    def __init__(self, daemon: Daemon, pool: ThreadPoolExecutor) -> None:
        self.daemon = daemon
        self.pool = pool
        self.samples = {circuit: self.make_samples(circuit, 2) for circuit in RARE}
        self.samples[COMMON] = self.make_samples(COMMON, 32)
        self.seen: dict[Job, str] = {}
        self.times = [1.0]

    def make_samples(self, circuit: str, count: int) -> list[Path]:
        return list(self.pool.map(lambda seed: self.daemon.sample(circuit, seed), range(count)))

    def run(self, jobs: list[Job]) -> int:
        """Gives the daemon's resident memory once it has come to rest."""
        for job, result in zip(jobs, self.pool.map(self.send, jobs), strict=True):
            self.seen[job] = result
            if len(self.seen) % 100 == 0:
                note(f"{len(self.seen)} jobs, {self.daemon.resident_bytes() >> 20} MiB resident")
        wait_until(lambda: self.daemon.get("/status")["memory"]["work_bytes"] == 0, "rest")
        time.sleep(3)  # the daemon returns freed memory after a second without work
        return self.daemon.resident_bytes()

    def send(self, job: Job) -> str:
        """What the client saw."""
        samples = self.samples[job.circuit]
        request = samples[int(job.luck * 1e6) % len(samples)]
        delay = job.luck * statistics.median(self.times[-20:])
        if job.treatment in ("corrupt", "truncate"):
            call = Call(self.daemon, job.name, spoil(request, job))
            return "rejected" if call.finish() == 1 else f"not rejected: {call.errors}"
        flags = ["--timeout", f"{1 + int(1000 * delay)}ms"] if job.treatment == "cancel" else []
        call = Call(self.daemon, job.name, request, *flags)
        if job.treatment == "disconnect":
            wait_until(lambda: self.daemon.job(job.name) or call.process.poll() is not None, "it")
            time.sleep(delay)
            call.process.kill()
        if call.finish() != 0:
            meant = call.process.returncode < 0 if not flags else "--timeout" in call.errors
            return "interrupted" if meant and job.treatment != "prove" else f"lost: {call.errors}"
        self.times.append(json.loads(call.output)["seconds"])
        return "proved" if self.daemon.verifies(call) else "wrong proof"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--jobs", type=int, default=2000, help="warm-up included")
    parser.add_argument("--rare", type=int, default=5, help="proofs of each kind but WindowPoSt")
    parser.add_argument("--clients", type=int, default=4, help="calls in flight")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    warm_up = plan("warm", options.jobs // 10, 1, chance)
    rest = plan("soak", options.jobs - len(warm_up), options.rare - 1, chance)

    start = time.monotonic()
    with serving(options) as daemon, ThreadPoolExecutor(options.clients) as pool:
        soak = Soak(daemon, pool)
        warm_bytes = soak.run(warm_up)
        final_bytes = soak.run(rest)
        status = daemon.get("/status")
        logged: dict[str, list[str]] = {}
        for message, ending in SUMMARIES.items():
            for record in daemon.records(message):
                logged.setdefault(record["job"], []).append(ending)
        daemon.process.terminate()
        exit_status = daemon.process.wait()

    amiss = [
        {"job": job, "client": result, "daemon": logged.get(job.name, [])}
        for job, result in soak.seen.items()
        if logged.get(job.name, []) not in AGREES.get(result, [])
    ]
    figures = {
        "device": status["devices"][0]["name"],
        "jobs": len(soak.seen),
        "seconds": time.monotonic() - start,
        "clients_saw": Counter(soak.seen.values()),
        "daemon_logged": Counter(ending for endings in logged.values() for ending in endings),
        "proofs": Counter(job.circuit for job, seen in soak.seen.items() if seen == "proved"),
        "amiss": amiss[:10],
        "resident_bytes_after_warm_up": warm_bytes,
        "resident_bytes_at_end": final_bytes,
    }
    checks = {
        "no_job_lost": not amiss and not status["queue"],
        "no_wrong_proof": "wrong proof" not in soak.seen.values(),
        "memory_within_5_percent": abs(final_bytes - warm_bytes) <= 0.05 * warm_bytes,
        "jobs_were_cancelled": ["cancelled"] in logged.values(),
        "clean_exit": exit_status == 0,
    }
    report(figures, checks)


if __name__ == "__main__":
    main()
