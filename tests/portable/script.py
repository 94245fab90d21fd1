"""What every runner is asked, and how it answers.

A command is a kind and its arguments:

    CONTROLLER policy       starts a controller
    RECOMMENDER settings    starts a vertical recommender
    STEP observation        answers with the decision, each rule's proposal and the explanation
    USAGE sample            answers with the recommendation that follows it
    SNAPSHOT                answers with a snapshot, in hexadecimal
    RESTORE snapshot        carries on from it, on the same clock
    REBOOT now downtime     carries on from its own snapshot, on a new clock

Compiled runners read 64-bit little-endian words: a command's length, its kind, then its arguments. A list is a count
and the items, padded to a word. An optional number is 0 or 1, then the number, but an absent amount is -1. A decision
log could not stand in for this, since it stores every unusable number as -1.

Each answer is text that ends with a NUL. Doubles are given as their bits, and a failure as `refused`.
"""

import math
import struct

from drivers import PHASES

QUIT, CONTROLLER, RECOMMENDER, STEP, USAGE, SNAPSHOT, RESTORE, REBOOT = range(8)

POD_READY, POD_NOT_READY, POD_STARTED, POD_TERMINATING = 1, 2, 4, 8
VERTICAL_KEYS = {"margin": 1, "memory_window": 6, "cpu_half_life": 20, "cpu_round": 23, "memory_half_life": 30}


def encode(commands):
    bodies = (_wholes(kind) + _ARGUMENTS[kind](*arguments) for kind, *arguments in [*commands, (QUIT,)])
    return b"".join(_wholes(len(body) // 8) + body for body in bodies)


def _wholes(*numbers):
    return struct.pack(f"<{len(numbers)}q", *(-1 if number is None else number for number in numbers))


def _reals(*numbers):
    return struct.pack(f"<{len(numbers)}d", *(math.nan if number is None else number for number in numbers))


def _optional(number):
    return _wholes(number is not None, number or 0)


def _list(items, encode_item):
    return _wholes(len(items)) + b"".join(map(encode_item, items))


def _bytes(data):
    return _wholes(len(data)) + data + bytes(-len(data) % 8)


def _reading(reading):
    parts = reading if isinstance(reading, dict) else {"value": reading}
    value, timing = parts.get("per_pod", parts.get("value")), _optional(parts.get("t_ms"))
    timing += _wholes(parts.get("window_ms", 0), isinstance(value, list))
    if isinstance(value, list):
        return timing + _list(value, _reals) + _list(parts.get("requests", []), _reals)
    return timing + _reals(value)


def _pod(pod):
    """Laid out as `trimtab_pod`."""
    flags = {True: POD_READY, False: POD_NOT_READY, None: 0}[pod["ready"]]
    flags |= POD_STARTED * (pod["started_ms"] is not None) | POD_TERMINATING * pod["terminating"]
    return struct.pack("<qqII", pod["started_ms"] or 0, pod["ready_changed_ms"] or 0, PHASES.index(pod["phase"]), flags)


def _observation(seen):
    return (
        _list(seen["metrics"], _reading)
        + _wholes(seen["t_ms"], seen["replicas"], seen.get("ready", seen["replicas"]))
        + _optional(seen.get("status_replicas"))
        + _optional(seen.get("unix_ms"))
        + _reals(seen.get("admitted", 1))
        + (_wholes(1) + _list(seen["pods"], _pod) if "pods" in seen else _wholes(0))
        + _optional(seen.get("held_until_ms"))
        + _wholes(seen.get("held_at"))
    )


_ARGUMENTS = {
    QUIT: bytes,
    CONTROLLER: lambda policy: _bytes(policy.to_bytes()),
    RECOMMENDER: lambda settings: _list(settings, lambda pair: _wholes(VERTICAL_KEYS[pair[0]]) + _reals(pair[1])),
    STEP: _observation,
    USAGE: lambda t_ms, pod, killed_at, usage, requests, limits: _wholes(
        t_ms, pod, killed_at, *usage, *requests, *limits
    ),
    SNAPSHOT: bytes,
    RESTORE: _bytes,
    REBOOT: _wholes,
}
