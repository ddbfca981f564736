"""Running filprove as a user does. $FILPROVE names the program."""

import base64
import http.client
import json
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import IO, Any, Self, TypeVar

PROGRAM = os.environ["FILPROVE"]
PATIENCE_SECONDS = 300
DEVICE_PHASES = {"evaluate", "ntt", "msm_h", "msm_g1", "msm_g2"}
JOB_PHASES = DEVICE_PHASES | {"parse", "witness", "assemble", "verify"}

Json = dict[str, Any]
T = TypeVar("T")


def command(*arguments: object) -> list[str]:
    return [PROGRAM, *map(str, arguments)]


def run(*arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        command(*arguments), capture_output=True, text=True, timeout=PATIENCE_SECONDS
    )
    assert result.returncode == status, result.stderr[-3000:]
    return result


def result_of(*arguments: object, status: int = 0) -> Json:
    return json.loads(run(*arguments, "--json", status=status).stdout)


def refusal(*arguments: object, status: int = 1) -> str:
    """The closing message of a command that must fail."""
    last = run(*arguments, status=status).stderr.splitlines()[-1]
    assert last.startswith("filprove: ")
    return last


def using(keys: Path) -> list[object]:
    return ["--params", keys, "--dev-params", "--backend", "cpu"]


def records(log: str) -> list[Json]:
    """The complete lines of a JSON log."""
    return [json.loads(line) for line in log.split("\n")[:-1]]


def eventually(probe: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + 60
    while not (found := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def decode(text: str) -> bytes:
    return base64.b64decode(text)


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def flip_bit(data: bytes, offset: int) -> bytes:
    changed = bytearray(data)
    changed[offset] ^= 1
    return bytes(changed)


def load(path: Path) -> Json:
    return json.loads(path.read_text())


def save(path: Path, value: object) -> Path:
    path.write_text(json.dumps(value))
    return path


class Daemon:
    """A daemon on a Unix socket in `folder`, logging JSON to a file there or into a pipe."""

    def __init__(
        self,
        folder: Path,
        *arguments: object,
        pipe: bool = False,
        address: str = "",
        **options: Any,
    ) -> None:
        self.address = address or f"unix://{folder}/d.sock"
        self.folder = folder
        listen = ["-l", self.address, "--status-listen", "127.0.0.1:0", "--log-format", "json"]
        if "--status-listen" in arguments:
            del listen[2:4]
        if "--state" not in arguments:
            listen += ["--state", str(folder / "state")]
        with (folder / "d.log").open("wb") as file:
            self.process = subprocess.Popen(
                command(*arguments, *listen),
                stderr=subprocess.PIPE if pipe else file,
                bufsize=0,
                **options,
            )
        self._source: IO[bytes] = self.process.stderr or (folder / "d.log").open("rb")
        self._log = b""

    def __enter__(self) -> Self:
        try:
            self.http = eventually(self._status_address).removeprefix("http://").rstrip("/")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._source.close()

    def _status_address(self) -> str | None:
        while line := self._source.readline():
            self._log += line
            for record in records(self._log.decode()):
                if record["message"] == "listening":
                    return record["status"]
        assert self.process.poll() is None, self._log
        return None

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def log(self) -> list[Json]:
        """All records so far. From a pipe, only once the daemon has gone."""
        self._log += self._source.read()
        return records(self._log.decode())

    def fetch(self, path: str) -> tuple[int, str]:
        with closing(http.client.HTTPConnection(self.http, timeout=60)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def get(self, path: str) -> Json:
        return json.loads(self.fetch(path)[1])

    def prove_command(self, request: Path, *more: object) -> list[object]:
        out = self.folder / "d.proof"
        return ["prove", "--request", request, "--server", self.address, "--out", out, *more]

    def prove_and_verify(self, request: Path, keys: Path, *more: object) -> None:
        proof = result_of(*self.prove_command(request, *more))["out"]
        run("verify", "--request", request, "--proof", proof, *using(keys))
