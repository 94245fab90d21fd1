"""Generated demand, for trying a policy on situations that last month did not have."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from ..errors import Error
from .options import SCENARIOS, check_bins, check_choice, positive_ms
from .trace import Trace

_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_MONDAY_MS = 1_704_067_200_000  # 2024-01-01, so that schedules and forecasts have a calendar


@dataclass(frozen=True)
class _Shape:
    about: str
    levels: tuple[tuple[float, float], ...]
    """From this share of the duration on, this multiple of the base rate."""
    duration_ms: int = _HOUR_MS
    bin_ms: int = 5000
    outage: tuple[float, float] | None = None


_SHAPES = {
    "steady": _Shape("a constant rate", ((0, 1),)),
    "burst": _Shape("five times the rate for a twelfth of the time", ((0, 1), (1 / 3, 5), (5 / 12, 1))),
    "overload": _Shape("ten times the rate for half of the time", ((0, 1), (1 / 4, 10), (3 / 4, 1)), 2 * _HOUR_MS),
    "cold-start": _Shape("no demand for a third of the time, then the full rate", ((0, 0), (1 / 3, 1))),
    "missing-metrics": _Shape(
        "the rate doubles while metrics cannot be read", ((0, 1), (5 / 12, 2), (3 / 4, 1)), outage=(1 / 3, 1 / 2)
    ),
    "daily": _Shape("a daily cycle around the rate, highest at 14:00 UTC", ((0, 1),), 7 * _DAY_MS, 60_000),
}


def scenario(
    name: str, *, rate: float = 100.0, duration: object = None, bin: object = None, noise: float = 0.05, seed: int = 0
) -> Trace:
    """Generates `steady`, `burst`, `overload`, `cold-start`, `missing-metrics` or `daily` demand.

    `rate` is the base, in work per second, and `noise` each bin's relative standard deviation. A `duration` stretches
    the shape, except that `daily` gets more days. The same `seed` gives the same trace.
    """
    name = str(name).lower().replace("_", "-").replace(" ", "-")
    check_choice("scenario", name, SCENARIOS)
    for field, value in (("rate", rate), ("noise", noise)):
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1e100:
            raise Error(f"expected a finite number of 0 or more, got {value!r}", field)
    if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
        raise Error(f"expected a whole number from 0 to {2**32 - 1}, got {seed!r}", "seed")
    shape = _SHAPES[name]
    duration_ms = shape.duration_ms if duration is None else positive_ms(duration, "duration")
    bin_ms = shape.bin_ms if bin is None else positive_ms(bin, "bin")
    check_bins(duration_ms, bin_ms, "shorten the duration or widen the bin")
    bins = -(-duration_ms // bin_ms)
    level = np.empty(bins)
    for share, multiple in shape.levels:
        level[round(share * bins) :] = multiple
    if name == "daily":
        level += 0.7 * np.cos(2 * math.pi * (np.arange(bins) * bin_ms - 14 * _HOUR_MS) / _DAY_MS)
    # NumPy promises that RandomState's stream, unlike Generator's, never changes.
    jitter = np.maximum(1 + noise * np.random.RandomState(seed).standard_normal(bins), 0)
    outages = [[round(share * bins) * bin_ms for share in shape.outage]] if shape.outage else []
    return Trace(
        rate * level * jitter,
        bin_ms,
        start_ms=_MONDAY_MS,
        name=name,
        generated=True,
        notes=(f"generated, not measured: {shape.about} (rate {rate:g}/s, noise {noise:g}, seed {seed})",),
        outages=tuple((start, end) for start, end in outages if start < end),
    )
