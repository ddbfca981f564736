#!/usr/bin/env python3
"""Sends a daemon thousands of jobs, with cancels, disconnects and bad inputs among them.

During the first fifth, new daemons take over one after another. From then on one daemon serves,
while its key files vanish or are replaced and, on a GPU, another program takes all free memory.

Checks that no job is lost, that every proof verifies in another process, and that resident memory
ends within 5% of its level after warm-up. Prints one JSON object. Needs the 2 KiB keys of the
circuits that it sends, and leaves their folder as it is.
"""

import base64
import json
import random
import shutil
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from neighbour import neighbour

from daemon import Call, Daemon, argument_parser, note, report, serving, wait_until

COMMON = {"wpost-2k": 9, "winning-2k": 1}
RARE = ("porep-2k", "snap-2k")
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
    """`each_rare` whole proofs of each rare kind and, if any, one of each interrupted or spoilt."""
    kinds = [(circuit, "prove") for circuit in RARE] * each_rare
    if each_rare > 0:
        kinds += [(circuit, how) for circuit in RARE for how in ("disconnect", "truncate")]
    circuits = chance.choices(list(COMMON), list(COMMON.values()), k=count - len(kinds))
    treatments = chance.choices(list(TREATMENTS), list(TREATMENTS.values()), k=len(circuits))
    kinds += zip(circuits, treatments, strict=True)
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


class Troubles:
    """What befalls the daemon while it works. `keys` holds links to the real key files."""

    def __init__(self, daemon: Daemon, keys: Path, pause: float) -> None:
        self.daemon = daemon
        self.keys = keys
        self.pause = pause
        self.post_keys = {path: path.resolve() for path in keys.glob("*spacetime*.params")}
        self.counts: Counter[str] = Counter()

    def handover(self) -> None:
        self.daemon.replace()
        self.daemon.wait_for_replaced()

    def keys_vanish(self) -> None:
        self.keys.rename(self.keys.with_name("away"))
        time.sleep(self.pause)
        self.keys.with_name("away").rename(self.keys)

    def keys_are_replaced(self) -> None:
        for path, source in self.post_keys.items():
            shutil.copyfile(source, self.keys / "new")
            (self.keys / "new").rename(path)

    def neighbour(self) -> None:
        with neighbour(leave_mib=0):
            self.keys_are_replaced()  # so that the daemon wants memory meanwhile
            time.sleep(self.pause)

    @contextmanager
    def meanwhile(self, *troubles: Callable[[], None]) -> Iterator[None]:
        """Causes them in turn until the block ends, and each at least once."""
        over = threading.Event()

        def cause() -> None:
            while True:
                for trouble in troubles:
                    over.wait(self.pause)
                    trouble()
                    self.counts[trouble.__name__] += 1
                if over.is_set():
                    return

        with ThreadPoolExecutor(1) as pool:
            causing = pool.submit(cause)
            try:
                yield
            finally:
                over.set()
            causing.result()


class Soak:
    def __init__(self, daemon: Daemon, pool: ThreadPoolExecutor, rare: bool) -> None:
        self.daemon = daemon
        self.pool = pool
        self.samples = {circuit: self.make_samples(circuit, 2) for circuit in RARE if rare}
        self.samples |= {circuit: self.make_samples(circuit, 32) for circuit in COMMON}
        self.seen: dict[Job, str] = {}
        self.times = [1.0]

    def make_samples(self, circuit: str, count: int) -> list[Path]:
        return list(self.pool.map(lambda seed: self.daemon.sample(circuit, seed), range(count)))

    def run(self, jobs: list[Job]) -> None:
        for job, result in zip(jobs, self.pool.map(self.send, jobs), strict=True):
            self.seen[job] = result
            if len(self.seen) % 500 == 0:
                note(f"{len(self.seen)} jobs")

    def memory_at_rest(self, name: str) -> int:
        """After one proof of each PoSt, so that their current keys are loaded and the old gone."""
        time.sleep(3)  # the daemon looks at its key folder every two seconds
        self.run([Job(f"{name}-{circuit}", circuit, "prove", 0) for circuit in COMMON])
        wait_until(lambda: self.daemon.get("/status")["memory"]["work_bytes"] == 0, "rest")
        time.sleep(3)  # it returns freed memory after a second without work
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
    parser.add_argument("--rare", type=int, default=2, help="PoReps and SnapDeals in each part")
    parser.add_argument("--clients", type=int, default=4, help="calls in flight")
    parser.add_argument("--pause", type=float, default=2, help="seconds between troubles")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    handed_over = plan("handover", options.jobs // 5, options.rare, chance)
    warm_up = plan("warm", options.jobs // 5, options.rare, chance)
    rest = plan("soak", options.jobs - 2 * len(warm_up), options.rare, chance)

    scratch = tempfile.TemporaryDirectory(prefix="filprove-")
    keys = Path(scratch.name, "keys")
    keys.mkdir()
    for file in Path(options.params).resolve().iterdir():
        (keys / file.name).symlink_to(file)

    start = time.monotonic()
    with (
        scratch,
        serving(options, keys=keys) as daemon,
        ThreadPoolExecutor(options.clients) as pool,
    ):
        soak = Soak(daemon, pool, options.rare > 0)
        troubles = Troubles(daemon, keys, options.pause)
        with troubles.meanwhile(troubles.handover):
            soak.run(handed_over)
        # Only a key that the daemon has opened can outlive its file.
        soak.run([Job(f"open-{circuit}", circuit, "prove", 0) for circuit in soak.samples])
        in_turn = [troubles.keys_vanish, troubles.keys_are_replaced]
        if daemon.get("/status")["devices"][0]["is_gpu"]:
            in_turn.append(troubles.neighbour)
        with troubles.meanwhile(*in_turn):
            soak.run(warm_up)
        warm_bytes = soak.memory_at_rest("warmed")
        with troubles.meanwhile(*in_turn):
            soak.run(rest)
        final_bytes = soak.memory_at_rest("last")
        status = daemon.get("/status")
        logged: dict[str, list[str]] = {}
        for message, ending in SUMMARIES.items():
            for record in daemon.records(message):
                # One whose deadline passed is logged as failed, with this fault.
                was_stopped = record.get("fault") == "cancelled"
                logged.setdefault(record["job"], []).append("cancelled" if was_stopped else ending)
        daemon.process.terminate()
        exits = [*daemon.wait_for_replaced(), daemon.process.wait()]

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
        "troubles": troubles.counts,
        "amiss": amiss[:10],
        "resident_bytes_after_warm_up": warm_bytes,
        "resident_bytes_at_end": final_bytes,
    }
    checks = {
        "no_job_lost": not amiss and not status["queue"],
        "no_wrong_proof": "wrong proof" not in soak.seen.values(),
        "memory_within_5_percent": abs(final_bytes - warm_bytes) <= 0.05 * warm_bytes,
        "jobs_were_cancelled": ["cancelled"] in logged.values(),
        "clean_exit": not any(exits),
    }
    report(figures, checks)


if __name__ == "__main__":
    main()
