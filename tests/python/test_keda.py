import json
import math
import re
import shlex
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
import trimtab
from loop import Host
from programs import ROOT
from trimtab._cli import main
from trimtab._importers.keda.scalers import TYPES

pytestmark = pytest.mark.filterwarnings("error")
ANY_RATE = {"scaleUp": {"policies": [{"type": "Pods", "value": 1000, "periodSeconds": 1}]}}


def trigger(kind="prometheus", name=None, metric_type=None, **metadata):
    usual = {"threshold": "10"} if kind == "prometheus" else {}
    return {"type": kind, "name": name, "metricType": metric_type, "metadata": usual | metadata}


def cron(start, end, zone="UTC", replicas="5"):
    return trigger("cron", start=start, end=end, timezone=zone, desiredReplicas=replicas)


def scaled_object(*triggers, annotations=None, behavior=None, **spec):
    annotations = {f"autoscaling.keda.sh/{key}": value for key, value in (annotations or {}).items()}
    advanced = {"horizontalPodAutoscalerConfig": {"behavior": behavior}}
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": "worker", "annotations": annotations},
        "spec": {"triggers": list(triggers or [trigger()]), "advanced": advanced, **spec},
    }


def load(*triggers, settings=None, **keys):
    return trimtab.Policy.from_dict(scaled_object(*triggers, **keys), settings=settings)


def host(replicas, *triggers, **keys):
    """Every step is a poll, unless the keys say otherwise."""
    return Host(load(*triggers, **{"pollingInterval": 15, **keys}), replicas)


def test_activation_is_strict_and_waking_goes_to_one_whatever_the_backlog():
    worker = host(0, trigger(activationThreshold="50"))
    asleep, woken, grown = (worker.step([metric]) for metric in (50, 51, 51))
    assert (asleep.desired, asleep.state) == (0, "scaled_to_zero")
    assert (woken.desired, woken.reason) == (1, "wake")
    assert (grown.proposed, grown.desired) == (6, 4)


def test_an_inactive_workload_drops_to_zero_at_the_first_poll_after_the_cooldown():
    worker = Host(load(trigger(activationThreshold="50"), maxReplicaCount=4), 4)
    worker.step([51])
    assert worker.counts(22, [40]) == [4] * 21 + [0]
    assert worker.t_ms == 330_000


def test_the_initial_cooldown_applies_only_until_the_first_activity():
    assert host(3, trigger(activationThreshold="50"), initialCooldownPeriod=120).counts(10, [30]) == [3] * 9 + [0]
    worker = host(1, initialCooldownPeriod=600, cooldownPeriod=15)
    assert [worker.step([metric]).desired for metric in (1, 0, 0)] == [1, 1, 0]


def test_the_idle_count_is_below_the_minimum():
    worker = host(0, idleReplicaCount=0, minReplicaCount=10, cooldownPeriod=30)
    assert [worker.step([metric]).desired for metric in (0, 1, 0, 0, 0)] == [0, 10, 10, 10, 0]


def test_an_idle_count_above_zero_is_fought_over():
    with pytest.warns(trimtab.PolicyWarning, match="idleReplicaCount: only 0 works"):
        assert host(2, idleReplicaCount=1, minReplicaCount=2).counts(5, [0]) == [2, 1, 2, 1, 2]


def test_a_zero_from_outside_is_not_a_pause():
    assert host(0, minReplicaCount=2).step([0]).desired == 2
    worker = host(3)
    worker.step([30])
    assert worker.step([30], replicas=0).desired == 1


def test_waking_waits_for_a_poll():
    worker = host(0, pollingInterval=60)
    worker.step([0])
    decisions = [worker.step([100]) for _ in range(4)]
    assert [decision.desired for decision in decisions] == [0, 0, 0, 1]
    assert (decisions[0].reason, decisions[0].until_ms) == ("not_due", 60_000)


def test_the_hpa_keeps_its_own_period_under_faster_polling():
    assert host(0, pollingInterval=5).counts(7, [500]) == [1, 1, 1, 4, 4, 4, 8]


def test_the_hpas_limits_know_nothing_of_waking_and_do_not_slow_the_drop():
    slow = {"policies": [{"type": "Pods", "value": 2, "periodSeconds": 600}], "stabilizationWindowSeconds": 0}
    worker = host(0, behavior={"scaleUp": slow, "scaleDown": {"selectPolicy": "Disabled"}}, cooldownPeriod=0)
    assert [*worker.counts(3, [500]), worker.step([0]).desired] == [1, 3, 3, 0]


@pytest.mark.parametrize(
    ("behavior", "proposed"),
    [("static", 6), ("currentReplicas", 9), ("currentReplicasIfHigher", 9), ("currentReplicasIfLower", 6)],
)
@pytest.mark.parametrize("metric_type", ["AverageValue", "Value"])
def test_fallback_begins_after_the_threshold(behavior, proposed, metric_type):
    fallback = {"failureThreshold": 3, "replicas": 6, "behavior": behavior}
    worker = host(9, trigger(metric_type=metric_type), fallback=fallback)
    decisions = [worker.step([None]) for _ in range(4)]
    assert [(decision.desired, decision.proposed) for decision in decisions] == [(9, None)] * 3 + [(9, proposed)]
    assert decisions[-1].proposals[0].basis == "fallback"


def test_fallback_is_only_a_metric():
    fallback = {"failureThreshold": 0, "replicas": 20}
    assert host(19, fallback=fallback).step([None]).desired == 19
    assert host(19, trigger(), trigger(), fallback=fallback).step([None, 300]).desired == 30
    assert host(3, trigger(metric_type="Value"), fallback=fallback).step([None], ready=0).reason == "signal_missing"


def test_fallback_wakes_and_one_success_resets_it():
    worker = host(0, fallback={"failureThreshold": 2, "replicas": 3})
    assert [worker.step([metric]).desired for metric in (None, None, 0, None, None, None, None)] == [0] * 5 + [1, 3]


def test_a_failing_trigger_blocks_the_drop_and_does_not_refresh_activity():
    assert set(host(2).counts(50, [None])) == {2}
    assert host(2, fallback={"failureThreshold": 9, "replicas": 0}).counts(2, [None]) == [2, 0]
    worker = host(1, trigger(), trigger(), cooldownPeriod=30)
    assert [worker.step(metrics).desired for metrics in ([1, 0], [1, None], [1, None], [0, 0])] == [1, 1, 1, 0]


@pytest.mark.parametrize(("metric_type", "proposed"), [("AverageValue", 4), ("Value", 16)])
def test_value_multiplies_the_ready_pods(metric_type, proposed):
    assert host(4, trigger(metric_type=metric_type, threshold="30")).step([120]).proposed == proposed


def test_readings_are_rounded_to_the_nearest_thousandth_and_unusable_ones_are_failures():
    readings = (10.0004, 10.0006, [10, 15], -1, math.inf, [10, None])
    assert [host(9).step([metric]).proposed for metric in readings] == [1, 2, 3, None, None, None]


def test_kafka_is_capped_by_its_partitions():
    def step(lag, **metadata):
        return host(21, trigger("kafka", lagThreshold="1000", **metadata), settings=settings).step([lag])

    settings = {"partitions": 23}
    assert (step(50340).proposals[0].reading, step(50340).desired) == (23000, 21)
    assert step(23999).proposed == 24
    settings = {"partitions": {"kafka": 12}}
    assert [step(lag, ensureEvenDistributionOfPartitions="true").proposed for lag in (0, 4001, 1e9)] == [1, 6, 12]
    settings = None
    assert step(50340, allowIdleConsumers="true").proposed == 51


def open_spells(window, first, days):
    """The local times at which the window opens and closes, at ten-minute steps."""
    zone = ZoneInfo(window["metadata"]["timezone"])
    worker, start = host(1, window), datetime.fromisoformat(first).replace(tzinfo=zone).timestamp()
    changes, was = [], "closed"
    for second in range(0, days * 86_400, 600):
        basis = worker.step(t_ms=1000 * second, unix_ms=int(1000 * (start + second))).proposals[0].basis
        if basis != was:
            changes.append(f"{basis} {datetime.fromtimestamp(start + second, zone):%a %H:%M}")
        was = basis
    return changes


def test_cron_is_active_from_its_start_until_before_its_end():
    def desired(hour, minute):
        now = datetime(2026, 3, 2, tzinfo=ZoneInfo("UTC")) + timedelta(hours=hour, minutes=minute)
        return host(0, cron("0 6 * * *", "0 20 * * *")).step(unix_ms=int(now.timestamp()) * 1000).desired

    assert [desired(5, 59), desired(6, 0), desired(19, 59), desired(20, 0)] == [0, 1, 1, 0]


def test_cron_looks_only_forward():
    weekdays = cron("30 6 * * 1-5", "10 22 * * *")
    assert open_spells(weekdays, "2026-03-06", 4)[:3] == ["open Fri 06:30", "closed Sun 22:10", "open Mon 06:30"]


def test_cron_skips_a_time_that_daylight_saving_skips():
    early, night = (
        cron(*ends, "America/New_York") for ends in (("30 2 * * *", "0 6 * * *"), ("0 22 * * *", "30 2 * * *"))
    )
    assert open_spells(early, "2026-03-07", 2) == ["open Sat 02:30", "closed Sun 06:00"]
    assert open_spells(night, "2026-03-07 12:00", 2) == ["open Sun 22:00", "closed Mon 02:30"]


def test_cron_is_a_soft_floor_and_needs_calendar_time():
    always = cron("0 0 1 1 *", "* * * * *", replicas="89")
    assert host(88, always).step(unix_ms=10**12).desired == 88
    assert host(0, always).counts(4, unix_ms=10**12) == [1, 4, 8, 16]
    assert {decision.reason for decision in map(host(3, always).step, [None] * 30)} == {"signal_missing"}


def test_cpu_alone_is_always_active_and_beside_another_trigger_never_is():
    cpu = trigger("cpu", metric_type="Utilization", value="50")
    assert host(0, cpu).counts(3, {"cpu": 1.0}) == [1, 2, 4]
    worker = host(2, cpu, trigger(), fallback={"failureThreshold": 0, "replicas": 7})
    assert worker.counts(2, [1.0, 0]) == [4, 0]
    decision = worker.step([None, 0])
    assert (decision.desired, decision.alerts) == (0, {})
    assert [worker.step([None, 1]).proposals[0].basis for _ in range(2)] == ["silent", "missing"]


def test_a_memory_trigger_takes_a_quantity():
    memory = trigger("memory", "heap", "AverageValue", value="512Mi", containerName="app")
    assert host(2, memory).step({"heap": 2**30}).desired == 4


@pytest.mark.parametrize(
    ("annotations", "replicas", "metric", "desired"),
    [
        ({"paused": "true"}, 3, 500, 3),
        ({"paused": "yes please"}, 3, 500, 3),
        ({"paused": "false"}, 3, 500, 12),
        ({"paused": "false", "paused-replicas": "0"}, 3, 500, 0),
        ({"paused": "true", "paused-replicas": "7"}, 3, 0, 7),
        ({"paused-scale-in": "true"}, 3, 0, 3),
        ({"paused-scale-in": "true"}, 3, 50, 5),
        ({"paused-scale-out": "true"}, 0, 500, 0),
        ({"paused-scale-out": "true"}, 3, 500, 3),
        ({"paused-scale-out": "true"}, 3, 0, 0),
        ({"force-activation": "true"}, 0, 0, 1),
    ],
)
def test_annotations(annotations, replicas, metric, desired):
    worker = host(replicas, annotations=annotations, maxReplicaCount=12)
    assert worker.counts(30, [metric])[-1] == desired
    frozen = "paused-replicas" in annotations or annotations.get("paused", "false") != "false"
    assert (worker.step([metric]).state == "paused") == frozen


def test_the_last_activity_survives_a_restart():
    worker = host(1, cooldownPeriod=60)
    worker.step([1])
    worker.controller = trimtab.Controller.restore(worker.controller.policy, worker.controller.snapshot())
    assert worker.counts(5, [0]) == [1, 1, 1, 1, 0]


def test_a_formula_is_one_signal_from_the_host():
    modifiers = {"formula": "a + b", "target": "2.5", "activationTarget": "4"}
    triggers = trigger("mystery", "a"), trigger(name="b"), trigger("cpu", metric_type="Utilization", value="50")
    with pytest.warns(
        trimtab.PolicyWarning, match="formula: is not evaluated; give its result as the metric composite"
    ):
        worker = host(0, *triggers, advanced={"scalingModifiers": modifiers})
    assert [worker.step({"composite-metric": value}).desired for value in (4, 5, 10)] == [0, 1, 4]
    assert worker.controller.policy.metrics == ("cpu", "composite-metric")


@pytest.mark.parametrize(
    ("kind", "metadata", "target", "activation_key"),
    [
        ("prometheus", {"threshold": "0.25"}, 0.25, "activationThreshold"),
        ("kafka", {"allowIdleConsumers": "true"}, 10, "activationLagThreshold"),
        ("rabbitmq", {}, 20, "activationValue"),
        ("rabbitmq", {"queueLength": 7}, 7, "activationValue"),
        ("rabbitmq", {"mode": "DeliverGetRate", "value": "7.5"}, 7.5, "activationValue"),
        ("aws-sqs-queue", {}, 5, "activationQueueLength"),
        ("aws-cloudwatch", {"targetMetricValue": "7"}, 7, "activationTargetMetricValue"),
        ("redis", {}, 5, "activationListLength"),
        ("redis-streams", {"streamLength": "7", "pendingEntriesCount": "9"}, 7, "activationLagCount"),
        ("redis-streams", {"consumerGroup": "g"}, 5, "activationLagCount"),
        ("redis-cluster-streams", {"consumerGroup": "g", "lagCount": "7"}, 7, "activationLagCount"),
        ("azure-servicebus", {}, 5, "activationMessageCount"),
        ("azure-queue", {}, 5, "activationQueueLength"),
        ("azure-eventhub", {}, 64, "activationUnprocessedEventThreshold"),
        ("gcp-pubsub", {}, 10, "activationValue"),
        ("nats-jetstream", {}, 10, "activationLagThreshold"),
        ("datadog", {"queryValue": "7"}, 7, "activationQueryValue"),
        ("datadog", {"targetValue": "7", "useClusterAgentProxy": "true"}, 7, "activationTargetValue"),
        ("metrics-api", {"targetValue": "7"}, 7, "activationTargetValue"),
        ("postgresql", {"targetQueryValue": "7"}, 7, "activationTargetQueryValue"),
        ("kubernetes-workload", {"value": "7"}, 7, "activationValue"),
    ],
)
def test_each_type_of_trigger(kind, metadata, target, activation_key):
    settings = {"partitions": 99} if kind == "azure-eventhub" else None
    worker = host(0, trigger(kind, **metadata, **{activation_key: "3"}), behavior=ANY_RATE, settings=settings)
    assert [worker.step({kind: metric}).desired for metric in (3, 3.5, 30 * target)] == [0, 1, 30]


def test_metrics_are_named_by_trigger_or_type():
    policy = load(trigger(), trigger(name="errors"), trigger(), trigger("redis"), cron("0 1 * * *", "0 2 * * *"))
    assert (policy.kind, policy.metrics) == ("keda", ("s0-prometheus", "errors", "s2-prometheus", "redis"))
    assert trimtab.Policy.from_dict(policy.to_dict()) == policy


@pytest.mark.parametrize("target", [8, "8", "queryValue", {"mysql": 8}, {"orders": "queryValue"}])
def test_an_unknown_type_loads_once_its_target_is_named(target):
    mysql = trigger("mysql", "orders", queryValue="8", activationQueryValue="2")
    worker = host(0, mysql, trigger(), settings={"target": target, "activation": "activationQueryValue"})
    assert [worker.step([orders, 0]).desired for orders in (2, 3, 24)] == [0, 1, 3]


def test_the_command_line_says_how_to_name_a_target(tmp_path, capsys):
    path = tmp_path / "own.json"
    path.write_text(json.dumps(scaled_object(trigger("external", port="3306", queryValue="8"))))
    command = ["export", str(path), "--format", "json"]
    assert main(command) == 2
    advice = re.search(r"--setting .*", capsys.readouterr().err)[0]
    assert main([*command, *shlex.split(advice)]) == 0
    assert json.loads(capsys.readouterr().out)["rules"][0]["hpa"]["average_milli"] == 8000


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (scaled_object(triggers=[]), "spec.triggers: at least one"),
        (scaled_object(minReplicaCount=101), "spec.minReplicaCount: must not be above"),
        (scaled_object(idleReplicaCount=2, minReplicaCount=2), "spec.idleReplicaCount: must be below"),
        (scaled_object(pollingInterval=0), "spec.pollingInterval: expected a whole number from 1"),
        (scaled_object(fallback={"replicas": 1}), "spec.fallback.failureThreshold: is required"),
        (scaled_object(scaleType="job"), "spec.jobTargetRef: scaling Jobs is not supported"),
        (scaled_object(trigger(threshold=None)), "spec.triggers[0].metadata.threshold: is required; give it with"),
        (scaled_object(trigger(threshold="0.0004")), "spec.triggers[0].metadata.threshold: must be at least 0.001"),
        (scaled_object(trigger(threshold="ten")), "spec.triggers[0].metadata.threshold: expected a number"),
        (scaled_object(trigger("redis", listLengthFromEnv="N")), "spec.triggers[0].metadata.listLength: comes from"),
        (scaled_object(trigger(metric_type="Utilization")), "spec.triggers[0].metricType: expected one of"),
        (scaled_object(trigger("rabbitmq", value="5")), "spec.triggers[0].metadata.mode: is required"),
        (scaled_object(trigger("cpu", value="5")), "spec.triggers[0].metricType: is required"),
        (
            scaled_object(trigger(), cron("0 6 * * 7", "0 7 * * *")),
            "spec.triggers[1].metadata.start: has a bad weekday",
        ),
        (scaled_object(cron("0 6 * * *", "@daily")), "spec.triggers[0].metadata.end: "),
        (scaled_object(cron("0 6 * * *", "0 6 * * *")), "spec.triggers[0].metadata.end: must differ"),
        (scaled_object(cron("0 6 * * *", "0 7 * * *", "Berlin")), "spec.triggers[0].metadata.timezone: unknown time"),
        (scaled_object(cron("0 6 * * *", "0 7 * * *", replicas="0")), "spec.triggers[0].metadata.desiredReplicas: "),
        (scaled_object(annotations={"paused-replicas": "few"}), "metadata.annotations.autoscaling.keda.sh/paused-rep"),
    ],
)
def test_refusals_name_the_field(manifest, message):
    with pytest.raises(ValueError, match="^" + re.escape(message)):
        trimtab.Policy.from_dict(manifest)


@pytest.mark.parametrize(
    ("manifest", "settings", "message"),
    [
        (scaled_object(idleReplicaCount=0), None, "idleReplicaCount: ignored"),
        (scaled_object(trigger("redis", threshold="9")), None, "threshold: ignored; this trigger reads listLength"),
        (scaled_object(minReplicas=2), None, "spec.minReplicas: unknown field"),
        (scaled_object(annotations={"pause": "true"}), None, "pause: unknown annotation"),
        (scaled_object(trigger("kafka")), None, "--setting partitions=N"),
        (scaled_object(trigger("kafka", limitToPartitionsWithLag="true")), {"partitions": 3}, "not modelled"),
        (scaled_object(trigger("aws-sqs-queue", scaleOnInFlight="false")), None, "scaleOnInFlight: is the host's"),
        (scaled_object({**trigger(), "useCachedMetrics": True}), None, "useCachedMetrics: not modelled"),
        (scaled_object(trigger(activationValue="1")), None, "ignored; this trigger reads activationThreshold"),
        (
            scaled_object(trigger("external", activationQueryValue="1")),
            {"target": 1},
            "activation=activationQueryValue",
        ),
        (scaled_object(), {"target": 1}, "settings.target: no trigger takes it"),
        (scaled_object(trigger("cpu", None, "Utilization", value="5"), minReplicaCount=0), None, "is never reached"),
        (scaled_object(trigger("cpu", type="Utilization", value="5")), None, "type: is rejected by KEDA since 2.18"),
        (scaled_object(trigger("aws-sqs-queue", queueLength="0.5")), None, "queueLength: is rejected by KEDA"),
        (scaled_object(trigger("rabbitmq", mode="MessageRate", value="1")), None, "also wakes on a backlog"),
        (scaled_object(trigger("redis", metricType="Value")), None, "does not belong in a trigger's metadata"),
    ],
)
def test_what_is_not_modelled_is_warned_of(manifest, settings, message):
    with pytest.warns(trimtab.PolicyWarning, match=message):
        trimtab.Policy.from_dict(manifest, settings=settings)


@pytest.mark.parametrize(
    ("top", "rule", "message"),
    [
        ({"keda": {"polling": "30s"}}, {}, "keda.polling: needs kubernetes.version"),
        ({"kubernetes": {"version": "1.37"}, "keda": {"paused": True}}, {}, "keda.polling: is required"),
        ({}, {"activation": 1}, "activation: needs keda.polling"),
        ({"kubernetes": {"version": "1.37"}, "keda": {"polling": "30s"}}, {"even": True}, "even: needs partitions"),
    ],
)
def test_the_core_refuses_options_that_would_do_nothing(top, rule, message):
    rules = [{"hpa": {"metric": "jobs", "source": "External", "average_milli": 1000, **rule}}]
    with pytest.raises(ValueError, match=message):
        trimtab.Policy.from_dict({"max": 9, **top, "rules": rules})


def test_a_simulation_feeds_each_trigger_what_it_measures():
    waiting = trigger(query='sum(requests_waiting{path="/errors"})')
    with pytest.warns(trimtab.PolicyWarning, match="backlog"):
        policy = load(trigger("redis", "inbox"), trigger("rabbitmq", "feed", mode="MessageRate", value="8"), waiting)
    result = trimtab.simulate(policy, trimtab.Trace([600] * 5, 60_000), capacity=10)
    assert result.signals == {"inbox": "total backlog", "feed": "total rate", "prometheus": "total backlog"}


def rules_of(*triggers, **spec):
    return [rule["hpa"] for rule in trimtab.Policy.from_dict(scaled_object(*triggers, **spec)).to_dict()["rules"]]


@pytest.mark.parametrize(
    ("kind", "metadata", "expected"),
    [
        ("mysql", {"queryValue": "25", "activationQueryValue": "3"}, [(25, 3)]),
        ("influxdb", {"thresholdValue": "4.4", "activationThresholdValue": "1"}, [(4.4, 1)]),
        ("ibmmq", {}, [(20, None)]),
        ("artemis-queue", {}, [(10, 10)]),
        ("selenium-grid", {"activationThreshold": "2"}, [(1, 2)]),
        ("solace-event-queue", {"messageCountTarget": "9", "messageReceiveRateTarget": "5"}, [(9, None), (5, None)]),
    ],
)
def test_targets_and_their_defaults(kind, metadata, expected):
    rules = rules_of(trigger(kind, **metadata))
    assert [(rule["average_milli"] / 1000, rule.get("activation")) for rule in rules] == expected


def test_the_manual_lists_every_type():
    manual = (ROOT / "docs/reference/keda.md").read_text()
    assert [kind for kind in TYPES if f"`{kind}`" not in manual] == []


def test_datadogs_own_type_has_no_effect():
    with pytest.warns(trimtab.PolicyWarning, match="type: ignored since KEDA 2.18"):
        assert rules_of(trigger("datadog", type="global", queryValue="7"))[0]["average_milli"] == 7000


def test_a_formula_with_a_fractional_target_has_no_fallback():
    def translated(target):
        advanced = {"scalingModifiers": {"formula": "a", "target": target}}
        manifest = scaled_object(trigger(name="a"), advanced=advanced, fallback={"failureThreshold": 1, "replicas": 4})
        with pytest.warns(trimtab.PolicyWarning):
            return trimtab.Policy.from_dict(manifest)

    assert translated("2").to_dict()["fallback"]["replicas"] == 4
    assert "fallback" not in translated("2.5").to_dict()
    assert "fallback: ignored" in translated("2.5").warnings[-1]
