"""A workload's file that may hold an HPA, whose utilization target is a share of the request that is being sized."""

from collections.abc import Iterator, Mapping

from .._documents import Source, read_documents
from .._kubernetes.objects import HORIZONTAL, RESOURCES, VPA, Cluster, Object
from .._policy.policy import announce
from ..errors import Error, about
from .amounts import PER_UNIT
from .manifest import pick_vpa, translate_vpa
from .policy import VerticalPolicy
from .settings import Settings

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Rollout")


def load_workload(path: Source, *, name: str | None = None, settings: Settings | None = None) -> VerticalPolicy:
    """Like `load_vertical`, but a file with no VPA gives the defaults for its workload, and its HPA is noted."""
    policy = VerticalPolicy(settings=settings)
    with about(str(path)):
        cluster = Cluster(read_documents(path))
        vpa = pick_vpa(cluster, name) if cluster.of_kind(VPA) else _usual_vpa(cluster, name)
        translate_vpa(vpa, cluster, policy)
        if target := vpa.target:
            policy._workload = f"{target.namespace or 'default'}/{target.kind}/{target.name}"
        policy._targets = [
            (str(each), metric.resource, metric.percent, metric.container)
            for each in cluster.autoscalers(target, *HORIZONTAL)
            for metric in each.resource_metrics()
            if metric.percent and metric.resource in RESOURCES
        ]
    announce(policy.warnings, 2)
    return policy


def _usual_vpa(cluster: Cluster, name: str | None) -> Object:
    found = [each for each in cluster.of_kind(*_WORKLOADS) if name in (None, each.name, each.full_name)]
    if len(found) != 1:
        names = ", ".join(each.full_name for each in cluster.of_kind(*_WORKLOADS))
        raise Error(f"expected a {VPA}, or one workload; --name picks from: {names or 'none'}")
    spec = {"targetRef": {"kind": found[0].kind, "name": found[0].name}}
    return Object({"kind": VPA, "metadata": {"namespace": found[0].namespace}, "spec": spec})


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
