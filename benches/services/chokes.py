"""How long `slo` makes most requests slow where an HPA does not, beside a database that too many replicas choke."""

import argparse
from pathlib import Path
from random import Random

import model as m
import numpy as np
from loop import World, run, world_of
from numpy.typing import NDArray
from rules import BASELINES, Factory, slo
from scenarios import SCENARIOS
from variants import vary

LONG = 10 * m.MINUTE


def mostly_slow(world: World, rule: Factory) -> NDArray[np.bool_]:
    ledger = run(world, rule)
    return ledger[:, m.USERS_SLOW] > ledger[:, m.USERS] / 2


def spells(ticks: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The seconds that each run of true ticks lasts."""
    edges = np.flatnonzero(np.diff(ticks, prepend=False, append=False))
    return (edges[1::2] - edges[::2]) * m.TICK


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="the folder of public traces")
    parser.add_argument("--seeds", type=int, nargs=2, default=[7000, 7300], metavar=("FROM", "TO"))
    args = parser.parse_args()

    for scenario in (each for each in SCENARIOS if "database" in each.name):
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
