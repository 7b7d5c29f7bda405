"""A stock Firefox, found on PATH or in GAPS_FIREFOX, and driven by WebDriver BiDi.

Playwright sends it commands that it does not know, and Selenium needs a driver that Debian lacks.
"""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager

from browsing import PATIENCE_MS, find_browser

PREFERENCES = {
    "network.dns.disabled": True,  # so that it cannot call home
    "ui.useOverlayScrollbars": 1,  # as on a phone
}


@contextmanager
def running_firefox(folder):
    from websockets.sync.client import connect

    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items())
    (folder / "user.js").write_text("\n".join(lines))
    path, log = find_browser("GAPS_FIREFOX", "firefox-esr", "firefox"), folder / "log"
    command = [path, "--headless", "--no-remote", "--remote-debugging-port=0", "--profile", folder]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stderr=output, env=os.environ | {"HOME": str(folder)}) as process,
    ):
        try:
            address = wait_for(lambda: re.search(r"ws://\S+(?=\n)", log.read_text()))[0]
            with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return outcome


class Firefox:
    def __init__(self, socket):
        self._socket, self.errors = socket, []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self._send("browsingContext.setViewport", context=self._tab, viewport=size)

    def call(self, function, argument=None):
        source = f"JSON.stringify(({function})({json.dumps(argument)}) ?? null)"
        target = {"context": self._tab}
        answer = self._send("script.evaluate", expression=source, target=target, awaitPromise=False)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def text(self, selector):
        return self.call("selector => document.querySelector(selector).textContent", selector)

    def click(self, selector, drag_to=None):
        first, last = (self._move_to(one) for one in (selector, drag_to or selector))
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform("pointer", [first, down, last, up])

    def press(self, key):
        self._perform("key", [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")])

    def _move_to(self, selector):
        box = self.call("one => document.querySelector(one).getBoundingClientRect()", selector)
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        return {"type": "pointerMove", "x": round(x), "y": round(y)}

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._tab, actions=[source])

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 0, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(PATIENCE_MS / 1000)))["type"] == "event":
            if message["params"]["type"] == "javascript" and message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]
