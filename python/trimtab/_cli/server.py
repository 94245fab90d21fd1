"""The way that `calibrate`, `scan` and `rightsize` ask a Prometheus server."""

import argparse
from typing import Any

from ..errors import Error


def add_server_options(parser: argparse.ArgumentParser, start: str) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("asking Prometheus")
    group.add_argument("--start", metavar="TIME", help=f"a date, or a time before now (default: {start})")
    group.add_argument("--end", metavar="TIME", help="(default: now)")
    group.add_argument("--step", metavar="DURATION", help="(default: 1m)")
    group.add_argument("--header", action="append", metavar="'NAME: VALUE'", help="sent with each request")
    return group


def _pairs(items: list[str] | None, separator: str, expected: str) -> dict[str, str] | None:
    parts = [item.partition(separator) for item in items or []]
    if not all(name and value for name, _, value in parts):
        raise Error(expected)
    return {name.strip(): value.strip() for name, _, value in parts} or None


def server_options(options: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name) for name in ("start", "end", "step")}
    given["headers"] = _pairs(options.header, ":", "--header: expected 'Name: value'")
    return {name: value for name, value in given.items() if value is not None}


def queries_from(options: argparse.Namespace) -> dict[str, str] | None:
    return _pairs(options.query, "=", "--query: expected NAME=PROMQL, such as 'rate=sum(rate(requests_total[2m]))'")
