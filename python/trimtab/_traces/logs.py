"""Files with a line for each record: access logs and JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import pandas as pd

from ..errors import Error
from .table import Table, columns_of

# The common and combined formats, and those of HAProxy and Envoy, which also put the time in brackets.
_REQUEST = re.compile(
    r"\[(\d\d/[A-Za-z]{3}/\d{4}:\d\d:\d\d:\d\d(?:\.\d+)?(?: [+-]\d{4})?|\d{4}-\d\d-\d\dT[\d:.+Z-]+(?=\] \"))\] "
    r'(?:"(?:[^"\\]|\\.)*" \d{3} (\d+|-)(?= |$))?'
)
_MAX_LINE = 16_384
_HEAD_LINES = 20
_MAX_FIELDS = 200
_MAX_DEPTH = 4
# A log that is cut or rotated while it is written has a few broken lines.
_MAX_BROKEN = 0.01


def _lines(text: str) -> Iterator[tuple[int, str]]:
    numbered = enumerate((found[0].strip() for found in re.finditer(r".*\n?", text)), 1)
    return ((number, line) for number, line in numbered if line and not line.startswith("#"))


def parse_lines(text: str, parse: Callable[[str], Any]) -> tuple[dict[int, Any], list[int]]:
    """The records by their lines, and the lines that hold none."""
    parsed = {number: parse(line) for number, line in _lines(text)}
    broken = [number for number, record in parsed.items() if record is None]
    return {number: record for number, record in parsed.items() if record is not None}, broken


def _request(line: str) -> tuple[str, str] | None:
    found = _REQUEST.search(line, 0, _MAX_LINE)
    return (found[1], (found[2] or "").replace("-", "0")) if found else None


def is_access_log(text: str) -> bool:
    head = [line for _, line in islice(_lines(text), _HEAD_LINES)]
    return 2 * sum(bool(_request(line)) and line[0] != "{" for line in head) > len(head)


def read_access_log(text: str) -> Table:
    requests, broken = parse_lines(text, _request)
    columns = columns_of(pd.DataFrame(requests.values(), list(requests), ["time", "bytes"], dtype=object))
    return _without(broken, "a request in an access log", Table(columns, "line", time="time", events=True))


def is_json_lines(text: str) -> bool:
    head = [line for _, line in islice(_lines(text), 3)]
    return len(head) > 1 and sum(json_record(line) is not None for line in head) >= 2 and head[0] != "["


def json_record(line: str) -> Mapping[str, Any] | None:
    try:
        return json.loads(line) if line.startswith("{") else None
    except (ValueError, RecursionError):
        return None


def read_records(records: Mapping[int, Any], broken: list[int], row_word: str) -> Table:
    """Nested fields get dotted names."""
    points = {number: each for number, each in records.items() if each.get("type") == "Point" and "metric" in each}
    if points:
        # These are k6's, and get the columns of its CSV.
        fields = ((each["metric"], each["data"]["time"], each["data"]["value"]) for each in points.values())
        frame = pd.DataFrame(fields, list(points), ["metric_name", "timestamp", "metric_value"])
    else:
        rows = [dict(_fields(record)) for record in records.values()]
        names = list(islice(dict.fromkeys(name for row in rows for name in row), _MAX_FIELDS))
        frame = pd.DataFrame(rows, list(records), names)
    return _without(broken, "a JSON object", Table(columns_of(frame), row_word))


def _fields(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in record.items():
        if not isinstance(value, Mapping | list):
            yield f"{prefix}{key}", value
        elif isinstance(value, Mapping) and prefix.count(".") < _MAX_DEPTH:
            yield from _fields(value, f"{prefix}{key}.")


def _without(broken: list[int], expected: str, table: Table) -> Table:
    if len(broken) > max(1, _MAX_BROKEN * len(table.rows)):
        problem = f"this line and {len(broken) - 1} more are not {expected}; remove them"
        raise Error(problem, code="syntax", line=broken[0])
    if broken:
        table.warnings.append(f"left out {len(broken)} line(s) that are not {expected}, first line {broken[0]}")
    return table
