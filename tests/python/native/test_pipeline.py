"""Proposals, and the stages that damp them."""

import pytest
from loop import Host, policy

JOBS = {"total": {"metric": "jobs", "per_replica": 1}}
QUEUE = {"queue": {"rate": "arrivals", "backlog": "depth", "capacity": 10, "drain": "30s"}}


def follow(readings, replicas, **top):
    host = Host(policy(JOBS, **top), replicas)
    return [host.step([reading]).desired for reading in readings]


def test_float_noise_does_not_round_up():
    assert Host(policy({"target": {"metric": "cpu", "value": 0.6}}), 6).step({"cpu": 0.9}).desired == 9


def test_a_queue_serves_arrivals_and_drains_its_backlog():
    assert Host(policy(QUEUE), 4).step({"arrivals": 70, "depth": 600}).desired == 9


def test_half_of_a_queues_signals_may_grow_but_not_shrink():
    quick = policy(QUEUE, down={"window": "0s"})
    assert [Host(quick, 8).step({"arrivals": rate}).desired for rate in (10, 200)] == [8, 20]


def test_the_largest_of_many_rules_wins():
    rules = [{"total": {"metric": f"m{n}", "per_replica": 1}} for n in range(32)]
    decision = Host(policy(*rules), 1).step([7 if n == 20 else 3 for n in range(32)])
    assert (decision.desired, decision.rule) == (7, 20)


def test_each_direction_has_its_tolerance():
    assert [follow([jobs], 100, down={"window": "0s"})[0] for jobs in (89, 90, 105, 106)] == [89, 100, 100, 106]


def test_shrinking_follows_the_highest_recent_proposal():
    assert follow([10, 4, 6, 2, 2, 2, 2], 10, down={"window": "45s"}) == [10, 10, 10, 6, 6, 2, 2]


def test_growth_follows_the_lowest_recent_proposal():
    assert follow([2, 9, 5, 9, 9, 9], 2, up={"window": "45s"}) == [2, 2, 2, 5, 5, 9]


def test_the_strictest_limit_wins():
    limits = [{"percent": 100, "per": "30s"}, {"replicas": 5, "per": "30s"}]
    assert follow([50] * 6, 2, up={"limits": limits}) == [4, 4, 8, 8, 13, 13]
    assert follow([50] * 4, 2, up={"limits": limits, "select": "loosest"}) == [7, 7, 14, 14]


def test_cooldowns_are_per_direction():
    top = {"up": {"cooldown": "30s"}, "down": {"cooldown": "45s", "window": "0s"}}
    assert follow([10, 20, 20, 10, 5, 5, 5], 5, **top) == [10, 10, 20, 10, 10, 10, 5]


def test_asking_twice_is_asking_once():
    host = Host(policy(JOBS, up={"cooldown": "5m", "limits": [{"replicas": 4, "per": "5m"}]}), 5)
    assert host.counts(3, [50], replicas=5) == [9, 9, 9]


def test_a_percentage_can_leave_zero():
    assert follow([9, 9], 0, min=0, up={"limits": [{"percent": 100, "per": "15s"}]}) == [1, 2]


def test_bounds_beat_limits_and_windows():
    assert follow([50], 50, max=10, down={"limits": [{"replicas": 1, "per": "1m"}]}) == [10]
    assert follow([None], 1, min=3) == [3]


def test_an_enormous_reading_saturates():
    assert follow([1e308], 1, max=2**31 - 1) == [2**31 - 1]


@pytest.mark.parametrize(
    ("gap_ms", "left_ms"), [(30_000, 30_000), (30_001, 45_000), (150_000, 45_000), (150_001, 60_000)]
)
def test_a_long_gap_is_time_spent_blind(gap_ms, left_ms):
    host = Host(policy(JOBS, down={"window": "60s"}), 10)
    host.step([10])
    decision = host.step([2], t_ms=gap_ms)
    assert (decision.desired, decision.until_ms) == (10, gap_ms + left_ms)


def test_a_decision_says_when_its_stage_lets_go():
    host = Host(policy(JOBS), 10)
    host.step([10])
    decision = host.step([2])
    assert (decision.reason, decision.proposed, decision.until_ms) == ("down_window", 2, 300_000)
    assert decision.explain().splitlines() == [
        "Hold at 10 (down_window): a higher proposal is in the down window for another 4.75 min.",
        "  rules[0] total jobs reads 2: asks for 2; grows above 10.5, releases a replica below 9",
    ]


def test_a_refused_step_changes_nothing():
    host = Host(policy(JOBS), 10)
    host.step([10])
    before = host.controller.snapshot()
    for bad in ({"admitted": 2}, {"replicas": -1}, {"metrics": [1, 2]}, {"metrics": {"job": 1}}, {"metrics": ["9"]}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            host.step(**bad)
    assert host.controller.snapshot() == before
