"""Whether advice is safe: calibrates and tunes from a request-by-request fleet's history, then runs the result there.

Exits 1 unless each case finds capacity within 10% and start-up within a tick, and its tuned HPA misses at most 1.5%
on new arrivals, at no more than 0.85 of the cost.
"""

import argparse
import sys
import warnings
from dataclasses import replace
from pathlib import Path

import fleet
import numpy as np
import pandas as pd
import trimtab
import workload
from simulator import driven_by
from workload import MAX_REPLICAS, MIN_REPLICAS, Case, Profile, Trace

CPU = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 45}}
SPEC = {"minReplicas": MIN_REPLICAS, "maxReplicas": MAX_REPLICAS, "metrics": [{"type": "Resource", "resource": CPU}]}
HPA = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": SPEC}


def generated() -> Trace:
    rate = trimtab.scenario("daily", duration="6d", bin="1m", noise=0.05).rate
    return Trace("generated", 1_704_067_200_000, False, rate / np.percentile(rate, 95))


def served(case: Case, policy: trimtab.Policy) -> tuple[fleet.Outcome, pd.DataFrame]:
    tick_s, rows = case.profile.tick_s, []
    decide = driven_by(policy, tick_s)

    def step(tick: int, requested: int, ready: int, reading: fleet.Reading) -> int:
        rows.append((case.start_ms // 1000 + tick * tick_s, requested, ready, *reading))
        return decide(tick, requested, ready, reading)

    outcome = fleet.run(replace(case, first_scored=1), step)
    return outcome, pd.DataFrame(rows, columns=["time", "replicas", "ready", *fleet.Reading._fields])


def judged(trace: Trace, profile: Profile) -> bool:
    given, first, second = trimtab.Policy.from_dict(HPA), *(workload.draw(trace, profile, seed) for seed in (0, 1))
    history = served(first, given)[1]
    service = trimtab.calibrate(history, threshold=profile.threshold_s)
    tuned = trimtab.tune(given, trimtab.read_trace(history, column="rate"), service=service, slow="1%")
    before, after = served(second, given)[0], served(second, tuned.policy)[0]
    error = service.capacity / (profile.capacity / profile.deploy_factor) - 1
    startup_s, cost = (service.startup_ms or 0) / 1000, after.cost / before.cost
    met = abs(error) <= 0.1 and abs(startup_s - profile.startup_s) <= profile.tick_s
    met &= after.missed <= 0.015 and cost <= 0.85
    target = tuned.policy.to_dict()["rules"][0]["hpa"]["utilization"]
    print(
        f"| {first.name} | {error:+.1%} | {startup_s:g} s of {profile.startup_s} | {target}% | {before.missed:.2%} | "
        f"{after.missed:.2%} | {cost:.2f} | {'yes' if met else 'MISSED'} |",
        flush=True,
    )
    return met


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, nargs="*", help="files NAME.csv.gz (default: a generated week)")
    traces = [trace for path in parser.parse_args().traces if (trace := workload.read(path))] or [generated()]
    warnings.simplefilter("ignore")
    print("| Case | Capacity | Start-up | Target | Slow before | Slow after | Cost | Met |\n" + "|---" * 8 + "|")
    outcomes = [judged(trace, profile) for trace in traces for profile in workload.PROFILES]
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
