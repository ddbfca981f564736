"""Several daemons seen as one: status, jobs, their summary, and a report."""

import http.client
import signal
import subprocess
import tarfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from support import PROGRAM, Daemon, eventually, load, refusal, result_of, run, using

TOKEN = "eyJhbGciOiJIUzI1NiJ9.eyJBbGxvdyI6WyJhZG1pbiJdfQ.made-up_signature"


@pytest.fixture(scope="module")
def fleet(keys, tmp_path_factory):
    """Three daemons with 300 made-up jobs each. Those of the last took half as long again."""
    with ExitStack() as stack:
        daemons = []
        for factor in ["1", "1", "1.5"]:
            folder = tmp_path_factory.mktemp("host")
            filler = Path(PROGRAM).with_name("fill_history")
            subprocess.run([filler, folder / "state", "300", factor], check=True)
            daemons.append(stack.enter_context(Daemon(folder, "serve", *using(keys))))
        yield daemons


def servers(daemons):
    return [word for daemon in daemons for word in ("--server", daemon.address)]


def test_a_sectors_jobs_are_found_wherever_they_ran(fleet, sample):
    run(*fleet[1].prove_command(sample(), "--id", "x" * 200, "--timeout", "10m"))
    [job] = eventually(lambda: result_of("jobs", *servers(fleet), "--kind", "wpost")["jobs"])
    assert (job["job"], job["host"]) == ("x" * 200, fleet[1].address)
    assert job["caller"] and 0 < job["deadline_margin_seconds"] < 600
    assert job["miner"] == int(load(sample())["miner_id"]) and len(job["sectors"]) == 2

    wanted = ["--miner", f"f0{job['miner']}", "--sector", job["sectors"][1]]
    assert result_of("jobs", *servers(fleet), *wanted)["jobs"] == [job]
    [header, row] = run("jobs", *servers(fleet), *wanted).stdout.splitlines()
    assert header.startswith("HOST") and row.startswith(fleet[1].address)
    assert f" {'x' * 40}... " in row
    shown = run("jobs", "show", "--server", job["host"], "--number", job["number"]).stdout
    assert f"{job['sectors'][0]}, {job['sectors'][1]}" in shown and "margin" in shown

    everywhere = result_of("jobs", *servers(fleet), "--sector", 12)["jobs"]
    assert [job["host"] for job in everywhere] == [each.address for each in reversed(fleet)]
    assert len(result_of("jobs", *servers(fleet), "--limit", 7)["jobs"]) == 7


def test_the_summary_counts_each_host_and_names_the_slower_twin(fleet):
    summary = result_of("jobs", "summary", *servers(fleet))
    assert [host["host"] for host in summary["hosts"]] == [each.address for each in fleet]
    porep, winning = summary["hosts"][0]["circuits"]
    assert (porep["outcomes"]["done"], porep["outcomes"]["failed"]) == (268, 2)
    assert porep["sectors_per_day"] == pytest.approx(268 / 6, rel=0.01)
    assert 19.9 < winning["least_margin"]["estimated_margin_seconds"] < 20
    assert winning["least_margin"]["deadline_margin_seconds"] is None
    slower = {(card["host"], card["circuit"]): card["cause"] for card in summary["slower"]}
    assert {host for host, _ in slower} == {fleet[2].address}
    assert slower[fleet[2].address, "porep-32g"] == "msm_h"
    text = run("jobs", "summary", *servers(fleet)).stdout
    assert f"gpu0 of {fleet[2].address} is slower than its twins at porep-32g" in text
    local = result_of("jobs", "summary", "--state", fleet[0].folder / "state")
    assert local["hosts"][0]["circuits"][0]["outcomes"] == porep["outcomes"]


def test_hosts_that_do_not_answer_are_shown_as_such(fleet, tmp_path):
    flags = [*servers(fleet[:2]), "--server", f"unix://{tmp_path}/none.sock", "--timeout", "2s"]
    fleet[0].process.send_signal(signal.SIGSTOP)
    try:
        hosts = result_of("status", *flags, status=3)["hosts"]
        listed = run("jobs", *flags, "--sector", 12, status=3).stdout
    finally:
        fleet[0].process.send_signal(signal.SIGCONT)
    assert ["error" in host for host in hosts] == [True, False, True] and hosts[1]["ready"]
    assert listed.count("no answer from") == 2 and "job-12-" in listed
    table = run("status", *flags, status=3).stdout.splitlines()
    assert table[1].endswith("ready") and "no answer" in table[3]


def test_wrong_filters_are_refused_before_a_host_is_asked(fleet):
    for flags, words in [
        (["--kind", "seal"], "not a kind of job"),
        (["--miner", "f3abc"], "not a miner"),
        (["--state", "x"], "not both"),
    ]:
        assert words in refusal("jobs", *servers(fleet), *flags, status=2)


def test_only_sites_that_the_operator_names_may_read_the_status(keys, tmp_path):
    config = tmp_path / "c.toml"
    config.write_text('[daemon]\nfleet = ["B:9821/"]\nstatus_origins = ["https://ops.test:443"]')
    with Daemon(tmp_path, "serve", "-c", config, *using(keys)) as daemon:

        def allowed(path, origin):
            with closing(http.client.HTTPConnection(daemon.http, timeout=60)) as connection:
                connection.request("GET", path, headers={"Origin": origin})
                return connection.getresponse().getheader("Access-Control-Allow-Origin")

        for path in ["/status", "/jobs"]:
            for origin in ["http://b:9821", "https://ops.test"]:
                assert allowed(path, origin) == origin
            for origin in ["http://b:9822", "http://ops.test", "null", ""]:
                assert allowed(path, origin) is None
    config.write_text('daemon.status_origins = ["*"]')
    assert "daemon.status_origins" in refusal("config", "-c", config, status=2)


def test_a_report_has_the_failures_and_no_token(fleet, keys, sample, tmp_path):
    miner = fleet[0].http.split(":")[1]  # no miner, but a port of this test's own
    config = tmp_path / "c.toml"
    api_info = f"{TOKEN}:/ip4/127.0.0.1/tcp/{miner}/http"
    config.write_text(f'[lotus]\nlisten = "127.0.0.1:0"\nminer_api_info = "{api_info}"')
    out = tmp_path / "report.tar.gz"

    def report(*flags):
        run("report", "--out", out, "-c", config, "--state", tmp_path / "state", *flags)
        with tarfile.open(out) as archive:
            files = {Path(each.name).name: archive.extractfile(each) for each in archive}
            return {name: file.read().decode() for name, file in files.items() if file}

    with Daemon(tmp_path, "serve", *using(keys)) as daemon:
        refusal(*daemon.prove_command(sample("winning-2k"), "--id", f"pasted {TOKEN}"))
        eventually(lambda: daemon.get("/jobs")["jobs"])
        (tmp_path / "state/tuning").mkdir(exist_ok=True)
        (tmp_path / "state/tuning/card").write_text("window = 21")
        files = report("--server", daemon.address, *using(keys))
    assert files["version.txt"] == run("--version").stdout and files["tuning-card"] == "window = 21"
    assert "pasted (hidden)" in files["jobs-failed.json"] and "winning" in files["jobs-failed.json"]
    assert "miner_api_info" in files["settings.json"] and '"devices"' in files["status.json"]
    assert "wpost-2k" in files["checks.json"]
    assert not any(part in text for text in files.values() for part in TOKEN.split("."))
    without_daemon = report("--server", daemon.address, *using(keys))
    assert "cannot use the daemon" in without_daemon["messages.txt"]
