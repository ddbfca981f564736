"""A sector's files equal the reference's, byte for byte, also after a kill."""

import json
import random
import subprocess
import time
from collections.abc import Callable

import cases
import pytest
from harness import BIN, filprove, oracle, run, started
from sector_files import HERE, KIB, Sector, digests, undo_pc2

FULL = pytest.mark.full


def expect_the_references_files(sector: Sector) -> None:
    sector.undo_pc2()
    built = json.loads(filprove(*sector.command("build"), "--json"))
    for name in ("comm_r", "comm_d"):
        assert built[name] == bytes(sector.reference[name]).hex()
    sector.undo_update()
    encoder = [str(BIN / "filprove"), "processor", "snap_encode", *HERE]
    lines = subprocess.run(encoder, input=sector.encode_line(), capture_output=True, check=True)
    answer = json.loads(lines.stdout.splitlines()[1])
    assert answer == {"id": 1, "err_msg": None, "output": sector.reference["updated"]}
    assert digests(sector.folder) == sector.files

    sector.lose_tree_r()
    filprove(*sector.command("rebuild"), "--comm-r", built["comm_r"])
    assert digests(sector.folder) == sector.files


@pytest.mark.parametrize("options", ["", "--empty"])
@pytest.mark.parametrize(
    ("size", "layers"),
    [
        (2 * KIB, 2),
        (16 * KIB, 2),
        (16 * KIB, 11),
        (32 * KIB, 2),
        (32 * KIB, 11),
        pytest.param(8 * KIB * KIB, 2, marks=FULL),
    ],
)
def test_every_file_equals_the_references(size, layers, options, tmp_path):
    expect_the_references_files(Sector(tmp_path, size, "--layers", layers, *options.split()))


@FULL
def test_every_file_equals_the_references_at_512_mib(tmp_path):
    """PC1 would take long, so the labels are the benchmark's random ones."""
    size = 512 * KIB * KIB
    filprove("bench", "pc2-512m", "--runs", 1, "--folder", tmp_path, *HERE)
    sealed = (tmp_path / "pc2-512m-1").rename(tmp_path / "sealed")
    with (sealed / "cache/sc-02-data-tree-d.dat").open("rb") as tree_d:
        (sealed / "staged").write_bytes(tree_d.read(size))
    undo_pc2(sealed)
    expect_the_references_files(Sector(tmp_path, size, "--labelled"))


@pytest.mark.parametrize("size", [2 * KIB, pytest.param(8 * KIB * KIB, marks=FULL)])
def test_every_file_equals_the_references_when_no_row_is_discarded(size, tmp_path, monkeypatch):
    monkeypatch.setenv("FIL_PROOFS_ROWS_TO_DISCARD", "0")
    expect_the_references_files(Sector(tmp_path, size))


def test_the_reference_makes_the_same_c1_from_our_files(tmp_path):
    """The oracle calls `processor lotus-pc2` as Lotus does. test_proofs.py proves this C1."""
    request = tmp_path / "request.json"
    pc2 = " ".join([str(BIN / "filprove"), "processor", "lotus-pc2", *HERE])
    sealed = cases.POREP
    oracle(
        "make", "porep", sealed.proof_type, *sealed.options.split(), "--out", request, "--pc2", pc2
    )
    assert request.read_bytes() == sealed.file().read_bytes()


@pytest.mark.parametrize("sealed", [*cases.POST_2K[:2], cases.WPOST, *cases.full(*cases.POST_8M)])
def test_vanilla_proofs_equal_the_references(sealed, tmp_path):
    theirs = tmp_path / "request.json"
    oracle("make", sealed.kind, sealed.proof_type, "--out", theirs, "--folder", tmp_path)
    assert (
        run(BIN / "vanilla_dump", theirs, tmp_path).split()
        == json.loads(theirs.read_text())["vanillaProofs"]
    )


@pytest.mark.parametrize("kills", [9, pytest.param(200, marks=FULL)])
def test_a_second_run_completes_what_a_kill_cut_short(kills, tmp_path):
    sector = Sector(tmp_path, 32 * KIB, "--layers", 11)
    line = tmp_path.with_suffix(".line")
    line.write_bytes(sector.encode_line())
    tasks: list[tuple[Callable[[], None], list[object]]] = [
        (sector.undo_pc2, sector.command("build")),
        (sector.undo_update, ["processor", "snap_encode", *HERE]),
        (sector.lose_tree_r, sector.command("rebuild")),
    ]

    def timed(arguments: list[object], kill_after: float | None = None) -> float:
        """The time from the first draft to the end."""
        with (
            line.open() as stdin,
            started(BIN / "filprove", *arguments, stdin=stdin, stdout=subprocess.DEVNULL) as child,
        ):
            while child.poll() is None and not any(tmp_path.glob("*/cache/p_aux.partial")):
                time.sleep(0.001)
            start = time.monotonic()
            if kill_after is None:
                assert child.wait(timeout=300) == 0
            else:
                time.sleep(kill_after)
            return time.monotonic() - start

    durations = [timed(arguments) for _, arguments in tasks]
    cut_short = 0
    for seed in range(kills):
        undo, arguments = tasks[seed % len(tasks)]
        undo()
        timed(arguments, random.Random(seed).uniform(0, durations[seed % len(tasks)]))
        cut_short += digests(tmp_path) != sector.files
        durations[seed % len(tasks)] = timed(arguments)
        assert digests(tmp_path) == sector.files, f"seed {seed}"
    print(f"{cut_short} of {kills} kills came before the end")
    assert cut_short > 0
