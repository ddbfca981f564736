"""params fetch. Whatever happens, a file with its final name is the right one."""

import contextlib
import fcntl
import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
from gateways import NGINX, Gateway, Request, make_certificate, manifest_of, nginx
from support import command, eventually, flip_bit, refusal, result_of, run, save, using

MIB = 2**20
needs_nginx = pytest.mark.skipif(not NGINX, reason="needs nginx")


@pytest.fixture(autouse=True)
def no_way_out(monkeypatch):
    """No proxy, and a default gateway that is refused before any connection is made."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("IPFS_GATEWAY", "none")


class Fetch:
    def __init__(self, keys, tmp_path, servers):
        self.entries = manifest_of(keys)
        self.good = {name: (keys / name).read_bytes() for name in self.entries}
        self.files = {entry["cid"]: self.good[name] for name, entry in self.entries.items()}
        self.total = sum(map(len, self.good.values()))
        self.params = next(name for name in self.good if name.endswith(".params"))
        self.manifest = save(tmp_path / "manifest.json", self.entries)
        self.folder = tmp_path / "fetched"
        self.servers = servers

    def gateway(self, behave=Request.serve):
        return self.servers.enter_context(Gateway(self.files, behave))

    def line(self, *gateways, what="wpost-2k", retries=0):
        urls = [f"--gateway={getattr(gateway, 'url', gateway)}" for gateway in gateways]
        flags = ["--manifest", self.manifest, "--params", self.folder, "--retries", retries]
        return ["params", "fetch", what, *flags, *urls]

    def start(self, *gateways):
        process = subprocess.Popen(command(*self.line(*gateways)), stderr=subprocess.PIPE)
        self.servers.enter_context(process)
        self.servers.callback(process.kill)
        return process

    def named(self):
        return {name for name in self.good if (self.folder / name).exists()}

    def assert_nothing_bad(self):
        for name in self.named():
            assert (self.folder / name).read_bytes() == self.good[name]

    def assert_complete(self):
        assert {file.name for file in self.folder.iterdir()} == set(self.good)
        self.assert_nothing_bad()


@pytest.fixture
def fetch(keys, tmp_path):
    with contextlib.ExitStack() as servers:
        yield Fetch(keys, tmp_path, servers)


@needs_nginx
def test_from_nginx_over_several_connections(fetch, tmp_path, monkeypatch):
    with nginx(tmp_path / "nginx", fetch.files) as url:
        monkeypatch.setenv("IPFS_GATEWAY", url.replace("/ipfs/", "/moved"))
        first = result_of(*fetch.line(what="2KiB"))
    fetch.assert_complete()
    assert {file["name"]: file["bytes"] for file in first["files"] if file["gateway"]} == {
        name: len(data) for name, data in fetch.good.items()
    }
    log = [line.split() for line in (tmp_path / "nginx/access.log").read_text().splitlines()]
    assert len({connection for connection, _, sent in log if int(sent) == MIB}) > 1
    run("params", "check", *using(fetch.folder))

    unused = fetch.gateway()
    before = (fetch.folder / fetch.params).stat()
    assert [file["gateway"] for file in result_of(*fetch.line(unused))["files"]] == [None, None]
    assert not unused.sent
    assert (fetch.folder / fetch.params).stat().st_mtime_ns == before.st_mtime_ns


@needs_nginx
def test_https_trusts_the_certificates_of_the_system(fetch, tmp_path, monkeypatch):
    with nginx(tmp_path / "nginx", fetch.files, tls=True) as url:
        assert "the trusted certificates are /etc/" in refusal(*fetch.line(url), status=3)
        assert not fetch.named()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "nginx/cert.pem"))
        run(*fetch.line(url))
    fetch.assert_complete()


def test_a_server_that_keeps_hanging_up_sends_nothing_twice(fetch):
    gateway = fetch.gateway(lambda request: request.serve(most=300_000))
    run(*fetch.line(gateway))
    fetch.assert_complete()
    assert sum(gateway.sent) < fetch.total + 10


def ignore_range(request):
    request.span = None
    request.serve()


def test_a_server_that_ignores_range_finishes_a_file_with_holes(fetch):
    def with_holes(request):
        request.serve(most=0 if request.span and request.span.start // MIB % 2 else None)

    refusal(*fetch.line(fetch.gateway(with_holes)), status=3)
    assert fetch.params not in fetch.named()
    run(*fetch.line(fetch.gateway(ignore_range)))
    fetch.assert_complete()


def test_a_server_that_allows_one_connection(fetch):
    busy = threading.Lock()

    def one_at_a_time(request):
        if not busy.acquire(blocking=False):
            return request.send_page(429)
        try:
            return request.serve()
        finally:
            busy.release()

    run(*fetch.line(fetch.gateway(one_at_a_time), retries=3))
    fetch.assert_complete()


def corrupt(request):
    request.file = flip_bit(request.file, 500)
    request.serve()


def wrong_range(request):
    if request.span and not request.is_probe():
        request.span = range(len(request.span))
    request.serve()


def stall_midway(request):
    request.serve(most=1000)
    if not request.is_probe():
        request.stall()


FAULTS = {
    "HTTP status 404": lambda request: request.send_page(404),
    "HTTP status 503": lambda request: request.send_page(503),
    "a web page": lambda request: request.send_page(200),
    "has the digest": lambda request: request.send_page(200, "text/plain"),
    ", not ": corrupt,
    "other bytes": wrong_range,
    "too slow": stall_midway,
    "Operation too slow": Request.stall,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_gateway_is_named_and_the_next_is_used(cause, fetch):
    bad = fetch.gateway(FAULTS[cause])
    secret = bad.url.replace("//", "//user:hunter2@")
    failed = run(*fetch.line(secret), "--timeout", "1s", status=3).stderr
    assert cause in failed.splitlines()[-1]
    assert bad.url in failed
    assert "hunter2" not in failed
    assert fetch.params not in fetch.named()
    fetch.assert_nothing_bad()
    run(*fetch.line(bad, fetch.gateway()), "--timeout", "1s")
    fetch.assert_complete()


def test_a_passing_fault_is_retried(fetch):
    faults = iter([503])
    gateway = fetch.gateway(lambda r: r.send_page(s) if (s := next(faults, 0)) else r.serve())
    run(*fetch.line(gateway, retries=1))
    fetch.assert_complete()


def test_wrong_bytes_of_one_gateway_are_not_held_against_the_next(fetch):
    def corrupt_start(request):
        if len(request.file) > MIB:
            request.file = flip_bit(request.file, 500)
        request.serve(most=0 if request.span and request.span.start >= MIB else None)

    run(*fetch.line(fetch.gateway(corrupt_start), fetch.gateway()))
    fetch.assert_complete()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_resuming_after_a_signal_and_an_error_page(how, fetch):
    half = fetch.gateway(lambda r: r.stall() if r.span and r.span.start >= 3 * MIB else r.serve())
    process = fetch.start(half)
    # A connection asks for its next piece only after saving the last.
    eventually(lambda: len(half.stalled) == 8)
    process.send_signal(how)
    assert process.wait(timeout=30) != 0
    assert fetch.params not in fetch.named()
    keys = result_of("params", "list", *using(fetch.folder))["keys"]
    assert [key["state"] for key in keys if key["circuit"] == "wpost-2k"] == ["arriving"]

    whole = fetch.gateway()
    run(*fetch.line(fetch.gateway(lambda request: request.send_page(200, "text/plain")), whole))
    fetch.assert_complete()
    assert sum(whole.sent) < fetch.total - 3 * MIB


def test_what_another_fetcher_left_is_replaced_only_by_a_good_file(fetch):
    fetch.folder.mkdir()
    holed = flip_bit(fetch.good[fetch.params], MIB)
    (fetch.folder / fetch.params).write_bytes(holed)
    (fetch.folder / f"{fetch.params}.aria2").touch()
    refusal(*fetch.line(fetch.gateway(corrupt)), status=3)
    assert (fetch.folder / fetch.params).read_bytes() == holed
    run(*fetch.line(fetch.gateway()))
    fetch.assert_complete()


def test_curios_lock_is_awaited_and_held(fetch):
    fetch.folder.mkdir()
    path = fetch.folder / "fetch.lock"
    gateway = fetch.gateway(Request.stall)
    with path.open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        process = fetch.start(gateway)
        assert b"waiting for another program" in process.stderr.readline()
        assert not gateway.stalled
        path.unlink()
    eventually(lambda: gateway.stalled)
    assert path.stat().st_size == 0
    with path.open("w") as lock, pytest.raises(BlockingIOError):
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 16 MiB, in a mount namespace of its own."""
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=16m none "$0" && echo mounted && read -r _'
    line = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "disk"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            pytest.skip("needs user namespaces")
        yield Path(f"/proc/{holder.pid}/root{tmp_path}/disk")


def test_a_disk_that_is_full_and_one_that_fills(fetch, small_disk):
    fetch.folder = small_disk / "keys"
    filler = small_disk / "filler"
    filler.write_bytes(bytes(10 * MIB))
    gateway = fetch.gateway()
    assert "has only 6 MiB free" in refusal(*fetch.line(gateway), status=3)
    assert gateway.sent == [1, 1]
    assert not list(fetch.folder.iterdir())
    filler.unlink()

    filling = threading.Lock()

    def fill(request):
        with filling:
            if len(request.file) > MIB and not request.is_probe() and not filler.exists():
                filler.write_bytes(bytes(10 * MIB))
        request.serve()

    assert "No space left" in refusal(*fetch.line(fetch.gateway(fill)), status=3)
    assert fetch.params not in fetch.named()
    filler.unlink()
    run(*fetch.line(gateway))
    fetch.assert_complete()
    assert sum(gateway.sent) < fetch.total - 5 * MIB


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("../out.params", {}, "not a plain file name"),
        ("{folder}/out.params", {}, "not a plain file name"),
        ("fetch.lock", {}, "not a plain file name"),
        ("a.vk", {"cid": "../QmVk"}, "cid"),
        ("a.vk", {"digest": "abc"}, "32 hex digits"),
        ("a.vk", {"sector_size": "2KiB"}, "sector_size"),
    ],
)
def test_a_bad_manifest_is_refused_whole(name, change, cause, fetch, tmp_path):
    entry = fetch.entries[fetch.params] | change
    save(fetch.manifest, fetch.entries | {name.format(folder=tmp_path): entry})
    assert cause in refusal(*fetch.line(fetch.gateway(), what="2KiB"))
    assert list(tmp_path.iterdir()) == [fetch.manifest]


def test_an_edited_manifest_and_bad_usage(fetch):
    text = "\ufeff" + json.dumps(fetch.entries, indent=2).replace("\n", "\r\n")
    fetch.manifest.write_bytes(text.encode())
    gateway = fetch.gateway()
    assert "lists no file for 32g" in refusal(*fetch.line(gateway, what="32GiB"), status=2)
    assert "sector size" in refusal(*fetch.line(gateway, what="16GiB"), status=2)
    assert "http://" in refusal(*fetch.line(f"file://{fetch.manifest.parent}/"), status=2)
    run(*fetch.line(gateway, what="WPoSt-2KiB"))
    fetch.assert_complete()


def test_the_official_manifest_refuses_other_bytes(fetch):
    """The CID and digest are those of wpost-2k's .vk in the published parameters.json."""
    fetch.files |= {"QmVxjFRyhmyQaZEtCh7nk2abc7LhFkzhnRX4rcHqCCpikR": bytes(2000)}
    fetch.files |= {"QmcS5JZs8X3TdtkEBpHAdUYjdNDqcL7fWQFtQz69mpnu2X": bytes(1000)}
    line = ["params", "fetch", "wpost-2k", "--params", fetch.folder]
    failure = refusal(*line, "--gateway", fetch.gateway().url, status=3)
    assert "not 0e0958009936b9d5e515ec97b8cb792d" in failure
    assert not list(fetch.folder.iterdir())


def test_the_default_gateways_are_those_of_lotus_forest_and_curio():
    """From go-paramfetch, Forest's paramfetch.rs and Curio's fastparamfetch. None is asked."""
    assert re.findall(r"^  (https:\S+)$", run("help", "params", "fetch").stdout, re.M) == [
        "https://filecoin-proofs.chainsafe.dev/ipfs/",
        "https://pub-08ae819c828244bdbe5f615fd8c5e144.r2.dev/ipfs/",
        "https://vault.ezpdpz.net/ipfs/",
    ]


@pytest.mark.parametrize("size", ["2048", "2KB", "2k", "2 kib"])
def test_a_size_as_lotus_takes_it_and_a_gateway_from_an_env_file(size, fetch, keys, monkeypatch):
    fetch.folder.mkdir()
    shutil.copy(keys / fetch.params, fetch.folder)
    monkeypatch.setenv("IPFS_GATEWAY", f'"{fetch.gateway().url}"\r')
    run(*fetch.line(what=size))
    fetch.assert_complete()


def test_a_bad_gateway_is_refused_with_its_source(fetch):
    assert "IPFS_GATEWAY: " in refusal(*fetch.line(), status=2)
    assert "--gateway: " in refusal(*fetch.line("none"), status=2)


def in_own_mounts(script, folder, line):
    """Runs filprove after `script`, which has `folder` as $0."""
    start = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*start, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs user namespaces")
    words = [*start, f'{script} && exec "$@"', folder, *command(*line)]
    return subprocess.run(words, capture_output=True, text=True, timeout=60)


def test_good_keys_on_a_read_only_mount(fetch, own_keys):
    fetch.folder = own_keys
    read_only = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"'
    gateway = fetch.gateway()
    assert in_own_mounts(read_only, own_keys, fetch.line(gateway)).returncode == 0
    (own_keys / fetch.params).unlink()
    failed = in_own_mounts(read_only, own_keys, fetch.line(gateway))
    assert failed.returncode == 3
    assert re.search("cannot fetch wpost-2k .params: .*Read-only file system", failed.stderr)
    assert not gateway.sent


def test_a_link_is_kept_and_its_target_named(fetch, tmp_path):
    line = fetch.line(fetch.gateway())
    disk = tmp_path / "unmounted"
    fetch.folder.symlink_to(disk)
    assert f"is a link to {disk}, which does not exist" in refusal(*line, status=3)

    disk.mkdir()
    link, target = fetch.folder / fetch.params, tmp_path / "elsewhere"
    link.symlink_to(target)
    assert f"is a link to {target}, which does not exist" in refusal(*line)
    target.write_bytes(b"short")
    assert f"is a link to {target}, which has 5 B" in refusal(*line)
    assert target.read_bytes() == b"short"
    target.write_bytes(fetch.good[fetch.params])
    run(*line)
    fetch.assert_complete()
    assert link.is_symlink()


def claiming(length):
    """Says that the .params file has this length, and sends 12 MiB at most."""

    def behave(request):
        if len(request.file) < MIB:
            return request.serve()
        request.send_response(200)
        request.send_header("Content-Length", str(length))
        request.end_headers()
        request.close_connection = True
        return request.wfile.write(bytes(1 if request.is_probe() else 12 * MIB))

    return behave


@pytest.mark.parametrize("length", [2**39, 13 * MIB])
def test_a_wrong_length_does_not_keep_the_good_gateway_from_being_asked(length, fetch, small_disk):
    fetch.folder = small_disk / "keys"
    run(*fetch.line(fetch.gateway(claiming(length)), fetch.gateway()))
    fetch.assert_complete()


def test_an_unfinished_download_of_a_wrong_length_gives_way(fetch, small_disk):
    fetch.folder = small_disk / "keys"
    refusal(*fetch.line(fetch.gateway(claiming(13 * MIB))), status=3)
    assert (fetch.folder / f"{fetch.params}.download/{13 * MIB}").exists()
    run(*fetch.line(fetch.gateway()))
    fetch.assert_complete()


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY"])
def test_a_proxy_in_either_case(variable, fetch, monkeypatch):
    """A gateway serves as the proxy, since it reads only the end of a URL."""
    behind, proxy = fetch.gateway(), fetch.gateway()
    monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy.server_port}")
    run(*fetch.line(behind))
    fetch.assert_complete()
    assert not behind.sent


@pytest.fixture
def with_tls(fetch, tmp_path):
    """The address of a gateway whose certificate is cert.pem."""
    make_certificate(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    gateway = fetch.servers.enter_context(Gateway(fetch.files, Request.serve, context))
    return f"https://127.0.0.1:{gateway.server_port}"


def test_an_https_proxy_is_checked_as_a_gateway_is(fetch, with_tls, tmp_path, monkeypatch):
    behind = fetch.gateway()
    monkeypatch.setenv("http_proxy", with_tls)
    assert "the trusted certificates are /etc/" in refusal(*fetch.line(behind), status=3)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    run(*fetch.line(behind))
    fetch.assert_complete()
    assert not behind.sent


def test_the_certificates_of_fedora(fetch, with_tls, tmp_path):
    folder = "/etc/pki/ca-trust/extracted/pem"
    script = f'mount -t tmpfs none /etc && install -D "$0" {folder}/tls-ca-bundle.pem'
    result = in_own_mounts(script, tmp_path / "cert.pem", fetch.line(with_tls))
    assert result.returncode == 0, result.stderr
    fetch.assert_complete()
