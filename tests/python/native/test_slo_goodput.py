"""Where every request is slow in any fleet that `slo` tries, `served` tells whether replicas matter."""

from statistics import fmean

import pytest
from fluid import CAPACITY, DAY, HOUR, Host, close_loop, slo
from slo_steps import INTERVAL, load_of, serve, start

GAUGES = {"in_flight": "in_flight", "served": "finished"}
NEED = 15


def at_a_proxy(_, seen):
    """Requests that wait are given up after two seconds."""
    return seen | ({"in_flight": 2 * seen["arrivals"]} if seen["late"] else {})


def at_the_replicas(_, seen):
    """What a replica sheds is not counted, and its own queue is bounded."""
    ended = seen["finished"]
    return seen | ({"arrivals": ended, "late": ended, "in_flight": 5 * ended} if seen["late"] else {})


def after_a_release(dearer, counted, most):
    host = Host(initial=24, max_wait=2 / dearer, distort=counted, capacity=lambda t: CAPACITY / (dearer ** (t > HOUR)))
    return close_loop(slo(gauges=GAUGES, max=most), host, lambda _: NEED * CAPACITY, DAY)


@pytest.mark.parametrize("counted", [at_a_proxy, at_the_replicas])
@pytest.mark.parametrize(("dearer", "most"), [(2, 24), (4, 30), (4, 50), (15, 100)])
def test_a_release_that_needs_more_than_the_maximum_keeps_the_fleet_there(counted, dearer, most):
    run = after_a_release(dearer, counted, most)
    assert fmean(run.counts(1.5 * HOUR)) >= 0.95 * most
    assert min(run.counts(1.5 * HOUR)) >= 0.8 * most - 1
    assert any("over_budget" in decision.alerts for decision in run.decisions[-20:])
    assert any("fewer replicas would serve fewer requests" in decision.explain() for decision in run.decisions)


@pytest.mark.parametrize("dearer", [4, 15])
def test_replicas_that_count_only_what_they_serve_are_doubled_until_they_serve_all(dearer):
    def half_slow(t, seen):
        counted = at_the_replicas(t, seen)
        return counted | {"late": 0.45 * counted["late"]}

    run = after_a_release(dearer, half_slow, 2_000)
    assert fmean(run.slow[int(1.5 * HOUR) // INTERVAL :]) <= 0.01


def behind_a_dependency(sick, hours=4, most=300):
    """The decisions after a healthy hour. `sick` gives what is read in place of the usual, at each time and count."""
    controller, count, decisions = start(GAUGES, max=most), 20, []
    for t in range(-HOUR, hours * HOUR, INTERVAL):
        seen = load_of(NEED)(count) | {"finished": NEED * CAPACITY} | (sick(t, count) if t >= 0 else {})
        [decision] = serve(controller, count, lambda _: seen, 1, t + HOUR)  # noqa: B023
        count = decision.desired
        decisions += [decision] * (t >= 0)
    return decisions


def answering(share):
    return {"late": NEED * CAPACITY, "finished": share * NEED * CAPACITY, "in_flight": 30 * NEED * CAPACITY}


@pytest.mark.parametrize("share", [1, 0.7, 0.3])
def test_a_dependency_that_answers_late_is_not_searched_to_the_maximum(share):
    decisions = behind_a_dependency(lambda *_: answering(share))
    counts = [decision.desired for decision in decisions]
    assert max(counts) <= 4 * counts[0]
    assert fmean(counts) <= 2 * NEED
    assert "futile_growth" in decisions[-1].alerts


@pytest.mark.parametrize("most", [110, 220, 300])
def test_replicas_are_not_kept_for_a_gain_that_was_a_dependency_recovering(most):
    """It answers more and more while the fleet grows, and then the fleet chokes it."""

    def sick(t, count):
        return answering(min(0.02 * 1.4 ** (t / INTERVAL), 0.6)) if t < 300 or count > 40 else {}

    decisions = behind_a_dependency(sick, most=most)
    assert max(decision.desired for decision in decisions[: 600 // INTERVAL]) > 40
    assert max(decision.desired for decision in decisions[HOUR // INTERVAL :]) <= 40


def test_replicas_are_not_futile_before_they_could_have_ended_a_request():
    counts = [14] * 6

    def sick(_, count):
        counts.append(count)
        return answering(min(min(counts[-6:]) / 50, 1)) | {"in_flight": 90 * NEED * CAPACITY}

    behind_a_dependency(sick, hours=1)
    assert counts[6:24] == sorted(counts[6:24])
    assert counts[23] >= 50


def test_the_rule_goes_on_without_served():
    decisions = list(serve(start(GAUGES), 50, load_of(10), 2 * HOUR // INTERVAL))
    assert decisions[-1].desired < 50
    assert not decisions[-1].alerts
