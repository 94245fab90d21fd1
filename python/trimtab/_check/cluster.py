"""Checks against the other Kubernetes objects in the input."""

import json
from collections.abc import Iterator
from contextlib import suppress

from .._documents import Document
from .._importers.fields import Fields
from .._quantities import parse_quantity
from .context import Context, label_of, spec_of, target_of
from .finding import Problems, note, warning
from .subject import Metric, Subject

_HORIZONTAL = ("HorizontalPodAutoscaler", "ScaledObject")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# The default of the updater's --min-replicas.
_FEWEST_TO_EVICT = 2


def _workloads(subject: Subject) -> list[Fields]:
    return [spec_of(document) for document in subject.context.workloads(subject.target)]


def _named_containers(subject: Subject, metric: Metric) -> set[str]:
    """Those that a ContainerResource metric reads. None means all."""
    if metric.rule["source"] != "ContainerResource":
        return set()
    named = [(entry.child("containerResource"), "container") for entry in subject.spec.children("metrics")]
    named += [(trigger.child("metadata"), "containerName") for trigger in subject.spec.children("triggers")]
    return {fields.text(key) for fields, key in named if fields.has(key) and fields.get("name") in (None, metric.name)}


def _containers(subject: Subject, metric: Metric) -> Iterator[Fields]:
    """Whatever carries the resources that `metric` is a share of: containers, sidecars, or the pod itself."""
    named = _named_containers(subject, metric)
    for workload in _workloads(subject):
        pod = workload.child("template").child("spec")
        if not named and pod.child("resources").child("requests").has(metric.name):
            yield pod
            continue
        sidecars = [each for each in pod.children("initContainers") if each.get("restartPolicy") == "Always"]
        yield from (each for each in pod.children("containers") + sidecars if not named or each.get("name") in named)


def _amount(container: Fields, resource: str, *keys: str) -> float | None:
    """From the first of `requests` and `limits` that has it."""
    given = [amounts for key in keys if (amounts := container.child("resources").child(key)).has(resource)]
    return float(parse_quantity(given[0].get(resource), given[0].at(resource))) if given else None


def utilization_ceiling(subject: Subject, metric: Metric) -> float:
    """Limits over requests, if the workload is in the input and has them. Otherwise a pod is full at its request."""
    containers = list(_containers(subject, metric)) if metric.is_resource else []
    requests = sum(_amount(each, metric.name, "requests", "limits") or 0 for each in containers)
    limits = sum(_amount(each, metric.name, "limits", "requests") or 0 for each in containers)
    return limits / requests if requests else 1


@warning("missing-request")
def missing_request(subject: Subject) -> Problems:
    for metric in subject.metrics:
        for container in _containers(subject, metric) if metric.kind == "hpa" and "utilization" in metric.rule else ():
            # A container with only a limit is given that as its request.
            if _amount(container, metric.name, "requests", "limits") is None:
                yield (
                    f"Container {container.get('name')} has no {metric.name} request. Utilization is a share of the "
                    "request, so the metric always fails.",
                    f"Set resources.requests.{metric.name} on every container, sidecars included.",
                )


@warning("vpa-conflict")
def vpa_conflict(subject: Subject) -> Problems:
    for document in subject.context.autoscalers(subject.target, "VerticalPodAutoscaler"):
        label, spec = label_of(document), spec_of(document)
        if spec.child("updatePolicy").get("updateMode") == "Off":
            continue
        policies = {
            each.get("containerName"): each for each in spec.child("resourcePolicy").children("containerPolicies")
        }
        for metric in (metric for metric in subject.metrics if metric.is_resource):
            names = {each.get("name") for each in _containers(subject, metric)} or _named_containers(subject, metric)
            applying = [policies.get(name, policies.get("*")) for name in names or policies or ["*"]]
            if any(_controls(policy, metric.name) for policy in applying):
                yield (
                    f"{label} resizes the {metric.name} of the same pods. Each loop changes what the other "
                    "measures, so they chase each other.",
                    f"Take {metric.name} out of the VPA's controlledResources, or set its updateMode to Off.",
                )


def _controls(policy: Fields | None, resource: str) -> bool:
    if policy is None:
        return True
    listed = policy.get("controlledResources")
    return policy.get("mode") != "Off" and (not isinstance(listed, list) or resource in listed)


@warning("two-autoscalers")
def two_autoscalers(subject: Subject) -> Problems:
    found = map(label_of, subject.context.autoscalers(subject.target, *_HORIZONTAL))
    # KEDA makes an HPA of its own, which a dump of the cluster holds.
    labels = dict.fromkeys(label for label in found if " keda-hpa-" not in label)
    if len(labels) > 1:
        yield (
            f"{' and '.join(labels)} write the count of the same workload, and undo each other's changes.",
            "Keep one, with all the metrics.",
        )


@warning("replicas-in-workload")
def replicas_in_workload(subject: Subject) -> Problems:
    for workload in subject.context.workloads(subject.target):
        if (count := _applied_replicas(workload)) is not None:
            yield (
                f"{label_of(workload)} sets spec.replicas to {count}, so each apply resets the count to that, whatever "
                "the load.",
                "Remove spec.replicas from the workload, and from its last-applied annotation if it has one.",
            )


def _applied_replicas(workload: Document) -> object:
    """An object read back from a cluster always has a count, so what was applied is in its annotation."""
    metadata = Fields(workload, label_of(workload)).child("metadata")
    if not metadata.has("uid") and not metadata.has("resourceVersion"):
        return spec_of(workload).get("replicas")
    with suppress(ValueError, TypeError, RecursionError):
        return Fields(json.loads(metadata.child("annotations").get(_LAST_APPLIED))).child("spec").get("replicas")
    return None


def vpa_one_replica(vpa: Document, context: Context) -> Problems:
    update, target = spec_of(vpa).child("updatePolicy"), target_of(vpa)
    if update.get("updateMode") in ("Off", "Initial", "InPlace") or context.autoscalers(target, *_HORIZONTAL):
        return
    needed = update.whole("minReplicas", _FEWEST_TO_EVICT)
    for workload in context.workloads(target):
        if workload["kind"] not in ("DaemonSet", "Job", "CronJob"):
            count = spec_of(workload).whole("replicas", 1)
            if 0 < count < needed:
                yield (
                    f"The updater evicts no pod while fewer than {needed} run, and {label_of(workload)} has {count}. "
                    "Its requests change only when something else replaces the pod.",
                    f"Run {needed} replicas, or set updatePolicy.minReplicas to {count} and accept the restarts.",
                )


@note("rollout-surge")
def rollout_surge(subject: Subject) -> Problems:
    strategies = [workload.child("strategy") for workload in _workloads(subject)]
    never_surges = any(
        strategy.get("type") == "Recreate" or strategy.child("rollingUpdate").get("maxSurge") in (0, "0%")
        for strategy in strategies
    )
    is_deployment = subject.target and subject.target.kind in ("Deployment", "Rollout")
    if is_deployment and subject.rules("hpa") and subject.can_overshoot and not never_surges:
        yield (
            "Kubernetes sizes by the pods that exist, so a rollout's surge pods can be taken for demand and grow "
            "the fleet under a flat load.",
            "Keep maxSurge small.",
        )
