"""Kubernetes HorizontalPodAutoscalers: `autoscaling/v1`, `v2beta1`, `v2beta2` and `v2`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ..._documents import Document
from ..._fields import Fields
from ..._kubernetes.objects import DEFAULT_CPU_PERCENT, HPA, Object
from ..candidate import Candidate, Translation
from .behavior import FIELDS, SETTINGS, pipeline
from .metrics import cpu_rule, metric_rule

_VERSIONS = [f"autoscaling/{version}" for version in ("v1", "v2beta1", "v2beta2", "v2")]
ANNOTATION = "autoscaling.alpha.kubernetes.io/"


def find(documents: list[Document]) -> Iterator[Candidate]:
    return (Candidate.of("hpa", each, translate, SETTINGS) for each in map(Object, documents) if each.kind == HPA)


def translate(hpa: Object, settings: Mapping[str, Any]) -> Translation:
    manifest = hpa.checked()
    version = manifest.choice("apiVersion", _VERSIONS, "autoscaling/v2").removeprefix("autoscaling/")
    own_fields = {"v1": ["targetCPUUtilizationPercentage"], "v2beta1": ["metrics"]}.get(
        version, ["metrics", "behavior"]
    )
    spec = manifest.child("spec").only("scaleTargetRef", "minReplicas", "maxReplicas", *own_fields)

    # Older versions carry what they have no field for as JSON in annotations.
    behavior = (spec if "behavior" in own_fields else annotated(manifest, "behavior")).child("behavior")
    rules = [metric_rule(metric) for metric in metric_entries(manifest)]
    if version == "v1" and spec.has("targetCPUUtilizationPercentage"):
        rules.append(cpu_rule(spec.whole("targetCPUUtilizationPercentage", least=1)))

    least, most = spec.whole("minReplicas", 1), spec.whole("maxReplicas", least=1)
    if least > most:
        raise spec.error("minReplicas", "must not be above maxReplicas")
    can_wake = any(rule["hpa"]["source"] in ("Object", "External") for rule in rules)
    if least == 0 and not can_wake:
        problem = "0 needs an Object or External metric, or nothing could wake the workload"
        raise spec.error("minReplicas", problem, "cannot-wake")
    stages = pipeline(behavior, settings)
    conditions = manifest.child("status").children("conditions")
    if can_wake and any((each.get("type"), str(each.get("status"))) == ("ScaledToZero", "True") for each in conditions):
        stages["kubernetes"]["scaled_to_zero"] = True
    native = {
        "name": hpa.name or None,
        "min": least,
        "max": most,
        **stages,
        "rules": rules or [cpu_rule(DEFAULT_CPU_PERCENT)],
    }
    fields = {ours: f"spec.behavior.{theirs}" for ours, theirs in FIELDS.items()}
    return Translation(native, manifest.warnings, {"name": "metadata.name", "rules": "spec.metrics", **fields})


def metric_entries(manifest: Fields) -> list[Fields]:
    is_v1 = manifest.get("apiVersion") == "autoscaling/v1"
    return (annotated(manifest, "metrics") if is_v1 else manifest.child("spec")).children("metrics")


def annotated(manifest: Fields, name: str) -> Fields:
    annotations = manifest.child("metadata").child("annotations")
    key = ANNOTATION + name
    try:
        # The behavior annotation spells its keys as Go does, with a capital.
        value = json.loads(
            annotations.text(key, "null"),
            object_hook=lambda found: {k[:1].lower() + k[1:]: v for k, v in found.items() if v is not None},
        )
    except (json.JSONDecodeError, RecursionError) as error:
        raise annotations.error(key, f"not valid JSON: {error}") from None
    return Fields({name: value}, annotations.path, manifest.warnings)
