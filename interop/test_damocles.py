"""The producer of vc-processors gets proofs from the processor, and the reference accepts them."""

import base64
import json
import subprocess

import cases
import pytest
from harness import BIN, CACHE, our_keys, reference_accepts, serving, started, wait_for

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
    assert reference_accepts(sealed.file(), bytes(good["Ok"]), params)
    assert cause in bad["Err"]
