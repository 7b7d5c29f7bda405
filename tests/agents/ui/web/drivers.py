"""A stock Firefox, driven by WebDriver BiDi, and WebKitGTK, driven by plain WebDriver.

Playwright needs builds of its own, and Selenium a driver for Firefox that Debian lacks. They are
found on PATH, or in GAPS_FIREFOX and GAPS_WEBKIT_DRIVER.
"""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager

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
            with connect(f"{address}/session", proxy=None, max_size=None) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()


@contextmanager
def running_webkit(folder):
    """It has no headless mode, so it gets a screen from Xvfb."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    driver = find_browser("GAPS_WEBKIT_DRIVER", "WebKitWebDriver")
    command = ["xvfb-run", "-a", "-s", "-screen 0 1600x1400x24", driver, f"--port={port}"]
    variables = os.environ | {"HOME": str(folder), "GTK_OVERLAY_SCROLLING": "1"}
    with subprocess.Popen(command, env=variables, start_new_session=True) as process:
        try:
            wait_for(lambda: is_listening(port))
            yield WebKit(port)
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return outcome


class Browser:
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


class Firefox(Browser):
    def __init__(self, connection):
        self._socket = connection
        self.errors = []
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


class WebKit(Browser):
    errors = ()  # plain WebDriver tells of none

    def __init__(self, port):
        self._port = port
        self._session = "/session"
        self._session += "/" + self._send("", capabilities={})["sessionId"]

    def goto(self, url):
        self._send("/url", url=url)

    def resize(self, width, height):
        """Its window stays about 450 px wide, or more."""
        bars = self.call("() => outerHeight - innerHeight")
        self._send("/window/rect", width=width, height=height + bars)

    def call(self, function, argument=None):
        script = f"return JSON.stringify(({function})(arguments[0]) ?? null)"
        return json.loads(self._send("/execute/sync", script=script, args=[argument]))

    def _perform(self, device, actions):
        self._send("/actions", actions=[{"type": device, "id": device, "actions": actions}])

    def _send(self, path, **body):
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, PATIENCE_MS / 1000)) as to:
            to.request("POST", self._session + path, json.dumps(body))
            response = to.getresponse()
            answer = json.load(response)["value"]
        assert response.status == 200, answer
        return answer
