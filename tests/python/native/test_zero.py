import pytest
from loop import Host, policy

JOBS = {"total": {"metric": "jobs", "per_replica": 10, "activation": 5}}
CPU = {"target": {"metric": "cpu", "value": 0.6}}


def sleeper(*rules, **top):
    return policy(JOBS, *rules, **{"min": 0, "idle": {"after": "60s"}, "down": {"window": "0s"}, **top})


def test_only_work_above_the_activation_threshold_wakes():
    host = Host(sleeper(), 0)
    below, above = host.step([5]), host.step([6])
    assert (below.desired, below.state, list(below.alerts)) == (0, "scaled_to_zero", ["waiting_at_zero"])
    assert (above.desired, above.state) == (1, "running")


def test_the_idle_time_starts_again_with_each_piece_of_work():
    host = Host(sleeper(), 1)
    assert [host.step([jobs]).desired for jobs in (9, 0, 0, 0, 9, 0, 0, 0, 0)] == [1] * 8 + [0]


def test_waking_goes_straight_to_the_active_minimum():
    host = Host(sleeper(min=3, idle={"replicas": 0, "after": "0s"}), 3)
    assert [host.step([jobs]).desired for jobs in (0, 0, 6)] == [0, 0, 3]


def test_a_zero_that_was_not_asked_for_is_a_pause():
    host = Host(sleeper(), 2)
    host.step([20])
    paused = host.step([500], replicas=0)
    assert (paused.desired, paused.state, paused.reason) == (0, "paused", "paused")
    assert host.counts(50, [500]) == [0] * 50
    assert host.step([500], replicas=1).desired == 50


def test_a_missing_signal_neither_wakes_nor_stops():
    assert Host(sleeper(), 0).counts(50) == [0] * 50
    assert Host(sleeper(), 2).counts(50) == [2] * 50


def test_a_per_replica_signal_does_not_wake():
    assert Host(sleeper(CPU), 0).step({"jobs": 0, "cpu": 0.9}).desired == 0


def test_busy_replicas_are_not_stopped_by_an_empty_queue():
    assert Host(sleeper(CPU), 2).counts(20, {"jobs": 0, "cpu": 0.6}) == [2] * 20


def test_a_policy_that_nothing_could_wake_is_refused():
    with pytest.raises(ValueError, match=r"^min: needs a rule whose signal exists without replicas"):
        policy(CPU, min=0)


AUTO = {"rate": "jobs", "capacity": 10, "max_wait": "10s", "loss": 0.01}
WAKERS = {
    "total": {"total": {"metric": "jobs", "per_replica": 10}},
    "queue": {"queue": {"rate": "jobs", "capacity": 10}},
    "step": {"step": {"metric": "jobs", "across": "sum", "up": {"bands": [{"above": 50, "replicas": 1}]}}},
    "concurrency": {"concurrency": {"metric": "jobs", "per_replica": 10}},
    "auto": {"auto": AUTO},
    "auto worker": {"auto": {**AUTO, "backlog": "depth", "max_wait": "10m"}},
}
each_waker = pytest.mark.parametrize("rule", WAKERS.values(), ids=WAKERS)


def seconds_until_zero(rule, **top):
    host = Host(policy(rule, min=0, interval="2s", **top), 1)
    host.counts(200, {"jobs": 5, "depth": 0})
    return 2 * (host.counts(1000, {"jobs": 0, "depth": 0}).index(0) + 1), host


@each_waker
@pytest.mark.parametrize("after", [20, 900])
def test_every_rule_obeys_a_stated_idle_time_and_wakes_again(rule, after):
    seconds, host = seconds_until_zero(rule, idle={"after": after})
    assert (seconds, host.replicas) == (after, 0)
    assert host.step({"jobs": 0.01, "depth": 0}).desired >= 1


@each_waker
def test_neither_a_partial_reading_nor_a_late_step_uses_up_the_idle_time(rule):
    host = Host(policy(rule, min=0, idle={"after": "60s"}), 2)
    host.counts(30, {"jobs": [8, 8], "depth": 0}, replicas=2)
    assert 0 not in host.counts(30, {"jobs": [0, None], "depth": 0}, replicas=2)
    assert host.step({"jobs": 0, "depth": 0}, t_ms=host.t_ms + 120_000).desired > 0
    assert host.counts(3, {"jobs": 0, "depth": 0}).index(0) == 2


def test_a_request_in_flight_keeps_its_replica_even_below_the_activation_threshold():
    rule = {"concurrency": {"metric": "busy", "per_replica": 10, "activation": 5}}
    host = Host(policy(rule, min=0, idle={"after": "15s"}), 1)
    assert host.counts(50, [1]) == [1] * 50
    assert [host.step([busy]).desired for busy in (0, 1)] == [0, 0]


@pytest.mark.parametrize(
    "rule",
    [
        {"concurrency": {"rate": "jobs", "per_replica": 1000, "duration": "100s"}},
        {"queue": {"rate": "jobs", "capacity": 0.01}},
        {"auto": {**AUTO, "capacity": 0.01}},
    ],
    ids=lambda rule: next(iter(rule)),
)
def test_work_that_no_signal_shows_is_given_the_time_that_it_takes(rule):
    assert 100 <= seconds_until_zero(rule, idle={"after": "20s"})[0] <= 112


@pytest.mark.parametrize("rule", [{"queue": {"capacity": 10, "drain": "1m"}}, {"auto": AUTO}], ids=["queue", "auto"])
def test_replicas_that_are_still_serving_are_not_stopped(rule):
    rule = {kind: {**body, "rate": "jobs", "backlog": "depth", "served": "done"} for kind, body in rule.items()}
    host = Host(policy(rule, min=0, idle={"after": "15s"}), 1)
    assert host.counts(50, {"jobs": 0, "depth": 0, "done": 3}) == [1] * 50
    assert host.step({"jobs": 0, "depth": 0, "done": 0}).desired == 0
