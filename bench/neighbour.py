#!/usr/bin/env python3
"""Plays another program on the cards: takes their free memory, and holds it until its input ends.

Prints one line of JSON once it holds the memory. Needs only the NVIDIA driver.
"""

import argparse
import ctypes
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

MIB = 1 << 20


def take_memory(leave: int) -> list[int]:
    """Gives the bytes that are still free on each card."""
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if status := getattr(cuda, name)(*arguments):
            sys.exit(f"{name} failed with {status}")

    def free_bytes() -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value

    count = ctypes.c_int()
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    left = []
    for card in range(count.value):
        context, pointer = ctypes.c_void_p(), ctypes.c_uint64()
        call("cuDevicePrimaryCtxRetain", ctypes.byref(context), card)
        call("cuCtxSetCurrent", context)
        piece = 1 << 40
        while (piece := min(piece, free_bytes() - leave)) >= 2 * MIB:
            if cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(piece)) != 0:
                piece //= 2
        left.append(free_bytes())
    return left


@contextmanager
def neighbour(leave_mib: int) -> Iterator[list[int]]:
    """Runs this program for the length of the block. Gives the bytes left free on each card."""
    command = [sys.executable, __file__, "--leave-mib", str(leave_mib)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        line = process.stdout.readline()
        if not line:
            sys.exit("the neighbour could not take the card's memory")
        yield json.loads(line)["free_bytes"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--leave-mib", type=int, default=5120, help="what stays free on each card")
    options = parser.parse_args()
    print(json.dumps({"free_bytes": take_memory(options.leave_mib * MIB)}), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
