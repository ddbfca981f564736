"""A Go client that sends what Curio sends gets proofs that the reference accepts."""

import base64
import json

import cases
import pytest
from cases import full
from harness import BIN, Sealed, our_keys, reference_accepts, run, serving


def send(params, tmp_path, requests, *options):
    """The client's outcome for each request, in order."""
    with serving(params, tmp_path / "log", f"unix://{tmp_path}/sock") as daemon:
        lines = run(BIN / "curio_client", "-address", daemon.address, *options, *requests)
    outcomes = {outcome["file"]: outcome for outcome in map(json.loads, lines.splitlines())}
    assert [outcome["failures"] for outcome in outcomes.values()] == [[]] * len(requests)
    return [outcomes[str(request)] for request in requests]


@pytest.mark.parametrize("task", ["-proof-share", *full("-proof-share=false")])
def test_all_four_kinds(task, tmp_path):
    kinds = [cases.POREP, cases.SNAP, cases.WPOST, cases.WINNING]
    params = our_keys(*(sealed.circuit for sealed in kinds))
    requests = [sealed.file() for sealed in kinds]
    for request, outcome in zip(requests, send(params, tmp_path, requests, task), strict=True):
        assert reference_accepts(request, base64.b64decode(outcome["proof"]), params), request
        assert outcome["total_ms"] > 0


def test_partitions_of_one_deadline_share_an_id_and_get_their_own_proofs(tmp_path):
    params = our_keys("wpost-2k")
    requests = [Sealed("wpost", 10, f"--sector {10 * i}").file() for i in range(8)]
    outcomes = send(params, tmp_path, requests)
    assert len({outcome["request_id"] for outcome in outcomes}) == 1
    for i, outcome in enumerate(outcomes):
        proof = base64.b64decode(outcome["proof"])
        assert reference_accepts(requests[i], proof, params)
        assert not reference_accepts(requests[i - 1], proof, params)
