"""The core's table of keys, and the native document that a list of settings stands for."""

from typing import Any, NamedTuple

from .. import _native
from .._durations import format_ms

Setting = tuple[int, float, str]


class Key(NamedTuple):
    tag: int
    path: str
    kind: str
    scope: int
    opens: int


KEYS = {row[0]: Key(*row) for row in _native.key_table()}
METRIC_KEYS = {key.path for key in KEYS.values() if key.kind == "metric"}
RULE_KINDS = {key.path for key in KEYS.values() if key.kind == "rule"}


def to_document(settings: list[Setting]) -> dict[str, Any]:
    """The native document of settings that the core has accepted."""
    document: dict[str, Any] = {}
    section = item = document
    item_scope = 0
    for tag, number, text in settings:
        key = KEYS[tag]
        if key.kind == "rule":
            section, item_scope = {}, 0
            document.setdefault("rules", []).append({key.path: section})
            continue
        if not key.scope & item_scope:
            item, item_scope = section, 0
        *parents, name = key.path.split(".")
        holder = item
        for parent in parents:
            holder = holder.setdefault(parent, {})
        if key.kind == "item":
            item, item_scope = {}, key.opens
            holder.setdefault(name, []).append(item)
        else:
            holder[name] = text or _value(key, number)
    return document


def _value(key: Key, number: float) -> object:
    if key.kind == "duration":
        return format_ms(int(number))
    if key.kind == "flag":
        return bool(number)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
