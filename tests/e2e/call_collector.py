"""As much of a Lotus miner as it takes to collect the results of sealing calls."""

import http.server
import json
import threading
from pathlib import Path
from typing import Any

ANSWERS = {
    "ActorAddress": "f01000",
    "ActorSectorSize": 2048,
    "AuthVerify": ["admin"],
    "Session": "00000000-0000-4000-8000-000000000001",
    "Version": {"APIVersion": 0x010500},
}


class Request(http.server.BaseHTTPRequestHandler):
    server: "CallCollector"

    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method = call["method"].removeprefix("Filecoin.")
        answer: dict[str, Any] = {"result": ANSWERS.get(method)}
        if method.startswith("Return"):
            self.server.returned.append([method, *call["params"]])
            if not self.server.takes_results:
                answer = {"error": {"code": 1, "message": "not now"}}
        body = json.dumps({"jsonrpc": "2.0", "id": call["id"], **answer}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class CallCollector(http.server.ThreadingHTTPServer):
    def __init__(self, takes_results: bool = True) -> None:
        super().__init__(("127.0.0.1", 0), Request)
        self.takes_results = takes_results
        self.returned: list[list[Any]] = []
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def worker_config(self, path: Path) -> Path:
        info = f"token:/ip4/127.0.0.1/tcp/{self.server_port}/http"
        path.write_text(f'[lotus]\nlisten = "127.0.0.1:0"\nminer_api_info = "{info}"\n')
        return path

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
