"""Translates other autoscalers' configurations into native documents. Nothing here decides a count."""

from .._documents import Document
from ..errors import Error
from . import autoscaler, aws, hpa, keda, knative, native
from .candidate import Candidate


def find_candidates(documents: list[Document]) -> list[Candidate]:
    """The policies among a file's documents, in the file's order. There is at least one."""
    # Each is given all of the documents, since a policy may be spread over several.
    found = [candidate for peer in (autoscaler, hpa, keda, knative, aws) for candidate in peer.find(documents)]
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
