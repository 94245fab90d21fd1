"""Translates other autoscalers' configurations into native documents. Nothing here decides a count."""

from collections.abc import Callable, Iterable

from .._documents import Document
from . import aws, hpa, keda, knative, native
from .candidate import Candidate, Translation

__all__ = ["Candidate", "NoPolicyError", "Translation", "find_candidates"]

# Each is given all of a file's documents, since a policy may be spread over several.
FINDERS: list[Callable[[list[Document]], Iterable[Candidate]]] = [
    hpa.find,
    keda.find,
    knative.find,
    aws.find,
]


class NoPolicyError(ValueError):
    """A file holds only other things."""


def find_candidates(documents: list[Document]) -> list[Candidate]:
    """The policies among a file's documents, in the file's order. There is at least one."""
    found = [candidate for find in FINDERS for candidate in find(documents)]
    found += native.find(documents, strict=not found)
    if not found and any(document.get("kind") == "VerticalPodAutoscaler" for document in documents):
        raise NoPolicyError(
            "this is a VerticalPodAutoscaler, which sizes containers and sets no replica count; "
            "use trimtab.load_vertical, or `trimtab rightsize USAGE --policy FILE`"
        )
    if not found and any(document.get("kind") == "Kustomization" for document in documents):
        raise NoPolicyError("a Kustomization is not read; load the output of `kustomize build` instead")
    if not found:
        kinds = ", ".join(dict.fromkeys(str(document["kind"])[:60] for document in documents if "kind" in document))
        raise NoPolicyError(
            f"found no autoscaling policy, only: {kinds}" if kinds else "found no policy: expected max and rules"
        )
    position = {id(document): index for index, document in enumerate(documents)}
    return sorted(found, key=lambda candidate: position.get(id(candidate.document), len(documents)))
