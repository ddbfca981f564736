"""The shipped alert rules and dashboard, run by promtool on what real daemons export."""

import json
import re
import shutil
import subprocess

import pytest
from support import ROOT, Daemon, command, eventually, load, refusal, run, using

ALERTS = ROOT / "packaging/alerts.yml"
PANELS = load(ROOT / "packaging/grafana.json")["panels"]
# Settings under which a proof takes many seconds.
LONG = ["--set", "window_h=2", "--set", "window_g1=2", "--set", "threads=1"]

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")


def scrape(daemon):
    lines = daemon.fetch("/metrics")[1].splitlines()
    return dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))


def series_of(*scrapes):
    """A minute apart, with the label that Prometheus adds."""
    return {
        (name.replace("{", '{instance="a",') if "{" in name else name + '{instance="a"}'): " ".join(
            each.get(name, "_") for each in scrapes
        )
        for name in {name for each in scrapes for name in each}
    }


def expect(folder, series, when, results):
    """`results` has, for each query, its values by their labels."""
    cases = [
        {
            "expr": query,
            "eval_time": when,
            "exp_samples": [
                {"labels": labels, "value": value} for labels, value in samples.items()
            ],
        }
        for query, samples in results.items()
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": cases}
    file = folder / "test.yml"
    file.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    result = subprocess.run(["promtool", "test", "rules", file], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def queries(title="", kind="window_post"):
    return [
        target["expr"]
        .replace("$instance", ".*")
        .replace("$kind", kind)
        .replace("$__rate_interval", "5m")
        for panel in PANELS
        for target in panel["targets"]
        if panel["title"].startswith(title)
    ]


def test_every_query_of_the_dashboard_finds_a_daemons_metrics(daemon, sample, tmp_path):
    run(*daemon.prove_command(sample()))
    before = scrape(daemon)
    refusal(*daemon.prove_command(sample("winning-2k")))
    run(*daemon.prove_command(sample()))
    # A real PoRep needs a key that takes minutes to make, so the WindowPoSt stands in for it.
    asked = [query.replace("porep_c2", "window_post") for query in queries()]
    answers = {f"count({query}) > bool 0": {"{}": 1} for query in asked}
    expect(tmp_path, series_of(before, scrape(daemon)), "1m", answers)


def test_the_dashboard_computes_spare_capacity(tmp_path):
    """Of two cards, one spends each minute on two sectors of 12 s each, and 6 s on PoSt."""
    busy = 'filprove_device_busy_seconds_total{instance="a",device="gpu0",proof_kind="%s"}'
    series = {
        'filprove_device_up{instance="a",device="gpu0"}': "1x1500",
        'filprove_device_up{instance="a",device="gpu1"}': "1x1500",
        'cuzk_proofs_completed{instance="a",proof_kind="porep_c2"}': "0+2x1500",
        busy % "porep_c2": "0+16x1500",
        busy % "trees": "0+8x1500",
        busy % "window_post": "0+6x1500",
    }
    [room], [share], [each] = queries("Room"), queries("How busy"), queries("Card time", "porep_c2")
    results = {
        f"round({room})": {'{instance="a"}': 1.5 * 86400 / 12},
        f"round(100 * {share})": {'{instance="a",device="gpu0"}': 50},
        f"round({each})": {'{instance="a"}': 8},
    }
    expect(tmp_path, series, "25h", results)


def test_a_post_that_is_cancelled_or_cut_off_raises_its_alert(keys, sample, tmp_path):
    def start_post(daemon, name):
        client = subprocess.Popen(command(*daemon.prove_command(sample(), "--id", name)))
        eventually(lambda: any(job["steps"] for job in daemon.get("/status")["queue"]))
        return client

    def check(daemon, message, job, alert):
        [record] = eventually(lambda: [r for r in daemon.log() if r["message"] == message])
        assert (record["level"], record["job"], record["kind"]) == ("error", job, "window-post")
        eventually(lambda: daemon.get("/status")["post"])
        firing = {f'{{alertname="{alert}",severity="critical"}}': 1}
        query = 'count by (alertname, severity) (ALERTS{alertstate="firing"})'
        expect(tmp_path, series_of(scrape(daemon)), "0m", {query: firing})

    with Daemon(tmp_path, "serve", *using(keys), *LONG) as daemon:
        with start_post(daemon, "gone") as client:
            client.kill()
        check(daemon, "a PoSt was cancelled", "gone", "FilprovePostCancelled")
        with start_post(daemon, "cut off"):
            daemon.kill()
    with Daemon(tmp_path, "serve", *using(keys)) as daemon:
        check(daemon, "a PoSt was lost", "cut off", "FilprovePostLost")
        [job] = daemon.get("/jobs?outcome=interrupted")["jobs"]
        assert job["job"] == "cut off" and job["deadline"]


def test_a_required_key_that_is_removed_keeps_its_metric(own_keys, tmp_path):
    ready, usable = (f'filprove_{n}{{circuit="wpost-2k"}}' for n in ["circuit_ready", "key_usable"])
    with Daemon(tmp_path, "serve", *using(own_keys)) as daemon:
        eventually(lambda: scrape(daemon).get(ready) == "1")
        next(own_keys.glob("*.params")).unlink()
        eventually(lambda: scrape(daemon)[ready] == "0")
        metrics = scrape(daemon)
        assert "not ready: " in run("status", "--server", daemon.address).stdout
    assert metrics[usable] == "0"
    firing = {'{alertname="FilproveCannotProve",circuit="wpost-2k"}': 1}
    query = 'count by (alertname, circuit) (ALERTS{alertstate="firing"})'
    expect(tmp_path, series_of(metrics, metrics), "1m", {query: firing})


def test_each_alert_names_metrics_that_exist_and_a_section_of_the_manual():
    rules = ALERTS.read_text()
    source = (ROOT / "src/frontends/metrics.cpp").read_text()
    assert all(f'"{name}"' in source for name in re.findall(r"(?:cuzk|filprove)_\w+", rules))
    alerts = re.findall(r"alert: (\w+)", rules)
    assert re.findall(r"troubleshooting\.md#(\w+)", rules) == [name.lower() for name in alerts]
    assert (
        re.findall(r"### (Filprove\w+)", (ROOT / "docs/troubleshooting.md").read_text()) == alerts
    )
