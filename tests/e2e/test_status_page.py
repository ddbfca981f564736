"""The status page in a real browser, on a desktop and on a phone.

With $FILPROVE_SCREENSHOTS naming a folder, the tests leave pictures there.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from browser import Browser
from support import DEVICE_PHASES, PROGRAM, Daemon, command, eventually, refusal, run, using

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = '"><img src=x onerror="document.title=1"><script>document.title=2</script>'
DESKTOP = (1280, 900, False)
PHONE = (390, 844, True)

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")


@pytest.fixture
def page(tmp_path):
    assert CHROMIUM
    with Browser(CHROMIUM, tmp_path / "profile") as browser:
        browser.use_screen(*DESKTOP)
        yield browser
        assert browser.each("main img, main script") == []
        assert browser.evaluate("document.title") == "filprove"
    assert not [event for event in browser.events if event["method"] == "Runtime.exceptionThrown"]
    sent = [e["params"] for e in browser.events if e["method"] == "Network.requestWillBeSent"]
    assert sent
    for each in sent:
        origin = f"http://{urlsplit(each['documentURL']).netloc}/"
        assert each["request"]["url"].startswith((origin, "data:"))


@pytest.fixture(scope="module")
def veteran(keys, sample, tmp_path_factory):
    """A daemon with six days of made-up history, one proof of its own and one failure."""
    folder = tmp_path_factory.mktemp("veteran")
    subprocess.run([Path(PROGRAM).with_name("fill_history"), folder / "state", "1500"], check=True)
    with Daemon(folder, "serve", *using(keys)) as daemon:
        run(*daemon.prove_command(sample(), "--id", HOSTILE))
        refusal(*daemon.prove_command(sample("winning-2k"), "--id", "no key"))
        yield daemon


def visit(page, daemon, view=""):
    page.call("Page.navigate", url=f"http://{daemon.http}/{view}")
    eventually(lambda: page.each("#counters b"))


def text(page, selector):
    return " ".join(page.each(selector))


def wait_for(page, selector, words):
    eventually(lambda: words in text(page, selector))


def wait_for_redraws(page):
    uptimes: set[str] = set()

    def has_seen_three():
        uptimes.add(text(page, "#about"))
        return len(uptimes) >= 3

    eventually(has_seen_three)


def show_ten_minutes(page):
    page.evaluate("document.getElementById('window').value = 600000")
    wait_for(page, "#timeline .axis", "10m")


def look(page, name):
    """Nothing may reach past the edge of the screen or of its panel."""
    if folder := os.environ.get("FILPROVE_SCREENSHOTS"):
        page.screenshot(Path(folder) / f"{name}.png")
    assert not any(page.each("html, section", "scrollWidth > node.clientWidth"))
    assert page.evaluate("innerWidth") in (DESKTOP[0], PHONE[0])


def test_the_page_follows_a_daemon(page, daemon, sample):
    clients: list[subprocess.Popen[bytes]] = []

    def shows_a_running_job():
        if not clients or clients[-1].poll() is not None:
            job = daemon.prove_command(sample(), "--id", HOSTILE)
            clients.append(subprocess.Popen(command(*job), stdout=subprocess.DEVNULL))
        return HOSTILE in page.each("#queue .id")

    visit(page, daemon)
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
    assert any(title.startswith("queue") for title in titles)

    download = "fetch(document.querySelector('a[download]').href).then((r) => r.json())"
    assert {event["name"] for event in page.evaluate(download)["traceEvents"]} >= DEVICE_PHASES

    daemon.kill()
    eventually(lambda: page.each("#state") == ["unreachable"])
    assert "Last seen 20" in text(page, "#alerts")


def test_a_redraw_keeps_selection_focus_and_scroll(page, veteran, sample):
    visit(page, veteran)
    wait_for(page, "#latest", "no key")
    page.evaluate("""
        for (const place of ["#latest", "#failures"]) document.querySelector(`${place} a`).focus();
        getSelection().selectAllChildren(document.querySelector("#latest a"));
        scrollTo(0, 120);""")
    state = "[getSelection().toString(), document.activeElement.textContent]"
    wait_for_redraws(page)
    assert page.evaluate(state) == ["no key", "no key"] and page.evaluate("scrollY") == 120

    refusal(*veteran.prove_command(sample("winning-2k"), "--id", "a row above"))
    wait_for(page, "#latest", "a row above")
    wait_for(page, "#failures", "a row above")
    assert page.evaluate(state) == ["no key", "no key"]


def test_pause_holds_only_the_timeline_and_never_mixes_daemons(page, keys, sample, tmp_path):
    def jobs_drawn():
        return set(page.each("#timeline .span", "dataset.job"))

    with Daemon(tmp_path, "serve", *using(keys)) as first:
        visit(page, first)
        show_ten_minutes(page)
        refusal(*first.prove_command(sample("winning-2k"), "--id", "first"))
        eventually(lambda: jobs_drawn() == {"first"})
        page.click("#pause")
        wait_for(page, "#pause", "Resume")
    wait_for(page, "#state", "unreachable")
    with Daemon(tmp_path, "serve", "--status-listen", first.http, *using(keys)) as second:
        refusal(*second.prove_command(sample("winning-2k"), "--id", "second"))
        wait_for(page, "#failures", "second")
        assert page.each("#state") == ["serving"] and jobs_drawn() == {"first"}
        page.click("#pause")
        eventually(lambda: jobs_drawn() == {"second"})


def test_by_keyboard_on_a_desktop(page, veteran):
    visit(page, veteran)
    show_ten_minutes(page)
    page.tab_to(".track:has(.span)")
    page.press("End")
    last = text(page, "#timeline-detail")
    page.press("Home")
    assert HOSTILE in last and text(page, "#timeline-detail") != last
    wait_for_redraws(page)
    assert (
        len(page.each(".chosen")) == 1
        and page.evaluate("document.activeElement.className") == "track"
    )
    look(page, "desktop-now")

    page.tab_to("#to-history")
    page.press("Enter")
    wait_for(page, "#trend", "build: made-up-2 → made-up-3")
    found = [note for note in page.each("#trend .note") if "porep-32g on gpu0 went from" in note]
    assert len(found) == 2 and "in upload" in found[0] and "in witness" in found[1]
    assert text(page, "#alerts").count("porep-32g on gpu0 went from") == 2
    eventually(lambda: len(page.each("#jobs tbody tr")) == 50)
    look(page, "desktop-history")

    newest = page.each("#jobs a")
    page.tab_to("#older")
    page.press("Enter")
    eventually(lambda: page.each("#jobs a") != newest)
    assert int(page.each("#jobs a")[0].split("-")[1]) == int(newest[-1].split("-")[1]) - 1

    page.tab_to("#search")
    page.call("Input.insertText", text="JOB-421-")
    eventually(lambda: len(page.each("#jobs a")) == 1)
    page.tab_to("#jobs a")
    page.press("Enter")
    wait_for(page, "#summary", "other programs on the card: 0 → 1")
    assert "msm_h" in page.each("#phases tr:has(.bad) td:first-child")
    page.tab_to("#job-spans .track")
    page.press("ArrowRight")
    assert text(page, "#view-job-detail").startswith("queue")
    look(page, "desktop-job")


def test_by_touch_on_a_phone(page, veteran):
    page.use_screen(*PHONE)
    visit(page, veteran)
    show_ten_minutes(page)
    wait_for(page, "#failures", "key for winning-2k is missing")
    page.tap(".track:has(.span)")
    wait_for(page, "#timeline-detail", HOSTILE)
    look(page, "phone-now")

    page.tap("#timeline-detail a")
    wait_for(page, "#summary", HOSTILE)
    page.tap("#job-spans [title^=msm_h]")
    wait_for(page, "#view-job-detail", "msm_h")
    look(page, "phone-own-job")

    page.tap("#to-history")
    eventually(lambda: page.each(".slow-dot") and page.each("#jobs a"))
    look(page, "phone-history")
    page.tap(".slow-dot")
    wait_for(page, "#summary .pill", "slow")
    assert "Usual is the median of 50" in text(page, "#phases")
    look(page, "phone-job")


def test_every_key_shows_its_true_state(page, own_keys, tmp_path):
    def shows(state, *flags):
        with Daemon(tmp_path, "serve", "--params", own_keys, "--backend", "cpu", *flags) as daemon:
            visit(page, daemon)
            wait_for(page, "#keys [data-heading=State]", state)
            assert (page.each("#state") == ["serving"]) == (state == "development")
            return text(page, "#alerts")

    assert "The chain rejects their proofs" in shows("development", "--dev-params")
    assert "The key for wpost-2k is refused" in shows("refused")
    [params] = own_keys.glob("*.params")
    os.truncate(params, params.stat().st_size // 2)
    assert "The key for wpost-2k is damaged" in shows("damaged", "--dev-params")
    page.use_screen(*PHONE)
    look(page, "phone-damaged-key")


def test_a_derivation_shows_its_progress(page, own_keys, tmp_path):
    config = tmp_path / "filprove.toml"
    config.write_text('[srs]\nderive = ["wpost-2k", "snap-2k"]\n')
    with Daemon(tmp_path, "serve", "-c", config, *using(own_keys)) as daemon:
        visit(page, daemon)
        eventually(lambda: re.search(r"for wpost-2k: [1-9]\d?%, deriving", text(page, "#keys")))
        assert "Derived key for snap-2k: 0%, waiting" in text(page, "#keys")


def test_states_that_need_gpus_or_forty_days(page, veteran):
    """The daemon's own /status, changed on its way into the page."""
    status = veteran.get("/status")
    [cpu] = status["devices"]
    lane = {**cpu["lanes"][0], "job_id": "ahead", "busy_secs": 1}
    job: dict[str, object] = {
        "proof_kind": "porep-c2",
        "circuit_id": "porep-32g",
        "priority": "normal",
    }
    job |= {"stage": "proving", "age_secs": 5, "steps": 11, "steps_done": 0}
    changes = {
        "uptime_secs": 40 * 86400,
        "queue": [{**job, "job_id": "ahead"}, {**job, "job_id": "behind"}],
        "devices": [
            {**cpu, "lanes": [{**lane, "name": "gpu0"}]},
            {
                **cpu,
                "lanes": [{**cpu["lanes"][0], "name": "gpu1"}],
                "problem": "it fell off the bus",
            },
        ],
    }
    page.use_screen(*PHONE)
    visit(page, veteran)
    page.evaluate(f"""{{
        const ask = fetch;
        fetch = (path, options) => path === "status"
            ? Promise.resolve(Response.json({json.dumps(status | changes)})) : ask(path, options);
    }}""")
    wait_for(page, "#about", "up 40d 0h")
    assert page.each("#state") == ["degraded"]
    assert "gpu1 is out of use: it fell off the bus" in text(page, "#alerts")
    assert page.each("#queue [data-heading=Stage]") == ["proving", "waiting for a device"]
    look(page, "phone-degraded")
