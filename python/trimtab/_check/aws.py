"""Checks of AWS policies and their alarms."""

import math
from collections.abc import Mapping
from typing import Any

from .finding import Problems, note, warning
from .subject import Metric, Subject


def _acts_above(rule: Mapping[str, Any]) -> bool:
    return (rule["comparison"] in ("above", "at_least")) != (rule.get("when") == "ok")


def _reaches(rule: Mapping[str, Any], step: Mapping[str, Any]) -> bool:
    """Whether the step lies on the side of the threshold on which the alarm invokes its policy."""
    if rule.get("when") == "insufficient_data":
        return True
    return bool(step.get("upper", math.inf) > 0 if _acts_above(rule) else step.get("lower", -math.inf) < 0)


@warning("step-never-fires")
def step_never_fires(subject: Subject) -> Problems:
    rules = subject.rules("aws_step")
    for rule in rules:
        # One policy may have an alarm on each side.
        sharing = [other for other in rules if other["steps"] == rule["steps"]]
        for step in rule["steps"]:
            if step["by"] and not any(_reaches(other, step) for other in sharing):
                side, other, bound = ("above", "below", "Lower") if _acts_above(rule) else ("below", "above", "Upper")
                yield (
                    f"The alarm on {rule['metric']} acts {side} {rule['threshold']:g}, but the step of {step['by']:+g} "
                    f"covers only readings {other} that, so it never applies.",
                    "A step's bounds are offsets from the threshold. "
                    + subject.worded(
                        f"Give the nearest step {bound.lower()}: 0, and none on its other side.",
                        aws=f"Give the nearest step a MetricInterval{bound}Bound of 0, and the rest bounds {side} 0.",
                    ),
                )


@warning("last-job-waits")
def last_job_waits(subject: Subject) -> Problems:
    if subject.policy.min > 0 or "aws" not in subject.native:
        return
    growing = [metric for metric in subject.measuring("backlog") if metric.can_grow]
    least, needs = min(map(_wakes_above, growing), default=0), dict.fromkeys(metric.name for metric in growing)
    if 1 <= least < math.inf and not any(metric.can_grow for metric in subject.measuring("wait")):
        yield (
            f"At zero, {' or '.join(needs)} must be above {least:g} to start a replica, so a backlog up to that waits "
            "until more work arrives.",
            "Add a step policy that adds one replica while the backlog is above 0 and none runs.",
        )


def _wakes_above(metric: Metric) -> float:
    rule = metric.body
    if metric.kind == "aws_tracking":
        return float(rule["value"])
    if metric.kind != "aws_step" or not _acts_above(rule):
        return math.inf if metric.kind == "aws_step" else 0
    offset = min(max(step.get("lower", 0), 0) for step in rule["steps"] if step["by"] > 0)
    includes_edge = offset > 0 or rule["comparison"] in ("at_least", "below")
    return float(math.ceil(rule["threshold"] + offset) - 1 if includes_edge else rule["threshold"])


@note("fixed-confirmation")
def fixed_confirmation(subject: Subject) -> Problems:
    if subject.rules("aws_tracking") and not subject.rules("aws_step"):
        yield (
            "Target tracking waits for about 3 datapoints before it grows and 15 before it shrinks, and neither can "
            "be changed.",
            "Add a step policy for large excesses.",
        )
