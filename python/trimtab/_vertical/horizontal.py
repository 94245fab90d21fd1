"""A workload's file that may hold an HPA, whose utilization target is a share of the request that is being sized."""

from collections.abc import Iterator, Mapping

from .._documents import Document, Source, read_documents
from .._importers.candidate import object_name
from .._importers.fields import Fields
from ..errors import Error, about
from .amounts import PER_UNIT, RESOURCES
from .manifest import load_vertical
from .policy import VerticalPolicy
from .settings import Settings

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Rollout")
_VPA = "VerticalPodAutoscaler"


def load_workload(path: Source, *, name: str | None = None, settings: Settings | None = None) -> VerticalPolicy:
    """Like `load_vertical`, but a file with no VPA gives the defaults for its workload, and its HPA is noted."""
    with about(str(path)):
        documents = read_documents(path)
    if any(document.get("kind") == _VPA for document in documents):
        policy = load_vertical(path, name=name, settings=settings)
        vpa = next(each for each in documents if each.get("kind") == _VPA and object_name(each)[0] == policy.name)
        target, namespace = Fields(vpa).child("spec").child("targetRef"), object_name(vpa)[1]
        kind, workload = target.get("kind"), target.get("name")
    else:
        found = [each for each in documents if each.get("kind") in _WORKLOADS and name in (None, *_names(each))]
        if len(found) != 1:
            names = ", ".join(_names(each)[1] for each in documents if each.get("kind") in _WORKLOADS)
            raise Error(f"expected a {_VPA}, or one workload; --name picks from: {names or 'none'}", source=str(path))
        kind, (workload, namespace) = found[0]["kind"], object_name(found[0])
        vpa = {"kind": _VPA, "spec": {"targetRef": {"kind": kind, "name": workload}}}
        policy = load_vertical({"kind": "List", "items": [vpa, found[0]]}, settings=settings)
    policy._workload = f"{namespace or 'default'}/{kind}/{workload}"
    with about(str(path)):
        policy._targets = tuple(each for d in documents for each in _targets(d, kind, workload, namespace))
    return policy


def _names(document: Document) -> tuple[str | None, str]:
    name, namespace = object_name(document)
    return name, "/".join(filter(None, (namespace, name)))


def _targets(
    document: Document, kind: object, name: object, namespace: str | None
) -> Iterator[tuple[str, str, float, str | None]]:
    """The autoscaler, resource, percentage and container of each utilization target on the workload."""
    if document.get("kind") not in ("HorizontalPodAutoscaler", "ScaledObject"):
        return
    spec, label = Fields(document).child("spec"), f"{document['kind']} {object_name(document)[0]}"
    target, elsewhere = spec.child("scaleTargetRef"), namespace and object_name(document)[1] not in (None, namespace)
    if elsewhere or (target.get("kind") or "Deployment", target.get("name")) != (kind, name):
        return
    for trigger in spec.children("triggers"):
        metadata = trigger.child("metadata")
        if trigger.get("type") in RESOURCES and "Utilization" in (trigger.get("metricType"), metadata.get("type")):
            yield label, trigger.text("type"), metadata.number("value"), metadata.get("containerName")
    for metric in spec.children("metrics"):
        body = metric.child("containerResource" if metric.has("containerResource") else "resource")
        percent = body.child("target").get("averageUtilization") or body.get("targetAverageUtilization")
        if isinstance(percent, int) and body.get("name") in RESOURCES:
            yield label, body.text("name"), percent, body.get("container")
    if not spec.children("triggers") and not spec.children("metrics"):
        yield label, "cpu", spec.whole("targetCPUUtilizationPercentage", 80), None


def cautions(
    policy: VerticalPolicy, container: str | None, before: tuple[int | None, ...], requests: Mapping[str, float]
) -> Iterator[str]:
    """What the new requests do to an HPA. `before` has the container's present ones, in millicores and bytes."""
    for index, (resource, old) in enumerate(zip(RESOURCES, before, strict=True)):
        new = requests.get(resource, 0) * PER_UNIT[resource]
        if not old or not new or abs(new / old - 1) < 0.01:
            continue
        others = sum(now[index] or 0 for name, (now, _) in policy._current.items() if name != container)
        targets = [target for target in policy._targets if target[1] == resource and target[3] in (None, container)]
        for label, _, percent, only in targets:
            factor = old / new if only else (old + others) / (new + others)
            yield (
                f"{label} scales on {resource} as a share of this request, and would run {factor:.2g} times the pods; "
                f"to keep the fleet as it is, move its target from {percent:g}% to {max(round(percent * factor), 1)}%"
            )
        if not policy._targets and resource == "cpu" and new < old:
            yield (
                "if an HPA scales on this container's CPU utilization, the smaller request makes it run more pods; "
                f"multiply its target by {(old + others) / (new + others):.2f} to keep the fleet as it is"
            )
