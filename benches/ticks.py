"""Instructions for a tick of the simulator, with and without the queueing model. Exits 1 past three times."""

import sys

from cost import instructions

TICKS = 20_000
# The rule's target, of a capacity of 10, and the ticks in each of the controller's intervals.
CASES = {"70% busy": (7, 1), "overloaded": (12, 1), "70% busy, a decision every second tick": (7, 2)}


def each_tick(*arguments: object) -> float:
    once, twice = (instructions(sys.argv[1], ticks, *arguments)[0] for ticks in (TICKS, 2 * TICKS))
    return (twice - once) / TICKS


def main() -> bool:
    ratios = []
    for name, case in CASES.items():
        fluid, queueing = (each_tick(model, *case) for model in ("fluid", "queueing"))
        ratios.append(queueing / fluid)
        print(f"{name:40} fluid {fluid:5.0f}  queueing {queueing:5.0f}  {ratios[-1]:.2f} times (target: at most 3)")
    return max(ratios) <= 3


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
