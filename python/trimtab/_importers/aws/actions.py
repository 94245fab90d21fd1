"""Scheduled actions."""

import re
from contextlib import suppress
from datetime import datetime, timezone
from reprlib import repr as brief
from typing import Any

from ...errors import Error
from .objects import EC2
from .policies import Rule
from .properties import Properties

_KEYS = "ScheduledActionName ScheduledActionARN StartTime EndTime"
_EC2_KEYS = "AutoScalingGroupName Time Recurrence TimeZone MinSize MaxSize DesiredCapacity"
_APPLICATION_KEYS = "ServiceNamespace ResourceId ScalableDimension CreationTime Schedule Timezone ScalableTargetAction"
_SCHEDULE = re.compile(
    r"(?:cron|at)\((.+)\)|rate\(\s*([0-9]{1,9}) +(m(?=inute)|h(?=our)|d(?=ay))(?:inute|our|ay)s?\s*\)"
)
_MAX_ACTIONS = 200


def schedule(actions: list[Properties], service: str, most: int) -> Rule:
    if len(actions) > _MAX_ACTIONS:
        raise Error(f"there are {len(actions)} scheduled actions, and AWS allows at most {_MAX_ACTIONS}")
    rule = Rule("aws_schedule", {"actions": []})
    for index, action in enumerate(actions):
        keys, fields = _action(action, service)
        rule.keys["actions"].append(keys)
        rule.fields |= {f"actions[{index}].{ours}": theirs for ours, theirs in fields.items()}
        rule.fields[f"actions[{index}]"] = action.path or "the scheduled action"
    most = max(most, *(keys.get("max", 0) for keys in rule.keys["actions"]), 0)
    for action, keys in zip(actions, rule.keys["actions"], strict=True):
        if max(keys.get("min", 0), keys.get("desired", 0)) > most:
            action.warn("", f"asks for more than the maximum ever is, {most}; the maximum applies")
    return rule


def _action(action: Properties, service: str) -> tuple[dict[str, Any], dict[str, str]]:
    if service == EC2:
        holder, when, zone = action.known(f"{_KEYS} {_EC2_KEYS}"), "Recurrence", "TimeZone"
        counts = {"min": "MinSize", "max": "MaxSize", "desired": "DesiredCapacity"}
        keys: dict[str, Any] = {"cron": action.get(when) or None}
    else:
        when, zone, counts = "Schedule", "Timezone", {"min": "MinCapacity", "max": "MaxCapacity"}
        holder = action.known(f"{_KEYS} {_APPLICATION_KEYS}").child("ScalableTargetAction")
        holder.only(*counts.values())
        match = _SCHEDULE.fullmatch(action.text(when).strip())
        if match is None:
            raise action.error(when, f"expected cron(...), at(...) or rate(...), got {brief(action.get(when))}")
        keys = {"cron": match[1]} if match[1] else {"every": match[2] + match[3]}
    start = "Time" if action.has("Time") and not action.has("StartTime") else "StartTime"
    keys |= {"zone": action.get(zone) or None, "start": _utc(action, start), "end": _utc(action, "EndTime")}
    keys |= {ours: holder.whole(key) for ours, key in counts.items() if holder.has(key)}
    if service != EC2 and keys.get("cron") and keys["start"] and action.text(when).strip().startswith("cron"):
        action.warn(
            start, "the action is taken to fire then too, as in EC2; AWS does not say whether this service's does"
        )
    names = {"cron": when, "every": when, "zone": zone, "start": start, "end": "EndTime"}
    fields = {ours: action.at(key) for ours, key in names.items()}
    return keys, fields | {ours: holder.at(key) for ours, key in counts.items()}


def _utc(action: Properties, key: str) -> str | None:
    """The command line prints a time as ISO 8601 or as Unix seconds."""
    given = action.get(key)
    if given in (None, ""):
        return None
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(given, int | float):
            moment = datetime.fromtimestamp(given, timezone.utc)
        else:
            moment = datetime.fromisoformat(re.sub(r"\.[0-9]+", "", str(given).strip()).replace("Z", "+00:00"))
        return f"{moment.astimezone(timezone.utc) if moment.tzinfo else moment:%Y-%m-%d %H:%M:%S}"
    raise action.error(key, f"expected a time such as 2026-11-27T08:00:00Z, got {brief(given)}")
