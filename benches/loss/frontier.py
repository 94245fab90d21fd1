"""Finds the best that HPA's rule can do on a workload when it is tuned with hindsight."""

import itertools

import numba
import numpy as np
from workload import Series, Workload

Point = tuple[float, float, int]  # loss, idle, changes

WINDOWS_S = (60, 300, 900, 1800, 3600)
DEFAULT_WINDOW_S = 300
TOLERANCE = 0.1
MOST_LOSS = 0.1
RATE_TARGETS = np.concatenate((np.geomspace(0.01, 0.3, 30), np.geomspace(0.3, 1.3, 100), np.geomspace(1.3, 6, 20)))


@numba.njit  # type: ignore[untyped-decorator]
def proposal(total: float, target: float, current: int) -> int:
    if current > 0 and abs(total / target / current - 1) <= TOLERANCE:
        return current
    return int(np.ceil(total / target))


@numba.njit  # type: ignore[untyped-decorator]
def run_hpa(
    demand: Series,
    unexpired: Series,
    startup: int,
    first_scored: int,
    window: int,
    floor: int,
    rate_target: float,
    backlog_target: float,
) -> Point:
    requested = np.full(len(demand) + startup + 1, max(floor, 1))
    proposals = np.zeros(len(demand), np.int64)
    backlog = billed = lost = 0.0
    changes = highest = 0
    for t in range(len(demand)):
        current = requested[t + startup]
        ready = current
        for earlier in range(t, t + startup):
            ready = min(ready, requested[earlier])
        backlog = max(0.0, backlog + demand[t] - ready)
        expired = max(0.0, backlog - unexpired[t])
        backlog -= expired
        want = proposal(demand[t], rate_target, current)
        if backlog_target > 0:
            want = max(want, proposal(backlog, backlog_target, current))
        proposals[t] = want
        # The window is searched only when its maximum has just left it.
        if want >= proposals[highest]:
            highest = t
        elif highest <= t - window:
            highest = t - int(np.argmax(proposals[t - window + 1 : t + 1][::-1]))
        if want < current:
            want = min(current, proposals[highest])
        want = max(want, floor)
        requested[t + startup + 1] = want
        if t >= first_scored:
            billed += current
            lost += expired
            changes += want != current
    offered = demand[first_scored:].sum()
    return lost / offered, (billed - offered + lost) / offered, changes


def pareto(points: list[Point]) -> list[Point]:
    """The points that no other beats on both loss and idle, by rising loss."""
    front: list[Point] = []
    for loss, idle, changes in sorted(points):
        if loss <= MOST_LOSS and (not front or round(idle, 4) < front[-1][1]):
            front.append((round(loss, 7), round(idle, 4), changes))
    return front


def sweep(w: Workload) -> dict[str, list[Point]]:
    usual_floors = (1, 2) if w.is_worker else (5, 10, 20, 30, 45)
    floors = {w.min_replicas, *(max(1, round(floor * w.scale)) for floor in usual_floors)}
    backlog_targets = (0.0, 1.0, 2.0, 4.0) if w.is_worker else (0.0, 0.2)
    unexpired = np.convolve(w.demand, w.unexpired_shares)[: len(w.demand)]
    plant = (w.demand, unexpired, w.startup_ticks, w.first_scored)
    tuned: list[Point] = []
    default: list[Point] = []
    for window_s, floor, backlog_target in itertools.product(WINDOWS_S, floors, backlog_targets):
        window = max(1, window_s // w.tick_s)
        points = [run_hpa(*plant, window, floor, target, backlog_target) for target in RATE_TARGETS]
        tuned += points
        if window_s == DEFAULT_WINDOW_S and floor == w.min_replicas:
            default += points
    return {"tuned": pareto(tuned), "default": pareto(default)}
