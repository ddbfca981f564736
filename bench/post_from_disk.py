#!/usr/bin/env python3
"""Measures what a WindowPoSt whose key is on a disk costs the sealing on the same card.

First a WindowPoSt has the card to itself, and a PoRep follows it. Then, in a new daemon, each
WindowPoSt comes amid a sealing backlog, with its key's files dropped from the page cache. Give the
daemon a card's limit after `--`. Prints one JSON object, with the median of the runs.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from scheduling import Backlog, wait_for_keys

from daemon import Call, Daemon, Json, argument_parser, note, report, serving, write_sample


def forget_post_keys(folder: str) -> None:
    for path in Path(folder).glob("*proof-of-spacetime*"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def uploaded_bytes(daemon: Daemon, call: Call) -> int:
    spans = daemon.get("/timeline")["spans"]
    return sum(s["bytes"] for s in spans if s["job"] == call.name and s["phase"] == "upload")


def after_a_post(options: argparse.Namespace, post: Path, porep: Path) -> Json:
    with serving(options, "[srs]\nauto_derive = false\n") as daemon:
        post_seconds = Call(daemon, "post", post).seconds()
        call = Call(daemon, "porep", porep)
        call.seconds()
        return {"post_seconds": post_seconds, "porep_upload_bytes": uploaded_bytes(daemon, call)}


def amid_sealing(options: argparse.Namespace, posts: dict[str, Path], porep: Path) -> Json:
    figures: Json = {}
    with serving(options, f'[srs]\nauto_derive = false\npreload = ["{options.porep}"]\n') as daemon:
        wait_for_keys(daemon, options.porep)
        backlog = Backlog(daemon, [porep])

        def next_proof() -> float:
            return backlog.wait_for(len(backlog.done) + 1)

        # The first two differ from the rest, since later jobs share their reading of the key.
        times = [next_proof() for _ in range(2 + options.queued)]
        usual = figures["seconds_between_proofs"] = (times[-1] - times[1]) / options.queued

        def one_post(name: str, request: Path) -> Json:
            forget_post_keys(options.params)
            start, before = next_proof(), len(backlog.done)
            call = Call(daemon, name, request)
            while call.process.poll() is None:
                end = next_proof()
            result = {
                "seconds": call.seconds(),
                "upload_bytes": uploaded_bytes(daemon, call),
                "sealing_delay_seconds": end - start - usual * (len(backlog.done) - before),
            }
            note(f"{name}: {result}")
            return result

        for name, request in posts.items():
            runs = [one_post(f"{name}-{run}", request) for run in range(options.runs)]
            figures[name] = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        backlog.stop()
    return figures


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--porep", default="porep-32g")
    parser.add_argument("--window", default="wpost-32g")
    parser.add_argument("--sectors", default="100", help="of the short WindowPoSt")
    parser.add_argument("--queued", type=int, default=3, help="timed proofs before any PoSt")
    parser.add_argument("--runs", type=int, default=3, help="of each WindowPoSt amid sealing")
    parser.add_argument("--only-full", action="store_true", help="only the full one amid sealing")
    options = parser.parse_args()
    figures: Json = {}
    checks = {}
    with tempfile.TemporaryDirectory(prefix="filprove-") as folder:

        def sample(name: str, *arguments: str) -> Path:
            return write_sample(options.filprove, Path(folder, name), *arguments)

        porep = sample("porep", options.porep)
        posts = {"full": sample("full", options.window)}
        if not options.only_full:
            posts["short"] = sample("short", options.window, "--sectors", options.sectors)
            after = figures["after_a_post"] = after_a_post(options, posts["full"], porep)
            checks["porep_moves_at_most_45_gib"] = after["porep_upload_bytes"] <= 45 << 30
            note(str(figures))
        figures |= amid_sealing(options, posts, porep)
    checks["sealing_loses_at_most_5_s"] = figures["full"]["sealing_delay_seconds"] <= 5
    report(figures, checks)


if __name__ == "__main__":
    main()
