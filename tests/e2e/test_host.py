"""The host around the daemon: its unit, the cleaning of /var/tmp, and who else can get in."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support import PROGRAM, ROOT, Daemon, eventually, result_of, run, using

TMPFILES = shutil.which("systemd-tmpfiles")
needs_systemd = pytest.mark.skipif(not TMPFILES, reason="needs systemd's tools")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture
def host(monkeypatch):
    """A folder that other users can enter. Its bin/ comes first on PATH."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "bin").mkdir()
        for path in [folder, folder / "bin"]:
            path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
        yield folder


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def findings(check, *flags, status=0):
    found = result_of("doctor", *flags, status=status)["checks"]
    return [f"{each['status']} {each['detail']}" for each in found if check in each["check"]]


def says(lines, *parts):
    return any(all(part in line for part in parts) for line in lines)


@pytest.fixture
def service(host, keys):
    """Plays systemctl, with the properties as systemd 252 prints them. Gives the key folder."""
    folder = shutil.copytree(keys, host / "service's keys")
    for path in [folder, *folder.iterdir()]:
        path.chmod(0o755)
    write(host / "f.toml", 'daemon.listen = "127.0.0.1:0"\nsrs.dev_params = true')
    write(host / "f.env", f'# keys\r\nFIL_PROOFS_PARAMETER_CACHE="{folder}"\r\n', 0o600)
    start = f"/opt/filprove/bin/filprove serve --config {host}/f.toml --backend cpu"
    properties = [
        f"ExecStart={{ path=/opt/filprove/bin/filprove ; argv[]={start} ; ignore_errors=no }}",
        'Environment=FIL_PROOFS_PARAMETER_CACHE=/overridden "NOTE=two words"',
        f"EnvironmentFiles={host}/absent.env (ignore_errors=yes)",
        f"EnvironmentFiles={host}/f.env (ignore_errors=no)",
        *["User=nobody", "Group=", "StateDirectory=filprove-test", "CacheDirectory=filprove-test"],
        *["ProtectSystem=strict", "LoadState=loaded"],
    ]
    write(host / "filprove.service", "\n".join(properties))
    write(host / "filprove.socket", "Listen=/run/curio/cuzk.sock (Stream)\nSocketMode=0660\n")
    write(host / "bin/systemctl", f'#!/bin/sh\ncat "{host}/$2"\n', 0o755)
    return folder


@as_root
def test_doctor_takes_the_flags_and_environment_of_the_service(service, host):
    found = findings("")
    assert says(found, "ok checking as filprove.service", "nobody")
    assert says(found, f'srs.param_cache = "{service}", from FIL_PROOFS_PARAMETER_CACHE')
    assert says(found, 'srs.derived_folder = "/var/cache/filprove-test", from CACHE_DIRECTORY')
    assert says(found, "srs.dev_params = true, from the file")
    assert says(found, 'gpus.backend = "cpu", from --backend')
    assert says(found, "ok wpost-2k, development")
    assert not says(found, "warn ", "filprove.s")


@as_root
def test_a_key_that_only_root_can_read_fails(service, host):
    next(service.glob("*.params")).chmod(0o600)
    assert says(findings("key", status=1), "fail wpost-2k", "no permission to read")
    assert says(findings("", "-c", host / "f.toml", *using(service)), "ok not checked")


@as_root
def test_what_the_service_does_not_get_or_may_not_do(service, host, monkeypatch):
    monkeypatch.setenv("FIL_PROOFS_PARAMETER_CACHE", str(service))
    unit = host / "filprove.service"
    unit.write_text(unit.read_text().replace("FIL_PROOFS_PARAMETER_CACHE=/overridden", ""))
    write(host / "f.env", "export MINER_API_INFO=hunter2:/ip4/127.0.0.1/tcp/1/http\n")
    write(host / "filprove.socket", "Listen=[::]:9820 (Stream)\n")
    settings = f'srs = {{param_cache = "{host}/none", derived_folder = "/srv/derived"}}'
    write(host / "f.toml", f'daemon.listen = "127.0.0.1:0"\n{settings}')
    found = findings("")
    assert says(found, "warn FIL_PROOFS_PARAMETER_CACHE is set in this shell")
    assert says(found, f"warn systemd ignores line 1 of {host}/f.env")
    assert says(found, f"warn {host}/f.env holds an API token, and has mode 0644")
    assert says(found, "warn the unit's sandbox", "/srv/derived")
    assert says(found, "warn filprove.socket", "[::]:9820")
    assert not says(found, "hunter2")


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ('daemon.listen = "0.0.0.0:0"', "daemon.listen is 0.0.0.0:0"),
        ('daemon = {listen = "127.0.0.1:0", status_listen = ":0"}', "daemon.status_listen is :0"),
        ('daemon = {listen = "unix://DIR/s", socket_mode = "0666"}', "socket_mode is 0666"),
        ('daemon = {listen = "unix://DIR/s", status_listen = "127.0.0.1:0"}', None),
    ],
)
def test_config_warns_of_a_listener_that_is_open_to_all(settings, warning, tmp_path):
    file = write(tmp_path / "c.toml", settings.replace("DIR", str(tmp_path)))
    warnings = result_of("config", "-c", file)["warnings"]
    assert [warning in each for each in warnings] == ([True] if warning else [])
    if warning and "0666" in warning:
        assert says(findings("access", "-c", file, "--backend", "cpu"), "warn ", warning)


def test_config_warns_of_a_token_that_all_can_read(tmp_path):
    lotus = '{listen = "127.0.0.1:0", miner_api_info = "hunter2:/ip4/127.0.0.1/tcp/1/http"}'
    file = write(tmp_path / "c.toml", f'daemon.listen = "127.0.0.1:0"\nlotus = {lotus}')
    result = run("config", "-c", file)
    assert "admin token, and has mode 0644" in result.stderr
    assert "hunter2" not in result.stderr + result.stdout
    file.chmod(0o640)
    assert result_of("config", "-c", file)["warnings"] == []


@needs_systemd
def test_the_package_keeps_systemd_from_deleting_keys(tmp_path):
    write(tmp_path / "usr/lib/tmpfiles.d/tmp.conf", "d /var/tmp - - - 1ms\n")
    shutil.copy(ROOT / "packaging/tmpfiles.conf", tmp_path / "usr/lib/tmpfiles.d/filprove.conf")
    key = write(tmp_path / "var/tmp/filecoin-proof-parameters/a.params", "")
    other = write(tmp_path / "var/tmp/other/a.params", "")
    time.sleep(0.05)
    subprocess.run([str(TMPFILES), "--clean", f"--root={tmp_path}"], check=True)
    assert (key.exists(), other.exists()) == (True, False)


@needs_systemd
def test_doctor_warns_of_another_folder_that_is_cleaned(host):
    (host / "tmp/keys").mkdir(parents=True)
    (host / "link").symlink_to("tmp/keys")
    write(host / "bin/systemd-tmpfiles", f'#!/bin/sh\n{TMPFILES} --root={host} "$@"\n', 0o755)
    write(host / "usr/lib/tmpfiles.d/tmp.conf", f"q {host}/tmp 1777 root root 30d\n")
    flags = ["-c", write(host / "c.toml", 'daemon.listen = "127.0.0.1:0"'), *using(host / "link")]
    assert says(findings("cleaning", *flags), "warn ", "unread for 30d", f"{host}/tmp/keys")
    write(host / "etc/tmpfiles.d/keys.conf", f"x {host}/tmp/keys\n")
    assert findings("cleaning", *flags) == []


@needs_systemd
def test_systemd_accepts_the_units(tmp_path):
    units = [tmp_path / "filprove.service", tmp_path / "filprove.socket"]
    for unit in units:
        text = (ROOT / "packaging" / unit.name).read_text()
        unit.write_text(text.replace("/opt/filprove/bin/filprove", PROGRAM))
    said = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert [line for line in said.stderr.splitlines() if "filprove.s" in line] == []


def test_the_units_and_the_container_suit_an_ordinary_host():
    def lines(name):
        return (ROOT / "packaging" / name).read_text().splitlines()

    assert "FreeBind=yes" in lines("filprove.socket"), "the address may not be up at boot"
    assert "SupplementaryGroups=video" in lines("filprove.service"), "SUSE's GPUs need it"
    assert {"USER 9820", "VOLUME /keys /var/lib/filprove"} <= set(lines("Containerfile"))
    manual = (ROOT / "docs/installing.md").read_text()
    assert ":/var/lib/filprove --gpus" in manual and "mountPath: /var/lib/filprove" in manual


def test_under_the_unit_derived_keys_go_to_its_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path / "cache"))
    folder = tmp_path / "new"
    run("params", "generate", "wpost-2k", "--derived", *using(folder))
    [derived] = (tmp_path / "cache").glob("*.derived")
    derived.rename(folder / derived.name)
    assert "with a derived key" in run("doctor", *using(folder)).stdout


def test_doctor_holds_the_host_to_the_circuits_that_it_has_served(own_keys, tmp_path):
    with Daemon(tmp_path, "serve", *using(own_keys)) as daemon:
        eventually(
            lambda: any("wpost-2k" in each.read_text() for each in tmp_path.glob("state/*.json"))
        )
    settings = f'daemon = {{listen = "{daemon.address}", state_folder = "{tmp_path}/state"}}'
    flags = ["-c", write(tmp_path / "c.toml", settings), *using(tmp_path / "mistyped")]
    assert says(findings("required", *flags, status=1), "fail this host must serve wpost-2k")
    write(tmp_path / "c.toml", f"{settings}\nsrs.require = []")
    assert findings("required", *flags) == []
