"""Times `Controller.step` against the same one-metric rule, with its windows, in plain Python."""

import math
import random
from collections import deque

import trimtab
from cost import best_times

MIN, MAX, PER_REPLICA, UP_WINDOW_MS, DOWN_WINDOW_MS = 1, 100, 30.0, 30_000, 300_000
POLICY = {
    "min": MIN,
    "max": MAX,
    "rules": [{"total": {"metric": "jobs", "per_replica": PER_REPLICA}}],
    "up": {"window": "30s"},
}


class Plain:
    """What one would write by hand, with monotonic queues for speed. It checks nothing and explains nothing."""

    def __init__(self) -> None:
        self.highs: deque[tuple[int, int]] = deque()
        self.lows: deque[tuple[int, int]] = deque()

    def step(self, *, t_ms: int, replicas: int, metrics: dict[str, float]) -> int:
        need = metrics["jobs"] / PER_REPLICA
        proposal = replicas if 0.9 * replicas <= need <= 1.05 * replicas else math.ceil(need)
        highs, lows = self.highs, self.lows
        while highs and highs[0][0] <= t_ms - DOWN_WINDOW_MS:
            highs.popleft()
        while highs and highs[-1][1] <= proposal:
            highs.pop()
        highs.append((t_ms, proposal))
        while lows and lows[0][0] <= t_ms - UP_WINDOW_MS:
            lows.popleft()
        while lows and lows[-1][1] >= proposal:
            lows.pop()
        lows.append((t_ms, proposal))
        return max(MIN, min(MAX, highs[0][1], max(replicas, lows[0][1])))


Loads = list[tuple[int, dict[str, float]]]


def with_trimtab(loads: Loads) -> list[int]:
    step, replicas = trimtab.Controller(trimtab.Policy.from_dict(POLICY)).step, MIN
    return [replicas := step(t_ms=t_ms, replicas=replicas, metrics=metrics).desired for t_ms, metrics in loads]


def with_plain(loads: Loads) -> list[int]:
    step, replicas = Plain().step, MIN
    return [replicas := step(t_ms=t_ms, replicas=replicas, metrics=metrics) for t_ms, metrics in loads]


def compare() -> tuple[float, float]:
    """Nanoseconds a step with trimtab and in plain Python: the best of 15 runs each, taken in turn."""
    noise = random.Random(1).uniform
    loads = [(15_000 * step, {"jobs": (90 + 2 * abs(step % 960 - 480)) * noise(0.9, 1.1)}) for step in range(20_000)]
    if with_trimtab(loads) != with_plain(loads):
        raise SystemExit("the two decide differently, so their times cannot be compared")
    ours, plain = best_times(lambda: with_trimtab(loads), lambda: with_plain(loads), rounds=15)
    return 1e9 * ours / len(loads), 1e9 * plain / len(loads)


if __name__ == "__main__":
    print("trimtab {:.0f} ns, plain Python {:.0f} ns".format(*compare()))
