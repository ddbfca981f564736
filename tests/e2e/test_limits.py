"""Files past a limit are refused before they fill the memory."""

import json

import pytest
from support import refusal


@pytest.mark.parametrize(
    ("job", "mebibytes"), [("porep --input", 768), ("--request", 768), ("--request", 256)]
)
def test_a_file_past_its_size_limit(job, mebibytes, tmp_path):
    with (tmp_path / "large").open("w") as file:
        file.truncate((mebibytes << 20) + 1)
    assert f"limit of {mebibytes << 20} bytes" in refusal("check", *job.split(), file.name)


@pytest.mark.parametrize(
    ("entries", "cause"), [(16_000, "has 16000 vanilla proofs"), (17_000, "limit of 16384 fields")]
)
def test_a_request_file_with_too_many_entries(entries, cause, tmp_path):
    request = {
        "proof_kind": "SNAP_DEALS_UPDATE",
        "vanilla_proofs": [""] * entries,
    }
    (tmp_path / "request").write_text(json.dumps(request))
    assert cause in refusal("check", "--request", tmp_path / "request")
