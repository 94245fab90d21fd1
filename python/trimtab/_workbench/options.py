"""The options of the fleet model, as Python and the command line both take them."""

import math
from collections.abc import Mapping
from difflib import get_close_matches
from numbers import Integral, Real
from reprlib import repr as brief
from typing import Any, NamedTuple

from .._durations import format_ms, to_ms
from ..errors import Error

MAX_TICKS = 10_000_000
_MAX_MS = 30 * 86_400_000
_MAX_REPLICAS = 2**31 - 1
# Figures that differ by less than this are taken to be the same one, rounded.
_ROUNDING = 0.05


class Option(NamedTuple):
    kind: str
    about: str
    # The option without which this one does nothing.
    needs: str = ""
    choices: tuple[str, ...] = ()


OPTIONS = {
    "capacity": Option("number", "the work that one replica serves in a second, at a utilization of 1"),
    "startup": Option("duration", "from requesting a replica until it serves (default: the policy's)"),
    "max_wait": Option("duration", "work that waits longer is lost (default: an auto rule's, or else for ever)"),
    "initial": Option("count", "the replicas at the start (default: what the first tick needs)"),
    "ceiling": Option("number", "the highest utilization, for replicas that burst above their request (default: 1)"),
    "service_time": Option("duration", "how long one unit of work takes, for concurrency and slow requests"),
    "threshold": Option("duration", "a request that takes longer is slow; this turns on the queueing model"),
    "slots": Option("number", "the requests that one replica serves at once (or give the service time)", "threshold"),
    "spread": Option("number", "the deviation of the service time's logarithm (default: 0.5)", "threshold"),
    "routing": Option(
        "choice", "one shared queue, or a replica picked at random (default: shared)", "threshold", ("shared", "random")
    ),
    "crowding": Option("number", "how much longer a request takes in a full fleet, such as 50%", "threshold"),
    "wait_only": Option("flag", "the threshold is on the wait alone, as for a first token", "threshold"),
    "idle_utilization": Option("number", "what a replica's utilization reads when it has no work (default: 0)"),
    "full_utilization": Option("number", "what it reads when the replica serves its capacity (default: 1)"),
    "signals": Option("signals", "what feeds a metric, such as jobs=backlog, cpu=utilization*0.5 or memory=none"),
    "lag": Option("duration", "how old readings are (default: the policy's, or 0)"),
    "averaging": Option("duration", "how long a time readings are an average over (default: the policy's interval)"),
    "outages": Option("spans", "a time in which no metric can be read, such as 20m..30m"),
    "failures": Option("losses", "a time at which ready replicas are lost, and how many, such as 20m=3"),
    "shutdown": Option("duration", "for how long a removed replica is still paid for"),
    "rebalance": Option("duration", "for how long the fleet rebalances after each change"),
    "rebalance_cost": Option("number", "the share of capacity lost meanwhile (default: 1)", "rebalance"),
    "warmup": Option("duration", "for how long a new replica warms once it is ready"),
    "warmup_capacity": Option("number", "the share of its capacity that it has meanwhile (default: 0.5)", "warmup"),
    "warmup_load": Option("number", "the load that it adds meanwhile, in replicas", "warmup"),
    "warm_pool": Option("count", "prepared replicas beside the fleet, unless the policy keeps its own"),
    "warm_start": Option("duration", "from requesting a prepared replica until it serves (default: 0)"),
    "warm_cost": Option("number", "what a prepared replica costs, as a share of a running one (default: 1)"),
    "hot_key": Option("number", "the share of work that only one replica can serve"),
    "shed": Option("flag", "admit only the share of arrivals that each decision allows"),
    "max_throughput": Option("number", "the most work a second that a shared dependency lets through"),
    "tick": Option("duration", "the model's step (default: the longest that fits the interval, bins and delays)"),
}


def flag(name: str) -> str:
    """The option on the command line, where a list is given one item at a time."""
    singular = name.removesuffix("s") if OPTIONS[name].kind in ("signals", "spans", "losses") else name
    return "--" + singular.replace("_", "-")


def spelled(name: str) -> str:
    return f"{name}= ({flag(name)})"


def read_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Checks names and types, and gives durations in milliseconds. Ranges are the core's to check."""
    for name in given:
        if name not in OPTIONS:
            close = get_close_matches(name, OPTIONS, n=1)
            hint = f"did you mean {close[0]}?" if close else f"expected one of {', '.join(OPTIONS)}"
            raise Error(f"unknown option; {hint}", name)
    options = {name: _read(name, value) for name, value in given.items() if value is not None}
    options = {name: value for name, value in options.items() if value is not False}
    if "capacity" not in options:
        raise Error("set capacity= (--capacity), or service= (--service) to what `trimtab calibrate` found")
    if not options["capacity"] > 0:
        raise Error("must be a finite number above 0", "capacity")
    for name in options:
        if (needs := OPTIONS[name].needs) and needs not in options:
            raise Error(f"does nothing without {spelled(needs)}", name)
    if "threshold" in options:
        options |= _slots(options)
    return options


def _slots(options: Mapping[str, Any]) -> dict[str, float]:
    """By Little's law, a full replica's slots are what it serves in a second times how long a request then takes."""
    if not options.get("service_time"):
        if "slots" not in options:
            raise Error(f"needs {spelled('slots')} or {spelled('service_time')}", "threshold")
        return {}
    each, service_s = options["capacity"] * options.get("ceiling", 1), options["service_time"] / 1000
    implied = each * service_s * (1 + options.get("crowding", 0))
    slots = options.get("slots", max(implied, 1.0))
    if "slots" in options and "crowding" not in options and slots > implied * (1 + _ROUNDING) > 0:
        return {"crowding": slots / implied - 1}
    if not math.isclose(slots, implied, rel_tol=_ROUNDING):
        raise Error(
            f"{slots:g} slot(s) at {format_ms(options['service_time'])} a request serve "
            f"{slots / service_s / (1 + options.get('crowding', 0)):.3g} a second, but the capacity is {each:.3g}",
            "service_time",
        )
    return {"slots": slots}


def _read(name: str, value: Any) -> Any:
    kind = OPTIONS[name].kind
    if kind == "duration":
        ms = to_ms(value, name)
        if ms > _MAX_MS:
            raise Error(f"must be at most {format_ms(_MAX_MS)}", name)
        return ms
    if kind == "number":
        return number(value, name)
    if kind == "count":
        return count(value, name)
    if kind in ("choice", "flag"):
        choices: tuple[object, ...] = OPTIONS[name].choices or (True, False)
        if value not in choices:
            raise Error(f"expected {' or '.join(map(str, choices))}, got {brief(value)}", name)
        return choices[choices.index(value)]
    if kind == "signals":
        if not isinstance(value, Mapping):
            raise Error(f"expected a signal for each metric's name, got {brief(value)}", name)
        return dict(value)
    pairs = list(value.items()) if isinstance(value, Mapping) else value
    if not isinstance(pairs, list | tuple) or not all(isinstance(p, list | tuple) and len(p) == 2 for p in pairs):
        example = '[("20m", "30m")]' if kind == "spans" else '[("20m", 3)]'
        raise Error(f"expected pairs such as {example}, got {brief(value)}", name)
    return [(time, other if kind == "spans" else count(other, name)) for time, other in pairs]


def number(value: object, name: str) -> float:
    """A finite number. As text, `60%` is 0.6."""
    read = math.nan
    try:
        if isinstance(value, str):
            text = value.strip()
            read = float(text[:-1].strip() + "e-2" if text.endswith("%") else text)
        elif isinstance(value, Real) and not isinstance(value, bool):
            read = float(value)
    except (ValueError, OverflowError):
        pass
    if not math.isfinite(read):
        raise Error(f"expected a finite number, got {brief(value)}", name)
    return read


def budget(value: object, name: str) -> float:
    if not 0 <= (share := number(value, name)) < 1:
        raise Error("must be a share from 0 to below 1, such as 0.001 or 0.1%", name)
    return share


def count(value: object, name: str) -> int:
    whole = int(value) if isinstance(value, str) and value.strip().isdecimal() and len(value) < 20 else value
    if isinstance(whole, bool) or not isinstance(whole, Integral) or not 0 <= int(whole) <= _MAX_REPLICAS:
        raise Error(f"expected a whole number from 0 to {_MAX_REPLICAS}, got {brief(value)}", name)
    return int(whole)
