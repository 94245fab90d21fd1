"""How long most requests are slow after a dearer release: under `slo` with no utilization, and under an HPA."""

import argparse
from pathlib import Path
from random import Random

import model as m
import numpy as np
from chokes import mostly_slow
from loop import world_of
from model import Event, Scenario, Web
from rules import BASELINES, slo
from scenarios import AFTERNOON, FOREVER, IN_FLIGHT
from variants import vary

LATE = 5  # minutes


def release(chance: Random) -> Scenario:
    """Requests become 2 to 20 times dearer, and nothing but timeouts bounds the queue."""
    dearer = 2 * 10 ** chance.random()
    service = Web(objective=0.25 * dearer, backlog=np.inf, patience=chance.choice([2, 10, 30, 60]))
    events = (Event(m.WORK, dearer, AFTERNOON, FOREVER),)
    return vary(Scenario("release", service, IN_FLIGHT, events, most=2000), chance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="the folder of public traces")
    parser.add_argument("--seeds", type=int, nargs=2, default=[7000, 7300], metavar=("FROM", "TO"))
    args = parser.parse_args()

    rules, minutes = {"slo": slo, "hpa-70": BASELINES["hpa-70"]}, []
    for seed in range(*args.seeds):
        world = world_of(release(Random(seed)), args.traces, seed)
        start = int(world.scenario.events[0].start) // m.TICK
        hours = [mostly_slow(world, rule)[start : start + m.HOUR // m.TICK] for rule in rules.values()]
        minutes.append(np.sum(hours, axis=1) * m.TICK / m.MINUTE)
    columns = np.transpose(minutes)
    for name, own, other in zip(rules, columns, columns[::-1], strict=True):
        print(
            f"{name}: {own.mean():.1f} minutes of the first hour, at most {own.max():.1f}, "
            f"and over {LATE} more than the other in {(own > other + LATE).sum()} of {len(own)} runs"
        )


if __name__ == "__main__":
    main()
