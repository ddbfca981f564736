"""What a C2 costs through the Lotus worker, beside the same request through gRPC.

    python3 bench/lotus.py --params FOLDER [--circuit porep-32g] [--rounds 3]

A stub on loopback plays the miner. The Lotus time runs from the call's first byte until the stub
has the result. The two ways take turns, after one proof that loads the key. Every proof is
verified.
"""

import base64
import http.client
import json
import queue
import statistics
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from daemon import PATIENCE_SECONDS, Call, Json, argument_parser, note, report, serving

MOST_EXTRA_SECONDS = 0.5
ANSWERS = {
    "Filecoin.AuthVerify": ["admin"],
    "Filecoin.Session": "00000000-0000-4000-8000-000000000001",
    "Filecoin.Version": {"APIVersion": 0x010500},
    "Filecoin.ActorAddress": "f01000",
    "Filecoin.ActorSectorSize": 32 << 30,
}
returned: queue.Queue[list[Any]] = queue.Queue()


def rpc(method: str, params: list[Any]) -> bytes:
    call = {"jsonrpc": "2.0", "id": 1, "method": f"Filecoin.{method}", "params": params}
    return json.dumps(call).encode()


def send(address: str, body: bytes) -> Json:
    connection = http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)
    try:
        connection.request("POST", "/rpc/v0", body, {"Authorization": "Bearer token"})
        return json.load(connection.getresponse())
    finally:
        connection.close()


class Miner(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if call["method"] == "Filecoin.ReturnSealCommit2":
            returned.put(call["params"])
        body = json.dumps({"id": call["id"], "result": ANSWERS.get(call["method"])}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def seal_commit2(request: Json) -> bytes:
    sector = {"Miner": int(request["miner_id"]), "Number": int(request["sector_number"])}
    c1 = json.loads(base64.b64decode(request["vanilla_proof"]))["Phase1Out"]
    return rpc("SealCommit2", [{"ID": sector, "ProofType": int(request["registered_proof"])}, c1])


def prove_as_lotus(address: str, body: bytes) -> tuple[float, bytes]:
    start = time.monotonic()
    if "error" in (answer := send(address, body)):
        sys.exit(f"the worker refused the call: {answer['error']}")
    _, proof, error = returned.get(timeout=PATIENCE_SECONDS)
    if error:
        sys.exit(f"the call failed: {error}")
    return time.monotonic() - start, base64.b64decode(proof)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--circuit", default="porep-32g", help="a PoRep circuit")
    parser.add_argument("--rounds", type=int, default=3, help="proofs each way")
    options = parser.parse_args()

    miner = ThreadingHTTPServer(("127.0.0.1", 0), Miner)
    threading.Thread(target=miner.serve_forever, daemon=True).start()
    info = f"token:http://127.0.0.1:{miner.server_port}"
    seconds: dict[str, list[float]] = {"grpc": [], "lotus": []}
    verified = []
    with serving(options, f'[lotus]\nlisten = "127.0.0.1:0"\nminer_api_info = "{info}"') as daemon:
        address = daemon.records("listening")[0]["lotus"]
        request = daemon.sample(options.circuit, 0)
        body = seal_commit2(json.loads(request.read_text()))
        note(f"the first proof took {Call(daemon, 'first', request).seconds():.2f} s")
        for number in range(options.rounds):
            call = Call(daemon, f"grpc-{number}", request)
            seconds["grpc"].append(call.seconds())
            verified.append(daemon.verifies(call))
            taken, proof = prove_as_lotus(address, body)
            seconds["lotus"].append(taken)
            call.proof.write_bytes(proof)
            verified.append(daemon.verifies(call))
            note(f"gRPC {seconds['grpc'][-1]:.2f} s, Lotus {taken:.2f} s")

    extra = statistics.median(seconds["lotus"]) - statistics.median(seconds["grpc"])
    report(
        {"circuit": options.circuit, "seconds": seconds, "extra_seconds": extra},
        {"all_verified": all(verified), "within_half_a_second": extra <= MOST_EXTRA_SECONDS},
    )


if __name__ == "__main__":
    main()
