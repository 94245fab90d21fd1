"""One tab of a real Chromium, driven through its DevTools pipe."""

import contextlib
import itertools
import json
import socket
import subprocess

from daemon.client import chromium
from nginx_server import PATIENCE_S, running, wait_until


@contextlib.contextmanager
def browsing(folder):
    ours, theirs = socket.socketpair()
    # It reads descriptor 3, and writes descriptor 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", *chromium(folder), "--remote-debugging-pipe"]
    with ours, theirs, running(*command, "about:blank", stdin=theirs, stderr=subprocess.DEVNULL):
        ours.settimeout(PATIENCE_S)
        yield Tab(ours)


class Tab:
    def __init__(self, pipe):
        self.pipe, self.unread, self.numbers, self.events, self.session = pipe, b"", itertools.count(1), [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        number = next(self.numbers)
        self.pipe.sendall(
            json.dumps({"id": number, "method": method, "params": params} | self.session).encode() + b"\0"
        )
        while True:
            while b"\0" not in self.unread:
                received = self.pipe.recv(1 << 20)
                assert received, "the browser has gone"
                self.unread += received
            text, _, self.unread = self.unread.partition(b"\0")
            message = json.loads(text)
            if message.get("id") == number:
                assert "result" in message, message
                return message["result"]
            self.events.append(message)

    def seen(self, method):
        self.run("0")
        return [event["params"] for event in self.events if event.get("method") == method]

    def requests(self):
        return [each["request"]["url"] for each in self.seen("Network.requestWillBeSent")]

    def run(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, url):
        self.call("Page.navigate", url=url)

    def resize(self, width, height=900):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def each(self, selector, expression="it.textContent"):
        """Of every element that matches and is not hidden."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})].filter(it => !it.closest('[hidden]'))"
        return self.run(f"{found}.map(it => {expression})")

    def shows(self, selector, words=""):
        wait_until(lambda: any(words in text for text in self.each(selector)))

    def point(self, selector, across=0.5):
        box = self.each(selector, "(it.scrollIntoView({block: 'center'}), it.getBoundingClientRect().toJSON())")[0]
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        return place

    def click(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).click()")

    def type(self, selector, text):
        """In place of what the field holds."""
        self.each(selector, "(it.focus(), it.select())")
        self.call("Input.insertText", text=text)
