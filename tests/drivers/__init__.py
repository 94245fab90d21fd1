"""Runs the same observations through Rust, C and Python.

The Rust and C drivers read words from standard input. `P`, a length and that many bytes start a controller on a stored
policy. `S` and an observation with pods step it, and so does `T` with a time, two counts and one value. An optional
number is a 0 or 1, then the number. Each step gives a line.
"""

import math
import os
import struct

import trimtab
from programs import ROOT, build_c, output_of

PHASES = ["Running", "Pending", "Succeeded", "Failed", "Unknown"]
CONDITIONS = ["AbleToScale", "ScalingActive", "ScalingLimited", "ScaledToZero"]


def through_python(runs, _folder):
    """`runs` are pairs of a policy and its observations. Gives a count, a reason and conditions for each step."""
    controllers = ((trimtab.Controller(policy), observations) for policy, observations in runs)
    decisions = [controller.step(**seen) for controller, observations in controllers for seen in observations]
    return [(decision.desired, decision.reason, decision.conditions) for decision in decisions]


def through_c(runs, folder):
    return _answers(output_of(build_c(ROOT / "tests/drivers/driver.c", folder), stdin=_script(runs)))


def through_rust(runs, _folder):
    cargo = os.environ.get("CARGO", "cargo")
    return _answers(output_of(cargo, "run", "-q", "-p", "trimtab-driver", stdin=_script(runs)))


def _answers(output):
    return [
        (int(desired), reason, {kind: why for kind, why in zip(CONDITIONS, conditions, strict=True) if why != "-"})
        for desired, reason, *conditions in map(str.split, output.splitlines())
    ]


def _script(runs):
    words = []
    for policy, observations in runs:
        words += ["P", len(policy.to_bytes()), *policy.to_bytes()]
        for seen in observations:
            if "pods" not in seen:
                words += ["T", seen["t_ms"], seen["replicas"], seen["ready"], *map(_bits, seen["metrics"].values())]
                continue
            words += ["S", seen["t_ms"], seen["replicas"], seen["status_replicas"], len(seen["pods"])]
            for pod in seen["pods"]:
                words += [PHASES.index(pod["phase"]), int(pod["terminating"]), *_optional(pod["started_ms"])]
                words += [*_optional(pod["ready"]), pod["ready_changed_ms"] or 0]
            words.append(len(seen["metrics"]))
            for reading in seen["metrics"]:
                words += _reading(reading or {"value": None})
    return " ".join(map(str, words))


def _reading(reading):
    timing = [*_optional(reading.get("t_ms")), reading.get("window_ms", 0)]
    if "value" in reading:
        return [*timing, 0, _bits(reading["value"])]
    return [*timing, 1, len(reading["per_pod"]), *map(_bits, reading["per_pod"] + reading["requests"])]


def _optional(number):
    return [int(number is not None), int(number or 0)]


def _bits(number):
    return struct.unpack("<q", struct.pack("<d", math.nan if number is None else number))[0]
