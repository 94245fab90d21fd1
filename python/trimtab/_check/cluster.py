"""Checks against the other Kubernetes objects in the input."""

import json
from collections.abc import Iterator
from contextlib import suppress

from .._documents import value_at
from .._fields import Fields
from .._kubernetes.objects import HORIZONTAL, VPA, Cluster, Container, Object
from .finding import Problems, note, warning
from .subject import Metric, Subject

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# The default of the updater's --min-replicas.
_MIN_TO_EVICT = 2


def _workloads(subject: Subject) -> list[Object]:
    return subject.cluster.workloads(subject.manifest.target)


def _named_containers(subject: Subject, metric: Metric) -> set[str]:
    """Those that a ContainerResource metric reads. None means all."""
    read = subject.manifest.resource_metrics() if metric.body["source"] == "ContainerResource" else ()
    return {str(each.container) for each in read if each.container and each.resource == metric.resource}


def _containers(subject: Subject, metric: Metric) -> Iterator[Container]:
    """Whatever carries the resources that `metric` is a share of: containers, sidecars, or the pod itself."""
    named = _named_containers(subject, metric)
    for workload in _workloads(subject):
        if not named and (pod := Container(workload.pod)).stated("requests", metric.resource) is not None:
            yield pod
        else:
            yield from (each for each in workload.containers() if not named or each.name in named)


def utilization_ceiling(subject: Subject, metric: Metric) -> float:
    """Limits over requests, if the workload is in the input and has them. Otherwise a pod is full at its request."""
    containers, resource = list(_containers(subject, metric)) if metric.is_resource else [], metric.resource
    requests = sum(each.request(resource) or 0 for each in containers)
    limits = sum(each.limit(resource) or each.request(resource) or 0 for each in containers)
    return float(limits / requests) if requests else 1


@warning("missing-request")
def missing_request(subject: Subject) -> Problems:
    for metric in subject.metrics:
        for container in _containers(subject, metric) if metric.kind == "hpa" and metric.is_share else ():
            if container.request(metric.resource) is None:
                yield (
                    f"Container {container.name} has no {metric.resource} request. Utilization is a share of the "
                    "request, so the metric always fails.",
                    f"Set resources.requests.{metric.resource} on every container, sidecars included.",
                )


@warning("vpa-conflict")
def vpa_conflict(subject: Subject) -> Problems:
    for vpa in subject.cluster.autoscalers(subject.manifest.target, VPA):
        if vpa.spec.child("updatePolicy").get("updateMode") == "Off":
            continue
        entries = vpa.spec.child("resourcePolicy").children("containerPolicies")
        policies = {entry.get("containerName"): entry for entry in entries}
        for metric in (metric for metric in subject.metrics if metric.is_resource):
            names = {each.name for each in _containers(subject, metric)} or _named_containers(subject, metric)
            applying = [policies.get(name, policies.get("*")) for name in names or policies or ["*"]]
            if any(_controls(policy, metric.resource) for policy in applying):
                yield (
                    f"{vpa} resizes the {metric.resource} of the same pods. Each loop changes what the other "
                    "measures, so they chase each other.",
                    f"Take {metric.resource} out of the VPA's controlledResources, or set its updateMode to Off.",
                )


def _controls(policy: Fields | None, resource: str) -> bool:
    if policy is None:
        return True
    listed = policy.get("controlledResources")
    return policy.get("mode") != "Off" and (not isinstance(listed, list) or resource in listed)


@warning("two-autoscalers")
def two_autoscalers(subject: Subject) -> Problems:
    found = subject.cluster.autoscalers(subject.manifest.target, *HORIZONTAL)
    labels = dict.fromkeys(str(each) for each in found if not each.is_kedas_hpa)
    if len(labels) > 1:
        yield (
            f"{' and '.join(labels)} write the count of the same workload, and undo each other's changes.",
            "Keep one, with all the metrics.",
        )


@warning("replicas-in-workload")
def replicas_in_workload(subject: Subject) -> Problems:
    for workload in _workloads(subject):
        if (count := _applied_replicas(workload)) is not None:
            yield (
                f"{workload} sets spec.replicas to {count}, so each apply resets the count to that, whatever the load.",
                "Remove spec.replicas from the workload, and from its last-applied annotation if it has one.",
            )


def _applied_replicas(workload: Object) -> object:
    """An object read back from a cluster always has a count, so what was applied is in its annotation."""
    metadata = Fields(workload.document, str(workload)).child("metadata")
    if not metadata.has("uid") and not metadata.has("resourceVersion"):
        return workload.spec.get("replicas")
    with suppress(ValueError, TypeError, RecursionError):
        return value_at(json.loads(metadata.child("annotations").get(_LAST_APPLIED)), ("spec", "replicas"))
    return None


def vpa_one_replica(vpa: Object, cluster: Cluster) -> Problems:
    update = vpa.spec.child("updatePolicy")
    if update.get("updateMode") in ("Off", "Initial", "InPlace") or cluster.autoscalers(vpa.target, *HORIZONTAL):
        return
    needed = update.whole("minReplicas", _MIN_TO_EVICT)
    for workload in cluster.workloads(vpa.target):
        if workload.kind not in ("DaemonSet", "Job", "CronJob"):
            count = workload.spec.whole("replicas", 1)
            if 0 < count < needed:
                yield (
                    f"The updater evicts no pod while fewer than {needed} run, and {workload} has {count}. "
                    "Its requests change only when something else replaces the pod.",
                    f"Run {needed} replicas, or set updatePolicy.minReplicas to {count} and accept the restarts.",
                )


@note("rollout-surge")
def rollout_surge(subject: Subject) -> Problems:
    strategies = [workload.spec.child("strategy") for workload in _workloads(subject)]
    never_surges = any(
        strategy.get("type") == "Recreate" or strategy.child("rollingUpdate").get("maxSurge") in (0, "0%")
        for strategy in strategies
    )
    is_deployment = (target := subject.manifest.target) and target.kind in ("Deployment", "Rollout")
    if (
        is_deployment
        and subject.policy.kind != "autoscaler"
        and subject.rules("hpa")
        and subject.can_overshoot
        and not never_surges
    ):
        yield (
            "Kubernetes sizes by the pods that exist, so a rollout's surge pods can be taken for demand and grow "
            "the fleet under a flat load.",
            "Keep maxSurge small.",
        )
