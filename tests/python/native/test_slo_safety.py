"""Whatever `slo` has learned, what it sees comes first."""

import math
import random
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import pytest
import trimtab
from fluid import CAPACITY, DAY, GAUGES, HOUR, Host, close_loop, slo
from slo_steps import HORIZON, INTERVAL, each_gauge, load_of, serve, start

CASES = Path(__file__).parents[1] / "cases"


@each_gauge
@pytest.mark.parametrize("budget", [0.05, 0.005, 0.0001])
@pytest.mark.parametrize(("count", "busy"), [(10, 0.4), (2, 0.4), (10, 0.85), (300, 0.6)])
def test_a_flat_and_healthy_service_never_grows(gauges, budget, count, busy):
    counts = [d.desired for d in serve(start(gauges, budget=budget), count, load_of(count * busy), HOUR // INTERVAL)]
    assert counts == sorted(counts, reverse=True)
    assert 0.6 * count <= counts[-1] <= counts[0] == count


@pytest.mark.parametrize("learned", [0, 400])
@pytest.mark.parametrize("lost", [["arrivals", "late"], ["arrivals"], ["late"]])
def test_utilization_alone_grows_a_full_fleet_and_shrinks_none(learned, lost):
    controller = start()
    *_, before = serve(controller, 10, load_of(7), learned + 1)

    def blind(need):
        return lambda count: load_of(need, late=need > count)(count) | dict.fromkeys(lost)

    grown = list(serve(controller, before.desired, blind(30), 20, (learned + 1) * INTERVAL))
    assert grown[0].desired > before.desired
    assert 30 <= grown[-1].desired <= 75
    assert "signal_missing" in grown[-1].alerts
    after = serve(controller, grown[-1].desired, blind(1), 100, (learned + 21) * INTERVAL)
    assert {decision.desired for decision in after} == {grown[-1].desired}


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize("gauge", ["in_flight", 0.32, 0.6, 4])
def test_an_unknown_limit_is_approached_in_small_steps_and_remembered(gauge, noise):
    chance, scale = random.Random(0), 1 if gauge == "in_flight" else gauge
    host = Host(interval=30, initial=50, duration=1, distort=lambda _, seen: seen | {"busy": scale * seen["busy"]})
    gauges = GAUGES["in_flight" if gauge == "in_flight" else "utilization"]
    run = close_loop(slo(gauges=gauges), host, lambda _: 20.5 * CAPACITY * chance.gauss(1, noise), 14 * DAY)
    hours = sorted({t // HOUR for t, share in zip(run.times, run.slow, strict=True) if share})
    approach = run.counts(0, (hours or [24])[0] * HOUR)
    assert all(after >= 0.85 * before for before, after in pairwise(approach))
    capacities = [decision.proposals[0].details["capacity"] for decision in run.decisions[2 * DAY // 30 :]]
    assert max(capacities) <= 1.1 * CAPACITY
    # Noise is what the budget is for. Without any, only the search for the limit can make requests slow.
    assert fmean(run.slow) <= 0.01 if noise else len([hour for hour in hours if hour - 1 not in hours]) <= 2
    assert fmean(run.counts(7 * DAY)) <= 1.25 * 20.5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("need", "duration"), [(2.5, 0.05), (20, 0.05), (20, 1)])
def test_requests_in_flight_may_be_counted_at_an_instant(seed, need, duration):
    chance = random.Random(seed)

    def instant(_, seen):
        count, left = 0, seen["in_flight"]
        while (left := left - chance.expovariate(1)) > 0:  # Poisson
            count += 1
        return seen | {"in_flight": count}

    host = Host(initial=round(1.6 * need), duration=duration, distort=instant)
    demand = lambda t: need * CAPACITY * (1 + 0.3 * math.sin(2 * math.pi * t / DAY))  # noqa: E731
    run = close_loop(slo(gauges=GAUGES["in_flight"]), host, demand, 2 * DAY)
    capacities = [decision.proposals[0].details["capacity"] for decision in run.decisions]
    assert 0.5 * CAPACITY <= min(capacities) <= max(capacities) <= 1.5 * CAPACITY
    assert fmean(run.slow) <= 0.01
    assert fmean(run.counts(DAY)) <= 1.4 * need + 1


@each_gauge
@pytest.mark.parametrize("factor", [2, 5, 20])
@pytest.mark.parametrize("at", [30, 600, DAY])
def test_a_surge_is_answered_in_its_first_tick_and_as_well_as_by_total(gauges, factor, at):
    def play(document):
        host = Host(initial=10, duration=1)
        return close_loop(document, host, lambda t: 7 * CAPACITY * (factor if t >= at else 1), at + 900)

    ours, total = play(slo(gauges=gauges)), play({"rules": [{"total": {"metric": "arrivals", "per_replica": 8}}]})
    first = ours.decisions[at // INTERVAL]
    assert first.desired >= 7 * factor
    assert sum(ours.slow[at // INTERVAL :]) <= sum(total.slow[at // INTERVAL :])
    assert max(ours.counts()) <= 3 * 7 * factor
    [proposal] = first.proposals
    covered = proposal.reading / proposal.details["capacity"] * (1 + proposal.details["headroom"])
    assert covered == pytest.approx(first.desired)
    assert "the fleet is overloaded" in first.explain()


@pytest.mark.parametrize("startup", [0, 1, 2])
@pytest.mark.parametrize("dearer", [3, 4, 5])
def test_replicas_that_start_at_once_do_not_go_on_doubling_while_a_queue_drains(startup, dearer):
    def as_they_end(_, seen):
        return seen | {"late": seen["finished"] * (seen["late"] > 0)}

    host = Host(1, startup, DAY, 5, capacity=lambda t: CAPACITY / (dearer if t > 60 else 1), distort=as_they_end)
    run = close_loop(slo(), host, lambda _: 4.5 * CAPACITY, 120)
    assert not any(run.slow[90:])
    assert max(run.counts()) <= 3 * 4.5 * dearer


def test_a_load_that_is_served_well_is_not_called_an_overload():
    controller = start()
    *_, calm = serve(controller, 10, load_of(2), 10)
    [grown] = serve(controller, calm.desired, load_of(6), 1, 10 * INTERVAL)
    assert grown.desired > calm.desired
    assert "the load is more than these replicas are trusted with" in grown.explain()


@pytest.mark.parametrize("idle", [0.03, 0.15, 3])
@pytest.mark.parametrize("errors", [0.02, 1])
def test_errors_do_not_grow_a_nearly_idle_service(idle, errors):
    chance = random.Random(0)

    def seen(count):
        requests = chance.randint(0, 6)
        late = sum(chance.random() < errors for _ in range(requests))
        return {"arrivals": requests / INTERVAL, "late": late / INTERVAL, "busy": idle * (1 + requests / 100 / count)}

    counts = [decision.desired for decision in serve(start(min=2), 2, seen, 2 * DAY // INTERVAL)]
    assert fmean(counts) <= (2.5 if errors < 1 else 8)


@each_gauge
def test_a_fleet_that_has_never_had_a_request_shrinks(gauges):
    counts = [decision.desired for decision in serve(start(gauges, min=2), 50, load_of(0), 130)]
    assert (counts[18], counts[-1]) == (50, 2)


@pytest.mark.parametrize("first", [0.1, 2, 8])
def test_a_trickle_before_the_load_arrives_does_not_make_requests_seem_long(first):
    controller = start(GAUGES["in_flight"])
    (decision,) = serve(controller, 2, lambda _: {"arrivals": first, "late": 0, "in_flight": first * 0.05}, 1)
    later = serve(controller, decision.desired, lambda _: {"arrivals": 100, "late": 0, "in_flight": 5}, 40, INTERVAL)
    # Five requests in flight, on replicas that may each serve one at a time.
    assert 5 <= max(decision.desired for decision in later) <= 15


def test_overload_that_makes_replicas_unready_grows_the_fleet():
    controller, counts = start(), [8]
    *_, _ = serve(controller, 8, load_of(6.5), 30)
    # The replicas count requests as they finish, so the rate falls with the ready ones.
    seen = {"arrivals": 2 * CAPACITY, "late": 2 * CAPACITY, "busy": 1}
    for step in range(30, 70):
        counts.append(controller.step(t_ms=step * 15_000, replicas=counts[-1], ready=2, metrics=seen).desired)
    assert counts == sorted(counts)
    assert 16 <= counts[-1] <= 40


@each_gauge
@pytest.mark.parametrize("most", [70, 100, 2_000])
def test_replicas_that_make_things_worse_are_given_back(gauges, most):
    """A database stalls for twenty minutes, and would never recover under the connections of 45 replicas."""
    controller, count, counts = start(gauges, max=most), 20, []
    for step in range(4 * HOUR // INTERVAL):
        is_stalled = HOUR <= step * INTERVAL < HOUR + 1_200 or count >= 45
        stalled = {"late": 0.9 * 15 * CAPACITY, "in_flight": 20 * 15 * CAPACITY}
        seen = load_of(15)(count) | (stalled if is_stalled else {})
        [decision] = serve(controller, count, lambda _: seen, 1, step * INTERVAL)  # noqa: B023
        counts.append(count := decision.desired)
    assert max(counts[2 * HOUR // INTERVAL :]) < 45


@each_gauge
def test_errors_do_not_keep_a_fleet_at_its_maximum(gauges):
    decisions = list(serve(start(gauges, max=40), 40, load_of(10, late=0.3), DAY // INTERVAL))
    assert fmean(decision.desired for decision in decisions[-1000:]) <= 20
    assert "futile_growth" in decisions[-1].alerts


def test_load_adds_little_to_a_tail_that_is_over_the_budget():
    service = {"capacity": 100, "threshold": "250ms", "service_time": "80ms", "spread": 0.7, "routing": "random"}
    day = trimtab.scenario("daily", rate=2000)
    summary = trimtab.simulate(CASES / "live/slo-own-tail.yaml", day, **service).summary
    assert 0.024 <= summary["slow_share"] <= 0.04


def random_history(controller, chance):
    """Spells of sense and nonsense, with gaps. Returns the time and the count at its end."""
    t, count = 0, chance.randint(1, 60)
    for _ in range(chance.randint(1, 25)):
        need, cost, full = 10 ** chance.uniform(-1, 2), 10 ** chance.uniform(-1, 1), chance.choice([1, 1, 0.3, 4, 100])
        sick, false = chance.choice([0, 0, 0.02, 0.3, 1]), chance.choice([None, *controller.policy.metrics])
        wrong = chance.choice([None, 0, 1e12, chance.uniform(0, 100)])

        def seen(count):
            rate, load = need * CAPACITY / cost * chance.gauss(1, 0.05), need / count  # noqa: B023
            late = rate * max(sick, load > 1)  # noqa: B023
            readings = {"arrivals": rate, "late": late, "busy": full * min(load, 1), "in_flight": rate * cost}  # noqa: B023
            return readings | {false: wrong}  # noqa: B023

        steps = round(10 ** chance.uniform(0, 3))
        *_, last = serve(controller, count, seen, steps, t)
        t, count = t + steps * INTERVAL + chance.choice([0, 0, 0, HOUR]), last.desired
    return t, count


@pytest.mark.parametrize("seed", range(150))
def test_after_any_history_a_full_and_slow_fleet_grows_and_is_soon_within_budget(seed):
    chance = random.Random(seed)
    gauges = GAUGES[chance.choice(["both", "utilization"])]
    controller = start(gauges, budget=0.01)
    t, count = random_history(controller, chance)
    count = min(count, 100)
    need = count * chance.uniform(1.05, 4)
    host = Host(initial=count, duration=1, controller=controller, since=t)
    run = close_loop(slo(gauges=gauges), host, lambda _: need * CAPACITY * chance.gauss(1, 0.02), 4 * HOUR)
    assert max(run.counts(0, 2 * HORIZON)) > count
    assert fmean(run.slow[HOUR // 2 // INTERVAL :]) <= 0.01


INCIDENTS = {
    "cheap requests": lambda s: s | {"arrivals": 10 * s["arrivals"]},
    "errors": lambda s: s | {"late": s["arrivals"]},
    "hanging": lambda s: s | {"late": max(s["late"], 0.6 * s["arrivals"]), "in_flight": 30 * s["in_flight"]},
    "rates read 0": lambda s: s | {"arrivals": 0, "late": 0},
    "no readings": dict.fromkeys,
    "absurd gauges": lambda s: s | {"busy": 1e9, "in_flight": 1e9},
    "idle gauges": lambda s: s | {"busy": 0, "in_flight": 0},
}


@each_gauge
@pytest.mark.parametrize("seed", range(30))
def test_within_half_an_hour_of_an_incident_it_is_back_within_budget(gauges, seed):
    chance, spells, end = random.Random(seed), [], 6 * HOUR
    for _ in range(chance.randint(1, 4)):
        begin = end + chance.uniform(0, HOUR)
        end = begin + 10 ** chance.uniform(1.5, 4)
        spells.append((begin, end, INCIDENTS[chance.choice(list(INCIDENTS))]))
    need, dearer = chance.uniform(3, 60), chance.choice([0.5, 1, 1, 3])
    host = Host(
        initial=math.ceil(1.4 * need),
        duration=1,
        capacity=lambda t: CAPACITY / (dearer if t > spells[-1][0] else 1),
        distort=lambda t, seen: next((change(seen) for a, b, change in spells if a < t <= b), seen),
    )
    demand = lambda t: need * CAPACITY * (1 + 0.3 * math.sin(2 * math.pi * t / DAY)) * chance.gauss(1, 0.03)  # noqa: E731
    run = close_loop(slo(gauges=gauges), host, demand, end + 12 * HOUR)
    assert fmean(run.slow[int(end + HOUR / 2) // INTERVAL :]) <= 0.01
    assert fmean(run.counts(end + 11 * HOUR)) <= 2.5 * need * dearer + 2


@each_gauge
def test_requests_that_all_stop_at_once_may_be_hanging(gauges):
    controller = start(gauges)
    *_, before = serve(controller, 30, load_of(20), 1_000)
    counts = [decision.desired for decision in serve(controller, before.desired, load_of(0), 120, 1_000 * INTERVAL)]
    assert set(counts[: 600 // INTERVAL]) == {before.desired}
    assert counts[-1] <= before.desired / 4


def test_a_limit_of_utilization_that_a_stall_feigned_is_taken_back():
    """Utilization happens to stay level as replicas come, and then the stall ends. A second one outlasts them."""

    def distort(t, seen):
        stalled = {"late": 0.9 * seen["arrivals"]}
        return seen | (stalled | {"busy": 0.4} if HOUR < t <= HOUR + 300 else stalled if t > 1.5 * HOUR else {})

    def demand(t):
        return CAPACITY * (1 if t < 120 else 8 if t < HOUR else 4)

    run = close_loop(slo(), Host(initial=10, distort=distort), demand, 2 * HOUR)
    borne = 8 * CAPACITY / min(run.counts(600, HOUR))
    assert run.decisions[int(1.4 * HOUR) // INTERVAL].proposals[0].details["capacity"] < borne
    assert borne <= run.details["capacity"] <= CAPACITY


@each_gauge
def test_requests_that_come_back_after_a_long_hang_are_served_within_a_horizon(gauges):
    def as_they_end(_, seen):
        return seen | {"arrivals": seen["finished"], "late": seen["late"] * seen["finished"] / max(seen["arrivals"], 1)}

    host = Host(initial=30, duration=1, distort=as_they_end)
    run = close_loop(slo(gauges=gauges, min=1), host, lambda t: 0 if 6 * HOUR <= t < 8 * HOUR else 200, 9 * HOUR)
    assert min(run.counts()) <= 2
    assert sum(run.slow[8 * HOUR // INTERVAL :]) * INTERVAL <= HORIZON
