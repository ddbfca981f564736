"""Lotus's own client drives the worker from a stand-in miner; the reference accepts the proofs."""

import base64
import json

import cases
import pytest
from harness import Sealed, oracle, our_keys, reference_accepts, wait_for
from lotus_miner import PATHS, PROVING_SECONDS, mining, records, working

ALL_TASKS = 'tasks = ["c2", "pr2", "window_post", "winning_post"]\n'


def fields(sealed):
    return json.loads(sealed.file().read_text())


def sector_numbers(sealed):
    entries = map(base64.b64decode, fields(sealed)["vanillaProofs"])
    return [int.from_bytes(entry[:8], "little") for entry in entries]


def link_key(circuit, folder):
    vk = our_keys(circuit) / oracle("key-name", circuit).strip()
    for file in (vk, vk.with_suffix(".params")):
        (folder / file.name).symlink_to(file)


def open_calls(tmp_path):
    return list((tmp_path / "daemon.state/lotus").iterdir())


@pytest.fixture
def keys(tmp_path):
    """An empty key folder."""
    (tmp_path / "keys").mkdir()
    return tmp_path / "keys"


@pytest.fixture
def miner(tmp_path):
    with mining(tmp_path / "miner") as started:
        yield started


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A miner, and a worker for all tasks that has the keys of PoSt."""
    folder = tmp_path_factory.mktemp("lotus")
    (folder / "keys").mkdir()
    for circuit in ("wpost-2k", "winning-2k"):
        link_key(circuit, folder / "keys")
    settings = ALL_TASKS + 'read_timeout = "3s"\nstorage_timeout = "1s"\nmax_concurrent = 5'
    with (
        mining(folder / "miner") as miner,
        working(miner, folder / "keys", folder / "daemon", settings) as worker,
    ):
        yield miner, worker


@pytest.mark.parametrize(("task", "sealed"), [("c2", cases.POREP), ("pr2", cases.SNAP)])
def test_a_proof_waits_for_its_key_and_outlives_miner_and_daemon(
    task, sealed, miner, keys, tmp_path
):
    request = fields(sealed)
    with working(miner, keys, tmp_path / "daemon.1") as worker:
        call = miner.call(worker, task, request)["result"]
        assert call["Sector"] == {"Miner": 1000, "Number": int(request["sectorNumber"])}
        assert sealed.circuit in worker.logged("a Lotus call is held")["reason"]
        miner.kill()
        link_key(sealed.circuit, keys)
        worker.logged("a result waits for the miner", PROVING_SECONDS)
    assert not records(miner.log, event="returned")

    with (
        mining(tmp_path / "second", miner.address) as second,
        working(second, keys, tmp_path / "daemon.2"),
    ):
        (returned,) = second.events("returned")
        (registered,) = second.events("registered")
        wait_for("the call's file to go", lambda: not open_calls(tmp_path))
    assert (returned["task"], returned["call"], returned["error"]) == (task, call, None)
    assert reference_accepts(sealed.file(), base64.b64decode(returned["proof"]), keys)
    assert registered["limits"] == {task.upper(): 3}


def test_bad_input_fails_its_own_call_with_the_cause(pair):
    miner, worker = pair
    c2, pr2 = fields(cases.POREP), fields(cases.SNAP)
    for task, request, cause in [
        ("c2", {**c2, "sectorNumber": "12345"}, "wrong miner or sector"),
        ("pr2", {**pr2, "vanillaProofs": ["AAAA"]}, "partition 0"),
    ]:
        call = miner.call(worker, task, request)["result"]
        (returned,) = miner.events("returned", call=call)
        assert (returned["proof"], returned["error"]["Code"]) == (None, 0)
        assert cause in returned["error"]["Message"]


def test_a_running_daemons_calls_are_left_to_it(miner, keys, tmp_path):
    adopted = "an earlier daemon left a Lotus call open"
    with working(miner, keys, tmp_path / "daemon.1") as first:
        miner.call(first, "pr2", fields(cases.SNAP))
        with working(miner, keys, tmp_path / "daemon.2") as second:
            second.logged("not registered with the miner")
            assert not records(second.log, message=adopted)
            first.daemon.process.kill()
            assert second.logged(adopted)["resumes"]
    assert not records(miner.log, event="returned")


def test_it_registers_again_when_the_miner_restarts(miner, keys, tmp_path):
    link_key("wpost-2k", keys)
    with working(miner, keys, tmp_path / "daemon", 'tasks = ["window_post"]') as worker:
        (before,) = miner.events("registered")
        miner.kill()
        worker.logged("cannot use the miner")
        with mining(tmp_path / "second", miner.address) as second:
            (after,) = second.events("registered")
    assert after["limits"] == before["limits"]
    assert after["session"] != before["session"]


def test_each_kind_of_post_is_a_worker_of_its_own(pair):
    miner, worker = pair
    by_url = {one["url"].partition("?")[0]: one for one in miner.events("registered", 2)}
    window, winning = (by_url[f"http://{worker.address}{path}"] for path in PATHS.values())
    assert (window["limits"], winning["limits"]) == ({"WDP": 5}, {"WNP": 0})
    assert window["session"] != winning["session"]
    assert window["ignores_resources"]
    assert "no usable key for c2 or pr2" in miner.call(worker, "session")["error"]


@pytest.mark.parametrize("sealed", [cases.WPOST, Sealed("wpost", 5, "--partition-index 1")])
def test_window_post_past_urls_that_misbehave(sealed, pair):
    miner, worker = pair
    storage = [["hangs", "works"], ["fails", "floods", "mistakes", "works"]]
    result = miner.call(worker, "window_post", fields(sealed), Storage=storage)["result"]
    assert (result["Skipped"], result["PoStProofs"]["PoStProof"]) == ([], sealed.proof_type)
    proof = base64.b64decode(result["PoStProofs"]["ProofBytes"])
    assert reference_accepts(sealed.file(), proof, our_keys("wpost-2k"))


def test_winning_post(pair):
    miner, worker = pair
    request = fields(cases.WINNING)
    (result,) = miner.call(worker, "winning_post", request, Storage=[["hangs", "works"]])["result"]
    proof = base64.b64decode(result["ProofBytes"])
    assert reference_accepts(cases.WINNING.file(), proof, our_keys("winning-2k"))
    for behaviour, cause in [("fails", "cannot read it"), ("rots", "faulty sectors")]:
        error = miner.call(worker, "winning_post", request, Storage=[[behaviour]])["error"]
        assert cause in error
        assert "secret-of" not in error


@pytest.mark.parametrize(
    ("storage", "skipped"),
    [
        *(([["works"], [way]], [1]) for way in ("hangs", "fails", "floods", "mistakes", "rots")),
        ([[], ["works"]], [0]),
        ([["rots"], ["rots"]], [0, 1]),
    ],
)
def test_unreadable_and_faulty_sectors_are_skipped(storage, skipped, pair):
    miner, worker = pair
    result = miner.call(worker, "window_post", fields(cases.WPOST), Storage=storage)["result"]
    numbers = sector_numbers(cases.WPOST)
    assert result["Skipped"] == [{"Miner": 1000, "Number": numbers[i]} for i in skipped]
    assert result["PoStProofs"]["ProofBytes"] is None


def test_a_winning_post_waits_for_slow_storage(miner, keys, tmp_path):
    link_key("winning-2k", keys)
    with working(miner, keys, tmp_path / "daemon", 'tasks = ["winning_post"]') as worker:
        answer = miner.call(worker, "winning_post", fields(cases.WINNING), Storage=[["dawdles"]])
    assert answer["result"][0]["ProofBytes"]


def test_a_drain_stops_sealing_but_not_post(miner, keys, tmp_path):
    link_key("wpost-2k", keys)
    link_key("snap-2k", keys)
    settings = 'tasks = ["pr2", "window_post"]\nread_timeout = "1h"\n[daemon]\ndrain_timeout = "1h"'
    with working(miner, keys, tmp_path / "daemon", settings) as worker:
        by_task = {next(iter(one["limits"])): one for one in miner.events("registered", 2)}
        miner.send(worker, "window_post", fields(cases.WPOST), Storage=[["hangs"], ["works"]])
        miner.events("hanging")
        worker.daemon.process.terminate()
        miner.events("disabled", session=by_task["PR2"]["session"])
        assert miner.call(worker, "tasks")["result"] == {}
        window = by_task["WDP"]
        assert miner.call(worker, "session", URL=window["url"])["result"] == window["session"]
        # The miner's hanging up ends its WindowPoSt, and so the drain.
        assert worker.daemon.process.poll() is None
        miner.kill()
        assert worker.daemon.process.wait(120) == 0


def test_a_wrong_token_is_turned_away(pair):
    miner, worker = pair
    assert "401" in miner.call(worker, "pr2", fields(cases.SNAP), Token="secret-of-nobody")["error"]
