"""The status page in a real browser, on a desktop and on a phone."""

import json
import os
import re
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from browser import PHONE, look, text, visit, wait_for
from support import DEVICE_PHASES, PROGRAM, ROOT, Daemon, command, eventually, refusal, run, using

HOSTILE = '"><img src=x onerror="document.title=1"><script>document.title=2</script>'


@pytest.fixture(scope="module")
def veteran(keys, sample, tmp_path_factory):
    """A daemon with six days of made-up history, one proof of its own and one failure."""
    folder = tmp_path_factory.mktemp("veteran")
    subprocess.run([Path(PROGRAM).with_name("fill_history"), folder / "state", "1500"], check=True)
    with Daemon(folder, "serve", *using(keys)) as daemon:
        run(*daemon.prove_command(sample(), "--id", HOSTILE))
        refusal(*daemon.prove_command(sample("winning-2k"), "--id", "no key"))
        yield daemon


def wait_for_redraws(page):
    uptimes: set[str] = set()

    def has_seen_three():
        uptimes.add(text(page, "#about"))
        return len(uptimes) >= 3

    eventually(has_seen_three)


def show_ten_minutes(page):
    page.choose("#window", "600000")
    wait_for(page, "#timeline .axis", "10m")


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
    assert text(page, "#keys td").startswith("wpost-2k") and "hot" in page.each("#keys td")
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
        # It has failed a PoSt for want of a key.
        assert page.each("#state") == ["not ready"] and jobs_drawn() == {"first"}
        assert "The daemon was restarted or replaced at 20" in text(page, "#alerts")
        trace = json.loads(page.download("#trace", tmp_path / "downloads").read_text())
        assert {e["args"]["job"] for e in trace["traceEvents"] if e["ph"] == "X"} == {"first"}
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
    eventually(lambda: text(page, "#alerts").count("porep-32g on gpu0 went from") == 2)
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


def test_the_address_holds_the_view_and_back_returns_to_the_place(page, veteran):
    def state():
        values = page.each("#series, #days, #outcome, #kind, #since", "value")
        return [*values, *page.each("#count"), *page.each("#jobs a")]

    page.call("Emulation.setTimezoneOverride", timezoneId="Asia/Shanghai")
    visit(page, veteran, "#history")
    wait_for(page, "#series", "winning-32g")
    assert "UTC+08:00" in text(page, "footer") and "History" in page.evaluate("document.title")
    # Of the made-up jobs, 150 are WinningPoSts. The first ten are left out, and two fail.
    [eleventh] = veteran.get("/jobs?sector=100")["jobs"]
    since = datetime.fromisoformat(eleventh["started"]).astimezone(timezone(timedelta(hours=8)))
    page.choose("#series", "winning-32g gpu0")
    page.choose("#days", "30")
    page.choose("#outcome", "done")
    page.choose("#kind", "winning")
    page.choose("#since", since.strftime("%Y-%m-%dT%H:%M"))
    wait_for(page, "#count", "1 to 50 of 138 jobs")
    for button, shown in [("#older", "51 to"), ("#older", "101 to 138"), ("#newer", "51 to 100")]:
        page.click(button)
        wait_for(page, "#count", shown)
    before = state()

    link = "#jobs tr:nth-child(40) a"
    page.click(link)
    wait_for(page, "#summary h2", before[6 + 39])
    page.evaluate("history.back()")
    place = f"scrollY > 500 && document.activeElement.matches('{link}')"
    eventually(lambda: state() == before and page.evaluate(place))
    page.evaluate("window.isOld = true")
    page.call("Page.reload")
    eventually(lambda: page.evaluate(f"!window.isOld && {place}") and state() == before)


def test_a_regression_links_to_its_chart_where_every_mark_is_whole(page, veteran):
    visit(page, veteran, "#history?chart=winning-32g+gpu0")
    eventually(lambda: page.each("#series", "value") == ["winning-32g gpu0"])
    page.click("#alerts a[href*=chart]")
    eventually(lambda: page.each("#series", "value") == ["porep-32g gpu0"])

    answer = veteran.get("/trend")
    for regression in answer["trend"]["regressions"]:
        regression["since"] = answer["trend"]["points"][-1]["time"]
    page.answer_with("trend", answer)
    page.choose("#days", "30")
    edge = "cx.baseVal.value + 8 - node.ownerSVGElement.width.baseVal.value"
    eventually(lambda: any(beyond > -20 for beyond in page.each(".mark-badge", edge)))
    assert max(page.each(".mark-badge", edge)) <= 0


def test_a_failure_is_told_from_its_retry_and_can_be_run_again(page, keys, sample, tmp_path):
    state = tmp_path / "the daemon's state"
    with Daemon(tmp_path, "serve", "--state", state, *using(keys)) as daemon:
        refusal(*daemon.prove_command(sample("winning-2k"), "--id", "same"))
        run(*daemon.prove_command(sample(), "--id", "same"))
        visit(page, daemon, "#now?window=120000")
        eventually(lambda: len(page.each("#latest a")) == 2)
        page.click("#failures a")
        wait_for(page, "#summary h2", "Job 1 same failed")
        assert page.evaluate("location.hash") == "#job?number=1"
        page.click("#to-now")
        page.tab_to(".lane[data-key=host] .track")
        page.press("Home")
        page.click("#timeline-detail a")
        wait_for(page, "#summary h2", "Job 1 same failed")
        assert "Change" not in text(page, "#phases")

        export, check, prove = eventually(lambda: page.each("#replay code"))
        look(page, "desktop-failed-job")
    environment = {**os.environ, "PATH": str(Path(PROGRAM).parent)}
    printed = f"{export} && {check} && {prove}"
    replay = subprocess.run(
        ["/bin/sh", "-c", printed], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert "key for winning-2k is missing" in replay.stderr


def test_a_change_too_small_to_show_has_no_sign(page, veteran):
    visit(page, veteran)
    source = (ROOT / "src/frontends/web/page/format.js").read_text().replace("\nexport ", "\n")
    shown = page.evaluate(f"(() => {{ {source}; return [-0.01, -1, 1].map(signedTime); }})()")
    assert [text[0] for text in shown] == ["0", "−", "+"]


def test_a_full_queue_and_a_job_that_timed_out(page, keys, sample, tmp_path):
    slow = ["--set", "window_h=2", "--set", "window_g1=2", "--set", "threads=1"]
    with Daemon(tmp_path, "serve", *using(keys), *slow) as daemon:
        refusal(*daemon.prove_command(sample(), "--id", "late", "--timeout", "1s"), status=3)
        visit(page, daemon)
        # The client gives up before the daemon ends the job, and each panel has its own source.
        wait_for(page, "#latest", "timed out")
        wait_for(page, "#alerts", "A window-post was lost")
        eventually(lambda: page.each("#failures .pill") == ["timed out"])
        assert {"0failed", "1timed out"} <= set(page.each("#counters span"))

        call = {"job_id": "outside", "proof_kind": "porep-c2", "age_secs": 9, "reason": "no slot"}
        page.answer_with("status", daemon.get("/status") | {"calls": [call]})
        wait_for(page, "#queue", "not admitted yet: no slot")
        assert page.each(".lane[data-key=queue] .running", "title") == ["1 waiting"]


def test_a_daemon_with_nothing_says_so_in_plain_words(page, tmp_path):
    with Daemon(tmp_path, "serve", *using(tmp_path)) as daemon:
        visit(page, daemon)
        wait_for(page, "#keys", f"There is no key in {tmp_path}")
        assert "filprove params fetch" in text(page, "#keys code")
        assert "Proving on the CPU" in text(page, "#alerts")
        colours = page.each("#timeline .legend .swatch:not(.running, .starved)", "style.background")
        page.click("#to-history")
        wait_for(page, "#jobs", "No job has ended yet.")
    page.choose("#outcome", "failed")
    wait_for(page, "#jobs", "The daemon does not answer.")

    # WCAG 2 asks for a contrast of 4.5 between a span and its white label.
    phases = (
        (ROOT / "src/base/work.h").read_text().partition("kPhaseNames = {")[2].partition("}")[0]
    )
    assert len(colours) == phases.count('"') / 2 > 0
    for colour in colours:
        red, green, blue = (
            ((int(c) / 255 + 0.055) / 1.055) ** 2.4 for c in re.findall(r"\d+", colour)
        )
        assert 1.05 / (0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05) >= 4.5, colour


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


def test_a_required_key_that_is_removed_is_said_to_be_missing(page, own_keys, tmp_path):
    with Daemon(tmp_path, "serve", *using(own_keys)) as daemon:
        visit(page, daemon)
        wait_for(page, "#keys", "wpost-2k (required)")
        next(own_keys.glob("*.params")).unlink()
        wait_for(page, "#alerts", "The key for wpost-2k is missing")
        assert page.each("#state") == ["not ready"]
        look(page, "desktop-missing-key")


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
    job |= {"state": "proving", "stage": "proving", "age_secs": 5, "steps": 11, "steps_done": 0}
    changes = {
        "uptime_secs": 40 * 86400,
        "unready_reason": None,
        "queue": [
            {**job, "job_id": "ahead"},
            {**job, "job_id": "behind"},
            {**job, "job_id": "held", "state": "awaiting_memory", "reason": "the budget is full"},
        ],
        "links": [
            {
                "name": "lotus sealing",
                "registered": False,
                "last_call_secs_ago": None,
                "silent_storage": ["http://127.0.0.1:2345/remote"],
                "problem": "the token is stale",
            }
        ],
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
    page.answer_with("status", status | changes)
    wait_for(page, "#about", "up 40d 0h")
    assert page.each("#state") == ["degraded"]
    assert "gpu1 is out of use: it fell off the bus" in text(page, "#alerts")
    assert page.each("#queue [data-heading=Stage]") == [
        "proving",
        "waiting for a device",
        "awaiting memory: the budget is full",
    ]
    assert "not registered" in text(page, "#links") and "token is stale" in text(page, "#alerts")
    assert "no answer from storage at http://127.0.0.1:2345" in text(page, "#alerts")
    look(page, "phone-degraded")
