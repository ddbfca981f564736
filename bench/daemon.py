"""A daemon and its clients, driven through the filprove program and the status listener."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
import daemons  # noqa: E402

Json = daemons.Json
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
    daemons.wait_for(what, condition, PATIENCE_SECONDS, pause)


def write_sample(program: str, path: Path, *arguments: str) -> Path:
    command = [program, "sample", *arguments, "--out", str(path)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path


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


class Daemon(daemons.Daemon):
    """As the script's own flags describe it."""

    def __init__(self, options: argparse.Namespace, folder: Path, config: str, keys: Path) -> None:
        self.program = options.filprove
        self.folder = folder
        self._keys = ["--params", options.params, "--dev-params"]
        (folder / "d.toml").write_text(config)
        flags = ["-c", folder / "d.toml", "--params", keys, "--dev-params", *options.serve]
        super().__init__(
            [self.program, "serve", *flags],
            f"unix://{folder}/d.sock",
            folder / "state",
            options.log or folder / "d.log",
            patience=PATIENCE_SECONDS,
        )

    def sample(self, circuit: str, seed: int) -> Path:
        path = self.folder / f"{circuit}-{seed}.json"
        return write_sample(self.program, path, circuit, "--seed", str(seed))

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
    with (
        tempfile.TemporaryDirectory(prefix="filprove-") as folder,
        Daemon(options, Path(folder), config, keys or options.params) as daemon,
    ):
        yield daemon


def report(figures: Json, checks: dict[str, bool]) -> None:
    """Prints one JSON object, and exits with 1 unless every check holds."""
    print(json.dumps({**figures, "checks": checks}, indent=1), flush=True)
    sys.exit(0 if all(checks.values()) else 1)
