"""The autoscaled services in a dump of a cluster, and their histories."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from .._calibrate.cluster import Server, Workload
from .._calibrate.history import History
from .._documents import Document, value_at
from .._importers import find_candidates
from .._importers.candidate import object_name
from .._importers.fields import Fields
from .._policy import Policy
from .._policy.loading import translate
from .._policy.measures import by_query
from .._promql import describe
from .._quantities import parse_quantity
from ..errors import Error

_AUTOSCALERS = ("HorizontalPodAutoscaler", "ScaledObject")


@dataclass
class Scaled:
    """An autoscaler and its workload."""

    document: Document
    # The objects of its namespace that are its workload, or point at it.
    related: list[Document] = field(default_factory=list)

    @property
    def name(self) -> str:
        return "/".join(reversed(_place(self.document)))

    def policy(self) -> Policy:
        return translate(find_candidates([self.document]), None)[0]

    def workload(self) -> Workload:
        namespace, kind, name = _target(self.document)
        return Workload(namespace, name, kind)

    def requests(self) -> dict[str, float]:
        """One pod's, in cores and bytes."""
        workload = self.workload()
        found = next((each for each in self.related if each.get("kind") == workload.kind), None)
        if found is None:
            raise Error(f"its {workload.kind} {workload.name} is not in the dump")
        pod = Fields(found, workload.name).child("spec").child("template").child("spec")
        sidecars = [each for each in pod.children("initContainers") if each.get("restartPolicy") == "Always"]
        totals = dict.fromkeys(("cpu", "memory"), 0.0)
        for container in pod.children("containers") + sidecars:
            # A container with only a limit is given that as its request.
            limits, requests = (container.child("resources").child(key) for key in ("limits", "requests"))
            for resource in totals:
                holder = requests if requests.has(resource) else limits
                totals[resource] += float(parse_quantity(holder.get(resource) or 0, holder.at(resource)))
        if totals["cpu"] <= 0:
            raise Error("its pods request no CPU, so they have no utilization and no price")
        return totals

    def history(self, server: Server, templates: Mapping[str, str], cores: float) -> tuple[History, dict[str, str]]:
        """The history, and the queries for its requests. Without any, its rate is the cores in use."""
        workload = self.workload()
        usual = workload.queries(server.step_ms)
        series = server.columns({name: usual[name] for name in ("replicas", "ready", "cpu")})
        cpu, found = series.pop("cpu"), {}
        filled = {
            k: v.replace("$namespace", workload.namespace).replace("$name", workload.name) for k, v in templates.items()
        }
        for name, query in (self._own_rate() | filled).items():
            try:
                series[name], found[name] = server.series(name, query), query
            except Error as error:
                if error.code != "no-data":
                    raise
        if "rate" not in series:
            series, found = {"rate": cpu, "replicas": series["replicas"], "ready": series["ready"]}, {}
        series["utilization"] = cpu / series["ready"].where(series["ready"] > 0) / cores
        history = History.of(self.name, series, calendar=True, step_ms=server.step_ms)
        return history, found and found | {"utilization": usual["utilization"]}

    def _own_rate(self) -> dict[str, str]:
        """A KEDA trigger's query, if it gives the requests a second."""
        for trigger in Fields(self.document).child("spec").children("triggers"):
            query = str(trigger.child("metadata").get("query"))
            meaning = describe(query)
            if meaning and (meaning.form, meaning.spread, meaning.factor, by_query(query)) == (
                "rate",
                "total",
                1,
                "rate",
            ):
                return {"rate": query}
        return {}


def _place(document: Document) -> tuple[str, str]:
    name, namespace = object_name(document)
    return name or "(unnamed)", namespace or "default"


def _target(document: Document) -> tuple[str, str, str]:
    """The namespace, kind and name of the workload that an object points at, or else its own."""
    name, namespace = _place(document)
    target = value_at(document, ("spec", "scaleTargetRef")) or value_at(document, ("spec", "targetRef"))
    if not isinstance(target, Mapping):
        return namespace, str(document.get("kind")), name
    return namespace, str(target.get("kind") or "Deployment"), str(target.get("name"))


def _is_kedas(document: Document) -> bool:
    with suppress(TypeError, AttributeError):
        if any(owner.get("kind") == "ScaledObject" for owner in value_at(document, ("metadata", "ownerReferences"))):
            return True
    return _place(document)[0].startswith("keda-hpa-")


def scaled_in(documents: Sequence[Document]) -> Iterator[Scaled]:
    """The HPA that KEDA makes for a ScaledObject is no service of its own."""
    by_workload: dict[tuple[str, str, str], list[Document]] = {}
    for document in documents:
        if not (document.get("kind") == _AUTOSCALERS[0] and _is_kedas(document)):
            by_workload.setdefault(_target(document), []).append(document)
    for related in by_workload.values():
        yield from (Scaled(document, related) for document in related if document.get("kind") in _AUTOSCALERS)
