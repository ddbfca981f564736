"""Time and memory of `filprove check` on input past each limit, and on growing input below them.

usage: bench/input_limits.py [PROGRAM]     (default: build/bin/filprove)

Every run may map at most 2 GiB of data. Exits with 1 if one does not end as it should.
"""

import base64
import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

PROGRAM = sys.argv[1] if len(sys.argv) > 1 else "build/bin/filprove"
MIB = 1 << 20
C1 = "porep --miner 1 --sector 1 --input"
POST = f"winning --proof-type 0 --randomness {'00' * 32} --input"
TOP, IN_PROOF = b'"seed"', b'"comm_d_proofs"'
# Parsing is whole by the time the miner is found wrong, and no witness follows.
PARSED = "wrong miner or sector"


@dataclass
class Case:
    name: str
    job: str
    parts: Iterable[bytes]
    message: str


def filler(unit: bytes, mebibytes: int) -> list[bytes]:
    return [unit * (MIB // len(unit))] * mebibytes


def sample_c1(circuit: str, file: Path) -> bytes:
    subprocess.run([PROGRAM, "sample", circuit, "--out", file], check=True, capture_output=True)
    envelope = json.loads(base64.b64decode(json.loads(file.read_bytes())["vanilla_proof"]))
    return base64.b64decode(envelope["Phase1Out"])


def with_extra(c1: bytes, before_key: bytes, *value: bytes) -> list[bytes]:
    at = c1.index(before_key)
    return [c1[:at], b'"extra":', *value, b",", c1[at:]]


def past_limits(c1: bytes) -> Iterator[Case]:
    before = functools.partial(with_extra, c1)
    numbers = [b"[", *filler(b"0,", 100), b"0]"]
    entries = [b'{"vanilla_proofs":[', *filler(b'"", ', 100), b'""]}']
    yield Case("file size", C1, filler(b" ", 769), "for a file")
    yield Case("request file size", "--request", filler(b" ", 257), "limit of 268435456")
    yield Case("request file entries", "--request", entries, "limit of 16384")
    yield Case("request file depth", "--request", filler(b"[", 100), "not a SubmitProofRequest")
    yield Case("C1 size", C1, before(TOP, b'"', *filler(b"x", 193), b'"'), "limit of 268435456")
    yield Case("C1 depth, objects", C1, filler(b'{"":', 100), "depth limit")
    yield Case("C1 depth, lists", C1, before(TOP, b"[" * 400_000, b"]" * 400_000), "depth limit")
    yield Case("C1 beside its proofs", C1, before(TOP, *numbers), "beside its proofs")
    yield Case("C1 objects", C1, [b'{"a":{"b":[', *filler(b"{}, ", 100)], "beside its proofs")
    yield Case("C1 challenge", C1, before(IN_PROOF, *numbers), "limit of 1048576")
    yield Case("bincode prefix", POST, [bytes(40), b"\xff" * 8, *filler(b"\0", 100)], "prefix")


def growing(c1: bytes, full_size_c1: bytes) -> Iterator[Case]:
    for mebibytes in (48, 96, 192, 384, 767):
        parts = with_extra(c1, IN_PROOF, *filler(b" ", mebibytes), b"0")
        yield Case("C1, white space", C1, parts, PARSED)
    for numbers in (0, 100_000, 200_000, 400_000):
        extra = b'"extra":[' + b"0," * numbers + b"0]," + IN_PROOF
        parts = [full_size_c1.replace(IN_PROOF, extra)]
        yield Case("32 GiB C1, longer challenges", C1, parts, PARSED)
    for mebibytes in (32, 64, 128, 255):
        parts = [b'{"vanilla_proof":"', *filler(b"A", mebibytes), b'"}']
        yield Case("request file", "--request", parts, "proof_kind is 0")


def measure(case: Case, file: Path) -> bool:
    with file.open("wb") as out:
        out.writelines(case.parts)
    # A child of this process would report this process's peak as its own, hence GNU time.
    command = ["prlimit", f"--data={2048 * MIB}", "time", "--quiet", "--format=%U %S %M", PROGRAM]
    start = time.monotonic()
    result = subprocess.run(
        [*command, "check", *case.job.split(), str(file)], capture_output=True, text=True
    )
    seconds = time.monotonic() - start
    *messages, usage = result.stderr.splitlines()
    user, kernel, peak = map(float, usage.split())
    size = file.stat().st_size / MIB
    print(f"{case.name:30}{size:8.0f}{seconds:9.2f}{user + kernel:14.2f}{peak / 1024:10.0f}")
    as_expected = result.returncode == 1 and case.message in result.stderr
    if not as_expected:
        print(f"  unexpected: status {result.returncode}, {messages}")
    return as_expected


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "input"
        c1, full_size_c1 = sample_c1("porep-2k", file), sample_c1("porep-32g", file)
        print(f"{'input':30}{'MiB':>8}{'seconds':>9}{'core-seconds':>14}{'peak MiB':>10}")
        results = [measure(case, file) for case in past_limits(c1)]
        results += [measure(case, file) for case in growing(c1, full_size_c1)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
