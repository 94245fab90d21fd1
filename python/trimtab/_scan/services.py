"""The autoscaled services in a dump of a cluster, and their histories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .._calibrate.history import History
from .._documents import Document
from .._importers import find_candidates
from .._kubernetes.objects import HORIZONTAL, RESOURCES, Cluster, Object
from .._policy import Policy
from .._policy.measures import by_query
from .._policy.translating import translate
from .._prometheus.server import Server
from .._prometheus.workload import Workload
from .._promql import describe
from ..errors import Error


@dataclass
class Scaled:
    """An autoscaler and its workload."""

    autoscaler: Object
    # Its workload, and the objects that point at that.
    related: list[Document]

    @property
    def name(self) -> str:
        return f"{self.autoscaler.namespace or 'default'}/{self.autoscaler.name or '(unnamed)'}"

    def policy(self) -> Policy:
        return Policy._open(*translate(find_candidates([self.autoscaler.document])[0], None))

    def workload(self) -> Workload:
        if not (target := self.autoscaler.target):
            raise Error("names no workload", "spec.scaleTargetRef")
        return Workload(target.namespace or "default", target.name, target.kind)

    def requests(self) -> dict[str, float]:
        """One pod's, in cores and bytes."""
        workload = self.workload()
        if not (found := Cluster(self.related).of_kind(workload.kind)):
            raise Error(f"its {workload.kind} {workload.name} is not in the dump")
        totals = {name: float(sum(each.request(name) or 0 for each in found[0].containers())) for name in RESOURCES}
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
        for trigger in self.autoscaler.spec.children("triggers"):
            query = str(trigger.child("metadata").get("query"))
            meaning = describe(query)
            is_total = meaning and (meaning.form, meaning.spread, meaning.factor) == ("rate", "total", 1)
            if is_total and by_query(query) == "rate":
                return {"rate": query}
        return {}


def scaled_in(documents: Sequence[Document]) -> list[Scaled]:
    cluster = Cluster(documents)
    own = (each for each in cluster.of_kind(*HORIZONTAL) if not each.is_kedas_hpa)
    return [Scaled(each, [other.document for other in cluster.related(each.target)]) for each in own]
