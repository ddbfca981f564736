"""The page's fleet view, and its view of cards, in a real browser."""

import re
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from browser import PHONE, look, text, visit, wait_for
from support import PROGRAM, Daemon, eventually, using


def unused_addresses(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]


def test_the_fleet_view_shows_each_host_and_finds_a_sector(page, keys, tmp_path):
    addresses = unused_addresses(4)
    config = tmp_path / "c.toml"
    config.write_text(f"daemon.fleet = {addresses}")

    def start(number, *flags):
        folder = tmp_path / str(number)
        subprocess.run([Path(PROGRAM).with_name("fill_history"), folder / "state", "300"], check=True)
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

        page.tap("#found a")
        wait_for(page, "#summary h2", "Job 13 job-12-")
        assert page.evaluate("location.host") == keyless.http
