"""Warns of what a Knative manifest says about scaling outside the places that the autoscaler reads."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher

from ..._fields import Fields
from .options import PREFIX

_CLOUD_RUN = ("run.googleapis.com/", "cloud.googleapis.com/location")
_CLOUD_RUN_SCALING = tuple(f"run.googleapis.com/{key}" for key in ("minScale", "maxScale", "scaling", "manualInstance"))
# A last-applied copy, or a field manager's record, repeats what stands elsewhere.
_COPIES = ("status", "managedFields")
_ALIKE = 0.85


def warn_of_the_rest(manifest: Fields, revision: Fields) -> None:
    annotations, pod = revision.child("metadata").at("annotations"), revision.at("spec")
    keys = list(_keys(manifest))
    if any(key.startswith(_CLOUD_RUN) for _, key in keys):
        manifest.warn(
            "",
            "this is a Cloud Run service, which has an autoscaler of its own; it is loaded as Knative would run it. "
            "The native concurrency rule comes closer",
        )
    for holder, key in keys:
        if key.startswith(PREFIX):
            if holder.path != annotations:
                holder.ignored(key, f"ignored; Knative reads it only under {annotations}")
        elif key.startswith(_CLOUD_RUN_SCALING):
            holder.warn(key, "is Cloud Run's, and is not modelled")
        elif re.match(r"(?i)auto.?scal", key) and _is_like(key.partition("/")[0] + "/", PREFIX):
            holder.ignored(key, f"ignored; the prefix is {PREFIX}")
        elif _is_like(key, "containerConcurrency") and (holder.path, key) != (pod, "containerConcurrency"):
            holder.ignored(key, f"ignored; Knative reads only {pod}.containerConcurrency")
    spec = manifest.child("spec")
    if sum(target.get("percent") not in (None, 0) for target in spec.children("traffic")) > 1:
        spec.warn("traffic", "each revision scales on its own share; give the load of the template's revision alone")


def _is_like(key: str, wanted: str) -> bool:
    return abs(len(key) - len(wanted)) < 5 and SequenceMatcher(None, key.lower(), wanted.lower()).ratio() >= _ALIKE


def _keys(holder: Fields) -> Iterator[tuple[Fields, str]]:
    """Every key that has a value, at any depth, with the mapping that holds it."""
    for key, value in holder.values.items():
        if value is None or key in _COPIES:
            continue
        yield holder, str(key)
        for index, inner in enumerate(value) if isinstance(value, list) else [(None, value)]:
            if isinstance(inner, Mapping):
                path = holder.at(str(key)) + ("" if index is None else f"[{index}]")
                yield from _keys(Fields(inner, path, holder.warnings))
