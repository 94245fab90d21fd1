"""Runs trimtabd in a folder of its own, with a pretend fleet and a pretend web server, all on loopback."""

import contextlib
import http.client
import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import trimtab
from nginx_server import PATIENCE_S, wait_until
from programs import ROOT, output_of

TRIMTABD = Path(os.environ.get("TRIMTABD", ROOT / "build" / "bin" / "trimtabd"))
# Each workload's count is in a file, and each count that was set is appended to another.
FLEET = """#!/bin/sh
[ ! -e "$2.$1-fails" ] || { echo "the cloud says no" >&2; exit 3; }
[ ! -e "$2.$1-hangs" ] || { echo $$ >"$2.hung"; exec sleep 600; }
[ "$1" = set ] || exec cat "$2.count"
echo "$3" >>"$2.sets" && echo "$3" >"$2.$$" && mv "$2.$$" "$2.count"
"""


def constant(**readings):
    """Metrics that always read these."""
    return {metric: {"command": ["echo", str(value)]} for metric, value in readings.items()}


def policy(**keys):
    rules = [{"total": {"metric": "jobs", "per_replica": 10}}]
    return {"max": 100, "interval": "200ms", "rules": rules, "down": {"window": "1s"}} | keys


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def free_ports(count):
    """The first of a run, below those that the system hands out. Tests that run at once draw from different ranges."""
    lowest = 20_000 + 3_000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 4)
    while True:
        first = random.SystemRandom().randrange(lowest, lowest + 3_000 - count)
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


def fetch(port, path, method="GET"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as connection:
        connection.request(method, path)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    return False


class Daemon:
    def __init__(self, folder):
        self.folder, self.config, self.state = folder, folder / "trimtabd.yaml", folder / "state"
        self.program, self.process, self.lines = [TRIMTABD], None, []
        (folder / "fleet").write_text(FLEET)

    def put(self, name, content):
        """A reader sees the old content or the new."""
        (self.folder / "draft").write_text(str(content))
        (self.folder / "draft").replace(self.folder / name)

    def workload(self, name, *, count=1, jobs=10, **keys):
        """One that reads NAME.jobs, and scales the pretend fleet."""
        self.put(f"{name}.count", count)
        self.put(f"{name}.jobs", jobs)
        target = {"command": {verb: ["sh", "fleet", verb, name] for verb in ("get", "set")}}
        metrics = {"jobs": {"command": ["cat", f"{name}.jobs"]}}
        return {"policy": policy(), "timeout": "30s", "metrics": metrics, "target": target} | keys

    def configure(self, workloads, **keys):
        self.put(self.config.name, json.dumps({"listen": "127.0.0.1:0", "workloads": workloads} | keys, indent=1))

    def command(self, *arguments):
        return subprocess.run(
            [*self.program, *arguments], capture_output=True, text=True, timeout=PATIENCE_S, check=False
        )

    def check(self, *flags):
        return self.command("check", self.config, *flags)

    def start(self, workloads=None, **keys):
        if workloads is not None:
            self.configure(workloads, **keys)
        self.process = subprocess.Popen([*self.program, "run", self.config], stderr=subprocess.PIPE, text=True)
        first = self.process.stderr.readline()
        assert "serving on" in first, first
        self.port = int(re.search(r":(\d+)/", first)[1])
        self.reader = threading.Thread(target=self.listen, args=[self.process.stderr])
        self.reader.start()

    def listen(self, pipe):
        with pipe:
            for line in pipe:
                self.lines.append(line)

    def said(self, words):
        return sum(words in line for line in self.lines)

    def reload(self, workloads=None, **keys):
        """Gives whether the file was taken."""
        if workloads is not None:
            self.configure(workloads, **keys)
        taken, refused = self.said("Z reloaded"), self.said("the reload is refused")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.said("Z reloaded") + self.said("the reload is refused") > taken + refused)
        return self.said("Z reloaded") > taken

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0
        self.reader.join(PATIENCE_S)
        assert not self.said("panicked")

    def get(self, path):
        status, body = fetch(self.port, path)
        assert status == 200, body
        return body

    def status(self, name):
        return next(each for each in json.loads(self.get("/status"))["workloads"] if each["name"] == name)

    def decision(self, name):
        return self.status(name)["decision"] or {}

    def metric(self, name, workload, **labels):
        pairs = ",".join(f'{key}="{value}"' for key, value in ({"workload": workload} | labels).items())
        found = re.search(rf"^trimtab_{name}{re.escape(f'{{{pairs}}}')} (.*)", self.get("/metrics"), re.MULTILINE)
        return found and float(found[1])

    def decide(self, name, times):
        """Waits for that many more decisions."""
        wanted = self.metric("decisions_total", name) + times
        wait_until(lambda: self.metric("decisions_total", name) >= wanted)

    def count(self, name):
        return int((self.folder / f"{name}.count").read_text())

    def reaches(self, name, count):
        wait_until(lambda: self.count(name) == count)

    def sets(self, name):
        path = self.folder / f"{name}.sets"
        return [int(count) for count in path.read_text().split()] if path.exists() else []

    def replayed(self, name):
        """The workload's log as a table, once every decision in it has been seen to repeat."""
        logs = sorted(self.state.glob(f"{name}.log*"), reverse=True)
        proof = json.loads(output_of(sys.executable, "-m", "trimtab", "replay", "--json", *logs))
        assert proof["decisions"] > 0
        assert (proof["differences"], proof["other_logic"]) == (0, [])
        return trimtab.read_log(logs)


class Site(ThreadingHTTPServer):
    """Answers each path of `pages` with its text, or by calling it with the request."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Page)
        self.pages, self.requests, self.closing = {}, [], threading.Event()

    def url(self, path=""):
        return f"http://127.0.0.1:{self.server_port}{path}"

    def handle_error(self, *_):
        """The daemon hangs up on what is too slow or too large."""


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self)
        page = self.server.pages.get(self.path.partition("?")[0], lambda request: request.answer("", 404))
        page(self) if callable(page) else self.answer(page)

    def answer(self, text, status=200, length=None):
        body = text if isinstance(text, bytes) else text.encode()
        self.send_response(status)
        self.send_header("Content-Length", length or len(body))
        self.end_headers()
        self.wfile.write(body)

    def hang(self):
        self.server.closing.wait()

    def repeat(self, text, pause_s=0):
        self.send_response(200)
        self.end_headers()
        while not self.server.closing.wait(pause_s):
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def vector(*values, **more):
    result = [{"metric": {"at": str(at)}, "value": [1.5, str(value)]} for at, value in enumerate(values)]
    return json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}} | more)
