"""A daemon and its clients, driven through the filprove program and the status listener."""

import argparse
import http.client
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]
PATIENCE_SECONDS = 900


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--filprove", default="build/bin/filprove", help="the program")
    parser.add_argument("--params", required=True, help="a folder with the circuits' keys")
    parser.add_argument("--log", type=Path, help="keep the daemon's log in this file")
    parser.add_argument("serve", nargs="*", help="after --, more flags for the daemon")
    return parser


def note(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


def wait_until(condition: Callable[[], object], what: str, pause: float = 0.01) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(pause)


class Call:
    """One `filprove prove --server` in flight."""

    def __init__(self, daemon: "Daemon", name: str, request: Path, *flags: str) -> None:
        self.name = name
        self.request = request
        self.proof = daemon.folder / f"{name}.proof"
        arguments = ["prove", "--request", str(request), "--server", daemon.address, "--id", name]
        self.process = subprocess.Popen(
            [daemon.program, *arguments, "--out", str(self.proof), "--json", *flags],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self) -> int:
        """Waits, and gives the exit status."""
        if not hasattr(self, "output"):
            self.output, self.errors = self.process.communicate(timeout=PATIENCE_SECONDS)
        return self.process.returncode

    def seconds(self) -> float:
        """Waits for the proof, and gives the time from sending the request to the answer."""
        if self.finish() != 0:
            sys.exit(f"{self.name} failed: {self.errors}")
        return json.loads(self.output)["seconds"]

    def disconnect(self) -> None:
        self.process.kill()
        self.finish()


class Daemon:
    """The daemon on one address. After replace(), `process` is the newest of several."""

    def __init__(self, options: argparse.Namespace, folder: Path, config: str, keys: Path) -> None:
        self.program = options.filprove
        self.folder = folder
        self.address = f"unix://{folder}/d.sock"
        self.replaced: list[subprocess.Popen[bytes]] = []
        self._keys = ["--params", options.params, "--dev-params"]
        self._log = options.log or folder / "d.log"
        self._log.write_bytes(b"")
        (folder / "d.toml").write_text(config)
        self._command = [self.program, "serve", "-c", str(folder / "d.toml"), "-l", self.address]
        self._command += ["--status-listen", "127.0.0.1:0", "--state", str(folder / "state")]
        self._command += ["--log-format", "json", "--params", str(keys), "--dev-params"]
        self._command += options.serve
        self._start()

    def _start(self, *flags: str) -> None:
        with self._log.open("ab") as log:
            self._started_at = log.tell()
            self.process = subprocess.Popen([*self._command, *flags], stderr=log)

    def records(self, message: str, since: int = 0) -> list[Json]:
        """The log's records with this message. Ends the program if the daemon has died."""
        with self._log.open("rb") as log:
            log.seek(since)
            text = log.read().decode()
        if self.process.poll():
            sys.exit(f"the daemon exited with {self.process.returncode}:\n{text[-3000:]}")
        found = (json.loads(line) for line in text.split("\n")[:-1] if message in line)
        return [record for record in found if record.get("message") == message]

    def wait_until_listening(self) -> None:
        wait_until(lambda: self.records("listening", self._started_at), "the daemon")
        self._http = self.records("listening", self._started_at)[0]["status"]

    def replace(self) -> None:
        """Returns once a new daemon has taken over. The old one may still be draining."""
        self.replaced.append(self.process)
        self._start("--replace")
        self.wait_until_listening()

    def wait_for_replaced(self) -> list[int]:
        """Gives the exit status of each daemon that was replaced."""
        return [process.wait(PATIENCE_SECONDS) for process in self.replaced]

    def get(self, path: str) -> Json:
        connection = http.client.HTTPConnection(self._http, timeout=PATIENCE_SECONDS)
        try:
            connection.request("GET", path)
            return json.load(connection.getresponse())
        finally:
            connection.close()

    def job(self, name: str) -> Json | None:
        return next((job for job in self.get("/status")["queue"] if job["job_id"] == name), None)

    def resident_bytes(self) -> int:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmRSS:"))

    def sample(self, circuit: str, seed: int) -> Path:
        path = self.folder / f"{circuit}-{seed}.json"
        arguments = ["sample", circuit, "--seed", str(seed), "--out", str(path)]
        subprocess.run([self.program, *arguments], check=True, stdout=subprocess.DEVNULL)
        return path

    def verifies(self, call: Call) -> bool:
        """In a process of its own, against the request that the call sent."""
        arguments = ["verify", "--request", str(call.request), "--proof", str(call.proof)]
        result = subprocess.run([self.program, *arguments, *self._keys], stdout=subprocess.DEVNULL)
        return result.returncode == 0


@contextmanager
def serving(
    options: argparse.Namespace, config: str = "", keys: Path | None = None
) -> Iterator[Daemon]:
    """The daemon reads its keys from `keys`, if that is given, and not from --params."""
    with tempfile.TemporaryDirectory(prefix="filprove-") as folder:
        daemon = Daemon(options, Path(folder), config, keys or options.params)
        try:
            daemon.wait_until_listening()
            yield daemon
        finally:
            for process in [*daemon.replaced, daemon.process]:
                process.kill()
                process.wait()


def report(figures: Json, checks: dict[str, bool]) -> None:
    """Prints one JSON object, and exits with 1 unless every check holds."""
    print(json.dumps({**figures, "checks": checks}, indent=1), flush=True)
    sys.exit(0 if all(checks.values()) else 1)
