"""Native and imported rules in one policy."""

import random

import pytest
import trimtab
from histories import START_UNIX_MS, unruly_run
from loop import Host, policy

AWS = {"aws": {"service": "ec2"}, "max": 10}
JOBS = {"total": {"metric": "jobs", "per_replica": 1}}
LIFTING = {"forecast": {"metric": "jobs", "per_replica": 1, "buffer": 1, "max_buffer": 0.2}}


def actions(*each):
    return {"aws_schedule": {"actions": list(each)}}


def primed(tried):
    controller = trimtab.Controller(tried)
    for index, rule in enumerate(tried.to_dict()["rules"]):
        if "forecast" in rule:
            controller.prime([(START_UNIX_MS - 300_000 * slot, 30) for slot in range(600, 0, -1)], rule=index)
    return controller


def step(host, jobs):
    return host.step({"jobs": jobs}, unix_ms=START_UNIX_MS + host.t_ms + host.interval_ms).desired


@pytest.mark.parametrize("raising", [actions({"every": "1h", "max": 50}), LIFTING], ids=["schedule", "forecast"])
@pytest.mark.parametrize("first", [34, 1], ids=["after a high reading", "from the start"])
def test_the_down_window_holds_above_a_maximum_that_was_raised(raising, first):
    host = Host(policy(raising, JOBS, **AWS), 34)
    host.controller = primed(host.controller.policy)
    assert [step(host, jobs) for jobs in [first, *[1] * 19]] == [34] * 20
    assert step(host, 1) < 34


@pytest.mark.parametrize("order", [1, -1])
def test_a_forecast_lifts_the_maximum_that_a_schedule_set(order):
    host = Host(policy(*[actions({"every": "1h", "max": 10}), LIFTING, JOBS][::order], **AWS), 5)
    host.controller = primed(host.controller.policy)
    assert step(host, 100) == 36


def window(minute, **keys):
    return {"schedule": {"from": f"{minute} * * * *", "until": f"{minute + 25} * * * *", **keys}}


NATIVE = [
    JOBS,
    {"target": {"metric": "cpu", "value": 0.6, "limit": 0.9}},
    {"queue": {"rate": "jobs", "backlog": "depth", "capacity": 10, "drain": "1m", "only": "up"}},
    {"concurrency": {"metric": "in_flight", "per_replica": 7, "cap": 300, "provisioned": 14}},
    {"auto": {"rate": "jobs", "capacity": 10, "max_wait": "10s", "loss": 0.01}},
    {"step": {"metric": "cpu", "up": {"bands": [{"above": 0.8, "replicas": 2}]}}},
    {"hpa": {"metric": "external", "source": "External", "average_milli": 5000}},
    {"knative": {"metric": "in_flight", "per_replica": 70}},
    window(10, multiple=1.5),
    window(20, multiple=3),
    window(0, min=4, max=8),
]
KINDS = {
    "native": ({"max": 60}, []),
    "kubernetes": ({"max": 60, "kubernetes": {"version": "1.37"}}, []),
    "keda": (
        {"min": 0, "max": 60, "kubernetes": {"version": "1.37"}, "keda": {"polling": "30s"}},
        [{"cron": {"from": "5 * * * *", "until": "35 * * * *", "replicas": 6}}],
    ),
    "aws": (
        AWS,
        [
            LIFTING,
            actions({"cron": "0 * * * *", "max": 50, "min": 3}, {"cron": "40 * * * *", "max": 8, "min": 1}),
            actions({"cron": "50 * * * *", "min": 5, "desired": 7}),
            {"aws_tracking": {"metric": "cpu", "value": 0.5}},
        ],
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(8))
def test_the_order_of_rules_changes_no_count(kind, seed):
    chance, (top, imported) = random.Random(f"{kind} {seed}"), KINDS[kind]
    rules = [JOBS, *chance.sample(NATIVE[1:], 4), *imported]
    first, *others = [policy(*chance.sample(rules, len(rules)), **top) for _ in range(3)]
    controllers, counts = [primed(each) for each in (first, *others)], set()
    for _, seen in unruly_run(first, seed, 400):
        seen = seen | {"metrics": dict(zip(first.metrics, seen["metrics"], strict=True))}
        decisions = [controller.step(**seen) for controller in controllers]
        assert len({(each.desired, each.admit, each.concurrency_limit, each.state) for each in decisions}) == 1, seen
        counts.add(decisions[0].desired)
    assert len(counts) >= 3
