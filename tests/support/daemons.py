"""Starts and watches daemons, for tests/e2e, interop and bench alike."""

import http.client
import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import IO, Any, Self, TypeVar

Json = dict[str, Any]
T = TypeVar("T")


def wait_for(
    what: str, probe: Callable[[], T | None], seconds: float = 120, pause: float = 0.02
) -> T:
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return found


def json_lines(log: str) -> list[Json]:
    """The complete lines of a JSON log."""
    return [json.loads(line) for line in log.split("\n")[:-1]]


class Daemon:
    """A daemon with an address and a state folder of its own. As a context manager, it waits until
    the daemon listens, and kills it at the end. After replace(), `process` is the newest one.

    The JSON log goes to `log`, or with `pipe` into a pipe that is read only on demand. `passed` is
    a listening socket to hand over as systemd would. `options` go to Popen.
    """

    def __init__(
        self,
        command: Iterable[object],
        address: str,
        state: Path,
        log: Path,
        *,
        pipe: bool = False,
        passed: socket.socket | None = None,
        patience: float = 120,
        **options: Any,
    ) -> None:
        self.address = address
        self.replaced: list[subprocess.Popen[bytes]] = []
        self._command = [*map(str, command), "-l", address, "--log-format", "json"]
        for flag, value in {"--status-listen": "127.0.0.1:0", "--state": str(state)}.items():
            if flag not in self._command:
                self._command += [flag, value]
        if passed:
            as_systemd = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0'
            self._command = ["sh", "-c", as_systemd, "sh", *self._command]
            options["stdin"] = passed
        self._options = options
        self._patience = patience
        self._pipe = pipe
        self._path = log
        self._log = b""
        log.write_bytes(b"")
        self._start()
        self._source: IO[bytes] = self.process.stderr or log.open("rb")

    def __enter__(self) -> Self:
        try:
            self._wait_until_listening()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._source.close()

    def _start(self, *flags: str) -> None:
        with self._path.open("ab") as file:
            stderr = subprocess.PIPE if self._pipe else file
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                [*self._command, *flags], stderr=stderr, bufsize=0, **self._options
            )

    def _wait_until_listening(self) -> None:
        def listening() -> Json | None:
            while line := self._source.readline():
                self._log += line
                if line.endswith(b"\n"):
                    record = json.loads(self._log[self._log.rfind(b"\n", 0, -1) + 1 :])
                    if record["message"] == "listening":
                        return record
            assert self.process.poll() is None, self._log[-3000:]
            return None

        self.listening = wait_for("the daemon", listening, self._patience)
        self.http: str = self.listening["status"].removeprefix("http://").rstrip("/")

    @property
    def status_address(self) -> str:
        return self.listening["status"]

    def replace(self) -> None:
        """Returns once a new daemon has taken over. The old one may still be draining."""
        self._log += self._source.read()
        self.replaced.append(self.process)
        # Port 0 would give the new daemon a port of its own.
        if self._command[at := self._command.index("-l") + 1].endswith(":0"):
            self._command[at] = self.listening["address"]
        self._start("--replace")
        self._wait_until_listening()

    def wait_for_replaced(self) -> list[int]:
        """Gives the exit status of each daemon that was replaced."""
        return [process.wait(self._patience) for process in self.replaced]

    def kill(self) -> None:
        for process in [*self.replaced, self.process]:
            process.kill()
            process.wait()

    def log(self) -> list[Json]:
        """All records so far. From a pipe, only once the daemon has gone."""
        self._log += self._source.read()
        return json_lines(self._log.decode())

    def records(self, message: str) -> list[Json]:
        """Those with this message. The daemon must not have failed."""
        self._log += self._source.read()
        assert not self.process.poll(), self._log[-3000:]
        lines = self._log.split(b"\n")[:-1]
        found = (json.loads(line) for line in lines if message.encode() in line)
        return [record for record in found if record["message"] == message]

    def fetch(self, path: str) -> tuple[int, str]:
        with closing(http.client.HTTPConnection(self.http, timeout=self._patience)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def get(self, path: str) -> Json:
        return json.loads(self.fetch(path)[1])

    def job(self, name: str) -> Json | None:
        """An unfinished job, as /status shows it."""
        return next((job for job in self.get("/status")["queue"] if job["job_id"] == name), None)

    def resident_bytes(self) -> int:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmRSS:"))
