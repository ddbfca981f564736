"""Each command's main path, its JSON and its exit statuses."""

import contextlib
import os
import pty
import re
import signal
import subprocess

import pytest
from support import (
    JOB_PHASES,
    command,
    eventually,
    flip_bit,
    load,
    records,
    refusal,
    result_of,
    run,
    using,
)


def test_version_and_help():
    assert re.fullmatch(
        r"filprove \d+\.\d+\.\d+ \(([0-9a-f]{12,}(-dirty)?|unknown)\)\n", run("--version").stdout
    )
    assert "doctor" in run("--help").stdout
    assert "window_h" in run("bench", "ablate", "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("frobnicate", "frobnicate"),
        ("circuit", "ID"),
        ("circuit porep-16g", "porep-16g"),
        ("params", "subcommand"),
        ("params generate wpost-2k", "--params"),
        ("params list --backend tpu", "tpu"),
        ("params list --vram-limit 10G", "1,000 or of 1,024"),
        ("params list -c /nonexistent.toml", "does not exist"),
        ("params list --log-level loud", "loud"),
        ("sample wpost-2k --out x --seed -1", "--seed"),
        ("check", "name a job"),
        ("check seal --input x", "not a kind"),
        ("check wpost --input x", "--proof-type, --randomness"),
        ("check porep --input x --randomness 00", "does not take --randomness"),
        ("check --request x --miner 1000", "excludes"),
        ("bench", "needs a circuit"),
        ("bench wpost-2k --runs 0", "--runs"),
        ("bench wpost-2k --set speed=11", "window_h"),
        ("bench ablate wpost-2k --set derived_key=2", "derived_key"),
    ],
)
def test_bad_usage(arguments, cause):
    assert cause in refusal(*arguments.split(), status=2)


def test_circuit_has_the_counts_of_the_reference():
    counts = {"rows": 21866 + 23, "inputs": 23, "aux": 22128, "domain": 2**15}
    counts |= {"aux_in_a": 16770, "aux_in_b": 16028}
    found = result_of("circuit", "wpost-2k", "--digest")
    assert found.items() >= counts.items()
    assert re.search(rf"digest +{found['digest']}\n", run("circuit", "wpost-2k", "--digest").stdout)


@pytest.mark.parametrize("circuit", ["porep-2k", "snap-2k", "wpost-2k", "winning-2k"])
def test_samples_pass_check(sample, circuit):
    found = result_of("check", "--request", sample(circuit))
    assert found == {"circuit": circuit, "valid": True, "partitions": 1}


def test_a_sample_depends_on_its_seed_alone(sample, tmp_path):
    run("sample", "wpost-2k", "--out", tmp_path / "again")
    assert load(tmp_path / "again") == load(sample())
    assert load(sample("wpost-2k", 1))["vanilla_proofs"] != load(sample())["vanilla_proofs"]


def test_prove_reports_phases_and_writes_a_trace(keys, sample, proof, tmp_path):
    out, trace = tmp_path / "proof", tmp_path / "trace.json"
    job = ["--request", sample(), *using(keys)]
    found = result_of("prove", *job, "--out", out, "--trace", trace, "--set", "window_h=9")
    assert found["proof_bytes"] == out.stat().st_size == 192
    assert found["phases"].keys() >= JOB_PHASES
    assert {event["name"] for event in load(trace)["traceEvents"]} >= JOB_PHASES
    assert result_of("verify", *job, "--proof", out)["valid"]
    assert out.read_bytes() != proof.read_bytes(), "proofs are blinded afresh"


def test_a_host_budget_smaller_than_the_key(keys, sample, tmp_path):
    budget = next(keys.glob("*.params")).stat().st_size - 1
    job = ["--request", sample(), *using(keys)]
    run("prove", *job, "--out", tmp_path / "proof", "--memory-limit", budget)
    run("verify", *job, "--proof", tmp_path / "proof")
    cause = refusal("prove", *job, "--out", tmp_path / "no", "--memory-limit", "64KiB", status=3)
    assert "budget" in cause
    assert not (tmp_path / "no").exists()


def test_verify_needs_only_the_verifying_key(own_keys, sample, proof):
    next(own_keys.glob("*.params")).unlink()
    run("verify", "--request", sample(), "--proof", proof, *using(own_keys))


def test_verify_rejects_other_proofs(keys, sample, proof, tmp_path):
    good, bad = proof.read_bytes(), tmp_path / "bad"
    for request, data, cause in [
        (sample("wpost-2k", 1), good, "does not verify"),
        (sample(), good[:-1], "191 bytes"),
        (sample(), flip_bit(good, 20), "partition 0"),
    ]:
        bad.write_bytes(data)
        found = result_of("verify", "--request", request, "--proof", bad, *using(keys), status=1)
        assert not found["valid"]
        assert cause in found["reason"]


def test_a_development_key_needs_the_flag(keys, sample, proof, tmp_path):
    for arguments in [
        ["prove", "--request", sample(), "--out", tmp_path / "proof"],
        ["verify", "--request", sample(), "--proof", proof],
        ["params", "check"],
    ]:
        assert "--dev-params" in refusal(*arguments, "--params", keys, "--backend", "cpu")


def test_faults_of_the_machine(keys, sample, tmp_path):
    job = ["prove", "--request", sample(), *using(keys)]
    unwritable = run(*job, "--out", tmp_path / "missing/proof", status=3).stderr
    assert "cannot write" in unwritable
    assert "phase=" not in unwritable, "it fails before it proves"
    assert "none.sock" in refusal("status", "--server", f"unix://{tmp_path}/none.sock", status=3)
    assert "--timeout" in refusal(*job, "--out", tmp_path / "proof", "--timeout", "0s", status=3)


def test_an_error_is_a_record_in_a_json_log(tmp_path):
    log = run("check", "--request", tmp_path / "a\nb", "--log-format", "json", status=1).stderr
    (record,) = records(log)
    assert record["level"] == "error"
    assert "a\nb" in record["message"]


def test_params_list_and_check(own_keys):
    def states():
        listed = result_of("params", "list", "--params", own_keys)["keys"]
        assert len(listed) == 20
        return {key["circuit"]: key["state"] for key in listed if key["state"] != "missing"}

    assert states() == {"wpost-2k": "development"}
    assert result_of("params", "check", *using(own_keys))["ok"]
    assert "missing" in refusal("params", "check", "snap-2k", *using(own_keys))

    params = next(own_keys.glob("*.params"))
    params.write_bytes(flip_bit(params.read_bytes(), 1_000_000))
    assert "curve" in refusal("params", "check", "wpost-2k", *using(own_keys))
    os.truncate(params, 1_000_000)
    assert states() == {"wpost-2k": "damaged"}
    assert not result_of("params", "check", *using(own_keys), status=1)["ok"]


def test_params_generate_never_overwrites(own_keys):
    before = {path: path.read_bytes() for path in own_keys.iterdir()}
    assert "exists" in refusal("params", "generate", "wpost-2k", *using(own_keys), status=2)
    assert {path: path.read_bytes() for path in own_keys.iterdir()} == before


def interrupt_once_a_terminal_shows(pattern, *arguments):
    """Returns the exit status."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    seen = bytearray()

    def is_shown():
        with contextlib.suppress(BlockingIOError):
            seen.extend(os.read(ours, 4096))
        return re.search(pattern, seen)

    with subprocess.Popen(command(*arguments), stderr=theirs) as process:
        try:
            eventually(is_shown)
        finally:
            process.send_signal(signal.SIGINT)
    os.close(ours)
    os.close(theirs)
    return process.returncode


def test_an_interrupted_key_leaves_nothing_and_a_terminal_shows_progress(tmp_path):
    generate = ["params", "generate", "winning-8m", *using(tmp_path)]
    assert interrupt_once_a_terminal_shows(rb"\[[#.]{24}\] +\d+% making", *generate) == 3
    assert not list(tmp_path.iterdir())


def test_a_terminal_shows_that_a_proof_is_under_way(keys, sample, tmp_path):
    prove = ["prove", "--request", sample(), "--out", tmp_path / "proof", *using(keys)]
    assert interrupt_once_a_terminal_shows(rb"\[[#.]{24}\] proving, \d+ s", *prove) <= 0


def test_status_of_a_daemon(daemon, keys, sample):
    daemon.prove_and_verify(sample(), keys)
    found = result_of("status", "--server", daemon.address)
    assert found["total_proofs_completed"] == 1
    assert [(key["circuit_id"], key["tier"]) for key in found["keys"]] == [("wpost-2k", "hot")]
    assert re.search(r"wpost-2k +hot", run("status", "--server", daemon.address).stdout)


def test_doctor_knows_an_unfinished_download(own_keys):
    params = next(own_keys.glob("*.params"))
    params.with_name(params.name + ".aria2").touch()
    checks = result_of("doctor", *using(own_keys), status=1)["checks"]
    (key,) = (check for check in checks if check["check"] == "key")
    assert "has not finished" in key["detail"]
    assert checks[-1]["check"] == "self-test"


def test_doctor(own_keys):
    def statuses(found):
        return {check["check"]: check["status"] for check in found["checks"]}

    healthy = statuses(result_of("doctor", *using(own_keys)))
    assert healthy.items() >= {"driver": "ok", "key": "ok", "self-test": "ok"}.items()
    os.truncate(next(own_keys.glob("*.params")), 5000)
    assert statuses(result_of("doctor", *using(own_keys), status=1))["key"] == "fail"
