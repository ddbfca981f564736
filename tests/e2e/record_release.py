"""usage: FILPROVE=PROGRAM record_release.py CHECKOUT FOLDER

Has a release's program write what later releases must go on reading. CHECKOUT is its source, and
FOLDER its new folder in tests/compatibility.
"""

import gzip
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from gateways import Gateway, Request, digest
from lotus import Miner, Worker, call, configure
from support import Daemon, command, decode, eventually, load, refusal, result_of, run, save, using
from surface import surface

# The file of the unfinished download, which has three pieces.
DOWNLOAD = bytes(range(251)) * 10_000
BYTES_OF_EACH_PIECE = 1000


def fetch_command(folder: Path, gateway: Gateway) -> list[object]:
    entry = {"cid": "Qm", "digest": digest(DOWNLOAD), "sector_size": 2048}
    manifest = save(folder / "manifest.json", {"toy.params": entry})
    flags = ["--manifest", manifest, "--params", folder / "fetched", "--retries", 0]
    return ["params", "fetch", "2KiB", *flags, "--gateway", gateway.url]


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1) + "\n")


def record_history(keys: Path, request: Path, folder: Path, out: Path) -> None:
    """Every outcome but `cancelled`, under two setups, of which the second is slower."""
    state = ["--state", folder / "state"]
    bad = save(folder / "bad.json", load(request) | {"vanilla_proofs": ["AAAA"]})
    config = folder / "history.toml"
    config.write_text("queue.max_sealing_jobs = 0")
    run("sample", "snap-2k", "--out", folder / "snap.json")
    with Daemon(folder, "serve", "-c", config, *using(keys)) as daemon:
        for number in range(5):
            run(*daemon.prove_command(request, "--id", f"quick-{number}"))
        refusal(*daemon.prove_command(bad, "--id", "проверка"))
        refusal(*daemon.prove_command(folder / "snap.json", "--id", "refused"), status=3)
        with subprocess.Popen(command(*daemon.prove_command(request, "--id", "cut off"))):
            eventually(lambda: daemon.job("cut off"))
            eventually(lambda: b"cut off" in (folder / "state/history.db-wal").read_bytes())
            daemon.kill()
    with Daemon(folder, "serve", *using(keys), "--set", "window_h=4") as daemon:
        for number in range(4):
            run(*daemon.prove_command(request, "--id", f"slow-{number}"))
        refusal(*daemon.prove_command(request, "--id", "late", "--timeout", "400ms"), status=3)
        daemon.process.terminate()
        assert daemon.process.wait() == 0

    # The write-ahead log would take several times the space.
    with closing(sqlite3.connect(folder / "state/history.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    (out / "state").mkdir()
    shutil.copy(folder / "state/history.db", out / "state")
    shutil.copytree(folder / "state/requests", out / "state/requests")
    jobs = result_of("jobs", *state)["jobs"]
    shown = [result_of("jobs", "show", "--number", job["number"], *state) for job in jobs]
    compared = result_of("jobs", "compare", *state)
    (out / "history.json").write_text(json.dumps({"jobs": shown, "compare": compared}) + "\n")


def record_lotus_calls(keys: Path, folder: Path, out: Path) -> None:
    """One call waits for its key. The other has failed, and the miner has not taken that yet."""
    run("sample", "porep-2k", "--out", folder / "porep.json")
    porep = load(folder / "porep.json")
    c1 = json.loads(decode(porep["vanilla_proof"]))["Phase1Out"]
    sector = {"Miner": int(porep["miner_id"]), "Number": int(porep["sector_number"])}
    assert sector["Miner"] == 1000
    with (
        Miner() as miner,
        Worker(folder, "serve", "-c", configure(folder, miner), *using(keys)) as worker,
    ):
        miner.silent.add("ReturnSealCommit2")
        for offset, text in enumerate([c1, "e30="]):
            named = sector | {"Number": sector["Number"] + offset}
            reference = {"ID": named, "ProofType": int(porep["registered_proof"])}
            assert "result" in call(worker.url, "SealCommit2", reference, text)
        worker.logged("a Lotus call is held")
        worker.logged("a result waits for the miner")
    shutil.copytree(folder / "state/lotus", out / "lotus")


def record_download(folder: Path, out: Path) -> None:
    def only_starts(request: Request) -> None:
        request.serve(0 if request.span and request.span.start % 2**20 else BYTES_OF_EACH_PIECE)

    with Gateway({"Qm": DOWNLOAD}, only_starts) as gateway:
        refusal(*fetch_command(folder, gateway), status=3)
    [partial] = (folder / "fetched/toy.params.download").iterdir()
    (out / "download.gz").write_bytes(gzip.compress(partial.read_bytes(), mtime=0))


def main() -> None:
    checkout, out = map(Path, sys.argv[1:])
    out.mkdir()
    example = (checkout / "packaging/filprove.toml").read_text()
    keys_only = re.findall(r"(?m)^#?(\[.*|[a-z].*)$", example)
    (out / "filprove.toml").write_text("\n".join(keys_only) + "\n")
    with tempfile.TemporaryDirectory() as name:
        keys, request = Path(name, "keys"), Path(name, "request.json")
        run("params", "generate", "wpost-2k", *using(keys))
        run("sample", "wpost-2k", "--out", request)

        def fresh() -> Path:
            return Path(tempfile.mkdtemp(dir=name))

        record_download(fresh(), out)
        record_lotus_calls(keys, fresh(), out)
        record_history(keys, request, fresh(), out)
        proto = checkout / "proto/cuzk/v1/proving.proto"
        write_json(out / "surface.json", surface(keys, request, proto, fresh()))


if __name__ == "__main__":
    main()
