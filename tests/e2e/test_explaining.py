"""The command line explains itself: help, completion, the man page, config and doctor --full."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import PROGRAM, Daemon, command, flip_bit, refusal, result_of, run, using

ROOT = Path(__file__).parents[2]


def walk(*path):
    text = run("help", *path).stdout
    yield path, text
    listed = re.search(r"^COMMANDS:\n(.*?)(\n\n|\Z)", text, re.S | re.M)
    for name in re.findall(r"^  (\S+)", listed[1] if listed else "", re.M):
        yield from walk(*path, name)


@pytest.fixture(scope="module")
def helps():
    return dict(walk())


def flags_in(text):
    return set(re.findall(r"--[a-z][a-z-]*", "\n".join(re.findall(r"^ +-.{,30}", text, re.M))))


def test_every_help_has_an_example_with_flags_that_it_lists(helps):
    assert {("params", "fetch"), ("bench", "compare"), ("config",)} < set(helps)
    for path, text in helps.items():
        assert text == run(*path, "--help").stdout
        examples = re.findall(r"^  filprove (.*)", text.replace("\\\n", ""), re.M)
        assert examples, path
        for words in map(str.split, examples):
            assert tuple(words[: len(path)]) == path
            shown = max((known for known in helps if tuple(words[: len(known)]) == known), key=len)
            assert {word for word in words if word.startswith("--")} <= flags_in(helps[shown])


def test_flags_that_do_not_apply_are_hidden_but_accepted(helps):
    assert "--vram-limit" in flags_in(helps["prove",])
    assert not {"--vram-limit", "--params"} & flags_in(helps["circuit",])
    run("circuit", "wpost-2k", "--vram-limit", "1GiB", "--params", "/nowhere")


@pytest.mark.parametrize("line", ["prov --out x", "params fetsh 32GiB", "help params prov"])
def test_an_unknown_command_is_named(line):
    message = refusal(*line.split(), status=2)
    assert re.search("unknown command '(prov|fetsh)'", message)
    assert ("fetch" if "params" in line else "prove") in message


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("par", ["params"]),
        ("params f", ["fetch"]),
        ("params fetch 32", ["32GiB"]),
        ("params fetch --gat", ["--gateway"]),
        ("sample wpost-3", ["wpost-32g"]),
        ("check w", ["wpost", "winning"]),
        ("doctor --backend c", ["cuda", "cpu"]),
        ("prove --out w", []),
    ],
)
def test_completion(typed, offered):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _filprove "$1"'
    line = ["bash", "-c", script + '; echo "${COMPREPLY[@]}"', f"{ROOT}/packaging/completion.bash"]
    assert subprocess.check_output([*line, *command(*typed.split())], text=True).split() == offered


def test_the_man_page_has_every_command_and_flag(helps):
    page = subprocess.check_output(
        [sys.executable, ROOT / "scripts/manpage.py", PROGRAM], text=True
    )
    sections = dict(re.findall(r'^\.SS "(.*?)"\n(.*?)(?=^\.S[SH])', page, re.S | re.M))
    for path, text in helps.items():
        if path:
            items = "\n".join(re.findall(r"^\.B (.*)", sections[" ".join(path)], re.M))
            listed = set(re.findall(r"--[a-z-]+", items.replace(r"\-", "-")))
            assert listed == flags_in(text) - {"--help"}


def test_config_gives_each_value_with_its_source(tmp_path):
    file = tmp_path / "a.toml"
    file.write_text(f"""
        daemon = {{ listen = "unix://{tmp_path}/s", socket_mode = 0o600 }}
        gpus = {{ vram_limit = "9GiB", backend = "cuda", gpu_threads = 4 }}
        tuning = {{ window_h = 12 }}""")
    line = ["config", "-c", file, "--backend", "cpu", "--state", tmp_path]
    found = result_of(*line)
    assert found["values"]["gpus.vram_limit"] == {"value": "9GiB", "source": "file"}
    assert found["values"]["gpus.backend"] == {"value": "cpu", "source": "--backend"}
    assert found["values"]["daemon.drain_timeout"] == {"value": "30m", "source": "default"}
    assert found["values"]["daemon.socket_mode"]["value"] == "0600"
    assert "no-keys" in found["values"]["srs.param_cache"]["value"]
    assert ["gpu_threads" in warning for warning in found["warnings"]] == [True]

    printed = run(*line).stdout
    assert tomllib.loads(printed)["tuning"]["window_h"] == 12
    file.write_text(printed)
    again = result_of("config", "-c", file)["values"]
    assert {key: v["value"] for key, v in again.items()} == {
        key: v["value"] for key, v in found["values"].items()
    }


def test_config_refuses_a_malformed_or_missing_file(tmp_path):
    file = tmp_path / "a.toml"
    assert "does not exist" in refusal("config", "-c", file, status=2)
    file.write_text('[gpus]\nvram_limit = "much"')
    assert "line 2" in refusal("config", "-c", file, status=2)


def test_config_fails_where_serve_would(tmp_path):
    file = tmp_path / "a.toml"
    file.write_text(f'daemon.listen = "unix://{tmp_path}/s"\nsrs.preload = ["wpost-2k"]')
    found = result_of("config", "-c", file, status=1)
    assert not found["ok"]
    assert ["srs.preload" in error for error in found["errors"]] == [True]


def test_status_finds_the_daemon_in_the_configuration(daemon, tmp_path):
    file = tmp_path / "a.toml"
    file.write_text(f'[daemon]\nlisten = "{daemon.address}"')
    assert result_of("status", "-c", file)["total_proofs_failed"] == 0
    file.write_text(f'[daemon]\nlisten = "unix://{tmp_path}/none"')
    assert f"{tmp_path}/none" in refusal("status", "-c", file, status=3)


def full_checks(folder, status):
    config = folder.parent / "doctor.toml"
    config.write_text(f'[daemon]\nlisten = "unix://{folder.parent}/s"')
    found = result_of("doctor", "--full", "-c", config, *using(folder), status=status)
    return {check["check"]: check for check in found["checks"]}


def test_doctor_proves_with_each_key(own_keys):
    checks = full_checks(own_keys, 0)
    assert checks["digest"]["status"] == checks["proof"]["status"] == "ok"
    assert "wpost-2k" in checks["proof"]["detail"]


def test_doctor_finds_damage_that_only_reading_or_proving_shows(own_keys):
    (file,) = own_keys.glob("*.params")
    good = file.read_bytes()
    # Two points of H, which follows the verifying key and its own count.
    h = next(own_keys.glob("*.vk")).stat().st_size + 4
    file.write_bytes(good[:h] + good[h + 96 : h + 192] + good[h : h + 96] + good[h + 192 :])
    checks = full_checks(own_keys, 1)
    assert (checks["digest"]["status"], checks["proof"]["status"]) == ("ok", "fail")

    file.write_bytes(flip_bit(good, h + 50))
    checks = full_checks(own_keys, 1)
    assert checks["digest"]["status"] == "fail"
    assert "proof" not in checks


def test_doctor_without_a_key_says_how_to_get_one(tmp_path):
    (tmp_path / "empty").mkdir()
    assert "params fetch" in full_checks(tmp_path / "empty", 1)["key"]["fix"]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_reflection_describes_the_health_service(keys, tmp_path):
    symbol = b"grpc.health.v1.Health"
    # A ServerReflectionRequest with file_containing_symbol, in gRPC's framing.
    request = bytes([0, 0, 0, 0, len(symbol) + 2, 4 << 3 | 2, len(symbol)]) + symbol
    url = "http://localhost/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
    curl = ["curl", "-s", "--http2-prior-knowledge", "--noproxy", "*", "--data-binary", "@-", url]
    curl += ["-H", "content-type: application/grpc", "-H", "te: trailers"]
    with Daemon(tmp_path, "serve", *using(keys)):
        curl += ["--unix-socket", str(tmp_path / "d.sock")]
        answer = subprocess.run(curl, input=request, capture_output=True, timeout=60).stdout
    assert b"HealthCheckResponse" in answer


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
def test_an_old_cpu_gets_one_sentence_and_the_next_one_works(sample, tmp_path):
    def on(cpu):
        line = command("sample", "wpost-2k", "--out", tmp_path / "sample")
        result = subprocess.run(["qemu-x86_64", "-cpu", cpu, *line], capture_output=True, text=True)
        said = [line for line in result.stderr.splitlines() if not line.startswith("qemu")]
        return result.returncode, said

    for cpu in ["Haswell", "qemu64"]:
        status, (sentence,) = on(cpu)
        assert status == 3
        assert "ADX" in sentence
    assert on("Broadwell")[0] == 0
    assert json.loads((tmp_path / "sample").read_text()) == json.loads(sample().read_text())
