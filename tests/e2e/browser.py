"""Headless Chromium, driven over its DevTools pipe. It can reach nothing but the loopback.

With $FILPROVE_SCREENSHOTS naming a folder, the tests leave pictures there.
"""

import json
import os
import subprocess
from pathlib import Path
from typing import Any, Self

from support import Daemon, Json, decode, eventually

DESKTOP = (1280, 900, False)
PHONE = (390, 844, True)
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--hide-scrollbars",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
]
NO_DOCUMENT = -32000
KEY_CODES = {"Tab": 9, "Enter": 13, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowRight": 39}
# A busy Chromium hands the page more input before it tells it that a link was followed.
NOTE_ARRIVAL = """navigation.addEventListener("navigate", ({ hashChange }) => {
    if (!hashChange) return;
    window.arrival = new Promise((done) => addEventListener("hashchange", () => done()));
})"""
if os.geteuid() == 0:
    FLAGS.append("--no-sandbox")  # Chromium's sandbox does not start as root.


class Browser:
    """One tab. `events` gathers what it reported."""

    def __init__(self, program: str, profile: Path) -> None:
        # Chromium takes commands on descriptor 3 and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self._process = subprocess.Popen(
            [*shell, program, *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._unread = b""
        self._session: Json = {}
        self.events: list[Json] = []

    def __enter__(self) -> Self:
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ["Runtime", "Network", "Page"]:
            self.call(f"{domain}.enable")
        self.call("Page.addScriptToEvaluateOnNewDocument", source=NOTE_ARRIVAL)
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:
            self._process.terminate()

    def call(self, method: str, **params: object) -> Json:
        answer = self._ask(method, params)
        # A link may replace the document that was asked. Then the next one is.
        if answer.get("error", {}).get("code") == NO_DOCUMENT and method == "Runtime.evaluate":
            answer = self._ask(method, params)
        assert "result" in answer, answer
        return answer["result"]

    def _ask(self, method: str, params: Json) -> Json:
        assert self._process.stdin and self._process.stdout
        message = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while True:
            while b"\0" not in self._unread:
                more = self._process.stdout.read(1 << 16)
                assert more, "Chromium has gone"
                self._unread += more
            text, _, self._unread = self._unread.partition(b"\0")
            answer = json.loads(text)
            if "id" in answer:
                return answer
            self.events.append(answer)

    def evaluate(self, expression: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector: str, attribute: str = "textContent") -> list[Any]:
        nodes = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{nodes}].map((node) => node.{attribute})")

    def use_screen(self, width: int, height: int, phone: bool) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1}
        self.call("Emulation.setDeviceMetricsOverride", **size, mobile=phone)
        self.call("Emulation.setTouchEmulationEnabled", enabled=phone)

    def centre(self, selector: str) -> Json:
        """Of the first match, once it shows and has been scrolled into view."""
        node = f"document.querySelector({json.dumps(selector)})"
        eventually(lambda: self.evaluate(f"{node}?.checkVisibility()"))
        self.evaluate(f"{node}.scrollIntoView({{block: 'center'}})")
        # Chromium aims input at what it last drew.
        for _ in range(3):
            self.evaluate("new Promise(requestAnimationFrame)")
        box = self.evaluate(f"{node}.getClientRects()[0].toJSON()")
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def _send(self, device: str, *events: Json) -> None:
        """Returns when the page shows the view that the input led to."""
        for event in events:
            self.call(f"Input.dispatch{device}Event", **event)
        self.evaluate("window.arrival")

    def tap(self, selector: str) -> None:
        start = {"type": "touchStart", "touchPoints": [self.centre(selector)]}
        self._send("Touch", start, {"type": "touchEnd", "touchPoints": []})

    def click(self, selector: str) -> None:
        how = {"button": "left", "clickCount": 1, **self.centre(selector)}
        self._send("Mouse", {"type": "mousePressed", **how}, {"type": "mouseReleased", **how})

    def press(self, key: str) -> None:
        text = {"text": "\r"} if key == "Enter" else {}
        names = {"key": key, "code": key, "windowsVirtualKeyCode": KEY_CODES[key]}
        self._send("Key", {"type": "keyDown", **names, **text}, {"type": "keyUp", **names})

    def tab_to(self, selector: str) -> None:
        for _ in range(200):
            self.press("Tab")
            if self.evaluate(f"document.activeElement.matches({json.dumps(selector)})"):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    def choose(self, selector: str, value: str) -> None:
        """Sets a menu or a date, whose pickers a headless browser does not show."""
        self.evaluate(f"""{{
            const control = document.querySelector({json.dumps(selector)});
            control.value = {json.dumps(value)};
            control.dispatchEvent(new Event("change"));
        }}""")

    def download(self, selector: str, folder: Path) -> Path:
        self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder))
        self.click(selector)
        return eventually(lambda: next(folder.glob("*.json"), None))

    def answer_with(self, path: str, answer: Json) -> None:
        """From now on the page gets this in place of the daemon's answer."""
        self.evaluate(f"""{{
            const ask = fetch;
            fetch = (address, options) => address.split("?")[0] === {json.dumps(path)}
                ? Promise.resolve(Response.json({json.dumps(answer)})) : ask(address, options);
        }}""")

    def screenshot(self, path: Path) -> None:
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        shot = self.call(
            "Page.captureScreenshot", captureBeyondViewport=True, clip={**size, "scale": 1}
        )
        path.write_bytes(decode(shot["data"]))


def visit(page: Browser, daemon: Daemon, view: str = "") -> None:
    page.call("Page.navigate", url=f"http://{daemon.http}/{view}")
    eventually(lambda: page.each("#counters b"))


def text(page: Browser, selector: str) -> str:
    return " ".join(page.each(selector))


def wait_for(page: Browser, selector: str, words: str) -> None:
    try:
        eventually(lambda: words in text(page, selector))
    except AssertionError as error:
        raise AssertionError(f"{words!r} is not in {text(page, selector)!r}") from error


def look(page: Browser, name: str) -> None:
    """Nothing may reach past the edge of the screen or of its panel."""
    if folder := os.environ.get("FILPROVE_SCREENSHOTS"):
        page.screenshot(Path(folder) / f"{name}.png")
    assert not any(page.each("html, section", "scrollWidth > node.clientWidth"))
    assert page.evaluate("innerWidth") in (DESKTOP[0], PHONE[0])
