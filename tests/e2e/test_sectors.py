"""The sector commands and the processors that take files. interop/ compares with the reference."""

import base64
import fcntl
import hashlib
import json
import os
import random
import resource
import subprocess
from pathlib import Path

import pytest
from support import (
    PATIENCE_SECONDS,
    Daemon,
    command,
    decode,
    eventually,
    refusal,
    result_of,
    run,
    using,
)

# Naming a back end keeps the work in the process, away from any daemon of this host.
HERE = ["--backend", "cpu", "--config", os.devnull]


def cut_to_254_bits(node):
    return node[:31] + bytes([node[31] & 0x3F])


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


class Sector:
    """As PC1 leaves it, but with random labels."""

    def __init__(self, folder, kib=2, number=7):
        self.kib, self.number = kib, number
        self.sealed = folder / f"s-t01000-{number}"
        self.cache = folder / f"cache-{number}"
        self.cache.mkdir()
        rng = random.Random(number)
        first, second, row = (
            [cut_to_254_bits(rng.randbytes(32)) for _ in range(32 * kib)] for _ in range(3)
        )
        self.file("layer-1").write_bytes(b"".join(first))
        self.file("layer-2").write_bytes(b"".join(second))
        self.sealed.write_bytes(tree := b"".join(row))
        while len(row) > 1:
            pairs = zip(row[::2], row[1::2], strict=True)
            row = [cut_to_254_bits(hashlib.sha256(a + b).digest()) for a, b in pairs]
            tree += b"".join(row)
        self.file("tree-d").write_bytes(tree)
        self.comm_d = row[0]

    def file(self, name):
        return self.cache / f"sc-02-data-{name}.dat"

    def command(self, verb, where=HERE):
        files = ["--cache", self.cache, "--sealed", self.sealed]
        return ["sector", verb, *files, "--proof-type", f"{self.kib}KiB", *where]

    def build(self):
        return bytes.fromhex(result_of(*self.command("build"))["comm_r"])

    def files(self):
        return {path.name: path.read_bytes() for path in [self.sealed, *self.cache.iterdir()]}

    def lotus_environment(self):
        pc1 = {"comm_d": list(self.comm_d), "_lotus_SealRandomness": "AAAA"}
        return {
            "EXTSEAL_PC2_PROOF_TYPE": "5",
            "EXTSEAL_PC2_CACHE": str(self.cache),
            "EXTSEAL_PC2_SEALED": str(self.sealed),
            "EXTSEAL_PC2_PC1OUT": base64.b64encode(json.dumps(pc1).encode()).decode(),
        }

    def pc2_task(self):
        return {
            "pc1out": {"registered_proof": "StackedDrg2KiBV1_1", "comm_d": list(self.comm_d)},
            "cache_dir": str(self.cache),
            "sealed_file": str(self.sealed),
        }


def answers(stage, tasks, *where):
    lines = "".join(json.dumps({"id": i, "task": task}) + "\n" for i, task in enumerate(tasks))
    result = subprocess.run(
        command("processor", stage, *where),
        input=lines,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=True,
    )
    ready, *rest = result.stdout.splitlines()
    assert ready == f"{stage} processor ready"
    return sorted(map(json.loads, rest), key=lambda answer: answer["id"])


@pytest.fixture
def sector(tmp_path):
    return Sector(tmp_path)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("layer-2", Path.unlink, "No such file"),
        ("layer-1", lambda path: os.truncate(path, 1024), "is too short: it has 1024 bytes"),
        ("layer-1", lambda path: os.truncate(path, 4096), "is too long"),
        ("tree-d", lambda path: os.truncate(path, 2048), "is too short"),
        ("layer-1", lambda path: overwrite(path, 512, bytes(512)), "has zeros at byte 512"),
        ("layer-2", lambda path: overwrite(path, 64, b"\xff" * 32), "byte 64 is not a field"),
    ],
)
def test_a_bad_input_is_named_and_nothing_changes(sector, name, spoil, cause):
    spoil(sector.file(name))
    before = sector.files()
    message = refusal(*sector.command("build"))
    assert sector.file(name).name in message and cause in message
    assert sector.files() == before


def test_a_shared_tree_d_is_followed_and_never_written(sector, tmp_path):
    comm_r = sector.build()
    shared = sector.file("tree-d").rename(tmp_path / "shared")
    sector.file("tree-d").symlink_to(shared)
    before = sector.files()
    assert sector.build() == comm_r
    sealed, sector.sealed = sector.sealed, shared
    assert "is the same file as the input" in refusal(*sector.command("build"))
    sector.sealed = sealed
    assert sector.files() == before


def test_a_full_disk_leaves_a_sector_that_a_second_run_completes(sector):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2100, 2100))

    before = sector.files()
    full = subprocess.run(command(*sector.command("build")), preexec_fn=limit, capture_output=True)
    assert full.returncode == 3 and b"cannot write" in full.stderr
    assert sector.files() == before
    assert result_of(*sector.command("check"), "--comm-r", sector.build().hex())["provable"]


def test_a_second_run_waits_for_the_first(sector, tmp_path):
    log = tmp_path / "log"
    with (sector.cache / "p_aux.partial").open("w") as lock, log.open("w") as out:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        second = subprocess.Popen(command(*sector.command("build")), stdout=out, stderr=out)
        try:
            eventually(lambda: "waiting for another run" in log.read_text())
            assert not (sector.cache / "p_aux").exists()
        finally:
            lock.close()
            assert second.wait(PATIENCE_SECONDS) == 0


def test_check_tells_a_lost_tree_from_a_damaged_sector_and_rebuild_mends_the_first(tmp_path):
    sector = Sector(tmp_path, kib=32)
    comm_r = ["--comm-r", sector.build().hex()]
    whole = sector.files()
    assert result_of(*sector.command("check"), *comm_r) == {"provable": True, "comm_r": comm_r[1]}
    assert "another sector" in refusal(*sector.command("check"), "--comm-r", "01" * 32)

    for spoil in (Path.unlink, lambda path: overwrite(path, 0, b"12345678")):
        spoil(sector.file("tree-r-last-11"))
        verdict = result_of(*sector.command("check"), *comm_r, status=1)
        assert not verdict["provable"] and "sector rebuild" in verdict["reason"]
        run(*sector.command("rebuild"), *comm_r)
        assert sector.files() == whole

    overwrite(sector.sealed, 5000, b"12345678")
    damaged = sector.files()
    for verb in ("check", "rebuild"):
        assert "damaged, first in the 2048 bytes from byte 4096" in refusal(*sector.command(verb))
    assert sector.files() == damaged


def test_lotus_pc2_needs_only_the_variables_that_lotus_sets(sector):
    def pc2(**changes):
        environment = {**sector.lotus_environment(), **changes}
        arguments = command("processor", "lotus-pc2", *HERE)
        return subprocess.run(arguments, env=environment, capture_output=True, text=True)

    assert "EXTSEAL_PC2_CACHE is not set" in pc2(EXTSEAL_PC2_CACHE="").stderr
    assert "is too short" in pc2(EXTSEAL_PC2_PROOF_TYPE="6").stderr
    comm_d, sector.comm_d = sector.comm_d, bytes(32)
    assert "is not PC1's comm_d" in pc2().stderr
    sector.comm_d = comm_d
    assert pc2().returncode == 0
    built = sector.files()
    sector.build()
    assert sector.files() == built


def test_pc2_answers_each_task(sector):
    absent = {**sector.pc2_task(), "cache_dir": str(sector.cache / "absent")}
    good, bad = answers("pc2", [sector.pc2_task(), absent], *HERE)
    assert "absent/sc-02-data-layer-1.dat" in bad["err_msg"]
    assert good["output"] == {
        "registered_proof": "StackedDrg2KiBV1_1",
        "comm_r": list(sector.build()),
        "comm_d": list(sector.comm_d),
    }


def test_snap_encode_refuses_what_would_spoil_a_sector(sector, tmp_path):
    sector.build()
    before = sector.files()
    new = Sector(tmp_path, number=8)
    task = {
        "registered_proof": "StackedDrg2KiBV1",
        "new_replica_path": str(tmp_path / "updated"),
        "new_cache_path": str(new.cache),
        "sector_path": str(sector.sealed),
        "sector_cache_path": str(sector.cache),
        "staged_data_path": str(new.sealed),
        "piece_infos": [{"commitment": list(new.comm_d), "size": 2032}],
    }
    causes: dict[str, dict[str, object]] = {
        "is the same file": {"new_replica_path": task["sector_path"]},
        "own cache folder": {"new_cache_path": task["sector_cache_path"]},
        "does not hold the pieces": {"piece_infos": []},
    }
    tasks = [task, *({**task, **change} for change in causes.values())]
    good, *bad = answers("snap_encode", tasks, *HERE)
    assert good["output"]["comm_d_new"] == list(new.comm_d)
    for answer, cause in zip(bad, causes, strict=True):
        assert cause in answer["err_msg"]
    assert sector.files() == before


def test_window_post_proves_a_batch_or_names_its_faults(daemon, tmp_path):
    replicas = [
        {
            "sector_id": sector.number,
            "comm_r": list(sector.build()),
            "cache_dir": str(sector.cache),
            "sealed_file": str(sector.sealed),
        }
        for sector in (Sector(tmp_path, number=number) for number in (5, 3, 9))
    ]
    task = {"miner_id": 1000, "proof_type": "StackedDrgWindow2KiBV1_2", "seed": [1] * 32}
    lost = {**replicas[0], "sector_id": 4, "sealed_file": str(tmp_path / "lost")}
    tasks = [{**task, "replicas": replicas}, {**task, "replicas": [*replicas, lost]}]
    proved, faulty = answers("window_post", tasks, "--server", daemon.address)
    assert [len(decode(proof)) for proof in proved["output"]["proofs"]] == [2 * 192]
    assert proved["output"]["faults"] == []
    assert faulty["output"] == {"proofs": [], "faults": [4]}

    winning = {**task, "proof_type": "StackedDrgWinning2KiBV1", "replicas": [lost]}
    [answer] = answers("winning_post", [winning], "--server", daemon.address)
    assert "sector 4 cannot be proved" in answer["err_msg"]


def test_a_daemon_builds_the_same_trees_and_records_the_job(daemon, tmp_path):
    sector = Sector(tmp_path, kib=32, number=21)
    through = ["--server", daemon.address]
    built = result_of(*sector.command("build", through))
    files = sector.files()
    assert (sector.build().hex(), sector.files()) == (built["comm_r"], files)
    assert result_of(*sector.command("check", through))["provable"]

    def recorded():
        jobs = result_of("jobs", "--state", daemon.folder / "state")["jobs"]
        return next((job for job in jobs if job["job"] == "pc2-f01000-21"), None)

    job = eventually(recorded)
    assert {"read", "tree_c", "tree_r", "write", "verify"} <= job["phases"].keys()

    overwrite(sector.file("layer-1"), 0, bytes(32))
    assert "layer-1.dat is damaged" in refusal(*sector.command("build", through))


def test_a_processor_uses_the_configured_daemon_if_it_runs(keys, sector, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text(
        f'[daemon]\nlisten = "127.0.0.1:0"\nsector_socket = "{tmp_path}/sectors.sock"\n'
    )
    [alone] = answers("pc2", [sector.pc2_task()], "--config", config)
    with Daemon(tmp_path, "serve", "-c", config, *using(keys), address="127.0.0.1:0") as daemon:
        assert answers("pc2", [sector.pc2_task()], "--config", config) == [alone]
        assert any(record.get("job") == "pc2-f01000-7" for record in daemon.log())
    assert alone["err_msg"] is None


def test_a_daemons_job_stops_with_its_caller_and_a_processor_outlives_its_daemon(keys, tmp_path):
    sector = Sector(tmp_path, kib=8192)
    environment = {**sector.lotus_environment(), "EXTSEAL_PC2_PROOF_TYPE": "6"}
    address = f"unix://{tmp_path}/d.sock"

    def pc2():
        return subprocess.Popen(
            command("processor", "lotus-pc2", "--server", address), env=environment
        )

    def is_building():
        return sector.file("tree-c").with_suffix(".dat.partial").stat().st_size > 0

    with Daemon(tmp_path, "serve", *using(keys)) as daemon:
        with pc2() as killed:
            eventually(lambda: daemon.get("/status")["queue"] and is_building())
            killed.kill()
        eventually(lambda: any("the caller has gone" in str(record) for record in daemon.log()))
        patient = pc2()
        eventually(lambda: daemon.get("/status")["queue"] and is_building())
    with patient, Daemon(tmp_path, "serve", *using(keys)):
        assert patient.wait(PATIENCE_SECONDS) == 0
    assert {path.name for path in sector.cache.glob("*aux*")} == {"p_aux", "t_aux"}
