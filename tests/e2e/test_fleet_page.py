"""The page's fleet view, and its view of cards, in a real browser."""

import re
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from browser import PHONE, look, text, visit, wait_for
from support import PROGRAM, Daemon, eventually, run, using


def unused_addresses(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]


def test_the_fleet_view_shows_each_host_and_finds_a_sector(page, keys, tmp_path):
    addresses = unused_addresses(4)
    config = tmp_path / "c.toml"
    config.write_text(f"daemon.fleet = {addresses}")

    def start(number, *flags):
        folder = tmp_path / str(number)
        subprocess.run(
            [Path(PROGRAM).with_name("fill_history"), folder / "state", "300"], check=True
        )
        return Daemon(folder, "serve", "--status-listen", addresses[number], *flags)

    with (
        start(0, "-c", config, *using(keys)) as first,
        start(1, "-c", config, *using(tmp_path)) as keyless,
        start(2, "-c", config, *using(keys)) as frozen,
        start(3, *using(keys)),  # it does not name the first
    ):
        visit(page, first, "#fleet?days=7")
        states = ["serving", "not ready", "serving", "unreachable"]
        eventually(lambda: page.each(".host > .heading > .pill") == states)
        wait_for(page, ".host:first-child", "268 done, 2 failed")
        assert re.search(r"room for [\d,]+ more sectors a day", text(page, ".host:first-child"))
        assert "least margin ~19.9 s" in text(page, ".host:first-child")
        assert f"its daemon.fleet lacks http://{first.http}" in text(page, ".host:last-child")

        frozen.process.send_signal(signal.SIGSTOP)
        page.click("#fleet-sector")
        page.call("Input.insertText", text="12")
        hosts = "#found [data-heading=Host]"
        eventually(lambda: page.each(hosts) == [keyless.http, first.http])
        wait_for(page, ".host:nth-child(3)", "It has not answered since 20")
        wait_for(page, "#found", f"{frozen.http}: The daemon does not answer.")
        look(page, "desktop-fleet")
        page.use_screen(*PHONE)
        look(page, "phone-fleet")

        # Not a tap: the panels above change their height as answers arrive, and move the link.
        eventually(lambda: page.each(hosts) == [keyless.http, first.http])
        page.evaluate("document.querySelector('#found a').click()")
        wait_for(page, "#summary h2", "Job 13 job-12-")
        assert page.evaluate("location.host") == keyless.http


def test_several_cards_their_meters_and_one_that_fails(page, emulated, sample, tmp_path):
    with Daemon(tmp_path, "serve", *emulated) as daemon:
        visit(page, daemon)
        assert page.each("#devices b") == ["gpu0", "gpu1"]
        assert {"gpu0", "gpu1"} <= set(page.each("#timeline .lane b"))
        assert "Proving on the CPU" not in text(page, "#alerts")
        # Less the 236 MiB that we reckon for a driver, which an emulated card does not have.
        assert "others 1.8 GiB" in text(page, ".device:last-child")
        assert "card 8.0 GiB" in text(page, ".device:last-child")

        daemon.process.send_signal(signal.SIGUSR1)
        run(*daemon.prove_command(sample()))
        eventually(lambda: page.each("#devices .pill") == ["failed", "idle"])
        assert page.each("#state") == ["degraded"]
        assert "gpu0 is out of use" in text(page, "#alerts")
        assert page.each(".lane[data-key=gpu0] small") == ["failed"]
        wait_for(page, ".lane[data-key=gpu1]", "% busy")

        def meter_is_true():
            used = daemon.get("/status")["devices"][1]["used_bytes"]
            meter = ".device:last-child .meter > div"
            ours, others = page.each(meter, "offsetWidth / node.parentElement.offsetWidth")
            return used > 0 and abs(ours - used / 2**33) < 0.01 and abs(others - 0.25) < 0.03

        eventually(meter_is_true)
        look(page, "desktop-cards")
