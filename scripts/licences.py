"""Copies the licences of the conda packages whose code is in the release archive.

usage: licences.py TOOLCHAIN BUNDLED_LIBRARIES OUTPUT
"""

import json
import shutil
import sys
from pathlib import Path

# Headers and static libraries, which leave no file of their own in the archive.
COMPILED_IN = {
    "cccl",
    "cli11",
    "cuda-cudart-static_linux-64",
    "cuda-nvtx-dev",
    "libblst",
    "libboost-headers",
    "nlohmann_json",
    "tomlplusplus",
}


def main(toolchain: Path, libraries: Path, output: Path) -> None:
    bundled = {f"lib/{file.name}" for file in libraries.iterdir()}
    unclaimed = bundled | COMPILED_IN
    index = ["package\tversion\tlicence"]
    for record in sorted(toolchain.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        claimed = unclaimed.intersection([package["name"], *package["files"]])
        if not claimed:
            continue
        unclaimed -= claimed
        # GCC's libraries install their licence; other packages leave it in the package cache.
        texts = list(Path(package["link"]["source"]).glob("info/licenses/*"))
        texts += [toolchain / f for f in package["files"] if f.startswith("share/licenses/")]
        # SQLite is in the public domain, and its package has no text.
        if not texts and package["license"] != "blessing":
            sys.exit(f"no licence of {package['name']}: was the package cache cleaned?")
        folder = output / package["name"]
        folder.mkdir(parents=True)
        for text in texts:
            (shutil.copytree if text.is_dir() else shutil.copy)(text, folder / text.name)
        index.append("\t".join(package[key] for key in ("name", "version", "license")))
    if unclaimed:
        sys.exit(f"no package of the toolchain provides {', '.join(sorted(unclaimed))}")
    (output / "index.tsv").write_text("\n".join(index) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
