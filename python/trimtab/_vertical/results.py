"""What vertical sizing answers. CPU is in cores and memory in bytes."""

from dataclasses import dataclass, field

from .._kubernetes.objects import RESOURCES
from .._native import VerticalSizing
from .amounts import from_amount


@dataclass(frozen=True, kw_only=True)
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
    found: dict[str, Recommendation | None] = dict.fromkeys(RESOURCES)
    for resource, advice in zip(RESOURCES, core.advice(), strict=True):
        if advice is not None:
            target, lower, upper, uncapped = (from_amount(resource, amount) for amount in advice[:4])
            limit = None if advice[4] is None else from_amount(resource, advice[4])
            found[resource] = Recommendation(
                target=target, lower=lower, upper=upper, uncapped_target=uncapped, limit=limit, confidence=advice[5]
            )
    return Sizing(cpu=found["cpu"], memory=found["memory"], _core=core)
