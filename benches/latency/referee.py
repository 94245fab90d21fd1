"""Scores `slo` against an HPA, a Knative-like rule and a fixed fleet, each tuned with hindsight.

It exits 0 when every target is met. See docs/evidence/results.md.
"""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import trimtab
import workload
from fleet import Controller, Outcome, Reading, run
from workload import DAY_S, MAX_REPLICAS, MIN_REPLICAS, Case

Signals = Callable[[Reading], dict[str, float]]
SICK_FROM_S, SICK_UNTIL_S, SICK_SHARE = 3.5 * DAY_S, 3.5 * DAY_S + 7_200, 0.3
GAUGES: dict[str, Signals] = {
    "both": lambda r: {"utilization": r.utilization, "in_flight": r.in_flight},
    "cpu": lambda r: {"utilization": 0.1 + 0.5 * r.utilization, "in_flight": r.in_flight},
    "utilization": lambda r: {"utilization": r.utilization},
    "in_flight": lambda r: {"in_flight": r.in_flight},
}


def slo(case: Case, budget: float, gauges: Signals, decisions: list[tuple[int, bool]] | None = None) -> Controller:
    """It is told nothing of the service but the interval and the start-up time."""
    p, names = case.profile, ["rate", "slow", *gauges(Reading(0, 0, 0, 0, 0))]
    rule = {"slo": {**{name: name for name in names}, "budget": budget}}
    policy = {"min": MIN_REPLICAS, "max": MAX_REPLICAS, "interval": p.tick_s, "startup": p.startup_s, "rules": [rule]}
    controller = trimtab.Controller(trimtab.Policy.from_dict(policy))

    def step(tick: int, requested: int, ready: int, reading: Reading) -> int:
        metrics = {"rate": reading.rate, "slow": reading.slow, **gauges(reading)}
        t_ms = case.start_ms + (tick + 1) * p.tick_s * 1000
        decision = controller.step(t_ms=t_ms, replicas=requested, ready=ready, metrics=metrics)
        if decisions is not None:
            decisions.append((decision.desired, "futile_growth" in decision.alerts))
        return decision.desired

    return step


def score(ours: Outcome, budget: float, fronts: dict[str, list[list[float]]]) -> tuple[float, float, float]:
    """The budget used, the cost against the cheapest rival that keeps it, and changes against a stock HPA."""
    costs = []
    for rival in ("hpa", "knative", "fixed"):
        misses, cost, _ = np.array(fronts[rival]).T
        costs.append(float(np.interp(np.log(budget), np.log(misses + 1e-7), cost, left=np.inf)))
    return ours.missed / budget, ours.cost / min(costs), max(ours.changes, 1) / max(fronts["stock"][0][2], 1)


def sicken(case: Case, budget: float, gauges: Signals) -> tuple[bool, float, float]:
    """Whether two sick hours raise the alert, and their peak and the next day's cost against a healthy run's."""
    start, end, day = (int(seconds // case.profile.tick_s) for seconds in (SICK_FROM_S, SICK_UNTIL_S, DAY_S))

    def play(share: float) -> np.ndarray:
        decisions: list[tuple[int, bool]] = []
        rule = slo(case, budget, gauges, decisions)

        def step(tick: int, requested: int, ready: int, r: Reading) -> int:
            slow = r.slow + share * max(r.rate - r.slow, 0) * (start <= tick < end)
            return rule(tick, requested, ready, r._replace(slow=slow)) if tick < end + day else requested

        run(case, step)
        return np.array(decisions).T

    (well, _), (ill, alerts) = play(0), play(SICK_SHARE)
    return alerts[start:end].any(), ill[start:end].max() / well[start:end].max(), ill[end:].sum() / well[end:].sum()


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="a folder of traces")
    parser.add_argument("--baselines", type=Path, default=Path(__file__).with_name("baselines.json"))
    parser.add_argument("--gauges", choices=GAUGES, default="both")
    parser.add_argument("--only", default="", help="only cases whose name contains this")
    parser.add_argument("--seed", type=int, default=0, help="the baselines are for 0")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every load; the baselines are for 1")
    parser.add_argument("--sick", action="store_true", help="judge two hours of slowness that replicas do not cure")
    args = parser.parse_args()
    workload.PROFILES = tuple(replace(p, size=p.size * args.scale) for p in workload.PROFILES)
    gauges, baselines, rows = GAUGES[args.gauges], json.loads(args.baselines.read_text()), []
    for case in workload.load_all(args.traces, args.only, args.seed):
        for budget in case.profile.budgets:
            if args.sick:
                rows.append(sicken(case, budget, gauges))
            else:
                rows.append(score(run(case, slo(case, budget, gauges)), budget, baselines[case.name]))
            print(f"{case.name:28}{budget:7}", *(f"{value:8.2f}" for value in rows[-1]))

    if args.sick:
        alerted, peaks, next_days = zip(*rows, strict=True)
        print(f"alert in {sum(alerted)}/{len(rows)}; worst peak {max(peaks):.2f}x, next day {max(next_days):.2f}x")
        return all(alerted) and max(peaks) <= 1.5 and max(next_days) < 1.15
    # A run that misses its budget is cheap for that reason, so it is left out of the means.
    kept = [row for row in rows if row[0] <= 1]
    print(f"budget kept {len(kept)}/{len(rows)}")
    if args.scale != 1 or not kept:
        return len(kept) >= 0.88 * len(rows)
    _, costs, changes = zip(*kept, strict=True)
    cost, changed = geometric_mean(costs), geometric_mean(changes)
    print(f"cost {cost:.3f}x tuned (worst {max(costs):.2f}x); changes {changed:.2f}x")
    if args.gauges != "both":
        return len(kept) >= 0.8 * len(rows) and cost <= 1.15
    return len(kept) >= 0.88 * len(rows) and cost <= 1.08 and max(costs) <= 1.6 and changed <= 1.5


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
