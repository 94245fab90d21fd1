"""Checks of calendar windows, by asking the core when they open and close."""

import math
import time
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

from .._durations import format_ms
from .._native import Controller
from .._policy import Policy
from .finding import Problems, note, warning
from .subject import Subject

_YEAR_MS = 371 * 86_400_000
_MAX_CHANGES = 4000
# More than a change of the clocks or a longer shift explains.
_TOO_MUCH_LONGER_MS = 12 * 3_600_000
# Months differ in length.
_TOO_MANY_TIMES = 1.25


@warning("cron-stays-open")
def cron_stays_open(subject: Subject) -> Problems:
    for kind in ("schedule", "cron"):
        for rule in subject.rules(kind):
            window = {key: rule[key] for key in ("from", "until", "zone") if key in rule}
            as_meant = _open_spells({"rules": [{"schedule": {**window, "min": 1}}]})
            keda = {"kubernetes": {"version": "1.37"}, "keda": {"polling": "1s"}, "rules": [{"cron": rule}]}
            spells = _open_spells(keda) if kind == "cron" else as_meant
            usual_ms = min((length for length, _ in as_meant + spells), default=0)
            longest_ms, opened_ms = max(spells, key=lambda spell: spell[0], default=(0, 0))
            if longest_ms >= max(usual_ms + _TOO_MUCH_LONGER_MS, usual_ms * _TOO_MANY_TIMES):
                opened = datetime.fromtimestamp(opened_ms / 1000, timezone.utc)
                yield (
                    f"The window from {rule['from']!r} until {rule['until']!r} lasts {format_ms(usual_ms)}, but "
                    f"stays open for {format_ms(longest_ms)} from {opened:%A %Y-%m-%d %H:%M} UTC.",
                    "Give the start and the end the same days, and avoid the hour that daylight saving skips.",
                )


def _open_spells(document: Mapping[str, Any]) -> list[tuple[int, int]]:
    """The length and the start of each whole time for which the one rule is open in the coming year."""
    controller = Controller(Policy.from_dict({"max": 1, **document}))
    now_ms = start_ms = 60_000 * (int(time.time()) // 60)
    spells, opened_ms, seen_closed = [], None, False
    for _ in range(_MAX_CHANGES):
        (proposal,) = controller.step(t_ms=now_ms, unix_ms=now_ms, replicas=1).proposals
        if proposal.basis == "open":
            opened_ms = opened_ms or now_ms
        else:
            spells += [(now_ms - opened_ms, opened_ms)] if opened_ms and seen_closed else []
            opened_ms, seen_closed = None, True
        waits = [seconds for name, seconds in proposal.details.items() if name.startswith("seconds") and seconds > 0]
        if not waits or now_ms > start_ms + _YEAR_MS:
            break
        now_ms += int(1000 * min(waits))
    return spells


@note("soft-floor")
def soft_floor(subject: Subject) -> Problems:
    tolerance = subject.setting("up_tolerance")
    counts = [rule["replicas"] for rule in subject.rules("cron")]
    for count in counts + [rule["partitions"] for rule in subject.rules("hpa") if "partitions" in rule]:
        if count <= (count - 1) * (1 + tolerance):
            yield (
                f"KEDA gives the count of {count} to its HPA as a metric, so within the tolerance of {tolerance:.0%} "
                f"a fleet of {count - 1} stays {count - 1}.",
                "Set scaleUp.tolerance to 0, or use a native policy, whose floors and caps are exact.",
            )


@warning("floor-above-max")
def floor_above_max(subject: Subject) -> Problems:
    least, most = subject.policy.min, subject.policy.max
    floors = [("A cron trigger", rule["replicas"]) for rule in subject.rules("cron")]
    for rule in subject.rules("schedule"):
        multiplied = math.ceil(rule.get("multiple", 0) * max(least, 1) * (1 - 1e-9))
        floors.append((f"The schedule from {rule['from']!r}", max(rule.get("min", 0), multiplied)))
    for what, count in floors:
        if count > most:
            yield (
                f"{what} asks for at least {count:,.0f} replicas, but the maximum of {most:,} overrides it.",
                "Raise the maximum, or ask for fewer.",
            )
