"""Reads a VerticalPodAutoscaler, and the workload that it targets if that is in the same file."""

import re
import warnings
from collections.abc import Mapping

from .._documents import Document, Source, flatten, read_documents
from .._importers.candidate import object_name
from .._importers.fields import Fields, kubernetes_object
from .._policy import PolicyWarning
from ..errors import Error, about
from .amounts import RESOURCES, Pair, filled, to_amount, to_pair
from .policy import ANY_CONTAINER, VerticalPolicy
from .settings import DIRECTIONS, UPDATE_MODES, Settings, to_factor

_VERSIONS = [f"autoscaling.k8s.io/{version}" for version in ("v1", "v1beta2", "v1beta1")]
_MODES = dict(zip(("Recreate", "Off", "Initial", "InPlaceOrRecreate", "InPlace"), UPDATE_MODES, strict=True))
_MODES["Auto"] = "recreate"
_CHANGES = {"TargetHigherThanRequests": "higher", "TargetLowerThanRequests": "lower"}
_GATED = (
    *("oomBumpUpRatio", "oomMinBumpUp", "memoryAggregationIntervalSeconds", "memoryAggregationIntervalCount"),
    "evictAfterOOMSeconds",
)
_CONTAINER_FIELDS = (
    *("containerName", "mode", "minAllowed", "maxAllowed", "controlledResources", "controlledValues", "startupBoost"),
    *("oomBumpUpRatio", "oomMinBumpUp", "memoryAggregationIntervalSeconds", "memoryAggregationIntervalCount"),
)
# The manifest's names for the settings that only the core checks.
_THEIR_WORDS = {"oom_bump_ratio": "oomBumpUpRatio"} | {
    f"{resource}_{end}": f"{end}Allowed.{resource}" for resource in RESOURCES for end in ("min", "max")
}


def load_vertical(
    source: Source | Document, *, name: str | None = None, settings: Settings | None = None
) -> VerticalPolicy:
    """Reads a VerticalPodAutoscaler from a file, or from a manifest that is already parsed.

    `name` picks one of several, by `name` or `namespace/name`. `settings` stands for the recommender's flags, and
    the manifest's own fields come before it.
    """
    policy = VerticalPolicy(settings=settings)
    with about("manifest" if isinstance(source, Mapping) else str(source)):
        documents = list(flatten([source])) if isinstance(source, Mapping) else read_documents(source)
        _translate(_pick(documents, name), documents, policy)
    for message in policy.warnings:
        warnings.warn(message, PolicyWarning, stacklevel=2)
    return policy


def _pick(documents: list[Document], name: str | None) -> Document:
    found = [
        ("/".join(filter(None, reversed(object_name(document)))), document)
        for document in documents
        if document.get("kind") == "VerticalPodAutoscaler"
    ]
    if not found:
        problem = "found no VerticalPodAutoscaler; trimtab.load reads the policies that set a replica count"
        raise Error(problem, code="no-policy")
    chosen = [document for full_name, document in found if name in (None, full_name)]
    chosen = chosen or [document for _, document in found if object_name(document)[0] == name]
    if len(chosen) != 1:
        names = ", ".join(full_name or "(unnamed)" for full_name, _ in found[:30])
        raise Error(f"pick one VerticalPodAutoscaler with name= or --name; there are: {names}")
    return chosen[0]


def _translate(document: Document, documents: list[Document], policy: VerticalPolicy) -> None:
    manifest = kubernetes_object(document, "targetRef")
    manifest.choice("apiVersion", _VERSIONS, _VERSIONS[0])
    manifest.required("spec")
    spec = manifest.child("spec")
    spec.only("targetRef", "selector", "updatePolicy", "resourcePolicy", "recommenders", "startupBoost")
    _warn_of_boost(spec)
    for recommender in spec.children("recommenders"):
        if recommender.text("name") != "default":
            recommender.warn("name", "only the default recommender is modelled")
    if any(other.get("kind") == "LimitRange" for other in documents):
        manifest.warn("LimitRange", "its bounds and default limits are not modelled")

    policy._name = object_name(document)[0]
    policy._shared |= _update_policy(spec.child("updatePolicy"))
    policy._current = _workload(spec.child("targetRef"), object_name(document)[1], documents)
    own: dict[str, dict[str, float]] = {}
    policy._own, switched_off = own, {}
    for entry in spec.child("resourcePolicy").only("containerPolicies").children("containerPolicies"):
        container = entry.text("containerName")
        if container in own:
            raise entry.error("containerName", f"{container!r} already has a policy")
        if policy._current and container not in (ANY_CONTAINER, *policy._current):
            entry.warn("containerName", f"the workload has no container {container!r}")
        switched_off[container] = entry.choice("mode", ("Auto", "Off"), "Auto") == "Off"
        own[container] = _container_policy(entry, switched_off[container])
        try:
            policy._config(container)
        except Error as error:
            problem = re.sub(r"\w+", lambda word: _THEIR_WORDS.get(word[0], word[0]), error.problem)
            raise entry.error(_THEIR_WORDS.get(error.field or "", str(error.field)), problem) from None
    sized = [name for name in policy.containers if not switched_off.get(name, switched_off.get(ANY_CONTAINER))]
    policy._shared.setdefault("containers", max(len(sized), 1))
    policy._notes = manifest.warnings
    policy._warnings = tuple(note.message for note in manifest.warnings)


def _warn_of_boost(fields: Fields) -> None:
    if fields.has("startupBoost"):
        fields.warn("startupBoost", "not modelled; sizes are those after the boost")


def _warn_of_gate(fields: Fields) -> None:
    for key in filter(fields.has, _GATED):
        fields.warn(key, "needs VPA's feature gate PerVPAConfig, which is off by default; it is applied here")


def _update_policy(update: Fields) -> dict[str, float]:
    update.only("updateMode", "minReplicas", "evictAfterOOMSeconds", "evictionRequirements")
    found: dict[str, float] = {}
    if update.has("updateMode"):
        found["update_mode"] = UPDATE_MODES.index(_MODES[update.choice("updateMode", _MODES)])
    _warn_of_gate(update)
    if update.has("minReplicas"):
        found["min_replicas"] = update.whole("minReplicas", least=1)
    if update.has("evictAfterOOMSeconds"):
        found["quick_oom"] = 1000 * update.whole("evictAfterOOMSeconds", least=1)
    for requirement in update.children("evictionRequirements"):
        resources = _resources(requirement.only("resources", "changeRequirement"), "resources")
        if not resources:
            raise requirement.error("resources", "expected cpu, memory or both")
        key = "require_either" if len(resources) > 1 else f"require_{resources[0]}"
        direction = DIRECTIONS.index(_CHANGES[requirement.choice("changeRequirement", _CHANGES)])
        found[key] = int(found.get(key, 0)) | direction
    return found


def _container_policy(entry: Fields, is_off: bool) -> dict[str, float]:
    _warn_of_boost(entry.only(*_CONTAINER_FIELDS))
    _warn_of_gate(entry)
    found: dict[str, float] = {}
    for end in ("min", "max"):
        allowed = entry.child(f"{end}Allowed").only(*RESOURCES)
        for resource in filter(allowed.has, RESOURCES):
            # Kubernetes takes a bound of 0 as none.
            if amount := to_amount(resource, allowed.get(resource), allowed.at(resource)):
                found[f"{resource}_{end}"] = amount
    if is_off or entry.has("controlledResources"):
        controlled = [] if is_off else _resources(entry, "controlledResources")
        found |= {f"{resource}_controlled": resource in controlled for resource in RESOURCES}
    if entry.has("controlledValues"):
        values = entry.choice("controlledValues", ("RequestsAndLimits", "RequestsOnly"))
        found["requests_only"] = values == "RequestsOnly"
    if entry.has("oomBumpUpRatio"):
        found["oom_bump_ratio"] = to_factor(entry.get("oomBumpUpRatio"), entry.at("oomBumpUpRatio"))
    if entry.has("oomMinBumpUp"):
        found["oom_min_bump"] = to_amount("memory", entry.get("oomMinBumpUp"), entry.at("oomMinBumpUp"))
    if entry.has("memoryAggregationIntervalSeconds"):
        found["memory_window"] = 1000 * entry.whole("memoryAggregationIntervalSeconds", least=1)
    if entry.has("memoryAggregationIntervalCount"):
        found["keep_windows"] = entry.whole("memoryAggregationIntervalCount", least=1)
    return found


def _resources(fields: Fields, key: str) -> list[str]:
    names = fields.required(key)
    if not isinstance(names, list | tuple) or any(name not in RESOURCES for name in names):
        raise fields.error(key, "expected a list of cpu, memory or both")
    return list(dict.fromkeys(names))


def _workload(target: Fields, namespace: str | None, documents: list[Document]) -> dict[str, tuple[Pair, Pair]]:
    """The requests and limits of each container of the target."""
    for document in documents if target.has("name") else ():
        name, its_namespace = object_name(document)
        same_place = namespace is None or its_namespace in (None, namespace)
        if same_place and (document.get("kind"), name) == (target.get("kind"), target.text("name")):
            spec = Fields(document, f"{document.get('kind')} {name}").child("spec")
            spec = spec.child("jobTemplate").child("spec") if spec.has("jobTemplate") else spec
            containers = spec.child("template").child("spec").children("containers")
            return {container.text("name"): _current(container.child("resources")) for container in containers}
    specs = [document.get("spec") for document in documents]
    if any(isinstance(spec, Mapping) and {"template", "jobTemplate"} & set(spec) for spec in specs):
        target.warn("", "names none of the file's workloads, so their requests are not used")
    return {}


def _current(resources: Fields) -> tuple[Pair, Pair]:
    requests, limits = (
        to_pair({name: resources.child(key).get(name) for name in RESOURCES}, resources.at(key))
        for key in ("requests", "limits")
    )
    # A pod with only a limit is given that as its request.
    return filled(requests, limits), limits
