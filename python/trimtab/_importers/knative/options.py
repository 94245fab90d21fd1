"""Finds each of Knative's settings: in an annotation, in `settings=`, or in the cluster's map, in that order."""

import re
from difflib import get_close_matches
from typing import Any

from ..._documents import Document
from ..._durations import format_ms, to_ms
from ..._fields import Fields, Note
from ..._kubernetes.objects import Object

PREFIX = "autoscaling.knative.dev/"

# Each annotation that Knative also reads in camel case, and those that it does not.
_TWO_SPELLINGS = (
    *("min-scale", "max-scale", "initial-scale", "scale-down-delay", "scale-to-zero-pod-retention-period"),
    *("panic-window-percentage", "panic-threshold-percentage", "target-burst-capacity"),
    *("target-utilization-percentage", "metric-aggregation-algorithm"),
)
_ANNOTATIONS = {
    **{name: name for name in (*_TWO_SPELLINGS, "class", "metric", "target", "window", "activation-scale")},
    **{re.sub("-(.)", lambda letter: letter[1].upper(), name): name for name in _TWO_SPELLINGS},
}
_IN_THE_MAP = {"window": "stable-window", "class": "pod-autoscaler-class"}
MAP_KEYS = (
    *_IN_THE_MAP.values(),
    *(name for name in _TWO_SPELLINGS if name not in ("target-utilization-percentage", "metric-aggregation-algorithm")),
    *("container-concurrency-target-default", "container-concurrency-target-percentage"),
    *("requests-per-second-target-default", "max-scale-up-rate", "max-scale-down-rate", "max-scale-limit"),
    *("enable-scale-to-zero", "scale-to-zero-grace-period", "allow-zero-initial-scale", "activator-capacity"),
)
_GO_DURATION = re.compile(r"0|(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:ms|s|m|h))+")


def go_duration(fields: Fields, key: str) -> int:
    """In milliseconds. Go's `ParseDuration` wants a unit, and knows no days."""
    if not _GO_DURATION.fullmatch(fields.text(key)[:100]):
        raise fields.error(key, f"expected a duration with a unit, such as 60s or 1m30s, got {fields.text(key)[:60]!r}")
    return to_ms(fields.get(key), fields.at(key))


def holds_cluster_map(document: Document) -> bool:
    kind = document.get("kind")
    return kind == "KnativeServing" or (kind, Object(document).name) == ("ConfigMap", "config-autoscaler")


def cluster_map(documents: list[Document], warnings: list[Note]) -> Fields:
    """The `config-autoscaler` map, from the last of the documents that hold one."""
    found = Fields(None, "config-autoscaler", warnings)
    for document in documents:
        if document.get("kind") == "ConfigMap":
            found = Fields(document, "config-autoscaler", warnings).child("data")
        else:
            maps = Fields(document, "KnativeServing", warnings).child("spec").child("config")
            found = next((maps.child(key) for key in ("autoscaler", "config-autoscaler") if maps.has(key)), found)
    return found.only(*MAP_KEYS, "_example")


class Options(Fields):
    """Settings by their annotation's name, or by the map's key where there is no annotation."""

    def __init__(self, annotations: Fields, *maps: Fields) -> None:
        super().__init__(None, warnings=annotations.warnings)
        self.annotations, self._maps = annotations, maps
        self._read: set[str] = set()

    def _find(self, name: str) -> tuple[Fields, str]:
        places = [(self.annotations, PREFIX + spelling) for spelling, known in _ANNOTATIONS.items() if known == name]
        if (key := _IN_THE_MAP.get(name, name)) in MAP_KEYS:
            places += [(fields, key) for fields in self._maps]
        fields, key = next(((fields, key) for fields, key in places if fields.has(key)), places[0])
        self._read.add(key)
        return fields, key

    def get(self, key: str) -> Any:
        return Fields.get(*self._find(key))

    def at(self, key: str) -> str:
        return Fields.at(*self._find(key))

    def is_annotated(self, name: str) -> bool:
        return self.has(name) and self._find(name)[0] is self.annotations

    def duration(
        self, name: str, default_ms: int, least_ms: int = 0, most_ms: int = 86_400_000, *, whole_seconds: bool = False
    ) -> int:
        ms = go_duration(*self._find(name)) if self.has(name) else default_ms
        if not least_ms <= ms <= most_ms or (whole_seconds and ms % 1000):
            what = "whole seconds " if whole_seconds else ""
            raise self.error(name, f"must be {what}from {format_ms(least_ms)} to {format_ms(most_ms)}")
        return ms

    def warn_of_unread(self) -> None:
        for key in map(str, self.annotations.values):
            if not key.startswith(PREFIX) or key in self._read or not self.annotations.has(key):
                continue
            name = key.removeprefix(PREFIX)
            if name in _ANNOTATIONS:
                problem = "ignored, since this class of autoscaler does not read it or another spelling is set"
            elif name in MAP_KEYS:
                problem = "ignored, since Knative reads it only from config-autoscaler; give it as a setting"
            else:
                close = get_close_matches(name, _ANNOTATIONS, n=1)
                problem = "unknown annotation, ignored" + (f"; did you mean {close[0]}?" if close else "")
            self.annotations.ignored(key, problem)
