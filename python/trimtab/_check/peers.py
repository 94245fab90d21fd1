"""Checks of what an imported policy keeps of its peer's behaviour."""

import math
from collections.abc import Iterable

from .._durations import format_ms
from .._fields import IGNORED, NOT_MODELLED, REJECTED, Note
from .._importers.hpa import ANNOTATION
from .finding import Finding, Problems, note, warning
from .subject import Subject, duration

_IMPORTERS_FINDINGS = {
    REJECTED: ("warning", "Correct it, unless the cluster runs a release that takes it."),
    IGNORED: ("warning", "Check its spelling and its place, or remove it."),
    NOT_MODELLED: ("note", "Allow for that when reading trimtab's results."),
}


def from_warnings(notes: Iterable[Note]) -> list[Finding]:
    """What the importer said of the file."""
    return [Finding(code, _IMPORTERS_FINDINGS[code][0], text, _IMPORTERS_FINDINGS[code][1]) for text, code in notes]


@warning("idle-level-fight")
def idle_level_fight(subject: Subject) -> Problems:
    level = subject.native.get("idle", {}).get("replicas", 0)
    if "keda" in subject.native and level > 0:
        yield (
            f"KEDA sets the idle count of {level}, and its HPA puts the minimum of {subject.policy.min} back.",
            "Remove idleReplicaCount and any cooldownPeriod, or use a native policy's idle level.",
        )


@warning("ignored-field")
def cooldown_without_zero(subject: Subject) -> Problems:
    for key in ("cooldownPeriod", "initialCooldownPeriod") if subject.policy.kind == "keda" else ():
        if subject.spec.has(key) and "idle" not in subject.native:
            yield (
                f"spec.{key}: ignored, since it delays only the step to zero, which this object never takes.",
                "Remove it. The HPA's scaleDown.stabilizationWindowSeconds delays all other shrinking.",
            )


@warning("assumed-metric")
def assumed_metric(subject: Subject) -> Problems:
    document, spec = subject.policy._origin.document or {}, subject.spec
    annotated = f"{ANNOTATION}metrics" in str(document.get("metadata"))
    is_stated = spec.get("metrics") or spec.has("targetCPUUtilizationPercentage") or annotated
    if subject.policy.kind == "hpa" and not is_stated:
        yield (
            f"There are no metrics, so Kubernetes and this check assume {subject.rules('hpa')[0]['utilization']}% CPU. "
            "If this file is a patch, the policy that runs is another one.",
            "State the metrics, or check the output of `kustomize build`.",
        )


@note("cooldown-skips-window")
def cooldown_skips_window(subject: Subject) -> Problems:
    window_ms = int(subject.setting("down_window_ms"))
    after_ms = duration(subject.native.get("idle", {}), "after")
    if "keda" in subject.native and "idle" in subject.native and after_ms < window_ms and subject.can_overshoot:
        yield (
            f"After {format_ms(after_ms)} without activity, cooldownPeriod drops the whole fleet at once, though "
            f"the window for shrinking is {format_ms(window_ms)}.",
            f"Set cooldownPeriod to {window_ms // 1000}, if a lull should not empty the fleet.",
        )


@note("tolerance-leaves-work")
def tolerance_leaves_work(subject: Subject) -> Problems:
    tolerance = subject.setting("up_tolerance")
    tasks = [metric for metric in subject.measuring("backlog") if metric.kind == "hpa"]
    if tasks and tolerance * subject.policy.max >= 1:
        yield (
            f"Up to {tolerance:.0%} more of {tasks[0].name} than the target adds no pod. If each task needs a slot "
            "of its own, those wait.",
            "Set scaleUp.tolerance to 0.",
        )


@note("empty-result-reads-zero")
def empty_result_reads_zero(subject: Subject) -> Problems:
    for trigger in subject.spec.children("triggers") if subject.policy.kind == "keda" else []:
        has_the_flag = trigger.get("type") in ("prometheus", "aws-cloudwatch", "loki")
        if has_the_flag and trigger.child("metadata").flag("ignoreNullValues", True):
            yield (
                f"KEDA reads an empty result of {trigger.path} as no load, so the fleet shrinks when scraping fails.",
                'Set ignoreNullValues to "false", and add a fallback.',
            )


@note("panic-cancels-starts")
def panic_cancels_starts(subject: Subject) -> Problems:
    startup_ms = subject.dead_time.startup_ms
    for metric in subject.metrics:
        if metric.kind == "knative" and startup_ms > metric.timing.window_ms:
            yield (
                f"Knative's rates are relative to ready pods, and pods take {format_ms(startup_ms)} to start, longer "
                "than the window. A batch asks for far too many, and leaving panic cancels those still starting.",
                "Lengthen the window past the start-up time, or use a native concurrency rule.",
            )


@note("spare-pod")
def spare_pod(subject: Subject) -> Problems:
    for rule in subject.rules("knative"):
        if rule["metric"] == "concurrency" and rule["per_replica"] < 1 < subject.policy.max:
            yield (
                f"Knative aims at {rule['per_replica']:.2g} requests a pod, which is the target times the utilization, "
                f"so one request starts {math.ceil(1 / rule['per_replica'])} pods.",
                "Set target-utilization-percentage to 100, with a target of at least 1.",
            )
