"""Headless Chromium, driven over the DevTools protocol on a pipe. It resolves no host name."""

import base64
import itertools
import json
import os
import select
import subprocess
import tempfile
from pathlib import Path

from deploy.sandbox.process import HOST, tool

_TIMEOUT_S = 120
_FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--hide-scrollbars",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
_KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowDown": 40}


class Browser:
    """One tab. `errors` holds its uncaught exceptions and what its security policy refused, and
    `requests` every address that it asked for."""

    def __init__(self):
        self.errors, self.requests = [], []
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._log = Path(self._folder.name, "log")
        self._ids, self._unread, self._session, self._loads = itertools.count(1), b"", {}, 0
        # Chromium reads descriptor 3, writes 4, and exits when they close.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", tool("chromium")]
        with self._log.open("wb") as log:
            self._child = subprocess.Popen(
                [*command, *_FLAGS, f"--user-data-dir={self._folder.name}/profile", "about:blank"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 900)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self._child.communicate(timeout=30)
        finally:
            self._child.kill()
            self._folder.cleanup()

    def _receive(self):
        pipe = self._child.stdout.fileno()
        while b"\0" not in self._unread:
            data = select.select([pipe], [], [], _TIMEOUT_S)[0] and os.read(pipe, 1 << 20)
            if not data:
                raise RuntimeError(f"Chromium does not answer\n{self._log.read_text()[-2000:]}")
            self._unread += data
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        match message.get("method"), message.get("params"):
            case "Page.loadEventFired", _:
                self._loads += 1
            case "Runtime.exceptionThrown", {"exceptionDetails": details}:
                self.errors.append(details.get("exception", {}).get("description", details))
            case "Log.entryAdded", {"entry": {"source": "security", "text": text}}:
                self.errors.append(text)
            case "Network.requestWillBeSent", {"request": {"url": url}}:
                self.requests.append(url)
        return message

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._child.stdin.write(json.dumps(request).encode() + b"\0")
        self._child.stdin.flush()
        while (reply := self._receive()).get("id") != request["id"]:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def open(self, url):
        """Loads it afresh, even if only the fragment differs."""
        for each in ("about:blank", url):
            loads = self._loads
            self.call("Page.navigate", url=each)
            while self._loads == loads:
                self._receive()

    def resize(self, width, height, dark=False):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self.run("() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def run(self, function, *args):
        """The result of a JavaScript function. If it throws, an assertion fails."""
        expression = f"({function})(...{json.dumps(args)})"
        reply = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, (reply["result"].get("description"), args)
        return reply["result"].get("value")

    def each(self, selector, function):
        """The function's result for each element that matches."""
        return self.run(f"(s) => [...document.querySelectorAll(s)].map({function})", selector)

    def texts(self, selector):
        return self.each(selector, "(e) => e.checkVisibility() ? e.innerText : ''")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def boxes(self, selector):
        """Each has left, right, top, bottom, width and height."""
        return self.each(selector, "(e) => e.getBoundingClientRect().toJSON()")

    def _mouse(self, kind, x, y, **params):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **params)

    def hover(self, selector):
        """Returns the point, which is the middle of the first match."""
        self.run(
            """(s) => new Promise((done) => {
                document.querySelector(s).scrollIntoView({block: "center"});
                requestAnimationFrame(() => setTimeout(done));
            })""",
            selector,
        )
        box = self.boxes(selector)[0]
        x, y = box["left"] + box["width"] / 2, box["top"] + box["height"] / 2
        self._mouse("mouseMoved", x, y)
        return x, y

    def click(self, selector, drag_pixels=0):
        x, y = self.hover(selector)
        self._mouse("mousePressed", x, y, button="left", buttons=1, clickCount=1)
        self._mouse("mouseMoved", x + drag_pixels, y, button="left", buttons=1)
        self._mouse("mouseReleased", x + drag_pixels, y, button="left", clickCount=1)

    def press(self, *keys):
        """Each is a character, or a name such as "Tab"."""
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in _KEY_CODES else key
            event = {"key": key, "windowsVirtualKeyCode": _KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def screenshot(self, file):
        Path(file).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
