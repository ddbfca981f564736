"""The Damocles processor's lines. interop/test_damocles.py has the proofs, which take minutes."""

import json
import subprocess

import pytest
from support import PATIENCE_SECONDS, Daemon, command, decode, eventually, load, refusal, using

PROVER_1000 = [0xE8, 0x07] + [0] * 30
C2 = {"c1out": {}, "prover_id": PROVER_1000, "sector_id": 1, "miner_id": 1000}


@pytest.fixture
def snap(sample):
    request = load(sample("snap-2k"))
    return {
        "registered_proof": "StackedDrg2KiBV1",
        "vannilla_proofs": [list(decode(entry)) for entry in request["vanilla_proofs"]],
        **{
            name: list(decode(request[name])) for name in ("comm_r_old", "comm_r_new", "comm_d_new")
        },
    }


def line(number, task):
    return json.dumps({"id": number, "task": task}).encode() + b"\n"


def errors_for(stage, address, lines):
    """By id. Every line must fail, and the processor must end with its input."""
    result = subprocess.run(
        command("processor", stage, "--server", address),
        input=b"".join(lines),
        capture_output=True,
        timeout=PATIENCE_SECONDS,
    )
    assert result.returncode == 0, result.stderr
    ready, *rest = result.stdout.decode().splitlines()
    assert ready == f"{stage} processor ready"
    answers = [json.loads(text) for text in rest]
    assert all(answer["output"] is None for answer in answers)
    errors = {answer["id"]: answer["err_msg"] for answer in answers}
    assert len(errors) == len(answers)
    return errors


def assert_causes(errors, causes):
    assert errors.keys() == causes.keys()
    for number, cause in causes.items():
        assert cause in errors[number]


def test_every_line_with_an_id_gets_an_answer_that_names_the_cause(daemon):
    lines = [
        b"\xef\xbb\xbf" + line(1, {**C2, "miner_id": 1001}).replace(b"\n", b"\r\n"),
        b"\n",
        b"no id here\n",
        line(2, C2)[:-20] + b"\n",
        line(3, {**C2, "sector_id": -1}),
        line(4, []),
        b'{"id": 5, "task": "\xff"}\n',
        b'{"task": {"id": 99}, "id": 6}\n',
        b'{"id": 7, "task": ' + b"[" * 100_000 + b"]" * 100_000 + b"}\n",
        line(2**64 - 1, C2).rstrip(),
    ]
    causes = {
        1: "prover_id is not that of miner 1001",
        2: "request is not valid JSON",
        3: "request.task.sector_id is not a whole number",
        4: "request.task is not a JSON object",
        5: "UTF-8",
        6: "request.task has no key miner_id",
        7: "request.task is not a JSON object",
        2**64 - 1: "the C1 must have either Phase1Out",
    }
    assert_causes(errors_for("c2", daemon.address, lines), causes)


def test_a_line_past_the_limit_fails_alone(daemon):
    lines = [b'{"task": "', b"x" * (256 << 20), b'", "id": 1}\n', line(2, {})]
    causes = {1: "past the limit of 256 MiB", 2: "has no key miner_id"}
    assert_causes(errors_for("c2", daemon.address, lines), causes)


def test_the_daemons_verdict_is_passed_on(daemon, snap):
    tasks = {
        1: {**snap, "vannilla_proofs": [snap["vannilla_proofs"][0][:100]]},
        2: {**snap, "comm_r_old": [256] * 32},
        3: {**snap, "registered_proof": "StackedDrg3KiBV1"},
        4: snap,
    }
    causes = {1: "partition 0", 2: "0 to 255", 3: "is not a proof type", 4: "snap-2k"}
    lines = [line(number, task) for number, task in tasks.items()]
    assert_causes(errors_for("snap_prove", daemon.address, lines), causes)


@pytest.fixture
def waiting(tmp_path, snap):
    """A processor with three requests open, for a daemon in `tmp_path` that is not running."""
    log = tmp_path / "processor.log"
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            command("processor", "snap_prove", "--server", f"unix://{tmp_path}/d.sock"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as process,
    ):
        try:
            assert process.stdin and process.stdout
            assert process.stdout.readline() == b"snap_prove processor ready\n"
            for number in range(3):
                process.stdin.write(line(number, {**snap, "comm_d_new": [0]}))
            process.stdin.flush()
            eventually(lambda: log.read_text().count("waiting for the daemon") >= 3)
            yield process
        finally:
            process.kill()


def test_requests_wait_for_the_daemon(waiting, tmp_path, keys):
    with Daemon(tmp_path, "serve", *using(keys)):
        answers = [json.loads(waiting.stdout.readline()) for _ in range(3)]
    assert sorted(answer["id"] for answer in answers) == [0, 1, 2]
    assert all("comm_d_new has 1 bytes" in answer["err_msg"] for answer in answers)


def test_it_ends_when_its_parent_has_gone(waiting):
    waiting.stdout.close()
    waiting.stdin.close()
    assert waiting.wait(PATIENCE_SECONDS) == 3


def test_other_stages_are_refused():
    assert "choose pc2, c2, snap_encode" in refusal("processor", "pc1", status=2)
