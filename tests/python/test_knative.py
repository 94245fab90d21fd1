"""Knative's behaviour from readings to counts. `core/src/rules/knative/tests.rs` has the cases for given averages."""

import json
import math
import re

import pytest
import trimtab
from loop import Host

PREFIX = "autoscaling.knative.dev/"


def service(annotations=None, **spec):
    metadata = {"annotations": {PREFIX + key: value for key, value in (annotations or {}).items()}}
    return {
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": "web"},
        "spec": {"template": {"metadata": metadata, "spec": spec}},
    }


def load(annotations=None, settings=None, **spec):
    return trimtab.Policy.from_dict(service(annotations, **spec), settings=settings)


def rule_of(policy):
    ((_, rule),) = policy.to_dict()["rules"][0].items()
    return rule


def started(annotations=None, settings=None):
    """A host whose controller began with one pod, and so not in panic."""
    host = Host(load(annotations, settings), 1)
    host.step([None])
    return host


def averages(annotations, readings, seconds, which="stable"):
    """Steps each second, and gives the average at `seconds`."""
    host, seen = Host(load(annotations), 1), {}
    for second in range(max(seconds) + 1):
        seen[second] = host.step([readings.get(second)], t_ms=1000 * second).proposals[0].details.get(which)
    return [seen[second] for second in seconds]


@pytest.mark.parametrize(("ready", "concurrency", "desired", "excess"), [(4, 350, 5, -161), (10, 70, 5, 719)])
def test_count_and_excess_burst_capacity(ready, concurrency, desired, excess):
    decision = started().step({"concurrency": concurrency}, replicas=ready)
    assert (decision.desired, decision.reason) == (desired, "proposal")
    assert decision.proposals[0].details["excess_burst_capacity"] == excess


@pytest.mark.parametrize("setting", ["0", "-1"])
def test_burst_capacity_can_be_fixed(setting):
    decision = started({"targetBurstCapacity": setting}).step([350])
    assert decision.proposals[0].details["excess_burst_capacity"] == int(setting)


@pytest.mark.parametrize(("burst", "desired", "reason"), [(210, 2, "steady"), (211, 4, "panic")])
def test_a_burst_panics_once_its_rounded_count_doubles_the_fleet(burst, desired, reason):
    host = started()
    host.counts(27, [100], replicas=2)
    decision = [host.step([burst], replicas=2) for _ in range(3)][-1]
    assert (decision.desired, decision.reason) == (desired, reason)


def test_a_controller_that_starts_with_several_pods_cannot_shrink_for_a_window():
    assert Host(load(), 10).counts(35, [70]) == [10] * 31 + [5, 2, 1, 1]


def test_the_up_rate_is_a_setting_of_the_cluster():
    host = started(settings={"max-scale-up-rate": 1.1})
    assert host.step([700], replicas=2).desired == 3


def test_activation_scale():
    assert Host(load({"activation-scale": "3"}), 0).counts(2, [1]) == [3, 3]
    assert Host(load({"activation-scale": "3"}), 1).step([0]).desired == 1


@pytest.mark.parametrize("delay", ["10s", "9s"])
def test_the_scale_down_delay_counts_two_second_slots(delay):
    host = started({"scale-down-delay": delay, "window": "6s"})
    decisions = [host.step([{"value": value, "window_ms": 1000}], replicas=3) for value in (210, 0, 70, 70, 70, 70)]
    assert [decision.proposed for decision in decisions] == [3, 1, 1, 1, 1, 1]
    assert [decision.desired for decision in decisions] == [3, 3, 3, 3, 3, 1]


def test_the_linear_average_leaves_out_time_before_the_first_write_and_after_the_last():
    assert averages({"window": "6s"}, {0: 10, 1: 20, 3: 30}, [3, 5, 6, 8, 9, 10]) == [15, 15, 16.666667, 30, 0, None]


def test_the_weighted_average_starts_low():
    weighted = {"metric-aggregation-algorithm": "weighted-exponential"}
    assert averages(weighted, {0: 100, 1: 100}, [0, 1, 2]) == pytest.approx([20, 36, 28.8])
    assert averages(weighted, {0: 100}, [0], "panic") == pytest.approx([100 * (1 - 0.0001 ** (1 / 6))])


def test_a_write_a_whole_window_after_the_last_starts_that_window_afresh():
    assert averages({}, {0: 10, 6: 60}, [6], "panic") == [60]
    assert averages({}, {0: 10, 6: 60}, [6]) == [10]
    assert averages({}, {0: 10, 60: 60}, [60]) == [60]


@pytest.mark.parametrize("step_ms", [300, 1000, 2000, 15_000])
@pytest.mark.parametrize("stamped", [False, True])
def test_a_reading_stands_for_the_seconds_since_the_previous_one(step_ms, stamped):
    host = Host(load(), 1)
    for t_ms in range(0, 90_000, step_ms):
        decision = host.step([{"value": 350, "t_ms": t_ms // 4000 * 4000} if stamped else 350], t_ms=t_ms)
    assert (decision.desired, decision.proposals[0].reading) == (5, 350)


def test_a_reading_with_a_window_stands_for_no_more_than_that():
    host = Host(load({"window": "6s"}), 1)
    for second, value in ((0, 10), (1, 20), (3, 30)):
        decision = host.step([{"value": value, "window_ms": 1000}], t_ms=1000 * second)
    assert decision.proposals[0].reading == 15


@pytest.mark.parametrize("bad", [math.nan, {"value": 350, "t_ms": 10**9}])
def test_one_bad_sample_does_not_spoil_the_window(bad):
    host = started()
    host.counts(30, [350])
    assert host.step([bad]).alerts.keys() & {"signal_missing", "signal_stale"}
    assert host.counts(40, [350])[-1] == 5
    assert host.step([350]).proposals[0].reading == 350


def test_without_data_there_is_no_decision():
    host = Host(load(), 1)
    assert set(host.counts(100, [None])) == {1}
    assert host.step([None]).reason == "signal_missing"


def seconds_to_zero(host, **observation):
    start = host.t_ms
    return next(host.t_ms - start for _ in range(1000) if host.step([0], **observation).desired == 0) / 1000


@pytest.mark.parametrize(
    ("annotations", "settings", "seconds"),
    [
        ({}, {}, 60),
        ({"target-burst-capacity": "0"}, {}, 90),
        ({"scale-to-zero-pod-retention-period": "1m10s"}, {}, 130),
        ({"window": "10s", "target-burst-capacity": "0"}, {"scale-to-zero-grace-period": "6s"}, 16),
        ({"scale-down-delay": "1m"}, {}, 118),
    ],
)
def test_the_last_pod_goes_after_a_window_once_the_activator_has_had_its_grace_period(annotations, settings, seconds):
    host = started(annotations, settings)
    host.counts(40, [5])
    assert seconds_to_zero(host) == seconds
    assert host.step([0]).state == "scaled_to_zero"
    assert host.step([1]).desired == 1


def test_a_revision_is_active_for_at_least_a_window():
    assert seconds_to_zero(Host(load(), 1)) == 2 + 60


def test_a_revision_that_never_starts_is_given_up_at_its_deadline():
    host = Host(load(), 0)
    assert host.step([1], ready=0).desired == 1
    assert seconds_to_zero(host, ready=0) == 632


def test_scale_to_zero_can_be_disabled():
    assert set(Host(load(settings={"enable-scale-to-zero": "false"}), 1).counts(100, [0])) == {1}


def test_the_initial_scale_holds_until_it_is_reached():
    host = Host(load({"initial-scale": "4"}), 0)
    assert set(host.counts(50, [1], ready=1)) == {4}
    assert host.counts(3, [1]) == [2, 1, 1]


def test_a_zero_from_outside_is_not_a_pause():
    host = started()
    host.step([200])
    assert host.step([200], replicas=0).desired == 3


@pytest.mark.parametrize(
    ("annotations", "spec", "settings", "aim", "total"),
    [
        ({}, {}, {}, 70, 100),
        ({"target": "10"}, {}, {}, 7, 10),
        ({}, {"containerConcurrency": 50}, {}, 35, 50),
        ({"target": 80, "targetUtilizationPercentage": "50"}, {"containerConcurrency": 50}, {}, 25, 50),
        ({"metric": "rps"}, {"containerConcurrency": 50}, {"container-concurrency-target-percentage": 50}, 140, 200),
        (
            {},
            {},
            {"container-concurrency-target-default": "40", "container-concurrency-target-percentage": 0.5},
            20,
            40,
        ),
        ({"target": "0.01"}, {}, {}, 0.01, 0.01),
    ],
)
def test_the_target(annotations, spec, settings, aim, total):
    rule = rule_of(load(annotations, settings, **spec))
    assert (rule["per_replica"], rule["limit"]) == (aim, total)


@pytest.mark.parametrize(
    ("window", "percent", "panic"), [("25s", "10", "3s"), ("6s", "1", "1s"), ("1m", "20.0", "12s")]
)
def test_the_panic_window_is_whole_seconds(window, percent, panic):
    assert rule_of(load({"window": window, "panic-window-percentage": percent}))["panic"]["window"] == panic


def test_an_annotation_beats_a_setting_which_beats_the_map_in_the_file(tmp_path):
    data = {"_example": "...", "min-scale": "1", "max-scale": "9", "stable-window": "30s"}
    cluster = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "config-autoscaler"}, "data": data}
    operator = {"kind": "KnativeServing", "spec": {"config": {"autoscaler": data}}}
    plain = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "other"}}
    for holder in (cluster, operator):
        (tmp_path / "all.json").write_text(json.dumps([plain, service({"minScale": "3"}), holder]))
        policy = trimtab.load(tmp_path / "all.json", settings={"min-scale": 2, "max-scale": 8})
        assert (policy.kind, policy.min, policy.max, rule_of(policy)["window"]) == ("knative", 3, 8, "30s")


def test_other_kinds_and_the_old_layout_give_the_same_policy():
    usual = service({"target": "5"})
    template = usual["spec"]["template"]
    for other in (
        {**usual, "kind": "Configuration"},
        {**usual, "kind": "Revision", "metadata": {"name": "web", **template["metadata"]}, "spec": {}},
        {**usual, "spec": {"runLatest": {"configuration": {"revisionTemplate": template}}}},
    ):
        assert trimtab.Policy.from_dict(other) == trimtab.Policy.from_dict(usual)


@pytest.mark.parametrize(
    ("annotations", "reading"),
    [
        ({}, {"cpu": 1.6}),
        ({"metric": "cpu", "target": "49.5"}, {"cpu": 1.0}),
        ({"metric": "memory", "target": "100"}, {"memory": 200 * 2**20}),
        ({"metric": "sessions", "target": "15"}, {"sessions": 30}),
    ],
)
def test_the_hpa_class_is_an_hpa(annotations, reading):
    policy = load({"class": "hpa.autoscaling.knative.dev", **annotations})
    decision = Host(policy, 3).step(reading)
    assert (policy.min, decision.desired, decision.conditions["ScalingActive"]) == (1, 6, "ValidMetricFound")


def test_the_hpa_class_takes_the_window_for_both_directions():
    native = load({"class": "hpa.autoscaling.knative.dev", "window": "40s"}).to_dict()
    assert (native["up"]["window"], native["down"]["window"]) == ("40s", "40s")


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        ({"metric": "cpu"}, "metric: expected concurrency or rps; 'cpu' needs"),
        ({"class": "hpa.autoscaling.knative.dev", "metric": "rps"}, "metric: rps needs"),
        ({"class": "mine"}, "class: expected one of"),
        ({"target": "0"}, "target: expected a number, 0.01 or more"),
        ({"target": "${TARGET}"}, "target: expected a number"),
        ({"window": "5s"}, "window: must be whole seconds from 6s to 1h"),
        ({"window": "6500ms"}, "window: must be whole seconds"),
        ({"panicThresholdPercentage": "100"}, "panicThresholdPercentage: expected a number from 110 to 1000"),
        ({"minScale": "5", "maxScale": "2"}, "minScale: must not be above max-scale"),
        ({"target-burst-capacity": "-0.5"}, "target-burst-capacity: must be 0 or more, or -1"),
    ],
)
def test_refusals_name_the_annotation(annotations, message):
    with pytest.raises(ValueError, match=re.escape(f"spec.template.metadata.annotations.{PREFIX}{message}")):
        load(annotations)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"max-scale-down-rate": 1}, "settings.max-scale-down-rate: must be above 1"), ({"max-scale-limit": 5}, "to the")],
)
def test_refusals_of_the_clusters_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        load(settings=settings)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (service({"min_scale": "1"}), "min_scale: unknown annotation, ignored; did you mean min"),
        (service({"minScale": "1", "min-scale": "2"}), "minScale: ignored"),
        (service(containers=[{"containerConcurrency": 1}]), "containerConcurrency: ignored"),
        (service({"stable-window": "10s"}), "only from config-autoscaler"),
        (service({"class": "hpa.autoscaling.knative.dev", "scale-down-delay": "1m"}), "scale-down-delay: ignored"),
        (service({"class": "hpa.autoscaling.knative.dev", "metric": "memory"}), "has no target"),
        ({**service(), "metadata": {"annotations": {PREFIX + "minScale": "1"}}}, "only under spec.template"),
        ({**service(), "metadata": {"annotations": {"run.googleapis.com/ingress": "all"}}}, "Cloud Run"),
        ({**service(), "spec": {"template": {}, "traffic": [{"percent": 90}, {"percent": 10}]}}, "spec.traffic"),
    ],
)
def test_what_is_not_modelled_is_warned_of(manifest, message):
    with pytest.warns(trimtab.PolicyWarning, match=message):
        trimtab.Policy.from_dict(manifest)


def test_a_simulation_keeps_the_headroom_of_the_utilization():
    result = trimtab.simulate(load(), trimtab.Trace([69] * 10, 60_000), capacity=10, initial=10)
    assert (result.summary["peak_replicas"], result.summary["changes"]) == (10, 0)


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        ({"window": "60"}, "window: expected a duration with a unit"),
        ({"scale-down-delay": "1d"}, "scale-down-delay: expected a duration with a unit"),
        ({"scale-to-zero-pod-retention-period": "2h"}, "retention-period: must be from"),
        ({"initial-scale": "0"}, "allow-zero-initial-scale"),
        ({"activation-scale": "1"}, "activation-scale: must be at least 2"),
        ({"activation-scale": "3", "min-scale": "4"}, "activation-scale: must be"),
        ({"activation-scale": "3", "max-scale": "2"}, "activation-scale: must be"),
    ],
)
def test_what_knative_refuses_is_refused(annotations, message):
    with pytest.raises(ValueError, match=message):
        load(annotations)


def test_a_cluster_may_allow_a_revision_to_begin_at_zero():
    policy = load({"initial-scale": "0"}, {"allow-zero-initial-scale": "true", "activator-capacity": "50"})
    assert Host(policy, 0).counts(3, [0]) == [0, 0, 0]


def test_a_rule_without_a_grace_period_waits_the_policys_idle_time():
    document = {"min": 0, "max": 9, "interval": "2s", "idle": {"after": "30s"}}
    host = Host(trimtab.Policy.from_dict({**document, "rules": [{"knative": {"metric": "n", "per_replica": 70}}]}), 1)
    host.counts(40, [5])
    assert seconds_to_zero(host) == 90
