"""A real Lotus seals, upgrades and proves sectors with filprove, and its chain takes the proofs.

The tests are the steps of one chain's life, and run in this order: ./run miners.
"""

import base64
import json
from contextlib import ExitStack

import pytest
from harness import BIN, filprove, our_keys
from lotus_chain import ACTOR, EPOCHS_IN_DEADLINE, Chain, members

GENESIS_SECTORS = 6  # in three deadlines
NEW_SECTOR = GENESIS_SECTORS
DISPUTE_WINDOW_POST = 24


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    keys = our_keys("porep-2k", "snap-2k", "wpost-2k", "winning-2k")
    with ExitStack() as stack:
        chain = Chain(stack, tmp_path_factory.mktemp("chain"), keys, GENESIS_SECTORS)
        chain.start_daemon()
        yield chain


def faults(chain):
    return members(chain.node("StateMinerFaults", ACTOR, None))


def assert_only_the_true_proof_is_taken(chain, message_cid, refusal):
    """Plays the message again, just before its block: as it was, and with one bit changed."""
    found = chain.node("StateSearchMsg", None, message_cid, -1, True)
    assert found["Receipt"]["ExitCode"] == 0
    place = found["TipSet"]
    for _ in range(2):
        place = chain.node("ChainGetTipSet", place)["Blocks"][0]["Parents"]
    message = chain.node("ChainGetMessage", message_cid)
    assert chain.node("StateCall", message, place)["MsgRct"]["ExitCode"] == 0
    params = bytearray(base64.b64decode(message["Params"]))
    # CBOR's head of 192 bytes, and then the sign of the point A, which leaves it on the curve.
    params[params.rindex(b"\x58\xc0", 0, -192) + 2] ^= 0x20
    spoiled = chain.node(
        "StateCall", message | {"Params": base64.b64encode(params).decode()}, place
    )
    assert spoiled["MsgRct"]["ExitCode"] != 0
    assert refusal in spoiled["Error"]


def test_lotus_and_doctor_see_the_worker(chain):
    sessions = {
        record["worker"]: record["session"]
        for record in chain.daemon.records("registered with the miner")
    }
    assert sessions["sealing"] in chain.command("lotus-miner", "sealing", "workers")
    assert chain.command("lotus-miner", "proving", "workers").count("Worker ") == 2
    token = chain.api_info.removeprefix("MINER_API_INFO=").partition(":")[0]
    worker = {"WORKER_API_INFO": f"{token}:http://{chain.worker_address}"}
    assert "Task types: C2 PR2" in chain.command("lotus-worker", "info", **worker)
    chain.command("lotus-worker", "wait-quiet", **worker)

    config = chain.folder / "doctor.toml"
    listen = f'[daemon]\nlisten = "{chain.rpc_address}"'
    config.write_text((chain.folder / "filprove.toml").read_text() + listen)
    report = filprove("doctor", "-c", config, "--params", chain.keys, "--dev-params")
    assert "storage paths that answer: 1" in report
    assert report.count(" is registered") == 3


def test_a_window_post_is_taken_across_a_handover(chain):
    index, first_epoch, _ = chain.next_deadline()
    old = chain.daemon
    chain.open_deadline(first_epoch)
    chain.start_daemon("--replace")
    chain.land_window_post(index)
    assert old.process.wait(120) == 0
    assert faults(chain) == []


def test_storage_that_is_away_for_a_while_costs_no_sector(chain):
    index, first_epoch, _ = chain.next_deadline()
    chain.storage.is_down = True
    chain.open_deadline(first_epoch)
    log = chain.folder / "miner.log"
    chain.wait("the miner's error", lambda: "Aborted window post" in log.read_text())
    assert "unreadable: 2 of 2 sectors" in log.read_text()
    assert not chain.has_window_post()
    chain.storage.is_down = False
    chain.mine()
    chain.land_window_post(index)
    assert faults(chain) == []


def test_only_a_damaged_sector_is_skipped(chain):
    index, first_epoch, sectors = chain.next_deadline()
    assert len(sectors) == 2
    (replica,) = (chain.folder / "genesis-sectors/sealed").glob(f"*-{sectors[1]}")
    sound = replica.read_bytes()
    replica.write_bytes(bytes(len(sound)))
    chain.open_deadline(first_epoch)
    chain.land_window_post(index)
    replica.write_bytes(sound)
    assert faults(chain) == [sectors[1]]


def test_a_sector_is_sealed_though_the_daemon_and_the_miner_are_killed(chain):
    builder = f"{BIN}/filprove processor lotus-pc2 --server {chain.rpc_address}"
    chain.miner("AddTreeBuilder", builder, path="/test")
    assert chain.miner("PledgeSector")["Number"] == NEW_SECTOR
    chain.wait("the sector", lambda: NEW_SECTOR in chain.miner("SectorsList"))
    chain.advance_sector(NEW_SECTOR, "Committing")
    chain.wait_for_log(f'"lotus-c2-{ACTOR}-{NEW_SECTOR}"')
    chain.daemon.process.kill()
    chain.daemon.process.wait()
    assert not chain.proved("lotus-c2")
    chain.start_daemon()
    chain.wait_for_log("an earlier daemon left a Lotus call open")
    chain.miner_process.kill()
    chain.miner_process.wait()
    chain.start_miner()
    chain.wait_for_log("registered with the miner", 6)

    sector = chain.advance_sector(NEW_SECTOR, "Proving")
    assert "Failed" not in json.dumps(sector["Log"]), "no attempt may be spent"
    assert chain.node("StateSectorGetInfo", ACTOR, NEW_SECTOR, None)["SealedCID"] == sector["CommR"]
    assert len(chain.proved("pc2")) == len(chain.proved("lotus-c2")) == 1
    assert_only_the_true_proof_is_taken(chain, sector["CommitMsg"], "proof")


def test_the_new_sector_gains_power(chain):
    index, first_epoch, sectors = chain.next_deadline()
    assert NEW_SECTOR in sectors
    chain.open_deadline(first_epoch)
    chain.land_window_post(index)
    chain.mine(first_epoch + EPOCHS_IN_DEADLINE - chain.height())
    chain.mine()
    active = chain.node("StateMinerActiveSectors", ACTOR, None)
    assert NEW_SECTOR in [sector["SectorNumber"] for sector in active]


def test_the_sector_is_upgraded_across_a_handover(chain):
    chain.miner("SectorMarkForUpgrade", NEW_SECTOR, True)
    chain.advance_sector(NEW_SECTOR, "Available")
    assert chain.miner("AddPiece", path="/test") == NEW_SECTOR
    chain.wait_for_log(f'"lotus-pr2-{ACTOR}-{NEW_SECTOR}"')
    old = chain.daemon
    chain.start_daemon("--replace")

    sector = chain.advance_sector(NEW_SECTOR, "UpdateActivating")
    assert old.process.wait(120) == 0
    assert "Failed" not in json.dumps(sector["Log"]), "no attempt may be spent"
    assert chain.node("StateSectorGetInfo", ACTOR, NEW_SECTOR, None)["SectorKeyCID"]
    assert len(chain.proved("lotus-pr2")) == 1
    assert_only_the_true_proof_is_taken(chain, sector["ReplicaUpdateMessage"], "no valid updates")

    # The miner verifies what it computes here, now from the updated replica.
    index = chain.node("StateSectorPartition", ACTOR, NEW_SECTOR, None)["Deadline"]
    (post,) = chain.miner("ComputeWindowPoSt", index, None)
    assert members(post["Partitions"][0]["Skipped"]) == []


def test_every_window_post_stands_a_dispute(chain):
    """Only a dispute makes the chain verify a WindowPoSt."""
    owner = chain.node("StateMinerInfo", ACTOR, None)["Owner"]
    for sector in (0, 2, 4, NEW_SECTOR):
        index = chain.node("StateSectorPartition", ACTOR, sector, None)["Deadline"]
        assert index < 24  # which CBOR writes in one byte
        params = base64.b64encode(bytes([0x82, index, 0])).decode()
        message = {"From": owner, "To": ACTOR, "Method": DISPUTE_WINDOW_POST, "Params": params}
        assert "failed to dispute valid post" in chain.node("StateCall", message, None)["Error"]


def test_filprove_made_every_post(chain):
    blocks = 0
    head = chain.node("ChainHead")
    while head["Height"] > 0:
        blocks += 1
        head = chain.node("ChainGetTipSet", head["Blocks"][0]["Parents"])
    chain.wait("the history", lambda: len(chain.proved("lotus-winning_post")) >= blocks)
    assert len(chain.proved("lotus-window_post")) >= 5
    assert "run at lotus-miner" not in (chain.folder / "miner.log").read_text()


def test_a_block_with_one_bit_changed_is_refused(chain):
    """This comes last, since Lotus will not let the miner build on the same block again."""
    height = chain.height()
    chain.wait("a round to be won", lambda: chain.miner("Mine", 0, True, path="/test"))
    log = chain.folder / "miner.log"
    chain.wait("the refusal", lambda: "winning post was invalid" in log.read_text())
    assert chain.height() == height
