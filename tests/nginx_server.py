"""Runs nginx with the module in a folder of its own, on loopback. `make nginx` builds the module."""

import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import trimtab
from programs import ROOT

EXAMPLE = ROOT / "examples" / "nginx"
MODULE = ROOT / "build" / "ngx_http_trimtab_module.so"
NGINX = shutil.which("nginx") or "/usr/sbin/nginx"
# Only a fault takes this long, however busy the machine.
PATIENCE_S = 90


def wait_until(condition):
    """Gives the condition's first true value. A connection that fails, as in a reload, is tried again."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError):
            if found := condition():
                return found
        time.sleep(0.05)
    raise AssertionError(f"the condition at line {condition.__code__.co_firstlineno} never held")


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE_S)
            process.kill()


def children(process):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            if int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1]) == process.pid:
                found.append(int(pid))
    return found


class Nginx(contextlib.ExitStack):
    """An example's configuration, on ports of its own. Without a policy, it is the one that obeys a daemon."""

    def __init__(self, folder, policy=None, example=None):
        super().__init__()
        self.folder, example = Path(folder), example or (EXAMPLE / "alone" if policy else EXAMPLE)
        self.port, self.control_port = self._reserve_port(), self._reserve_port()
        self.command = [NGINX, "-p", str(folder), "-c", "nginx.conf", "-e", "error.log"]
        self.master = None
        self._running = self.enter_context(contextlib.ExitStack())
        # As root, the workers would otherwise be nobody, who cannot enter a private temporary folder.
        user = "user root;\n" if os.geteuid() == 0 else ""
        (self.folder / "nginx.conf").write_text(user + (example / "nginx.conf").read_text())
        self.edit("ngx_http_trimtab_module.so", f'"{MODULE}"')
        self.edit(":8080;", f":{self.port};")
        self.edit(":8081;", f":{self.control_port};")
        if policy:
            (self.folder / "backends.conf").write_text("server unix:none down;\n")
            self.set_policy(policy)

    def _reserve_port(self):
        """A socket that is bound and not listening keeps the port ours, and still lets nginx have it."""
        holder = self.enter_context(socket.socket())
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return holder.getsockname()[1]

    def edit(self, old, new):
        text = (self.folder / "nginx.conf").read_text()
        assert old in text
        (self.folder / "nginx.conf").write_text(text.replace(old, new))

    def set_policy(self, document):
        (self.folder / "policy.new").write_bytes(trimtab.Policy.from_dict(document).to_bytes())
        (self.folder / "policy.new").replace(self.folder / "policy.bin")

    def run(self, *options):
        return subprocess.run([*self.command, *options], capture_output=True, text=True, check=False)

    def start(self):
        self.master = self._running.enter_context(running(*self.command, "-g", "daemon off;"))
        wait_until(lambda: self.master.poll() is not None or self.workers())
        assert self.master.poll() is None, self.errors()

    def stop(self):
        self._running.close()

    def restart(self):
        self.stop()
        self.start()

    def workers(self):
        return children(self.master)

    def reload(self):
        old = set(self.workers())
        assert self.run("-s", "reload").returncode == 0
        wait_until(lambda: not old & set(self.workers()))

    def kill_workers(self):
        old = self.workers()
        for worker in old:
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
        wait_until(lambda: not set(old) & set(self.workers()))

    def request(self, path, *, method="GET", control=False, **headers):
        port = self.control_port if control else self.port
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as connection:
            connection.request(method, path, headers=headers)
            reply = connection.getresponse()
            reply.text = reply.read().decode(errors="replace")
            return reply

    def report(self, query, **headers):
        return self.request(f"/report?{query}", method="POST", control=True, **headers)

    def status(self, condition=lambda _: True):
        """The first status that meets the condition."""
        return wait_until(lambda: condition(found := json.loads(self.request("/status", control=True).text)) and found)

    def after_decisions(self, count=2):
        """Two are enough for one that began after this call."""
        wanted = self.status()["decisions_total"] + count
        return self.status(lambda status: status["decisions_total"] >= wanted)

    def errors(self):
        return (self.folder / "error.log").read_text()

    def deaths(self):
        """The signals on which workers have exited."""
        return set(re.findall(r"exited on signal (\d+)", self.errors()))
