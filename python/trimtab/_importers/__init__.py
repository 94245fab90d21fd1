"""Translates other autoscalers' configurations into native documents. Nothing here decides a count."""

from collections.abc import Callable, Iterable

from .._documents import Document
from ..errors import Error
from . import aws, hpa, keda, knative, native
from .candidate import Candidate, Translation

__all__ = ["Candidate", "Translation", "find_candidates"]

# Each is given all of a file's documents, since a policy may be spread over several.
FINDERS: list[Callable[[list[Document]], Iterable[Candidate]]] = [
    hpa.find,
    keda.find,
    knative.find,
    aws.find,
]


def find_candidates(documents: list[Document]) -> list[Candidate]:
    """The policies among a file's documents, in the file's order. There is at least one."""
    found = [candidate for find in FINDERS for candidate in find(documents)]
    found += native.find(documents, strict=not found)
    if not found:
        raise Error(
            _why_none([str(document["kind"])[:60] for document in documents if "kind" in document]), code="no-policy"
        )
    position = {id(document): index for index, document in enumerate(documents)}
    return sorted(found, key=lambda candidate: position.get(id(candidate.document), len(documents)))


def _why_none(kinds: list[str]) -> str:
    if "VerticalPodAutoscaler" in kinds:
        return (
            "this is a VerticalPodAutoscaler, which sizes containers and sets no replica count; "
            "use trimtab.load_vertical, or `trimtab rightsize USAGE --policy FILE`"
        )
    if "Kustomization" in kinds:
        return "a Kustomization is not read; load the output of `kustomize build` instead"
    others = ", ".join(dict.fromkeys(kinds))
    return f"found no autoscaling policy, only: {others}" if kinds else "found no policy: expected max and rules"
