"""Finds AWS's objects in templates and in the command line's input and output, and sorts them by what they scale."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ..._documents import Document
from ...errors import Error
from .properties import Notes, Properties
from .template import Template, function_of, section, text_of

EC2, APPLICATION = "ec2", "application"

_RESOURCES = {
    "AWS::AutoScaling::AutoScalingGroup": ("group", EC2),
    "AWS::AutoScaling::ScalingPolicy": ("policy", EC2),
    "AWS::AutoScaling::ScheduledAction": ("action", EC2),
    "AWS::AutoScaling::WarmPool": ("pool", EC2),
    "AWS::AutoScaling::LifecycleHook": ("hook", EC2),
    "AWS::ApplicationAutoScaling::ScalableTarget": ("group", APPLICATION),
    "AWS::ApplicationAutoScaling::ScalingPolicy": ("policy", APPLICATION),
    "AWS::CloudWatch::Alarm": ("alarm", None),
}
# The lists that `describe-...` prints and that `batch-put-...` takes.
_LISTS = {
    "AutoScalingGroups": "group",
    "ScalableTargets": "group",
    "ScalingPolicies": "policy",
    "ScheduledUpdateGroupActions": "action",
    "ScheduledActions": "action",
    "LifecycleHooks": "hook",
    "MetricAlarms": "alarm",
}
# The first of these that an object has a key of is what it is.
_TELLING_KEYS = {
    "alarm": "ComparisonOperator AlarmName",
    "policy": "PolicyType AdjustmentType StepAdjustments TargetValue MetricSpecifications TargetTrackingConfiguration "
    "PredictiveScalingConfiguration StepScalingPolicyConfiguration TargetTrackingScalingPolicyConfiguration "
    "PredictiveScalingPolicyConfiguration",
    "action": "ScheduledActionName Recurrence ScalableTargetAction",
    "pool": "PoolState MaxGroupPreparedCapacity InstanceReusePolicy",
    "group": "MaxSize MaxCapacity MinCapacity",
}
_SERVICE_KEYS = {
    APPLICATION: "ResourceId ScalableDimension ServiceNamespace ScalableTargetAction MaxCapacity MinCapacity "
    "StepScalingPolicyConfiguration TargetTrackingScalingPolicyConfiguration PredictiveScalingPolicyConfiguration "
    "ScaleInCooldown ScaleOutCooldown",
    EC2: "AutoScalingGroupName MinSize MaxSize DesiredCapacity Recurrence PoolState MaxGroupPreparedCapacity "
    "ScalingAdjustment EstimatedInstanceWarmup TargetTrackingConfiguration PredictiveScalingConfiguration",
}
_NAME_KEYS = {"alarm": "AlarmName", "policy": "PolicyName", "action": "ScheduledActionName", "pool": "", "hook": ""}
_MAX_OBJECTS = 5000


@dataclass(eq=False)
class Object:
    kind: str
    service: str | None
    properties: Properties
    document: Document
    # A template's name for it, and the condition on which it is created.
    logical_id: str | None = None
    condition: object = None

    @property
    def name(self) -> str:
        return self.properties.path

    def noting(self, notes: Notes) -> "Object":
        """The same, with its warnings going to one workload's notes."""
        own = self.properties
        return replace(self, properties=Properties(own.values if own.given else None, own.path, own.template, notes))


@dataclass(eq=False)
class Workload:
    """An Auto Scaling group or a scalable target, which the file may only refer to, and all that scales it."""

    name: str
    service: str | None
    members: list[Object] = field(default_factory=list)

    def all(self, kind: str) -> list[Object]:
        return [member for member in self.members if member.kind == kind]


def template_in(document: Document) -> Document | None:
    """The template that a document is or holds. An excerpt may be only resources."""
    for found in (document, section(document, "TemplateBody"), section(document, "resources"), {"Resources": document}):
        if any(type_of(resource).startswith("AWS::") for resource in section(found, "Resources").values()):
            return found
    return {"Resources": {"Resource": document}} if type_of(document) in _RESOURCES else None


def type_of(resource: object) -> str:
    return text_of(resource.get("Type")) if isinstance(resource, Mapping) else ""


def objects_in(documents: list[Document], notes: Notes) -> list[Object]:
    found: list[Object] = []
    for document in documents:
        if "kind" in document or "rules" in document:
            continue
        template = template_in(document)
        for each in _resources(template, document, notes) if template else _listed(document, notes):
            found.append(each)
            if len(found) > _MAX_OBJECTS:
                raise Error(
                    f"the file holds over {_MAX_OBJECTS} AWS objects; keep only those of a few groups",
                    code="too-large",
                )
    return found


def _resources(source: Document, document: Document, notes: Notes) -> Iterator[Object]:
    template = Template(source, notes.settings)
    for name, resource in section(source, "Resources").items():
        if type_of(resource) in _RESOURCES:
            properties = Properties(resource.get("Properties"), str(name), template, notes)
            yield Object(*_RESOURCES[type_of(resource)], properties, document, str(name), resource.get("Condition"))


def _listed(document: Document, notes: Notes) -> Iterator[Object]:
    whole = Properties(document, "", Template({}, {}), notes)
    found = [(kind, entry.values) for key, kind in _LISTS.items() for entry in whole.entries(key)]
    kind = _first_with_a_key(_TELLING_KEYS, document)
    if kind is None and whole.has("WarmPoolConfiguration"):
        found.append(("pool", whole.child("WarmPoolConfiguration").values))
    if kind == "group" or (kind and not found):
        found = [(kind, document)]
    inherited = {key: document[key] for key in ["AutoScalingGroupName"] if key in document}
    for kind, values in found:
        properties = Properties({**inherited, **values}, "", whole.template, notes)
        properties.path = properties.symbol(_NAME_KEYS.get(kind, "AutoScalingGroupName"))[:200]
        yield Object(kind, _service(properties.values), properties, document)


def _first_with_a_key(keys: Mapping[str, str], values: Document) -> str | None:
    return next((name for name, telling in keys.items() if any(key in values for key in telling.split())), None)


def _service(values: Document) -> str | None:
    """A configuration that stands alone may tell its service only by its metric, or not at all."""
    if service := _first_with_a_key(_SERVICE_KEYS, values):
        return service
    metric = text_of(section(values, "PredefinedMetricSpecification").get("PredefinedMetricType"))
    if metric and metric != "ALBRequestCountPerTarget":
        return EC2 if metric.startswith("ASG") else APPLICATION
    return APPLICATION if "StepAdjustments" in values and "PolicyType" not in values else None


def _references(member: Object) -> list[str]:
    """The ways in which an object names its workload, the best first."""
    symbol = member.properties.symbol
    target = f"{symbol('ResourceId')}|{symbol('ScalableDimension')}" if symbol("ResourceId") else ""
    own = f"${{{member.logical_id}}}" if member.kind == "group" and member.logical_id else ""
    return [name for name in (own, symbol("ScalingTargetId"), symbol("AutoScalingGroupName"), target) if name]


def workloads_of(objects: list[Object]) -> list[Workload]:
    workloads: list[Workload] = []
    by_reference: dict[str, Workload] = {}
    members = [(member, _references(member)) for member in objects if member.kind != "alarm"]
    for member, references in sorted(members, key=lambda pair: (not pair[1], pair[0].kind != "group")):
        known = [by_reference[name] for name in references if name in by_reference]
        if not references:
            known = [each for each in workloads if len({member.service, each.service} - {None}) < 2]
            known = known if len(known) == 1 else [each for each in known if not each.name]
        if not known or (member.kind == "group" and known[0].all("group")):
            name = re.sub(r"\$\{|\}", "", references[0]) if references else ""
            known = [Workload(name, member.service)]
            workloads += known
        known[0].members.append(member)
        known[0].service = known[0].service or member.service
        by_reference.update(dict.fromkeys(references, known[0]))
    # A resource needs its dimension in its name only if it is scaled in several.
    counts = Counter(workload.name.partition("|")[0] for workload in workloads)
    for workload in workloads:
        resource = workload.name.partition("|")[0]
        workload.name = (resource if counts[resource] == 1 else workload.name.replace("|", ":"))[:200]
    return workloads


def reference_paths(member: Object) -> Iterator[str]:
    """The fields that are functions, for which a setting may stand."""
    pending: list[tuple[str, object]] = [(member.name, member.properties.values)]
    for _ in range(_MAX_OBJECTS):
        if not pending:
            return
        path, value = pending.pop()
        name, argument = function_of(value) or ("", None)
        if name == "If" and isinstance(argument, list):
            pending += [(path, branch) for branch in argument[1:3]]
        elif name or (isinstance(value, str) and ("${" in value or "{{" in value)):
            yield path
        elif isinstance(value, Mapping):
            pending += [(f"{path}.{key}" if path else str(key), inner) for key, inner in list(value.items())[:100]]
        elif isinstance(value, list):
            pending += [(f"{path}[{index}]", inner) for index, inner in enumerate(value[:200])]
