"""The command line's way to name a trace. Building a parser imports neither NumPy nor pandas."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from ..errors import Error
from .options import DECIMALS, GAPS, KINDS, SCENARIOS

if TYPE_CHECKING:
    from .trace import Trace

TABLE_OPTIONS = ("time", "dayfirst", "zone", "decimal")
_FILE = ("column", "kind", "gaps", "bin", *TABLE_OPTIONS)
_SERVER = ("query", "start", "end", "step", "header", "column", "kind", "gaps", "zone")
_SCENARIO = ("rate", "duration", "noise", "seed", "bin")


def add_table_arguments(group: argparse._ActionsContainer) -> None:
    """The options of every command that reads an export."""
    add = group.add_argument
    add("--time", dest="trace_time", metavar="NAME", help="the column of times")
    add("--dayfirst", dest="trace_dayfirst", action=argparse.BooleanOptionalAction, help="01/02/2024 is in February")
    add("--zone", dest="trace_zone", metavar="ZONE", help="the zone of times that have none (default: UTC)")
    add("--decimal", dest="trace_decimal", choices=DECIMALS, metavar="MARK", help="the decimal mark, . or ,")


def add_trace_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the options that `trace_from_arguments` reads. The command adds the positional argument itself."""
    group = parser.add_argument_group(
        "reading a trace (CSV, Parquet, an access log, JSON Lines, or JSON from a metrics API)"
    )
    add = group.add_argument
    add(
        "--column",
        dest="trace_column",
        action="append",
        metavar="NAME",
        help="the series; repeat it or use * to add up. With --kind event, each row's weight",
    )
    add(
        "--kind",
        dest="trace_kind",
        choices=KINDS,
        help="work in each row, work per second, a running total, or a row for each request",
    )
    add("--gaps", dest="trace_gaps", choices=GAPS, help="what to do with gaps (default: interpolate up to 10%%)")
    add("--bin", dest="trace_bin", metavar="DURATION", help="the time between rows without times, or a new bin width")
    add_table_arguments(group)

    add = parser.add_argument_group("a Prometheus server's URL as the trace").add_argument
    add("--query", dest="trace_query", metavar="PROMQL", help="the demand, such as sum(rate(http_requests_total[1m]))")
    add("--start", dest="trace_start", metavar="TIME", help="a date, or a time such as now-7d")
    add("--end", dest="trace_end", metavar="TIME", help="(default: now)")
    add("--step", dest="trace_step", metavar="DURATION", help="(default: 1m)")
    add("--header", dest="trace_header", action="append", metavar="'NAME: VALUE'", help="sent with each request")

    add = parser.add_argument_group("scenario:NAME as the trace", "Generated: " + ", ".join(SCENARIOS)).add_argument
    add("--rate", dest="trace_rate", type=float, metavar="N", help="base work per second (default: 100)")
    add("--duration", dest="trace_duration", metavar="DURATION", help="(default: the scenario's own)")
    add("--noise", dest="trace_noise", type=float, metavar="SHARE", help="relative deviation (default: 0.05)")
    add("--seed", dest="trace_seed", type=int, metavar="N", help="(default: 0)")


def given_options(namespace: argparse.Namespace, allowed: tuple[str, ...], what: str) -> dict[str, Any]:
    names = dict.fromkeys(_FILE + _SERVER + _SCENARIO)
    given = {name: value for name in names if (value := getattr(namespace, f"trace_{name}", None)) is not None}
    for name in given:
        if name not in allowed:
            raise Error(f"--{name} does not apply to {what}")
    return given


def trace_from_arguments(source: str, namespace: argparse.Namespace) -> Trace:
    """Reads a path, `scenario:NAME`, or a Prometheus server's URL."""
    source = str(source)
    if source.startswith("scenario:"):
        from .scenarios import scenario

        return scenario(source.removeprefix("scenario:"), **given_options(namespace, _SCENARIO, "a scenario"))
    if source.startswith(("http://", "https://")):
        from .prometheus import read_prometheus

        options = given_options(namespace, _SERVER, "a Prometheus server")
        if "query" not in options or "start" not in options:
            raise Error("a Prometheus server needs --query and --start, such as --start now-7d")
        headers = [header.partition(":") for header in options.pop("header", [])]
        if not all(colon for _, colon, _ in headers):
            raise Error("expected 'Name: value'", "--header")
        return read_prometheus(source, headers={name.strip(): value.strip() for name, _, value in headers}, **options)
    from .read import read_trace

    return read_trace(source, **given_options(namespace, _FILE, "a file"))
