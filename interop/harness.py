"""The programs under test, and the files that they share."""

import fcntl
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests/support"))
import daemons  # noqa: E402

Daemon = daemons.Daemon
wait_for = daemons.wait_for

BIN = Path(os.environ["FILPROVE_BIN"])
CACHE = Path(os.environ["FILPROVE_CACHE"])
ORACLE = Path(os.environ["CARGO_TARGET_DIR"]) / "release/oracle"
SIZES = ("2k", "8m", "512m", "32g", "64g")


def run(*command: object) -> str:
    """The command's output. It must succeed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{' '.join(words)}: {result.stderr[-2000:]}"
    return result.stdout


def filprove(*arguments: object) -> str:
    return run(BIN / "filprove", *arguments)


def oracle(*arguments: object) -> str:
    return run(ORACLE, *arguments)


def reference_accepts(request: Path, proof: bytes, params: Path) -> bool:
    command = [str(ORACLE), "verify", str(request), "/dev/stdin", "--params", str(params)]
    result = subprocess.run(command, input=proof, capture_output=True, check=False)
    assert result.returncode == 0 or b"the proof is invalid" in result.stderr, result.stderr
    return result.returncode == 0


@dataclass(frozen=True)
class Sealed:
    """A request that the reference makes from sectors that it really seals."""

    kind: str
    proof_type: int
    options: str = ""

    @property
    def circuit(self) -> str:
        return f"{self.kind}-{SIZES[self.proof_type % 5]}"

    def __str__(self) -> str:
        return f"{self.circuit}-type{self.proof_type}{self.options.replace(' ', '')}"

    def file(self) -> Path:
        path = CACHE / "requests" / f"{self}.json"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            oracle("make", self.kind, self.proof_type, "--out", draft, *self.options.split())
            draft.rename(path)
        return path


def our_keys(*circuits: str) -> Path:
    """A folder, kept between runs, with keys that filprove generated for these circuits."""
    folder = CACHE / "dev-params"
    folder.mkdir(exist_ok=True)
    with (CACHE / "dev-params.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for circuit in circuits:
            if not (folder / oracle("key-name", circuit).strip()).exists():
                filprove("params", "generate", circuit, "--params", folder)
    return folder


def reference_keys(circuit: str) -> Path:
    """Likewise with a key that the reference generated."""
    folder = CACHE / "reference-params"
    oracle("keygen", circuit, "--params", folder)
    return folder


@contextmanager
def started(*command: object, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A process that does not outlive the block."""
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(
    params: Path,
    log: Path,
    listen: str = "127.0.0.1:0",
    *flags: str,
    passed: socket.socket | None = None,
    config: Path = Path(os.devnull),
) -> Iterator[Daemon]:
    """`passed` is a listening socket to give the daemon as systemd would."""
    options = ["--params", params, "--dev-params", "--config", config, *flags]
    command = [BIN / "filprove", "serve", *options]
    with Daemon(command, listen, log.with_suffix(".state"), log, passed=passed) as daemon:
        daemon.address = daemon.listening["address"]
        yield daemon
