"""Knative Services, Configurations and Revisions, with the cluster's `config-autoscaler` if the file holds it."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from ..._documents import Document
from ..._durations import format_ms
from ..._fields import MAX_COUNT, Fields
from ..._kubernetes.objects import DEFAULT_CPU_PERCENT, Object
from ..candidate import Candidate, Translation
from ..hpa import behavior
from ..hpa.metrics import Rule, cpu_rule
from .misplaced import warn_of_the_rest
from .options import MAP_KEYS, PREFIX, Options, cluster_map, go_duration, holds_cluster_map

_KINDS = ("Service", "Configuration", "Revision")
_KPA, _HPA = "kpa.autoscaling.knative.dev", "hpa.autoscaling.knative.dev"
_AVERAGES = {"linear": "linear", "weighted-exponential": "weighted", "weightedExponential": "weighted"}
_MIN_TARGET = 0.01
_TICK_MS = 2000
_HOUR_MS, _DAY_MS = 3_600_000, 86_400_000
_DEADLINE = "serving.knative.dev/progress-deadline"


def find(documents: list[Document]) -> Iterator[Candidate]:
    maps = [document for document in documents if holds_cluster_map(document)]
    for each in map(Object, documents):
        if each.kind in _KINDS and str(each.document.get("apiVersion")).startswith("serving.knative.dev/"):
            yield Candidate.of("knative", each, partial(translate, maps), [*MAP_KEYS, *behavior.SETTINGS])


def translate(documents: list[Document], service: Object, settings: Mapping[str, Any]) -> Translation:
    manifest = service.checked()
    revision = _revision(manifest)
    annotations = revision.child("metadata").child("annotations")
    options = Options(annotations, Fields(settings, "settings"), cluster_map(documents, manifest.warnings))
    least, most = _bounds(options)
    if options.choice("class", (_KPA, _HPA), _KPA) == _HPA:
        native = {"min": max(least, 1), "max": most, **_hpa(options, settings)}
    else:
        native = _kpa(options, revision.child("spec"), least) | {"max": most}
    options.warn_of_unread()
    warn_of_the_rest(manifest, revision)
    return Translation({"name": service.name or None, **native}, manifest.warnings, {"name": "metadata.name"})


def _revision(manifest: Fields) -> Fields:
    if manifest.get("kind") == "Revision":
        return manifest
    spec = manifest.child("spec")
    # v1alpha1 nests the template under the Service's mode.
    for mode in ("runLatest", "release", "pinned"):
        if spec.has(mode):
            spec = spec.child(mode).child("configuration")
    key = "revisionTemplate" if spec.has("revisionTemplate") else "template"
    spec.required(key)
    return spec.child(key)


def _bounds(options: Options) -> tuple[int, int]:
    least, most = options.whole("min-scale", 0), options.whole("max-scale", 0) or MAX_COUNT
    if least > most:
        raise options.error("min-scale", "must not be above max-scale")
    if most > (limit := options.whole("max-scale-limit", 0) or MAX_COUNT):
        raise options.error("max-scale", f"must be from 1 to the cluster's max-scale-limit, {limit}")
    return least, most


def _kpa(options: Options, spec: Fields, least: int) -> dict[str, Any]:
    metric = options.text("metric", "concurrency")
    if metric not in ("concurrency", "rps"):
        raise options.error("metric", f"expected concurrency or rps; {metric[:60]!r} needs {PREFIX}class: {_HPA}")
    total, utilization = _capacity(options, spec, metric)
    window_ms = _window_ms(options)
    panic_s = math.floor(window_ms / 1000 * options.number("panic-window-percentage", 10, 1, 100) / 100 + 0.5)
    burst_capacity = options.number("target-burst-capacity", 211, -1)
    if -1 < burst_capacity < 0:
        raise options.error("target-burst-capacity", "must be 0 or more, or -1")
    initial_scale, activation_scale = _initial_scale(options), _activation_scale(options)
    options.number("activator-capacity", 100, 1)
    annotations = options.annotations
    rule = {
        "metric": metric,
        "per_replica": max(_MIN_TARGET, total * utilization),
        "limit": total,
        "window": format_ms(window_ms),
        "panic": {
            "window": f"{max(1, panic_s)}s",
            "threshold": options.number("panic-threshold-percentage", 200, 110, 1000) / 100,
        },
        "average": _AVERAGES[options.choice("metric-aggregation-algorithm", _AVERAGES, "linear")],
        "up_rate": _rate(options, "max-scale-up-rate", 1000),
        "down_rate": _rate(options, "max-scale-down-rate", 2),
        "activation_scale": activation_scale if activation_scale > 1 else None,
        # A revision is created with one pod, so one that is seen at zero has had it.
        "initial_scale": initial_scale if initial_scale > 1 else None,
        "burst_capacity": burst_capacity,
        "progress_deadline": format_ms(go_duration(annotations, _DEADLINE)) if annotations.has(_DEADLINE) else None,
    }
    delay_ms = options.duration("scale-down-delay", 0, 0, _HOUR_MS, whole_seconds=True)
    grace_ms = options.duration("scale-to-zero-grace-period", 30_000, 1)
    retention = "scale-to-zero-pod-retention-period"
    retention_ms = options.duration(retention, 0, 0, _HOUR_MS if options.is_annotated(retention) else _DAY_MS)
    least = max(least, 0 if options.flag("enable-scale-to-zero", True) else 1)
    if least == 0:
        rule |= {"grace": format_ms(grace_ms), "retention": format_ms(retention_ms) if retention_ms else None}
    return {
        "min": least,
        "interval": format_ms(_TICK_MS),
        "history": "expire",
        "pausable": False,
        "up": {"tolerance": 0},
        "down": {"tolerance": 0, "window": format_ms(math.ceil(delay_ms / _TICK_MS) * _TICK_MS)},
        "idle": None if least else {"after": "0s"},
        "rules": [{"knative": rule}],
    }


def _initial_scale(options: Options) -> int:
    allows_zero, scale = options.flag("allow-zero-initial-scale", False), options.whole("initial-scale", 1)
    if scale == 0 and not allows_zero:
        raise options.error("initial-scale", "0 needs the cluster's setting allow-zero-initial-scale=true")
    return scale


def _activation_scale(options: Options) -> int:
    scale = options.whole("activation-scale", 1)
    # Knative compares it with the revision's own bounds, not with the cluster's.
    least, most = (options.whole(name, 0) if options.is_annotated(name) else 0 for name in ("min-scale", "max-scale"))
    if options.has("activation-scale") and not max(least, 2) <= scale <= (most or MAX_COUNT):
        raise options.error("activation-scale", "must be at least 2, and from min-scale to max-scale")
    return scale


def _capacity(options: Options, spec: Fields, metric: str) -> tuple[float, float]:
    """What one pod can take, and the share of that to aim at."""
    hard_limit = spec.whole("containerConcurrency", 1 if spec.get("concurrencyModel") == "Single" else 0)
    if metric == "rps":
        hard_limit, usual, share = 0, options.number("requests-per-second-target-default", 200, _MIN_TARGET), 0.7
    else:
        usual = options.number("container-concurrency-target-default", 100, _MIN_TARGET)
        share = options.number("container-concurrency-target-percentage", 70, _MIN_TARGET, 100)
        # The map takes a fraction too.
        share = share / 100 if share > 1 else share
    if options.has("target-utilization-percentage"):
        share = options.number("target-utilization-percentage", 70, 1, 100) / 100
    return min(options.number("target", hard_limit or usual, _MIN_TARGET), hard_limit or math.inf), share


def _window_ms(options: Options) -> int:
    return options.duration("window", 60_000, 6000, _HOUR_MS, whole_seconds=True)


def _rate(options: Options, key: str, default: float) -> float:
    rate = options.number(key, default)
    if rate <= 1:
        raise options.error(key, "must be above 1")
    return rate


def _hpa(options: Options, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The HorizontalPodAutoscaler that Knative makes for a revision of that class."""
    metric = options.text("metric", "cpu")
    if metric in ("concurrency", "rps"):
        raise options.error("metric", f"{metric} needs {PREFIX}class: {_KPA}")
    rule: Rule = cpu_rule(DEFAULT_CPU_PERCENT)
    if not options.has("target"):
        if metric != "cpu":
            options.annotations.warn(PREFIX + "metric", f"has no target, so the HPA goes by {DEFAULT_CPU_PERCENT}% CPU")
    elif metric == "cpu":
        rule = cpu_rule(math.ceil(options.number("target", 0, _MIN_TARGET, MAX_COUNT)))
    else:
        source, unit = ("Resource", 2**20) if metric == "memory" else ("Pods", 1)
        target = int(options.number("target", 0, 1, MAX_COUNT)) * unit
        rule = {"hpa": {"metric": metric, "source": source, "average_milli": target * 1000}}
    windows = None
    if options.annotations.has(PREFIX + "window"):
        window = {"stabilizationWindowSeconds": _window_ms(options) // 1000}
        windows = {"scaleUp": window, "scaleDown": window}
    return {**behavior.pipeline(Fields(windows), settings), "rules": [rule]}
