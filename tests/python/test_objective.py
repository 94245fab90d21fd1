"""An Autoscaler that states an objective, and no rule, in each command of the workbench."""

import json
import pickle

import pytest
import trimtab
import yaml
from programs import ROOT
from trimtab._cli import main
from written_autoscalers import COUNTED, written

PATH = ROOT / "examples/objective.yaml"
DAY = trimtab.scenario("daily", duration="1d", rate=400)
FLEET = {"capacity": 50, "service_time": "40ms"}


def changed(**spec):
    document = yaml.safe_load(PATH.read_text())
    return document | {"spec": document["spec"] | spec}


def test_its_policy_is_the_rule_that_the_daemon_writes():
    names = {"rate": "rate", "slow": "slow", "in_flight": "in_flight", "served": "served", "utilization": "cpu"}
    rule = {"slo": names | {"budget": 0.01, "lag": "15s", "averaged": "1m"}}
    assert trimtab.load(PATH) == trimtab.Policy.from_dict({"max": 40, "adopt_startup": True, "rules": [rule]})


@pytest.mark.parametrize("command", ["simulate", "compare", "tune"])
def test_it_is_replayed_with_only_a_capacity_and_the_guess_is_owned(command, capsys):
    assert main([command, str(PATH), "scenario:steady", "--capacity=50"]) == 0
    said = capsys.readouterr().out
    assert "threshold 250ms" in said
    assert "only guessed to take 50ms" in said


def test_export_writes_the_expanded_policy(tmp_path):
    assert main(["export", str(PATH), "-o", str(tmp_path / "policy.bin")]) == 0
    assert trimtab.load(tmp_path / "policy.bin") == trimtab.load(PATH)


@pytest.mark.parametrize(
    ("policy", "codes"),
    [({"max": 40}, ["single-replica"]), ({"min": 2, "max": 40}, []), ({"min": 0, "max": 40}, ["zero-unbuffered"])],
)
def test_check_finds_only_what_is_so(tmp_path, capsys, policy, codes):
    (tmp_path / "a.json").write_text(json.dumps(changed(policy=policy)))
    assert main(["check", str(tmp_path / "a.json"), "--json"]) == 0
    (report,) = json.loads(capsys.readouterr().out)["policies"]
    assert [finding["code"] for finding in report["findings"]] == codes
    assert report["dead_time"]["metric_window_ms"] == 75_000


def test_the_threshold_and_the_readings_delay_are_the_objectives_unless_they_are_given():
    policy = pickle.loads(pickle.dumps(trimtab.load(PATH)))
    native, delays = trimtab.Policy.from_dict(policy.to_dict()), {"lag": "15s", "averaging": "1m"}
    for given, threshold in (({}, "250ms"), ({"threshold": "100ms"}, "100ms")):
        expected = trimtab.simulate(native, DAY, threshold=threshold, **delays, **FLEET).summary
        assert trimtab.simulate(policy, DAY, **given, **FLEET).summary == expected


@pytest.mark.parametrize(("latency", "threshold"), [("2.2s", "2s"), ("3s", "3s")])
def test_a_services_bound_stands_only_for_the_latency_that_it_was_found_for(latency, threshold):
    policy = changed(objective={"latency": latency, "target": "99%"})
    assert f"threshold {threshold}," in repr(trimtab.simulate(policy, DAY[:"1h"], service=COUNTED))


def test_tune_keeps_the_objectives_budget_and_never_rewrites_the_objective():
    policy = changed(objective={"latency": "250ms", "target": "98%"})
    assert "budget of 2% slow" in repr(trimtab.tune(policy, DAY, **FLEET))
    burst = trimtab.scenario("burst", rate=200)
    result = trimtab.tune(policy, burst, slow="0.5%", **FLEET)
    assert "budget of 0.5% slow" in repr(result)
    assert list(result.changes) == ["spec.policy.min"]
    assert yaml.safe_load(result.to_yaml())["spec"] == policy["spec"] | {
        "policy": {"max": 40, "min": result.policy.min}
    }


def test_any_rule_may_read_what_traffic_gives():
    names = "rate", "in_flight", "slow", "served"
    rules = [{"total": {"metric": name, "per_replica": 5}} for name in names]
    signals = trimtab.simulate(changed(policy={"max": 40, "rules": rules}), DAY[:"1h"], **FLEET).signals
    assert signals == {name: f"total {name}" for name in names} | {"cpu": "utilization"}


def test_an_offer_has_the_objective_that_was_asked_for_and_no_query():
    offer = written()["offer-objective"]
    spec = yaml.safe_load(offer)["spec"]
    assert spec["objective"] == {"latency": "2200ms", "target": "99%"}
    assert spec["traffic"] == {"prometheus": {"convention": "istio", "labels": {"cluster": "eu"}}}
    assert ("metrics" in spec, "rules" in spec["policy"], "9090" in offer) == (False, False, False)
