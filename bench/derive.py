#!/usr/bin/env python3
"""Measures deriving a key from its .params file alone.

background  the daemon derives it while WinningPoSt and sealing jobs arrive; it is not finished
backlog     the same while sealing jobs are always queued, for the pace of both
command     `params derive` under a VRAM limit, killed once and resumed; then a proof with the key

--params needs the plain keys of both circuits. The derived key is made in a new folder under
--folder, which needs 2.6 times its size, and is removed at the end. Prints one JSON object.
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from scheduling import BACKLOG, Backlog

from daemon import Call, Daemon, Json, argument_parser, note, report, serving, wait_until

Result = tuple[Json, dict[str, bool]]


def configuration(folder: Path, derive: list[str]) -> str:
    values = {"derived_folder": str(folder), "derive": derive, "auto_derive": False}
    return "[srs]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


def percent(daemon: Daemon) -> float:
    derivation = daemon.get("/status")["derivations"][0]
    if derivation["state"] in ("failed", "done"):
        raise SystemExit(f"the derivation is not under way: {derivation}")
    return derivation["percent"]


def wait_for_a_piece(daemon: Daemon) -> None:
    """Returns at a random moment of a piece, once the derivation has advanced."""
    before = percent(daemon)
    wait_until(lambda: percent(daemon) > before, "the derivation to advance")
    time.sleep(random.uniform(0, 0.4))


def job_seconds(
    options: argparse.Namespace, folder: Path, deriving: bool
) -> dict[str, list[float]]:
    """By circuit, after one job that loads its key."""
    seconds = {}
    with serving(options, configuration(folder, [options.circuit] if deriving else [])) as daemon:
        for circuit, count in ((options.circuit, options.runs), (options.winning, options.blocks)):
            request = daemon.sample(circuit, 0)
            Call(daemon, "load", request).seconds()
            calls = []
            for number in range(count):
                if deriving:
                    wait_for_a_piece(daemon)
                calls.append(Call(daemon, f"{circuit}-{number}", request))
                calls[-1].finish()
            seconds[circuit] = [call.seconds() for call in calls]
            note(f"{circuit}, {'while deriving' if deriving else 'alone'}: {seconds[circuit]}")
    return seconds


def in_the_background(options: argparse.Namespace, folder: Path) -> Result:
    alone = job_seconds(options, folder, deriving=False)
    during = job_seconds(options, folder, deriving=True)
    delay = max(during[options.circuit]) - statistics.median(alone[options.circuit])
    slowest = max(during[options.winning])
    figures = {
        "seconds_alone": alone,
        "seconds_while_deriving": during,
        "longest_sealing_delay_seconds": delay,
        "slowest_winning_post_seconds": slowest,
    }
    return figures, {
        "winning_post_within_250_ms": slowest <= 0.25,
        "sealing_within_3_s": delay <= 3,
    }


def under_a_backlog(options: argparse.Namespace, folder: Path) -> Result:
    with serving(options, configuration(folder, [options.circuit])) as daemon:
        backlog = Backlog(daemon, [daemon.sample(options.circuit, 0)])
        # The derivation takes its turns only after it has waited for some seconds.
        start, before = backlog.wait_for(BACKLOG + 1), percent(daemon)
        end, after = backlog.wait_for(BACKLOG + 1 + options.queued), percent(daemon)
        backlog.stop()
        valid = all(map(daemon.verifies, backlog.done))
    figures = {
        "seconds_between_proofs": (end - start) / options.queued,
        "percent_derived_a_minute": 60 * (after - before) / (end - start),
    }
    return figures, {"derivation_advances": after > before, "proofs_are_valid": valid}


def by_command(options: argparse.Namespace, folder: Path) -> Result:
    config = folder / "derive.toml"
    config.write_text(configuration(folder, []))
    keys = ["--params", options.params, "--dev-params", "-c", str(config), *options.serve]
    derive = [options.filprove, "params", "derive", options.circuit, *keys]
    derive += ["--vram-limit", options.vram_limit, "--log-level", "debug"]

    start = time.monotonic()
    try:
        subprocess.run(derive, check=True, stdout=subprocess.DEVNULL, timeout=options.kill_after)
        killed = False
    except subprocess.TimeoutExpired:
        killed = True
        note("killed")
        subprocess.run(derive, check=True, stdout=subprocess.DEVNULL)
    seconds = time.monotonic() - start
    note(f"derived in {seconds:.1f} s in all")

    # A derived key that gave a wrong proof would be replaced by the plain one, and the report says.
    out = folder / "out"
    bench = [options.filprove, "bench", options.circuit, *keys, "--runs", "1", "--warmup", "0"]
    result = json.loads(subprocess.check_output([*bench, "--out", str(out), "--json"]))
    checks = {
        "killed_once": killed,
        "derived_within_480_s": seconds <= 480,
        "proved_with_the_derived_key": result["derived_key"] is True,
    }
    if options.oracle:
        proof = [str(next(out.glob(pattern))) for pattern in ("request-*.json", "proof-*.bin")]
        verdict = subprocess.run([options.oracle, "verify", *proof, "--params", str(out / "vk")])
        checks["reference_accepts"] = verdict.returncode == 0
    if options.keep:
        shutil.move(next(folder.glob("*.derived")), options.keep)
    return {"seconds": seconds, "devices": result["devices"]}, checks


PARTS = {"background": in_the_background, "backlog": under_a_backlog, "command": by_command}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=PARTS, help="run one part")
    parser.add_argument("--circuit", default="porep-32g")
    parser.add_argument("--folder", type=Path, help="default: the temporary folder")
    parser.add_argument("--winning", default="winning-32g")
    parser.add_argument(
        "--runs", type=int, default=3, help="sealing jobs, alone and while deriving"
    )
    parser.add_argument("--queued", type=int, default=5, help="timed proofs under the backlog")
    parser.add_argument("--blocks", type=int, default=12, help="WinningPoSt jobs, likewise")
    parser.add_argument("--vram-limit", default="10GiB", help="for the command")
    parser.add_argument("--kill-after", type=float, default=150, help="seconds")
    parser.add_argument("--oracle", help="the reference's verifier, from interop/oracle")
    parser.add_argument("--keep", type=Path, help="move the command's derived key to this folder")
    options = parser.parse_args()

    figures: Json = {}
    checks: dict[str, bool] = {}
    for name in [options.only] if options.only else PARTS:
        with tempfile.TemporaryDirectory(prefix="filprove-", dir=options.folder) as folder:
            figures[name], its_checks = PARTS[name](options, Path(folder).absolute())
            checks |= its_checks
    report(figures, checks)


if __name__ == "__main__":
    main()
