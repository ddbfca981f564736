"""Drives the stand-in miner of interop/lotus, and a daemon that is its worker."""

import itertools
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BIN, Daemon, serving, started, wait_for

Json = dict[str, Any]
PATHS = {"window_post": "/window/rpc/v0", "winning_post": "/winning/rpc/v0"}
MINER_TOKEN = "secret-of-the-miner"
PROVING_SECONDS = 1200


def records(log: Path, **fields: object) -> list[Json]:
    """The complete lines of a JSON log that have these values."""
    lines = map(json.loads, log.read_text().split("\n")[:-1])
    return [line for line in lines if fields.items() <= line.items()]


@dataclass
class Worker:
    daemon: Daemon
    log: Path

    @property
    def address(self) -> str:
        return records(self.log, message="listening")[0]["lotus"]

    def logged(self, message: str, seconds: float = 120) -> Json:
        return wait_for(message, lambda: records(self.log, message=message), seconds)[0]


class Miner:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process = process
        self.log = log
        self._numbers = itertools.count()
        self.address = self.events("listening")[0]["address"]

    def events(self, name: str, count: int = 1, **fields: object) -> list[Json]:
        """Waits until there are at least `count`."""

        def found() -> list[Json]:
            return records(self.log, event=name, **fields)

        wait_for(f"the miner's event {name}", lambda: len(found()) >= count, PROVING_SECONDS)
        return found()

    def send(self, worker: Worker, method: str, request: Json | None = None, **more: object) -> int:
        assert self.process.stdin
        url = f"http://{worker.address}{PATHS.get(method, '/rpc/v0')}"
        number = next(self._numbers)
        order = {"Number": number, "URL": url, "Token": MINER_TOKEN, "Method": method}
        self.process.stdin.write(json.dumps({**order, "Request": request, **more}).encode() + b"\n")
        self.process.stdin.flush()
        return number

    def call(
        self, worker: Worker, method: str, request: Json | None = None, **more: object
    ) -> Json:
        """The answer, with its `result` or `error`."""
        return self.events("answered", order=self.send(worker, method, request, **more))[0]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def mining(log: Path, address: str = "127.0.0.1:0") -> Iterator[Miner]:
    command = [BIN / "lotus_miner", "-listen", address]
    with log.open("w") as out, started(*command, stdin=subprocess.PIPE, stdout=out) as process:
        yield Miner(process, log)


@contextmanager
def working(miner: Miner, params: Path, log: Path, settings: str = "") -> Iterator[Worker]:
    """Daemons whose logs differ only in their suffix share a state folder."""
    host, port = miner.address.split(":")
    config = log.with_suffix(".toml")
    info = f"secret-of-the-worker:/ip4/{host}/tcp/{port}/http"
    config.write_text(f'[lotus]\nlisten = "127.0.0.1:0"\nminer_api_info = "{info}"\n{settings}')
    with serving(params, log, config=config) as daemon:
        yield Worker(daemon, log)
    for file in [log, *log.with_suffix(".state").rglob("*")]:
        assert file.is_dir() or b"secret-of" not in file.read_bytes(), f"a token is in {file}"
