"""The facts of a fleet that `calibrate` writes, and that `service=` reads."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from reprlib import repr as brief
from typing import Any

from .._documents import read_documents
from .._fields import Fields
from ..errors import Error, about
from .options import number, read_options

_EXTRAS = ("cautious", "highest_utilization", "metrics", "warnings")


@dataclass(frozen=True)
class Service:
    # Options of the model, as a user would give them.
    facts: Mapping[str, Any]
    # Those that differ at the unfavourable end of the fit.
    cautious: Mapping[str, Any] = field(default_factory=dict)
    # The highest utilization that the history shows for more than a moment.
    highest_utilization: float | None = None
    # Where the history came from, as sources of the daemon's.
    metrics: Mapping[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        extras = {**vars(self), "facts": None, "warnings": list(self.warnings)}
        return {**self.facts, **{key: value for key, value in extras.items() if value}}

    def options(self, given: Mapping[str, Any], *, cautious: bool = False) -> dict[str, Any]:
        """What the user gives comes first."""
        own = {**self.facts, **(self.cautious if cautious else {})}
        if "service_time" in given:
            own.pop("slots", None)
        return own | dict(given)


def as_service(source: Any) -> Service:
    """From a file, a document, or the result of `calibrate`."""
    source = source._fit.service if hasattr(source, "_fit") else source
    if isinstance(source, Service):
        return source
    if not isinstance(source, Mapping | str | os.PathLike):
        raise Error(f"expected a path, or the result of calibrate, got {brief(source)}", "service")
    with about("service" if isinstance(source, Mapping) else os.fspath(source)):
        documents = read_documents(source)
        if len(documents) != 1 or "capacity" not in documents[0]:
            raise Error("expected one service with a capacity, as `trimtab calibrate -o FILE` writes it")
        given = Fields(documents[0])
        cautious, metrics = (dict(given.child(key).values) for key in ("cautious", "metrics"))
        highest, warnings = given.get("highest_utilization"), tuple(map(str, given.items("warnings")))
        facts = {str(key): value for key, value in given.values.items() if key not in _EXTRAS}
        for options in (facts, facts | cautious):
            read_options(options)
        return Service(facts, cautious, highest and number(highest, "highest_utilization"), metrics, warnings)
