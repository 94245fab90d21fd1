"""Settings as people write them, to the core's numbers."""

import math
from collections.abc import Mapping
from reprlib import repr as brief

from .._durations import to_ms
from .._fields import Fields
from .._kubernetes.quantities import parse_quantity
from ..errors import Error
from .amounts import to_amount

Settings = Mapping[str, object]

METHODS = ("vpa", "simple")
UPDATE_MODES = ("recreate", "off", "initial", "in_place_or_recreate", "in_place")
DIRECTIONS = ("any", "higher", "lower", "both")


def to_numbers(settings: Settings | None) -> dict[str, float]:
    return {str(key): _number(str(key), value) for key, value in Fields(settings, "settings").values.items()}


def _number(key: str, value: object) -> float:
    resource, _, rest = key.partition("_")
    if key == "update_mode" or resource == "require":
        choices = UPDATE_MODES if key == "update_mode" else DIRECTIONS
        if value not in choices:
            raise Error(f"expected one of {', '.join(choices)}, got {brief(value)}", key)
        return choices.index(value)
    if key == "requests_only" or rest == "controlled":
        if not isinstance(value, bool):
            raise Error(f"expected true or false, got {brief(value)}", key)
        return value
    if key in ("memory_window", "quick_oom") or rest in ("half_life", "confidence"):
        return to_ms(value, key)
    if resource in ("cpu", "memory") and rest in ("min", "max", "pod_min", "round"):
        return to_amount(resource, value, key)
    if key == "oom_min_bump":
        return to_amount("memory", value, key)
    return to_factor(value, key)


def to_factor(value: object, field: str) -> float:
    """A plain number. One too large for a float is left for the core to refuse."""
    number = parse_quantity(value, field)
    return float(number) if abs(number) < 1e300 else math.inf
