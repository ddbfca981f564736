"""The laboratory's reports. No assertion depends on how long anything took."""

import statistics
import subprocess

import pytest
from support import JOB_PHASES, command, load, refusal, result_of, run, save, using


def test_bench_makes_its_own_key_and_keeps_what_a_verifier_needs(tmp_path, monkeypatch):
    out, scratch = tmp_path / "out", tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    flags = ["--runs", 2, "--warmup", 0, "--backend", "cpu", "--derived"]
    report = result_of("bench", "wpost-2k", *flags, "--out", out, "--trace", tmp_path / "trace")
    assert report == load(out / "report.json")
    assert report["seconds_per_proof"] == pytest.approx(
        statistics.median(each["seconds"] for each in report["runs"])
    )
    assert report["phases"].keys() >= JOB_PHASES
    assert report["derived_key"]
    assert report["peak_rss_bytes"] > 11 * 2**20, "it holds the key"
    assert report["peak_vram_bytes"] == 0
    assert 0 < report["span_coverage"] <= 1
    assert load(tmp_path / "trace")["traceEvents"]
    assert not list(scratch.iterdir())

    for request, proof, status in [(0, 0, 0), (1, 1, 0), (0, 1, 1)]:
        job = ["--request", out / f"request-{request}.json", "--proof", out / f"proof-{proof}.bin"]
        run("verify", *job, *using(out / "vk"), status=status)
    assert "no regression" in run("bench", "compare", *[out / "report.json"] * 2).stdout


def test_bench_through_a_daemon(daemon, keys):
    flags = ["--server", daemon.address, "--count", 2, "--concurrency", 2]
    text = run("bench", "wpost-2k", *flags, *using(keys)).stdout
    assert "2 in flight" in text
    assert "msm_h" in text
    assert daemon.get("/status")["counters"]["total_completed"] == 3


def test_ablate_runs_each_setting_alone_and_all_together(keys):
    flags = ["--set", "window_h=9", "--set", "resident_percent=0", "--rounds", 1, "--warmup", 0]
    report = result_of("bench", "ablate", "wpost-2k", *flags, *using(keys))
    assert {row["setting"] for row in report["ranking"]} == {"window_h=9", "resident_percent=0"}
    costs = [row["change_seconds"] for row in report["ranking"]]
    assert costs == sorted(costs, reverse=True)
    assert report["together"]["phases"].keys() >= JOB_PHASES


def test_a_stopped_bench_reports_the_runs_that_had_ended(keys, tmp_path):
    flags = ["--runs", 4, "--warmup", 0, "--out", tmp_path, "--log-level", "error"]
    arguments = command("bench", "wpost-2k", *flags, *using(keys))
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        assert process.stdout.readline().startswith("run 0: ")
        process.terminate()
        assert "per proof" in process.stdout.read()
    report = load(tmp_path / "report.json")
    assert report["complete"] == (len(report["runs"]) == 4) == (process.returncode == 0)
    job = ["--request", tmp_path / "request-0.json", "--proof", tmp_path / "proof-0.bin"]
    run("verify", *job, *using(tmp_path / "vk"))


def report_of(path, uploads, circuit="porep-32g"):
    runs = [{"seconds": 7 + each, "phases": {"msm_h": 7, "upload": each}} for each in uploads]
    return save(path, {"format": 1, "circuit": circuit, "runs": runs})


def test_compare_on_fixed_numbers(tmp_path):
    before = report_of(tmp_path / "before", [0.1, 0.2, 0.3])
    again = report_of(tmp_path / "again", [0.2, 0.3, 0.3])
    slower = report_of(tmp_path / "slower", [5.8, 5.9, 6.0])
    assert not result_of("bench", "compare", before, again)["regression"]
    assert result_of("bench", "compare", slower, before)["verdict"] == "faster"
    found = result_of("bench", "compare", before, slower, status=1)
    assert (found["regression"], found["cause"]) == (True, "upload")
    assert found["phases"]["upload"]["change_seconds"] == pytest.approx(5.7)
    assert "most of all in upload" in run("bench", "compare", before, slower, status=1).stdout
    run("bench", "compare", before, slower, "--threshold", 100)


def test_compare_refuses_what_it_cannot_compare(tmp_path):
    good = report_of(tmp_path / "good", [0.1])
    other = report_of(tmp_path / "other", [0.1], "snap-32g")
    assert "snap-32g" in refusal("bench", "compare", good, other, status=2)
    for text in ["", "[" * 100_000, '{"format": 2}', '{"format": 1, "circuit": "x", "runs": []}']:
        (tmp_path / "bad").write_text(text)
        assert "not a report" in refusal("bench", "compare", good, tmp_path / "bad")


def test_it_uses_the_key_of_the_configuration_file(keys, tmp_path):
    config = tmp_path / "bench.toml"
    config.write_text(f'[srs]\nparam_cache = "{keys}"\ndev_params = true\n')
    out = tmp_path / "out"
    result_of("bench", "wpost-2k", "-c", config, "--backend", "cpu", "--runs", 1, "--out", out)
    (kept,) = (out / "vk").iterdir()
    assert kept.read_bytes() == (keys / kept.name).read_bytes()
