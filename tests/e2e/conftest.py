import functools
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
import support

pytest.register_assert_rewrite("support", "browser")
from browser import DESKTOP, Browser  # noqa: E402
from lotus import Miner  # noqa: E402
from support import Daemon, run, using  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RUST_LOG", raising=False)
        patch.delenv("CACHE_DIRECTORY", raising=False)
        patch.setenv("FIL_PROOFS_PARAMETER_CACHE", str(tmp_path_factory.mktemp("no-keys")))
        patch.setenv("STATE_DIRECTORY", str(tmp_path_factory.mktemp("state")))
        # doctor must not ask this host's systemd about a filprove that is installed here.
        programs = tmp_path_factory.mktemp("bin")
        (programs / "systemctl").symlink_to(str(shutil.which("false")))
        patch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
        yield


@pytest.fixture(scope="session")
def keys(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with a development key for wpost-2k, the cheapest circuit. Not to be changed."""
    folder = tmp_path_factory.mktemp("keys")
    run("params", "generate", "wpost-2k", *using(folder))
    return folder


@pytest.fixture
def own_keys(keys: Path, tmp_path: Path) -> Path:
    return shutil.copytree(keys, tmp_path / "keys")


@pytest.fixture(scope="session")
def sample(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Path]:
    folder = tmp_path_factory.mktemp("samples")

    @functools.cache
    def make(circuit: str = "wpost-2k", seed: int = 0) -> Path:
        path = folder / f"{circuit}-{seed}.json"
        run("sample", circuit, "--seed", seed, "--out", path)
        return path

    return make


@pytest.fixture(scope="session")
def proof(keys: Path, sample: Callable[..., Path]) -> Path:
    """Of sample(), under `keys`."""
    path = sample().with_suffix(".proof")
    run("prove", "--request", sample(), "--out", path, *using(keys))
    return path


@pytest.fixture(scope="module")
def daemon(keys: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Daemon]:
    with Daemon(tmp_path_factory.mktemp("d"), "serve", *using(keys)) as started:
        yield started


@pytest.fixture
def miner() -> Iterator[Miner]:
    with Miner() as started:
        yield started


@pytest.fixture
def emulated(keys: Path, monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """The flags for two emulated cards of 8 GiB. Another program holds 2 GiB of the second, and
    SIGUSR1 breaks the first."""
    program = Path(support.PROGRAM).with_name("filprove_emulated")
    monkeypatch.setattr(support, "PROGRAM", str(program))
    return ["--params", str(keys), "--dev-params", "--backend", "cuda"]


@pytest.fixture
def page(tmp_path: Path) -> Iterator[Browser]:
    """Afterwards: no text became markup, no script failed, and only the loopback was asked."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium")
    with Browser(chromium, tmp_path / "profile") as browser:
        browser.use_screen(*DESKTOP)
        yield browser
        assert browser.each("main img, main script") == []
        assert browser.evaluate("document.title").endswith("· filprove")
    assert not [event for event in browser.events if event["method"] == "Runtime.exceptionThrown"]
    sent = [e["params"] for e in browser.events if e["method"] == "Network.requestWillBeSent"]
    assert sent
    for each in sent:
        assert each["request"]["url"].startswith(("http://127.0.0.1:", "data:", "blob:"))
