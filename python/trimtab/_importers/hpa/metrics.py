"""One entry of an HPA's `metrics` as an `hpa` rule."""

from typing import Any

from ..._fields import Fields
from ..._kubernetes.quantities import to_thousandths
from ...errors import Error

Rule = dict[str, dict[str, Any]]

SOURCES = {
    "Resource": "resource",
    "ContainerResource": "containerResource",
    "Pods": "pods",
    "Object": "object",
    "External": "external",
}
TARGET_FIELDS = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}
_ALLOWED = {
    "Resource": ("Utilization", "AverageValue"),
    "ContainerResource": ("Utilization", "AverageValue"),
    "Pods": ("AverageValue",),
    "Object": ("AverageValue", "Value"),
    "External": ("AverageValue", "Value"),
}
# v2beta1 has no `target`, and spells these beside the metric's name.
OLD_TARGET_FIELDS = {
    "targetAverageUtilization": "Utilization",
    "targetAverageValue": "AverageValue",
    "averageValue": "AverageValue",
    "targetValue": "Value",
}
_NAMING_FIELDS = ("name", "container", "metric", "describedObject", "metricName", "selector", "metricSelector")


def cpu_rule(percent: int) -> Rule:
    return {"hpa": {"metric": "cpu", "source": "Resource", "utilization": percent}}


def metric_rule(metric: Fields) -> Rule:
    source = metric.choice("type", SOURCES)
    metric.only("type", SOURCES[source]).required(SOURCES[source])
    body = metric.child(SOURCES[source]).only("target", *_NAMING_FIELDS, *OLD_TARGET_FIELDS)
    for key in ("metric", "describedObject"):
        body.child(key).only("name", "selector", "apiVersion", "kind", "namespace")
    if source.endswith("Resource"):
        name = body.text("name")
    else:
        name = body.text("metricName") if body.has("metricName") else body.child("metric").text("name")

    return targeted_rule(name, source, *target_of(source, body))


def targeted_rule(name: str, source: str, form: str, holder: Fields, key: str) -> Rule:
    """The rule for a target of that `form`, which `holder` has under `key`."""
    if form == "Utilization":
        return {"hpa": {"metric": name, "source": source, "utilization": holder.whole(key, least=1)}}
    thousandths = to_thousandths(holder.get(key), holder.at(key))
    if thousandths <= 0:
        raise holder.error(key, "must be above 0")
    target = "average_milli" if form == "AverageValue" else "value_milli"
    return {"hpa": {"metric": name, "source": source, target: thousandths}}


def target_of(source: str, body: Fields) -> tuple[str, Fields, str]:
    """The form of the target, and the mapping and key that hold it."""
    holder = body
    given = {form: key for key, form in OLD_TARGET_FIELDS.items() if body.has(key)}
    stated = "AverageValue" if "AverageValue" in given else "Value"
    if not given:
        body.required("target")
        holder = body.child("target").only("type", *TARGET_FIELDS.values())
        given = {form: key for form, key in TARGET_FIELDS.items() if holder.has(key)}
        stated = holder.choice("type", TARGET_FIELDS) if source == "Object" or holder.has("type") else ""

    # Kubernetes goes by the field that is set, except for an Object metric, where it goes by the type.
    if source == "Object":
        if stated not in given or stated not in _ALLOWED[source]:
            raise holder.error(
                "type", f"is {stated}, so Kubernetes would never read this metric without a matching value"
            )
        return stated, holder, given[stated]
    forms = [form for form in _ALLOWED[source] if form in given]
    if len(forms) != 1:
        wanted = " or ".join(TARGET_FIELDS[form] for form in _ALLOWED[source])
        raise Error(f"a {source} metric needs exactly one of {wanted}", holder.path)
    if holder is not body and stated not in ("", forms[0]):
        holder.warn("type", f"is {stated}, but Kubernetes goes by {given[forms[0]]}")
    return forms[0], holder, given[forms[0]]
