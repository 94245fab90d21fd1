"""Locust, k6 and JMeter write many things; the demand is one of them."""

from unicodedata import normalize

import pandas as pd

from .numbers import read_numbers
from .table import Table, plain
from .times import read_times

_LOCUST_TOTAL = "Total Request Count"
_COLUMNS = ("Timestamp", "Name", _LOCUST_TOTAL, "metric_name", "metric_value", "elapsed", "label", "SampleCount")


def keep_demand(table: Table) -> None:
    usual = {plain(name): name for name in _COLUMNS}
    frame = table.frame.rename(columns=lambda name: usual.get(plain(name), name))
    names = set(frame.columns if frame.columns.is_unique else ())
    if {"Name", _LOCUST_TOTAL} <= names:
        totals = _is(frame["Name"], "aggregated")
        table.frame = frame[totals] if totals.any() else frame
        table.column = _LOCUST_TOTAL
        table.kinds[table.column] = "counter"
        if "Timestamp" in names and totals.any():
            _steady_clock(table)
    elif {"metric_name", "Timestamp", "metric_value"} <= names:
        if name := next((name for name in ("http_reqs", "iterations") if _is(frame["metric_name"], name).any()), None):
            rows = frame[_is(frame["metric_name"], name)]
            table.frame = pd.DataFrame({"timestamp": rows["Timestamp"], name: rows["metric_value"]})
            table.column, table.events = name, True
    elif {"Timestamp", "elapsed", "label"} <= names:
        table.frame, table.time, table.events = frame, "Timestamp", True
        table.column = "SampleCount" if "SampleCount" in names else None


def _is(cells: pd.Series, word: str) -> pd.Series:
    return cells.isin([cell for cell in cells.unique() if plain(normalize("NFKC", str(cell))) == plain(word)])


def _steady_clock(table: Table) -> None:
    """Locust writes about once a second, by a clock that may repeat a second or step back."""
    frame = table.frame.drop_duplicates(["Timestamp", _LOCUST_TOTAL])
    times = read_times(table, frame["Timestamp"], None, None)[0]
    if (times.diff() < 0).mean() > 0.25:
        # The rows have been sorted some other way.
        totals = read_numbers(table, frame[_LOCUST_TOTAL], None)[0]
        times = times[pd.DataFrame({"time": times, "total": totals}).sort_values(["time", "total"]).index]
    steps = times.diff().fillna(0)
    if (steps.iloc[1:] > 0).all():
        return
    table.notes.append("Locust's clock repeated a second or stepped back; no request was lost")
    times = times.iloc[0] + steps.clip(lower=0).cumsum()
    is_kept = ~times.duplicated(keep="last") & (times > times.iloc[0])
    is_kept.iloc[0] = True
    table.frame = frame.loc[times.index].assign(Timestamp=times / 1000)[is_kept]
