"""`slo` in closed loops, with signals as they really come. The fleet is fluid, so only overload makes it slow."""

import math
import random
from collections import deque
from statistics import fmean

import pytest
import trimtab
from fluid import CAPACITY, DAY, GAUGES, HOUR, Host, close_loop, slo

each_gauge = pytest.mark.parametrize("gauges", GAUGES.values(), ids=GAUGES)


def wave(need=20):
    noise = random.Random(need)
    return lambda t: need * CAPACITY * (1 + 0.5 * math.sin(2 * math.pi * t / DAY)) * noise.gauss(1, 0.05)


def host(**keys):
    return Host(**{"interval": 30, "initial": 40, "duration": 1} | keys)


def between(run, values, start, end):
    return [value for t, value in zip(run.times, values, strict=True) if start < t <= end]


def capacity_at(run, t):
    return between(run, run.decisions, 0, t)[-1].proposals[0].details["capacity"]


@each_gauge
def test_it_learns_the_capacity_and_keeps_the_budget_with_little_to_spare(gauges):
    run = close_loop(slo(gauges=gauges), host(), wave(), 3 * DAY)
    assert run.details["capacity"] == pytest.approx(CAPACITY, rel=0.15)
    assert fmean(run.slow) <= 0.01
    assert fmean(run.counts(2 * DAY)) <= 1.25 * 20


@pytest.mark.parametrize(("idle", "full"), [(0.1, 0.6), (0.05, 1.8)])
def test_cpu_may_have_an_idle_level_and_be_full_at_any_reading(idle, full):
    cpu = host(distort=lambda _, seen: seen | {"busy": idle + (full - idle) * seen["busy"]})
    run = close_loop(slo(gauges=GAUGES["utilization"]), cpu, wave(), 3 * DAY)
    assert run.details["capacity"] == pytest.approx(CAPACITY, rel=0.15)
    assert fmean(run.slow) <= 0.01
    assert fmean(run.counts(2 * DAY)) <= 1.3 * 20


def test_readings_may_be_averaged_late_and_missing():
    past, chance = deque(maxlen=5), random.Random(0)

    def scraped(_, seen):
        past.append(seen)
        window = list(past)[:4]
        return {name: None if chance.random() < 0.05 else fmean(each[name] for each in window) for name in seen}

    run = close_loop(slo(averaged="2m", lag="30s"), host(distort=scraped), wave(), 3 * DAY)
    assert fmean(run.slow) <= 0.01
    assert fmean(run.counts(2 * DAY)) <= 1.35 * 20


@each_gauge
@pytest.mark.parametrize("factor", [0.5, 2])
def test_it_follows_a_deploy_within_an_hour(gauges, factor):
    deployed = host(capacity=lambda t: CAPACITY * (factor if t > DAY else 1))
    run = close_loop(slo(gauges=gauges), deployed, wave(), DAY + 3 * HOUR)
    assert capacity_at(run, DAY + HOUR) == pytest.approx(factor * capacity_at(run, DAY), rel=0.2)
    assert fmean(between(run, run.slow, DAY + HOUR, math.inf)) <= 0.01
    assert fmean(run.counts(DAY + HOUR, DAY + 2 * HOUR)) <= 1.6 * 24 / factor


@each_gauge
@pytest.mark.parametrize("lingering", [1, 4], ids=["failing", "hanging"])
def test_a_sick_dependency_raises_the_alert_and_leaves_no_mark(gauges, lingering):
    start, end = 2 * DAY, 2 * DAY + 2 * HOUR

    def sick(t, seen):
        ill = {"late": max(seen["late"], 0.3 * seen["arrivals"]), "in_flight": lingering * seen["in_flight"]}
        return seen | ill if start < t <= end else seen

    well, ill = (close_loop(slo(gauges=gauges), it, wave(), end + DAY) for it in (host(), host(distort=sick)))
    alerted = ["futile_growth" in decision.alerts for decision in ill.decisions]
    assert all(between(ill, alerted, start + HOUR / 2, end))
    assert not any(between(ill, alerted, DAY, start) + between(ill, alerted, end + HOUR / 2, math.inf))
    assert max(ill.counts(start, end)) <= 1.5 * max(well.counts(start, end))
    assert sum(ill.counts(end)) <= 1.15 * sum(well.counts(end))


@pytest.mark.parametrize("factor", [8, 15])
@pytest.mark.parametrize("background", [0, 0.3], ids=["healthy", "sick"])
def test_a_surge_beyond_any_before_is_answered_in_proportion(factor, background):
    def sick(t, seen):
        return seen | {"late": max(seen["late"], background * seen["arrivals"])} if t > DAY else seen

    usual, it = wave(4), host(initial=8, startup=120, distort=sick)
    surging = lambda t: usual(t) * (factor if t > DAY + HOUR else 1)  # noqa: E731
    run = close_loop(slo(gauges=GAUGES["utilization"]), it, surging, DAY + 2 * HOUR)
    need = 1.15 * 4 * factor
    assert need <= max(run.counts(DAY)) <= 5 * need


@each_gauge
@pytest.mark.parametrize("tail", [0.03, 0.3])
def test_a_threshold_below_the_services_own_tail_raises_the_alert(gauges, tail):
    strict = host(distort=lambda _, seen: seen | {"late": max(seen["late"], tail * seen["arrivals"])})
    run = close_loop(slo(gauges=gauges), strict, wave(), 2 * DAY)
    assert "futile_growth" in run.decisions[-1].alerts
    assert fmean(run.counts(DAY)) <= 40
    assert run.details["budget_used"] == pytest.approx(tail / 0.01, rel=0.3)


@each_gauge
def test_on_its_first_day_it_shrinks_with_care(gauges):
    run = close_loop(slo(gauges=gauges), host(initial=100), lambda _: 20 * CAPACITY, DAY)
    assert 60 <= min(run.counts(0, HOUR)) <= max(run.counts(0, HOUR)) <= 110
    assert fmean(run.slow) <= 0.01
    assert run.counts()[-1] <= 30


@each_gauge
@pytest.mark.parametrize("quiet", [0, 30, 600])
def test_a_fleet_found_idle_or_far_too_small_grows_to_fit(gauges, quiet):
    run = close_loop(slo(gauges=gauges), host(initial=3), lambda t: 30 * CAPACITY * (t >= quiet), 2 * HOUR)
    assert max(between(run, run.slow, HOUR / 2, math.inf)) == 0
    assert max(run.counts()) <= 2.5 * 30


@pytest.mark.parametrize("metric", ["arrivals", "late", "busy", "in_flight"])
@pytest.mark.parametrize("at", [30, 60, 6 * HOUR])
def test_one_absurd_reading_is_forgotten_by_the_next_day(metric, at):
    wrong = host(distort=lambda t, seen: seen | {metric: 1e12} if t == at else seen)
    right, run = (close_loop(slo(max=100), it, wave(), 2 * DAY) for it in (host(), wrong))
    assert sum(run.counts(DAY)) <= 1.15 * sum(right.counts(DAY))
    assert fmean(run.slow) <= 0.01


def test_budget_used_counts_what_was_shed_and_a_full_fleet_says_so():
    run = close_loop(slo(max=25, admit={"concurrency": 12}), host(initial=25, sheds=True), wave(), DAY / 2)
    assert any("over_budget" in decision.alerts for decision in run.decisions)
    assert run.details["budget_used"] == pytest.approx(fmean(run.slow) / 0.01, rel=0.2)


def test_where_replicas_start_in_seconds_a_surge_is_answered_in_seconds():
    run = close_loop(slo(), host(interval=1, startup=3, initial=15), lambda t: CAPACITY * (40 if t >= 900 else 10), 910)
    assert run.counts(900)[2] >= 0.95 * 40


@each_gauge
@pytest.mark.parametrize(("idle", "after"), [({}, HOUR / 2), ({"idle": {"after": 20}}, 20)])
def test_it_sleeps_when_requests_stop_and_a_trickle_wakes_it_gently(gauges, idle, after):
    demand = lambda t: 200 if t < HOUR else 1 if t > 3 * HOUR else 0  # noqa: E731
    run = close_loop(slo(gauges=gauges, min=0, **idle), host(interval=5), demand, 3 * HOUR + 60)
    assert min(run.counts(0, HOUR + after - 5)) > 0
    assert set(run.counts(HOUR + after - 5, 3 * HOUR)) == {0}
    assert 1 <= run.counts()[-1] <= 20


@each_gauge
def test_it_does_not_sleep_with_a_request_in_flight(gauges):
    long_request = host(distort=lambda t, seen: seen | {"in_flight": 1, "busy": 1} if 60 < t <= HOUR else seen)
    run = close_loop(slo(gauges=gauges, min=0, max=1, idle={"after": 20}), long_request, lambda t: t < 60, 2 * HOUR)
    assert (min(run.counts(0, HOUR)), run.counts()[-1]) == (1, 0)


def test_a_host_that_calls_seldom_still_shrinks():
    controller, count = trimtab.Controller(trimtab.Policy.from_dict(slo(max=100))), 50
    for t in range(0, DAY, 600):
        seen = {"arrivals": 100, "late": 0, "busy": 10 / count, "in_flight": 100}
        count = controller.step(t_ms=t * 1000, replicas=count, metrics=seen).desired
    assert 10 <= count <= 15


@each_gauge
def test_from_the_same_state_more_load_never_gives_fewer_replicas(gauges):
    policy, chance = trimtab.Policy.from_dict(slo(gauges=gauges, max=10_000)), random.Random(1)
    controller, count, level = trimtab.Controller(policy), 30, 200

    def step(it, t_ms, seen):
        return it.step(t_ms=t_ms, replicas=count, metrics={name: seen[name] for name in policy.metrics}).desired

    for t_ms in range(0, 1000 * DAY // 8, 15_000):
        level = chance.uniform(0, 600) if chance.random() < 0.02 else level
        load = level / CAPACITY / count
        seen = {"arrivals": level, "late": level * (load > 1), "busy": min(load, 1), "in_flight": level * max(load, 1)}
        more = {name: value * chance.choice([1, 1.02, 2, 1e3]) for name, value in seen.items()}
        higher = step(trimtab.Controller.restore(policy, controller.snapshot()), t_ms, more)
        count = step(controller, t_ms, seen)
        assert higher >= count, t_ms


def test_it_needs_utilization_or_requests_in_flight():
    with pytest.raises(ValueError, match=r"utilization: is required unless there is in_flight"):
        trimtab.Policy.from_dict({"max": 9, "rules": [{"slo": {"rate": "a", "slow": "b", "budget": 0.01}}]})
