"""Finds the times and the series in a table, whatever its layout."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from .._native import Text
from ..errors import Error
from .load_tests import keep_demand
from .numbers import holds_numbers, read_amounts
from .options import DECIMALS, check_bins, check_choice, listed, option
from .table import Column, Table, is_time_name, mostly, plain
from .times import CLOCK, Floats, Times, read_times
from .trace import show_time

EVENT_ADVICE = f"if each row is a request, set {option('kind')} to 'event'"
_MAX_SERIES = 2000
_UNIX_TIME = r"1\d{9}(?:\d{3})*(?:\.\d*)?"
_DATE = r"\d{1,4}[/.-]\d{1,2}[/.-]\d{1,4}(?![\d.]).*|.*\d{4}.*\d:\d\d.*|" + CLOCK


@dataclass
class Samples:
    """The series of a table. A column is parsed only when it is asked for."""

    table: Table
    times: Times | None
    """Milliseconds for each row, or None if the rows are simply in order."""
    calendar: bool
    series: dict[str, Column]
    decimal: str | None
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each series that was split off by label, its labels."""

    def pick(self, wanted: str | Sequence[str], option_name: str) -> list[str]:
        """The series meant by a name, a part of one, `*` for all, or several of these."""
        if not isinstance(wanted, str):
            if not wanted:
                raise Error("expected at least one name", option_name)
            return list(dict.fromkeys(name for one in wanted for name in self.pick(str(one), option_name)))
        return match_names(list(self.series), wanted, option_name)

    def check_extent(self, first: int, last: int, last_ms: int, bin_ms: int) -> None:
        extent = f"the times run from {show_time(first, self.calendar)} to {show_time(last, self.calendar)}"
        check_bins(int(last - first) + last_ms, bin_ms, f"{extent}: remove a stray one, or widen the {option('bin')}")

    def read(self, name: str) -> tuple[pd.Series, str]:
        times, values, unit = self.readings(name)
        return pd.Series(values, times), unit

    def readings(self, name: str) -> tuple[Times, Floats, str]:
        """One series: ascending times or else places, values with NaN where a cell is empty, and its unit."""
        table, column = self.table, self.series[name]
        values, unit = read_amounts(table, column, self.decimal)
        unit = unit or table.units.get(name, "")
        if self.times is None:
            return np.arange(len(values)), values, unit
        times = self.times if column.rows is table.rows else self.times[table.rows.searchsorted(column.rows)]
        if (times[1:] > times[:-1]).all():
            return times, values, unit
        order = times.argsort(kind="stable")
        repeats = np.diff(times[order], prepend=times.min() - 1) == 0
        order = order[~(np.isnan(values[order]) & (repeats | np.roll(repeats, -1)))]
        times, values = times[order], values[order]
        repeats = np.diff(times, prepend=times[:1] - 1) == 0
        if len(clashes := np.flatnonzero(repeats & (values != np.roll(values, 1)))):
            first = clashes[order[clashes].argmin()]
            local = f"; if the clocks went back, name the {option('zone')}" if table.lacks_zone else ""
            raise table.error(
                column.rows[order[first]],
                f"a second value of {name!r} for {show_time(times[first], self.calendar)}; "
                f"keep one row for each time{local}; {EVENT_ADVICE}",
            )
        if repeats.any():
            table.notes.append(f"{repeats.sum()} repeated row(s) of {name!r} counted once")
        return times[~repeats], values[~repeats], unit


def match_names(names: list[str], wanted: str, option_name: str) -> list[str]:
    if wanted in names:
        return [wanted]
    if "*" in wanted:
        pattern = ".*".join(map(re.escape, wanted.split("*")))
        found = [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE | re.DOTALL)]
    else:
        found = [name for name in names if plain(name) == plain(wanted) != ""]
        found = found or [name for name in names if wanted.casefold() in name.casefold()]
        if len(found) > 1:
            raise Error(f"{option(option_name)} {wanted!r} fits several columns: {listed(found)}")
    if not found:
        raise Error(f"{option(option_name)} {wanted!r} is not among the columns: {listed(names)}")
    return found


def find_samples(
    table: Table,
    *,
    time: str | None,
    dayfirst: bool | None,
    zone: str | None,
    decimal: str | None,
    split_by: Sequence[str] = (),
) -> Samples:
    """Text columns tell series apart if times repeat, or if one of them is named in `split_by`."""
    check_choice("decimal", decimal, DECIMALS)
    keep_demand(table)
    if table.parts:
        stacked = {name: table.columns["value"].take(places) for name, places in table.parts.items()}
        filled = {name: replace(column, name=name) for name, column in stacked.items() if holds_numbers(column)}
        if not filled:
            raise Error("the reply holds no numbers; check the query and its time range", code="no-data")
        return Samples(table, *read_times(table, table.columns["time"], dayfirst, zone), filled, decimal)
    time_name, clock, *_ = *_time_columns(table, time), None, None
    if time_name and len(table.rows):
        _drop_filler(table, table.columns[time_name])
    if not len(table.rows):
        raise Error("there are no rows of data", code="no-data")
    if time_name and clock:
        day = table.columns[time_name]
        table.columns[time_name] = replace(day, cells=day.text.joined(table.columns.pop(clock).text))
    times, calendar = read_times(table, table.columns[time_name], dayfirst, zone) if time_name else (None, False)
    if not time_name and table.delimiter and len(table.columns) == 1:
        # Here an empty line is an empty cell.
        (column,), rows = table.columns.values(), np.arange(table.rows[0], table.rows[-1] + 1)
        places = np.full(len(rows), -1)
        places[column.rows - rows[0]] = np.arange(len(column.rows))
        table.columns[column.name] = Column(column.name, column.text.take(places), rows)
    others = {name: column for name, column in table.columns.items() if name != time_name}
    series = {name: column for name, column in others.items() if holds_numbers(column)}
    samples = Samples(table, times, calendar, series, decimal)
    if table.events:
        return samples
    if not series:
        raise Error(f"no column holds numbers to read; the columns are {listed(table.columns)}; {EVENT_ADVICE}")
    table.columns = others  # lets go of the times' text, which is most of a file
    labels = {name: column.text for name, column in others.items() if name not in series}
    if any(plain(name) in split_by for name in labels) or (
        labels and times is not None and not pd.Index(times).is_unique
    ):
        _split(samples, labels)
    return samples


def _time_columns(table: Table, time: str | None) -> list[str]:
    """One column, a date column and a time-of-day column, or none."""
    columns = table.columns
    if time is not None:
        return match_names(list(columns), time, "time")[:1]
    if table.time:
        return [table.time]
    heads = {name: column.head(20) for name, column in columns.items()}
    dated = [name for name, head in heads.items() if mostly(_DATE, head)]
    named = [name for name in columns if is_time_name(name) and (heads[name] or not len(table.rows))]
    typed = [name for name, column in columns.items() if column.kind in "Mm"]
    unix = [name for name, head in heads.items() if head and all(re.fullmatch(_UNIX_TIME, cell) for cell in head)]
    # Beside a request's own time, a column such as `elapsed` is how long it took.
    stamps = [name for name in named if name in unix] or dated or unix[:1] if table.events else []
    found = typed or [name for name in named if name in dated] or stamps or named or dated
    if len(found) == 2 and not typed:
        for day, clock in (found, found[::-1]):
            if any(re.match(CLOCK, cell) for cell in heads[clock]) and ":" not in "".join(heads[day]):
                return [day, clock]
    if len(found) > 1:
        raise Error(f"several columns hold times: {listed(found)}; choose one with {option('time')}")
    if not found and len(columns) > 1:
        found = [name for name in list(columns)[:1] if name in unix and len(set(heads[name])) == len(heads[name])]
    return found


def _drop_filler(table: Table, times: Column) -> None:
    """Drops rows that hold nothing, and a closing row of totals."""
    if times.is_empty().any():
        is_empty = reduce(np.logical_and, (column.is_empty() for column in table.columns.values()))
        table.keep(np.flatnonzero(~np.broadcast_to(is_empty, len(table.rows))))
    last = len(table.rows) - 1
    if last < 0 or re.search(r"\d", table.columns[times.name].cell(last)):
        return
    if any(re.fullmatch(r"(grand )?totals?|sum", plain(column.cell(last))) for column in table.columns.values()):
        table.notes.append(f"the totals in {table.row_word} {table.rows[last]} were left out")
        table.keep(np.arange(last))


def _split(samples: Samples, labels: dict[str, Text]) -> None:
    """Splits a table that has one row for each time and label into one series for each label."""
    groups = {name: text.group(by_shape=False) for name, text in labels.items()}
    shared = {plain(name): cells[0] for name, (_, cells) in groups.items() if len(cells) == 1}
    groups = {name: (codes, cells) for name, (codes, cells) in groups.items() if len(cells) > 1}
    if not groups:
        samples.labels = dict.fromkeys(samples.series, shared)
        return
    keys = np.zeros(1, np.intp)
    for codes, cells in groups.values():
        keys = pd.factorize(keys * len(cells) + codes)[0]
    if keys.max() >= _MAX_SERIES:
        raise Error(f"{listed(groups)} make more than {_MAX_SERIES} series; {EVENT_ADVICE}", code="too-large")
    columns, samples.series = samples.series, {}
    for places in np.split(keys.argsort(kind="stable"), np.bincount(keys).cumsum()[:-1]):
        own = {name: cells[codes[places[0]]] for name, (codes, cells) in groups.items()}
        for column in columns.values():
            name = " ".join(filter(None, (*own.values(), "" if plain(column.name) == "value" else column.name)))
            if name in samples.series:
                raise Error(f"two sets of labels in {listed(groups)} both read as {name!r}")
            samples.series[name] = column.take(places)
            samples.labels[name] = shared | {plain(key): label for key, label in own.items()}
