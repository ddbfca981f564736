"""Input as people have it gives the same result as the clean form."""

import base64
import json

import pytest
from support import Daemon, decode, encode, load, refusal, result_of, run, using

BOM = "\ufeff"


def reordered(value):
    if isinstance(value, dict):
        return {key: reordered(value[key]) for key in reversed(value)}
    return [reordered(item) for item in value] if isinstance(value, list) else value


def from_an_editor(value):
    return BOM + json.dumps(value, indent=1).replace("\n", "\r\n") + "\r\n"


def wrapped(envelope, inner):
    return envelope | {"Phase1Out": encode(inner.encode())}


C1_SPELLINGS = {
    "Curio": lambda envelope, inner: json.dumps(envelope, separators=(",", ":")),
    "lotus-bench": lambda envelope, inner: json.dumps(envelope, indent=2),
    "bare": lambda envelope, inner: json.dumps(inner),
    "bare, edited": lambda envelope, inner: from_an_editor(reordered(inner) | {"note": [1]}),
    "envelope, edited": lambda envelope, inner: from_an_editor(
        {"Note": {}} | reordered(wrapped(envelope, json.dumps(reordered(inner), indent=1)))
    ),
}


@pytest.fixture(scope="module")
def porep(sample):
    request = load(sample("porep-2k", 3))
    envelope = json.loads(decode(request["vanilla_proof"]))
    return request, envelope, json.loads(decode(envelope["Phase1Out"]))


@pytest.mark.parametrize(
    ("spelling", "prefix"), list(zip(C1_SPELLINGS, ["", "f0", "t0", "", "f0"], strict=True))
)
def test_c1_and_miner(spelling, prefix, porep, tmp_path):
    request, envelope, inner = porep
    (tmp_path / "c1").write_bytes(C1_SPELLINGS[spelling](envelope, inner).encode())
    flags = ["--miner", f"{prefix}{request['miner_id']}"]
    if spelling.startswith("bare"):
        flags += ["--sector", f"0{request['sector_number']}"]
    found = result_of("check", "porep", "--input", tmp_path / "c1", *flags)
    assert found == {"circuit": "porep-2k", "valid": True, "partitions": 1}


def test_what_a_c1_leaves_open_or_contradicts(porep, tmp_path):
    request, envelope, inner = porep
    check = ["check", "porep", "--input", tmp_path / "c1"]
    miner = ["--miner", request["miner_id"]]
    (tmp_path / "c1").write_text(json.dumps(inner))
    assert "--sector" in refusal(*check, *miner, status=2)
    assert "--miner" in refusal(*check, "--miner", "f1abc", status=2)
    (tmp_path / "c1").write_text(json.dumps(envelope))
    assert "sector" in refusal(*check, *miner, "--sector", envelope["SectorNum"] + 1).lower()
    assert "--proof-type" in refusal(*check, *miner, "--proof-type", 8)


def test_a_file_given_to_the_other_flag(porep, sample, tmp_path):
    (tmp_path / "c1").write_text(json.dumps(porep[1]))
    assert "after porep --input" in refusal("check", "--request", tmp_path / "c1")
    assert "after --request" in refusal("check", "porep", "--input", sample())


@pytest.mark.parametrize("name", ["wpost-2KiB", "WPoSt-2 kib"])
def test_sizes_in_circuit_names(name):
    assert result_of("circuit", name) == result_of("circuit", "wpost-2k")


def input_files(request, folder):
    paths = [folder / f"vanilla-{i}" for i in range(len(request["vanilla_proofs"]))]
    for path, entry in zip(paths, request["vanilla_proofs"], strict=True):
        path.write_bytes(decode(entry))
    return ["--proof-type", request.get("registered_proof", 0), "--input", *paths]


def cid(commitment, sealed):
    """CIDv1 with the codec and multihash numbers of the multicodec table, as varints."""
    head = bytes.fromhex("01 82e203 81e802 20" if sealed else "01 81e203 9220 20")
    return "b" + base64.b32encode(head + commitment).decode().lower().rstrip("=")


def test_commitments_as_hex_and_as_cids(sample, tmp_path):
    request = load(sample("snap-2k"))
    old, new, data = (decode(request[name]) for name in ["comm_r_old", "comm_r_new", "comm_d_new"])
    job = ["check", "snap", *input_files(request, tmp_path)]

    def flags(*texts):
        return ["--comm-r-old", texts[0], "--comm-r-new", texts[1], "--comm-d-new", texts[2]]

    run(*job, *flags(old.hex(), "0x" + new.hex().upper(), data.hex()))
    run(*job, *flags(cid(old, True), cid(new, True), cid(data, False)))
    assert "--comm-d-new" in refusal(*job, *flags(old.hex(), new.hex(), cid(data, True)), status=2)
    refusal(*job, *flags(new.hex(), old.hex(), data.hex()))


def test_post_from_flags_and_from_an_edited_request(keys, sample, proof, tmp_path):
    request = load(sample())
    verify = ["verify", "--proof", proof, *using(keys)]
    randomness = decode(request["randomness"]).hex()
    run(*verify, "wpost", "--randomness", randomness, *input_files(request, tmp_path))
    request["proofKind"] = request.pop("proof_kind")
    (tmp_path / "edited").write_bytes(from_an_editor(reordered(request)).encode())
    run(*verify, "--request", tmp_path / "edited")


@pytest.mark.parametrize("size", ["2GiB", "2 gib"])
def test_sizes_and_a_cuzk_file_as_editors_save_it(size, keys, tmp_path):
    lines = ["# ours", "[srs]", f'param_cache = "{keys}"', "[memory]", f'total_budget="{size}"']
    (tmp_path / "cuzk.toml").write_bytes((BOM + "\r\n".join(lines)).encode())
    no_verb = ["-c", tmp_path / "cuzk.toml", "--log-level", "info", "--backend", "cpu"]
    with Daemon(tmp_path, *no_verb) as daemon:
        status = daemon.get("/status")
    assert status["memory"]["total_bytes"] == 2 * 2**30
    with Daemon(tmp_path, "serve", "--memory-limit", size, *using(keys)) as daemon:
        assert daemon.get("/status")["memory"]["total_bytes"] == 2 * 2**30
    assert result_of("params", "list", "-c", tmp_path / "cuzk.toml")["folder"] == str(keys)
