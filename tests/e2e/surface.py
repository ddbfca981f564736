"""The names on which other programs rely: flags, JSON fields, metrics and the gRPC service.

record_release.py saves those of a release.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from support import Daemon, eventually, refusal, result_of, run, using

COMMANDS = [
    *["", "serve", "prove", "verify", "check", "circuit", "sample", "status", "doctor"],
    *["params list", "params check", "params generate", "params derive"],
    *["bench", "bench compare", "bench ablate"],
    *["params fetch", "jobs", "jobs show", "jobs export", "jobs compare", "config"],
    *["processor c2", "processor snap_prove"],
]

Surface = dict[str, list[str]]


def fields(value: object, path: str = "") -> Iterator[str]:
    """Each field's path and type, as in `keys[].tier: str`. A null has only its path."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from fields(inner, f"{path}.{name}".lstrip("."))
    elif isinstance(value, list):
        for inner in value:
            yield from fields(inner, path + "[]")
    # Which phases have spans, which one moved most and what changed depends on the run.
    if path and not re.search(r"phases\.|cause$|changes\[\]", path):
        yield path
        if value is not None:
            kind = type(value).__name__
            yield f"{path}: {'number' if kind in {'int', 'float'} else kind}"


def flags() -> Surface:
    flag = re.compile(r"(?<![\w-])--?[a-zA-Z][a-z-]*")
    found = {}
    for command in COMMANDS:
        lines = run(*command.split(), "--help").stdout.splitlines()
        declared = (line[:36] for line in lines if line.lstrip().startswith("-"))
        found[f"flags of {command or 'filprove'}"] = flag.findall(" ".join(declared))
    return found


def service(proto: Path) -> Surface:
    members, scope = [], []
    for line in proto.read_text().splitlines():
        text = " ".join(line.partition("//")[0].split())
        if text.endswith("{"):
            scope.append(text.split()[1])
        elif text == "}":
            scope.pop()
        elif text:
            members.append(f"{'.'.join(scope)}: {text}")
    return {"gRPC": members}


def results(keys: Path, request: Path, folder: Path) -> dict[str, object]:
    job = ["--request", request, *using(keys)]
    measure = ["wpost-2k", "--warmup", 0, *using(keys)]
    report = folder / "report.json"
    report.write_text(run("bench", *measure, "--runs", 1, "--json").stdout)
    return {
        "prove": result_of("prove", *job, "--out", folder / "proof"),
        "verify": result_of("verify", *job, "--proof", folder / "proof"),
        "check": result_of("check", *job),
        "circuit": result_of("circuit", "wpost-2k", "--digest"),
        "sample": result_of("sample", "wpost-2k", "--out", folder / "sample.json"),
        "params list": result_of("params", "list", *using(keys)),
        "params check": result_of("params", "check", *using(keys)),
        "config": result_of("config", "-c", "/dev/null", "-l", "127.0.0.1:0", *using(keys)),
        "doctor": result_of("doctor", *using(keys)),
        "bench": json.loads(report.read_text()),
        "bench compare": result_of("bench", "compare", report, report),
        "bench ablate": result_of("bench", "ablate", *measure, "--rounds", 1, "--set", "threads=2"),
    }


def served(keys: Path, request: Path, folder: Path) -> tuple[dict[str, object], list[str]]:
    bad = folder / "bad.json"
    bad.write_text('{"proof_kind": "WINDOW_POST_PARTITION"}')
    with Daemon(folder, "serve", *using(keys)) as daemon:
        run(*daemon.prove_command(request))
        refusal(*daemon.prove_command(bad))
        run(*daemon.prove_command(request, "--id", "last"))
        eventually(lambda: daemon.fetch("/job?id=last")[0] == 200)
        routes = ["/status", "/timeline", "/trace", "/jobs", "/trend"]
        routes += ["/job?id=last", "/job/trace?id=last"]
        found = {path: daemon.get(path) for path in routes}
        assert [daemon.fetch(path)[0] for path in ["/", "/health", "/ready"]] == [200] * 3
        state = ["--state", folder / "state"]
        found["jobs"] = result_of("jobs", *state)
        found["jobs show"] = result_of("jobs", "show", "last", *state)
        found["status"] = result_of("status", "--server", daemon.address)
        logged = {record["message"]: record for record in daemon.log()}
        for message in ["listening", "job done", "job failed"]:
            found[f"log record '{message}'"] = logged[message]
        status, text = daemon.fetch("/metrics")
        assert status == 200
    metrics = []
    for name, labels in re.findall(r"^(\w+)(\S*) ", text, re.MULTILINE):
        metrics += [name, *(f"{name}{{{label}}}" for label in re.findall(r'(\w+)="', labels))]
    return dict(found), metrics


def surface(keys: Path, request: Path, proto: Path, folder: Path) -> Surface:
    """`keys` holds a development key for wpost-2k, and `request` is a sample of it."""
    documents, metrics = served(keys, request, folder)
    documents |= results(keys, request, folder)
    found = flags() | service(proto) | {"metrics": metrics}
    found |= {f"JSON of {name}": list(fields(value)) for name, value in documents.items()}
    return {name: sorted(set(names)) for name, names in found.items()}
