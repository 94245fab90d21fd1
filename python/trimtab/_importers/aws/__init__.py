"""EC2 Auto Scaling and Application Auto Scaling, from the command line's JSON or from CloudFormation."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ..._documents import Document
from ..._fields import Note
from ...errors import Error
from ..candidate import Candidate, Translation
from .alarms import Alarms, setting_for
from .objects import Object, Workload, objects_in, reference_paths, template_in, type_of, workloads_of
from .properties import Notes
from .template import section, text_of
from .translation import Translator

# Resources that scale something in a way of their own, or that stand for resources which cannot be seen.
_UNREAD = (
    "AWS::AutoScalingPlans::ScalingPlan",
    "AWS::ECS::CapacityProvider",
    "AWS::EMR::Cluster",
    "AWS::EMR::InstanceGroupConfig",
    "AWS::DynamoDB::GlobalTable",
    "AWS::CloudFormation::Stack",
    "AWS::Serverless::Application",
    "Fn::ForEach",
    "Fn::Transform",
)
# These macros only expand resources and functions of their own. Any other may rewrite the whole template.
_HARMLESS_MACROS = ("AWS::LanguageExtensions", "AWS::Serverless-", "AWS::SecretsManager-")
# A file's objects, the workload of each, and its alarms.
_Reading = tuple[list[Object], dict[Object, Workload], Alarms]


def find(documents: list[Document]) -> Iterator[Candidate]:
    file = _File(documents)
    objects, homes, _ = file.read({})
    workloads = list(dict.fromkeys(homes.values()))
    of_alarms = dict.fromkeys(path for each in objects if each.kind == "alarm" for path in reference_paths(each))
    places = {each: place for place, each in enumerate(objects)}
    # A group that nothing scales is of interest only where there is no other.
    for workload in [each for each in workloads if _is_scaled(each)] or workloads:
        first = workload.members[0]
        settings = ChainMap(dict.fromkeys(_settings(workload)), of_alarms)
        translate = partial(file.translate, places[first])
        yield Candidate("aws", workload.name or None, first.document, translate, settings=settings)
    # What `put-scaling-policy` prints names a policy, but does not describe it.
    is_aws = objects or any(template_in(document) or "PolicyARN" in document for document in documents)
    if is_aws and not workloads and not any("kind" in document or "rules" in document for document in documents):
        unread = "".join(f"; {name} is not supported" for name in _unread(documents))
        raise Error(f"found no Auto Scaling group, scalable target, scaling policy or scheduled action{unread}")


def _is_scaled(workload: Workload) -> bool:
    return any(
        member.kind in ("policy", "action") or member.properties.values.get("ScheduledActions")
        for member in workload.members
    )


def _settings(workload: Workload) -> set[str]:
    names = {"min", "max", *map(setting_for, workload.all("policy")), *([] if workload.service else ["service"])}
    for member in workload.members:
        template = member.properties.template
        names.update(map(str, (*template.parameters, *template.conditions)), reference_paths(member))
    return names


def _unread(documents: list[Document]) -> Iterator[str]:
    for document in documents:
        template = template_in(document) or {}
        macros = template.get("Transform") or []
        for macro in macros if isinstance(macros, list) else [macros]:
            name = text_of(macro.get("Name") if isinstance(macro, Mapping) else macro)
            if not name.startswith(_HARMLESS_MACROS):
                yield f"the macro {name}"
        for name, resource in section(template, "Resources").items():
            if str(name).startswith(_UNREAD):
                yield str(name)
            elif type_of(resource) in _UNREAD:
                yield f"{name} ({type_of(resource)})"


class _File:
    """Is read once for all of its workloads."""

    def __init__(self, documents: list[Document]) -> None:
        self._documents = documents
        self._readings: dict[str, _Reading] = {}
        self._unread = [Note(f"{name}: not read, though it may affect scaling") for name in _unread(documents)]

    def read(self, settings: Mapping[str, Any]) -> _Reading:
        """Settings may change what a template's references point to."""
        if (key := repr(settings)) not in self._readings:
            objects = objects_in(self._documents, Notes(settings))
            homes = {member: workload for workload in workloads_of(objects) for member in workload.members}
            self._readings[key] = objects, homes, Alarms(objects)
        return self._readings[key]

    def translate(self, place: int, settings: Mapping[str, Any]) -> Translation:
        (objects, homes, alarms), notes = self.read(settings), Notes(settings, list(self._unread))
        workload = homes[objects[place]]
        members = [member.noting(notes) for member in workload.members]
        return Translator(replace(workload, members=members), alarms, notes).translate()
