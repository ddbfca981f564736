"""Timing records never go missing, and never hold up a proof."""

import fcntl
import subprocess
from collections import Counter

import pytest
from support import JOB_PHASES, Daemon, command, eventually, run, using


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
def test_sigkill_loses_no_phase_that_had_ended(pipe, keys, sample, tmp_path):
    with Daemon(tmp_path, "serve", *using(keys), pipe=pipe) as daemon:

        def spans_once_the_victim_has_a_witness():
            spans = daemon.get("/timeline")["spans"]
            return any(s["job"] == "victim" and s["phase"] == "witness" for s in spans) and spans

        run(*daemon.prove_command(sample(), "--id", "whole"))
        victim = command(*daemon.prove_command(sample("wpost-2k", 1), "--id", "victim"))
        with subprocess.Popen(victim, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL):
            try:
                ended = eventually(spans_once_the_victim_has_a_witness)
            finally:
                daemon.kill()
        logged = [record for record in daemon.log() if "phase" in record]

    assert all(record["ms"] >= 0 and record["device"] for record in logged)
    assert {record["phase"] for record in logged if record["job"] == "whole"} >= JOB_PHASES
    assert Counter((r["job"], r["phase"]) for r in logged) >= Counter(
        (span["job"], span["phase"]) for span in ended
    )


def test_a_reader_that_stalls_does_not_stall_proofs(keys, sample, tmp_path):
    with Daemon(tmp_path, "serve", *using(keys), pipe=True) as daemon:
        assert daemon.process.stderr
        room = fcntl.fcntl(daemon.process.stderr, fcntl.F_SETPIPE_SZ, 4096)
        jobs = [str(number) * 100 for number in range(3)]
        for job in jobs:
            run(*daemon.prove_command(sample(), "--id", job))
        daemon.process.terminate()
        log = daemon.log()
    assert len(str(log)) > room
    assert {record["job"] for record in log if record.get("phase") == "verify"} == set(jobs)


def test_a_request_id_stays_text(keys, sample, tmp_path):
    hostile = 'a"\n2030-01-01T00:00:00.000Z info  forged \x1b[2J'
    job = ["--request", sample(), "--id", hostile, "--out", tmp_path / "proof"]
    log = run("prove", *job, *using(keys)).stderr
    assert "forged" in log
    assert "\x1b" not in log
    assert "\n2030" not in log
