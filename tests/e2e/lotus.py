"""A stand-in for lotus-miner 1.36, which treats its workers as the real one does.

Its heartbeats come every 0.1 s instead of every 10 s.
"""

import base64
import http.client
import json
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from support import Daemon, Json, decode, eventually, flip_bit, using

WORKER_TOKEN = "secret-of-the-worker"
MINER_TOKEN = "secret-of-the-miner"
RIGHTS = {WORKER_TOKEN: ["admin"], MINER_TOKEN: ["admin"], "secret-of-a-reader": ["read"]}
WINDOW_TASK = "post/v0/windowproof"


def rpc(method: str, *params: object) -> bytes:
    call = {"jsonrpc": "2.0", "id": 7, "method": f"Filecoin.{method}", "params": params}
    return json.dumps(call).encode()


def post(url: str, body: bytes, token: str = MINER_TOKEN, **headers: str) -> tuple[int, Json]:
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=120)) as connection:
        headers["Authorization"] = f"Bearer {token}"
        connection.request("POST", url.partition(parts.netloc)[2], body, headers)
        response = connection.getresponse()
        return response.status, json.load(response)


def call(url: str, method: str, *params: object) -> Json:
    """The answer, with its `result` or `error`."""
    return post(url, rpc(method, *params))[1]


def sealed_cid(comm_r: bytes) -> Json:
    digits = base64.b32encode(bytes.fromhex("0182e20381e80220") + comm_r)
    return {"/": "b" + digits.decode().lower().rstrip("=")}


def sector_number(vanilla: bytes) -> int:
    return int.from_bytes(vanilla[:8], "little")


@dataclass
class Registration:
    url: str
    session: str
    info: Json
    tasks: list[str]
    heartbeats: list[bool] = field(default_factory=list)  # whether each was answered
    is_closed: bool = False


class Miner:
    """`paths` says for each sector which storage paths have it, and their base URLs."""

    def __init__(
        self, host: str = "127.0.0.1", number: int = 1000, sector_size: int = 2048
    ) -> None:
        self.number = number
        self.sector_size = sector_size
        self.session = str(uuid.uuid4())
        self.registrations: list[Registration] = []
        self.returned: list[list[Any]] = []
        self.paths: dict[int, dict[str, list[str]]] = {}
        self.vanillas: dict[int, bytes] = {}
        self.silent: set[str] = set()  # methods, or kinds of storage, whose calls are cut off
        self.ended = threading.Event()

        class Server(ThreadingHTTPServer):
            address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
            request_queue_size = 128

        self._server = Server((host, 0), lambda *arguments: _Handler(self, *arguments))
        self.port = self._server.server_port
        self.url = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.ended.set()
        self._server.shutdown()
        self._server.server_close()

    def registered(self, count: int = 1) -> Registration:
        return eventually(lambda: self.registrations[count - 1 :])[0]

    def result_of(self, call_id: Json) -> tuple[str | None, Json | None]:
        """The proof and the error."""
        _, proof, error = eventually(lambda: [one for one in self.returned if one[0] == call_id])[0]
        return proof, error

    def store(self, request: Json, *ways: list[str]) -> list[object]:
        """Gives each sector a path for each of its ways of answering, or for a whole URL.

        Returns the parameters of GenerateWindowPoSt.
        """
        challenges = []
        for vanilla, kinds in zip(map(decode, request["vanilla_proofs"]), ways, strict=True):
            number = sector_number(vanilla)
            self.vanillas[number] = vanilla
            self.paths[number] = {
                f"{way} {i}": [way if "/" in way else f"{self.url}/{way}"]
                for i, way in enumerate(kinds)
            }
            sector = {
                "SealProof": 5,
                "SectorNumber": number,
                "SealedCID": sealed_cid(vanilla[8:40]),
            }
            challenges.append(sector | {"Challenge": [1, 2], "Update": False})
        numbers = [int(request["registered_proof"]), int(request["miner_id"])]
        return [*numbers, challenges, 0, request["randomness"]]

    def answer(self, method: str, params: list[Any]) -> object:
        known = {name: urls for paths in self.paths.values() for name, urls in paths.items()}
        match method:
            case "Session":
                return self.session
            case "Version":
                return {"APIVersion": 0x010500}
            case "ActorAddress":
                return f"f0{self.number}"
            case "ActorSectorSize":
                return self.sector_size
            case "AuthVerify":
                return RIGHTS[params[0]]
            case "WorkerConnect":
                self._connect(params[0])
            case "ReturnSealCommit2" | "ReturnProveReplicaUpdate2":
                self.returned.append(params)
            case "StorageList":
                return {name: [{"Miner": self.number, "Number": 0}] for name in known}
            case "StorageInfo":
                return {"URLs": known[params[0]], "CanSeal": False, "CanStore": True}
            case "StorageFindSector":
                paths = self.paths.get(params[0]["Number"], {})
                return [{"ID": name, "BaseURLs": urls} for name, urls in paths.items()]
            case _:
                raise KeyError(method)
        return None

    def _connect(self, url: str) -> None:
        answers = [
            call(url, name)["result"] for name in ("Version", "Session", "Info", "TaskTypes")
        ]
        assert answers[0] >> 8 == 0x0107
        assert uuid.UUID(answers[1]).int != 0, "worker already closed"
        registration = Registration(url, answers[1], answers[2], list(answers[3]))
        self.registrations.append(registration)
        threading.Thread(target=self._watch, args=[registration], daemon=True).start()

    def _watch(self, worker: Registration) -> None:
        while not worker.is_closed and not self.ended.wait(0.1):
            answer: Json = {}
            with suppress(OSError, http.client.HTTPException):
                answer = call(worker.url, "Session")
            worker.heartbeats.append("result" in answer)
            worker.is_closed = answer.get("result", worker.session) != worker.session


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, miner: Miner, *arguments: Any) -> None:
        self.miner = miner
        with suppress(ConnectionError):
            super().__init__(*arguments)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"].removeprefix("Bearer ") not in RIGHTS:
            self._send(401, b"")
        elif self.path == "/rpc/v0":
            self._answer_call(json.loads(body))
        elif (way := self.path.split("/")[1]) not in self.miner.silent:
            self._answer_as_storage(way, body)

    def _answer_call(self, request: Json) -> None:
        method = request["method"].removeprefix("Filecoin.")
        if method in self.miner.silent:
            return
        try:
            outcome = {"result": self.miner.answer(method, request["params"])}
        except (KeyError, AssertionError, OSError) as error:
            outcome = {"error": {"code": 1, "message": repr(error)}}
        self._send(200, json.dumps({"id": request["id"], **outcome}).encode())

    def _answer_as_storage(self, way: str, body: bytes) -> None:
        if not body or way == "fails":
            self._send(500, b"cannot read it")
            return
        vanilla = self.miner.vanillas[json.loads(body)["Sector"]["SectorNumber"]]
        if way == "hangs":
            self.miner.ended.wait()
        self._send(200, flip_bit(vanilla, len(vanilla) - 32) if way == "rots" else vanilla)

    def _send(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def configure(folder: Path, miner: Miner, settings: str = "", token: str = WORKER_TOKEN) -> Path:
    folder.mkdir(exist_ok=True)
    listen = "" if "listen =" in settings else 'listen = "127.0.0.1:0"\n'
    path = folder / "filprove.toml"
    path.write_text(f'[lotus]\n{listen}miner_api_info = "{token}:{miner.url}"\n{settings}')
    return path


class Worker(Daemon):
    def logged(self, message: str) -> Json:
        return eventually(lambda: [one for one in self.log() if one["message"] == message])[0]

    @property
    def url(self) -> str:
        return f"http://{self.logged('listening')['lotus']}/rpc/v0"


@contextmanager
def working(config: Path, keys: Path, *flags: object, **options: Any) -> Iterator[Worker]:
    """The daemon of a configuration, in that file's folder."""
    with Worker(config.parent, "serve", "-c", config, *using(keys), *flags, **options) as worker:
        yield worker
    files = [config.with_name("d.log"), *config.with_name("state").rglob("*")]
    assert not [file for file in files if file.is_file() and b"secret-of" in file.read_bytes()]
