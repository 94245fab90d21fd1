"""A policy closed around a fluid fleet, whose host may shed, act late and misreport."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import trimtab

HOUR, DAY = 3_600, 86_400
CAPACITY = 10.0
Metrics = dict[str, float]
GAUGES = {
    "both": {"utilization": "busy", "in_flight": "in_flight"},
    "utilization": {"utilization": "busy"},
    "in_flight": {"in_flight": "in_flight"},
}


@dataclass
class Host:
    """A fluid fleet behind a queue. Work that the ready replicas could not reach within `max_wait` is lost."""

    interval: float = 15
    startup: float = 60
    max_wait: float = 10
    initial: int = 2
    duration: float = 0.1  # of one request, for the reading `in_flight`
    slices: int = 1  # model steps in each interval
    sheds: bool = False  # obeys `admit` and `concurrency_limit`
    late: int = 0  # steps before a count is carried out
    capacity: Callable[[float], float] = lambda _: CAPACITY  # of one replica, at each time
    threshold: float = 1  # a longer wait is slow
    distort: Callable[[float, Metrics], Metrics] = lambda _, metrics: metrics
    controller: trimtab.Controller | None = None  # one with a past, which ended at `since`
    since: float = 0


@dataclass
class Run:
    times: list[float] = field(default_factory=list)
    decisions: list[trimtab.Decision] = field(default_factory=list)
    offered: float = 0
    lost: float = 0
    slow: list[float] = field(default_factory=list)  # the share in each interval

    @property
    def loss(self) -> float:
        return self.lost / self.offered

    @property
    def details(self) -> dict[str, float]:
        return self.decisions[-1].proposals[0].details

    def counts(self, start: float = 0, end: float = math.inf) -> list[int]:
        return [d.desired for t, d in zip(self.times, self.decisions, strict=True) if start < t <= end]


def close_loop(document: dict, host: Host, demand: Callable[[float], float], seconds: float) -> Run:
    policy = trimtab.Policy.from_dict({"interval": host.interval, "startup": host.startup, "max": 2_000, **document})
    controller, run = host.controller or trimtab.Controller(policy), Run()
    serves_from, orders = [-math.inf] * host.initial, deque[int]()
    queue, admit, limit, dt = 0.0, 1.0, math.inf, host.interval / host.slices
    for step in range(round(seconds / host.interval)):
        arrived = let_in = in_flight = finished = slow = busy = 0.0
        for part in range(host.slices):
            t = step * host.interval + part * dt
            ready = sum(since <= t for since in serves_from)
            work, ability = demand(t) * dt, ready * host.capacity(t) * dt
            room = max(0.0, limit - queue - ready * CAPACITY * host.duration) + ability
            taken = min(work * admit, room if limit else 0.0)
            served = min(queue + taken, ability)
            coming = max(ready, 1) if host.max_wait > host.startup else ready
            kept = min(queue + taken - served, coming * CAPACITY * host.max_wait)
            run.lost += work - served - (kept - queue)
            slow += work if kept * dt > ability * host.threshold else max(0.0, work - served - (kept - queue))
            busy += served / ability / host.slices if ready else 0.0
            queue, arrived, let_in = kept, arrived + work, let_in + taken
            finished += served
            in_flight += (queue + served / dt * host.duration * (CAPACITY / host.capacity(t))) / host.slices
        run.offered += arrived
        t = (step + 1) * host.interval
        rates = {
            "arrivals": arrived / host.interval,
            "finished": finished / host.interval,
            "late": slow / host.interval,
        }
        readings = host.distort(t, rates | {"depth": queue, "in_flight": in_flight, "busy": busy})
        decision = controller.step(
            t_ms=round((host.since + t) * 1000),
            replicas=len(serves_from),
            ready=sum(since <= t for since in serves_from),
            admitted=let_in / arrived if arrived else 1.0,
            metrics={name: readings[name] for name in policy.metrics},
        )
        run.times.append(t)
        run.slow.append(slow / arrived if arrived else 0.0)
        run.decisions.append(decision)
        if host.sheds:
            admit, limit = (
                decision.admit,
                math.inf if decision.concurrency_limit is None else decision.concurrency_limit,
            )
        orders.append(decision.desired)
        if len(orders) > host.late:
            count = orders.popleft()
            serves_from = serves_from[:count] + [t + host.startup] * (count - len(serves_from))
    return run


def auto(max_wait: float = 10, loss: float = 0.001, metrics: dict | None = None, **keys: object) -> dict:
    metrics = metrics or {"rate": "arrivals", "backlog": "depth"}
    return {"rules": [{"auto": {**metrics, "capacity": CAPACITY, "max_wait": max_wait, "loss": loss}}], **keys}


def slo(budget: float = 0.01, gauges: dict | None = None, **keys: object) -> dict:
    gauges = gauges or GAUGES["both"]
    return {"rules": [{"slo": {"rate": "arrivals", "slow": "late", **gauges, "budget": budget}}], **keys}
