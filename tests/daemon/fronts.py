"""Real proxies before a daemon's workload, each from the file that the manual gives."""

import contextlib
import http.client
import itertools
import os
import re
import shutil
import signal
import socket
import subprocess

import yaml
from daemon.clients import WORKER, Door
from daemon.rig import fetch, free_port, free_ports
from nginx_server import PATIENCE_S, Nginx, running, wait_until
from programs import ROOT

HAPROXY = shutil.which("haproxy") or "/usr/sbin/haproxy"


@contextlib.contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def by_rate(per_replica, **keys):
    rules = [{"total": {"metric": "rate", "per_replica": per_replica, "limit": 1000}}]
    idles = {} if "min" in keys else {"min": 0, "idle": {"after": "2s"}}
    return {"max": 4, "rules": rules, "down": {"window": "4s"}} | idles | keys


class Fronts(Door, contextlib.ExitStack):
    """Clients take the proxies in `ports` in turn."""

    def __init__(self, daemon):
        contextlib.ExitStack.__init__(self)
        self.daemon, self.ports, self.turns = daemon, [], itertools.count()

    @property
    def port(self):
        return self.ports[next(self.turns) % len(self.ports)]

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S))

    def folder(self):
        folder = self.daemon.folder / f"proxy-{len(self.ports)}"
        folder.mkdir()
        return folder

    def start(self, policy, *, start=0, at_once=1000, **keys):
        self.workload["policy"] = policy
        self.workload["target"]["processes"] |= {"command": [*WORKER, str(start), str(at_once)]} | keys
        self.daemon.start({"web": self.workload})
        wait_until(lambda: self.answering() == len(self.ports))

    def example(self, name):
        return yaml.safe_load((ROOT / "examples" / name / "trimtabd.yaml").read_text())["workloads"]["web"]

    def reload(self):
        assert self.daemon.reload({"web": self.workload})

    def answering(self):
        return self.daemon.metric("answering_proxies", "web")

    def held(self):
        return self.daemon.metric("held_requests", "web")

    def problem(self):
        return self.status()["problems"].get("metrics.rate", "")


class Nginxes(Fronts):
    def __init__(self, daemon, count=1, edits=(), objective=False):
        super().__init__(daemon)
        self.all, self.workload = [], self.example("nginx")
        for _ in range(count):
            self.all.append(nginx := self.enter_context(Nginx(self.folder())))
            for old, new in edits:
                nginx.edit(old, new)
            nginx.start()
            self.ports.append(nginx.port)
        self.urls = [f"http://127.0.0.1:{nginx.control_port}/trimtab" for nginx in self.all]
        self.workload["traffic"]["proxies"] = self.urls
        if not objective:
            del self.workload["objective"]

    def page(self, at=0):
        lines = self.all[at].request("/trimtab", control=True).text.splitlines()[1:-1]
        return {name: int(value) for name, value in (line.rsplit(" ", 1) for line in lines)}


class Haproxies(Fronts):
    def __init__(self, daemon, count=1, edit=("", "")):
        super().__init__(daemon)
        self.all, self.workload, first = [], self.example("haproxy"), free_ports(5)
        ports = {f"2000{index}": first + index for index in range(4)} | {"9465": first + 4}
        self.workload["target"]["processes"]["first_port"] = first
        self.workload["traffic"]["haproxy"] |= {"url": [], "agent": f"127.0.0.1:{first + 4}"}
        for _ in range(count):
            self.add(ports | {"8080": free_port(), "8081": free_port()}, edit)

    def add(self, ports, edit):
        folder = shutil.copytree(ROOT / "examples/haproxy", self.folder(), dirs_exist_ok=True)
        text = (folder / "haproxy.cfg").read_text().replace(*edit)
        (folder / "haproxy.cfg").write_text(re.sub(r"\d{4,5}", lambda it: str(ports.get(it[0], it[0])), text))
        command = [HAPROXY, "-db", "-n", "2000", "-f", "haproxy.cfg"]
        self.all.append(self.enter_context(running(*command, cwd=folder, stderr=subprocess.DEVNULL)))
        wait_until(lambda: fetch(ports["8081"], "/stats"))
        self.ports.append(ports["8080"])
        self.workload["traffic"]["haproxy"]["url"].append(f"http://127.0.0.1:{ports['8081']}/stats")


class Examples(Fronts):
    """The C++ example."""

    def __init__(self, daemon, program):
        super().__init__(daemon)
        self.workload, (port, sync) = self.example("nginx"), (free_port(), free_port())
        self.enter_context(running(program, str(port), str(sync)))
        wait_until(lambda: socket.create_connection(("127.0.0.1", sync)).close() is None)
        self.ports.append(port)
        self.workload["traffic"]["proxies"] = [f"http://127.0.0.1:{sync}/"]
