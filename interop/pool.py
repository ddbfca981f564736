"""Daemons behind a real HAProxy with the file that we ship, and Curio's side of it."""

import base64
import csv
import json
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BIN, ROOT, Daemon, oracle, our_keys, serving, started, wait_for


@dataclass
class Pool:
    address: str
    admin_socket: Path
    daemons: dict[str, Daemon]

    def admin(self, command: str) -> str:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.admin_socket))
            connection.sendall(f"{command}\n".encode())
            return connection.makefile().read()

    def stat(self, server: str, column: str) -> str:
        rows = csv.DictReader(self.admin("show stat").splitlines())
        return next(row[column] for row in rows if row["svname"] == server)


def local_config(pool: Pool) -> str:
    """The shipped file with every address replaced by one on this machine."""
    text = (ROOT / "packaging/haproxy.cfg").read_text()
    text = text.replace("/run/haproxy/admin.sock", str(pool.admin_socket))
    text = re.sub(r"(?m)^ *bind \S+", f"bind {pool.address.removeprefix('unix://')}", text)

    def server_line(match: re.Match[str]) -> str:
        if not (daemon := pool.daemons.get(match[1])):
            return ""
        return f"server {match[1]} {daemon.address} port {daemon.status_address.split(':')[-1]}"

    text = re.sub(r"(?m)^ *server (\S+) .*", server_line, text)
    assert set(re.findall(r"\d+\.\d+\.\d+\.\d+", text)) == {"127.0.0.1"}
    return text


@contextmanager
def pooled(folder: Path, settings: str = "", hosts: int = 3) -> Iterator[Pool]:
    """The hosts are gpu1 and up. Each has the key for wpost-2k in a folder of its name."""
    config = folder / "filprove.toml"
    config.write_text(settings)
    key = our_keys("wpost-2k") / oracle("key-name", "wpost-2k").strip()
    with ExitStack() as stack:
        pool = Pool(f"unix://{folder}/pool", folder / "admin", {})
        for name in (f"gpu{number + 1}" for number in range(hosts)):
            (folder / name).mkdir()
            for file in [key.with_suffix(".params"), key.with_suffix(".vk")]:
                shutil.copy(file, folder / name)
            daemon = stack.enter_context(
                serving(folder / name, folder / f"{name}.log", config=config)
            )
            pool.daemons[name] = daemon
        for daemon in pool.daemons.values():
            wait_for("a daemon to be ready", lambda: daemon.fetch("/ready")[0] == 200)  # noqa: B023
        (folder / "haproxy.cfg").write_text(local_config(pool))
        log = stack.enter_context((folder / "haproxy.log").open("w"))
        stack.enter_context(started("haproxy", "-db", "-f", folder / "haproxy.cfg", stdout=log))
        wait_for("HAProxy", pool.admin_socket.exists)
        wait_for(
            "health checks",
            lambda: all(pool.stat(name, "check_status") == "L7OK" for name in pool.daemons),
        )
        yield pool


@dataclass
class Curio:
    process: subprocess.Popen[bytes]
    output: Path

    def send(self, request: Path) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{request}\n".encode())
        self.process.stdin.flush()

    def outcomes(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.output.read_text().split("\n")[:-1]]


@contextmanager
def curio(address: str, folder: Path, attempts: int = 0) -> Iterator[Curio]:
    """One connection, with Curio's attempts unless others are given. At the end it hangs up."""
    command = [BIN / "curio_client", "-address", address, "-follow", "-max-pending", 100]
    with (
        (folder / "outcomes").open("w") as out,
        started(*command, "-attempts", attempts, stdin=subprocess.PIPE, stdout=out) as process,
    ):
        yield Curio(process, folder / "outcomes")


def junk_sealing(folder: Path, size: int) -> Path:
    """A request that waits and travels as sealing does, and fails once a daemon has read it."""
    junk = base64.b64encode(bytes(size)).decode()
    path = folder / "sealing.json"
    path.write_text(json.dumps({"proofKind": "SNAP_DEALS_UPDATE", "vanillaProofs": [junk]}))
    return path


def _curl(daemon: Daemon, method: str) -> list[str]:
    curl = ["curl", "-s", "--http2-prior-knowledge", "--noproxy", "*", "-X", "POST"]
    curl += ["-H", "content-type: application/grpc", "-H", "te: trailers"]
    return [*curl, f"http://{daemon.address}/cuzk.v1.ProvingEngine/{method}"]


def evict(daemon: Daemon, circuit: str) -> None:
    message = bytes([1 << 3 | 2, len(circuit)]) + circuit.encode()
    body = b"\0" + len(message).to_bytes(4, "big") + message
    command = [*_curl(daemon, "EvictSRS"), "--data-binary", "@-"]
    subprocess.run(command, input=body, stdout=subprocess.DEVNULL, check=True)


@contextmanager
def sealing_slot_taken(daemon: Daemon, folder: Path) -> Iterator[None]:
    """By a PoRep that takes minutes to upload, which unlike a proof leaves the CPU free."""

    def field(number: int, contents: bytes) -> bytes:
        length = [len(contents) >> shift & 0x7F for shift in (0, 7, 14, 21)]
        return bytes([number << 3 | 2, *(part | 0x80 for part in length[:3]), length[3]]) + contents

    # ProveRequest.submit, with proof_kind and vanilla_proof.
    message = field(1, bytes([2 << 3, 1]) + field(10, bytes(50_000_000)))
    if not (body := folder / "upload").exists():
        body.write_bytes(b"\0" + len(message).to_bytes(4, "big") + message)
    curl = [*_curl(daemon, "Prove"), "--limit-rate", "400k", "-T", str(body)]
    with started(*curl, stdout=subprocess.DEVNULL) as upload:
        written = Path(f"/proc/{upload.pid}/io")
        # Curl reads on only once the daemon has admitted the call.
        wait_for("the upload", lambda: int(written.read_text().split()[1]) > 500_000)
        yield
