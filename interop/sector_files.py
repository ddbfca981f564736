"""A sector's files, as the reference writes them."""

import hashlib
import json
import shutil
from pathlib import Path

from harness import oracle

KIB = 1024
# Naming a back end keeps the work in the process, away from any daemon of this host.
HERE = ["--backend", "auto", "--config", "/dev/null"]


def digests(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in files
    }


def undo_pc2(folder: Path) -> None:
    for pattern in ("*tree-c*", "*tree-r*", "?_aux"):
        for path in (folder / "cache").glob(pattern):
            path.unlink()
    shutil.copyfile(folder / "staged", folder / "replica")


class Sector:
    """Sealed and then updated by the reference. t_aux names the folder, so we work in the same."""

    def __init__(self, folder: Path, size: int, *options: object) -> None:
        self.folder = folder
        self.size = size
        self.old, self.new = folder / "sealed", folder / "updated"
        self.reference = json.loads(oracle("seal", size, "--folder", folder, "--update", *options))
        self.files = digests(folder)

    def undo_pc2(self) -> None:
        undo_pc2(self.old)

    def undo_update(self) -> None:
        for path in (self.new / "cache").iterdir():
            path.unlink()
        (self.new / "replica").write_bytes(bytes(self.size))

    def lose_tree_r(self) -> None:
        for path in (self.old / "cache").glob("*tree-r*"):
            path.unlink()

    def command(self, verb: str) -> list[object]:
        files = ["--cache", self.old / "cache", "--sealed", self.old / "replica"]
        return ["sector", verb, *files, "--proof-type", f"{self.size // KIB}KiB", *HERE]

    def encode_task(self) -> dict[str, object]:
        return {
            "registered_proof": f"{self.size // KIB}KiB",
            "new_replica_path": str(self.new / "replica"),
            "new_cache_path": str(self.new / "cache"),
            "sector_path": str(self.old / "replica"),
            "sector_cache_path": str(self.old / "cache"),
            "staged_data_path": str(self.new / "staged"),
            "piece_infos": self.reference["piece_infos"],
        }

    def encode_line(self) -> bytes:
        return json.dumps({"id": 1, "task": self.encode_task()}).encode() + b"\n"
