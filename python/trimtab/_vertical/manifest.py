"""Reads a VerticalPodAutoscaler, and the workload that it targets if that is in the same file."""

import re
from collections.abc import Mapping

from .._documents import Document, Source, read_documents, value_at
from .._fields import Fields, Note
from .._kubernetes.objects import RESOURCES, VPA, Cluster, Container, Object
from .._policy.policy import announce
from ..errors import Error, about
from .amounts import Pair, to_amount, to_pair
from .policy import ANY_CONTAINER, VerticalPolicy
from .settings import DIRECTIONS, UPDATE_MODES, Settings, to_factor

_VERSIONS = [f"autoscaling.k8s.io/{version}" for version in ("v1", "v1beta2", "v1beta1")]
_MODES = dict(zip(("Recreate", "Off", "Initial", "InPlaceOrRecreate", "InPlace"), UPDATE_MODES, strict=True))
_MODES["Auto"] = "recreate"
_CHANGES = {"TargetHigherThanRequests": "higher", "TargetLowerThanRequests": "lower"}
_GATED = ("oomBumpUpRatio", "oomMinBumpUp", "memoryAggregationIntervalSeconds", "memoryAggregationIntervalCount")
_CONTAINER_FIELDS = ("containerName", "mode", "minAllowed", "maxAllowed", "controlledResources", "controlledValues")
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
        cluster = Cluster(read_documents(source))
        translate_vpa(pick_vpa(cluster, name), cluster, policy)
    announce(policy.warnings, 2)
    return policy


def pick_vpa(cluster: Cluster, name: str | None) -> Object:
    if not (found := cluster.of_kind(VPA)):
        raise Error(f"found no {VPA}; trimtab.load reads the policies that set a replica count", code="no-policy")
    chosen = [each for each in found if name in (None, each.full_name)] or [each for each in found if each.name == name]
    if len(chosen) != 1:
        names = ", ".join(each.full_name or "(unnamed)" for each in found[:30])
        raise Error(f"pick one {VPA} with name= or --name; there are: {names}")
    return chosen[0]


def translate_vpa(vpa: Object, cluster: Cluster, policy: VerticalPolicy) -> list[Note]:
    """Fills in the policy, and gives what to warn of."""
    manifest = vpa.checked()
    manifest.choice("apiVersion", _VERSIONS, _VERSIONS[0])
    manifest.required("spec")
    spec = manifest.child("spec")
    spec.only("targetRef", "selector", "updatePolicy", "resourcePolicy", "recommenders", "startupBoost")
    _warn_of_boost(spec)
    for recommender in spec.children("recommenders"):
        if recommender.text("name") != "default":
            recommender.warn("name", "only the default recommender is modelled")
    if cluster.of_kind("LimitRange"):
        manifest.warn("LimitRange", "its bounds and default limits are not modelled")

    policy._name = vpa.name
    policy._shared |= _update_policy(spec.child("updatePolicy"))
    if workloads := cluster.workloads(vpa.target):
        policy._current = {each.fields.text("name"): _current(each) for each in workloads[0].containers(sidecars=False)}
    elif any(value_at(each.document, ("spec", key)) for each in cluster.objects for key in ("template", "jobTemplate")):
        spec.warn("targetRef", "names none of the file's workloads, so their requests are not used")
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
    policy._warnings = tuple(note.message for note in manifest.warnings)
    return manifest.warnings


def _warn_of_boost(fields: Fields) -> None:
    if fields.has("startupBoost"):
        fields.warn("startupBoost", "not modelled; sizes are those after the boost")


def _warn_of_gate(fields: Fields) -> None:
    for key in filter(fields.has, (*_GATED, "evictAfterOOMSeconds")):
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
    _warn_of_boost(entry.only(*_CONTAINER_FIELDS, *_GATED, "startupBoost"))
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


def _current(container: Container) -> tuple[Pair, Pair]:
    requests, limits = ({name: read(name) for name in RESOURCES} for read in (container.request, container.limit))
    place = container.fields.at("resources")
    return to_pair(requests, f"{place}.requests"), to_pair(limits, f"{place}.limits")
