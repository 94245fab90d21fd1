"""Runs `auto` on a workload. The fleet is modelled here, apart from the simulator, so that each checks the other."""

import math
from collections import deque
from typing import NamedTuple

import trimtab
from workload import Workload

MAX_REPLICAS = 100_000


class Outcome(NamedTuple):
    loss: float
    idle: float
    changes: int


def policy(w: Workload, budget: float) -> trimtab.Policy:
    auto = {"rate": "rate", "backlog": "backlog", "capacity": w.capacity, "max_wait": w.max_wait_s, "loss": budget}
    timing = {"interval": w.tick_s, "startup": w.startup_ticks * w.tick_s}
    return trimtab.Policy.from_dict({"min": w.min_replicas, "max": MAX_REPLICAS, **timing, "rules": [{"auto": auto}]})


def run(w: Workload, budget: float, *, sheds: bool = False) -> Outcome:
    """Work is in replica-ticks. A host that `sheds` obeys `admit` and `concurrency_limit`."""
    controller, shares = trimtab.Controller(policy(w, budget)), w.unexpired_shares
    requested = deque([1] * (w.startup_ticks + 1), maxlen=w.startup_ticks + 1)
    let_in = deque([0.0] * len(shares), maxlen=len(shares))
    admit, limit = 1.0, math.inf
    backlog = billed = lost = 0.0
    changes = 0
    for tick, demand in enumerate(w.demand.tolist()):
        current, ready = requested[-1], min(requested)
        taken = min(demand * admit, ready + max(0.0, limit - backlog))
        let_in.appendleft(taken)
        waiting = max(0.0, backlog + taken - ready)
        backlog = min(waiting, sum(work * share for work, share in zip(let_in, shares, strict=True)))
        decision = controller.step(
            t_ms=(tick + 1) * w.tick_s * 1000,
            replicas=current,
            ready=ready,
            admitted=taken / demand if demand else 1.0,
            metrics={"rate": demand * w.capacity, "backlog": backlog * w.capacity * w.tick_s},
        )
        requested.append(decision.desired)
        if sheds:
            admit, most = decision.admit, decision.concurrency_limit
            limit = math.inf if most is None else most / (w.capacity * w.tick_s)
        if tick >= w.first_scored:
            billed += current
            lost += demand - taken + waiting - backlog
            changes += decision.desired != current
    offered = float(w.demand[w.first_scored :].sum())
    return Outcome(lost / offered, (billed - offered + lost) / offered, changes)
