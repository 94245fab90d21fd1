"""A ScaledObject's triggers as `hpa` and `cron` rules."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from ..._fields import REJECTED, Fields
from ..hpa.metrics import Rule, targeted_rule
from .scalers import (
    EXTERNAL,
    PARTITIONED,
    REMOVED_KEYS,
    SHAPES_THE_READING,
    TYPES,
    Scaler,
    prefers_the_file,
    scalers_for,
)

# Each is one value for every trigger that lacks it, or values by a trigger's name or type.
SETTINGS = ("target", "activation", "partitions")

_RESOURCES = {"cpu": "utilization", "memory": "memory"}
_COMPOSITE = "composite-metric"
_TARGET_KEYS = {"AverageValue": "average_milli", "Value": "value_milli"}
_CRON_KEYS = {"from": "start", "until": "end", "zone": "timezone", "replicas": "desiredReplicas"}
_LIKE_A_TARGET = re.compile(r"(?i)(?!activation).*(target|threshold|value|len|count)")
_NO_TARGETS = ("stalePartitionInfoThreshold", "dimensionValue", "accountId")
_MAX_QUERY_LENGTH = 1000
_MAX_TARGET = 9e15
_MAX_PARTITIONS = 10_000


@dataclass
class Triggers:
    rules: list[Rule] = field(default_factory=list)
    # Whether some trigger can be read without replicas.
    wakes: bool = False
    fields: dict[str, str] = field(default_factory=dict)
    measures: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Trigger:
    fields: Fields
    kind: str
    name: str
    settings: Fields
    used_settings: set[str] = field(default_factory=set)

    @property
    def metadata(self) -> Fields:
        return self.fields.child("metadata")

    def setting(self, key: str, *, lacking: bool) -> tuple[Fields, str] | None:
        """Where `settings=` gives this trigger's `key`. A value that names no trigger is for those `lacking` one."""
        if isinstance(self.settings.get(key), Mapping):
            each = self.settings.child(key)
            place = next(((each, name) for name in (self.name, self.kind) if each.has(name)), None)
        else:
            place = (self.settings, key) if lacking and self.settings.has(key) else None
        if place:
            self.used_settings.add(key)
        return place

    def number_setting(self, key: str, *, lacking: bool) -> tuple[Fields, str] | None:
        """The same, for a setting that is a number or the key of the metadata that holds one."""
        for_all, lacking = self.settings.get(key), lacking or not prefers_the_file(self.kind)
        place = self.setting(key, lacking=lacking and (not _is_key(for_all) or self.metadata.has(for_all)))
        return (self.metadata, Fields.get(*place)) if place and _is_key(Fields.get(*place)) else place


def _is_key(value: object) -> bool:
    return isinstance(value, str) and value[:1].isalpha()


def translate(spec: Fields, modifiers: Fields, settings: Fields) -> Triggers:
    found, triggers = Triggers(), _named(spec, settings)
    modifiers.only("formula", "target", "activationTarget", "metricType")
    has_formula = modifiers.get("formula") not in (None, "")
    if modifiers.values and not has_formula:
        modifiers.ignored("formula", "is missing, so the other scaling modifiers are ignored")
    for trigger in triggers:
        _warn_of_unread(trigger)
        if trigger.kind in _RESOURCES:
            found.rules.append(_resource(trigger))
            found.measures[trigger.name] = _RESOURCES[trigger.kind]
            continue
        found.wakes = True
        if trigger.fields.flag("useCachedMetrics", False):
            trigger.fields.warn("useCachedMetrics", "not modelled; give the same reading until the next poll")
        if has_formula:
            continue
        rule = f"rules[{len(found.rules)}]"
        if trigger.kind == "cron":
            found.fields |= {f"{rule}.cron.{ours}": trigger.metadata.at(theirs) for ours, theirs in _CRON_KEYS.items()}
            found.rules.append(_cron(trigger))
            continue
        scalers = scalers_for(trigger.kind, trigger.metadata)
        for scaler in [*scalers] or (None,):
            each = replace(trigger, name=f"{trigger.name}-{scaler.target}") if scaler and scalers[1:] else trigger
            found.fields[f"rules[{len(found.rules)}].hpa.metric"] = trigger.fields.at("name")
            found.rules.append(_external(each, scaler, scalers))
            found.measures[each.name] = (scaler and scaler.measures) or _query(trigger.metadata)
    if has_formula:
        modifiers.warn("formula", f"is not evaluated; give its result as the metric {_COMPOSITE}")
        activation = modifiers.number("activationTarget", 0)
        found.rules.append({"hpa": _metric(_COMPOSITE, modifiers, (modifiers, "target"), activation)})
        found.wakes = True
    for key in SETTINGS:
        if settings.has(key) and not any(key in trigger.used_settings for trigger in triggers):
            names = ", ".join(trigger.name for trigger in triggers)
            settings.warn(key, f"no trigger takes it; to replace a value, give it by the trigger's name: {names}")
    return found


def _named(spec: Fields, settings: Fields) -> list[Trigger]:
    """A metric is known by its trigger's name, or else by its type, with its place in the list if that is repeated."""
    entries = spec.children("triggers")
    if not entries:
        raise spec.error("triggers", "at least one is required")
    names = [entry.text("name" if entry.get("name") not in (None, "") else "type") for entry in entries]
    counts, triggers = Counter(names), []
    for index, (entry, name) in enumerate(zip(entries, names, strict=True)):
        entry.only("type", "name", "metricType", "metadata", "authenticationRef", "useCachedMetrics")
        triggers.append(Trigger(entry, entry.text("type"), f"s{index}-{name}" if counts[name] > 1 else name, settings))
    return triggers


def _warn_of_unread(trigger: Trigger) -> None:
    metadata = trigger.metadata
    if trigger.kind == "stan":
        trigger.fields.warn("type", "stan is rejected by KEDA since 2.19; use nats-jetstream", REJECTED)
    key, since, instead = REMOVED_KEYS.get(trigger.kind, ("", "", ""))
    if metadata.has(key):
        metadata.warn(key, f"is rejected by KEDA since {since}; use {instead}", REJECTED)
    if trigger.kind in TYPES and trigger.kind not in EXTERNAL:
        for key in ("metricType", "useCachedMetrics", "authenticationRef", "cooldownPeriod", "pollingInterval"):
            if metadata.has(key):
                metadata.ignored(key, "ignored; it does not belong in a trigger's metadata")
    if trigger.kind == "datadog" and metadata.has("type"):
        metadata.ignored("type", "ignored since KEDA 2.18; set the trigger's metricType")
    if trigger.kind == "rabbitmq" and metadata.get("mode") == "MessageRate":
        metadata.warn("mode", "KEDA also wakes on a backlog above activationValue; here only the rate wakes")


def _query(metadata: Fields) -> str:
    """Without its labels, which say where to look and not what for."""
    query = str(metadata.get("query") or metadata.get("metricName") or "")
    return re.sub(r"\{[^{}]*\}", "", query[:_MAX_QUERY_LENGTH])


def _resource(trigger: Trigger) -> Rule:
    metadata = trigger.metadata.only("type", "value", "containerName")
    # Before KEDA 2.18, the metadata could hold the type.
    holder, key = (trigger.fields, "metricType")
    if not holder.has(key) and metadata.has("type"):
        holder, key = metadata, "type"
    form = holder.choice(key, ("Utilization", "AverageValue"))
    metadata.required("value")
    source = "ContainerResource" if metadata.get("containerName") else "Resource"
    rule = targeted_rule(trigger.name, source, form, metadata, "value")
    if (trigger.kind == "cpu") != (trigger.name == "cpu"):
        rule["hpa"]["cpu"] = trigger.kind == "cpu"
    return rule


def _cron(trigger: Trigger) -> Rule:
    metadata = trigger.metadata.only(*_CRON_KEYS.values())
    if trigger.fields.choice("metricType", _TARGET_KEYS, "AverageValue") == "Value":
        trigger.fields.warn("metricType", "Value is not modelled for cron; in a cluster it multiplies the ready pods")
    texts = {ours: metadata.text(theirs).strip() for ours, theirs in _CRON_KEYS.items()}
    if metadata.whole("desiredReplicas") == 0:
        raise metadata.error(
            "desiredReplicas",
            "a cron trigger only raises the count, so 0 cannot scale down; set minReplicaCount to 0, and let the "
            "window span the hours in which replicas should run",
        )
    return {"cron": {**texts, "replicas": metadata.whole("desiredReplicas", least=1)}}


def _external(trigger: Trigger, scaler: Scaler | None, siblings: list[Scaler]) -> Rule:
    metadata = trigger.metadata
    rule = _metric(trigger.name, trigger.fields, _target(trigger, scaler), _activation(trigger, scaler, siblings))
    for key in (scaler.target, scaler.activation) if scaler and scaler.whole else ():
        if "." in str(metadata.get(key)):
            metadata.warn(key, "is rejected by KEDA, which takes a whole number here", REJECTED)
    for key in SHAPES_THE_READING:
        if metadata.has(key):
            metadata.warn(key, f"is the host's to apply, when it reads the metric {trigger.name}")
    return {"hpa": rule | _partitions(trigger)}


def _metric(name: str, typed: Fields, target: tuple[Fields, str], activation: float) -> dict[str, Any]:
    # KEDA prints a target with three decimals.
    thousandths = int(f"{Fields.number(*target, most=_MAX_TARGET):.3f}".replace(".", ""))
    if thousandths == 0:
        raise Fields.error(*target, "must be at least 0.001")
    key = _TARGET_KEYS[typed.choice("metricType", _TARGET_KEYS, "AverageValue")]
    return {"metric": name, "source": "External", key: thousandths, "activation": activation or None}


def _target(trigger: Trigger, scaler: Scaler | None) -> tuple[Fields, str]:
    metadata = trigger.metadata
    stated = scaler is not None and metadata.get(scaler.target) not in (None, "")
    from_environment = scaler is not None and metadata.has(scaler.target + "FromEnv")
    defaulted = scaler is not None and scaler.default is not None and not from_environment
    if place := trigger.number_setting("target", lacking=not stated and not defaulted):
        return place
    numeric = [str(key) for key, value in metadata.values.items() if re.fullmatch(r"[0-9.]+", str(value))]
    likely = [key for key in numeric if _LIKE_A_TARGET.match(key) and key not in (*SHAPES_THE_READING, *_NO_TARGETS)]
    if scaler is None:
        by_name = json.dumps({trigger.name[:60]: likely[0][:60] if likely else 10})
        close = get_close_matches(trigger.kind[:60], TYPES, n=1, cutoff=0.8)
        why = f"is not known (did you mean {close[0]}?)" if close else "is not known"
        why = "comes from its own gRPC server" if trigger.kind in EXTERNAL else why
        raise trigger.fields.error(
            "type",
            f"the target of a {trigger.kind[:60]!r} trigger {why}; give a number, or the key of the metadata "
            f"""that holds it, with settings={{"target": {by_name}}} or --setting target='{by_name}'""",
        )
    if not stated and not defaulted:
        problem = "comes from the environment" if from_environment else "is required"
        raise metadata.error(scaler.target, f'{problem}; give it with settings={{"target": N}} or --setting target=N')
    if stated:
        return metadata, scaler.target
    for key in likely + get_close_matches(scaler.target, [key for key in numeric if key not in likely], cutoff=0.8):
        if key != scaler.activation:
            reads = f"reads {scaler.target}, which is {scaler.default} by default"
            metadata.ignored(key, f"ignored; this trigger {reads if scaler.target else 'has a fixed target of 1'}")
    return Fields({scaler.target: scaler.default}, metadata.path), scaler.target


def _activation(trigger: Trigger, scaler: Scaler | None, siblings: list[Scaler]) -> float:
    metadata = trigger.metadata
    known = scaler.activation if scaler else ""
    stated = metadata.get(known) not in (None, "")
    if place := trigger.number_setting("activation", lacking=not stated):
        return Fields.number(*place)
    for key in map(str, metadata.values):
        if key.lower().startswith("activat") and key not in (each.activation for each in siblings):
            advice = (
                f"this trigger reads {known or 'none'}" if scaler else f"to use it, give the setting activation={key}"
            )
            metadata.ignored(key, f"ignored; {advice}")
    return metadata.number(known) if stated else scaler.default_activation if scaler else 0


def _partitions(trigger: Trigger) -> dict[str, Any]:
    metadata, partitioned = trigger.metadata, trigger.kind in PARTITIONED
    even, lagging = (
        metadata.flag(key, False) for key in ("ensureEvenDistributionOfPartitions", "limitToPartitionsWithLag")
    )
    if lagging:
        metadata.warn("limitToPartitionsWithLag", "not modelled; all partitions count towards the cap")
    if metadata.flag("allowIdleConsumers", False) and not even and not lagging:
        return {}
    if place := trigger.setting("partitions", lacking=partitioned):
        return {"partitions": Fields.whole(*place, least=1, most=_MAX_PARTITIONS), "even": even or None}
    if partitioned:
        trigger.fields.warn(
            "",
            "KEDA caps the count at the number of partitions, which the file does not give; "
            'give it with settings={"partitions": N} or --setting partitions=N',
        )
    return {}
