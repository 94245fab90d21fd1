"""KEDA ScaledObjects: an HPA's settings and rules, and the `keda` options of the loop around it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..._documents import Document
from ..._durations import format_ms, to_ms
from ..._fields import Fields
from ..._kubernetes.objects import SCALED_OBJECT, Object
from ..candidate import Candidate, Translation
from ..hpa import behavior
from . import triggers

_SETTINGS = (*behavior.SETTINGS, *triggers.SETTINGS)
_PREFIX = "autoscaling.keda.sh/"
_SWITCHES = ("paused", "paused-scale-in", "paused-scale-out", "force-activation")
_FALLBACKS = {
    "static": "static",
    "currentReplicas": "current",
    "currentReplicasIfHigher": "at_least",
    "currentReplicasIfLower": "at_most",
    "scalingModifiers": "static",
}


def find(documents: list[Document]) -> Iterator[Candidate]:
    found = (each for each in map(Object, documents) if each.kind == SCALED_OBJECT)
    return (Candidate.of("keda", each, translate, _SETTINGS) for each in found)


def translate(scaled: Object, settings: Mapping[str, Any]) -> Translation:
    manifest = scaled.checked()
    spec = manifest.child("spec")
    if spec.has("jobTargetRef") or spec.get("scaleType") == "job":
        raise spec.error(
            "jobTargetRef", "scaling Jobs is not supported, since they have no replica count", "unsupported"
        )
    spec.only(
        *("scaleTargetRef", "scaleType", "pollingInterval", "cooldownPeriod", "initialCooldownPeriod"),
        *("minReplicaCount", "maxReplicaCount", "idleReplicaCount", "fallback", "advanced", "triggers"),
    )
    advanced = spec.child("advanced")
    advanced.only("horizontalPodAutoscalerConfig", "restoreToOriginalReplicaCount", "scalingModifiers")
    given = advanced.child("horizontalPodAutoscalerConfig").only("name", "behavior").child("behavior")
    keda = _annotations(manifest.child("metadata").child("annotations"))
    labels = manifest.child("metadata").child("labels")
    for key in (key for key in map(str, labels.values) if key.startswith(_PREFIX)):
        labels.ignored(key, "ignored; KEDA reads it only under metadata.annotations")
    pipeline = behavior.pipeline(_with_pauses(given, keda), settings)

    polling_ms, sync_ms = 1000 * spec.seconds("pollingInterval", 30, 1), to_ms(pipeline["interval"], "")
    keda["polling"] = format_ms(polling_ms)
    if polling_ms < sync_ms:
        keda["sync"], pipeline["interval"] = pipeline["interval"], keda["polling"]
    if initial_cooldown := spec.seconds("initialCooldownPeriod", 0):
        keda["initial_cooldown"] = f"{initial_cooldown}s"

    found = triggers.translate(spec, advanced.child("scalingModifiers"), Fields(settings, "settings", spec.warnings))
    native = {
        "name": scaled.name or None,
        **_levels(spec, wakes=found.wakes),
        **pipeline,
        "keda": keda,
        "fallback": _fallback(spec.child("fallback"), advanced.child("scalingModifiers"), wakes=found.wakes),
        "rules": found.rules,
    }
    fields = {ours: f"{given.path}.{theirs}" for ours, theirs in behavior.FIELDS.items()}
    fields |= {"name": "metadata.name", **found.fields, "rules": "spec.triggers"}
    return Translation(native, manifest.warnings, fields, found.measures)


def _levels(spec: Fields, *, wakes: bool) -> dict[str, Any]:
    least, most = spec.whole("minReplicaCount", 0), spec.whole("maxReplicaCount", 100, least=1)
    idle = spec.whole("idleReplicaCount") if spec.has("idleReplicaCount") else None
    cooldown = spec.seconds("cooldownPeriod", 300)
    if least > most:
        raise spec.error("minReplicaCount", "must not be above maxReplicaCount")
    if idle == least == 0:
        spec.ignored("idleReplicaCount", "ignored; KEDA requires it to be below minReplicaCount, so leave it out")
    elif idle is not None and idle >= least:
        raise spec.error("idleReplicaCount", "must be below minReplicaCount")
    if not wakes:
        if idle is not None or (least == 0 and spec.has("minReplicaCount")):
            key = "minReplicaCount" if idle is None else "idleReplicaCount"
            spec.warn(key, "is never reached, since an object with only cpu and memory triggers is always active")
        return {"min": max(least, 1), "max": most}
    if idle:
        spec.warn("idleReplicaCount", "only 0 works: KEDA and its HPA fight over any other count, here as in a cluster")
    idles = idle is not None or least == 0
    return {"min": least, "max": most, "idle": {"replicas": idle, "after": f"{cooldown}s"} if idles else None}


def _annotations(annotations: Fields) -> dict[str, Any]:
    keda: dict[str, Any] = {}
    for key, value in annotations.values.items():
        name = str(key).removeprefix(_PREFIX)
        if name == key:
            continue
        if name == "paused-replicas":
            keda["paused_replicas"] = annotations.whole(key)
        elif name not in _SWITCHES:
            annotations.ignored(key, "unknown annotation, ignored")
        # KEDA takes anything that is not a spelling of false as true.
        elif str(value) not in ("0", "f", "F", "false", "False", "FALSE"):
            keda[name.replace("-", "_")] = True
    return keda


def _with_pauses(given: Fields, keda: Mapping[str, Any]) -> Fields:
    """The HPA's `behavior`, in which KEDA disables a paused direction."""
    paused = [theirs for ours, theirs in (("in", "scaleDown"), ("out", "scaleUp")) if f"paused_scale_{ours}" in keda]
    disabled = {direction: {**given.child(direction).values, "selectPolicy": "Disabled"} for direction in paused}
    return Fields({**given.values, **disabled}, given.path, given.warnings) if paused else given


def _fallback(fallback: Fields, modifiers: Fields, *, wakes: bool) -> dict[str, Any] | None:
    if not fallback.given:
        return None
    fallback.only("failureThreshold", "replicas", "behavior")
    chosen = fallback.choice("behavior", _FALLBACKS, "static")
    if chosen == "scalingModifiers":
        fallback.warn("behavior", "the host applies the formula's `??`; a missing result falls back to replicas")
    native = {
        "failures": fallback.whole("failureThreshold"),
        "replicas": fallback.whole("replicas"),
        "mode": _FALLBACKS[chosen],
    }
    if not wakes:
        fallback.ignored("", "ignored, since cpu and memory triggers have no fallback")
    # HasValidFallback, in pkg/fallback/fallback.go, parses the target as an integer.
    elif modifiers.get("formula") and not re.fullmatch(r"\+?[0-9]+", modifiers.text("target")):
        fallback.ignored("", f"ignored, since {modifiers.at('target')} is not a whole number")
        return None
    return native if wakes else None
