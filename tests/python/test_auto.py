"""The `auto` rule through the whole pipeline. Its control quality is tested beside it, in Rust."""

import math
import random
from collections import deque

import pytest
import trimtab
from programs import ROOT, build_c, output_of

EXAMPLE = ROOT / "examples" / "policies" / "auto.yaml"
AUTO = {"rate": "arrivals", "backlog": "depth", "capacity": 10, "max_wait": "10s", "loss": 0.001}
DETAILS = ("expected", "headroom", "budget_used")
DAY = 1440


def policy(*, auto=None, rules=(), **settings):
    rule = {key: value for key, value in (AUTO | (auto or {})).items() if value is not None}
    document = {"max": 1000, "interval": "60s", "startup": "120s", "rules": [{"auto": rule}, *rules]}
    return trimtab.Policy.from_dict(document | settings)


def wave(minute):
    return (300 + 150 * math.sin(minute * math.tau / DAY)) * random.Random(minute).uniform(0.85, 1.15)


class Fleet:
    """One step a minute. Replicas serve 10 a second after two minutes, and work expires after `max_wait` seconds."""

    def __init__(self, policy, *, replicas=30, max_wait=10):
        self.controller = trimtab.Controller(policy)
        self.requested = deque([replicas] * 3, maxlen=3)
        self.arrivals = deque(maxlen=math.ceil(max_wait / 60))
        self.max_wait = max_wait
        self.minute = 0
        self.seen = []
        self.backlog = self.offered = self.lost = self.paid = 0.0

    def step(self, rate, **metrics):
        ready = min(self.requested)
        self.arrivals.append(rate * min(60, self.max_wait))
        waiting = max(0.0, self.backlog + 60 * (rate - 10 * ready))
        self.backlog = min(waiting, sum(self.arrivals))
        self.lost += waiting - self.backlog
        self.offered += 60 * rate
        self.paid += 600 * self.requested[-1]
        self.minute += 1
        self.seen.append((self.requested[-1], ready, rate, self.backlog))
        decision = self.controller.step(
            t_ms=self.minute * 60_000,
            replicas=self.requested[-1],
            ready=ready,
            metrics={"arrivals": rate, "depth": self.backlog} | metrics,
        )
        self.requested.append(decision.desired)
        return decision

    def run(self, minutes, traffic=wave, **metrics):
        return [self.step(traffic(self.minute), **metrics) for _ in range(minutes)]


def test_the_example_is_generous_at_first_and_explains_itself():
    controller = trimtab.Controller(trimtab.load(EXAMPLE))
    decision = controller.step(t_ms=0, replicas=20, metrics={"arrivals": 200, "depth": 0})
    assert decision.desired == 30
    details = {"expected": 200, "headroom": pytest.approx(0.5, abs=0.02), "budget_used": 0}
    assert decision.proposals[0].details == details
    assert all(name in decision.explain() for name in details)


def test_keeps_the_budget_with_little_to_spare():
    fleet = Fleet(policy())
    decisions = fleet.run(6 * DAY)
    assert 0.0005 < fleet.lost / fleet.offered < 0.0015
    assert fleet.paid / fleet.offered < 1.15
    assert decisions[-1].proposals[0].details["budget_used"] == pytest.approx(1, abs=0.3)
    assert not any("over_budget" in decision.alerts for decision in decisions)


@pytest.mark.parametrize("factor", [4, 50])
def test_budget_used_is_true_of_a_queue_that_drops_work_by_age(factor):
    fleet = Fleet(policy(max=5000))
    last = fleet.run(300, lambda minute: 100 * (factor if 240 <= minute < 250 else 1))[-1]
    assert last.proposals[0].details["budget_used"] == pytest.approx(fleet.lost / fleet.offered / 0.001, rel=0.02)


def test_needs_no_backlog():
    fleet = Fleet(policy(auto={"backlog": None}))
    decision = fleet.controller.step(t_ms=0, replicas=20, metrics={"arrivals": 200})
    assert decision.desired == 30


def test_a_worker_sleeps_wakes_and_sheds_nothing_that_can_wait():
    fleet = Fleet(policy(auto={"max_wait": "5m"}, min=0), replicas=1, max_wait=300)
    for _ in range(3):
        assert fleet.run(30, lambda _: 0)[-1].desired == 0
        burst = fleet.run(20, lambda _: 80)
        assert burst[0].desired > 0
        assert {decision.admit for decision in burst} == {1}
    assert fleet.lost == 0


def test_a_worker_sheds_once_work_expires():
    fleet = Fleet(policy(auto={"max_wait": "5m"}, max=4), replicas=4, max_wait=300)
    assert fleet.run(30, lambda _: 80)[-1].admit == 0.5


def test_alerts_only_while_max_keeps_the_budget_out_of_reach():
    fleet = Fleet(policy(max=40))
    assert "over_budget" not in fleet.run(60, lambda _: 300)[-1].alerts
    assert "over_budget" in fleet.run(10, lambda _: 600)[-1].alerts
    assert "over_budget" not in fleet.run(60, lambda _: 300)[-1].alerts


@pytest.mark.parametrize("metric", ["arrivals", "depth"])
def test_a_missing_metric_blocks_shrinking(metric):
    fleet = Fleet(policy())
    before = fleet.run(DAY, lambda _: 300)[-1].desired
    assert fleet.run(60, lambda _: 50, **{metric: None})[-1].desired == before
    assert fleet.run(60, lambda _: 50)[-1].desired < 10


def test_obeys_an_explicit_down_window_but_has_no_default_one():
    def minutes_to_shrink(**settings):
        fleet = Fleet(policy(**settings))
        before = fleet.run(DAY, lambda _: 300)[-1].desired
        return [decision.desired < before for decision in fleet.run(60, lambda _: 50)].index(True)

    assert minutes_to_shrink() == 0
    assert minutes_to_shrink(down={"window": "30m"}) >= 29


def test_a_down_window_delays_a_small_shrink_but_does_not_prevent_it():
    assert Fleet(policy(down={"window": "30m"})).run(DAY, lambda _: 300)[-1].desired == 30


def test_obeys_an_explicit_up_limit():
    fleet = Fleet(policy(up={"limits": [{"replicas": 4, "per": "60s"}]}))
    before = fleet.run(DAY, lambda _: 300)[-1].desired
    assert fleet.step(3000).desired == before + 4


def test_obeys_an_explicit_tolerance():
    def count_after_a_rise(**settings):
        fleet = Fleet(policy(**settings))
        fleet.run(DAY, lambda _: 1000)
        return fleet.run(DAY, lambda _: 1000)[-1].desired, fleet.step(1100).desired

    before, after = count_after_a_rise()
    assert after > before
    assert count_after_a_rise(up={"tolerance": 0.3}) == (before, before)


def test_the_largest_of_auto_and_another_rule_wins():
    fleet = Fleet(policy(rules=[{"total": {"metric": "sessions", "per_replica": 100}}]))
    assert fleet.run(DAY, lambda _: 300, sessions=8000)[-1].desired == 80
    assert fleet.run(60, lambda _: 300, sessions=100)[-1].desired == 30


def test_a_snapshot_keeps_what_was_learned():
    rules = policy()
    first, second = Fleet(rules), Fleet(rules)
    first.run(2 * DAY)
    second.run(2 * DAY)
    second.controller = trimtab.Controller.restore(rules, second.controller.snapshot())
    assert [decision.explain() for decision in second.run(DAY)] == [decision.explain() for decision in first.run(DAY)]
    assert second.controller.snapshot() == first.controller.snapshot()


def test_c_decides_alike_in_16_kib_though_it_reboots_at_every_step(tmp_path):
    fleet = Fleet(policy(max=60))
    decisions = fleet.run(DAY + 300) + fleet.run(20, lambda _: 900) + fleet.run(60)
    lines = "".join(" ".join(map(repr, seen)) + "\n" for seen in fleet.seen)
    printed = output_of(build_c(ROOT / "tests" / "c" / "auto.c", tmp_path), stdin=lines)
    expected = [
        [one.desired, "over_budget" in one.alerts, *map(one.proposals[0].details.get, DETAILS)] for one in decisions
    ]
    assert [list(map(float, line.split())) for line in printed.splitlines()] == expected
    assert any(row[1] for row in expected)


@pytest.mark.parametrize("interval", ["1s", "7s", "1m", "5m"])
@pytest.mark.parametrize(("least", "max_wait"), [(1, "10s"), (0, "20m")])
def test_keeps_the_budget_in_the_simulator_at_any_interval(interval, least, max_wait):
    rules = policy(auto={"max_wait": max_wait, "loss": 0.01}, interval=interval, min=least)
    trace = trimtab.scenario("daily", rate=300, duration="2d")
    result = trimtab.simulate(rules, trace, capacity=10, max_wait=max_wait).summary
    assert result["lost"] < 0.015 * result["offered"]
    assert 10 * result["replica_seconds"] < 1.15 * result["offered"]


@pytest.mark.parametrize(
    ("key", "value"), [("loss", 0), ("loss", 1), ("loss", None), ("capacity", 0), ("max_wait", None), ("rate", None)]
)
def test_a_bad_setting_is_named(key, value):
    with pytest.raises(ValueError, match=key):
        policy(auto={key: value})
