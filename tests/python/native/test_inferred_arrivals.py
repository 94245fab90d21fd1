"""`queue` and `auto` on a queue that reports only its length and the work finished."""

import random

import pytest
import trimtab
from fluid import CAPACITY, DAY, HOUR, Host, auto, close_loop
from loop import Host as Caller
from loop import policy

INFERRED, MEASURED = {"backlog": "depth", "served": "finished"}, {"rate": "arrivals", "backlog": "depth"}


def queue(metrics=INFERRED):
    return {"rules": [{"queue": {**metrics, "capacity": CAPACITY, "drain": 60}}]}


def caller(document, replicas):
    return Caller(policy(*document["rules"], down={"window": 0}), replicas)


def arrivals(decision):
    return decision.proposals[0].details["rate"]


def test_arrivals_are_the_work_finished_plus_the_growth_of_the_backlog():
    host = caller(queue(), 4)
    rates = [arrivals(host.step({"depth": depth, "finished": 40})) for depth in (300, 750, 600, 0, 0)]
    assert rates == [40, 70, 30, 0, 40]


def test_shed_work_is_added_back():
    host = caller(queue(), 4)
    host.step({"depth": 0, "finished": 40})
    assert arrivals(host.step({"depth": 0, "finished": 40}, admitted=0.5)) == 80


def test_growth_is_measured_between_scrapes_and_not_between_steps():
    host = caller(queue(), 4)
    scrapes = [{"value": 10 * 60 * (step // 4), "t_ms": 60_000 * (step // 4)} for step in range(12)]
    assert [arrivals(host.step({"depth": depth, "finished": 40})) for depth in scrapes] == [40] * 4 + [50] * 8


each_rule = pytest.mark.parametrize("document", [queue(), auto(metrics=INFERRED)], ids=["queue", "auto"])


@each_rule
@pytest.mark.parametrize("missing", ["depth", "finished"])
def test_either_reading_missing_blocks_shrinking(document, missing):
    host, seen = caller(document, 50), {"depth": 0, "finished": 40}
    assert set(host.counts(40, seen | {missing: None})) == {50}
    assert host.counts(40, seen)[-1] < 10


def test_one_reading_of_the_backlog_is_too_few_to_shrink_on():
    assert caller(queue(), 50).counts(2, {"depth": 0, "finished": 40}) == [50, 4]


@each_rule
def test_a_restart_changes_no_decision(document):
    steady, restarted, chance = caller(document, 5), caller(document, 5), random.Random(1)
    for _ in range(50):
        seen = {"depth": chance.uniform(0, 500), "finished": chance.uniform(30, 60)}
        controller = restarted.controller
        restarted.controller = trimtab.Controller.restore(controller.policy, controller.snapshot())
        assert restarted.step(seen).explain() == steady.step(seen).explain()


@pytest.mark.parametrize("rule", [queue, lambda metrics: auto(300, metrics=metrics)], ids=["queue", "auto"])
def test_a_worker_does_as_well_as_with_a_measured_rate(rule):
    def run(metrics):
        host = Host(initial=10, max_wait=DAY)
        return close_loop(rule(metrics), host, lambda t: 300 if t % (2 * HOUR) < HOUR else 50, DAY).counts()

    inferred, measured = run(INFERRED), run(MEASURED)
    assert sum(inferred) == pytest.approx(sum(measured), rel=0.01)
    assert max(inferred) <= max(measured) + 1


def test_auto_grows_out_of_a_full_queue_that_hides_its_arrivals():
    run = close_loop(auto(metrics=INFERRED), Host(initial=20), lambda t: 600 if t >= DAY else 200, DAY + HOUR)
    assert min(run.counts(DAY + 300)) >= 60
    assert run.counts()[-1] < 75


def test_the_simulator_feeds_both_metrics():
    document = auto(300, metrics=INFERRED, max=100)
    result = trimtab.simulate(trimtab.Policy.from_dict(document), trimtab.scenario("burst"), capacity=CAPACITY)
    assert result.signals == {"depth": "total backlog", "finished": "total served"}
    assert result.summary["lost"] == 0
    assert result.summary["replica_seconds"] * CAPACITY < 1.2 * result.summary["offered"]


def test_a_missing_rate_is_stood_in_for_but_only_to_grow():
    host = caller(queue(INFERRED | MEASURED), 20)
    assert host.counts(3, {"arrivals": None, "depth": 0, "finished": 40}) == [20] * 3
    assert host.step({"arrivals": None, "depth": 0, "finished": 300}).desired == 30


@pytest.mark.parametrize(
    ("metrics", "problem"),
    [
        ({"served": "finished"}, "rate: is required unless there are both backlog and served"),
        ({"backlog": "depth"}, "rate: is required unless there are both backlog and served"),
        ({"rate": "arrivals", "served": "finished"}, "backlog: is required with served"),
    ],
)
def test_auto_says_which_metric_it_lacks(metrics, problem):
    with pytest.raises(ValueError, match=problem):
        trimtab.Policy.from_dict(auto(metrics=metrics, max=10))
