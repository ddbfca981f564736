"""The Lotus worker's sealing calls and its HTTP, against a stand-in miner.

There is no PoRep key here, so a good call is held. `./run interop` and `./run miners` prove them.
"""

import http.client
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest
from lotus import MINER_TOKEN, WORKER_TOKEN, Miner, call, configure, post, rpc, working
from support import decode, eventually, load, refusal, run, using

HELD = "a Lotus call is held"
ADOPTED = "an earlier daemon left a Lotus call open"
RESTARTED = 101
SECTOR = {"ID": {"Miner": 1000, "Number": 1}, "ProofType": 5}


@pytest.fixture(scope="module")
def pair(keys, tmp_path_factory):
    with (
        Miner() as miner,
        working(configure(tmp_path_factory.mktemp("lotus"), miner), keys) as worker,
    ):
        yield miner, worker


@pytest.fixture(scope="module")
def c2(sample):
    """The body of a good SealCommit2."""
    request = load(sample("porep-2k", 3))
    sector = {"Miner": int(request["miner_id"]), "Number": int(request["sector_number"])}
    c1 = json.loads(decode(request["vanilla_proof"]))["Phase1Out"]
    return rpc("SealCommit2", {"ID": sector, "ProofType": int(request["registered_proof"])}, c1)


def begin_upload(worker, start, length):
    connection = http.client.HTTPConnection(urlsplit(worker.url).netloc, timeout=60)
    headers = {"Authorization": f"Bearer {MINER_TOKEN}", "Content-Length": str(length)}
    connection.request("POST", "/rpc/v0", start, headers)
    return closing(connection)


def successor(old, miner, keys):
    config = configure(old.folder / "new", miner, f'listen = "{urlsplit(old.url).netloc}"')
    return working(config, keys, "--replace", "--state", old.folder / "state", address=old.address)


def call_files(worker):
    return sorted(path.suffix for path in (worker.folder / "state/lotus").iterdir())


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (rpc("SealCommit2", SECTOR), "has 1 items instead of 2"),
        (rpc("SealCommit2", SECTOR | {"ProofType": 99}, ""), "params[0].ProofType"),
        (rpc("SealCommit2", SECTOR, "e30=")[:-5], "is not valid JSON"),
        (rpc("SealCommit2", SECTOR, "e30="), "registered_proof"),
        (rpc("ProveReplicaUpdate2", SECTOR, *[{"/": "x"}] * 3, []), "params[1]"),
    ],
    ids=range(5),
)
def test_a_bad_sealing_call_gets_a_call_id_and_then_its_cause(body, cause, pair):
    miner, worker = pair
    status, answer = post(worker.url, body)
    assert (status, answer["id"], answer["result"]["Sector"]) == (200, 7, SECTOR["ID"])
    proof, error = miner.result_of(answer["result"])
    assert (proof, error["Code"]) == (None, 0)
    assert cause in error["Message"]


def test_other_malformed_calls_get_errors_of_json_rpc(pair):
    _, worker = pair
    for body, code, cause in [
        (rpc("Version")[:-5], -32700, "is not valid JSON"),
        (b'{"id": 7}', -32600, "has no key method"),
        (rpc("SealPreCommit1"), -32601, "no method 'Filecoin.SealPreCommit1'"),
        (rpc("GenerateWindowPoSt"), -32601, "no method"),
        (rpc("SealCommit2", 0, 0), -32602, "does not begin with a sector's ID"),
    ]:
        status, answer = post(worker.url, body)
        assert (status, answer["id"], answer["error"]["code"]) == (400, 7, code)
        assert cause in answer["error"]["message"]
    assert post(worker.url + "/other", rpc("Version"))[0] == 404


@pytest.mark.parametrize("token", ["", "secret-of-nobody", "secret-of-a-reader"])
def test_a_wrong_token_is_turned_away(token, pair):
    status, answer = post(pair[1].url, rpc("Version"), token)
    assert status == 401
    assert "token" in answer["error"]["message"]
    assert "secret-of" not in answer["error"]["message"]


def test_a_body_past_the_limit_is_refused_without_being_read(pair, c2):
    miner, worker = pair
    with begin_upload(worker, b"", 10**10) as connection:
        response = connection.getresponse()
        assert response.status == 413
        assert "past the limit of 100 MiB" in json.load(response)["error"]["message"]
    with begin_upload(worker, c2[:2000], 10**10) as connection:
        _, error = miner.result_of(json.load(connection.getresponse())["result"])
        assert "past the limit of 100 MiB" in error["Message"]


def test_long_headers(pair):
    _, worker = pair
    assert post(worker.url, rpc("Version"), Note="x" * 9000)[1]["result"] == 0x010700
    with closing(http.client.HTTPConnection(urlsplit(worker.url).netloc, timeout=60)) as connection:
        connection.request("POST", "/rpc/v0", b"", {f"N{i}": "x" * 1000 for i in range(40)})
        response = connection.getresponse()
        assert (response.status, bool(response.read())) == (431, True)


def test_stalled_uploads_hold_no_thread_and_no_heartbeat(miner, keys, c2, tmp_path):
    with working(configure(tmp_path, miner), keys) as worker, ExitStack() as stack:
        assert "result" in call(worker.url, "Version")
        threads = f"/proc/{worker.process.pid}/task"
        before = len(os.listdir(threads))
        address = urlsplit(worker.url)
        for _ in range(256):
            stack.enter_context(begin_upload(worker, c2[:2000], len(c2)))
            stack.enter_context(socket.create_connection((address.hostname, address.port)))
        assert "result" in call(worker.url, "Enabled")
        assert len(os.listdir(threads)) < before + 32


def test_a_miner_that_cannot_check_tokens_costs_no_call(miner, keys, tmp_path):
    body = rpc("SealCommit2", SECTOR, "")
    with working(configure(tmp_path, miner), keys) as worker, ThreadPoolExecutor() as pool:
        miner.silent = {"AuthVerify"}
        first = pool.submit(post, worker.url, body)
        with pytest.raises(TimeoutError):
            first.result(timeout=2)
        miner.silent = set()
        assert "result" in first.result()[1]
        miner.silent = {"AuthVerify"}
        assert "result" in post(worker.url, body)[1]


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_the_next_daemon_goes_on_with_a_call(ending, miner, keys, c2, tmp_path):
    config = configure(tmp_path, miner, "[queue]\nmax_sealing_jobs = 1")
    with working(config, keys) as first, ThreadPoolExecutor() as pool:
        for _ in range(3):
            assert "result" in post(first.url, c2)[1]
        assert "porep-2k" in first.logged(HELD)["reason"]
        quiet = pool.submit(call, first.url, "WaitQuiet")
        with pytest.raises(TimeoutError):
            quiet.result(timeout=0.3)
        getattr(first.process, ending)()
        first.process.wait(60)
    with working(config, keys) as second:
        eventually(lambda: [one["message"] for one in second.log()].count(HELD) == 3)
        assert call_files(second).count(".call") == 3
    assert not miner.returned


def test_a_request_that_two_daemons_died_of_fails_as_a_restart(miner, keys, c2, tmp_path):
    config = configure(tmp_path, miner)
    with working(config, keys) as first:
        call_id = post(first.url, c2)[1]["result"]
    (request,) = (tmp_path / "state/lotus").glob("*.request")
    request.rename(request.with_suffix(".retry"))
    with working(config, keys) as second:
        assert miner.result_of(call_id)[1]["Code"] == RESTARTED
        assert call(second.url, "WaitQuiet")["result"] is None
        assert not call_files(second)


def test_an_upload_that_outlasts_the_daemon_gets_its_call_id(miner, keys, c2, tmp_path):
    config = configure(tmp_path, miner, '[daemon]\ndrain_timeout = "1s"')
    with working(config, keys) as worker, begin_upload(worker, c2[:2000], len(c2)) as connection:
        eventually(lambda: worker.get("/status")["memory"]["used_bytes"])
        worker.process.terminate()
        worker.logged("draining")
        worker.process.terminate()
        call_id = json.load(connection.getresponse())["result"]
        assert miner.result_of(call_id)[1]["Code"] == RESTARTED


def test_calls_that_are_open_at_a_handover_are_served(miner, keys, c2, tmp_path):
    with working(configure(tmp_path, miner), keys) as old:
        post(old.url, c2)
        old.logged(HELD)
        with begin_upload(old, c2[:2000], len(c2)) as upload, successor(old, miner, keys) as new:
            assert new.logged(ADOPTED)["resumes"]
            with pytest.raises(subprocess.TimeoutExpired):
                old.process.wait(4)
            upload.send(c2[2000:])
            assert "result" in json.load(upload.getresponse())
            assert old.process.wait(60) == 0
            eventually(lambda: [one["message"] for one in new.log()].count(HELD) == 2)
    assert not miner.returned


def test_a_result_that_has_no_file_keeps_its_daemon_until_delivered(miner, keys, tmp_path):
    with working(configure(tmp_path, miner), keys) as old:
        folder = tmp_path / "state/lotus"
        folder.rmdir()
        folder.touch()
        miner.silent = {"ReturnSealCommit2"}
        call_id = call(old.url, "SealCommit2", SECTOR, "")["result"]
        old.logged("a result waits for the miner")
        folder.unlink()
        with successor(old, miner, keys):
            with pytest.raises(subprocess.TimeoutExpired):
                old.process.wait(4)
            miner.silent = set()
            assert miner.result_of(call_id)[1]
            assert old.process.wait(60) == 0


def test_a_daemon_adopts_only_its_own_miners_calls(miner, keys, tmp_path):
    state = tmp_path / "state"
    (state / "lotus").mkdir(parents=True)
    for number in (1000, 1001):
        line = json.dumps({"format": 1, "task": "c2", "miner": number, "sector": 7})
        (state / f"lotus/{number}.call").write_text(line + "\n")
    with working(configure(tmp_path, miner), keys) as worker:
        miner.result_of({"Sector": {"Miner": 1000, "Number": 7}, "ID": "1000"})
        call(worker.url, "WaitQuiet")
        assert (len(miner.returned), call_files(worker)) == (1, [".call"])


@pytest.mark.parametrize(
    "spelling",
    ['"{}"', "'{}'", "MINER_API_INFO={}\r", 'export MINER_API_INFO="{}"', "{}/", "{}/rpc/v0"],
)
def test_api_info_as_it_is_pasted(spelling, pair, keys, tmp_path):
    (tmp_path / "toml").write_text('[lotus]\nlisten = "127.0.0.1:0"\ntasks = ["C2", "PR2", "WDP"]')
    given = spelling.format(f"{WORKER_TOKEN}:{pair[0].url}")
    with working(tmp_path / "toml", keys, env=os.environ | {"MINER_API_INFO": given}) as worker:
        assert worker.logged("registered with the miner")["worker"] == "window_post"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("/ip4/127.0.0.1/tcp/2345/http", "it has no token"),
        ("http://127.0.0.1:2345", "it has no token"),
        ("secret-of-mine", "no address"),
        ("secret-of-mine:https://127.0.0.1:2345", "TLS"),
        ("FULLNODE_API_INFO=secret-of-mine:/ip4/127.0.0.1/tcp/1234/http", "full node's"),
    ],
)
def test_wrong_api_info_is_refused_with_its_cause(given, cause, keys, tmp_path, monkeypatch):
    (tmp_path / "toml").write_text('[lotus]\nlisten = "127.0.0.1:0"')
    monkeypatch.setenv("MINER_API_INFO", given)
    flags = [
        "-c",
        tmp_path / "toml",
        "-l",
        f"unix://{tmp_path}/sock",
        "--status-listen",
        "127.0.0.1:0",
    ]
    message = refusal("serve", *flags, *using(keys), status=2)
    assert ("MINER_API_INFO" in message, cause in message) == (True, True)
    assert "secret-of" not in message


def test_config_hides_the_token(pair):
    shown = run("config", "--config", pair[1].folder / "filprove.toml").stdout
    assert 'miner_api_info = "(hidden)"' in shown
    assert "secret-of" not in shown
