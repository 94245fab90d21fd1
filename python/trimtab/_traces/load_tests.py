"""Locust, k6 and JMeter write many things; the demand is one of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .numbers import read_numbers
from .table import Column, Table, plain
from .times import read_times


def keep_demand(table: Table) -> None:
    names = {plain(name): name for name in table.columns}
    if len(names) < len(table.columns):
        return
    if {"name", "total request count"} <= names.keys():
        table.column = total = names["total request count"]
        table.kinds[total] = "counter"
        if len(totals := _places(table.columns[names["name"]], "aggregated")):
            table.keep(totals)
            if "timestamp" in names:
                _steady_clock(table, table.columns[names["timestamp"]], table.columns[total])
    elif {"metric name", "timestamp", "metric value"} <= names.keys():
        metric, time, value = (table.columns[names[name]] for name in ("metric name", "timestamp", "metric value"))
        for name in ("http_reqs", "iterations"):
            if len(places := _places(metric, name)):
                table.columns = {time.name: time.take(places), name: replace(value.take(places), name=name)}
                table.column, table.events = name, True
                break
    elif {"timestamp", "elapsed", "label"} <= names.keys():
        table.time, table.events, table.column = names["timestamp"], True, names.get("samplecount")


def _places(column: Column, word: str) -> NDArray[np.intp]:
    codes, cells = column.normalized.group(by_shape=False)
    return np.flatnonzero(np.array([plain(cell) == plain(word) for cell in cells], bool)[codes])


def _steady_clock(table: Table, time: Column, total: Column) -> None:
    """Locust writes about once a second, by a clock that may repeat a second or step back."""
    rows = pd.DataFrame({"time": read_times(table, time, None, None)[0], "total": read_numbers(table, total, None)[0]})
    rows = rows.drop_duplicates()
    if (rows["time"].diff() < 0).mean() > 0.25:
        # The rows have been sorted some other way.
        rows = rows.sort_values(["time", "total"])
    steps = rows["time"].diff().fillna(0)
    if (steps.iloc[1:] > 0).all():
        return
    table.notes.append("Locust's clock repeated a second or stepped back; no request was lost")
    times = rows["time"].iloc[0] + steps.clip(lower=0).cumsum()
    is_kept = ~times.duplicated(keep="last") & (times > times.iloc[0])
    is_kept.iloc[0] = True
    times = times[is_kept].sort_index()
    table.keep(times.index.to_numpy())
    table.columns[time.name].cells = times.to_numpy() / 1000
