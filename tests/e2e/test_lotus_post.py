"""The Lotus worker's sessions and its PoSt, against a stand-in miner."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from lotus import WINDOW_TASK, Miner, call, configure, sector_number, working
from support import decode, eventually, load, result_of, run, using

WINDOW = 'tasks = ["window_post"]\n'


@pytest.fixture(scope="module")
def pair(keys, tmp_path_factory):
    """A miner and its worker, which gives up on storage soon."""
    with Miner() as miner:
        settings = WINDOW + 'read_timeout = "1s"\nstorage_timeout = "1s"'
        with working(configure(tmp_path_factory.mktemp("lotus"), miner, settings), keys) as worker:
            miner.registered()
            yield miner, worker


@pytest.fixture
def window_post(sample, keys, tmp_path):
    """Gives "proved" for a proof that verifies, the indices of skipped sectors, or the error."""
    request = load(sample())
    numbers = [sector_number(decode(one)) for one in request["vanilla_proofs"]]

    def ask(miner, params):
        answer = call(miner.registered().url, "GenerateWindowPoSt", *params)
        if "error" in answer:
            return answer["error"]["message"]
        if skipped := answer["result"]["Skipped"]:
            assert answer["result"]["PoStProofs"]["ProofBytes"] is None
            return [numbers.index(sector["Number"]) for sector in skipped]
        (tmp_path / "proof").write_bytes(decode(answer["result"]["PoStProofs"]["ProofBytes"]))
        run("verify", "--request", sample(), "--proof", tmp_path / "proof", *using(keys))
        return "proved"

    return ask


def link_of(worker):
    return worker.get("/status")["links"][0]


def unready(worker, cause):
    eventually(lambda: cause in (link_of(worker)["problem"] or ""))
    status, text = worker.fetch("/ready")
    assert (status, cause in text) == (503, True)


def doctor_says(config, keys, worker, status):
    config.write_text(f'{config.read_text()}\n[daemon]\nlisten = "{worker.address}"')
    report = result_of("doctor", "-c", config, *using(keys), status=status)
    assert "secret-of" not in json.dumps(report)
    return json.dumps(report)


@pytest.mark.parametrize(
    ("ways", "outcome"),
    [
        ([["hangs", "works"], ["fails", "rots", "works"]], "proved"),
        ([["works"], ["fails"]], [1]),
        ([["rots"], ["works"]], [0]),
        ([["rots", "rots"], ["works"]], [0]),
        ([["works"], ["hangs"]], [1]),
        ([[], ["works"]], [0]),
    ],
)
def test_only_a_sector_without_a_good_copy_is_skipped(ways, outcome, pair, sample, window_post):
    miner, _ = pair
    assert window_post(miner, miner.store(load(sample()), *ways)) == outcome


def test_a_path_may_have_any_number_of_urls(pair, sample, window_post):
    miner, worker = pair
    params = miner.store(load(sample()), ["works"], ["works"])
    for paths in miner.paths.values():
        paths["works 0"][:0] = [f"{miner.url}/fails/{i}" for i in range(70)]
    assert window_post(miner, params) == "proved"
    state = worker.folder / "state"
    job = eventually(lambda: result_of("jobs", "--state", state)["jobs"])[0]
    assert (job["caller"], job["sectors"]) == ("lotus 127.0.0.1", sorted(miner.paths))


def test_a_host_that_hangs_is_given_up_for_all_its_paths(pair, sample, window_post):
    miner, _ = pair
    with socket.create_server(("127.0.0.1", 0), backlog=512) as host:
        paths = [f"http://127.0.0.1:{host.getsockname()[1]}/{i}" for i in range(36)]
        assert window_post(miner, miner.store(load(sample()), [*paths, "works"], paths)) == [1]
        host.setblocking(False)
        reads = 0
        with pytest.raises(BlockingIOError):
            while True:
                with host.accept()[0] as connection:
                    reads += b"SectorNumber" in connection.recv(4096)
    assert 2 <= reads <= 4


def test_storage_that_is_away_skips_nothing(miner, keys, sample, window_post, tmp_path):
    params = miner.store(load(sample()), ["one"], ["other"])
    miner.silent = {"one", "other"}
    config = configure(tmp_path, miner, WINDOW)
    with working(config, keys) as worker, ThreadPoolExecutor() as pool:
        unready(worker, "none of the miner's storage answers")
        assert not miner.registrations, "the miner must go on proving by itself"
        assert "none of the miner's storage" in doctor_says(config, keys, worker, 3)
        miner.silent = {"other"}
        miner.registered()
        eventually(lambda: link_of(worker)["silent_storage"] == [f"{miner.url}/other"])

        miner.silent = {"one", "other"}
        assert "unreadable: 2 of 2 sectors" in window_post(miner, params)
        miner.silent = {"other"}
        answer = pool.submit(window_post, miner, params)
        worker.logged("a WindowPoSt waits for storage")
        miner.silent = set()
        assert answer.result() == "proved"


def test_a_loopback_url_is_tried_on_the_miners_host(keys, sample, window_post, tmp_path):
    with Miner("127.0.0.2") as miner, socket.socket() as closed:
        closed.bind(("127.0.0.1", miner.port))
        default = [f"http://127.0.0.1:{miner.port}/remote"]
        params = miner.store(load(sample()), default, default)
        with working(configure(tmp_path, miner, WINDOW), keys):
            assert window_post(miner, params) == "proved"


def test_nothing_is_offered_for_another_sector_size(keys, tmp_path):
    with Miner(sector_size=8 << 20) as miner:
        config = configure(tmp_path, miner, WINDOW)
        with working(config, keys) as worker:
            unready(worker, "no usable key for window_post with the miner's sectors of 8 MiB")
            assert "window_post is not offered" in doctor_says(config, keys, worker, 3)
            assert not miner.registrations


def test_health_follows_the_miner(miner, keys, tmp_path):
    stale = configure(tmp_path / "stale", miner, WINDOW, token="secret-of-yesterday")
    with working(stale, keys) as worker:
        unready(worker, "does not accept the token")
        assert "does not accept the token" in doctor_says(stale, keys, worker, 3)
    config = configure(tmp_path, miner, WINDOW)
    with working(config, keys) as worker:
        eventually(lambda: worker.fetch("/ready")[0] == 200)
        link = link_of(worker)
        assert (link["name"], link["registered"]) == ("lotus window_post", True)
        assert link["last_call_secs_ago"] is not None
        assert "lotus window_post is registered" in doctor_says(config, keys, worker, 0)
        miner.silent = {"Session"}
        unready(worker, "no answer from")


def test_the_miner_never_gets_a_post_session_twice(miner, keys, tmp_path):
    with working(configure(tmp_path, miner, WINDOW), keys):
        first = miner.registered()
        miner.session = "the miner has restarted"
        second = miner.registered(2)
        eventually(lambda: first.is_closed)
        # Only a new registration wakes a WindowPoSt that waits for a worker.
        call(second.url, "SetEnabled", False)
        eventually(lambda: False in second.heartbeats)
        call(second.url, "SetEnabled", True)
        third = miner.registered(3)
    assert len({first.session, second.session, third.session}) == 3
    assert third.tasks == [WINDOW_TASK]


def test_a_post_session_answers_through_a_handover_and_a_drain(miner, keys, sample, tmp_path):
    with working(configure(tmp_path / "old", miner, WINDOW), keys) as old:
        first = miner.registered()
        settings = f'{WINDOW}listen = "{old.logged("listening")["lotus"]}"'
        config = configure(tmp_path / "new", miner, settings)
        with (
            working(config, keys, "--replace", address=old.address) as new,
            ThreadPoolExecutor() as pool,
        ):
            assert old.process.wait(60) == 0
            eventually(lambda: first.is_closed)
            assert all(first.heartbeats)

            second = eventually(lambda: [one for one in miner.registrations if not one.is_closed])[
                0
            ]
            miner.silent = {"other"}
            params = miner.store(load(sample()), ["one"], ["other"])
            answer = pool.submit(call, second.url, "GenerateWindowPoSt", *params)
            new.logged("a WindowPoSt waits for storage")
            assert all(second.heartbeats)
            new.process.terminate()
            new.logged("draining")
            miner.silent = set()
            assert answer.result()["result"]["PoStProofs"]["ProofBytes"]
            assert new.process.wait(60) == 0


def test_a_miner_that_has_only_ipv6_is_served(keys, tmp_path):
    try:
        miner = Miner("::1")
    except OSError:
        pytest.skip("this host has no IPv6")
    with miner, working(configure(tmp_path, miner, WINDOW + 'listen = "0.0.0.0:0"'), keys):
        assert miner.registered().url.startswith("http://[::1]:")


def test_the_worker_has_the_name_that_it_is_given(miner, keys, tmp_path):
    environment = os.environ | {"LOTUS_WORKER_NAME": "gpu 7"}
    config = configure(tmp_path, miner, 'tasks = ["WindowPoSt"]')
    with working(config, keys, env=environment) as worker:
        assert miner.registered().info["Hostname"] == "gpu 7"
        assert call(worker.url, "ProcessSession")["result"] == miner.registered().session
