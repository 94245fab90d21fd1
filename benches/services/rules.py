"""The rule under test, and the simple rules that it is held against. All get the same readings."""

from collections import deque
from collections.abc import Callable
from functools import partial
from math import ceil

import trimtab
from model import MINUTE, TICK, Llm, Reading, Scenario

Rule = Callable[[int, int, int, Reading | None], int]  # (now, requested, ready, reading) -> desired
Factory = Callable[[Scenario], Rule]

DOWN_WINDOW = 5 * MINUTE // TICK


def slo(scenario: Scenario) -> Rule:
    """What the guide to latency objectives leads a user to write."""
    monitoring = scenario.monitoring
    metrics = {name: name for name in ("rate", "slow", "served", *monitoring.gauges)}
    policy = {
        "min": scenario.least,
        "max": scenario.most,
        "startup": scenario.startup,
        **({"averaged": monitoring.window, "lag": monitoring.lag} if monitoring.stated else {}),
        "rules": [{"slo": {**metrics, "budget": scenario.budget}}],
    }
    controller = trimtab.Controller(trimtab.Policy.from_dict(policy))

    def step(now: int, requested: int, ready: int, reading: Reading | None) -> int:
        metrics = reading._asdict() if reading else {}
        return controller.step(t_ms=now * 1000, replicas=requested, ready=ready, metrics=metrics).desired

    return step


def hpa(scenario: Scenario, target: float) -> Rule:
    """Kubernetes' defaults. `target` is a share of a full replica, whatever the unit of utilization."""
    proposals: deque[int] = deque(maxlen=DOWN_WINDOW)
    goal = target * scenario.monitoring.full

    def step(now: int, requested: int, ready: int, reading: Reading | None) -> int:
        if reading is None:
            return requested
        ratio = reading.utilization / goal
        if ratio > 1:
            ratio = max(ratio * ready / requested, 1.0)  # replicas that are not ready count as idle
        proposal = requested if abs(ratio - 1) <= 0.1 else ceil(reading.utilization / goal * ready)
        proposals.append(proposal)
        if proposal > requested:
            return min(proposal, max(2 * requested, requested + 4))
        return min(max(proposals), requested)

    return step


def knative(scenario: Scenario, target: float) -> Rule:
    """Requests in flight over what a replica holds at the `target` load, with a scale-down delay of five minutes."""
    service = scenario.service
    if isinstance(service, Llm):
        goal = target * service.batch
    else:
        goal = service.clump * target / (1 - target) + target * service.capacity * service.dependency
    proposals: deque[int] = deque(maxlen=DOWN_WINDOW)

    def step(now: int, requested: int, ready: int, reading: Reading | None) -> int:
        if reading is None:
            return requested
        proposals.append(max(ceil(reading.in_flight / goal), ready // 2))
        return max(proposals)

    return step


BASELINES: dict[str, Factory] = {
    **{f"hpa-{percent}": partial(hpa, target=percent / 100) for percent in (70, 60, 50, 40)},
    "knative-60": partial(knative, target=0.6),
}
