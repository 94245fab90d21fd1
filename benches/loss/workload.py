"""Turns counts of requests into a workload. docs/evidence/results.md states the rules."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Series = NDArray[np.float64]

DAY_S = 86_400
WARM_UP_DAYS = 3
SHORTEST_TICK_S = 60
STARTUP_S = 120


@dataclass(frozen=True)
class Workload:
    name: str
    tick_s: int
    is_worker: bool
    capacity: float  # the requests that one replica serves in a second
    demand: Series  # for each tick, in replicas
    scale: float = 1  # the fleet's size, over the usual

    @property
    def startup_ticks(self) -> int:
        return max(1, STARTUP_S // self.tick_s)

    @property
    def max_wait_s(self) -> int:
        return 300 if self.is_worker else 10

    @property
    def min_replicas(self) -> int:
        return 0 if self.is_worker else 1

    @property
    def first_scored(self) -> int:
        return WARM_UP_DAYS * DAY_S // self.tick_s

    @property
    def unexpired_shares(self) -> list[float]:
        """The share of each tick's arrivals, newest first, that is younger than `max_wait_s` at the end of a tick."""
        return [min(1, (self.max_wait_s - age_s) / self.tick_s) for age_s in range(0, self.max_wait_s, self.tick_s)]

    def altered(self, scale: float, *, backwards: bool) -> "Workload":
        demand = scale * (self.demand[::-1] if backwards else self.demand)
        return replace(self, capacity=self.capacity / scale, demand=demand, scale=scale)


def from_counts(name: str, counts: Series, bin_s: int) -> Workload:
    tick_s = max(bin_s, SHORTEST_TICK_S)
    merged = tick_s // bin_s
    ticks = pd.Series(counts[: len(counts) // merged * merged].reshape(-1, merged).sum(1))
    is_worker = bool((ticks == 0).mean() > 0.5)
    if not is_worker:
        # A service's empty tick is a gap in collection.
        ticks = ticks.mask(ticks == 0).ffill().bfill()
    per_replica = float(np.percentile(ticks[ticks > 0], 95)) / (8 if is_worker else 40)
    return Workload(name, tick_s, is_worker, per_replica / tick_s, ticks.to_numpy() / per_replica)


def read(path: Path) -> Workload:
    trace = pd.read_csv(path, parse_dates=["timestamp"], index_col="timestamp")["requests"]
    steps = pd.Series(trace.index).diff().dropna().unique()
    if len(steps) != 1 or trace.isna().any():
        raise SystemExit(f"{path}: needs a count in every row, and rows at regular times")
    bin_s = int(steps[0].total_seconds())
    return from_counts(path.name.removesuffix(".csv.gz"), trace.to_numpy(float), bin_s)


def read_all(folder: Path) -> list[Workload]:
    """Every trace in `folder` that leaves at least as long to score as to warm up."""
    workloads = [w for w in map(read, sorted(folder.glob("*.csv.gz"))) if len(w.demand) >= 2 * w.first_scored]
    if not workloads:
        raise SystemExit(f"{folder}: holds no NAME.csv.gz of at least {2 * WARM_UP_DAYS} days")
    return workloads
