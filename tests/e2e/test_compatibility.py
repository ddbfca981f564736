"""What release 0.1.0 promised still holds. tests/compatibility has the record of it."""

from pathlib import Path

import pytest
from support import Daemon, load, refusal, result_of, using
from surface import surface

ROOT = Path(__file__).parents[2]
RELEASE = ROOT / "tests/compatibility/0.1.0"

REQUIRED = {
    "prove": ["--out", "file"],
    "verify": ["--proof", "file"],
    "circuit": ["wpost-2k"],
    "sample": ["wpost-2k", "--out", "file"],
    "params generate": ["wpost-2k"],
    "params derive": ["wpost-2k"],
    "bench compare": ["before", "after"],
    "bench ablate": ["wpost-2k"],
}


def is_accepted(part, flag):
    """Help leaves out the common flags that a command ignores, but the parser must take them."""
    if not part.startswith("flags of "):
        return False
    command = part.removeprefix("flags of ").removeprefix("filprove")
    given = flag + ("=1" if flag.startswith("--") else "1")
    message = refusal(*command.split(), *REQUIRED.get(command, []), given, "--unknown", status=2)
    return "not expected: --unknown;" in message and given not in message


def test_a_flag_that_has_gone_would_be_noticed():
    assert not is_accepted("flags of circuit", "--gone")


def test_no_name_has_gone(keys, sample, tmp_path):
    now = surface(keys, sample(), ROOT / "proto/cuzk/v1/proving.proto", tmp_path)
    promised = load(RELEASE / "surface.json")
    gone = [(part, name) for part in promised for name in promised[part] if name not in now[part]]
    assert [entry for entry in gone if not is_accepted(*entry)] == []


def test_every_configuration_key_is_known(keys, tmp_path):
    config = tmp_path / "old.toml"
    config.write_text((RELEASE / "filprove.toml").read_text() + "misspelt = 1\n")
    with Daemon(tmp_path, "serve", "-c", config, *using(keys)) as daemon:
        complaints = [r["message"] for r in daemon.log() if config.name in r["message"]]
    assert len(complaints) == 1
    assert "misspelt is not a known key" in complaints[0]


def test_its_bench_report_opens_whole():
    report = RELEASE / "report.json"
    comparison = result_of("bench", "compare", report, report)
    written = load(report)
    assert comparison["before_seconds"] == pytest.approx(written["seconds_per_proof"])
    phases = {name: phase["before_seconds"] for name, phase in comparison["phases"].items()}
    assert phases == pytest.approx(written["phases"])
