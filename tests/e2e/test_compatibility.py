"""What each release promised still holds. tests/compatibility has the record of it."""

import gzip
import json
import shutil
from typing import Any

import pytest
from gateways import Gateway, Request
from lotus import Miner, configure
from record_release import BYTES_OF_EACH_PIECE, DOWNLOAD, fetch_command
from support import ROOT, Daemon, eventually, load, refusal, result_of, run, using
from surface import surface

RELEASES = ROOT / "tests/compatibility"
each_release = pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])

REQUIRED = {
    "prove": ["--out", "file"],
    "verify": ["--proof", "file"],
    "circuit": ["wpost-2k"],
    "sample": ["wpost-2k", "--out", "file"],
    "params generate": ["wpost-2k"],
    "params derive": ["wpost-2k"],
    "params fetch": ["wpost-2k"],
    "jobs export": ["--out", "file"],
    "bench compare": ["before", "after"],
    "bench ablate": ["wpost-2k"],
}


def is_accepted(part, flag):
    """Help leaves out the common flags that a command ignores, but the parser must take them."""
    if not part.startswith("flags of "):
        return False
    command = part.removeprefix("flags of ").removeprefix("filprove")
    value = ":1" if flag == "-l" or flag.endswith("listen") else "1"
    given = f"{flag}={value}" if flag.startswith("--") else flag + value
    message = refusal(*command.split(), *REQUIRED.get(command, []), given, "--unknown", status=2)
    return "not expected: --unknown;" in message and given not in message


def test_a_flag_that_has_gone_would_be_noticed():
    assert not is_accepted("flags of circuit", "--gone")


@pytest.fixture(scope="module")
def now(keys, sample, tmp_path_factory):
    proto = ROOT / "proto/cuzk/v1/proving.proto"
    return surface(keys, sample(), proto, tmp_path_factory.mktemp("surface"))


@each_release
def test_no_name_has_gone(release, now):
    promised = load(RELEASES / release / "surface.json")
    gone = [(part, name) for part in promised for name in promised[part] if name not in now[part]]
    assert [entry for entry in gone if not is_accepted(*entry)] == []


@each_release
def test_every_configuration_key_is_known(release, keys, tmp_path):
    config = tmp_path / "old.toml"
    config.write_text((RELEASES / release / "filprove.toml").read_text() + "misspelt = 1\n")
    with Daemon(tmp_path, "serve", "-c", config, *using(keys)) as daemon:
        complaints = [r["message"] for r in daemon.log() if config.name in r["message"]]
    assert len(complaints) == 1
    assert "misspelt is not a known key" in complaints[0]


def test_a_bench_report_opens_whole():
    report = RELEASES / "0.1.0/report.json"
    comparison = result_of("bench", "compare", report, report)
    written = load(report)
    assert comparison["before_seconds"] == pytest.approx(written["seconds_per_proof"])
    phases = {name: phase["before_seconds"] for name, phase in comparison["phases"].items()}
    assert phases == pytest.approx(written["phases"])


def as_far_as(old, new):
    """`new` without the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_far_as(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def assert_history_is_whole(state, out):
    written = load(RELEASES / "0.2.0/history.json")
    listed = [job["number"] for job in result_of("jobs", *state)["jobs"]]
    assert listed[-len(written["jobs"]) :] == [job["number"] for job in written["jobs"]]
    # The other fields are worked out anew each time, by comparing jobs.
    worked_out = {"usual", "changes", "conditions_in_words"}
    for job in written["jobs"]:
        stored = {name: value for name, value in job.items() if name not in worked_out}
        shown = result_of("jobs", "show", "--number", job["number"], *state)
        assert as_far_as(stored, shown) == stored
    [regression] = written["compare"]["regressions"]
    del regression["text"]
    [found] = result_of("jobs", "compare", *state)["regressions"]
    assert as_far_as(regression, found) == regression
    run("jobs", "export", "late", "--out", out, *state)
    assert result_of("check", "--request", out)["valid"]


def test_a_history_and_its_kept_requests_open_whole_and_go_on(keys, sample, tmp_path):
    state = ["--state", shutil.copytree(RELEASES / "0.2.0/state", tmp_path / "state")]
    assert_history_is_whole(state, tmp_path / "kept.json")

    config = tmp_path / "c.toml"
    config.write_text('history.max_age = "36500d"')
    with Daemon(tmp_path, "serve", "-c", config, *using(keys)) as daemon:
        run(*daemon.prove_command(sample(), "--id", "new"))
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
    assert result_of("jobs", "show", "new", *state)["outcome"] == "done"
    assert_history_is_whole(state, tmp_path / "kept.json")


def test_open_lotus_calls_are_answered(keys, tmp_path):
    calls = shutil.copytree(RELEASES / "0.2.0/lotus", tmp_path / "state/lotus")
    expected: list[list[Any]] = []
    for file in sorted(calls.iterdir()):
        call, *result = map(json.loads, file.read_text().splitlines())
        sector = {"Miner": call["miner"], "Number": call["sector"]}
        # Lotus's code 101 says that the worker restarted.
        error = {"Code": 101}
        if result:
            error = {"Code": result[0]["code"], "Message": result[0]["message"]}
        expected.append([{"Sector": sector, "ID": file.stem}, None, error])
    assert {call[2]["Code"] for call in expected} == {0, 101}

    with Miner() as miner:
        config = configure(tmp_path, miner)
        with Daemon(tmp_path, "serve", "-c", config, *using(keys)):
            eventually(lambda: len(miner.returned) == 2 and not list(calls.rglob("*.call")))
    assert as_far_as(expected, sorted(miner.returned, key=lambda call: call[0]["ID"])) == expected


def test_a_download_resumes(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    partial = tmp_path / f"fetched/toy.params.download/{len(DOWNLOAD)}"
    partial.parent.mkdir(parents=True)
    partial.write_bytes(gzip.decompress((RELEASES / "0.2.0/download.gz").read_bytes()))
    with Gateway({"Qm": DOWNLOAD}, Request.serve) as gateway:
        run(*fetch_command(tmp_path, gateway))
    assert (tmp_path / "fetched/toy.params").read_bytes() == DOWNLOAD
    assert sum(sent for sent in gateway.sent if sent > 1) == len(DOWNLOAD) - 3 * BYTES_OF_EACH_PIECE
