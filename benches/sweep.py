"""How fast a sweep runs: against a compiled loop that can do only this one job, on two cores, and as it grows.

Exits 1 if a target is missed. The figure for two cores needs two idle ones.
"""

import itertools
import os
import resource
import sys
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import numba
import numpy as np
import trimtab
from cost import best_times

CAPACITY, STARTUP_TICKS, WAIT_SHARE = 10.0, 2, 10 / 60
TARGETS, WINDOWS, FLOORS = [4.0, 5.5, 7.0, 8.5], [1, 5, 15, 30, 60], [1, 10, 30]
COMMON = {"max": 100_000, "interval": "60s", "startup": "120s", "up": {"tolerance": 0.1}}
METRIC = {"metric": "rate", "source": "External", "average_milli": 1}
HPA = {**COMMON, "kubernetes": {"version": "1.37"}, "rules": [{"hpa": METRIC}]}
NATIVE = {**COMMON, "rules": [{"total": {"metric": "rate", "per_replica": 1}}]}
# A window of N ticks holds N proposals.
DAMPING = {"down.window": [60 * ticks - 30 for ticks in WINDOWS], "min": FLOORS}
GRID = {"hpa.average_milli": [1000 * target for target in TARGETS], **DAMPING}
NATIVE_GRID = {"total.per_replica": TARGETS, **DAMPING}
RUNS = len(TARGETS) * len(WINDOWS) * len(FLOORS)


@numba.njit  # type: ignore[untyped-decorator]
def special_purpose(rates: np.ndarray, target: float, window: int, floor: int) -> tuple[float, float, int]:
    """Lost work, replica-seconds and changes, for this policy on this fleet alone."""
    counts = np.full(len(rates) + STARTUP_TICKS + 1, max(floor, int(np.ceil(rates[0] / CAPACITY))))
    needs = np.zeros(len(rates), np.int64)
    waiting = lost = paid = 0.0
    changes = 0
    for tick, rate in enumerate(rates):
        now = counts[tick + STARTUP_TICKS]
        waiting = max(waiting + 60 * (rate - CAPACITY * counts[tick : tick + STARTUP_TICKS + 1].min()), 0.0)
        late = max(waiting - 60 * rate * WAIT_SHARE, 0.0)
        waiting, lost, paid = waiting - late, lost + late, paid + 60 * now
        needs[tick] = then = now if abs(rate / target - now) <= 0.1 * now else int(np.ceil(rate / target))
        if then < now:
            then = min(needs[max(tick + 1 - window, 0) : tick + 1].max(), now)
        counts[tick + STARTUP_TICKS + 1] = then = max(then, floor)
        changes += then != now
    return lost, paid, changes


def loop(trace: trimtab.Trace) -> list[tuple[float, float, int]]:
    return [special_purpose(trace.rate, *settings) for settings in itertools.product(TARGETS, WINDOWS, FLOORS)]


def sweep(
    trace: trimtab.Trace, workers: int = 1, grid: Mapping[str, Any] = GRID, policy: Mapping[str, Any] = HPA
) -> np.ndarray:
    table = trimtab.sweep(policy, trace, grid, capacity=CAPACITY, max_wait="10s", workers=workers, progress=False)
    return table[["lost", "replica_seconds", "changes"]].to_numpy()


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def traffic(duration: str = "60d") -> trimtab.Trace:
    return trimtab.scenario("daily", rate=250, duration=duration, noise=0.1)


def speeds() -> dict[str, float]:
    """Each policy's speed over the loop's, once both are seen to do the same job."""
    trace = traffic()
    sweeps = [partial(sweep, trace), partial(sweep, trace, grid=NATIVE_GRID, policy=NATIVE)]
    for run in sweeps:
        np.testing.assert_allclose(run()[:, 1:], np.array(loop(trace))[:, 1:], rtol=0.01)
    theirs, hpa, native = best_times(lambda: loop(trace), *sweeps)
    return {"an HPA": theirs / hpa, "a native policy": theirs / native}


def main() -> bool:
    trace, longer = traffic(), traffic("600d")
    sweep(trace)
    before = peak_bytes()
    sweep(trace, grid={**GRID, "max": range(100_000, 100_010)})
    grown = (peak_bytes() - before) / (9 * RUNS * len(trace))
    ours, tenfold = best_times(lambda: sweep(trace), lambda: sweep(longer))
    one, two = best_times(lambda: sweep(trace), lambda: sweep(trace, 2), clock=time.perf_counter)
    ticks = RUNS * len(trace)
    print(f"{RUNS} runs of {len(trace):,} ticks; load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print(f"million ticks a second of CPU time: {ticks / ours / 1e6:.1f}")
    figures = [
        *((f"{name} over the loop", share, "at least 0.5", share >= 0.5) for name, share in speeds().items()),
        ("two threads' speed over one's", one / two, "at least 1.7", one / two >= 1.7),
        ("time for ten times the trace", tenfold / ours, "at most 12", tenfold / ours <= 12),
        ("bytes for each further tick run", grown, "at most 0.1", grown <= 0.1),
    ]
    for name, figure, target, met in figures:
        print(f"{name:34}{figure:6.2f}  (target: {target}){'' if met else '  MISSED'}")
    return all(met for *_, met in figures)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
