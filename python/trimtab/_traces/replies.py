"""The JSON that Prometheus, CloudWatch and Datadog answer with, and plain JSON records."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import Error
from .logs import is_json_lines, json_record, parse_lines, read_records
from .options import listed
from .table import Table, columns_of, unique_names
from .unread import refuse_unread_json

_STATISTICS = ("Sum", "SampleCount", "Average", "Maximum", "Minimum")
# Pairs of a time and a value.
Points = list[Any]


def read_json(text: str) -> Table:
    try:
        document = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        if not is_json_lines(text):
            raise Error(f"cannot be read as JSON: {error}", code="syntax") from None
        return _read(*parse_lines(text, json_record), "line")
    return read_reply(document)


def is_reply(document: Mapping[str, Any]) -> bool:
    """As against a mapping of columns."""
    has_keys = {"Datapoints", "MetricDataResults", "resultType"} & set(document)
    return bool(has_keys) or isinstance(document.get("status"), str) or isinstance(document.get("data"), Mapping)


def read_reply(document: Any) -> Table:
    if isinstance(document, list) and not (document and all(isinstance(each, Mapping) for each in document)):
        return Table(columns_of(pd.DataFrame(document, index=range(1, len(document) + 1))))
    return _read(dict(enumerate(document, 1)) if isinstance(document, list) else {0: document}, [], "row")


def _read(records: dict[int, Any], broken: list[int], row_word: str) -> Table:
    """A whole document is the one record numbered 0."""
    first = next(iter(records.values()))
    refuse_unread_json(first)
    try:
        if "metric" in first and {"values", "histograms"} & set(first) and not broken:
            return stacked_table(_matrix(list(records.values())), [])
        if 0 not in records:
            return read_records(records, broken, row_word)
        if "Datapoints" in first:
            return _metric_statistics(first)
        if "MetricDataResults" in first:
            return _metric_data(first)
        if {"series", "res_type", "errors"} & set(first) or "attributes" in (first.get("data") or ()):
            return _datadog(first)
        if {"status", "data", "resultType", "result"} & set(first):
            return stacked_table(prometheus_series(first), prometheus_notes(first))
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        raise Error(f"the reply is incomplete or malformed ({type(error).__name__}: {error})") from None
    raise Error(
        "expected a Prometheus query_range reply, a CloudWatch get-metric-statistics or get-metric-data reply, a "
        f"Datadog query's reply, or records in a list or on lines; the keys here are {listed(first) or 'none'}",
        code="unsupported",
    )


def prometheus_notes(reply: Any) -> list[str]:
    notes = [f"Prometheus warned: {warning}" for warning in reply.get("warnings") or []]
    notes += [f"Prometheus remarked: {info}" for info in reply.get("infos") or []]
    return notes + ["the server marked its answer as partial, so demand may be too low"] * bool(reply.get("isPartial"))


def prometheus_series(reply: Any) -> list[tuple[str, Points]]:
    if reply.get("status", "success") != "success":
        raise Error(f"Prometheus answered with an error: {reply.get('error', reply['status'])}", code="server")
    data = reply.get("data", reply)
    if data.get("resultType", "matrix") != "matrix":
        raise Error(f"the result is a {data['resultType']}, not a range; ask /api/v1/query_range")
    return _matrix(data["result"])


def _matrix(result: Any) -> list[tuple[str, Points]]:
    found = []
    for series in result:
        labels = dict(series.get("metric", {}))
        name = labels.pop("__name__", "")
        if labels:
            name += "{" + ", ".join(f'{key}="{value}"' for key, value in sorted(labels.items())) + "}"
        if series.get("histograms"):
            what = "mixes plain values and native histograms" if series.get("values") else "is a native histogram"
            raise Error(f"the result {what}; wrap the query in histogram_count() to count a histogram's requests")
        # VictoriaMetrics' export gives the times apart.
        pairs = zip(series["timestamps"], series["values"], strict=True) if "timestamps" in series else series["values"]
        found.append((name or "value", list(pairs)))
    return found


def stacked_table(series: list[tuple[str, Points]], notes: list[str], edges: Sequence[float] = ()) -> Table:
    """The series stand one below another, since side by side those of short-lived pods would be mostly empty.

    Times in `edges` get empty rows, so that a series which falls short of them is reported.
    """
    if not any(points for _, points in series):
        raise Error("the reply holds no data; check the query and its time range", code="no-data")
    if odd := [pair for _, points in series for pair in points if len(pair) != 2]:
        raise Error(f"expected a time and a value, got {odd[0]!r}")
    times = [time for _, points in series for time, _ in points] + list(edges)
    values = np.array([value for _, points in series for _, value in points] + [None] * len(edges), dtype=float)
    frame = pd.DataFrame({"time": times, "value": values}, index=range(1, len(times) + 1))
    ends = np.cumsum([0, *(len(points) for _, points in series)]).tolist()
    parts = dict(zip(unique_names([name for name, _ in series]), map(np.arange, ends, ends[1:]), strict=True))
    return Table(columns_of(frame), row_word="point", time="time", parts=parts, notes=notes)


def _datadog(reply: Any) -> Table:
    """The first version of its API gives each series its points, and the second gives times and values apart."""
    if reply.get("status") == "error" or reply.get("errors"):
        raise Error(f"Datadog answered with an error: {reply.get('error') or reply.get('errors')}", code="server")
    if "series" in reply:
        queries = [each.get("expression") or reply.get("query", "") for each in reply["series"]]
        series = [
            (f"{each.get('metric', '')}{{{each.get('scope', '*')}}}", each["pointlist"]) for each in reply["series"]
        ]
    else:
        found, queries = reply["data"]["attributes"], []
        series = [
            (
                f"query{each.get('query_index', 0)}{{{','.join(each.get('group_tags') or '*')}}}",
                zip(found["times"], values, strict=True),
            )
            for each, values in zip(found["series"], found["values"], strict=True)
        ]
    table = stacked_table([(name, list(pairs)) for name, pairs in series], [])
    for name, query in zip(table.parts, queries, strict=False):
        if form := re.fullmatch(r"sum:[^{}]*\{[^{}]*\}(?: by \{[^{}]*\})?\.as_(rate|count)\(\)", query):
            table.kinds[name] = form[1]
    return table


def _metric_statistics(reply: Any) -> Table:
    points = [{**point, **point.get("ExtendedStatistics", {})} for point in reply["Datapoints"]]
    keys = dict.fromkeys(key for point in points for key in point)
    statistics = [key for key in keys if key in _STATISTICS or re.fullmatch(r"p[\d.]+", key)]
    names = [f"{reply.get('Label', '')} {statistic}".strip() for statistic in statistics]
    series = [[(point["Timestamp"], point.get(statistic)) for point in points] for statistic in statistics]
    table = stacked_table(list(zip(names, series, strict=True)), [])
    unit = str(points[0].get("Unit", "None"))
    for statistic, name in zip(statistics, names, strict=True):
        if statistic == "SampleCount" or (statistic == "Sum" and unit == "Count"):
            table.kinds[name] = "count"
        elif statistic != "Sum" and unit.endswith("/Second"):
            table.kinds[name] = "rate"
        else:
            table.kinds[name] = "unknown"  # the Average of RequestCount is 1, whatever its name suggests
            table.units[name] = "%" if unit == "Percent" else unit
        if statistic == "Sum" and unit == "Count":
            table.column = name
    return table


def _metric_data(reply: Any) -> Table:
    # The AWS CLI joins pages, so one query can come in several parts.
    parts: dict[tuple[str, str], Points] = {}
    status = {}
    for result in reply["MetricDataResults"]:
        key = (result.get("Id", ""), result.get("Label") or result["Id"])
        if len(result["Timestamps"]) != len(result["Values"]):
            raise Error(f"{key[1]!r} has unequal numbers of Timestamps and Values")
        parts.setdefault(key, []).extend(zip(result["Timestamps"], result["Values"], strict=True))
        status[key] = result.get("StatusCode", "Complete")
    notes = [f"CloudWatch marked {label!r} as {code}" for (_, label), code in status.items() if code != "Complete"]
    if reply.get("NextToken"):
        notes.append("the reply has a NextToken, so it is one page of a longer result")
    return stacked_table([(label, pairs) for (_, label), pairs in parts.items()], notes)
