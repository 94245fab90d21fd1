"""The simulator's share of slow requests against a request-by-request fleet's, for fixed and HPA-driven fleets.

Exits 1 unless nine cases in ten are within a factor of two, of those whose true share is from 0.1% to 20%.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import fleet
import numpy as np
import trimtab
from workload import DAY_S, DEPLOY_DAY, MAX_REPLICAS, MIN_REPLICAS, Case, Profile, load_all

TARGETS = (0.4, 0.55, 0.7, 0.85)
# Multiples of the replicas that the 95th-percentile minute keeps flat out.
SIZES = (1.0, 1.2, 1.5, 2.0)


def before_the_deploy(case: Case) -> Case:
    ticks = DEPLOY_DAY * DAY_S // case.profile.tick_s
    kept = {name: getattr(case, name)[:ticks] for name in ("load", "stretch", "arrivals")}
    return replace(case, first_scored=1, **kept)


def facts(profile: Profile) -> dict[str, Any]:
    return {
        "capacity": profile.capacity,
        "startup": profile.startup_s,
        "max_wait": profile.timeout_s,
        "threshold": profile.threshold_s,
        "slots": profile.slots,
        "spread": profile.sigma,
        "crowding": profile.crowding,
        "routing": "random" if profile.random_routing else "shared",
        "wait_only": profile.judged_on_wait,
    }


def driven_by(policy: trimtab.Policy, tick_s: int) -> fleet.Controller:
    controller = trimtab.Controller(policy)

    def step(tick: int, requested: int, ready: int, reading: fleet.Reading) -> int:
        t_ms = (tick + 1) * tick_s * 1000
        return controller.step(t_ms=t_ms, replicas=requested, ready=int(ready), metrics=[reading.utilization]).desired

    return step


def policies(profile: Profile) -> Iterator[tuple[str, trimtab.Policy]]:
    def hpa(target: float, least: int, most: int) -> trimtab.Policy:
        rule = {"hpa": {"metric": "cpu", "source": "Resource", "utilization": round(100 * target)}}
        common = {"interval": profile.tick_s, "kubernetes": {"version": "1.34"}, "rules": [rule]}
        return trimtab.Policy.from_dict({"min": least, "max": most, **common})

    yield from (("HPA", hpa(target, MIN_REPLICAS, MAX_REPLICAS)) for target in TARGETS)
    yield from (("fixed", hpa(0.5, count, count)) for count in {round(size * profile.size) for size in SIZES})


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="a folder of NAME.csv.gz, with the columns timestamp and requests")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    ratios: dict[tuple[str, str], list[float]] = {}
    for case in map(before_the_deploy, load_all(options.traces, seed=options.seed)):
        profile = case.profile
        trace = trimtab.Trace(case.load * profile.capacity, profile.tick_s * 1000)
        for kind, policy in policies(profile):
            fixed = lambda *_, count=policy.min: count  # noqa: E731
            real = fleet.run(case, fixed if kind == "fixed" else driven_by(policy, profile.tick_s)).missed
            if 0.001 <= real <= 0.2:
                summary = trimtab.simulate(policy, trace, averaging=profile.tick_s, **facts(profile)).summary
                ratios.setdefault((profile.name, kind), []).append(summary["slow_share"] / real)
    ratios["all", ""] = [ratio for found in ratios.values() for ratio in found]
    print("| Profile | Fleet | Cases | Within a factor of two | Least | Median | Most |\n|---|---|---|---|---|---|---|")
    for (name, kind), found in ratios.items():
        close = sum(0.5 <= ratio <= 2 for ratio in found)
        spread = " | ".join(f"{ratio:.2f}" for ratio in np.quantile(found, [0, 0.5, 1]))
        print(f"| {name} | {kind} | {len(found)} | {close} | {spread} |")
    return close >= 0.9 * len(found)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
