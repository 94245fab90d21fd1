import copy
import random

import pytest
import trimtab
from loop import Host, policy


def rule(**keys):
    return {"concurrency": {"per_replica": 10, **({} if "rate" in keys else {"metric": "busy"}), **keys}}


def host(replicas, top=None, **keys):
    """Steps every 2 s, with no damping but the rule's own."""
    top = {"interval": "2s", "up": {"tolerance": 0}, "down": {"window": 0, "tolerance": 0}, **(top or {})}
    return Host(policy(rule(**keys), **top), replicas)


def settled(replicas, **keys):
    service = host(replicas, **keys)
    assert set(service.counts(40, [10 * replicas])) == {replicas}
    return service


def test_a_mild_rise_is_followed_over_the_stable_window():
    counts = settled(10).counts(31, [160])
    assert [counts[step] for step in (0, 4, 14, 29, 30)] == [11, 11, 13, 16, 16]


def test_a_burst_is_followed_over_the_panic_window_and_held_for_a_stable_one():
    service = settled(10)
    burst = [service.step([700], ready=10) for _ in range(3)]
    assert [(decision.desired, decision.reason) for decision in burst] == [(30, "panic"), (50, "panic"), (70, "panic")]
    assert burst[-1].proposals[0].details == {"stable": 160, "panic": 700, "waiting": 0}
    assert "(in panic)" in burst[-1].explain()
    assert service.counts(31, [100]) == [70] * 30 + [10]


@pytest.mark.parametrize(("load", "reason"), [(199, "proposal"), (200, "panic")])
def test_panic_begins_at_the_threshold(load, reason):
    assert settled(10, panic={"window": "2s"}).step([load]).reason == reason


def test_one_replica_just_over_target_does_not_panic():
    assert host(1).step([11]).reason == "proposal"


def test_a_load_that_has_come_back_stops_the_shrinking():
    service = host(10)
    for load in [0] * 27 + [100] * 3:
        decision = service.step([load], replicas=10)
    assert (decision.proposals[0].details["stable"], decision.desired) == (10, 10)


@pytest.mark.parametrize("step_ms", [250, 2000, 6000])
def test_the_average_is_over_time_however_often_the_host_calls(step_ms):
    service = host(15)
    for t_ms in range(0, 120_001, step_ms):
        decision = service.step([100 if t_ms <= 90_000 else 200], t_ms=t_ms)
    assert decision.proposals[0].reading == pytest.approx(150, abs=4)


@pytest.mark.parametrize(
    ("keys", "metrics", "desired"),
    [
        ({"duration": "500ms"}, {"arrivals": 200}, 10),
        ({"latency": "seconds"}, {"arrivals": 200, "seconds": 0.25}, 5),
        ({"latency": "seconds"}, {"arrivals": 200, "seconds": [0.2, 0.3]}, 5),
        ({"latency": "seconds", "timeout": "3s"}, {"arrivals": 200, "seconds": 90}, 60),
        ({"latency": "seconds", "duration": "500ms"}, {"arrivals": 200, "seconds": None}, 10),
    ],
)
def test_concurrency_is_rate_times_duration(keys, metrics, desired):
    assert host(2, rate="arrivals", **keys).step(metrics).desired == desired


def test_requests_wake_a_service_that_has_no_latency_yet_and_none_let_it_sleep():
    service = host(0, {"min": 0}, rate="arrivals", latency="seconds", window="10s")
    assert service.counts(2, {"arrivals": 0, "seconds": None}) == [0, 0]
    assert service.step({"arrivals": 30, "seconds": None}).desired == 1
    assert service.counts(5, {"arrivals": 30, "seconds": 0.2})[-1] == 1
    assert service.counts(5, {"arrivals": 0, "seconds": None}) == [1, 1, 1, 1, 0]


def test_a_missing_reading_holds_and_is_not_averaged_as_zero():
    service = settled(10)
    assert {service.step([None]).reason for _ in range(5)} == {"signal_missing"}
    assert service.step([100]).proposals[0].reading == 100


@pytest.mark.parametrize("dead", ["busy", "queued"])
def test_one_of_two_signals_may_grow_the_fleet_but_not_shrink_it(dead):
    assert host(5, backlog="queued").step({"busy": 10, "queued": 10, dead: None}).desired == 5
    assert host(5, backlog="queued").step({"busy": 90, "queued": 90, dead: None}).desired == 9


def test_shed_requests_still_count():
    assert host(5).step([50], admitted=0.25).desired == 20


def test_provisioned_concurrency_is_a_floor_even_without_a_signal():
    service = host(0, {"min": 0}, provisioned=45, per_replica=7, limit=10)
    assert service.step([None]).desired == 5
    assert set(service.counts(200, [0])) == {5}


def test_the_cap_bounds_the_count_and_what_is_admitted():
    decision = host(5, cap=45).step([180])
    assert (decision.desired, decision.reason, decision.concurrency_limit, decision.admit) == (5, "cap", 45, 0.25)
    assert "at_maximum" in decision.alerts


def test_a_cap_of_zero_refuses_everything():
    decision = host(0, {"min": 0}, cap=0).step([50])
    assert (decision.desired, decision.admit, decision.concurrency_limit) == (0, 0, 0)


def test_leaving_panic_does_not_cancel_capacity_that_is_starting():
    service = host(100)
    decisions = [service.step([10_000], ready=min(1000, 100 + step * 4 // 3)) for step in range(800)]
    assert {decision.desired for decision in decisions} == {1000}
    assert [decisions[0].reason, decisions[-1].reason] == ["panic", "steady"]


@pytest.mark.parametrize("form", ["metric", "backlog", "rate"])
def test_a_slow_start_does_not_turn_a_batch_into_a_flood(form):
    keys = {"metric": {}, "backlog": {"backlog": "queued"}, "rate": {"rate": "arrivals", "backlog": "queued"}}[form]
    service = Host(policy(rule(duration="100ms", **keys), min=0, interval="2s", startup="25s"), 0)
    jobs, counts = 2000, []
    for second in range(0, 48, 2):
        ready = int(second > 25)
        running = min(jobs, 10 * ready)
        busy = jobs if form == "metric" else running
        counts.append(service.step({"busy": busy, "queued": jobs - running, "arrivals": 0}, ready=ready).desired)
        jobs = max(0, jobs - 200 * ready)
    assert (set(counts), jobs) == ({1}, 0)


def untimed_queue(replicas, jobs, arrivals, seconds, **keys):
    """Jobs of 0.1 s under a rule that is not told so. Gives the counts, and the jobs that are left."""
    service = Host(policy(rule(**keys), min=0, interval="2s", startup="25s"), replicas)
    requested = [replicas] * 13
    for _ in range(seconds // 2):
        ready = min(requested[-13:])
        busy = min(jobs, 10 * ready) if keys else jobs
        requested.append(service.step({"busy": busy, "queued": jobs - busy}, ready=ready).desired)
        jobs = max(0, jobs + 2 * (arrivals - 100 * ready))
    return requested[13:], jobs


@pytest.mark.parametrize("keys", [{}, {"backlog": "queued"}, {"backlog": "queued", "latency": "seconds"}])
def test_a_batch_of_unknown_duration_is_left_to_the_one_replica_that_clears_it(keys):
    counts, jobs = untimed_queue(0, 2000, 0, 60, **keys)
    assert (set(counts), jobs) == ({1}, 0)


def test_a_queue_of_unknown_duration_grows_the_fleet_tenfold_at_most_in_each_start_up():
    assert max(untimed_queue(1, 2000, 0, 60)[0]) == 10
    counts, jobs = untimed_queue(0, 300, 150, 120)
    assert (max(counts), jobs) == (10, 0)
    counts, jobs = untimed_queue(0, 10_000, 5000, 300)
    assert (max(counts) >= 50, jobs) == (True, 0)


def test_requests_that_stay_in_flight_get_all_their_replicas():
    service, requested = host(0, {"min": 0}), [0] * 5
    for _ in range(100):
        requested.append(service.step([2000], ready=min(requested[-5:])).desired)
    assert requested[-1] == max(requested) == 200


@pytest.mark.parametrize("reading", [None, [0] * 9 + [None]], ids=["missing", "partial"])
def test_time_without_a_whole_reading_does_not_lower_the_average(reading):
    service = settled(10)
    service.counts(29, [reading])
    assert service.step([0]).desired == 10


def test_a_queue_that_arrivals_keep_filling_is_caught_up_with():
    service, jobs = host(1, {"startup": "10s"}, duration="100ms"), 0
    requested = [1] * 5
    for _ in range(150):
        ready = min(requested[-5:])
        jobs = max(0, jobs + 2 * (950 - 100 * ready))
        requested.append(service.step([jobs + min(95, 10 * ready)], ready=ready).desired)
    assert (requested[-1], jobs) == (10, 0)
    assert max(requested) <= 25


def test_a_snapshot_keeps_the_windows_and_the_panic():
    service = settled(10)
    service.step([700])
    restored = trimtab.Controller.restore(service.controller.policy, service.controller.snapshot())
    for _ in range(35):
        decision = service.step([100])
        assert restored.step(t_ms=decision.t_ms, replicas=decision.replicas, metrics=[100]) == decision


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metric": None}, ": needs either metric or rate"),
        ({"metric": "busy", "rate": "arrivals"}, ": needs either metric or rate"),
        ({"rate": "arrivals"}, ".duration: is required with rate"),
        ({"per_replica": None}, ".per_replica: is required"),
        ({"limit": 5}, ".limit: must not be below per_replica"),
        ({"timeout": "3s"}, ".timeout: needs duration or latency"),
        ({"drain": "3s"}, ".drain: needs duration or latency"),
        ({"duration": 0}, ".duration: must be above 0"),
        ({"window": 0}, ".window: must be above 0"),
        ({"panic": {"window": "61s"}}, ".panic.window: must not be longer than window"),
        ({"panic": {"threshold": 1}}, ".panic.threshold: must be above 1"),
        ({"provisioned": 50, "cap": 40}, ".provisioned: must not be above cap"),
        ({"provisioned": 10_001}, ".provisioned: needs more replicas than max"),
        ({"cap": 0}, ".cap: of 0 needs min: 0"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(ValueError, match=rf"^rules\[0\]\.concurrency{message}"):
        policy(rule(**keys))


def test_without_a_duration_a_higher_reading_never_gives_fewer_replicas():
    chance, service = random.Random(1), host(5, {"min": 0})
    for _ in range(500):
        seen = {"ready": chance.randint(0, service.replicas), "admitted": chance.choice([1, 1, 0.3])}
        later = {"t_ms": service.t_ms + 2000, "replicas": service.replicas, **seen}
        loads = sorted(chance.expovariate(1) * 10 ** chance.randint(0, 4) for _ in range(8))
        counts = [copy.copy(service.controller).step(metrics=[load], **later).desired for load in loads]
        assert counts == sorted(counts)
        service.step([chance.choice(loads)], **seen)
