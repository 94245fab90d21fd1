"""`slo` stepped on readings that a test makes up."""

import pytest
import trimtab
from fluid import CAPACITY, GAUGES, slo

each_gauge = pytest.mark.parametrize("gauges", GAUGES.values(), ids=GAUGES)
INTERVAL, HORIZON = 15, 75


def start(gauges=GAUGES["utilization"], **keys):
    return trimtab.Controller(trimtab.Policy.from_dict({"max": 2_000, **slo(gauges=gauges, **keys)}))


def serve(controller, count, seen, steps, start=0):
    """Each decision, for replicas that start at once and read `seen(count)`."""
    for t in range(start, start + steps * INTERVAL, INTERVAL):
        readings = seen(count)
        metrics = {name: readings.get(name) for name in controller.policy.metrics}
        decision = controller.step(t_ms=t * 1000, replicas=count, metrics=metrics)
        count = decision.desired
        yield decision


def load_of(need, late=0.0):
    rate = need * CAPACITY
    return lambda count: {"arrivals": rate, "late": late * rate, "busy": min(need / count, 1), "in_flight": rate}
