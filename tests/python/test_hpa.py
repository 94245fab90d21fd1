"""HPAs as people keep them, and what the recordings do not cover."""

import json
import re

import pytest
import trimtab
from loop import Host

V2 = """\
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: shop}
spec:
  scaleTargetRef: {kind: Deployment, name: web}
  maxReplicas: 10
  metrics:
    - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
"""
V2BETA1_METRICS = [
    {"type": "Resource", "resource": {"name": "memory", "targetAverageValue": "1073741824"}},
    {"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 50}},
]


def manifest(version="v2", annotations=None, **spec):
    metadata = {"name": "web", "annotations": annotations}
    head = {"apiVersion": f"autoscaling/{version}", "kind": "HorizontalPodAutoscaler", "metadata": metadata}
    return {**head, "spec": {"maxReplicas": 10, **spec}}


def external(value, form="AverageValue", name="queue"):
    target = {"type": form, "averageValue" if form == "AverageValue" else "value": value}
    return {"type": "External", "external": {"metric": {"name": name}, "target": target}}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="policy.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


V1 = manifest(
    "v1",
    {"autoscaling.alpha.kubernetes.io/metrics": json.dumps(V2BETA1_METRICS[:1])},
    targetCPUUtilizationPercentage=50,
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", V2.replace("autoscaling/v2", "autoscaling/v2beta2")),
        ("a.json", json.dumps(manifest("v2beta1", metrics=V2BETA1_METRICS))),
        ("a.json", json.dumps(V1, indent="\t").encode("utf-16")),
        ("a.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": [{"kind": "Service"}, V1]})),
        ("a.txt", json.dumps(V1)),
        ("a.yaml", f"---\n# Source: chart\n---\nkind: Deployment\n---\n{V2}status: {{currentReplicas: 3}}\n---\n"),
        ("a.yaml", V2.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.yaml", V2.encode("utf-16")),
        ("a.yaml", V2.replace("10", '"10"').replace("1Gi", "1024Mi")),
    ],
)
def test_every_way_of_saving_it_gives_the_same_policy(saved, name, content):
    assert trimtab.load(saved(content, name)) == trimtab.load(saved(V2, "clean.yaml"))


def test_one_of_several_is_picked_by_name(saved):
    path = saved(f"{V2}---\n{V2.replace('shop', 'lab').replace('10', '3')}")
    assert [policy.max for policy in trimtab.load_all(path)] == [10, 3]
    assert trimtab.load(path, name="lab/web").max == 3
    for name in (None, "web", "api"):
        with pytest.raises(ValueError, match="shop/web, lab/web"):
            trimtab.load(path, name=name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (V2.replace("10", "{{ .Values.max }}"), "line 6: this is an unrendered Helm template"),
        ("{{- if .Values.on }}\n" + V2 + "{{- end }}\n", "line 1: this is an unrendered Helm template"),
        (V2.replace("10", '"{{ .Values.max }}"'), "unrendered Helm template"),
        (V2.replace("  maxReplicas: 10\n", ""), "spec.maxReplicas: is required"),
        (V2.replace("  maxR", "\xa0\xa0maxR"), "line 6: a no-break space"),
        (V2.replace("maxReplicas: ", "maxReplicas:\xa0"), "line 6: a no-break space"),
        (V2 + "  minReplicas: 11\n", "spec.minReplicas: must not be above maxReplicas"),
        (V2 + "  minReplicas: 0\n", "spec.minReplicas: 0 needs an Object or External metric"),
        (V2 + "  maxReplicas: 5\n", "duplicate key"),
        (V2.replace("1Gi", "1GB"), "spec.metrics[0].resource.target.averageValue: "),
        (V2 + "  behavior: {scaleUp: {policies: []}}\n", "spec.behavior.scaleUp.policies: must not be empty"),
        ("kind: Deployment\n", "found no autoscaling policy, only: Deployment"),
        ("", "found no policy"),
        ("max: [\n", "line 2: not valid YAML"),
        (b"\xff\x00\xfe", "not valid YAML"),
        pytest.param("#" * 5_000_000, "larger than 4 MiB", id="huge"),
        pytest.param("[" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_file_is_told_what_is_wrong(saved, content, message):
    with pytest.raises(ValueError, match=rf"policy\.yaml: .*{re.escape(message)}"):
        trimtab.load(saved(content))


def test_an_unknown_field_is_not_silently_dropped(saved):
    with pytest.warns(trimtab.PolicyWarning, match=r"spec\.behaviour: unknown field"):
        trimtab.load(saved(V2 + "  behaviour: {}\n"))


def test_plain_numbers_stand_for_healthy_pods_and_pending_ones():
    cpu = trimtab.Policy.from_dict(manifest())
    assert Host(cpu, 4).step({"cpu": 1.2}).desired == 6
    assert Host(cpu, 6).step({"cpu": 1.2}, ready=4).desired == 6


def test_a_reading_becomes_thousandths_without_float_noise():
    exact = trimtab.Policy.from_dict(manifest(metrics=[external("8082m")]), settings={"tolerance": 0})
    assert [Host(exact, 1).step([value]).desired for value in (8.082, 8.083)] == [1, 2]


def test_a_repeated_metric_needs_a_list():
    host = Host(trimtab.Policy.from_dict(manifest(metrics=[external(10), external(1)])), 2)
    assert host.step([10, 4]).desired == 4
    with pytest.raises(ValueError, match="give a list"):
        host.step({"queue": 4})


def test_a_hundred_thousand_pods_are_read():
    many = trimtab.Policy.from_dict(manifest(maxReplicas=10**6))
    reading = {"per_pod": [1.0] * 100_000, "requests": [1.0] * 100_000}
    assert Host(many, 100_000).step([reading]).desired == 125_000


@pytest.mark.parametrize(("settings", "woken"), [({}, 0), ({"kubernetes": "1.34"}, 3)])
def test_only_1_34_wakes_a_zero_that_it_did_not_ask_for(settings, woken):
    sleeper = trimtab.Policy.from_dict(manifest(minReplicas=0, metrics=[external(10)]), settings=settings)
    assert Host(sleeper, 0).step([30]).desired == woken


def test_1_37_wakes_what_it_took_to_zero():
    host = Host(trimtab.Policy.from_dict(manifest(minReplicas=0, metrics=[external(10)])), 1)
    assert host.counts(25, [0])[-1] == 0
    asleep, awake = host.step([0]), host.step([30])
    assert (asleep.state, asleep.conditions["ScaledToZero"]) == ("scaled_to_zero", "ScaledToZero")
    assert (awake.desired, awake.conditions["ScaledToZero"]) == (3, "NotScaledToZero")
    assert host.step([30], replicas=0).state == "paused"


def test_an_imported_policy_lets_its_history_expire():
    host = Host(trimtab.Policy.from_dict(manifest(metrics=[external(10)])), 8)
    host.step([80])
    assert host.step([10], t_ms=3_600_000).desired == 1


@pytest.mark.parametrize(("status", "desired"), [("True", 3), ("False", 0)])
def test_a_fresh_controller_wakes_a_zero_that_the_status_calls_the_hpas_own(status, desired):
    metric = {"type": "External", "external": {"metric": {"name": "jobs"}, "target": {"averageValue": 10}}}
    manifest = {
        "kind": "HorizontalPodAutoscaler",
        "spec": {"minReplicas": 0, "maxReplicas": 9, "metrics": [metric]},
        "status": {"conditions": [{"type": "ScaledToZero", "status": status}]},
    }
    controller = trimtab.Controller(trimtab.Policy.from_dict(manifest))
    assert controller.step(t_ms=0, replicas=0, metrics=[30]).desired == desired
    controller.step(t_ms=15_000, replicas=desired, metrics=[30])
    assert controller.step(t_ms=30_000, replicas=0, metrics=[30]).reason == "paused"
