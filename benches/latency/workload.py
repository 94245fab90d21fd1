"""Pairs demand traces with service profiles to make benchmark cases."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

DAY_S = 86_400
DAYS = 6
WARM_UP_DAYS = 2
DEPLOY_DAY = 4
MIN_REPLICAS = 2
MAX_REPLICAS = 1_000
WORK_DRAWS = 1 << 17
LONGEST_WORK = 100  # in mean service times


@dataclass(frozen=True)
class Profile:
    name: str
    slots: int  # requests that one replica serves at once
    size: int  # replicas that the 95th-percentile minute keeps flat out
    service_s: float  # the mean of a lognormal
    sigma: float
    threshold_s: float
    timeout_s: float  # a request that waits longer fails
    tick_s: int
    startup_s: int
    step_s: float = 0.25  # the resolution of the simulated clock
    budgets: tuple[float, float] = (0.01, 0.001)
    random_routing: bool = False  # a queue for each replica, not one for the fleet
    judged_on_wait: bool = False  # the threshold is on waiting time, not on latency
    crowding: float = 0.0  # how much longer a request takes in a full fleet than in an empty one
    deploy_factor: float = 1.0  # multiplies service times from DEPLOY_DAY on

    @property
    def capacity(self) -> float:
        """Requests a second that one replica serves flat out, before any deploy."""
        return self.slots / (self.service_s * (1 + self.crowding))


PROFILES = (
    Profile("web", 12, 20, 1.0, 0.3, 3, 10, 30, 60),
    Profile("api", 4, 3, 1.0, 0.5, 5, 15, 15, 30),
    Profile("heavy", 4, 10, 1.0, 1.0, 8, 15, 30, 90, budgets=(0.05, 0.01), random_routing=True),
    Profile("llm", 8, 10, 30.0, 0.5, 10, 120, 30, 300, step_s=2.0, judged_on_wait=True, crowding=0.5),
    Profile("deploy", 8, 8, 1.0, 0.3, 5, 15, 60, 120, deploy_factor=1.75),
)


@dataclass(frozen=True)
class Case:
    trace: str
    profile: Profile
    start_ms: int
    first_scored: int  # tick
    load: np.ndarray  # per tick: the replicas that the expected arrivals keep flat out
    stretch: np.ndarray  # per tick: the factor on service times
    arrivals: np.ndarray  # per tick and step: requests
    work: np.ndarray  # service times in steps, which requests take in turn
    routes: np.ndarray  # uniform draws, which pick replicas in turn

    @property
    def name(self) -> str:
        return f"{self.profile.name}/{self.trace}"

    def with_warm_up(self, seconds: int) -> Self:
        """The same scored days after a shorter warm-up, for rules that do not learn."""
        skipped = self.first_scored - seconds // self.profile.tick_s
        return replace(
            self,
            start_ms=self.start_ms + skipped * self.profile.tick_s * 1000,
            first_scored=self.first_scored - skipped,
            load=self.load[skipped:],
            stretch=self.stretch[skipped:],
            arrivals=self.arrivals[skipped:],
        )


@dataclass(frozen=True)
class Trace:
    name: str
    start_ms: int
    is_on_off: bool
    shape: np.ndarray  # per minute, as a share of the 95th-percentile busy minute


def read(path: Path) -> Trace | None:
    """The trace's busiest DAYS days, or None if it is shorter."""
    counts = pd.read_csv(path, parse_dates=["timestamp"], index_col="timestamp")["requests"]
    bin_s = int((counts.index[1] - counts.index[0]).total_seconds())
    values = counts.to_numpy(float)
    if bin_s < 60:
        values = values[: len(values) - len(values) % (60 // bin_s)].reshape(-1, 60 // bin_s).sum(1)
    minutes = pd.Series(np.repeat(values, max(1, bin_s // 60)))
    starts = range(0, len(minutes) - DAYS * 1440 + 1, 1440)
    if not starts:
        return None
    is_on_off = bool((minutes == 0).mean() > 0.5)
    if not is_on_off:
        minutes = minutes.mask(minutes == 0).ffill().bfill()
    first = max(starts, key=lambda start: minutes.iloc[start : start + DAYS * 1440].sum())
    shape = minutes.to_numpy()[first : first + DAYS * 1440]
    start_ms = int(counts.index[0].timestamp() + first * 60) * 1000
    return Trace(path.name.removesuffix(".csv.gz"), start_ms, is_on_off, shape / np.percentile(shape[shape > 0], 95))


def draw(trace: Trace, p: Profile, seed: int) -> Case:
    rng = np.random.default_rng([seed, zlib.crc32(f"{p.name}/{trace.name}".encode())])
    load = np.repeat(trace.shape * p.size, 60 // p.tick_s)
    stretch = np.where(np.arange(len(load)) * p.tick_s < DEPLOY_DAY * DAY_S, 1.0, p.deploy_factor)
    arrivals = rng.poisson(load[:, None] * p.capacity * p.step_s, (len(load), round(p.tick_s / p.step_s))).astype(
        np.uint16
    )
    work = np.minimum(rng.lognormal(0, p.sigma, WORK_DRAWS) / np.exp(p.sigma**2 / 2), LONGEST_WORK)
    work *= p.service_s / p.step_s / work.mean()
    routes = rng.random(WORK_DRAWS, np.float32)
    first_scored = WARM_UP_DAYS * DAY_S // p.tick_s
    return Case(
        trace.name, p, trace.start_ms, first_scored, load * stretch, stretch, arrivals, work.astype(np.float32), routes
    )


def load_all(folder: Path, only: str = "", seed: int = 0) -> Iterator[Case]:
    """Every case whose name contains `only`. On/off traces pair with `llm` alone."""
    traces = [trace for path in sorted(folder.glob("*.csv.gz")) if (trace := read(path))]
    for p in PROFILES:
        for trace in traces:
            if only in f"{p.name}/{trace.name}" and (p.name == "llm" or not trace.is_on_off):
                yield draw(trace, p, seed)
