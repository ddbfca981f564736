"""Bad inputs and keys get an error that names the cause, and the daemon proves the next job."""

import json
import os
import shutil

import pytest
from support import Daemon, command, decode, encode, flip_bit, load, refusal, run, save, using


def with_c1(request, change):
    """The request with `change` applied to the bytes of the inner JSON."""
    envelope = json.loads(decode(request["vanilla_proof"]))
    envelope["Phase1Out"] = encode(change(decode(envelope["Phase1Out"])))
    return request | {"vanilla_proof": encode(json.dumps(envelope).encode())}


def without_seed(inner):
    return json.dumps({key: value for key, value in json.loads(inner).items() if key != "seed"})


def plus_one(request, field):
    return request | {field: int(request.get(field, 0)) + 1}


BAD_POREPS = {
    "truncated envelope": (
        lambda r: r | {"vanilla_proof": encode(decode(r["vanilla_proof"])[:-100])},
        "JSON",
    ),
    "truncated C1": (lambda r: with_c1(r, lambda inner: inner[:-100]), "JSON"),
    "malformed C1": (lambda r: with_c1(r, lambda inner: without_seed(inner).encode()), "seed"),
    "wrong miner": (lambda r: plus_one(r, "miner_id"), "miner"),
    "wrong sector": (lambda r: plus_one(r, "sector_number"), "sector"),
    "missing key": (lambda r: r, "key for porep-2k is missing"),
}


@pytest.mark.parametrize("case", BAD_POREPS)
def test_bad_porep(case, daemon, keys, sample, tmp_path):
    spoil, cause = BAD_POREPS[case]
    bad = save(tmp_path / "bad.json", spoil(load(sample("porep-2k"))))
    assert cause in refusal(*daemon.prove_command(bad))
    daemon.prove_and_verify(sample(), keys)


def test_corrupt_post_path(daemon, keys, sample, tmp_path):
    request = load(sample())
    entry = decode(request["vanilla_proofs"][1])
    # Past the sector id, comm_r, two counts, a tag, root, leaf and two more counts: a sibling.
    request["vanilla_proofs"][1] = encode(flip_bit(entry, 8 + 32 + 16 + 4 + 64 + 16))
    bad = save(tmp_path / "bad.json", request)
    sector = str(int.from_bytes(entry[:8], "little"))
    assert sector in refusal("check", "--request", bad)
    assert sector in refusal(*daemon.prove_command(bad))
    daemon.prove_and_verify(sample(), keys)


def test_check_of_one_sector_does_not_pad_it_to_a_partition(tmp_path):
    path = tmp_path / "one.json"
    run("sample", "wpost-32g", "--sectors", 1, "--out", path)
    # The witness of all 2,349 slots takes 4 GiB.
    arguments = command("check", "--request", path)
    _, status, usage = os.wait4(os.posix_spawn(arguments[0], arguments, os.environ), 0)
    assert status == 0
    assert usage.ru_maxrss * 1024 < 1 << 30
    request = load(path)
    entry = decode(request["vanilla_proofs"][0])
    request["vanilla_proofs"][0] = encode(flip_bit(entry, len(entry) - 64))
    assert "faulty sectors" in refusal("check", "--request", save(path, request))


def test_check_places_a_corrupt_porep_path(sample, tmp_path):
    def spoil(text):
        inner = json.loads(text)
        (partitions,) = inner["vanilla_proofs"].values()
        path = partitions[0][1]["comm_r_last_proof"]["data"]["Single"]["path"]["path"]
        path[0]["hashes"][0][0] ^= 1
        return json.dumps(inner).encode()

    bad = save(tmp_path / "bad.json", with_c1(load(sample("porep-2k")), spoil))
    cause = refusal("check", "--request", bad)
    assert "partition 0" in cause
    assert "challenge 1" in cause


@pytest.mark.parametrize("text", ["", "{", "[]", '{"proof_kind": "POREP_SEAL_COMMIT"}'])
def test_malformed_request_file(text, tmp_path):
    (tmp_path / "bad.json").write_text(text)
    assert run("check", "--request", tmp_path / "bad.json", status=1).stdout == ""


def test_bad_keys(keys, own_keys, sample, tmp_path):
    params = next(own_keys.glob("*.params"))
    good = params.read_bytes()
    # The verifying key has 868 bytes and 23 inputs; the number of points in H follows it.
    h_count = 868 + 96 * 23
    last, before_last = good[-192:], good[-384:-192]
    params.unlink()
    with Daemon(tmp_path, "serve", *using(own_keys)) as daemon:
        for contents, cause in [
            (good[: len(good) // 2], "short"),
            (flip_bit(good, h_count + 3), "circuit"),
            (flip_bit(good, len(good) // 2), "curve"),
            (good[:-384] + last + before_last, "corrupt"),
        ]:
            params.write_bytes(contents)
            message = refusal(*daemon.prove_command(sample()))
            assert cause in message
            assert params.name in message
            params.unlink()
        shutil.copy(keys / params.name, params)
        daemon.prove_and_verify(sample(), keys)
