"""Paths, addresses and times as shells, env files and the miners' own manuals give them."""

import os
import pwd
import shutil
import signal
from datetime import UTC, datetime, timedelta, timezone

import pytest
from support import ROOT, Daemon, eventually, refusal, result_of, run, using


def setting(key, *flags):
    found = result_of("config", "-l", "127.0.0.1:0", *flags)["values"][key]
    return found["value"], found["source"]


def test_a_tilde_is_the_home_folder_wherever_a_path_is_given(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    keys = f"{tmp_path}/keys"
    (tmp_path / "c.toml").write_text('srs.param_cache = "~/keys"\ndaemon.state_folder = "~"')
    assert setting("srs.param_cache", "--params=~/keys") == (keys, "--params")
    assert setting("srs.param_cache", "--config=~/c.toml") == (keys, "file")
    assert setting("daemon.state_folder", "--config=~/c.toml") == (str(tmp_path), "file")
    for value in ["~/keys", '"~/keys"', f"'{keys}'\r"]:
        monkeypatch.setenv("FIL_PROOFS_PARAMETER_CACHE", value)
        assert setting("srs.param_cache") == (keys, "FIL_PROOFS_PARAMETER_CACHE")
    me = pwd.getpwuid(os.getuid())
    assert setting("srs.param_cache", f"--params=~{me.pw_name}/k")[0] == f"{me.pw_dir}/k"
    run("sample", "wpost-2k", "--out=~/request.json")
    run("check", "--request=~/request.json")
    assert not os.listdir()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("params list --params=~no-such-user/keys", "--params: ~no-such-user is nobody's home"),
        ("params list --params=$HOME/keys", "--params: nothing has expanded $HOME"),
        ("-l gpu1", "--listen: 'gpu1' is not an address"),
        ("params list --backend tpu", "--backend: "),
        ("status --server gpu1", "--server: 'gpu1' is not an address: it lacks a host or a port"),
        ("status --server https://gpu1:9820", "--tls-ca"),
        ("config --status-listen :99999", "--status-listen: ':99999' is not an address: Port"),
        ("params fetch 2KiB --timeout soon", '--timeout: "soon" is not a duration'),
        ("jobs --until 2026-02-30", '--until: "2026-02-30" is not a time'),
    ],
)
def test_a_refusal_names_the_flag_and_the_cause(arguments, cause, monkeypatch):
    monkeypatch.setenv("IPFS_GATEWAY", "none")
    assert cause in refusal(*arguments.split(), status=2)


def test_a_refusal_names_the_variable(monkeypatch):
    monkeypatch.setenv("FIL_PROOFS_PARAMETER_CACHE", "$HOME/keys")
    assert "FIL_PROOFS_PARAMETER_CACHE: " in refusal("params", "list", "-c", os.devnull, status=2)


def test_flags_and_the_file_take_the_same_values(keys, tmp_path):
    assert setting("memory.total_budget", "--memory-limit", "auto")[0] == "auto"
    (tmp_path / "c.toml").write_text('srs.preload = ["WPoSt-2KiB"]')
    setting("srs.preload", "-c", tmp_path / "c.toml", *using(keys))


def test_a_server_as_a_browser_and_as_lotus_write_it(keys, tmp_path):
    with Daemon(tmp_path, "serve", *using(keys), address="127.0.0.1:0") as daemon:
        port = daemon.listening["address"].split(":")[-1]
        for server in [f"http://127.0.0.1:{port}/", f"/ip4/127.0.0.1/tcp/{port}/http"]:
            assert "wpost-2k" in run("status", "--server", server).stdout


@pytest.mark.parametrize(("zone", "hours"), [("CST-8", 8), ("<-03>3", -3), ("UTC", 0)])
def test_times_with_a_zone_and_in_the_local_one(zone, hours, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", zone)
    state = shutil.copytree(ROOT / "tests/compatibility/0.2.0/state", tmp_path / "state")
    jobs = ["jobs", "--state", state]
    newest = result_of(*jobs)["jobs"][0]
    started = datetime.fromisoformat(newest["started"])
    local, east = (started.astimezone(timezone(timedelta(hours=h))) for h in [hours, 2])
    assert f"{local:%Y-%m-%d %H:%M:%S}" in run(*jobs).stdout
    for moment, form in [
        (local, "%Y-%m-%dT%H:%M"),
        (local, "%Y/%m/%d %H:%M:%S"),
        (started.astimezone(UTC), "%Y-%m-%dT%H:%MZ"),
        (started.astimezone(UTC), "%Y-%m-%d %H:%M:%S UTC"),
        (east, "%Y-%m-%dT%H:%M:%S.%f%z"),
        (east, "%Y-%m-%d %H:%M:%S %z EET"),
    ]:
        period = [f"{time:{form}}" for time in [moment, moment + timedelta(minutes=1)]]
        assert newest in result_of(*jobs, "--since", period[0], "--until", period[1])["jobs"], form


def test_sighup_names_the_settings_that_it_did_not_apply(keys, tmp_path):
    config = tmp_path / "c.toml"
    config.write_text("queue.max_post_jobs = 4")
    with Daemon(tmp_path, "serve", "-c", config, *using(keys)) as daemon:
        config.write_text('queue.max_post_jobs = 8\nlogging.level = "debug"')
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: daemon.records("reloaded"))
        [warning] = daemon.records("a changed setting does not apply until a restart")
    assert (warning["level"], warning["setting"]) == ("warn", "queue.max_post_jobs")
