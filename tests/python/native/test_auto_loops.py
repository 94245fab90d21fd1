"""`auto` in the loops of real hosts: idle starts, false readings, shedding, surges and flash crowds."""

import math
import random
from pathlib import Path

import pytest
import trimtab
from fluid import CAPACITY, DAY, HOUR, Host, auto, close_loop
from programs import ROOT

WITH_BACKLOG, RATE_ALONE = {"rate": "arrivals", "backlog": "depth"}, {"rate": "arrivals"}
each_wiring = pytest.mark.parametrize("metrics", [WITH_BACKLOG, RATE_ALONE], ids=["backlog", "rate alone"])


def noisy(need, deviation=0.05, seed=1):
    """Arrivals a second, for a `need` in replicas."""
    chance = random.Random(seed)
    return lambda t: need(t) * CAPACITY * chance.lognormvariate(0, deviation)


def mean(counts):
    return sum(counts) / len(counts)


@pytest.mark.parametrize(("interval", "startup"), [(1, 3), (15, 60), (60, 120)])
@pytest.mark.parametrize("before", [0, 0.01], ids=["silence", "a trickle"])
def test_an_idle_first_tick_costs_little(interval, startup, before):
    host = Host(interval=interval, startup=startup, initial=1)
    idle, busy = (
        close_loop(auto(), host, noisy(lambda t, first=first: first if t < interval else 2.8), HOUR).counts()
        for first in (before, 2.8)
    )
    assert max(idle) <= 2.5 * 2.8
    assert mean(idle) < 1.2 * mean(busy)


@each_wiring
@pytest.mark.parametrize("times", [[15], [15, 30, 45, 60], [HOUR]])
def test_absurd_readings_leave_no_mark_on_the_fleet_or_the_budget(metrics, times):
    host = Host(initial=60, distort=lambda t, seen: seen | {"arrivals": 1e12} if t in times else seen)
    surge = noisy(lambda t: 90 if 8 * HOUR <= t < 9 * HOUR else 30)
    run = close_loop(auto(metrics=metrics, max=150), host, surge, 12 * HOUR)
    assert mean(run.counts(4 * HOUR, 8 * HOUR)) < 1.15 * 30
    assert run.details["budget_used"] == pytest.approx(run.loss / 0.001, rel=0.2)


@each_wiring
@pytest.mark.parametrize("sheds", [False, True])
@pytest.mark.parametrize(("factor", "seconds", "interval"), [(4, 300, 15), (50, 300, 15), (50, 15, 15), (50, 600, 60)])
def test_budget_used_is_the_true_loss(metrics, sheds, factor, seconds, interval):
    host = Host(interval=interval, initial=20, sheds=sheds)
    run = close_loop(
        auto(loss=0.01, metrics=metrics), host, lambda t: 100 * (factor if 0 <= t - 4 * HOUR < seconds else 1), 5 * HOUR
    )
    # Without a backlog to go by, it cannot know that this host's queue holds less than `max_wait` of arrivals.
    error = 0.02 if "backlog" in metrics else 0.15
    assert run.details["budget_used"] == pytest.approx(run.loss / 0.01, rel=error)


QUEUE = {"rules": [{"queue": {"rate": "arrivals", "backlog": "depth", "capacity": CAPACITY, "drain": 10}}]}
each_rule = pytest.mark.parametrize("document", [auto(), QUEUE], ids=["auto", "queue"])


@each_rule
@pytest.mark.parametrize(("factor", "seconds", "interval"), [(1.5, 15, 15), (1.3, 30, 15), (1.5, 15, 1), (3, 15, 15)])
def test_shedding_loses_no_more_of_a_burst_than_the_queue_does(document, factor, seconds, interval):
    queued, shed = (
        close_loop(
            document,
            Host(interval=interval, initial=20, sheds=sheds),
            lambda t: 200 * (factor if t % 600 >= 600 - seconds else 1),
            4 * HOUR,
        )
        for sheds in (False, True)
    )
    assert shed.lost == pytest.approx(queued.lost, abs=1e-6)


@each_rule
def test_a_lasting_overload_is_shed_down_to_what_the_fleet_serves(document):
    run = close_loop(document | {"max": 10}, Host(initial=10, sheds=True), lambda t: 400 if t >= 600 else 90, 1200)
    assert [decision.admit for decision in run.decisions[41:]] == pytest.approx([0.25] * 39, abs=0.005)
    assert run.decisions[-1].concurrency_limit == 10 * CAPACITY * 10


def test_work_is_shed_when_the_replicas_that_it_waits_for_never_come():
    controller = trimtab.Controller(trimtab.Policy.from_dict(auto(max_wait=300, max=100, startup=60)))
    count, admits = 4, []
    for step in range(1, 41):
        seen = {"arrivals": 80, "depth": 40 * 15 * step}
        decision = controller.step(t_ms=step * 15_000, replicas=count, ready=4, metrics=seen)
        count = decision.desired
        admits.append(decision.admit)
    assert (admits[:15], admits[-1]) == ([1] * 15, 0.5)


@pytest.mark.parametrize("max_wait", [2, 10])
@pytest.mark.parametrize("factor", [1.5, 3])
def test_with_quick_starts_a_surge_in_noisy_traffic_is_soon_covered(max_wait, factor):
    host = Host(interval=1, startup=3, max_wait=max_wait, initial=20)
    demand = noisy(lambda t: 20 * (factor if t >= 2 * HOUR else 1), 0.01)
    counts = close_loop(auto(max_wait, 0.01), host, demand, 2 * HOUR + 120).counts(2 * HOUR + 3)
    assert min(counts) >= 0.97 * 20 * factor


def crowd(t, start, peak, rise_s):
    """The multiple of usual demand: it multiplies up to `peak`, and then fades."""
    since = max(0, t - start)
    return 1 + (peak ** min(since / rise_s, 1) - 1) * math.exp(-max(0, since - rise_s) / (2 * rise_s))


@pytest.mark.parametrize("interval", [15, 60])
@pytest.mark.parametrize("seed", range(3))
def test_it_keeps_up_with_heavy_tailed_flash_crowds(interval, seed):
    chance = random.Random(seed)
    crowds = [(n * 6 * HOUR, min(3 * chance.paretovariate(1), 60), chance.uniform(900, 1800)) for n in range(2, 8)]
    demand = noisy(lambda t: 10 * max(crowd(t, *one) for one in crowds), 0.03, seed)
    run = close_loop(auto(), Host(interval=interval, startup=120, initial=15), demand, 2 * DAY)
    assert run.loss < 0.01
    assert sum(run.counts()) * interval * CAPACITY < 1.35 * run.offered


@pytest.mark.parametrize("peak", [30, 80])
def test_one_flash_crowd_does_not_enlarge_the_fleet_for_days(peak):
    def afterwards(peak):
        demand = noisy(lambda t: 20 * crowd(t, 4 * DAY, peak, 1800), 0.25)
        run = close_loop(auto(loss=0.01, max=5000), Host(interval=300, startup=300, initial=30), demand, 7 * DAY)
        return mean(run.counts(4.5 * DAY))

    assert afterwards(peak) < 1.1 * afterwards(1)


def test_a_step_in_load_is_not_taken_for_a_trend():
    run = close_loop(auto(), Host(initial=30), noisy(lambda t: 80 if t >= 6 * HOUR else 20, 0.02), 7 * HOUR)
    assert max(run.counts()) < 1.25 * 80


@pytest.mark.parametrize("seed", range(3))
def test_the_example_does_not_flap(seed):
    trace = trimtab.scenario("daily", seed=seed)
    result = trimtab.simulate(ROOT / "examples/policies/auto.yaml", trace, capacity=10, max_wait="10s")
    assert not any("flapping" in alerts for alerts in result.to_pandas()["alerts"])
    assert result.summary["loss"] < 0.001


def test_a_snapshot_of_the_first_release_keeps_what_it_learned():
    """It saw three days of 200 a second, with 600 in the last five minutes of each hour."""
    policy = trimtab.Policy.from_dict(auto(loss=0.01, max=2000, interval=60, startup=120))
    snapshot = Path(__file__).with_name("hourly-peak-0.1.0.snapshot").read_bytes()

    def hour(controller):
        count, decisions = 20, []
        for minute in range(1, 55):
            seen = {"arrivals": 200, "depth": 0}
            decisions.append(controller.step(t_ms=(3 * DAY + minute * 60) * 1000, replicas=count, metrics=seen))
            count = decisions[-1].desired
        return decisions

    restored, fresh = hour(trimtab.Controller.restore(policy, snapshot)), hour(trimtab.Controller(policy))
    assert restored[0].proposals[0].details["budget_used"] == pytest.approx(0.96, abs=0.01)
    assert restored[40].desired < 30 < 40 < restored[-1].desired
    assert fresh[-1].desired < 30
