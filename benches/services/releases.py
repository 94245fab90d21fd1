"""How long most requests are slow after a dearer release: under `slo` with no utilization, and under an HPA."""

from dataclasses import replace
from random import Random

import model as m
import numpy as np
from chokes import arguments, mostly_slow
from loop import World, run, world_of
from model import Event, Scenario, Web
from rules import BASELINES, slo
from scenarios import AFTERNOON, FOREVER, IN_FLIGHT
from variants import vary

LATE = 5  # minutes
RULES = {"slo": slo, "hpa-70": BASELINES["hpa-70"]}


def release(chance: Random) -> Scenario:
    """Requests become 2 to 20 times dearer, and nothing but timeouts bounds the queue."""
    dearer = 2 * 10 ** chance.random()
    service = Web(objective=0.25 * dearer, backlog=np.inf, patience=chance.choice([2, 10, 30, 60]))
    events = (Event(m.WORK, dearer, AFTERNOON, FOREVER),)
    return vary(Scenario("release", service, IN_FLIGHT, events, most=2000), chance)


def served_at_too_low_a_max(world: World, chance: Random) -> float:
    """The requests that succeed in the first two hours, over an HPA's, if `max` is 50% to 95% of the first's need."""
    [event] = world.scenario.events
    start = int(event.start)
    need = world.arrivals[start : start + m.HOUR].mean() * event.value / world.scenario.service.capacity
    world = world._replace(scenario=replace(world.scenario, most=max(int(need * chance.uniform(0.5, 0.95)), 3)))
    hours = slice(start // m.TICK, (start + 2 * m.HOUR) // m.TICK)
    ours, theirs = (run(world, rule)[hours, m.SERVED].sum() for rule in RULES.values())
    return float(ours / theirs)


def main() -> None:
    args, minutes, served = arguments(__doc__), [], []
    for seed in range(*args.seeds):
        world = world_of(release(chance := Random(seed)), args.traces, seed)
        served.append(served_at_too_low_a_max(world, chance))
        start = int(world.scenario.events[0].start) // m.TICK
        hours = [mostly_slow(world, rule)[start : start + m.HOUR // m.TICK] for rule in RULES.values()]
        minutes.append(np.sum(hours, axis=1) * m.TICK / m.MINUTE)
    columns = np.transpose(minutes)
    for name, own, other in zip(RULES, columns, columns[::-1], strict=True):
        print(
            f"{name}: {own.mean():.1f} minutes of the first hour, at most {own.max():.1f}, "
            f"and over {LATE} more than the other in {(own > other + LATE).sum()} of {len(own)} runs"
        )
    print(f"with too low a max, slo serves {np.mean(served):.1%} of what hpa-70 does, and at least {min(served):.1%}")


if __name__ == "__main__":
    main()
