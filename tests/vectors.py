"""The decisions recorded from other autoscalers. conformance/README.md says how."""

import gzip
import json
from functools import cache
from pathlib import Path

import trimtab

# These families record overflows and the handling of negative values, which trimtab does not imitate.
DEFECTS = ("overflow/", "negative/")


@cache
def scenarios(peer="hpa"):
    with gzip.open(Path(__file__).parent / "conformance" / f"{peer}.jsonl.gz", "rt") as lines:
        return [json.loads(line) for line in lines]


def sound_scenarios():
    return [scenario for scenario in scenarios() if not scenario["name"].startswith(DEFECTS)]


def policy_of(scenario):
    return trimtab.Policy.from_dict(scenario["manifest"], settings={**scenario["settings"], "kubernetes": "1.34"})


def expected(step):
    conditions = {kind: reason for kind, reason in step["expect"]["conditions"].items() if reason}
    return step["expect"]["desired"], conditions
