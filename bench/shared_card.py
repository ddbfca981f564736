#!/usr/bin/env python3
"""Proves on a card that is shared: with another program, and with a daemon that takes over.

neighbour  another program holds most of the card, and a WindowPoSt is sent meanwhile
handover   `serve --replace` amid a sealing backlog, with more jobs sent during and after it

Each part needs the key of its circuit in --params. Prints one JSON object.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from neighbour import neighbour

from daemon import Call, Daemon, Json, argument_parser, note, report, serving, wait_until

Result = tuple[Json, dict[str, bool]]


def failures(daemon: Daemon, calls: list[Call]) -> list[str]:
    def failure(call: Call) -> str:
        if call.finish() != 0:
            return f"{call.name}: {call.errors[-300:]}"
        return "" if daemon.verifies(call) else f"{call.name}: wrong proof"

    with ThreadPoolExecutor() as pool:
        return [text for text in pool.map(failure, calls) if text]


def beside_a_neighbour(daemon: Daemon, options: argparse.Namespace) -> Result:
    request = daemon.sample(options.window, 0)
    reasons = set()
    with neighbour(options.leave_mib) as free_bytes:
        note("the neighbour holds the card")
        end = time.monotonic() + options.hold
        call = Call(daemon, "window", request)
        while time.monotonic() < end:
            reasons.add((daemon.job(call.name) or {}).get("waiting_for"))
            time.sleep(0.2)
    freed = time.monotonic()
    call.finish()
    seconds = time.monotonic() - freed
    lost = failures(daemon, [call])
    said = sorted(filter(None, reasons))
    figures = {
        "free_bytes": free_bytes,
        "waiting_for": said[:1],
        "seconds_after_the_neighbour_left": seconds,
        "lost": lost,
    }
    logged = bool(daemon.records("job waits"))
    return figures, {"window_post_proved": not lost, "it_said_why_it_waited": bool(said) and logged}


def handover(daemon: Daemon, options: argparse.Namespace) -> Result:
    request = daemon.sample(options.sealing, 0)
    block = daemon.sample(options.winning, 0) if options.winning else None
    calls = [Call(daemon, f"old-{i}", request) for i in range(options.backlog)]
    blocks: list[Call] = []

    def send_blocks_while_old_daemon_runs(sample: Path) -> None:
        while old.poll() is None:
            blocks.append(Call(daemon, f"block-{len(blocks)}", sample))
            blocks[-1].process.wait()
            time.sleep(0.2)

    def is_at_work() -> bool:
        jobs = daemon.get("/status")["queue"]
        ended = any(call.process.poll() is not None for call in calls)
        return ended or (len(jobs) == len(calls) and jobs[0]["stage"] == "proving")

    wait_until(is_at_work, "the backlog", pause=0.1)
    old = daemon.process
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send_blocks_while_old_daemon_runs, block) if block else None
        start = time.monotonic()
        try:
            daemon.replace()
        except SystemExit:
            old.kill()
            raise
        seconds = time.monotonic() - start
        left_to_old = sum(call.process.poll() is None for call in calls)
        note(f"replaced, with {left_to_old} jobs left to the old daemon")
        calls.append(Call(daemon, "new", request))
        exits = daemon.wait_for_replaced()
        if sending:
            sending.result()
    lost = failures(daemon, calls + blocks)
    figures = {
        "seconds_to_take_over": seconds,
        "sealing_jobs": len(calls),
        "left_to_the_old_daemon": left_to_old,
        "winning_posts": len(blocks),
        "slowest_winning_post_seconds": None if lost else max(map(Call.seconds, blocks), default=0),
        "lost": lost,
    }
    checks = {"amid_a_backlog": left_to_old > 0, "no_job_failed": not lost}
    return figures, checks | {"old_daemon_exited_cleanly": exits == [0]}


PARTS = {"neighbour": beside_a_neighbour, "handover": handover}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=PARTS, help="run one part")
    parser.add_argument("--window", default="wpost-32g")
    parser.add_argument("--leave-mib", type=int, default=5120, help="what the neighbour leaves")
    parser.add_argument("--hold", type=float, default=15, help="seconds that it holds the rest")
    parser.add_argument("--sealing", default="porep-32g")
    parser.add_argument("--backlog", type=int, default=3, help="sealing jobs before the handover")
    parser.add_argument("--winning", help="a WinningPoSt circuit to send all through the handover")
    options = parser.parse_args()

    figures: Json = {}
    checks: dict[str, bool] = {}
    for name in [options.only] if options.only else PARTS:
        with serving(options) as daemon:
            figures["device"] = daemon.get("/status")["devices"][0]["name"]
            figures[name], its_checks = PARTS[name](daemon, options)
            checks |= its_checks
    report(figures, checks)


if __name__ == "__main__":
    main()
