"""Holds the `slo` rule to the conditions of real services. docs/evidence/results.md gives the pass rule."""

import argparse
import sys
from pathlib import Path
from random import Random

from loop import Outcome, outcome_of, run, world_of
from model import Scenario
from rules import BASELINES, slo
from scenarios import SCENARIOS
from variants import vary

BUDGETS = 1.5
PAGING_BURN = 14.4  # budgets in one hour, the usual threshold for waking someone
EXCUSE = 1.25  # times the yardstick's worst hour
DEAREST = 1.3
DISASTER = 2.0  # times any of those limits
HOLDING = 0.9  # the share of scenarios that must hold

HEADING = (
    f"{'':20}{'the rule':^30}|{'hpa-70':^21}|{'hpa-50':^14}|\n"
    f"{'scenario':20}{'slow':>8}{'hour':>6}{'cost':>8}{'peak':>6}  |{'slow':>8}{'hour':>5}{'cost':>7} |"
    f"{'slow':>7}{'cost':>6} |{'price':>6}  {'met by':11}verdict"
)


def price(scenario: Scenario, outcome: Outcome, baselines: dict[str, Outcome]) -> float:
    """The cost, over that of the cheapest baseline that does as well, or else of the one that does best."""
    allowed = max(outcome.slow, scenario.budget, min(baseline.slow for baseline in baselines.values()))
    return outcome.cost / min(baseline.cost for baseline in baselines.values() if baseline.slow <= allowed)


def faults(scenario: Scenario, outcome: Outcome, baselines: dict[str, Outcome], slack: float = 1.0) -> list[str]:
    yardstick = baselines[scenario.yardstick]
    # A rule may have spent its budget, as it was asked to, before an incident that nothing foretold.
    excused = yardstick.slow + (scenario.budget if scenario.has_incident else 0.0)
    broken = {
        "slow": outcome.slow > slack * max(BUDGETS * scenario.budget, excused),
        "hour": outcome.worst_hour > slack * max(PAGING_BURN * scenario.budget, EXCUSE * yardstick.worst_hour),
        "cost": price(scenario, outcome, baselines) > slack * DEAREST,
    }
    return [name for name, is_broken in broken.items() if is_broken]


def judge(scenario: Scenario, traces: Path, seed: int) -> tuple[bool, bool]:
    """Prints the scenario's row, and returns whether it holds and whether it is a disaster."""
    world = world_of(scenario, traces, seed)
    ours = outcome_of(scenario, run(world, slo))
    baselines = {name: outcome_of(scenario, run(world, baseline)) for name, baseline in BASELINES.items()}
    passing = [name for name, outcome in baselines.items() if not faults(scenario, outcome, baselines)]
    witness = min(passing, key=lambda name: (baselines[name].slow > scenario.budget, baselines[name].cost), default="")
    found, stock, half = faults(scenario, ours, baselines), baselines["hpa-70"], baselines["hpa-50"]
    is_disaster = bool(faults(scenario, ours, baselines, DISASTER))
    print(
        f"{scenario.name:20}{ours.slow:8.2%}{ours.worst_hour:6.0%}{ours.cost:8.1f}{ours.peak:6.0f}  |"
        f"{stock.slow:8.2%}{stock.worst_hour:5.0%}{stock.cost:7.1f} |{half.slow:7.2%}{half.cost:6.0f} |"
        f"{price(scenario, ours, baselines):6.2f}  {witness or 'NONE':11}"
        + (f"{'DISASTER' if is_disaster else 'FAILS'} {', '.join(found)}" if found else "holds"),
        flush=True,
    )
    return not found, is_disaster


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="the folder of public traces")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--vary", action="store_true", help="let the seed pick other traffic, sizes and incidents")
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="scenarios whose names contain any")
    args = parser.parse_args()

    chosen = [scenario for scenario in SCENARIOS if any(text in scenario.name for text in args.only)]
    if not chosen:
        parser.error("--only matches no scenario")
    if args.vary:
        chosen = [vary(scenario, Random(f"{scenario.name} {args.seed}")) for scenario in chosen]
    for path in {args.traces / f"{scenario.trace}.csv.gz" for scenario in chosen}:
        if not path.is_file():
            parser.error(f"{path} is missing")

    print(HEADING)
    held, disasters = map(sum, zip(*(judge(scenario, args.traces, args.seed) for scenario in chosen), strict=True))
    print(f"{held} of {len(chosen)} hold; {disasters} disasters")
    return 0 if held >= HOLDING * len(chosen) and not disasters else 1


if __name__ == "__main__":
    sys.exit(main())
