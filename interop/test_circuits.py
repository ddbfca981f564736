"""Rows, witnesses and public inputs equal the reference's."""

import csv
import json
import subprocess

import cases
import pytest
from cases import full
from harness import BIN, ORACLE, ROOT, Sealed, filprove, oracle, started

EXPECTED = ROOT / "interop/expected"
with (EXPECTED / "circuits.tsv").open() as table:
    CIRCUITS = {row.pop("id"): row for row in csv.DictReader(table, delimiter="\t")}
SMALL = [circuit for circuit in CIRCUITS if circuit.endswith("-2k")]
EVERY_CIRCUIT = [*SMALL, *full(*(circuit for circuit in CIRCUITS if circuit not in SMALL))]


def test_the_table_lists_every_circuit():
    assert len(CIRCUITS) == 20


@pytest.mark.parametrize("circuit", EVERY_CIRCUIT)
def test_the_reference_gives_the_committed_digest(circuit):
    assert oracle("digest", circuit).split() == [circuit, *CIRCUITS[circuit].values()]


@pytest.mark.parametrize("circuit", EVERY_CIRCUIT)
def test_filprove_gives_the_committed_digest(circuit):
    ours = json.loads(filprove("circuit", circuit, "--digest", "--json"))
    assert {key: str(ours[key]) for key in CIRCUITS[circuit]} == CIRCUITS[circuit]


def test_the_reference_gives_the_committed_public_inputs():
    assert oracle("seal-inputs") == (EXPECTED / "seal-inputs.tsv").read_text()


def assert_same_witness(request, partition):
    """The reference's dump starts with its verifier's inputs, so this compares those too."""
    pipe = {"stdout": subprocess.PIPE}
    with (
        started(BIN / "witness_dump", request, partition, **pipe) as ours,
        started(ORACLE, "witness", request, "--partition", partition, **pipe) as theirs,
    ):
        assert ours.stdout and theirs.stdout
        compared = 0
        while (mine := ours.stdout.read(1 << 20)) + (expected := theirs.stdout.read(1 << 20)):
            if mine != expected:
                offsets = range(0, 1 << 20, 32)
                first = next(i for i in offsets if mine[i : i + 32] != expected[i : i + 32])
                pytest.fail(f"the witnesses differ at value {(compared + first) // 32}")
            compared += len(mine)
        assert (ours.wait(), theirs.wait()) == (0, 0)
        assert compared > 0


@pytest.mark.parametrize(
    "sealed",
    [cases.POREP, cases.SNAP, cases.POREP_V1, cases.POREP_SYNTHETIC, *cases.POST_2K]
    + full(*cases.POREP_8M, *cases.POST_8M),
)
def test_witness_of_a_sealed_sector(sealed):
    assert_same_witness(sealed.file(), 0)


@pytest.mark.full
def test_witness_of_a_later_snap_partition():
    assert_same_witness(Sealed("snap", 1).file(), 3)


@pytest.mark.parametrize(
    "place",
    ["winning-32g:0", "winning-64g:0"]
    + full("porep-32g:7", "porep-64g:9", "snap-32g:11", "snap-64g:15", "wpost-32g:0"),
)
def test_witness_of_a_full_size_sample(place, tmp_path):
    circuit, partition = place.split(":")
    filprove("sample", circuit, "--out", tmp_path / "request.json")
    assert_same_witness(tmp_path / "request.json", partition)
