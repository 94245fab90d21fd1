"""How long `slo` makes most requests slow where an HPA does not, beside a database that too many replicas choke."""

import argparse
from dataclasses import replace
from pathlib import Path
from random import Random

import model as m
import numpy as np
from loop import World, run, world_of
from model import Scenario
from numpy.typing import NDArray
from rules import BASELINES, Factory, slo
from scenarios import DATABASE_STALL, SCENARIOS
from variants import vary

LONG = 10 * m.MINUTE


def mostly_slow(world: World, rule: Factory) -> NDArray[np.bool_]:
    ledger = run(world, rule)
    return ledger[:, m.USERS_SLOW] > ledger[:, m.USERS] / 2


def spells(ticks: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The seconds that each run of true ticks lasts."""
    edges = np.flatnonzero(np.diff(ticks, prepend=False, append=False))
    return (edges[1::2] - edges[::2]) * m.TICK


def with_retries(scenario: Scenario) -> Scenario:
    """A deeper stall, in which clients give up after three seconds and try once more."""
    service = m.Web(database_replicas=60.0, retries=1, timeout=3.0)
    return replace(scenario, name="database-retries", service=service, events=(DATABASE_STALL._replace(value=300),))


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("traces", type=Path, help="the folder of public traces")
    parser.add_argument("--seeds", type=int, nargs=2, default=[7000, 7300], metavar=("FROM", "TO"))
    return parser.parse_args()


def main() -> None:
    args, (with_cpu, without) = arguments(__doc__), (each for each in SCENARIOS if "database" in each.name)
    for scenario in with_cpu, without, with_retries(without):
        ours, theirs = [], []
        for seed in range(*args.seeds):
            world = world_of(vary(scenario, Random(f"{scenario.name} {seed}")), args.traces, seed)
            rule, hpa = mostly_slow(world, slo), mostly_slow(world, BASELINES["hpa-70"])
            ours.append(spells(rule & ~hpa))
            theirs.append(spells(hpa & ~rule))
        for name, runs in ("slo", ours), ("hpa-70", theirs):
            longest = np.array([run.max(initial=0) for run in runs])
            print(
                f"{scenario.name}, {name} alone: {np.mean([run.sum() for run in runs]) / m.MINUTE:.1f} minutes a run, "
                f"{(longest > LONG).sum()} of {len(runs)} runs with a spell of over ten, "
                f"and at most {longest.max() / m.MINUTE:.1f}"
            )


if __name__ == "__main__":
    main()
