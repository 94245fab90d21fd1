"""Between the cores, bytes and quantities of Python and the whole millicores and bytes of the core."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import cast

from .._kubernetes.objects import RESOURCES
from .._kubernetes.quantities import parse_quantity
from ..errors import Error

PER_UNIT = {"cpu": 1000, "memory": 1}
MAX_AMOUNT = 10**14
Resources = Mapping[str, object]
# Millicores and bytes.
Pair = tuple[int | None, int | None]


def to_amount(resource: str, value: object, field: str) -> int:
    """A request, a limit or a setting, rounded up as Kubernetes does."""
    amount = math.ceil(parse_quantity(value, field) * PER_UNIT[resource])
    if not 0 <= amount <= MAX_AMOUNT:
        raise Error(f"must be from 0 to {MAX_AMOUNT // PER_UNIT[resource]:.0e}, got {value!r}", field)
    return amount


def to_reading(resource: str, value: object) -> int | None:
    """A usage reading, or None if it is absent, negative or not finite."""
    if value is None:
        return None
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    number = cast(float, value if is_number else parse_quantity(value, resource))
    if not 0 <= number < math.inf:
        return None
    return round(float(min(number, MAX_AMOUNT // PER_UNIT[resource])) * PER_UNIT[resource])


def to_pair(resources: Resources | None, field: str) -> Pair:
    resources = {} if resources is None else resources
    if not isinstance(resources, Mapping) or set(resources) - set(RESOURCES):
        raise Error(f"expected cpu, memory or both, as in {{'cpu': '100m'}}, got {resources!r}", field)
    cpu, memory = (
        None if resources.get(name) is None else to_amount(name, resources[name], f"{field}.{name}")
        for name in RESOURCES
    )
    return cpu, memory


def filled(pair: Pair, fallback: Pair) -> Pair:
    cpu, memory = (other if amount is None else amount for amount, other in zip(pair, fallback, strict=True))
    return cpu, memory


def from_amount(resource: str, amount: int) -> float:
    return amount / 1000 if resource == "cpu" else amount
