"""What vertical sizing answers. CPU is in cores and memory in bytes."""

from dataclasses import dataclass, field
from typing import Any

from .._kubernetes.objects import RESOURCES
from .._native import VerticalSizing
from .amounts import from_amount


@dataclass(frozen=True)
class Recommendation:
    """The size of one resource. `confidence` is the length of the history: in days, by default."""

    target: float
    lower: float
    upper: float
    uncapped_target: float
    limit: float | None
    confidence: float


@dataclass(frozen=True, kw_only=True)
class Sizing:
    """What one container should be given. A resource is None if it is not controlled or has no readings."""

    cpu: Recommendation | None
    memory: Recommendation | None
    _core: VerticalSizing = field(repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Update:
    """The verdict on one pod. Act first on a pod that `grows`, then on those with the larger `difference`."""

    action: str
    cause: str
    grows: bool
    difference: float
    evictable: int


def to_sizing(core: VerticalSizing) -> Sizing:
    def recommendation(resource: str, advice: Any) -> Recommendation:
        target, lower, upper, uncapped, limit = (amount and from_amount(resource, amount) for amount in advice[:5])
        return Recommendation(target, lower, upper, uncapped, limit, advice[5])

    cpu, memory = (each and recommendation(name, each) for name, each in zip(RESOURCES, core.advice(), strict=True))
    return Sizing(cpu=cpu, memory=memory, _core=core)
