"""The Go client sends WinningPoSts back to back, never retries, and loses none."""

import base64
import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from cases import full
from harness import BIN, filprove, our_keys, reference_accepts, run, serving, started, wait_for


@pytest.fixture
def block(tmp_path):
    request = tmp_path / "block.json"
    filprove("sample", "winning-2k", "--out", request)
    return request


@contextmanager
def repeating(address, request, in_flight, out):
    """Sends the request again and again. Gives a function for the outcomes so far."""
    command = [BIN / "curio_client", "-address", address, "-repeat", "-max-pending", in_flight]
    with (
        out.open("w") as lines,
        started(*command, request, stdin=subprocess.PIPE, stdout=lines) as client,
    ):
        assert client.stdin
        yield lambda: [json.loads(line) for line in out.read_text().split("\n")[:-1]]
        client.stdin.close()
        assert client.wait(600) == 0


def wait_for_a_proof_by(log):
    wait_for("a proof", lambda: '"job done"' in log.read_text())


def assert_none_lost(outcomes, request):
    assert [outcome["failures"] for outcome in outcomes if outcome["failures"]] == []
    params = our_keys("winning-2k")
    for outcome in outcomes:
        assert reference_accepts(request, base64.b64decode(outcome["proof"]), params)


@pytest.mark.parametrize("transport", ["unix", "tcp"])
@pytest.mark.parametrize("times", [2, *full(20)])
def test_handovers(times, transport, block, tmp_path):
    params = our_keys("winning-2k")
    listen = f"unix://{tmp_path}/sock" if transport == "unix" else "127.0.0.1:0"
    with ExitStack() as stack:
        log = tmp_path / "first.log"
        old = stack.enter_context(serving(params, log, listen))
        with repeating(old.address, block, 1, tmp_path / "outcomes") as outcomes:
            for turn in range(times):
                wait_for_a_proof_by(log)
                log = tmp_path / f"{turn}.log"
                new = stack.enter_context(serving(params, log, old.address, "--replace"))
                assert old.process.wait(120) == 0
                old = new
            wait_for_a_proof_by(log)
    assert_none_lost(outcomes(), block)


@pytest.mark.parametrize("times", [2, *full(20)])
def test_restarts_behind_a_socket_that_is_held_as_systemd_does(times, block, tmp_path):
    params = our_keys("winning-2k")
    path = tmp_path / "held"
    with socket.socket(socket.AF_UNIX) as held, ExitStack() as stack:
        held.bind(str(path))
        held.listen()

        def start(log):
            unused = f"unix://{tmp_path}/unused"
            daemon = stack.enter_context(serving(params, log, unused, passed=held))
            wait_for_a_proof_by(log)
            return daemon

        with repeating(f"unix://{path}", block, 1, tmp_path / "outcomes") as outcomes:
            daemon = start(tmp_path / "first.log")
            for turn in range(times):
                time.sleep(0.07 * (turn % 8))  # at another moment of a job each time
                daemon.process.terminate()
                assert daemon.process.wait(120) == 0
                daemon = start(tmp_path / f"{turn}.log")
    assert_none_lost(outcomes(), block)


def test_a_flood_of_large_requests_stays_in_the_budget_and_lets_a_block_by(block, tmp_path):
    calls = 100
    large = tmp_path / "large.json"
    entries = [base64.b64encode(bytes(25_000)).decode()] * 2349
    large.write_text(json.dumps({"proofKind": "WINDOW_POST_PARTITION", "vanillaProofs": entries}))
    log = tmp_path / "log"
    with serving(our_keys("winning-2k"), log, "127.0.0.1:0", "--memory-limit", "1GiB") as daemon:
        with repeating(daemon.address, large, calls, tmp_path / "outcomes") as outcomes:
            wait_for("calls to wait", lambda: log.read_text().count('"call waits"') >= calls)
            proved = json.loads(run(BIN / "curio_client", "-address", daemon.address, block))
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    assert_none_lost([proved], block)
    # FAILED is the daemon's answer to the contents. A refusal would be a gRPC error.
    assert {outcome["failures"][0].split(":")[0] for outcome in outcomes()} == {"FAILED"}
    peak = int(status.split("VmHWM:")[1].split()[0]) << 10
    print(f"{len(outcomes())} requests, at most {peak >> 20} MiB resident")
    assert peak < 1 << 30
