"""The daemon as a process: its sockets, its signals, its limits and its readiness."""

import os
import resource
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import Daemon, command, eventually, refusal, result_of, run, using


@pytest.fixture
def systemd(tmp_path, monkeypatch):
    """The socket on which it would hear the daemons that the test starts."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(str(tmp_path / "notify"))
        notify.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
        yield notify


def said(daemon, text):
    return [record for record in daemon.log() if text in record["message"]]


def beside(daemon, name, *arguments):
    """Another daemon on the same socket."""
    folder = daemon.folder / name
    folder.mkdir()
    return Daemon(folder, "serve", *arguments, address=daemon.address)


def host_and_port(address):
    host, port = address.rsplit(":", 1)
    return host, int(port)


@pytest.fixture
def own(keys, tmp_path):
    with Daemon(tmp_path, "serve", *using(keys)) as started:
        yield started


def test_of_daemons_that_start_together_one_gets_the_socket(keys, tmp_path):
    arguments = command("serve", "-l", f"unix://{tmp_path}/s", "--state", tmp_path, *using(keys))
    with ExitStack() as stack:
        daemons = [
            stack.enter_context(subprocess.Popen(arguments, stderr=subprocess.DEVNULL))
            for _ in range(4)
        ]
        for process in daemons:
            stack.callback(process.kill)
        eventually(lambda: [process.poll() for process in daemons].count(3) == 3)
        run("status", "--server", f"unix://{tmp_path}/s")


def test_a_socket_that_is_removed_is_made_again(own, keys, sample):
    (own.folder / "d.sock").unlink()
    eventually(lambda: said(own, "made again"))
    own.prove_and_verify(sample(), keys)


def test_the_socket_of_another_is_reported_and_left_alone(own):
    path = own.folder / "d.sock"
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(own.folder / "other"))
        other.listen()
        (own.folder / "other").rename(path)
        eventually(lambda: own.fetch("/ready")[0] == 503)
        assert "in use by another process" in own.fetch("/ready")[1]
        own.process.terminate()
        assert own.process.wait() == 0
        assert path.exists()


def test_a_replacement_inherits_both_listeners_and_the_sockets_file(own, keys, sample):
    with beside(own, "new", "--replace", *using(keys)) as new:
        assert own.process.wait(60) == 0
        assert new.http == own.http
        assert new.fetch("/ready") == (200, "ready\n")
        new.prove_and_verify(sample(), keys)
        new.process.terminate()
        assert new.process.wait() == 0
    assert not (own.folder / "d.sock").exists()


def test_a_replacement_that_cannot_start_leaves_the_old_daemon_serving(own, keys, sample):
    config = own.folder / "tls.toml"
    config.write_text('[tls]\ncertificate = "missing.crt"\nkey = "missing.key"\n')
    flags = ["--replace", "-c", config, "-l", own.address, "--state", own.folder / "new"]
    assert "missing.crt" in refusal("serve", *flags, *using(keys), status=3)
    eventually(lambda: said(own, "gave up"))
    own.prove_and_verify(sample(), keys)


def test_a_replacement_without_the_hosts_keys_leaves_the_old_daemon_serving(own, keys, sample):
    flags = ["--replace", "-l", own.address, "--state", own.folder / "state"]
    said_last = refusal("serve", *flags, *using(own.folder / "mistyped"))
    assert "the running daemon is left as it is" in said_last
    assert "wpost-2k is missing" in said_last
    own.prove_and_verify(sample(), keys)


def test_a_key_that_the_host_once_had_stays_required(own_keys, tmp_path):
    with Daemon(tmp_path, "serve", *using(own_keys)):
        pass
    for key in own_keys.glob("*.params"):
        key.unlink()
    with Daemon(tmp_path, "serve", *using(own_keys)) as daemon:
        assert daemon.fetch("/ready") == (503, "no key can be used: wpost-2k is missing\n")


@pytest.mark.parametrize("address", ["", "127.0.0.1:0"])
def test_a_third_daemon_starts_while_the_first_still_drains(address, keys, sample, tmp_path):
    with Daemon(tmp_path, "serve", *using(keys), address=address) as first, ExitStack() as stack:
        first.address = first.listening["address"]
        # A call whose request never comes keeps the first daemon for a few seconds.
        if address:
            client = stack.enter_context(socket.create_connection(host_and_port(first.address)))
            client.sendall(b"PRI * HTTP/2.0\r\n")
        with beside(first, "second", "--replace", *using(keys)):
            eventually(lambda: said(first, "draining"))
            first.process.send_signal(signal.SIGSTOP)
        with beside(first, "third", *using(keys)) as third:
            third.prove_and_verify(sample(), keys)


def test_sigusr2_starts_a_successor_and_tells_systemd(keys, sample, tmp_path, systemd):
    with Daemon(tmp_path, "serve", *using(keys)) as daemon, ExitStack() as stack:
        assert systemd.recv(100) == b"READY=1"
        daemon.process.send_signal(signal.SIGUSR2)
        successor = eventually(lambda: said(daemon, "successor started"))[0]["process"]
        stack.callback(os.kill, successor, signal.SIGKILL)
        # systemd lets a main process drain only if it is nobody else's child.
        status = Path(f"/proc/{successor}/status").read_text()
        assert f"PPid:\t{daemon.process.pid}\n" not in status
        assert systemd.recv(100) == f"MAINPID={successor}".encode()
        assert daemon.process.wait(60) == 0
        daemon.prove_and_verify(sample(), keys)


def test_under_systemd_a_card_that_failed_comes_back_in_a_new_process(
    emulated, sample, tmp_path, systemd
):
    with Daemon(tmp_path, "serve", *emulated) as daemon, ExitStack() as stack:
        daemon.process.send_signal(signal.SIGUSR1)
        run(*daemon.prove_command(sample()))
        successor = eventually(lambda: said(daemon, "successor started"))[0]["process"]
        stack.callback(os.kill, successor, signal.SIGKILL)
        assert said(daemon, "device lost")[0]["device"] == "gpu0"
        assert daemon.process.wait(120) == 0
        gpus = daemon.get("/status")["devices"]
        assert [gpu["problem"] for gpu in gpus] == [None, None]


def test_a_drained_daemon_proves_post_and_is_not_ready_until_that_is_undone(own, keys, sample):
    assert result_of("drain", "--server", own.address) == {"drained": True, "finished_jobs": 0}
    assert own.fetch("/ready") == (503, "the daemon is draining\n")
    own.prove_and_verify(sample(), keys)
    run("drain", "--undo", "--server", own.address)
    assert own.fetch("/ready")[0] == 200


def test_replace_with_nothing_to_replace_just_starts(keys, tmp_path):
    with Daemon(tmp_path, "serve", "--replace", *using(keys)) as daemon:
        assert daemon.fetch("/ready")[0] == 200


def test_systemd_hears_when_the_daemon_is_ready_and_when_it_stops(keys, tmp_path, systemd):
    with Daemon(tmp_path, "serve", *using(keys)) as daemon:
        assert systemd.recv(100) == b"READY=1"
        daemon.process.terminate()
        assert systemd.recv(100) == b"STOPPING=1"


def test_sighup_applies_the_log_level_and_survives_a_bad_file(keys, sample, tmp_path):
    config = tmp_path / "d.toml"
    config.write_text("")
    with Daemon(tmp_path, "serve", "-c", config, *using(keys)) as daemon:
        config.write_text('[logging]\nlevel = "loud"\n')
        daemon.process.send_signal(signal.SIGHUP)
        assert "line 2" in eventually(lambda: said(daemon, "could not reload"))[0]["reason"]

        config.write_text('[logging]\nlevel = "warn"\n')
        daemon.process.send_signal(signal.SIGHUP)

        def proves_quietly():
            before = len(said(daemon, "job done"))
            daemon.prove_and_verify(sample(), keys)
            return len(said(daemon, "job done")) == before

        eventually(proves_quietly)


def test_idle_and_slow_connections_hold_up_neither_health_nor_the_exit(own):
    with ExitStack() as stack:
        idle = []
        for number in range(200):
            idle.append(stack.enter_context(socket.create_connection(host_and_port(own.http))))
            idle[-1].sendall(b"GET /status HTTP/1.1\r\nHost: slow"[: number % 32])
        assert own.fetch("/health") == (200, "serving\n")
        # The answer did not wait for any of them to time out.
        for connection in idle:
            with pytest.raises(BlockingIOError):
                connection.recv(1, socket.MSG_DONTWAIT)
        silent = stack.enter_context(socket.socket(socket.AF_UNIX))
        silent.connect(str(own.folder / "d.sock"))
        own.process.terminate()
        assert own.process.wait() == 0


def test_more_connections_than_descriptors_leave_room_for_a_job(keys, sample, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 192))

    with Daemon(tmp_path, "serve", *using(keys), preexec_fn=limit) as daemon, ExitStack() as stack:
        assert resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE) == (192, 192)
        for _ in range(250):
            stack.enter_context(socket.create_connection(host_and_port(daemon.http)))
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(str(tmp_path / "d.sock"))
            client.sendall(b"PRI * HTTP/2.0\r\n")
        daemon.prove_and_verify(sample(), keys)
        assert daemon.fetch("/health")[0] == 200
        assert "Too many open files" not in str(daemon.log())


def test_an_ipv4_address_opens_no_ipv6_socket(keys, tmp_path):
    with Daemon(tmp_path, "serve", *using(keys), address="127.0.0.1:0") as daemon:
        address = said(daemon, "listening")[0]["address"]
        run("status", "--server", address)
        port = f":{host_and_port(address)[1]:04X} "
        assert port in Path("/proc/net/tcp").read_text()
        for table in Path("/proc/net").glob("tcp6"):
            listening = [line for line in table.read_text().splitlines() if " 0A " in line]
            assert not [line for line in listening if port in line]


def test_it_is_ready_only_with_a_key_that_it_can_use(own_keys, tmp_path):
    key = next(own_keys.glob("*.params"))
    whole = key.rename(tmp_path / "whole")
    with Daemon(tmp_path, "serve", *using(own_keys)) as daemon:
        assert daemon.fetch("/health") == (200, "serving\n")
        assert daemon.fetch("/ready") == (503, "no key can be used: the key folder has none\n")
        key.write_bytes(whole.read_bytes()[:-100])
        eventually(lambda: "wpost-2k is damaged" in daemon.fetch("/ready")[1])
        assert "damaged" in daemon.get("/status")["unready_reason"]
        assert "\nfilprove_ready 0\n" in daemon.fetch("/metrics")[1]
        whole.rename(key)
        eventually(lambda: daemon.fetch("/ready")[0] == 200)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('daemon.socket_group = "no-such-group"', "no group 'no-such-group'"),
        ('tls.certificate = "no.crt"\ntls.key = "no.key"', "no.crt"),
        ('srs.preload = ["snap-2k"]', "srs.preload names snap-2k"),
        ('memory.total_budget = "1GiB"\nmemory.post_reserve = "1GiB"', "post_reserve"),
    ],
)
def test_doctor_fails_where_serve_would(setting, cause, keys, tmp_path):
    config = tmp_path / "d.toml"
    config.write_text(f'daemon.listen = "unix://{tmp_path}/run/s"\n{setting}\n')
    result = subprocess.run(command("doctor", "-c", config, *using(keys)), capture_output=True)
    assert result.returncode != 0
    assert cause in result.stdout.decode()
    assert not (tmp_path / "run").exists()


def test_too_little_address_space_gets_a_sentence(keys, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (500 << 20, 500 << 20))

    arguments = command("serve", "-l", f"unix://{tmp_path}/s", "--state", tmp_path, *using(keys))
    result = subprocess.run(arguments, preexec_fn=limit, capture_output=True, timeout=60)
    assert result.returncode == 3
    assert b"address space is limited to 500" in result.stderr


def test_too_few_threads_get_a_sentence(keys, tmp_path):
    # The limit does not bind root, who gives way to a user that may still open every file.
    capability = [f"--{which}-caps=+dac_override" for which in ("inh", "ambient")]
    as_user = ["setpriv", "--reuid=65534", *capability]
    arguments = command("serve", "-l", f"unix://{tmp_path}/s", "--state", tmp_path, *using(keys))
    limited = [*(as_user if os.getuid() == 0 else []), "prlimit", "--nproc=20", *arguments]
    result = subprocess.run(limited, capture_output=True, timeout=60)
    assert result.returncode == 3
    assert b"ulimit -u" in result.stderr
