"""Runs clang-tidy in parallel, skipping what has passed before with the same contents.

A pass is remembered under a hash of the source, the project headers that it includes, its flags
and the configuration. The hash holds no path of the checkout, so clones share their passes.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path.cwd()
TARGET = "x86_64-conda-linux-gnu"
INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
SETTINGS = (".clang-tidy", "scripts/lint-environment.yml")


@dataclass(frozen=True)
class Unit:
    """A translation unit."""

    source: Path
    flags: tuple[str, ...]

    @functools.cached_property
    def files(self) -> set[Path]:
        """The source and every header that it reaches through quoted includes."""
        folders = [Path(flag.removeprefix("-I")) for flag in self.flags]
        folders = [folder for folder in folders if folder.is_relative_to(ROOT)]
        found, waiting = set(), [self.source]
        while waiting:
            file = waiting.pop()
            if file not in found:
                found.add(file)
                for name in INCLUDE.findall(file.read_bytes()):
                    places = (folder / name.decode() for folder in (file.parent, *folders))
                    waiting += [place.resolve() for place in places if place.is_file()][:1]
        return found

    def key(self) -> str:
        digest = hashlib.sha256(shlex.join(self.flags).replace(str(ROOT), "").encode())
        for file in (*map(Path, SETTINGS), *sorted(self.files)):
            digest.update(hashlib.sha256(file.read_bytes()).digest())
        return digest.hexdigest()


def compiled_units(build: Path) -> dict[Path, Unit]:
    """What the host compiler builds. Kernels are among it, through their host emulation."""
    units: dict[Path, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, words = Path(entry["file"]), shlex.split(entry["command"])
        if "nvcc" not in words[0] and not source.is_relative_to(build):
            del words[words.index("-o") : words.index("-o") + 2]
            flags = (word for word in words[1:] if word not in ("-c", "-Werror", str(source)))
            units.setdefault(source, Unit(source, tuple(flags)))
    return units


def select(files: list[Path], units: dict[Path, Unit]) -> list[Unit]:
    """Units that cover `files`. A .cpp outside the build borrows its nearest neighbour's flags."""
    chosen = [units[file] for file in files if file in units]
    for file in files:
        if any(file in unit.files for unit in chosen):
            continue
        if user := next((unit for unit in units.values() if file in unit.files), None):
            chosen.append(user)
        elif file.suffix == ".cpp":
            neighbour = max(units, key=lambda other: len(os.path.commonpath([file, other])))
            chosen.append(Unit(file, units[neighbour].flags))
        else:
            print(f"clang-tidy: no C++ file includes {file.relative_to(ROOT)}")
    return chosen


def passes(unit: Unit, options: argparse.Namespace) -> bool:
    stamp: Path = options.cache / unit.key()
    if stamp.exists():
        return True
    command = [options.clang_tidy, "--quiet", unit.source, "--", *unit.flags]
    command += [f"--target={TARGET}", f"--gcc-toolchain={options.toolchain}"]
    command += [f"--sysroot={options.toolchain / TARGET / 'sysroot'}"]
    command += ["-Wno-everything", "-Wthread-safety"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--clang-tidy", "--toolchain", "--build", "--cache"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)

    units = select([ROOT / file for file in options.files], compiled_units(ROOT / options.build))
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda unit: passes(unit, options), units))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
