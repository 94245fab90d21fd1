"""Hosts as they really are: late, seldom calling, and obeying `admit`."""

import copy
import random

import pytest
import trimtab
from loop import Host, policy
from programs import ROOT

JOBS = {"total": {"metric": "jobs", "per_replica": 1}}
WAKERS = {
    "total": JOBS,
    "queue": {"queue": {"rate": "jobs", "capacity": 1}},
    "concurrency": {"concurrency": {"metric": "jobs", "per_replica": 1, "window": "15s"}},
    "auto": {"auto": {"rate": "jobs", "capacity": 1, "max_wait": "10s", "loss": 0.01}},
    "slo": {"slo": {"rate": "jobs", "slow": "jobs", "in_flight": "jobs", "budget": 0.01}},
}


def eager(rule=JOBS, replicas=1, **top):
    return Host(policy(rule, min=0, down={"window": 0}, **top), replicas)


@pytest.mark.parametrize("late", [1, 2, 5, 12])
def test_the_controllers_own_zero_is_no_pause_however_late_it_lands(late):
    host, chance, orders = eager(), random.Random(late), [1] * (late + 1)
    for _ in range(500):
        decision = host.step([chance.choice([0, 0, 1, 3])], replicas=orders.pop(0))
        assert decision.state != "paused"
        orders.append(decision.desired)


def test_a_zero_on_its_way_survives_a_restart():
    host = eager()
    assert [host.step([jobs], replicas=1).desired for jobs in (1, 0, 1)] == [1, 0, 1]
    host.controller = trimtab.Controller.restore(host.controller.policy, host.controller.snapshot())
    assert host.step([1], replicas=0).desired == 1


def test_a_pause_holds_straight_after_the_controllers_own_zero_has_landed():
    host = eager()
    assert [host.step([jobs]).desired for jobs in (1, 0, 0, 0, 1, 1)] == [1, 0, 0, 0, 1, 1]
    assert [host.step([1], replicas=0).state for _ in range(3)] == ["paused"] * 3


def test_a_zero_that_never_landed_does_not_excuse_a_later_pause():
    host = eager()
    assert [host.step([jobs], replicas=1).desired for jobs in (1, 0, *[1] * 25)][:3] == [1, 0, 1]
    assert host.step([1], replicas=0).state == "paused"


@pytest.mark.parametrize("rule", WAKERS)
@pytest.mark.parametrize("top", [{}, {"admit": {"concurrency": 5}}], ids=["plain", "limited"])
def test_requests_are_held_while_waking_and_shed_once_that_is_overdue(rule, top):
    host = eager(WAKERS[rule], replicas=0, idle={"wake_budget": "1m"}, **top)
    decisions = [host.step([3], ready=0) for _ in range(7)]
    assert [(decision.admit, decision.concurrency_limit) for decision in decisions[:5]] == [(1, None)] * 5
    assert ("wake_over_budget" in decisions[-1].alerts, decisions[-1].admit) == (True, 0)


def test_work_below_the_activation_threshold_is_held_too():
    host = eager({"queue": {"rate": "jobs", "capacity": 1, "activation": 5}}, replicas=0)
    decision = host.step([3], ready=0)
    assert (decision.desired, decision.admit) == (0, 1)


def test_a_paused_workload_admits_nothing():
    host = eager()
    host.step([3])
    decision = host.step([3], replicas=0, ready=0)
    assert (decision.state, decision.admit) == ("paused", 0)


def peak_and_loss(tried, before, after, *, replicas, sheds=True):
    """Replicas serve 100 requests of 0.1 s a second. Work waits up to 30 s, and the load steps after a minute."""
    controller, interval, startup = trimtab.Controller(tried), tried.interval_ms / 1000, tried.startup_ms / 1000
    fleet, queue, admit, peak, lost = [0.0] * replicas, 0.0, 1.0, 0, 0.0
    for step in range(round(400 / interval)):
        now = step * interval
        ready, work = sum(since <= now for since in fleet), interval * (before if now < 60 else after)
        served = min(queue + work * admit, ready * 100 * interval)
        kept = min(queue + work * admit - served, max(ready, 1) * 100 * 30)
        queue, lost, running = kept, lost + work - served - (kept - queue), served / interval / 10
        readings = {"in_flight": running + queue, "cpu": running / 10 / ready if ready else None}
        decision = controller.step(
            t_ms=round((now + interval) * 1000),
            replicas=len(fleet),
            ready=sum(since <= now + interval for since in fleet),
            admitted=admit,
            metrics=[readings[name] for name in tried.metrics],
        )
        admit, peak = decision.admit if sheds else 1.0, max(peak, decision.desired)
        fleet = fleet[: decision.desired] + [now + interval + startup] * (decision.desired - len(fleet))
    return peak, lost


def test_the_concurrency_example_answers_a_surge_and_a_trickle_in_proportion():
    example = trimtab.load(ROOT / "examples/policies/concurrency.yaml")
    assert 9 <= peak_and_loss(example, 100, 600, replicas=2)[0] <= 16
    assert peak_and_loss(example, 0, 5, replicas=0) == (1, pytest.approx(0, abs=1e-9))


@pytest.mark.parametrize(
    "rule",
    [
        {"target": {"metric": "cpu", "value": 0.6, "limit": 0.8}},
        {"concurrency": {"metric": "in_flight", "per_replica": 7, "limit": 10, "duration": "100ms"}},
    ],
    ids=lambda rule: next(iter(rule)),
)
def test_shedding_adds_little_to_the_peak(rule):
    tried = policy(rule, interval="5s", startup="20s", down={"window": "30s"})
    shedding, queueing = (peak_and_loss(tried, 300, 1200, replicas=5, sheds=sheds)[0] for sheds in (True, False))
    assert shedding <= 1.4 * queueing


@pytest.mark.parametrize("gaps_s", [[180], [3600], [1, 1, 600], [200, 500]], ids=str)
@pytest.mark.parametrize(
    "rule",
    [
        JOBS,
        WAKERS["concurrency"],
        WAKERS["auto"],
        {"step": {"metric": "jobs", "across": "sum", "up": {"bands": [{"above": 9, "replicas": 1}]}}},
    ],
    ids=lambda rule: next(iter(rule)),
)
def test_a_host_that_calls_seldom_still_shrinks(rule, gaps_s):
    rule = copy.deepcopy(rule)
    if "step" in rule:
        rule["step"]["down"] = {"confirm": 4, "bands": [{"below": 2, "exactly": 1}]}
    host = Host(policy(rule), 50)
    counts = [host.step([1], t_ms=host.t_ms + 1000 * gap_s).desired for gap_s in gaps_s * 12]
    assert (counts[1], counts[-1]) == (50, 1)


def test_a_host_that_calls_seldom_still_idles_and_falls_back():
    host = Host(policy(JOBS, min=0, fallback={"after": "1h", "replicas": 7}), 3)
    assert [host.step([0], t_ms=600_000 * step).desired for step in range(4)][-1] == 0
    assert [host.step([None], t_ms=600_000 * step).desired for step in range(4, 11)][-2:] == [0, 7]


def test_each_outage_of_a_regular_host_is_followed_by_a_whole_window():
    host = Host(policy(JOBS), 50)
    for _ in range(3):
        host.counts(25, [50])
        assert host.step([1], t_ms=host.t_ms + 3_600_000).desired == 50
