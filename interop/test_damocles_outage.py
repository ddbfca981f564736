"""The producer of vc-processors gets its proof though the daemon restarts and its host vanishes."""

import json
import select
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress

import cases
import pytest
from harness import BIN, our_keys, reference_accepts, serving, started, wait_for
from test_damocles import PRODUCER, snap_tasks


class Network:
    """Carries connections to `target`. Those of a host that has vanished stay open and silent."""

    def __init__(self, stack):
        self.stack = stack
        self.listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.target = None
        self.vanished = set()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                client = self.stack.enter_context(self.listener.accept()[0])
                threading.Thread(target=self.carry, args=[client, self.target], daemon=True).start()

    def carry(self, client, target):
        host, port = target.split(":")
        with suppress(OSError), socket.create_connection((host, int(port))) as server:
            other = {client: server, server: client}
            while True:
                source = select.select(list(other), [], [])[0][0]
                data = source.recv(1 << 16)
                if not data or target in self.vanished:
                    break
                other[source].sendall(data)
        if target not in self.vanished:
            client.close()


@pytest.mark.full
def test_a_task_outlives_a_restart_and_a_vanished_host(tmp_path):
    params = our_keys(cases.SNAP.circuit)
    tasks = tmp_path / "tasks.json"
    tasks.write_text(json.dumps(snap_tasks(json.loads(cases.SNAP.file().read_text()))[:1]))
    with ExitStack() as stack:
        network = Network(stack)

        def start_daemon(name):
            daemon = stack.enter_context(serving(params, tmp_path / name))
            network.target = daemon.address
            return daemon

        def wait_for_job(name):
            wait_for(f"the job on {name}", lambda: '"parse"' in (tmp_path / name).read_text())

        first = start_daemon("first")
        processor = [BIN / "filprove", "processor", "snap_prove", "--server", network.address]
        producer = stack.enter_context(started(PRODUCER, tasks, *processor, stdout=subprocess.PIPE))
        wait_for_job("first")
        first.process.kill()
        second = start_daemon("second")
        wait_for_job("second")
        network.vanished.add(second.address)
        second.process.kill()
        start_daemon("third")
        wait_for_job("third")
        (outcome,) = json.loads(producer.communicate(timeout=1200)[0])
    assert reference_accepts(cases.SNAP.file(), bytes(outcome["Ok"]), params)
