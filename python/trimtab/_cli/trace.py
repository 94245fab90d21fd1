"""The command line's way to name a trace. Building a parser imports neither NumPy nor pandas."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from .._traces.options import GAPS, KINDS, SCENARIOS
from ..errors import Error
from .arguments import TABLE_OPTIONS, add_server_options, add_table_arguments, given, server_options

if TYPE_CHECKING:
    from .._traces.trace import Trace

_FILE = ("column", "kind", "gaps", "bin", *TABLE_OPTIONS)
_SERVER = ("query", "start", "end", "step", "header", "column", "kind", "gaps", "zone")
_SCENARIO = ("rate", "duration", "noise", "seed", "bin")


def add_trace_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the options that `trace_from_arguments` reads. The command adds the positional argument itself."""
    group = parser.add_argument_group(
        "reading a trace (CSV, Parquet, an access log, JSON Lines, or JSON from a metrics API)"
    )
    add = group.add_argument
    about = "the series; repeat it or use * to add up. With --kind event, each row's weight"
    add("--column", action="append", metavar="NAME", help=about)
    add("--kind", choices=KINDS, help="work in each row, work per second, a running total, or a row for each request")
    add("--gaps", choices=GAPS, help="what to do with gaps (default: interpolate up to 10%%)")
    add("--bin", metavar="DURATION", help="the time between rows without times, or a new bin width")
    add_table_arguments(group)

    about = "the demand, such as sum(rate(http_requests_total[1m]))"
    add_server_options(parser, None).add_argument("--query", metavar="PROMQL", help=about)
    add = parser.add_argument_group("scenario:NAME as the trace", "Generated: " + ", ".join(SCENARIOS)).add_argument
    add("--rate", type=float, metavar="N", help="base work per second (default: 100)")
    add("--duration", metavar="DURATION", help="(default: the scenario's own)")
    add("--noise", type=float, metavar="SHARE", help="relative deviation (default: 0.05)")
    add("--seed", type=int, metavar="N", help="(default: 0)")


def _only(options: argparse.Namespace, allowed: tuple[str, ...], what: str) -> dict[str, Any]:
    for name in given(options, *_FILE, *_SERVER, *_SCENARIO):
        if name not in allowed:
            raise Error(f"--{name} does not apply to {what}")
    return given(options, *allowed)


def trace_from_arguments(source: str, options: argparse.Namespace) -> Trace:
    """Reads a path, `scenario:NAME`, or a Prometheus server's URL."""
    source = str(source)
    if source.startswith("scenario:"):
        from .._traces.scenarios import scenario

        return scenario(source.removeprefix("scenario:"), **_only(options, _SCENARIO, "a scenario"))
    if source.startswith(("http://", "https://")):
        from .._prometheus.server import read_prometheus

        asked = _only(options, _SERVER, "a Prometheus server") | server_options(options)
        if "query" not in asked or "start" not in asked:
            raise Error("a Prometheus server needs --query and --start, such as --start now-7d")
        asked.pop("header", None)
        return read_prometheus(source, **asked)

    from .._traces.read import read_trace

    return read_trace(source, **_only(options, _FILE, "a file"))
