"""A policy with some of its fields changed."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from .._documents import value_at
from .._durations import format_ms, to_ms
from .._importers import find_candidates
from .._policy import Policy
from .._policy.keys import RULE_KINDS
from .._policy.translating import Origin, stored_form, translate
from ..errors import Error

Path = tuple[str | int, ...]
Changes = Mapping[Path, Any]

_STEP = re.compile(r'\.?\["([^"]+)"\]|\[(\d{1,6})\]|\.?(\d{1,6})(?![\w-])|\.?([\w-]+)')


def parse_path(text: object, policy: Policy) -> Path:
    """Reads `down.window`, `rules[0].target.value`, `target.value` or `metadata.annotations["a.b/c"]`."""
    if not isinstance(text, str) or not text or _STEP.sub("", text):
        raise Error(f"expected a field such as down.window or rules[0].target.value, got {text!r}", "grid")
    path = tuple(quoted or name or int(index or bare) for quoted, index, bare, name in _STEP.findall(text))
    if is_manifest_path(path, policy) and not stands_alone(policy):
        raise Error(f"{text}: this policy is spread over several documents; name a field of policy.to_dict()", "grid")
    if path[0] not in RULE_KINDS:
        return path
    found = [index for index, rule in enumerate(policy.to_dict()["rules"]) if path[0] in rule]
    if len(found) != 1:
        raise Error(f"{text}: the policy has {len(found)} such rules; name one as in rules[0].{text}", "grid")
    return ("rules", found[0], *path)


def show_path(path: Path) -> str:
    steps = (f"[{s}]" if isinstance(s, int) else f".{s}" if re.fullmatch(r"[\w-]+", s) else f'["{s}"]' for s in path)
    return "".join(steps).removeprefix(".")


def _copied(value: Any) -> Any:
    """Unlike a deep copy, this parts what a YAML alias has joined, so that a change stays in one place."""
    if isinstance(value, Mapping):
        return {key: _copied(inner) for key, inner in value.items()}
    return [_copied(inner) for inner in value] if isinstance(value, list | tuple) else value


def edited(document: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    """A copy with the changes made. `None` removes a field."""
    copy: dict[str, Any] = _copied(document)
    for path, value in changes.items():
        if value is None and value_at(copy, path) is None:
            continue
        holder: Any = copy
        for depth, step in enumerate(path, start=1):
            fits = (
                isinstance(holder, list) and step < len(holder) if isinstance(step, int) else isinstance(holder, dict)
            )
            if not fits:
                raise Error(f"the policy has no {show_path(path[:depth])}", show_path(path))
            if depth < len(path):
                if isinstance(step, str) and holder.get(step) is None:
                    holder[step] = {}
                holder = holder[step]
            elif value is None:
                del holder[step]
            else:
                holder[step] = _plain(value)
    return copy


def _plain(value: Any) -> Any:
    """What a YAML or JSON file can hold."""
    if isinstance(value, timedelta | np.timedelta64):
        return format_ms(to_ms(value if isinstance(value, timedelta) else value / np.timedelta64(1, "s"), "grid"))
    return value.item() if isinstance(value, np.generic) else _copied(value)


def is_manifest_path(path: Path, policy: Policy) -> bool:
    return policy.kind != "native" and path[0] in (policy._origin.document or {})


def from_manifest(manifest: Mapping[str, Any], like: Policy) -> Policy:
    (candidate,) = find_candidates([manifest])
    return Policy._open(*translate(candidate, like._origin.settings))


def stands_alone(policy: Policy) -> bool:
    """Whether an import's own manifest holds all of it, with nothing from the file's other documents."""
    try:
        return from_manifest(policy._origin.document or {}, policy) == policy
    except ValueError:
        return False


def changed(policy: Policy, changes: Changes) -> Policy:
    """An import's own fields change its manifest. Any other changes its translation, and makes it a native policy."""
    own = {path: value for path, value in changes.items() if is_manifest_path(path, policy)}
    if own:
        policy = from_manifest(edited(policy._origin.document or {}, own), policy)
    if own and len(own) == len(changes):
        return policy
    written = policy._origin.document if policy.kind == "native" else None
    document = edited(written or policy.to_dict(), {path: value for path, value in changes.items() if path not in own})
    return Policy._open(stored_form(document), Origin(document=document, measures=policy._origin.measures))
