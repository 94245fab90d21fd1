"""`slo` goes on from what 0.2.0 had learned in two days of `demand`, with an incident in the last three hours."""

import math
from pathlib import Path
from statistics import fmean

import decoder
import pytest
import trimtab
from fluid import CAPACITY, DAY, GAUGES, HOUR, Host, close_loop, slo

RULE, CELLS_AT, DEMAND_CELLS = 10, 16, 414


def demand(t):
    return 20 * CAPACITY * (1 + 0.5 * math.sin(2 * math.pi * t / DAY)) * (1.5 if t % HOUR < 240 else 1)


def stored(name):
    return Path(__file__).with_name(f"slo-{name}-0.2.0.snapshot").read_bytes()


def restored(name, gauge="utilization"):
    policy = trimtab.Policy.from_dict({"max": 2_000, **slo(gauges=GAUGES[gauge])})
    return trimtab.Controller.restore(policy, stored(name))


@pytest.mark.parametrize(
    ("name", "gauge", "dearer", "count"),
    [("bots", "utilization", 1, 20), ("dearer", "utilization", 3, 83), ("dearer-in-flight", "in_flight", 6, 120)],
)
def test_a_rule_that_had_given_up_comes_unstuck(name, gauge, dearer, count):
    host = Host(initial=count, duration=1, capacity=lambda _: CAPACITY / dearer)
    host.controller, host.since = restored(name, gauge), 2 * DAY
    run = close_loop(slo(gauges=GAUGES[gauge]), host, demand, DAY)
    assert run.slow[0] == 1
    assert fmean(run.slow[HOUR // 2 // 15 :]) <= 0.01
    assert fmean(run.counts(DAY / 2)) <= 2 * 20 * dearer
    assert not any({"futile_growth", "learning_discarded"} & set(decision.alerts) for decision in run.decisions[240:])


def test_the_patterns_the_limit_and_the_weeks_slow_share_are_kept():
    def patterns(snapshot):
        [(_, records)] = decoder.frames(snapshot)
        return dict(records)[RULE][CELLS_AT : CELLS_AT + 8 * DEMAND_CELLS]

    controller = restored("healthy")
    assert patterns(controller.snapshot()) == patterns(stored("healthy"))
    host = Host(initial=41, duration=1, controller=controller, since=2 * DAY)
    run = close_loop(slo(gauges=GAUGES["utilization"]), host, demand, DAY)
    first = run.decisions[0]
    assert (first.proposals[0].details["budget_used"], first.alerts) == (pytest.approx(0.223, abs=0.001), {})
    assert first.proposals[0].details["capacity"] == pytest.approx(CAPACITY, rel=0.05)
    assert fmean(run.slow) <= 0.01
