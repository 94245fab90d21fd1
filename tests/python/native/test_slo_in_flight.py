"""With only requests in flight, `slo` tells a queue from a dependency by trying replicas."""

import math
import random
from itertools import pairwise
from statistics import fmean

import pytest
from fluid import CAPACITY, DAY, GAUGES, HOUR, Host, close_loop, slo
from slo_steps import HORIZON, INTERVAL, load_of, serve, start


def only_in_flight(host, need, seconds, **keys):
    return close_loop(slo(gauges=GAUGES["in_flight"], **keys), host, lambda _: need * CAPACITY, seconds)


def timing_out(after):
    """Every request of a fleet that is too small waits until a proxy gives up on it, however small the fleet is."""
    return lambda _, seen: seen | ({"in_flight": after * seen["arrivals"]} if seen["late"] else {})


@pytest.mark.parametrize(("found", "need"), [(1, 4.5), (1, 12), (4, 13), (2, 100)])
@pytest.mark.parametrize("queue", [{"distort": timing_out(2)}, {"distort": timing_out(30)}, {"max_wait": DAY}])
def test_a_fleet_that_is_found_drowning_is_cured_and_stays_so(found, need, queue):
    run = only_in_flight(Host(initial=found, **queue), need, 12 * HOUR)
    assert fmean(run.slow[HOUR // 2 // INTERVAL :]) <= 0.01
    assert need <= min(run.counts(HOUR / 4, 2 * HOUR)) <= max(run.counts()) <= 4 * need
    assert not any("futile_growth" in decision.alerts for decision in run.decisions)


def minutes_slow(run, start):
    return sum(share > 0.5 for share in run.slow[start // INTERVAL :]) * INTERVAL / 60


def released(dearer, at):
    return lambda t: CAPACITY / (dearer if t > at else 1)


@pytest.mark.parametrize("dearer", [4, 6, 15])
@pytest.mark.parametrize("need", [5, 30])
def test_a_dearer_release_is_met_by_doubling_each_horizon_and_stays_met(need, dearer):
    host = Host(initial=2 * need, max_wait=2 / dearer, distort=timing_out(2), capacity=released(dearer, HOUR))
    run = only_in_flight(host, need, 3 * HOUR)
    assert 0 < minutes_slow(run, HOUR) <= math.ceil(math.log2(dearer)) * 1.5
    assert max(run.counts()) <= 4 * need * dearer


@pytest.mark.parametrize("dearer", [6, 15])
def test_a_dearer_release_is_met_after_hours_of_learning_too(dearer):
    host = Host(initial=8, max_wait=2 / dearer, distort=timing_out(2), capacity=released(dearer, 6 * HOUR))
    run = only_in_flight(host, 5, 12 * HOUR)
    assert fmean(run.slow[7 * HOUR // INTERVAL :]) <= 0.02


@pytest.mark.parametrize("dearer", [3, 6, 15, 40])
def test_requests_that_wait_with_no_timeout_are_slow_before_they_end(dearer):
    def as_they_end(_, seen):
        return seen | {"late": min(seen["late"], seen["finished"])}

    def play(**keys):
        host = Host(initial=30, max_wait=DAY, capacity=released(dearer, HOUR), **keys)
        return minutes_slow(only_in_flight(host, 15, 3 * HOUR), HOUR)

    assert play(distort=as_they_end) <= play() + 2 * HORIZON / 60


def test_streams_that_pile_up_beside_a_few_errors_are_not_slow():
    controller = start(GAUGES["in_flight"])
    for step in range(40):
        seen = {"arrivals": 1_000, "late": 5, "in_flight": 100_000 + 800 * INTERVAL * step}
        [decision] = serve(controller, 20, lambda _: seen, 1, step * INTERVAL)  # noqa: B023
    assert decision.proposals[0].details["budget_used"] == pytest.approx(0.5)


def test_a_trial_of_a_few_slow_requests_does_not_delay_the_answer_to_an_overload():
    def distort(t, seen):
        return timing_out(2)(t, seen) | {"late": max(seen["late"], 0.05 * seen["arrivals"] * (t > HOUR))}

    def play(at):
        host = Host(initial=30, max_wait=0.5, distort=distort, capacity=released(4, at))
        return only_in_flight(host, 15, 2 * HOUR)

    calm = play(DAY)
    begun = next(t for t, d in zip(calm.times, calm.decisions, strict=True) if "trying whether" in d.explain())
    at = int(begun) + 3 * HORIZON
    assert play(at).counts(at)[1] >= 2 * calm.counts(at)[0]


def test_a_share_that_was_taken_for_the_services_own_does_not_stall_a_search():
    controller = start(GAUGES["in_flight"])
    *_, calm = serve(controller, 20, load_of(15), 400)
    sick = {"arrivals": 150, "late": 120, "in_flight": 150}
    *_, given_up = serve(controller, calm.desired, lambda _: sick, 44, 400 * INTERVAL)
    assert "futile_growth" in given_up.alerts

    def queueing(count):
        return sick | {"late": 142 if count < 100 else 0, "in_flight": 1_500 if count < 100 else 600}

    assert max(d.desired for d in serve(controller, given_up.desired, queueing, 30, 444 * INTERVAL)) >= 100


def test_frequent_readings_and_instant_replicas_do_not_make_a_search_run_away():
    def hang(t, seen):
        return seen | ({"late": seen["arrivals"], "in_flight": 30 * seen["arrivals"]} if t > HOUR else {})

    run = only_in_flight(Host(interval=1, startup=0, initial=30, distort=hang), 15, HOUR + 45)
    assert max(run.counts(HOUR, HOUR + 25)) <= 2 * 30 < max(run.counts()) <= 12 * 30


@pytest.mark.parametrize("minutes", [2, 5, 20])
def test_the_replicas_that_a_hang_was_searched_with_are_given_back(minutes):
    def hang(t, seen):
        is_hung = HOUR < t <= HOUR + 60 * minutes
        return seen | ({"late": seen["arrivals"], "in_flight": 5 * seen["arrivals"]} if is_hung else {})

    run = only_in_flight(Host(initial=30, distort=hang), 15, 2 * HOUR, max=200)
    assert max(run.counts(HOUR + 60 * minutes + 900)) <= 1.5 * 30 < max(run.counts())
    assert not any(run.slow)


def test_a_queue_that_outgrows_the_maximum_keeps_the_fleet_there():
    run = only_in_flight(Host(initial=2, max_wait=DAY), 30, 3 * HOUR, max=20)
    assert set(run.counts(HOUR / 4)) == {20}
    assert "over_budget" in run.decisions[-1].alerts


def test_a_service_that_is_slow_in_any_fleet_is_searched_ever_more_seldom():
    def seen(_):
        return {"arrivals": 100, "late": 100, "in_flight": 200}

    decisions = list(serve(start(GAUGES["in_flight"]), 4, seen, 2 * DAY // INTERVAL))
    counts = [decision.desired for decision in decisions]
    assert 160 <= max(counts) <= 200
    assert sum(a <= 50 < b for a, b in pairwise(counts[DAY // INTERVAL :])) == 1
    assert fmean(counts[DAY // INTERVAL :]) <= 3 * 4
    assert "futile_growth" in decisions[-1].alerts


def test_answers_that_fall_with_the_fleet_are_not_less_demand():
    """A dependency is slow, so each replica ends few requests, and only those are counted."""
    controller = start(GAUGES["in_flight"])
    *_, before = serve(controller, 20, load_of(15), 400)

    def seen(count):
        return {"arrivals": min(count, 40), "late": min(count, 40), "in_flight": 3_000}

    assert min(d.desired for d in serve(controller, before.desired, seen, 1_000, 400 * INTERVAL)) >= before.desired


def test_a_stall_that_ends_during_a_trial_does_not_keep_the_replicas_that_choke_it():
    controller, count, counts = start(GAUGES["in_flight"]), 20, []
    for step in range(4 * HOUR // INTERVAL):
        # The first reading with 40 replicas is still well.
        is_stalled = (HOUR <= step * INTERVAL < HOUR + 900 and count < 40) or min(counts[-2:], default=0) >= 40
        seen = load_of(15)(count) | ({"late": 135, "in_flight": 300} if is_stalled else {})
        [decision] = serve(controller, count, lambda _: seen, 1, step * INTERVAL)  # noqa: B023
        counts.append(count := decision.desired)
    assert max(counts[2 * HOUR // INTERVAL :]) < 40 <= max(counts)


def beside_a_database(connections, need, seconds, **keys):
    """The times at which most requests are slow, since too many replicas are connected. A few are before that."""
    choked = []

    def distort(t, seen):
        share = seen["finished"] / CAPACITY / seen["busy"] / connections(t)
        if share < 1:
            return seen | {"late": max(seen["late"], 0.05 * seen["arrivals"] * (share > 0.8))}
        choked.append(t)
        return seen | {"late": 0.9 * seen["arrivals"], "in_flight": 30 * seen["arrivals"]}

    host = Host(initial=21, duration=1, distort=distort)
    close_loop(slo(gauges=GAUGES["in_flight"], **keys), host, lambda t: need(t) * CAPACITY, seconds)
    return choked


def test_replicas_that_choke_a_database_as_they_come_are_given_back_at_once():
    """A few slow requests start a trial, which takes the fleet past what the database bears."""
    slow = beside_a_database(lambda t: 100 if t < 600 else 24, lambda _: 15, 3 * HOUR)
    assert 0 < len(slow) * INTERVAL <= HORIZON


@pytest.mark.parametrize("bears", [24, 26, 28, 32])
def test_a_database_that_bears_less_than_a_doubling_is_seldom_choked(bears):
    """Finding a replica's limit overloads the fleet, and the replicas that answer that are too many."""
    slow = beside_a_database(lambda t: 100 if t < 600 else bears, lambda _: 15, 2 * DAY, max=100)
    assert len(slow) * INTERVAL <= 0.005 * 2 * DAY


def test_a_fleet_that_its_database_no_longer_bears_shrinks_with_the_load():
    slow = beside_a_database(lambda t: 100 if t < 600 else 15, lambda t: 15 if t < 2 * HOUR else 5, 6 * HOUR)
    assert slow[0] == 600
    assert slow[-1] < 2.5 * HOUR


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("gauges", [GAUGES["in_flight"], GAUGES["in_flight"] | {"served": "finished"}])
def test_a_stall_whose_slow_share_wavers_teaches_no_lower_capacity(seed, gauges):
    chance, controller, count = random.Random(seed), start(gauges, max=600), 20
    share = 0.9
    for t in range(0, 4 * HOUR, INTERVAL):
        share = chance.choice([0.84, 0.9, 0.95, 1]) if chance.random() < 0.3 else share
        stalled = {"late": 150 * share, "in_flight": 150 * (200 if count > 100 else 5)}
        seen = load_of(15)(count) | {"finished": 150} | (stalled if t >= HOUR else {})
        [decision] = serve(controller, count, lambda _: seen, 1, t)  # noqa: B023
        count = decision.desired
        assert t < HOUR or decision.proposals[0].details["capacity"] >= CAPACITY / 2


def test_requests_that_hang_for_ever_longer_are_not_less_demand():
    controller = start(GAUGES["in_flight"])
    *_, decision = serve(controller, 20, load_of(15), 400)
    before = decision.desired
    for step in range(400, 1_400):
        seen = dict.fromkeys(["arrivals", "late"], 150 * 0.99 ** (step - 400) + 1) | {"in_flight": 3_000}
        [decision] = serve(controller, decision.desired, lambda _: seen, 1, step * INTERVAL)  # noqa: B023
        assert decision.desired >= before


def test_a_second_trial_ends_as_soon_as_its_replicas_choke_a_stalled_database():
    controller, count, counts = start(GAUGES["in_flight"]), 20, []
    for t in range(0, 2 * HOUR, INTERVAL):
        # It bears the first trial, and by the second it bears fewer.
        wait = 200 if t > 1_500 and count > 24 else 2
        seen = load_of(15)(count) | ({"late": 135, "in_flight": 150 * wait} if t >= 600 else {})
        [decision] = serve(controller, count, lambda _: seen, 1, t)  # noqa: B023
        counts.append(count := decision.desired)
    assert 24 < max(counts[1_500 // INTERVAL :]) <= 2 * 24


def test_a_few_seconds_in_which_requests_stop_ending_do_not_shrink_a_fleet_that_has_just_grown():
    piling = [(120, 20, 100), (140, 40, 162), (150, 50, 220), (160, 60, 283)]
    stopping = [(120, 45, 298), (70, 30, 298), (27.5, 19, 298), (3.9, 3.9, 298)]
    controller, counts = start(GAUGES["in_flight"], interval=1), [4]
    for t, readings in enumerate([(100, 0, 0)] * 3 + piling + stopping):
        metrics = dict(zip(["arrivals", "late", "in_flight"], readings, strict=True))
        counts.append(controller.step(t_ms=t * 1000, replicas=counts[-1], metrics=metrics).desired)
    assert counts == sorted(counts)
    assert counts[-1] > 4
