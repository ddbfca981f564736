"""Writes the man page from the program's own help.

usage: manpage.py PROGRAM
"""

import re
import subprocess
import sys
from collections.abc import Iterator

# Where the meanings start in the help's lists.
COLUMN = 36

HEAD = r""".TH FILPROVE 1 "" "{version}"
.nh
.ad l
.SH NAME
filprove \- Groth16 proving daemon for Filecoin storage providers
.SH SYNOPSIS
.B filprove
.I COMMAND
.RI [ OPTION ...]
.SH DESCRIPTION
filprove proves PoRep, SnapDeals, WindowPoSt and WinningPoSt on NVIDIA GPUs or the CPU,
and verifies every proof before it returns it.
On a new host, run
.B filprove params fetch 32GiB
and then
.BR "filprove doctor \-\-full" .
Without a command it serves.
.SH COMMANDS"""

TAIL = r""".SH EXIT STATUS
.IP 0 4
Done.
.IP 1 4
Bad input, a missing or bad key, an invalid proof, or a regression.
.IP 2 4
Bad usage: a flag, a setting or the configuration file.
.IP 3 4
A fault of the machine: the CPU, a GPU, memory, a file, the network or a timeout.
.SH FILES
.TP
.IR /data/zk/cuzk.toml ", " /etc/filprove.toml
The configuration: the first of these that exists, unless \-\-config names another.
.TP
.I /var/tmp/filecoin\-proof\-parameters
The usual folder of keys.
.TP
.I /opt/filprove/share/doc/filprove/
The manual."""


def output(*line: str) -> str:
    return subprocess.run(line, check=True, capture_output=True, text=True).stdout


def escaped(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-")


def entries(lines: str) -> list[tuple[str, str]]:
    """The names and meanings in one of the help's lists."""
    parts = re.split(r"\n(?= {2,12}\S)", "\n" + lines)[1:]
    # A name that is too long for its column has its meaning on the next line.
    pairs = (
        (part[:COLUMN], part[COLUMN:]) if part[COLUMN - 1] == " " else part.split("\n", 1)
        for part in parts
    )
    return [(" ".join(name.split()), " ".join(meaning.split())) for name, meaning in pairs]


def describe(program: str, path: list[str]) -> Iterator[str]:
    commands: list[tuple[str, str]] = []
    lines = [f'.SS "{" ".join(path)}"']
    for block in re.split(r"\n\n+", output(program, "help", *path).strip()):
        title, _, rest = block.partition("\n")
        if title == "COMMANDS:":
            commands = entries(rest)
        elif re.fullmatch(r"[A-Z ]+:", title):
            for name, meaning in entries(rest):
                if "--help" not in name:
                    lines += [".TP", f".B {escaped(name)}", escaped(meaning)]
        else:
            lines += [".PP"] * (len(lines) > 1) + [".nf", *map(escaped, block.splitlines()), ".fi"]
    if path:
        yield from lines
    for name, _ in commands:
        yield from describe(program, [*path, name])


def main(program: str) -> None:
    version = " ".join(output(program, "--version").split()[:2])
    print(HEAD.format(version=version), *describe(program, []), TAIL, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
