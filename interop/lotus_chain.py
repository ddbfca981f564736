"""Drives the Lotus node and miner of interop/miners, and a daemon that is the miner's worker."""

import http.client
import itertools
import json
import os
import shutil
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness import BIN, Daemon, filprove, serving, started, wait_for

Json = dict[str, Any]
ACTOR = "f01000"
PATIENCE_SECONDS = 1800
SUBMIT_WINDOW_POST = 5
EPOCHS_IN_DEADLINE = 60
DEADLINES = 48

# The settings of docs/lotus.md. The miner's own check of its sectors is off too, or it would keep a
# damaged sector from the worker, and PC2 is left to filprove. The rest lets a small machine seal
# one sector at a time.
MINER_SETTINGS = """
[API]
ListenAddress = "/ip4/127.0.0.1/tcp/{port}/http"
RemoteListenAddress = "{storage}"
[Proving]
DisableBuiltinWindowPoSt = true
DisableBuiltinWinningPoSt = true
DisableWDPoStPreChecks = true
[Storage]
AllowCommit = false
AllowProveReplicaUpdate2 = false
AllowPreCommit2 = false
ResourceFiltering = "disabled"
[Sealing]
MakeNewSectorForDeals = false
"""
WORKER_SETTINGS = """
[lotus]
listen = "{listen}"
miner_api_info = "{api_info}"
tasks = ["c2", "pr2", "window_post", "winning_post"]
"""


class RpcError(Exception):
    pass


def post(address: str, path: str, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
    with closing(http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()


def rpc(address: str, path: str, token: str, method: str, *params: object) -> Any:
    call = {"jsonrpc": "2.0", "id": 1, "method": f"Filecoin.{method}", "params": params}
    _, body = post(address, path, json.dumps(call).encode(), {"Authorization": f"Bearer {token}"})
    answer = json.loads(body)
    if "error" in answer:
        raise RpcError(answer["error"]["message"])
    return answer.get("result")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class StorageLink(ThreadingHTTPServer):
    """The network between the worker and the miner's storage."""

    def __init__(self, miner: str) -> None:
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.miner = miner
        # Blocks must still be won meanwhile, so only WindowPoSt's reads are cut off.
        self.is_down = False
        self.cut_reads = 0


class _Forwarder(BaseHTTPRequestHandler):
    server: StorageLink

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.is_down and body and json.loads(body)["ProofType"] >= 5:
            self.server.cut_reads += 1
            return
        with suppress(OSError):
            status, answer = post(self.server.miner, self.path, body, dict(self.headers))
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    def log_message(self, *_: object) -> None:
        pass


class Chain:
    """Its processes last as long as `stack`. The miner has verifying keys only."""

    def __init__(self, stack: ExitStack, folder: Path, keys: Path, sectors: int) -> None:
        self.stack = stack
        self.folder = folder
        self.keys = keys
        self._numbers = itertools.count(1)
        (folder / "vk").mkdir()
        for key in keys.glob("*.vk"):
            shutil.copy(key, folder / "vk")
        self.environment = {
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "PATH": os.defpath,
            "LOTUS_MINER_PATH": str(folder / "miner"),
            "LOTUS_DISABLE_WATCHDOG": "1",
            "FIL_PROOFS_PARAMETER_CACHE": str(folder / "vk"),
            "FIL_PROOFS_PARENT_CACHE": str(folder / "parents"),
            "IPFS_GATEWAY": f"http://127.0.0.1:{free_port()}/",
        }
        node = self.start("node", folder, sectors)
        address = folder / "node-address"
        self.wait("the node", lambda: address.exists() and address.read_text(), node)
        self.node_address = address.read_text()
        self._configure_miner()
        self.start_miner()
        self.api_info = self.command("lotus-miner", "auth", "api-info", "--perm", "admin").strip()
        self.rpc_address = f"unix://{folder}/daemon.sock"
        self.worker_address = f"127.0.0.1:{free_port()}"

    def _configure_miner(self) -> None:
        port = free_port()
        self.miner_address = f"127.0.0.1:{port}"
        self.storage = self.stack.enter_context(StorageLink(self.miner_address))
        threading.Thread(target=self.storage.serve_forever).start()
        self.stack.callback(self.storage.shutdown)
        settings = MINER_SETTINGS.format(port=port, storage=f"127.0.0.1:{self.storage.server_port}")
        (self.folder / "miner/config.toml").write_text(settings)
        path = self.folder / "sectors"
        path.mkdir()
        description = {"ID": "sectors", "Weight": 10, "CanSeal": True, "CanStore": True}
        (path / "sectorstore.json").write_text(json.dumps(description))
        paths = [{"Path": str(self.folder / "genesis-sectors")}, {"Path": str(path)}]
        (self.folder / "miner/storage.json").write_text(json.dumps({"StoragePaths": paths}))

    def start(self, program: str, *arguments: object, **more: str) -> subprocess.Popen[bytes]:
        log = self.stack.enter_context((self.folder / f"{program}.log").open("ab"))
        command = [BIN / "lotus_chain", program, *arguments]
        environment = self.environment | more
        return self.stack.enter_context(started(*command, env=environment, stdout=log, stderr=log))

    def command(self, *arguments: str, **more: str) -> str:
        """The output of one of Lotus's own commands."""
        command = [str(BIN / "lotus_chain"), *arguments]
        done = subprocess.run(
            command, env={**self.environment, **more}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def wait(
        self, what: str, condition: Callable[[], Any], *needed: subprocess.Popen[bytes]
    ) -> Any:
        def check() -> Any:
            assert all(one.poll() is None for one in needed), f"see the logs in {self.folder}"
            return condition()

        return wait_for(what, check, PATIENCE_SECONDS, pause=0.5)

    def node(self, method: str, *params: object) -> Any:
        return rpc(self.node_address, "/rpc/v1", "", method, *params)

    def miner(self, method: str, *params: object, path: str = "/rpc/v0") -> Any:
        return rpc(
            self.miner_address, path, (self.folder / "miner/token").read_text(), method, *params
        )

    def start_miner(self) -> None:
        def answers() -> bool:
            with suppress(OSError):
                return bool(self.miner("Session"))
            return False

        self.miner_process = self.start("miner", self.folder)
        self.wait("the miner", answers, self.miner_process)

    def start_daemon(self, *flags: str) -> Daemon:
        """Returns when it has registered its three sessions."""
        config = self.folder / "filprove.toml"
        config.write_text(
            WORKER_SETTINGS.format(listen=self.worker_address, api_info=self.api_info)
        )
        self.log = self.folder / f"daemon.{next(self._numbers)}"
        daemon = serving(self.keys, self.log, self.rpc_address, *flags, config=config)
        self.daemon = self.stack.enter_context(daemon)
        self.wait_for_log("registered with the miner", 3)
        return self.daemon

    def wait_for_log(self, text: str, count: int = 1) -> None:
        self.wait(text, lambda: self.log.read_text().count(text) >= count, self.daemon.process)

    def proved(self, prefix: str) -> list[Json]:
        """The jobs with such an id that filprove's history has as proved."""
        state = self.log.with_suffix(".state")
        jobs = json.loads(filprove("jobs", "--state", state, "--limit", 1000, "--json"))["jobs"]
        return [job for job in jobs if job["job"].startswith(prefix) and job["outcome"] == "done"]

    def height(self) -> int:
        return self.node("ChainHead")["Height"]

    def mine(self, nulls: int = 0) -> None:
        """One block, after at least that many empty epochs."""
        problems = []
        for attempt in range(20):
            try:
                height = self.miner("Mine", 1 if attempt else nulls, False, path="/test")
            except RpcError as error:  # as when a damaged sector is challenged
                problems.append(error)
                continue
            if height:
                self.wait("the block", lambda: self.height() >= height)  # noqa: B023
                return
        raise AssertionError(f"no block was won: {problems}")

    def next_deadline(self) -> tuple[int, int, list[int]]:
        """The index, first epoch and sectors of the next deadline that has any."""
        now = self.node("StateMinerProvingDeadline", ACTOR, None)
        for ahead in range(1, DEADLINES + 1):
            index = (now["Index"] + ahead) % DEADLINES
            if partitions := self.node("StateMinerPartitions", ACTOR, index, None):
                sectors = members(partitions[0]["LiveSectors"])
                return index, now["Open"] + ahead * EPOCHS_IN_DEADLINE, sectors
        raise AssertionError("the miner has no sector")

    def open_deadline(self, first_epoch: int) -> None:
        # The miner submits a WindowPoSt no earlier than the fourth epoch, and the state of a block
        # shows only with the next one.
        self.mine(first_epoch + 2 - self.height())
        self.mine()

    def has_window_post(self) -> bool:
        pending = self.node("MpoolPending", None) or []
        return any(one["Message"]["Method"] == SUBMIT_WINDOW_POST for one in pending)

    def land_window_post(self, index: int) -> None:
        self.wait("a WindowPoSt", self.has_window_post, self.miner_process)
        self.mine()
        self.mine()
        deadline = self.node("StateMinerDeadlines", ACTOR, None)[index]
        assert members(deadline["PostSubmissions"]) == [0]

    def advance_sector(self, number: int, until: str) -> Json:
        """Mines the blocks that a sector waits for, until it has that state."""

        def step() -> Json | None:
            sector = self.miner("SectorsStatus", number, False)
            state = sector["State"]
            assert "Fail" not in state, sector["LastErr"]
            if state == until:
                return sector
            if state == "SubmitPreCommitBatch":
                self.miner("SectorPreCommitFlush")
            elif state == "SubmitCommitAggregate":
                self.miner("SectorCommitFlush")
            elif state.endswith("Wait") or state in ("WaitSeed", "WaitMutable"):
                self.mine(7)
            return None

        return self.wait(f"sector {number} to reach {until}", step, self.miner_process)


def members(bitfield: list[int]) -> list[int]:
    """Lotus writes a set as the lengths of its runs, beginning with one of absent numbers."""
    ends = [0, *itertools.accumulate(bitfield)]
    return [
        n for start, end in zip(ends[1::2], ends[2::2], strict=False) for n in range(start, end)
    ]
