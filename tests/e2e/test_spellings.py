"""Input as people have it gives the same result as the clean form."""

import base64
import gzip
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


def verify_post(request, keys, proof, *flags):
    randomness = decode(request["randomness"]).hex()
    return ["verify", "wpost", "--proof", proof, *using(keys), "--randomness", randomness, *flags]


def test_vanilla_files_of_cuzk_bench(keys, sample, proof, tmp_path):
    request = load(sample())
    first, second = request["vanilla_proofs"]
    for texts in [
        [json.dumps([first, second])],
        [from_an_editor([first, second]).replace("/", "\\/")],
        [json.dumps(first), base64.encodebytes(decode(second)).decode()],
    ]:
        paths = [tmp_path / str(i) for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        run(*verify_post(request, keys, proof, "--proof-type", 10, "--input", *paths))


def test_a_file_of_another_format_is_called_that(keys, sample, proof, tmp_path):
    request = load(sample())
    entries = request["vanilla_proofs"]
    file = tmp_path / "input"
    for contents, called in {
        b"": "empty",
        b"[]": "empty JSON array",
        b"<html>Not Found</html>": "text that starts with '<html>",
        proof.read_bytes(): "binary data of another format",
        sample().read_bytes(): "after --request",
        gzip.compress(decode(entries[0])): "compressed",
        json.dumps(entries).encode()[:-9]: "truncated JSON",
        json.dumps(entries).encode("utf-16"): "UTF-16",
        json.dumps([entries[0], "aGVsbG8="]).encode(): "entry 1",
        decode(load(sample("snap-2k"))["vanilla_proofs"][0]): "of SnapDeals",
    }.items():
        file.write_bytes(contents)
        message = refusal(*verify_post(request, keys, proof, "--proof-type", 10, "--input", file))
        assert called in message
        assert "faulty" not in message
    file.write_bytes((1).to_bytes(8, "little") + decode(entries[0])[8:])
    assert "not a JSON object" in refusal("check", "porep", "--input", file)


def test_proof_types_by_name(keys, sample, proof, porep, tmp_path):
    request = load(sample())
    verify = verify_post(request, keys, proof, *input_files(request, tmp_path)[2:], "--proof-type")
    for name in [
        "StackedDrgWindow2KiBV1_2",
        "RegisteredPoStProof_StackedDrgWindow2KiBV1_1",
        "2kib",
    ]:
        run(*verify, name)
    refusal(*verify, "StackedDrgWindow2KiBV1")
    assert "StackedDrgWindow32GiBV1_2" in refusal(*verify, "StackedDrgWinning2KiBV1", status=2)

    request, envelope, inner = porep
    (tmp_path / "c1").write_text(json.dumps(envelope))
    check = ["check", "porep", "--input", tmp_path / "c1", "--miner", request["miner_id"]]
    run(*check, "--proof-type", inner["registered_proof"])
    assert "is 13" in refusal(*check, "--proof-type", "StackedDrg32GiBV1_1_Feat_SyntheticPoRep")
