"""`slo` under trimtabd, scaling real workers through a day of traffic and a release that makes requests dearer.

`make bench-objective` runs it for longer, on another trace.
"""

import contextlib
import os
import queue
import random
import socket
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import trimtab
from daemon.rig import free_ports
from nginx_server import wait_until
from programs import ROOT

TRACE = os.environ.get("OBJECTIVE_TRACE") or ROOT / "examples/tuesday/generated-week.csv"
SECONDS = float(os.environ.get("OBJECTIVE_SECONDS", 90))
SERVICE_S, DEARER, THRESHOLD_S, BUDGET = 0.1, 3, 0.5, 0.01
PEAK_RATE, MAX_WORKERS = 50, 60
# Replicas take a few start-ups to triple, and the queue then has to drain.
RECOVERY_S = 20


class Balancer:
    """Feeds each worker from one queue, a request at a time, and keeps the counters that a proxy would."""

    def __init__(self, ports):
        self.waiting, self.lock, self.closing = queue.PriorityQueue(), threading.Lock(), threading.Event()
        self.arrived, self.late, self.finished = 0, 0, []
        self.workers, self.busy, self.utilization_s, self.counted_at = 0, 0, 0.0, time.monotonic()
        self.feeders = [threading.Thread(target=self.feed, args=[port]) for port in ports]
        for feeder in self.feeders:
            feeder.start()

    def count(self, workers=0, busy=0):
        with self.lock:
            now = time.monotonic()
            self.utilization_s += (now - self.counted_at) * self.busy / max(self.workers, 1)
            self.workers, self.busy, self.counted_at = self.workers + workers, self.busy + busy, now

    def feed(self, port):
        while not self.closing.wait(0.1):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as worker:
                self.count(workers=1)
                while not self.closing.is_set() and self.forward(worker):
                    pass
                self.count(workers=-1)

    def forward(self, worker):
        """Gives whether the worker is still there. A request that it did not take keeps its place."""
        try:
            arrived = self.waiting.get(timeout=0.1)
        except queue.Empty:
            return True
        self.count(busy=1)
        answer = b""
        with contextlib.suppress(OSError):
            worker.sendall(b".")
            answer = worker.recv(1)
        self.count(busy=-1)
        if answer:
            with self.lock:
                self.finished.append((arrived, time.monotonic() - arrived))
                self.late += self.finished[-1][1] > THRESHOLD_S
        else:
            self.waiting.put(arrived)
        return bool(answer)

    def page(self, request):
        self.count()
        request.answer(f"requests_total {self.arrived}\nlate_total {self.late}\nbusy_total {self.utilization_s}\n")

    def close(self):
        self.closing.set()
        for feeder in self.feeders:
            feeder.join()


def first_day():
    """The trace's first day in minutes, as requests a second."""
    rates = trimtab.read_trace(TRACE).to_pandas().resample("1min").mean().ffill().to_numpy().ravel()[:1440]
    return rates * PEAK_RATE / np.percentile(rates, 99)


@pytest.mark.tools
def test_it_keeps_an_objective_through_a_release_that_triples_the_cost(daemon, site):
    first_port, rates, chance = free_ports(MAX_WORKERS), first_day(), random.Random(0)
    names = {"rate": "requests", "slow": "late", "utilization": "busy"}
    policy = {"min": 3, "max": MAX_WORKERS, "interval": "1s", "startup": "1s"}
    command = [sys.executable, "-S", str(Path(__file__).with_name("worker.py")), "timed", "service_s"]
    scrape = {"url": site.url("/"), "rate": True}
    web = {
        "policy": policy | {"rules": [{"slo": names | {"budget": BUDGET}}]},
        "metrics": {name: {"scrape": scrape | {"series": f"{name}_total"}} for name in names.values()},
        "target": {"processes": {"command": command, "first_port": first_port}},
    }
    daemon.put("service_s", SERVICE_S)
    with contextlib.closing(Balancer(range(first_port, first_port + MAX_WORKERS))) as balancer:
        site.pages["/"] = balancer.page
        daemon.start({"web": web})
        wait_until(lambda: balancer.workers == policy["min"])
        # A fleet that is first seen at a light load is trusted with more only over hours, and this day is short.
        wait_until(lambda: daemon.status("web")["readings"].get("busy") == 0)
        began, due, released = time.monotonic(), 0.0, None
        while (due := due + chance.expovariate(max(rates[int(due / SECONDS * len(rates))], 1))) < SECONDS:
            time.sleep(max(began + due - time.monotonic(), 0))
            if due > SECONDS / 2 and not released:
                daemon.put("service_s", DEARER * SERVICE_S)
                released = time.monotonic()
            balancer.arrived += 1
            balancer.waiting.put(time.monotonic())
        wait_until(lambda: len(balancer.finished) == balancer.arrived)
        daemon.stop()

    arrived, latency = np.array(balancer.finished).T
    late, recovering = latency > THRESHOLD_S, (released <= arrived) & (arrived < released + RECOVERY_S)
    counts = daemon.replayed("web")["desired"]
    need = rates[len(rates) // 2 :].mean() * DEARER * SERVICE_S
    print(f"{late.sum()} of {len(late)} were late, {late[recovering].sum()} of them just after the release")
    print(f"{counts[len(counts) // 2 :].mean():.1f} workers after it for a need of {need:.1f}, at most {counts.max()}")
    assert late[~recovering].mean() <= BUDGET
    assert need <= counts[len(counts) // 2 :].mean() <= 3 * need
