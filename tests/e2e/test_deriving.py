"""Deriving from outside. A whole key takes a CPU minutes, so the C++ tests finish toy ones."""

import re
import shutil
import signal
import subprocess

import pytest
from support import Daemon, command, eventually, records, refusal, result_of, run, using


@pytest.fixture(scope="module")
def derived_keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("derived-keys")
    run("params", "generate", "wpost-2k", "--derived", *using(folder))
    return folder


def partial_files(keys):
    return result_of("params", "list", *using(keys))["partial_files"]


def states(keys):
    return {file["state"] for file in partial_files(keys)}


def start_deriving(keys, log):
    arguments = command("params", "derive", "wpost-2k", *using(keys), "--log-format", "json")
    with log.open("wb") as file:
        return subprocess.Popen(arguments, stderr=file)


def has_a_piece(keys):
    """Whether a checkpoint holds any points."""
    return any(any(path.read_bytes()[128:]) for path in keys.glob("*.derived.partial"))


def test_a_killed_derivation_is_listed_and_resumes_and_sigterm_stops_it(own_keys, tmp_path):
    log = tmp_path / "log"
    first = start_deriving(own_keys, log)
    try:
        eventually(lambda: has_a_piece(own_keys))
        assert states(own_keys) == {"in use"}
        second = ["params", "derive", "wpost-2k", *using(own_keys)]
        assert "another process is deriving" in refusal(*second, status=3)
    finally:
        first.kill()
        first.wait()
    assert states(own_keys) == {"resumable"}
    assert "resumable" in run("params", "list", *using(own_keys)).stdout

    again = start_deriving(own_keys, log)
    try:
        eventually(lambda: "resuming from the checkpoint" in log.read_text())
        again.terminate()
        assert again.wait(30) > 0
    finally:
        again.kill()
    assert "stopped by a signal" in records(log.read_text())[-1]["message"]
    assert states(own_keys) == {"resumable"}
    assert not list(own_keys.glob("*.derived"))


def test_what_a_killed_generate_left_is_listed_and_removed(tmp_path):
    bystander = tmp_path / "notes.12-3.partial"
    bystander.touch()
    making = subprocess.Popen(command("params", "generate", "winning-2k", *using(tmp_path)))
    try:
        eventually(lambda: list(tmp_path.glob("*.vk.*.partial")))
        making.send_signal(signal.SIGSTOP)
        assert states(tmp_path) == {"in use"}
    finally:
        making.kill()
        making.wait()
    assert [file["state"] for file in partial_files(tmp_path)] == ["abandoned"] * 2
    run("params", "generate", "wpost-2k", *using(tmp_path))
    assert list(tmp_path.glob("*.partial")) == [bystander]


def test_a_full_disk_is_found_before_the_work(keys, tmp_path):
    """The disk would hold the derived key, but not the arrays that making it takes."""
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=8m tmpfs "$0" && "$@"; status=$?; ls -A "$0"; exit $status'
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(disk)]
    if subprocess.run([*on_a_small_disk, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs user namespaces")
    config = tmp_path / "filprove.toml"
    config.write_text(f'[srs]\nderived_folder = "{disk}"\n')
    derive = command("params", "derive", "wpost-2k", "-c", config, *using(keys))
    result = subprocess.run([*on_a_small_disk, *derive], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (3, "")
    assert re.search(r"needs 12(\.\d+)? MiB of disk, .* has only 8 MiB free", result.stderr)


def test_doctor_tells_of_unfinished_files_and_of_a_folder_that_cannot_be_made(own_keys, tmp_path):
    left = own_keys / "key.params.12-0.partial"
    left.write_bytes(b"x")
    config = tmp_path / "filprove.toml"
    config.write_text(f'[srs]\nderive = ["wpost-2k"]\nderived_folder = "{config}/derived"\n')
    findings = run("doctor", "-c", config, *using(own_keys)).stdout
    assert f"{left} is unfinished" in findings
    assert "wpost-2k cannot be derived" in findings


def test_a_key_copied_from_another_host_is_used(derived_keys, sample, tmp_path):
    keys, derived = tmp_path / "keys", tmp_path / "derived"
    for path in derived_keys.iterdir():
        folder = derived if path.suffix == ".derived" else keys
        folder.mkdir(exist_ok=True)
        shutil.copyfile(path, folder / path.name).chmod(0o444)
    config = tmp_path / "filprove.toml"
    config.write_text(f'[srs]\nderive = ["wpost-2k", "snap-2k"]\nderived_folder = "{derived}"\n')
    with Daemon(tmp_path, "serve", "-c", config, *using(keys)) as daemon:
        daemon.prove_and_verify(sample(), keys)
        assert [record["derived_key"] for record in daemon.log() if "derived_key" in record] == [
            True
        ]
        eventually(lambda: daemon.get("/status")["derivations"][1]["problem"])
        copied, missing = daemon.get("/status")["derivations"]
    assert copied == {"circuit_id": "wpost-2k", "state": "done", "percent": 100, "problem": None}
    assert missing["state"] == "waiting" and "there is no" in missing["problem"]


def test_the_daemon_derives_around_a_job_and_stops_on_sigterm(own_keys, sample, tmp_path):
    config = tmp_path / "filprove.toml"
    config.write_text('[srs]\nderive = ["wpost-2k"]\n')
    with Daemon(tmp_path, "serve", "-c", config, *using(own_keys)) as daemon:

        def percent():
            return daemon.get("/status")["derivations"][0]["percent"]

        daemon.prove_and_verify(sample(), own_keys)
        before = percent()
        eventually(lambda: percent() > before)
        daemon.process.terminate()
        assert daemon.process.wait(30) == 0
    assert states(own_keys) == {"resumable"}
