"""The queueing model, against requests that are simulated one by one."""

import heapq

import numpy as np
import pytest
import trimtab


def fixed(count):
    return {"min": count, "max": count, "rules": [{"total": {"metric": "rate", "per_replica": 1}}]}


def one_by_one(rates, replicas, *, slots, spread, routing, threshold, wait_only=False):
    """The slow share and the mean in flight, for a rate in each minute and requests that take a second on average."""
    random = np.random.default_rng(1)
    arrivals = np.concatenate(
        [60 * (at + np.sort(random.random(random.poisson(60 * r)))) for at, r in enumerate(rates)]
    )
    takes = random.lognormal(-(spread**2) / 2, spread, len(arrivals))
    pools = [[0.0] * slots for _ in range(replicas)] if routing == "random" else [[0.0] * (slots * replicas)]
    waits = []
    for at, took, pool in zip(arrivals, takes, random.integers(len(pools), size=len(arrivals)), strict=True):
        waits.append(max(pools[pool][0] - at, 0))
        heapq.heapreplace(pools[pool], at + waits[-1] + took)
    return np.mean((waits if wait_only else waits + takes) > np.float64(threshold)), sum(waits + takes) / 60 / len(
        rates
    )


@pytest.mark.parametrize(
    ("rates", "replicas", "model"),
    [
        ([0.7] * 1500, 1, {"slots": 1, "spread": 0.8, "routing": "shared", "threshold": 8}),
        ([10] * 200, 3, {"slots": 4, "spread": 0.5, "routing": "shared", "threshold": 3}),
        ([16] * 200, 5, {"slots": 4, "spread": 1, "routing": "random", "threshold": 8}),
        ([34] * 100, 5, {"slots": 8, "spread": 0.5, "routing": "shared", "threshold": 0.2, "wait_only": True}),
        (([20] * 20 + [50] * 2) * 4 + [20] * 5, 5, {"slots": 8, "spread": 0.3, "routing": "shared", "threshold": 5}),
    ],
)
def test_slow_requests_and_those_in_flight_are_close_to_the_truth(rates, replicas, model):
    slow, in_flight = one_by_one(rates, replicas, **model)
    result = trimtab.simulate(fixed(replicas), trimtab.Trace(np.array(rates), 60_000), capacity=model["slots"], **model)
    assert slow > 0.005
    assert result.summary["slow_share"] == pytest.approx(slow, rel=0.4)
    assert result.to_pandas().in_flight.mean() == pytest.approx(in_flight, rel=0.15)


def test_the_model_changes_no_other_total(policies):
    case = {"policy": policies / "hpa.yaml", "trace": "scenario:burst", "capacity": 10, "max_wait": "5s"}
    fluid, queueing = trimtab.simulate(**case), trimtab.simulate(**case, threshold="1s", service_time="400ms")
    assert fluid.summary.items() < queueing.summary.items()
    assert queueing.summary["offered"] > queueing.summary["slow"] > queueing.summary["lost"] > 0
    assert "took over 1s" in repr(queueing)
    assert "were slow" in queueing.explain()
    assert [axes.get_ylabel() for axes in queueing.plot().axes][1:5] == [
        "utilization",
        "backlog",
        "lost a second",
        "slow",
    ]


def test_utilization_has_its_floor_and_bends_with_crowding():
    def utilization(**model):
        trace = trimtab.scenario("steady", rate=50, noise=0)
        return trimtab.simulate(fixed(10), trace, capacity=10, **model).summary["utilization"]

    assert utilization() == pytest.approx(0.5)
    assert utilization(idle_utilization=0.1, full_utilization=0.6) == pytest.approx(0.35)
    # 50 a second at 0.4 s * (1 + u) each fill u of 80 slots.
    assert utilization(threshold=9, slots=8, service_time=0.4) == pytest.approx(1 / 3)


def test_a_fleet_that_falls_behind_for_good_is_not_said_to_lose_nothing():
    trace = trimtab.scenario("steady", rate=100, noise=0)
    assert "90% of the work was never served" in repr(trimtab.simulate(fixed(1), trace, capacity=10))
    assert "never served" in repr(trimtab.compare([fixed(1)], trace, capacity=10))
    assert trimtab.simulate(fixed(1), trace, capacity=10, threshold=1, slots=2).summary["slow_share"] > 0.99


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"slots": 4}, "does nothing without threshold"),
        ({"threshold": 1}, "needs slots"),
        ({"threshold": 1, "slots": 2, "service_time": 1}, "serve 2 a second, but the capacity is 10"),
        ({"threshold": 1, "slots": 2, "routing": "fair"}, "expected shared or random"),
        ({"threshold": 1, "slots": 2, "hot_key": 0.1}, "needs an even load"),
        ({"signals": {"rate": "slow"}}, "only the queueing model gives this"),
    ],
)
def test_facts_that_do_not_fit_together_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        trimtab.simulate(fixed(1), "scenario:steady", capacity=10, **model)
