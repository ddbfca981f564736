"""The producer of vc-processors drives all six stages, and the reference accepts the results."""

import base64
import json
import subprocess

import cases
import pytest
from harness import (
    BIN,
    CACHE,
    Sealed,
    oracle,
    our_keys,
    reference_accepts,
    run,
    serving,
    started,
    wait_for,
)
from sector_files import HERE, Sector, digests

PRODUCER = CACHE / "cargo/damocles/debug/damocles_producer"


def c2_tasks(request):
    """A true task, and one that is not."""
    envelope = json.loads(base64.b64decode(request["vanillaProof"]))
    assert int(request["minerId"]) == 1000
    task = {
        "c1out": json.loads(base64.b64decode(envelope["Phase1Out"])),
        "prover_id": [0xE8, 0x07] + [0] * 30,
        "sector_id": envelope["SectorNum"],
        "miner_id": 1000,
    }
    return [task, {**task, "sector_id": task["sector_id"] + 1}]


def snap_tasks(request):
    names = {"comm_r_old": "commROld", "comm_r_new": "commRNew", "comm_d_new": "commDNew"}
    task = {
        **{theirs: list(base64.b64decode(request[ours])) for theirs, ours in names.items()},
        "registered_proof": "StackedDrg2KiBV1",
        "vannilla_proofs": [list(base64.b64decode(one)) for one in request["vanillaProofs"]],
    }
    return [task, {**task, "vannilla_proofs": []}]


@pytest.mark.parametrize(
    ("stage", "sealed", "make_tasks", "cause"),
    [
        pytest.param("c2", cases.POREP, c2_tasks, "wrong miner or sector", id="c2"),
        pytest.param("snap_prove", cases.SNAP, snap_tasks, "has 0 vanilla proofs", id="snap_prove"),
    ],
)
def test_a_proof_outlives_the_daemon_and_a_bad_task(stage, sealed, make_tasks, cause, tmp_path):
    params = our_keys(sealed.circuit)
    tasks = tmp_path / "tasks.json"
    tasks.write_text(json.dumps(make_tasks(json.loads(sealed.file().read_text()))))
    address = f"unix://{tmp_path}/sock"
    processor = [BIN / "filprove", "processor", stage, "--server", address]
    with started(PRODUCER, tasks, *processor, stdout=subprocess.PIPE) as producer:
        # The first daemon is killed once the job has its key.
        with serving(params, tmp_path / "first", address):
            wait_for("the job", lambda: '"key_load"' in (tmp_path / "first").read_text())
        with serving(params, tmp_path / "second", address):
            good, bad = json.loads(producer.communicate(timeout=1200)[0])
    proof = good["Ok"]["proof"] if stage == "c2" else good["Ok"]
    assert reference_accepts(sealed.file(), bytes(proof), params)
    assert cause in bad["Err"]


def output_of(stage, task, folder, *where):
    tasks = folder / f"{stage}.json"
    tasks.write_text(json.dumps([task]))
    [outcome] = json.loads(run(PRODUCER, tasks, BIN / "filprove", "processor", stage, *where))
    return outcome["Ok"]


def test_pc2_and_snap_encode_give_the_references_files_and_commitments(tmp_path):
    sector = Sector(tmp_path / "sector", 2048)
    sector.undo_pc2()
    sector.undo_update()
    seal_type = {"registered_proof": "StackedDrg2KiBV1_1"}
    commitments = {name: sector.reference[name] for name in ("comm_r", "comm_d")}
    pc2 = {
        "pc1out": {**seal_type, "comm_d": commitments["comm_d"]},
        "cache_dir": str(sector.old / "cache"),
        "sealed_file": str(sector.old / "replica"),
    }
    assert output_of("pc2", pc2, tmp_path, *HERE) == {**seal_type, **commitments}
    encode = {**sector.encode_task(), "registered_proof": "StackedDrg2KiBV1"}
    assert output_of("snap_encode", encode, tmp_path, *HERE) == sector.reference["updated"]
    assert digests(sector.folder) == sector.files


@pytest.mark.parametrize(
    ("stage", "kind", "number", "name"),
    [
        ("window_post", "wpost", 10, "StackedDrgWindow2KiBV1_2"),
        ("winning_post", "winning", 0, "StackedDrgWinning2KiBV1"),
        pytest.param("window_post", "wpost", 6, "StackedDrgWindow8MiBV1", marks=pytest.mark.full),
    ],
)
def test_a_post_is_proved_from_the_references_files(stage, kind, number, name, tmp_path):
    theirs = tmp_path / "request.json"
    oracle("make", kind, number, "--out", theirs, "--folder", tmp_path)
    request = json.loads(theirs.read_text())
    replicas = []
    for entry in map(base64.b64decode, request["vanillaProofs"]):
        sector = int.from_bytes(entry[:8], "little")
        files = {
            "cache_dir": f"{tmp_path}/{sector}/cache",
            "sealed_file": f"{tmp_path}/{sector}/replica",
        }
        replicas.append({"sector_id": sector, "comm_r": list(entry[8:40]), **files})
    seed = list(base64.b64decode(request["randomness"]))
    task = {"miner_id": 1000, "proof_type": name, "replicas": replicas, "seed": seed}

    params = our_keys(Sealed(kind, number).circuit)
    with serving(params, tmp_path / "log") as daemon:
        [proof] = output_of(stage, task, tmp_path, "--server", daemon.address)["proofs"]
    assert reference_accepts(theirs, base64.b64decode(proof), params)
