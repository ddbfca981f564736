"""Three daemons behind a real HAProxy, with the configuration that we ship."""

import base64
import json
import signal
import subprocess
from pathlib import Path

import pytest
from cases import full
from harness import BIN, filprove, our_keys, reference_accepts, run, started, wait_for
from pool import curio, junk_sealing, pooled, sealing_slot_taken

# Under these a proof takes many seconds.
SLOWLY = "tuning = {window_h = 2, window_g1 = 2, threads = 1}"


@pytest.fixture
def pool(tmp_path):
    with pooled(tmp_path) as running:
        yield running


@pytest.fixture
def post(tmp_path):
    filprove("sample", "wpost-2k", "--out", tmp_path / "post.json")
    return tmp_path / "post.json"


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


def test_sealing_that_waits_holds_up_no_post_on_its_connection(post, tmp_path):
    with pooled(tmp_path, "queue.max_sealing_jobs = 1", hosts=1) as pool:
        [daemon] = pool.daemons.values()
        with curio(pool.address, tmp_path, attempts=1) as client:
            with sealing_slot_taken(daemon, tmp_path):
                # A 32 GiB PoRep has 51 MB.
                client.send(junk_sealing(tmp_path, 55_000_000))
                wait_for("the call to wait", lambda: daemon.records("call waits"))
                client.send(post)
                [outcome] = wait_for("the PoSt", client.outcomes, 60)
                assert outcome["file"] == str(post) and outcome["proof"]
            wait_for("the sealing call", lambda: len(client.outcomes()) == 2)
            assert client.outcomes()[1]["failures"][0].startswith("FAILED")


def test_hanging_up_cancels_the_job(post, tmp_path):
    with pooled(tmp_path, SLOWLY, hosts=1) as pool:
        [daemon] = pool.daemons.values()
        with curio(pool.address, tmp_path) as client:
            client.send(post)
            wait_for("the job", lambda: daemon.get("/status")["queue"])
        wait_for("the job to end", lambda: not daemon.get("/status")["queue"])
        assert wait_for("its record", lambda: daemon.records("job cancelled"), 10)


def test_the_post_of_a_frozen_host_moves_to_another(post, tmp_path):
    with pooled(tmp_path, hosts=2) as pool, curio(pool.address, tmp_path) as client:
        pool.admin("set server filprove/gpu2 state drain")
        pool.daemons["gpu1"].process.send_signal(signal.SIGSTOP)
        client.send(post)
        wait_for("the call", lambda: int(pool.stat("gpu1", "scur")))
        pool.admin("set server filprove/gpu2 state ready")
        [outcome] = wait_for("the PoSt", client.outcomes, 60)
        assert outcome["proof"] and pool.daemons["gpu2"].records("job done")


def test_a_host_that_is_not_ready_gets_no_new_call_and_keeps_those_it_has(post, tmp_path):
    with pooled(tmp_path, SLOWLY, hosts=1) as pool, curio(pool.address, tmp_path, 1) as client:
        [daemon] = pool.daemons.values()
        client.send(post)
        wait_for("the job", lambda: daemon.get("/status")["queue"])
        daemon.process.terminate()
        wait_for("HAProxy to stop sending", lambda: pool.stat("gpu1", "status") == "NOLB")
        client.send(post)
        [refused] = wait_for("the refusal", client.outcomes)
        assert "503" in refused["failures"][0]
        assert (pool.stat("gpu1", "scur"), pool.stat("gpu1", "chkfail")) == ("1", "0")
