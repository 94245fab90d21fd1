"""Checks of how fast a policy acts, against how fast its fleet and its metrics respond."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._durations import format_ms
from .._native import Controller
from .._policy import Policy
from .finding import Problems, note_in_kubernetes, warning
from .subject import Metric, Subject, duration

_PROBE_STEPS = 20_000
_PROBE_SPAN_MS = 6 * 3_600_000
_OVERLOAD = 1e9
# Less than this between shrinking and growing is a matter of a few steps.
_SLIGHT_MS = 60_000
# The most that Kubernetes takes for a policy's period, and for a window.
_MAX_PERIOD_S, _MAX_WINDOW_S = 1800, 3600


@note_in_kubernetes("grows-before-effect")
def grows_before_effect(subject: Subject) -> Problems:
    dead_time = subject.dead_time
    for metric in subject.metrics if subject.can_overshoot else ():
        shows_ms = dead_time.startup_ms + (subject.given.warmup_ms or 0) + metric.lag_ms
        if metric.multiplies_the_count:
            pace_ms = max(_pace_ms(subject.native.get("up", {})), dead_time.interval_ms)
        elif metric.kind.startswith("aws_") and metric.can_grow and metric.body.get("adjustment") != "exact":
            pace_ms = max(dead_time.startup_ms + metric.timing.cooldown_ms, metric.timing.warmup_ms)
        else:
            continue
        if pace_ms < shows_ms:
            yield (
                f"The fleet can grow every {format_ms(pace_ms)}, but new replicas take {format_ms(shows_ms)} to show "
                f"in {metric.name}. The same excess is answered more than once, and the fleet overshoots.",
                _pacing_fix(subject, metric, -(-shows_ms // 1000)),
            )
            return


def _pacing_fix(subject: Subject, metric: Metric, seconds: int) -> str:
    """Slower growth must not leave the fleet shrinking faster than it grows."""
    otherwise = "Start replicas sooner, shorten the metric's window, or use a native target rule."
    if metric.kind == "hpa":
        if "kubernetes" not in subject.native or seconds > _MAX_PERIOD_S:
            return otherwise
        return (
            f"Use the scaleUp policies Percent 100 and Pods 4, each with a periodSeconds of {seconds}, or use a "
            "native target rule."
        )
    key = "cooldown" if metric.body.get("simple") or subject.native["aws"]["service"] != "ec2" else "warmup"
    slowed = {metric.kind: {**metric.body, key: f"{seconds}s"}}
    rules = [slowed if rule.get(metric.kind) is metric.body else rule for rule in subject.native["rules"]]
    edited = replace(subject, policy=Policy.from_dict({**subject.native, "rules": rules}))
    if any(shrinks_faster(edited)) and not any(shrinks_faster(subject)):
        return otherwise
    return f"Set the policy's {key.replace('warmup', 'warm-up')} to {seconds} seconds."


def _pace_ms(direction: Mapping[str, Any]) -> int:
    """For how long a reading must persist, or a change must wait, before the next one."""
    if direction.get("select") == "disabled":
        return _PROBE_SPAN_MS
    periods = [duration(limit, "per") for limit in direction.get("limits", [])]
    limited_ms = (min if direction.get("select") == "loosest" else max)(periods, default=0)
    return max(limited_ms, duration(direction, "window"), duration(direction, "cooldown"))


@warning("shrinks-faster")
def shrinks_faster(subject: Subject) -> Problems:
    policy = subject.policy
    least = max(policy.min, 1)
    if not subject.metrics or subject.rules("auto", "slo", "knative") or least >= policy.max:
        return
    grown, growing_ms = _probe(subject, least, 0, _OVERLOAD)
    frozen = subject.native.get("up", {}).get("select") == "disabled"
    most = policy.max if frozen else grown
    # Doubling once in each dead time is as fast as a loop can grow without overshooting.
    prompt_ms = max(math.ceil(math.log2(most / least)) * subject.dead_time.total_ms, _SLIGHT_MS)
    if not frozen and growing_ms <= prompt_ms:
        return
    shrunk, shrinking_ms = _probe(subject, most, _OVERLOAD, 0)
    if shrunk <= least < most and (frozen or shrinking_ms + _SLIGHT_MS < growing_ms):
        growth = "cannot grow at all" if frozen else f"takes {format_ms(growing_ms)} to grow back"
        fix = "Lengthen the window for shrinking, or loosen the limits on growing."
        if shrunk == subject.native.get("idle", {}).get("replicas", 0) and "idle" in subject.native:
            key = subject.worded("idle.after", keda="cooldownPeriod")
            fix = f"Lengthen {key}, which causes the drop whatever the window is, or loosen the limits on growing."
        yield (
            f"The fleet shrinks from {most} to {shrunk} in {format_ms(shrinking_ms)}, but {growth}. A short lull "
            "then leaves it short for long.",
            fix,
        )


def _probe(subject: Subject, replicas: int, before: float, after: float) -> tuple[int, int]:
    """Steps the real controller through one jump of every reading. Gives the count reached, and when."""
    policy, reached_ms = subject.policy, 0
    controller, count = Controller(policy), len(policy.metrics)
    controller.step(t_ms=-policy.interval_ms, unix_ms=0, replicas=replicas, metrics=[before] * count)
    for t_ms in range(0, min(_PROBE_SPAN_MS, _PROBE_STEPS * policy.interval_ms), policy.interval_ms):
        desired = controller.step(t_ms=t_ms, replicas=replicas, metrics=[after] * count).desired
        if (desired - replicas) * (after - before) > 0:
            replicas, reached_ms = desired, t_ms
        if replicas >= policy.max if after > before else replicas <= max(policy.min, 1):
            break
    return replicas, reached_ms


@warning("down-window-under-lag")
def down_window_under_lag(subject: Subject) -> Problems:
    window_ms = int(subject.setting("down_window_ms"))
    damped = [metric for metric in subject.metrics if metric.kind in ("hpa", "target", "total", "queue", "step")]
    slowest = max(damped, key=lambda metric: metric.lag_ms, default=None)
    if slowest and window_ms < slowest.lag_ms:
        seconds = -(-subject.dead_time.oscillation_period_ms // 1000)
        seconds = min(seconds, _MAX_WINDOW_S) if "kubernetes" in subject.native else seconds
        yield (
            f"The window for shrinking is {format_ms(window_ms)}, but {slowest.name} lags by "
            f"{format_ms(slowest.lag_ms)}. The fleet can shrink on a lull that is already over.",
            subject.worded(
                f"Set down.window to {seconds}s or more, which spans an oscillation.",
                hpa=f"Set scaleDown.stabilizationWindowSeconds to {seconds} or more, which spans an oscillation.",
            ),
        )


@warning("percent-never-leaves-zero")
def percent_never_leaves_zero(subject: Subject) -> Problems:
    # KEDA wakes a workload itself, and a native percentage allows at least one replica.
    if subject.policy.min > 0 or "kubernetes" not in subject.native or "keda" in subject.native:
        return
    up = subject.native.get("up", {})
    percentages = ["percent" in limit for limit in up.get("limits", [])]
    if percentages and (all if up.get("select") == "loosest" else any)(percentages):
        yield (
            "Growth is limited to a percentage of the count, and any percentage of 0 is 0. Once at zero, the "
            "workload stays there.",
            "Add a scaleUp policy of type Pods, with selectPolicy Max.",
        )
