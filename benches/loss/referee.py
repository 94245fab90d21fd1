"""Scores the `auto` rule against an HPA tuned with hindsight. See docs/evidence/results.md."""

import argparse
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from fleet import Outcome, run
from traffic import KINDS, generate
from workload import Workload, read_all

Fronts = dict[str, list[tuple[float, float, int]]]

BASELINES = Path(__file__).with_name("baselines.json")
CACHE = Path(__file__).resolve().parents[2] / "build" / "bench"
BUDGETS = (0.01, 0.001)
KEPT = 1.5  # times the budget
HEADINGS = ("Workload", "Budget", "Loss / budget", "Idle / tuned HPA", "Idle / default HPA", "Changes / default HPA")


class Score(NamedTuple):
    budget_used: float
    idle_vs_tuned: float
    idle_vs_default: float
    changes_vs_default: float


def cheapest(front: list[tuple[float, float, int]], loss: float) -> Outcome:
    """HPA's cheapest setting within `loss`, or its safest where none is."""
    return Outcome(*([point for point in front if point[0] <= loss] or front[:1])[-1])


def score(ours: Outcome, budget: float, fronts: Fronts) -> Score:
    tuned, default = (cheapest(fronts[kind], max(budget, ours.loss)) for kind in ("tuned", "default"))
    changes = max(ours.changes, 1) / max(default.changes, 1)
    return Score(ours.loss / budget, ours.idle / tuned.idle, ours.idle / default.idle, changes)


def summary(scores: list[Score]) -> str:
    used, tuned, _, changes = zip(*scores, strict=True)
    return (
        f"the budget is kept in {sum(share <= KEPT for share in used)} runs of {len(scores)}. "
        f"Idle is {geometric_mean(tuned):.2f} times tuned HPA's, and at worst {max(tuned):.2f}. "
        f"Changes are {geometric_mean(changes):.2f} times default HPA's."
    )


def table(workloads: list[Workload], baselines: dict[str, Fronts]) -> Iterator[str]:
    """The lines of a Markdown table. A figure in brackets is for a host that sheds."""
    yield "| " + " | ".join(HEADINGS) + " |"
    yield "|---" * len(HEADINGS) + "|"
    queuing, shedding = [], []
    for w in workloads:
        for budget in BUDGETS:
            queued, shed = (score(run(w, budget, sheds=sheds), budget, baselines[w.name]) for sheds in (False, True))
            queuing.append(queued)
            shedding.append(shed)
            figures = " | ".join(f"{one:.2f} ({other:.2f})" for one, other in zip(queued, shed, strict=True))
            yield f"| `{w.name}` | {budget * 100:g}% | {figures} |"
    yield ""
    yield f"- Without shedding, {summary(queuing)}"
    yield f"- With shedding (in brackets), {summary(shedding)}"


def baselines_for(workloads: list[Workload], path: Path) -> dict[str, Fronts]:
    """HPA's results, which take a while to find, and so are kept at `path` for as long as the demand is the same."""
    kept = json.loads(path.read_text()) if path.exists() else {}
    keys = [f"{w.name} {zlib.crc32(w.demand.tobytes()):08x}" for w in workloads]
    if any(key not in kept for key in keys):
        from frontier import sweep  # only this needs numba

        kept = {key: kept.get(key) or sweep(w) for key, w in zip(keys, workloads, strict=True)}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(kept, separators=(",", ":")) + "\n")
    return {w.name: kept[key] for key, w in zip(keys, workloads, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--seed", type=int, default=0, help="of the generated traffic (default: 0)")
    source.add_argument("--traces", type=Path, help="a folder of NAME.csv.gz, with the columns timestamp and requests")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the fleet that each workload needs")
    parser.add_argument("--backwards", action="store_true", help="plays each workload backwards")
    args = parser.parse_args()
    workloads = read_all(args.traces) if args.traces else [generate(kind, args.seed) for kind in KINDS]
    workloads = [w.altered(args.scale, backwards=args.backwards) for w in workloads]
    run_name = f"{'traces' if args.traces else args.seed}-{args.scale:g}{'-backwards' * args.backwards}"
    path = BASELINES if run_name == "0-1" else CACHE / f"loss-{run_name}.json"
    for line in table(workloads, baselines_for(workloads, path)):
        print(line)


if __name__ == "__main__":
    main()
