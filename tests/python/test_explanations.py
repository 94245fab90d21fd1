"""Each kind of rule explains itself in its own words."""

from datetime import datetime, timezone

import pytest
import trimtab
from loop import policy
from trimtab import _native

KEDA = {"kubernetes": {"version": "1.37"}, "keda": {"polling": "30s"}}
AWS = {"aws": {"service": "ec2"}}
WORKDAY = {"from": "0 8 * * *", "until": "0 22 * * *"}
ALARM = {"metric": "m", "comparison": "at_least", "threshold": 70, "periods": 3, "steps": [{"lower": 0, "by": 1}]}
BANDS = {
    "up": {"confirm": 3, "bands": [{"above": 70, "replicas": 1}]},
    "down": {"bands": [{"below": 20, "percent": 9}]},
}
THRESHOLDS = "; grows above 42, releases a replica below 30"

# The kind, its keys, the policy's, the hour of the day, and its line when four replicas read 80.
CASES = [
    ("target", {"metric": "m", "value": 40}, {}, 0, "m reads 80: asks for 8" + THRESHOLDS),
    ("total", {"metric": "m", "per_replica": 10}, {}, 0, "m reads 80: asks for 8" + THRESHOLDS),
    (
        "hpa",
        {"metric": "m", "source": "External", "average_milli": 10_000},
        {},
        0,
        "m reads 80: asks for 8" + THRESHOLDS,
    ),
    (
        "queue",
        {"rate": "m", "backlog": "n", "capacity": 10, "drain": "20s"},
        {},
        0,
        "m reads 80: asks for 9; 80 arrivals a second and a backlog of 80 need 8.4 replicas",
    ),
    (
        "slo",
        {"rate": "m", "slow": "n", "in_flight": "o", "budget": 0.01},
        {},
        0,
        "m reads 80: asks for 4; it has no earlier reading to go by; learned capacity 20 a second, headroom 0%, "
        "budget_used 10000%",
    ),
    (
        "step",
        {"metric": "m", **BANDS},
        {},
        0,
        "m reads 80: asks for 4; 1 of the 3 breaches that a step takes; grows above 70, releases a replica below 20",
    ),
    (
        "concurrency",
        {"metric": "m", "per_replica": 10},
        {},
        0,
        "m reads 80: asks for 8 (in panic); the short window reads 80, and 0 are waiting" + THRESHOLDS,
    ),
    (
        "knative",
        {"metric": "m", "per_replica": 10},
        {},
        0,
        "m reads 80: asks for 8 (in panic); the panic window reads 80, and the activator is in the path" + THRESHOLDS,
    ),
    (
        "forecast",
        {"metric": "m", "per_replica": 10},
        {},
        0,
        "m reads 80: asks for nothing; expects 0, which needs 0 replicas, with a confidence of 0%",
    ),
    ("schedule", {**WORKDAY, "min": 5}, {}, 0, "is closed for another 8 h; asks for 1"),
    ("schedule", {**WORKDAY, "multiple": 2}, {}, 8, "is open for another 14 h: at least 8, at most 1000; asks for 1"),
    ("cron", {**WORKDAY, "replicas": 10}, KEDA, 0, "is closed for another 8 h; asks for 0"),
    ("cron", {**WORKDAY, "replicas": 10}, KEDA, 14, "is open for another 8 h: it stands for 10; asks for 10"),
    (
        "aws_step",
        ALARM,
        AWS,
        0,
        "m reads 80: asks for nothing; 1 of the 3 datapoints that its alarm takes are at or above 70",
    ),
    (
        "aws_tracking",
        {"metric": "m", "value": 200},
        AWS,
        0,
        "m reads 80: asks for nothing; 1 of the 15 datapoints that its alarm takes are below 140",
    ),
    (
        "aws_schedule",
        {"actions": [{"cron": "0 8 * * *", "min": 2, "max": 9}]},
        AWS,
        8,
        "keeps its bounds for another 24 h: at least 2, at most 9",
    ),
]


def decide(kind, keys, top, **seen):
    tried = policy({kind: keys}, **top)
    return trimtab.Controller(tried).step(t_ms=0, replicas=4, metrics=[80] * len(tried.metrics), **seen)


@pytest.mark.parametrize(("kind", "keys", "top", "hour", "line"), CASES, ids=[f"{case[0]} {case[3]}" for case in CASES])
def test_a_rules_line(kind, keys, top, hour, line):
    decision = decide(kind, keys, top, unix_ms=int(datetime(2027, 1, 4, hour, tzinfo=timezone.utc).timestamp()) * 1000)
    assert decision.explain().splitlines()[1] == f"  rules[0] {kind} {line}"


def test_autos_line_gives_its_figures_as_percentages():
    decision = decide("auto", {"rate": "m", "capacity": 10, "max_wait": "10s", "loss": 0.01}, {})
    (asked,) = decision.proposals
    headroom, used = (f"{100 * asked.details[name]:.0f}" for name in ("headroom", "budget_used"))
    line = decision.explain().splitlines()[1]
    assert line.startswith(f"  rules[0] auto m reads 80: asks for {asked.count}; expected 80 a second, headroom ")
    assert [f"{float(word[:-1]):.0f}" for word in line.replace(",", "").split() if word.endswith("%")] == [
        headroom,
        used,
    ]


@pytest.mark.parametrize(("kind", "keys", "top"), [case[:3] for case in CASES if not case[4].startswith("m ")])
def test_a_calendar_rule_says_that_it_lacks_the_date(kind, keys, top):
    assert f"rules[0] {kind} calendar time is missing" in decide(kind, keys, top).explain()


def test_every_kind_of_rule_has_a_case():
    kinds = {path for _, path, kind, *_ in _native.key_table() if kind == "rule"}
    assert kinds == {"auto", *(case[0] for case in CASES)}
