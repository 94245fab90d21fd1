"""A fleet shrinks only on time that was watched, and on readings that show its whole load."""

import json
from pathlib import Path

import pytest
import trimtab
from loop import Host, policy

CASES = Path(__file__).parents[1] / "cases/live"
AUTO = {"rate": "m", "capacity": 1, "max_wait": "10s", "loss": 0.01}
BANDS = {"up": {"bands": [{"above": 1.5, "replicas": 1}]}, "down": {"bands": [{"below": 0.5, "exactly": 1}]}}
TOTALS = {
    "total": {"total": {"metric": "m", "per_replica": 1}},
    "queue": {"queue": {"rate": "m", "capacity": 1}},
    "concurrency": {"concurrency": {"metric": "m", "per_replica": 1}},
}
WINDOWED = {**TOTALS, "target": {"target": {"metric": "m", "value": 1}}, "step": {"step": {"metric": "m", **BANDS}}}
LAPSES = {
    "missing": lambda host, steps: host.counts(steps, [None]),
    "stale": lambda host, steps: host.counts(steps, [{"value": 0, "t_ms": 0}]),
    "partial": lambda host, steps: host.counts(steps, [[0] + [None] * (host.replicas - 1)]),
    "no step": lambda host, steps: setattr(host, "t_ms", host.t_ms + steps * host.interval_ms),
}


def steady(rule, **top):
    host = Host(policy(rule, **{"interval": "60s", **top}), 40)
    host.counts(30, [[1] * 40])
    return host


@pytest.mark.parametrize("rule", WINDOWED.values(), ids=WINDOWED)
@pytest.mark.parametrize("lapse", LAPSES.values(), ids=LAPSES)
@pytest.mark.parametrize("steps", [2, 5, 9])
def test_only_watched_time_uses_up_the_down_window(rule, lapse, steps):
    host = steady(rule)
    lapse(host, steps)
    assert host.counts(5, [0]) == [40, 40, 40, 40, 1]


def test_a_signal_that_comes_and_goes_still_shrinks_the_fleet():
    host = steady(TOTALS["total"])
    assert [host.step([reading]).desired for reading in [None, 0] * 5] == [40] * 9 + [1]


def test_the_time_that_is_left_is_reported_truly():
    host = steady(TOTALS["total"])
    host.counts(5, [None])
    decision = host.step([0])
    assert (decision.reason, decision.until_ms - decision.t_ms) == ("down_window", 240_000)


def test_a_host_that_is_always_late_is_soon_watching_all_the_time():
    host = Host(policy(TOTALS["total"]), 40)
    for _ in range(10):
        host.step([40], t_ms=host.t_ms + 100_000)
    assert [host.step([0], t_ms=host.t_ms + 100_000).desired for _ in range(3)] == [40, 40, 1]


@pytest.mark.parametrize("lapse", ["missing", "no step"])
def test_history_that_is_set_to_expire_does(lapse):
    host = steady(TOTALS["total"], history="expire")
    LAPSES[lapse](host, 5)
    assert host.step([0]).desired == 1


@pytest.mark.parametrize("lapse", LAPSES.values(), ids=LAPSES)
@pytest.mark.parametrize("interval", ["15s", "60s"])
def test_auto_shrinks_no_further_for_a_lapse(lapse, interval):
    unbroken, broken = (steady({"auto": AUTO}, interval=interval) for _ in range(2))
    lapse(broken, 5)
    assert broken.step([0]).desired >= unbroken.step([0]).desired


def test_overload_that_leaves_two_of_eight_ready_does_not_shrink_the_fleet():
    case = json.loads((CASES / "unready-shrinks.json").read_text())
    host = Host(trimtab.Policy.from_dict(case["workload"]["policy"]), case["replicas"])
    decisions = [host.step([1.0], ready=case["ready"]) for _ in range(case["turns"])]
    assert {(decision.desired, decision.reason) for decision in decisions} == {(8, "unready")}
    assert "releases" not in decisions[-1].explain()


def test_nor_does_it_with_the_pods_listed():
    controller = trimtab.Controller(trimtab.load(CASES / "unready-pods.yaml"))
    lines = (CASES / "unready-pods.jsonl").read_text().splitlines()
    assert min(controller.step(**json.loads(line)).desired for line in lines) == 8


SUMMED = {**WINDOWED, "auto": {"auto": AUTO}}


@pytest.mark.parametrize("rule", SUMMED.values(), ids=SUMMED)
@pytest.mark.parametrize("reading", [[1.2] * 2, [1.2] * 2 + [None] * 6], ids=["unlisted", "listed"])
def test_no_rule_shrinks_to_what_the_full_replicas_report_but_each_does_once_they_have_room(rule, reading):
    host = Host(policy(rule), 8)
    assert min(host.counts(100, [reading], ready=2)) == 8
    assert host.counts(100, [[0.1] * 2], ready=2)[-1] <= 2


def test_requests_that_wait_for_unready_replicas_hold_the_fleet():
    host = Host(policy({"concurrency": {"metric": "m", "per_replica": 10, "duration": "100ms"}}), 8)
    assert set(host.counts(100, [500], ready=2)) == {8}


def test_a_full_reading_with_none_ready_keeps_another_rule_from_shrinking():
    host = Host(policy(TOTALS["total"], {"target": {"metric": "cpu", "value": 0.6}}), 8)
    assert set(host.counts(100, {"m": 2, "cpu": 1}, ready=0)) == {8}


def test_a_fleet_wide_reading_shows_the_whole_load_however_few_are_ready():
    assert Host(policy(TOTALS["total"]), 8).counts(100, [4], ready=2)[-1] == 4
