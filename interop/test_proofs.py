"""Proofs and keys pass between filprove and the reference in both directions."""

from dataclasses import replace

import cases
import pytest
from cases import full
from harness import BIN, filprove, oracle, our_keys, reference_accepts, reference_keys, run


def prove(request, params, tmp_path, *options):
    out = tmp_path / "ours"
    filprove(
        "prove", "--request", request, "--out", out, "--params", params, "--dev-params", *options
    )
    return out.read_bytes()


# At 2 KiB, test_client.py proves SnapDeals and PoRep V1_1, and the next test synthetic PoRep.
@pytest.mark.parametrize(
    "sealed", cases.POST_2K + full(cases.POREP_V1, *cases.POREP_8M, *cases.POST_8M)
)
def test_the_reference_accepts_our_proof(sealed, tmp_path):
    params = our_keys(sealed.circuit)
    assert reference_accepts(sealed.file(), prove(sealed.file(), params, tmp_path), params)


def test_opening_only_the_challenged_nodes_gives_the_same_synthetic_c1():
    short = replace(cases.POREP_SYNTHETIC, options="--only-challenged")
    assert short.file().read_bytes() == cases.POREP_SYNTHETIC.file().read_bytes()


@pytest.mark.parametrize("sealed", [cases.WPOST, *full(cases.POREP_SYNTHETIC)])
def test_we_prove_with_a_key_of_the_reference(sealed, tmp_path):
    params = reference_keys(sealed.circuit)
    assert reference_accepts(sealed.file(), prove(sealed.file(), params, tmp_path), params)


def test_the_reference_proves_with_a_fresh_key_of_ours(tmp_path):
    request, proof = cases.WPOST.file(), tmp_path / "theirs"
    filprove("params", "generate", cases.WPOST.circuit, "--params", tmp_path)
    oracle("prove", request, "--params", tmp_path, "--out", proof)
    assert reference_accepts(request, proof.read_bytes(), tmp_path)
    filprove("verify", "--request", request, "--proof", proof, "--params", tmp_path, "--dev-params")


@pytest.mark.parametrize("sealed", [cases.WPOST, *full(cases.WINNING, cases.POREP)])
def test_fixed_r_and_s_give_the_same_bytes(sealed, tmp_path):
    params, theirs = our_keys(sealed.circuit), tmp_path / "theirs"
    oracle("prove", sealed.file(), "--params", params, "--out", theirs, "--fixed", 0, 13)
    # Our blinding with u = 1 is the textbook's with r = 0 and s = v.
    assert (
        run(BIN / "prove_fixed", sealed.file(), params, 1, 13).strip() == theirs.read_bytes().hex()
    )


def test_a_key_larger_than_the_memory_budget(tmp_path):
    request, params = cases.WINNING.file(), our_keys(cases.WINNING.circuit)
    proof = prove(request, params, tmp_path, "--memory-limit", "40MiB")  # the key has 45 MiB
    assert reference_accepts(request, proof, params)
