"""The status page in a real browser, while proofs run."""

import shutil
import subprocess

import pytest
from browser import Browser
from support import DEVICE_PHASES, command, eventually, refusal

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = '"><img src=x onerror="document.title=1"><script>document.title=2</script>'


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_the_page_follows_a_daemon(daemon, sample, tmp_path):
    assert CHROMIUM
    origin = f"http://{daemon.http}/"
    clients: list[subprocess.Popen[bytes]] = []

    def shows_a_running_job():
        if not clients or clients[-1].poll() is not None:
            job = daemon.prove_command(sample(), "--id", HOSTILE)
            clients.append(subprocess.Popen(command(*job), stdout=subprocess.DEVNULL))
        return HOSTILE in page.each("#queue .id")

    with Browser(CHROMIUM, tmp_path) as page:
        page.call("Page.navigate", url=origin)
        eventually(lambda: page.each("#state") == ["serving"])
        assert page.each("#timeline .span") == []
        eventually(lambda: any("idle" in gap for gap in page.each("#timeline .gap")))

        eventually(shows_a_running_job)
        assert [client.wait() for client in clients] == [0] * len(clients)
        refusal(*daemon.prove_command(sample("winning-2k"), "--id", HOSTILE + "!"))
        eventually(lambda: HOSTILE + "!" in page.each("#failures .id"))
        assert "key for winning-2k is missing" in page.each("#failures")[0]
        assert page.each("#counters b")[1:3] == [str(len(clients)), "1"]
        assert page.each("#keys td")[:2] == ["wpost-2k", "hot"]
        assert "kept for PoSt" in page.each("#memory")[0]

        titles = page.each("#timeline .span", "title")
        assert any(title.startswith("msm_h") and HOSTILE in title for title in titles)
        assert page.each("main img, main script") == []
        assert page.evaluate("document.title") == "filprove"

        download = "fetch(document.querySelector('a[download]').href).then((r) => r.json())"
        assert {event["name"] for event in page.evaluate(download)["traceEvents"]} >= DEVICE_PHASES

        daemon.kill()
        eventually(lambda: page.each("#state") == ["unreachable"])

    assert not [event for event in page.events if event["method"] == "Runtime.exceptionThrown"]
    sent = [e["params"] for e in page.events if e["method"] == "Network.requestWillBeSent"]
    assert sent
    assert all(each["request"]["url"].startswith((origin, "data:")) for each in sent)
