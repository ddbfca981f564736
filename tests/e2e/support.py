"""Running filprove as a user does. $FILPROVE names the program."""

import base64
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/support"))
import daemons  # noqa: E402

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


records = daemons.json_lines


def eventually(probe: Callable[[], T | None]) -> T:
    return daemons.wait_for("a condition", probe, 60)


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


class Daemon(daemons.Daemon):
    """By default on a Unix socket in `folder`, where its log and state go too."""

    def __init__(self, folder: Path, *arguments: object, address: str = "", **options: Any) -> None:
        self.folder = folder
        address = address or f"unix://{folder}/d.sock"
        super().__init__(
            command(*arguments), address, folder / "state", folder / "d.log", **options
        )

    def prove_command(self, request: Path, *more: object) -> list[object]:
        out = self.folder / "d.proof"
        return ["prove", "--request", request, "--server", self.address, "--out", out, *more]

    def prove_and_verify(self, request: Path, keys: Path, *more: object) -> None:
        proof = result_of(*self.prove_command(request, *more))["out"]
        run("verify", "--request", request, "--proof", proof, *using(keys))
