"""A pool goes through a lost key, a frozen host and an upgrade, and loses no PoSt."""

import base64
import json
import re
import signal
from contextlib import ExitStack

import pytest
from harness import BIN, ROOT, filprove, our_keys, reference_accepts, run, started, wait_for
from pool import curio, evict, junk_sealing, pooled, sealing_slot_taken

MINUTES_OF_A_STAGE = 5


def scrape(pool, silent=""):
    """What Prometheus would store: each series with its value."""
    values = {}
    for name, daemon in pool.daemons.items():
        values[f'up{{instance="{name}",job="filprove"}}'] = str(int(name != silent))
        text = "" if name == silent else daemon.fetch("/metrics")[1]
        for metric, labels, value in re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.M):
            values[f'{metric}{{instance="{name}",{labels}}}'] = value.lstrip("+")
    return values


def assert_alerts(stages, expected, possible, path):
    """Each scrape stands for some minutes. Only critical alerts count, as the sealing is junk."""
    series = []
    for name in sorted(set().union(*stages)):
        values = [stage.get(name, "stale") for stage in stages for _ in range(MINUTES_OF_A_STAGE)]
        series.append({"series": name, "values": " ".join(values)})
    fired = 'count_over_time(ALERTS{alertstate="firing",severity="critical"}[1d])'
    check = {
        "expr": f"group by (alertname, instance) ({fired} unless count_over_time({possible}[1d]))",
        "eval_time": f"{len(stages) * MINUTES_OF_A_STAGE - 1}m",
        "exp_samples": [
            {"labels": f'{{alertname="{alert}",instance="{host}"}}', "value": 1}
            for alert, host in expected
        ],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    path.write_text(json.dumps({"rule_files": [f"{ROOT}/packaging/alerts.yml"], "tests": [test]}))
    run("promtool", "test", "rules", path)


@pytest.mark.full
def test_no_post_is_lost_and_the_alerts_name_the_faults(tmp_path):
    post = tmp_path / "post.json"
    filprove("sample", "wpost-2k", "--out", post)
    sealing = junk_sealing(tmp_path, 9_000_000)
    with ExitStack() as stack:
        pool = stack.enter_context(pooled(tmp_path, "queue.max_sealing_jobs = 1"))
        client = stack.enter_context(curio(pool.address, tmp_path))
        sent = []

        def posts():
            return [outcome for outcome in client.outcomes() if outcome["file"] == str(post)]

        def send_post():
            client.send(post)
            sent.append(post)

        def with_post_until(what, condition):
            """Keeps a PoSt in flight, and ends with none."""

            def step():
                if len(posts()) < len(sent):
                    return False
                return condition() or send_post()

            send_post()
            wait_for(what, step, 120)

        def has_status(host, status):
            return lambda: pool.stat(host, "status") == status

        backlogs = {host: stack.enter_context(ExitStack()) for host in pool.daemons}
        for host, daemon in pool.daemons.items():
            backlogs[host].enter_context(sealing_slot_taken(daemon, tmp_path))
            client.send(sealing)
        daemons = pool.daemons.values()
        wait_for("a backlog", lambda: all(daemon.records("call waits") for daemon in daemons))
        with_post_until("all to prove", lambda: all(each.records("job done") for each in daemons))
        stages = [scrape(pool)]

        key = next((tmp_path / "gpu1").glob("*.params"))
        key.rename(tmp_path / "lost")
        # It proves on with the key that it has open, until that is closed too.
        first = pool.daemons["gpu1"]
        with_post_until("gpu1 to see it", lambda: first.get("/status")["keys"][0]["problem"])
        evict(first, "wpost-2k")
        wait_for("gpu1 to be left out", has_status("gpu1", "NOLB"))
        so_far = len(sent)
        with_post_until("the others to prove", lambda: len(sent) > so_far + 3)
        stages.append(scrape(pool))
        (tmp_path / "lost").rename(key)
        with_post_until("gpu1 to be back", has_status("gpu1", "UP"))

        pool.daemons["gpu2"].process.send_signal(signal.SIGSTOP)
        with_post_until("gpu2 to be given up", has_status("gpu2", "DOWN"))
        stages.append(scrape(pool, silent="gpu2"))
        pool.daemons["gpu2"].process.send_signal(signal.SIGCONT)
        with_post_until("gpu2 to be back", has_status("gpu2", "UP"))
        before_upgrades = len(posts())

        for host, daemon in pool.daemons.items():
            with started(BIN / "filprove", "drain", "--server", daemon.address) as drain:
                with_post_until(f"{host} to be left out", has_status(host, "NOLB"))
                backlogs[host].close()
                assert drain.wait(120) == 0
            send_post()
            daemon.replace()
            with_post_until(f"{host} to be back", has_status(host, "UP"))
            assert daemon.wait_for_replaced() == [0]
        stages.append(scrape(pool))
        outcomes = posts()

    assert len(outcomes) == len(sent)
    for outcome in outcomes:
        assert outcome["proof"], outcome["failures"]
        assert reference_accepts(post, base64.b64decode(outcome["proof"]), our_keys("wpost-2k"))
    assert [outcome["failures"] for outcome in outcomes[before_upgrades:]] == [[]] * (
        len(outcomes) - before_upgrades
    )
    faults = [("FilproveCannotProve", "gpu1"), ("FilproveNotReady", "gpu1")]
    # On thawing, the host may find a PoSt whose caller has gone.
    thawed = 'ALERTS{alertname="FilprovePostCancelled",instance="gpu2"}'
    assert_alerts(stages, [*faults, ("FilproveDown", "gpu2")], thawed, tmp_path / "alerts.json")
