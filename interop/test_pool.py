"""Three daemons behind a real HAProxy, with the configuration that we ship."""

import base64
import csv
import json
import re
import socket
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from cases import full
from harness import (
    BIN,
    ROOT,
    Daemon,
    filprove,
    our_keys,
    reference_accepts,
    run,
    serving,
    started,
    wait_for,
)


@dataclass
class Pool:
    address: str
    admin_socket: Path
    daemons: dict[str, Daemon]

    def admin(self, command):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.admin_socket))
            connection.sendall(f"{command}\n".encode())
            return connection.makefile().read()

    def stat(self, server, column):
        rows = csv.DictReader(self.admin("show stat").splitlines())
        return next(row[column] for row in rows if row["svname"] == server)


def local_config(pool):
    """The shipped file with every address replaced by one on this machine."""
    text = (ROOT / "packaging/haproxy.cfg").read_text()
    text = text.replace("/run/haproxy/admin.sock", str(pool.admin_socket))
    text = re.sub(r"(?m)^ *bind \S+", f"bind {pool.address.removeprefix('unix://')}", text)

    def server_line(match):
        daemon = pool.daemons[match[1]]
        return f"server {match[1]} {daemon.address} port {daemon.status_address.split(':')[-1]}"

    text = re.sub(r"(?m)^ *server (\S+) .*", server_line, text)
    assert set(re.findall(r"\d+\.\d+\.\d+\.\d+", text)) == {"127.0.0.1"}
    return text


@pytest.fixture
def pool(tmp_path):
    with ExitStack() as stack:
        daemons = {
            name: stack.enter_context(serving(our_keys("wpost-2k"), tmp_path / f"{name}.log"))
            for name in ("gpu1", "gpu2", "gpu3")
        }
        pool = Pool(f"unix://{tmp_path}/pool", tmp_path / "admin", daemons)
        (tmp_path / "haproxy.cfg").write_text(local_config(pool))
        log = stack.enter_context((tmp_path / "haproxy.log").open("w"))
        stack.enter_context(started("haproxy", "-db", "-f", tmp_path / "haproxy.cfg", stdout=log))
        wait_for("HAProxy", pool.admin_socket.exists)
        wait_for(
            "health checks", lambda: all(pool.stat(n, "check_status") == "L7OK" for n in daemons)
        )
        yield pool


@pytest.mark.parametrize("jobs", [24, *full(200)])
def test_every_job_is_proved_while_one_daemon_dies_and_one_drains(jobs, pool, tmp_path):
    requests = [tmp_path / f"{seed}.json" for seed in range(jobs)]
    for request in requests:
        filprove("sample", "wpost-2k", "--seed", request.stem, "--out", request)

    options = ["-address", pool.address, "-max-pending", 6, "-attempts", 10]
    with started(BIN / "curio_client", *options, *requests, stdout=subprocess.PIPE) as client:
        assert client.stdout
        lines = [client.stdout.readline() for _ in range(jobs // 3)]
        wait_for("all to answer", lambda: all(int(pool.stat(n, "hrsp_2xx")) for n in pool.daemons))

        wait_for("a call on gpu1", lambda: int(pool.stat("gpu1", "scur")))
        pool.daemons["gpu1"].process.kill()

        lines += [client.stdout.readline() for _ in range(jobs // 6)]
        pool.admin("set server filprove/gpu2 state drain")
        pool.daemons["gpu2"].process.terminate()
        assert pool.daemons["gpu2"].process.wait(120) == 0

        lines += client.stdout.readlines()
        assert client.wait() == 0

    outcomes = [json.loads(line) for line in lines]
    assert sorted(Path(outcome["file"]) for outcome in outcomes) == sorted(requests)
    # The client may see no failure: gRPC sends a call again by itself when HAProxy refuses it.
    assert int(pool.stat("gpu1", "stot")) > int(pool.stat("gpu1", "hrsp_2xx")), "no call was lost"
    params = our_keys("wpost-2k")
    for outcome in outcomes:
        assert outcome["proof"], outcome["failures"]
        assert reference_accepts(outcome["file"], base64.b64decode(outcome["proof"]), params)
    assert pool.stat("gpu2", "hrsp_5xx") == "0", "draining cut a call short"
    wait_for("gpu1 to be taken out", lambda: pool.stat("gpu1", "status") == "DOWN")


def test_a_request_of_full_size_reaches_a_daemon(pool, tmp_path):
    request = tmp_path / "large.json"
    junk = base64.b64encode(bytes(100 << 20)).decode()
    request.write_text(json.dumps({"proofKind": "POREP_SEAL_COMMIT", "vanillaProof": junk}))
    outcome = json.loads(run(BIN / "curio_client", "-address", pool.address, request))
    # FAILED is the daemon's answer to the contents. A limit on the way would be a gRPC error.
    assert outcome["failures"][0].startswith("FAILED")
