"""An Autoscaler is a policy's file like any other."""

import json
from pathlib import Path

import pytest
import trimtab
import yaml
from programs import ROOT
from trimtab._cli import main
from written_autoscalers import EXPORTED, written

EXAMPLE = (ROOT / "examples/autoscaler.yaml").read_text()
DAY = trimtab.scenario("daily", duration="1d")
DEPLOYMENT = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 3}\n---\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "web.yaml").write_text(text)
        return str(tmp_path / "web.yaml")

    return save


def test_its_policy_is_the_one_that_the_daemon_runs(saved):
    policy = trimtab.load(saved(DEPLOYMENT + EXAMPLE), name="shop/web")
    assert (policy.kind, policy.name) == ("autoscaler", "web")
    assert policy == trimtab.Policy.from_dict(yaml.safe_load(EXAMPLE)["spec"]["policy"])


@pytest.mark.parametrize(
    ("old", "new", "line", "field"),
    [
        ("max: 40", "max: banana", 13, "spec.policy.max"),
        ("60%", "-1", 15, "spec.policy.rules[0].target.value"),
        ("resource: {name: cpu}", "prometheus: {url: 'http://a', query: up}", 17, "spec.metrics.cpu.prometheus.url"),
        ("    cpu: {", "    load: {", 16, "spec.metrics.cpu"),
        ("v1alpha1", "v2", 6, "apiVersion"),
        ("spec:", "mode: shadow\nspec:", 9, "mode"),
    ],
)
def test_what_the_daemon_would_refuse_is_refused_with_its_line_and_field(saved, capsys, old, new, line, field):
    path = saved(DEPLOYMENT + EXAMPLE.replace(old, new))
    with pytest.raises(trimtab.Error) as refusal:
        trimtab.load(path)
    assert (refusal.value.line, refusal.value.field) == (line, field)
    assert (main(["check", path]), main(["simulate", path, "scenario:steady", "--capacity=10"])) == (2, 2)
    assert capsys.readouterr().err.count(f"line {line}: {field}: ") == 2


def test_check_sees_its_workload_and_passes_over_another_projects_autoscaler(saved, capsys):
    other = EXAMPLE.replace("trimtab.dev", "example.com").replace("web", "other")
    main(["check", saved(f"{DEPLOYMENT}{EXAMPLE}---\n{other}"), "--json"])
    codes = [
        [finding["code"] for finding in each["findings"]] for each in json.loads(capsys.readouterr().out)["policies"]
    ]
    assert codes == [["replicas-in-workload"], ["not-checked"]]


@pytest.mark.parametrize(
    ("source", "signal"),
    [
        ("prometheus: {query: 'sum(rate(http_requests_total[1m]))'}", "rate"),
        ("external: {name: queue_depth}", "backlog"),
        ("scrape: {port: 80, series: http_requests_total, rate: true}", "rate"),
    ],
)
def test_a_source_says_what_its_metric_measures(saved, source, signal):
    text = EXAMPLE.replace("resource: {name: cpu}", source).replace("cpu", "x")
    text = text.replace("target: {metric: x, value: 60%}", "total: {metric: x, per_replica: 5}")
    assert f"x = total {signal}" in repr(trimtab.simulate(saved(text), DAY[:"1h"], capacity=10))


def test_an_exported_hpa_simulates_as_the_hpa_does(saved):
    copy, hpa = (
        trimtab.simulate(each, DAY, capacity=10) for each in (saved(written()["export-hpa-v1"]), EXPORTED["hpa-v1"])
    )
    assert copy.summary == hpa.summary


def test_tuning_edits_it_in_place(saved):
    path = saved(f"# Ours.\n{EXAMPLE}")
    result = trimtab.tune(path, DAY, capacity=10, max_wait="10s", grid={"target.value": [0.6, 0.7]})
    assert result.changes == {"spec.policy.rules[0].target.value": ("60%", 0.7)}
    result.edit(path)
    assert Path(path).read_text() == f"# Ours.\n{EXAMPLE}".replace("60%", "0.7")


def test_an_offer_names_no_url_or_secret_and_does_not_replace_an_autoscaler_that_acts():
    offer = written()["offer-beside-own"]
    assert yaml.safe_load(offer)["spec"]["metrics"]["rate"] == {"prometheus": {"query": "sum(rate)"}}
    assert (yaml.safe_load(offer)["metadata"]["name"], "hunter2" in offer) == ("web-slo", False)
    assert "add http://prometheus:9090 under prometheus" in offer
