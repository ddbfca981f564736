"""The history, from the daemon that writes it to the commands that read it."""

import json
import signal
import stat
import subprocess
import time
from datetime import UTC, datetime

from support import (
    JOB_PHASES,
    Daemon,
    command,
    decode,
    encode,
    eventually,
    load,
    refusal,
    result_of,
    run,
    save,
    using,
)

ODD_ID = "../'; DROP TABLE jobs; --\x1b[2J\n%"
# Settings under which a proof takes many seconds.
LONG = ["--set", "window_h=2", "--set", "window_g1=2", "--set", "threads=1"]


def jobs(state, *filters):
    return result_of("jobs", "--state", state, *filters)["jobs"]


def wait_until_recorded(daemon, count):
    eventually(lambda: daemon.get("/status")["history"]["recorded_jobs"] >= count)


def start_long_job(daemon, request, name):
    """With LONG, a job that is far from done when this returns."""
    client = subprocess.Popen(command(*daemon.prove_command(request, "--id", name)))
    eventually(lambda: any(job["job_id"] == name for job in daemon.get("/status")["queue"]))
    return client


def truncated_request(sample, tmp_path):
    request = load(sample())
    request["vanilla_proofs"] = [encode(decode(proof)[:-1]) for proof in request["vanilla_proofs"]]
    return save(tmp_path / "truncated.json", request)


def test_compare_names_the_phase_and_the_setting(keys, sample, tmp_path):
    state = ["--state", tmp_path / "state"]
    for settings in [[], ["--set", "window_h=3"]]:
        with Daemon(tmp_path, "serve", *using(keys), *settings) as daemon:
            run("bench", "wpost-2k", "--server", daemon.address, "--runs", 6, "--warmup", 0)
            wait_until_recorded(daemon, 6)

    report = result_of("jobs", "compare", *state)
    [found] = report["comparisons"]
    assert (found["circuit"], found["device"], found["cause"]) == ("wpost-2k", "cpu", "msm_h")
    assert found["changes"] == [{"name": "tuning.window_h", "before": "auto", "after": "3"}]
    assert report["regression"] and not {"queue", "key_load"} & set(found["phases"])
    text = run("jobs", "compare", *state).stdout
    assert "most of all in msm_h" in text and "tuning.window_h: auto -> 3" in text
    assert "nothing to compare" in run("jobs", "compare", *state, "--before", "..7d").stdout


def test_after_sigkill_every_job_is_there_with_its_outcome(keys, sample, tmp_path):
    state = tmp_path / "state"
    config = tmp_path / "c.toml"
    config.write_text("queue.max_sealing_jobs = 0")
    begun = datetime.now(UTC)
    with Daemon(tmp_path, "serve", "-c", config, *using(keys), *LONG) as daemon:
        refusal(*daemon.prove_command(truncated_request(sample, tmp_path), "--id", ODD_ID))
        refusal(*daemon.prove_command(sample("snap-2k"), "--id", "refused"), status=3)
        refusal(*daemon.prove_command(sample(), "--id", "late", "--timeout", "1s"), status=3)
        eventually(lambda: not daemon.get("/status")["queue"])
        gone = start_long_job(daemon, sample(), "gone")
        gone.kill()
        gone.wait()
        eventually(lambda: not daemon.get("/status")["queue"])
        cut_off = start_long_job(daemon, sample(), "cut off")
        time.sleep(1)
        daemon.process.send_signal(signal.SIGSTOP)
        assert "cut off" not in [job["job"] for job in jobs(state)]
        daemon.kill()
        cut_off.wait()

    listed = jobs(state)
    assert [(job["job"], job["outcome"]) for job in listed] == [
        ("cut off", "interrupted"),
        ("gone", "cancelled"),
        ("late", "timed_out"),
        ("refused", "refused"),
        (ODD_ID, "failed"),
    ]
    assert listed[0]["circuit"] == "wpost-2k"
    assert "queue is full" in listed[3]["reason"]
    version, commit = run("--version").stdout.split()[1:]
    for job in listed:
        assert begun < datetime.fromisoformat(job["started"]) < datetime.now(UTC)
        assert job["build"] == f"{version}+{commit.strip('()')}"

    assert [job["job"] for job in jobs(state, "--search", "%")] == [ODD_ID]
    assert [job["job"] for job in jobs(state, "--outcome", "timed_out", "--since", "1d")] == [
        "late"
    ]
    assert jobs(state, "--until", "1d") == []
    for arguments in [[], ["show", ODD_ID]]:
        text = run("jobs", *arguments, "--state", state).stdout
        assert "DROP TABLE" in text and "\x1b" not in text and "\n%" not in text


def test_a_failed_request_is_replayed_and_a_job_is_traced(keys, sample, tmp_path):
    state = ["--state", tmp_path / "state"]
    out = tmp_path / "kept.json"
    with Daemon(tmp_path, "serve", *using(keys)) as daemon:
        assert "filprove_phase_seconds_count" in daemon.fetch("/metrics")[1]
        reason = refusal(*daemon.prove_command(truncated_request(sample, tmp_path), "--id", ODD_ID))
        run(*daemon.prove_command(sample(), "--id", "good"))
        daemon.process.terminate()
        assert daemon.process.wait() == 0

    run("jobs", "export", ODD_ID, "--out", out, *state)
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert load(out)["vanilla_proofs"] == load(tmp_path / "truncated.json")["vanilla_proofs"]
    recorded = result_of("jobs", "show", ODD_ID, *state)["reason"]
    assert recorded in reason and recorded in refusal("check", "--request", out)
    assert "was not kept" in refusal("jobs", "export", "good", "--out", out, *state)
    assert "no finished job" in refusal("jobs", "show", "other", *state)

    job = result_of("jobs", "show", "--number", jobs(state[1])[0]["number"], "--trace", out, *state)
    assert job["job"] == "good" and set(job["phases"]) >= JOB_PHASES
    assert job["conditions"]["derived_key"] == 0 and job["setup"]["tuning.window_h"] == "auto"
    spans = [event for event in load(out)["traceEvents"] if event["ph"] == "X"]
    assert len(spans) == len(job["spans"])
    started = datetime.fromisoformat(job["started"]).timestamp()
    assert all(started - 1e-3 <= span["ts"] / 1e6 <= started + job["seconds"] for span in spans)


def test_a_job_that_fails_in_parsing_is_listed_for_its_circuit_in_a_narrow_row(
    keys, sample, tmp_path
):
    with Daemon(tmp_path, "serve", *using(keys)) as daemon:
        refusal(*daemon.prove_command(truncated_request(sample, tmp_path), "--id", "x" * 200))
        daemon.process.terminate()
        assert daemon.process.wait() == 0
    listing = ["jobs", "--state", tmp_path / "state", "--circuit"]
    assert len(result_of(*listing, "wpost-2k")["jobs"]) == 1
    assert result_of(*listing, "porep-2k")["jobs"] == []
    table = run(*listing, "wpost-2k").stdout
    assert "x" * 30 in table and "x" * 41 not in table


def test_a_request_that_failed_for_want_of_a_key_can_be_proved_and_measured(keys, sample, tmp_path):
    out = tmp_path / "kept.json"
    with Daemon(tmp_path, "serve", *using(tmp_path)) as daemon:
        refusal(*daemon.prove_command(sample(), "--id", "no key"))
        eventually(lambda: list(tmp_path.glob("state/requests/*.json")))
    run("jobs", "export", "no key", "--out", out, "--state", tmp_path / "state")
    flags = ["--runs", 1, "--warmup", 0, "--out", tmp_path / "bench", *using(keys)]
    assert result_of("bench", "--request", out, *flags)["circuit"] == "wpost-2k"
    run("verify", "--request", sample(), "--proof", tmp_path / "bench/proof-0.bin", *using(keys))
    assert "not winning-2k" in refusal("bench", "winning-2k", "--request", out, status=2)


def test_an_unusable_state_folder_costs_one_warning_and_no_proof(keys, sample, tmp_path):
    (tmp_path / "file").touch()
    with Daemon(tmp_path, "serve", "--state", tmp_path / "file/state", *using(keys)) as daemon:
        refusal(*daemon.prove_command(sample("winning-2k")))
        daemon.prove_and_verify(sample(), keys)
        eventually(lambda: daemon.get("/status")["history"]["dropped_jobs"] == 2)
        metrics = daemon.fetch("/metrics")[1].splitlines()
        assert 'filprove_history_dropped_total{what="job"} 2' in metrics
        assert "filprove_history_up 0" in metrics
        [warning] = [record for record in daemon.log() if "history" in record["message"]]
        assert warning["level"] == "warn" and "Not a directory" in warning["reason"]


def test_settings_turn_off_kept_requests_or_the_whole_history(keys, sample, tmp_path):
    config = tmp_path / "c.toml"
    for setting, files in [("enabled", []), ("keep_requests", ["history.db"])]:
        config.write_text(f"history.{setting} = false")
        with Daemon(tmp_path, "serve", "-c", config, *using(keys)) as daemon:
            refusal(*daemon.prove_command(sample("winning-2k")))
            assert daemon.fetch("/jobs")[0] == (200 if files else 404)
            daemon.process.terminate()
            assert daemon.process.wait() == 0
        kept = [*tmp_path.glob("state/*.db"), *tmp_path.glob("state/requests/*")]
        assert [path.name for path in kept] == files


def test_bad_questions_are_refused_by_name(daemon, tmp_path):
    for flag, value, words in [
        ("--outcome", "lost", "not an outcome"),
        ("--since", "last night", "not a time"),
        ("--circuit", "porep", "porep-32g"),
    ]:
        assert words in refusal("jobs", "--state", tmp_path, flag, value, status=2)
    config = tmp_path / "c.toml"
    for line in ['max_size = "1KiB"', 'max_age = "0d"', 'enabled = "no"']:
        config.write_text(f"[history]\n{line}")
        assert f"line 2: history.{line.split()[0]}" in refusal("jobs", "-c", config, status=2)
    assert "ends before" in refusal("jobs", "compare", "--after", "1h..2h", status=2)
    empty = run("jobs", "--state", tmp_path / "none", "--json")
    assert json.loads(empty.stdout) == {"jobs": []} and "has no history" in empty.stderr
    (tmp_path / "history.db").write_text("not a database" * 100)
    assert "history.db" in refusal("jobs", "--state", tmp_path, status=3)

    assert daemon.fetch("/jobs?limit=-1") == (400, "limit must be a whole number")
    assert daemon.fetch("/trend?since=x")[0] == 400
    assert daemon.fetch("/job?id=none")[0] == 404
