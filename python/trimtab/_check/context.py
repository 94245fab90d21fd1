"""The other objects in the input, indexed so that each policy finds its own at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from .._documents import Document
from .._importers.candidate import object_name
from .._importers.fields import Fields

# The key of `spec` under which each kind of autoscaler names its workload.
_REFERENCES = {
    "HorizontalPodAutoscaler": "scaleTargetRef",
    "ScaledObject": "scaleTargetRef",
    "VerticalPodAutoscaler": "targetRef",
}


class Target(NamedTuple):
    kind: str
    name: str
    namespace: str | None


def target_of(autoscaler: Document) -> Target | None:
    spec = autoscaler.get("spec")
    reference = spec.get(_REFERENCES.get(str(autoscaler.get("kind")))) if isinstance(spec, Mapping) else None
    if not isinstance(reference, Mapping) or not (name := reference.get("name") or reference.get("deploymentName")):
        return None
    return Target(str(reference.get("kind") or "Deployment"), str(name), object_name(autoscaler)[1])


def label_of(document: Document) -> str:
    return f"{document['kind']} {object_name(document)[0]}"


def spec_of(document: Document) -> Fields:
    return Fields(document, label_of(document)).child("spec")


class _Index:
    def __init__(self) -> None:
        self._documents: dict[tuple[str, str], dict[str | None, list[Document]]] = defaultdict(
            lambda: defaultdict(list)
        )

    def add(self, key: Target, document: Document) -> None:
        self._documents[key.kind, key.name][key.namespace].append(document)

    def find(self, key: Target | None) -> Iterator[Document]:
        """An object without a namespace may be applied to any."""
        if key and (found := self._documents.get((key.kind, key.name))):
            for namespace in (key.namespace, None) if key.namespace else found:
                yield from found.get(namespace, ())


class Context:
    def __init__(self, documents: Iterable[Document]) -> None:
        self._workloads, self._autoscalers = _Index(), _Index()
        for document in documents:
            name, namespace = object_name(document)
            if target := target_of(document):
                self._autoscalers.add(target, document)
            elif name and isinstance(document.get("kind"), str):
                self._workloads.add(Target(document["kind"], name, namespace), document)

    def workloads(self, target: Target | None) -> list[Document]:
        return list(self._workloads.find(target))

    def autoscalers(self, target: Target | None, *kinds: str) -> list[Document]:
        return [document for document in self._autoscalers.find(target) if document["kind"] in kinds]
