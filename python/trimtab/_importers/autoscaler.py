"""trimtab's own `Autoscaler`. Its policy is native, and all of it is checked as `trimtabd` checks it."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._documents import Document
from .._kubernetes.objects import Object
from .._native import expand_objective, is_autoscaler
from .candidate import Candidate, Translation

_OF_TRAFFIC = {"rate": "rate", "slow": "slow", "served": "served", "in_flight": "concurrency"}


def find(documents: list[Document]) -> Iterator[Candidate]:
    for document in documents:
        if is_autoscaler({key: document.get(key) for key in ("apiVersion", "kind")}):
            yield Candidate.of("autoscaler", Object(document), _read, ())


def _read(found: Object, _: Mapping[str, Any]) -> Translation:
    expanded, spec = expand_objective(found.document, None), found.document["spec"]
    measures = {name: _hint(each) for name, each in (spec.get("metrics") or {}).items()}
    measures = (_OF_TRAFFIC if spec.get("traffic") else {}) | measures
    return Translation(
        expanded[0] if expanded else spec["policy"], measures=measures, objective=expanded and expanded[1:]
    )


def _hint(source: Mapping[str, Any]) -> str:
    """What the source says of what its metric measures."""
    body = next(body for body in source.values() if body)
    if body.get("rate") or body.get("above") is not None:
        return f"rate({body.get('series') or body.get('query') or body['name']})"
    return str(body.get("query") or body.get("series") or body["name"])
