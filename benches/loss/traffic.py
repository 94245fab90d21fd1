"""Generated workloads, each with one thing that an autoscaler finds hard. Rates are requests a minute."""

from collections.abc import Callable

import numpy as np
from numpy.random import RandomState  # NumPy promises that its stream, unlike Generator's, never changes
from workload import Series, Workload, from_counts

DAY = 1_440
MINUTES = np.arange(12 * DAY)


def drift(random: RandomState, deviation: float, memory: float) -> Series:
    """A lognormal factor whose logarithm is a first-order autoregression."""
    kept, level, levels = np.exp(-1 / memory), 0.0, []
    for shock in random.normal(0, deviation * np.sqrt(1 - kept**2), len(MINUTES)):
        level = kept * level + shock
        levels.append(level)
    return np.exp(levels)


def times(random: RandomState, each_day: float) -> list[int]:
    return [int(at) for at in np.flatnonzero(random.uniform(size=len(MINUTES)) < each_day / DAY)]


def daily(random: RandomState) -> Series:
    """A smooth daily cycle."""
    return 20_000 * (1 + 0.6 * np.sin(2 * np.pi * MINUTES / DAY)) * drift(random, 0.08, 30)


def noisy(random: RandomState) -> Series:
    """So few requests that counting noise hides the cycle."""
    return daily(random) / 400 * drift(random, 0.2, 2)


def hourly(random: RandomState) -> Series:
    """A job that doubles demand for five minutes of each hour."""
    return daily(random) * np.where(MINUTES % 60 < 5, 2, 1)


def spikes(random: RandomState) -> Series:
    """Jumps that come without warning and last for minutes."""
    factor = np.ones(len(MINUTES))
    for at in times(random, 6):
        factor[at : at + random.randint(1, 10)] *= random.uniform(1.2, 2)
    return daily(random) * factor


def flash_crowds(random: RandomState, each_day: float, tail: float) -> Series:
    """Crowds that multiply for 5 to 30 minutes, to a peak with a Pareto `tail`, and then fade."""
    extra = np.zeros(len(MINUTES))
    for at in times(random, each_day):
        peak = min(2 * (1 + random.pareto(tail)), 100)
        rise, fade, since = random.uniform(5, 30), random.uniform(10, 60), np.maximum(MINUTES - at, 0)
        extra += (peak ** np.minimum(since / rise, 1) - 1) * np.exp(-np.maximum(since - rise, 0) / fade)
    return daily(random) * (1 + extra)


def volatile(random: RandomState) -> Series:
    """Demand that wanders by ratios, with heavy-tailed shocks, so that there is no usual level."""
    push = level = 0.0
    levels = []
    for shock in random.standard_t(3, len(MINUTES)):
        push = 0.7 * push + 0.02 * shock
        level = 0.98 * level + push
        levels.append(min(level, np.log(100)))
    return daily(random) * np.exp(levels)


def batches(random: RandomState) -> Series:
    """A worker: spells of uneven work among longer silences."""
    rate = np.zeros(len(MINUTES))
    for at in times(random, 10):
        rate[at : at + random.randint(5, 90)] += 50 * random.lognormal(0, 0.6)
    return rate * drift(random, 0.3, 5)


KINDS: dict[str, Callable[[RandomState], Series]] = {
    "daily": daily,
    "noisy": noisy,
    "hourly": hourly,
    "spikes": spikes,
    "frequent-crowds": lambda random: flash_crowds(random, each_day=3, tail=2),
    "rare-crowds": lambda random: flash_crowds(random, each_day=0.7, tail=1),
    "volatile": volatile,
    "batches": batches,
}


def generate(kind: str, seed: int) -> Workload:
    random = RandomState([seed, *kind.encode()])
    return from_counts(f"{kind}-{seed}", random.poisson(KINDS[kind](random)).astype(float), 60)
