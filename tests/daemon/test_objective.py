"""`slo` under trimtabd, scaling real worker processes that take a real time over each request."""

import queue
import subprocess
import threading
import time

SERVICE_S, THRESHOLD_S, BUDGET = 0.1, 5, 0.01
# Two workers serve at most 20 a second, so after the step they would soon be late with every request.
BEFORE, AFTER, STEP_AT_S, END_S = 12, 45, 5, 25
METRICS = ("requests", "late", "busy", "active")


class Workers:
    """Processes that take requests from one queue, each one at a time."""

    def __init__(self):
        self.waiting, self.feeders, self.wanted = queue.SimpleQueue(), [], 0
        self.latencies, self.busy_s = [], []

    def resize(self, count):
        self.wanted = count
        while len(self.feeders) < count:
            self.feeders.append(threading.Thread(target=self.feed, args=[len(self.feeders)]))
            self.feeders[-1].start()

    def feed(self, number):
        serve = ["sh", "-c", f"while read -r _; do sleep {SERVICE_S}; echo; done"]
        with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as worker:
            while number < self.wanted:
                try:
                    arrived = self.waiting.get(timeout=0.2)
                except queue.Empty:
                    continue
                started = time.monotonic()
                worker.stdin.write(b"\n")
                worker.stdout.readline()
                self.busy_s.append(time.monotonic() - started)
                self.latencies.append(time.monotonic() - arrived)

    def stop(self):
        self.wanted = 0
        for feeder in self.feeders:
            feeder.join()


def test_it_holds_an_objective_through_a_step_in_load(daemon):
    rule = dict(zip(("rate", "slow", "utilization", "in_flight"), METRICS, strict=True), budget=BUDGET)
    policy = {"min": 2, "max": 40, "interval": "500ms", "startup": "1s", "rules": [{"slo": rule}]}
    metrics = {name: {"command": ["cat", name]} for name in METRICS}
    for name in METRICS:
        daemon.put(name, 0)
    daemon.start({"web": daemon.workload("web", count=2, policy=policy, metrics=metrics)})
    workers, sent, began = Workers(), 0, time.monotonic()
    since, sent_before, done_before = 0, 0, 0
    try:
        while (now := time.monotonic() - began) < END_S:
            workers.resize(daemon.count("web"))
            while sent < BEFORE * now + (AFTER - BEFORE) * max(now - STEP_AT_S, 0):
                workers.waiting.put(time.monotonic())
                sent += 1
            if now >= since + 1:
                done, seconds = len(workers.latencies), now - since
                late = sum(latency > THRESHOLD_S for latency in workers.latencies[done_before:done])
                busy = sum(workers.busy_s[done_before:done]) / workers.wanted
                readings = ((sent - sent_before) / seconds, late / seconds, busy / seconds, sent - done)
                for name, reading in zip(METRICS, readings, strict=True):
                    daemon.put(name, reading)
                since, sent_before, done_before = now, sent, done
            time.sleep(0.02)
    finally:
        workers.stop()

    late = sum(latency > THRESHOLD_S for latency in workers.latencies)
    print(f"{late} of {sent} late, at most {max(workers.latencies):.2f} s, with the counts {daemon.sets('web')}")
    assert late <= BUDGET * sent
    assert sent - len(workers.latencies) <= AFTER, "the queue has drained"
    assert AFTER * SERVICE_S <= daemon.count("web") <= 5 * AFTER * SERVICE_S
