"""Finds the times and the series in a table, whatever its layout."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .load_tests import keep_demand
from .numbers import holds_numbers, read_numbers
from .options import DECIMALS, check_choice, listed, option
from .table import Table, is_time_name, plain, text_of
from .times import CLOCK, read_times
from .trace import show_time

EVENT_ADVICE = f"if each row is a request, set {option('kind')} to 'event'"
_MOST_SERIES = 2000
_UNIX_TIME = r"1\d{9}(?:\d{3})*(?:\.\d*)?"
_DATE = r"\d{1,4}[/.-]\d{1,2}[/.-]\d{1,4}(?![\d.]).*|.*\d{4}.*\d:\d\d.*|" + CLOCK


@dataclass
class Samples:
    """The series of a table. A column is parsed only when it is asked for."""

    table: Table
    times: pd.Series | None
    """Milliseconds for each row, or None if the rows are simply in order."""
    calendar: bool
    series: dict[str, pd.Series]
    decimal: str | None
    labels: dict[str, dict[str, str]]
    """For each series that was split off by label, its labels."""

    def pick(self, wanted: str | Sequence[str], option_name: str) -> list[str]:
        """The series meant by a name, a part of one, `*` for all, or several of these."""
        if not isinstance(wanted, str):
            if not wanted:
                raise ValueError(f"{option_name}: expected at least one name")
            return list(dict.fromkeys(name for one in wanted for name in self.pick(str(one), option_name)))
        return match_names(list(self.series), wanted, option_name)

    def read(self, name: str) -> tuple[pd.Series, str]:
        """One series by ascending time, NaN where a cell is empty, and its unit."""
        cells = self.series[name]
        values, unit = read_numbers(self.table, cells, self.decimal)
        self.table.refuse(cells, (values < 0) | np.isinf(values), "is negative or infinite; correct or empty the cell")
        unit = unit or self.table.units.get(name, "")
        if self.times is None:
            return values.set_axis(range(len(values))), unit
        part = self.table.parts.get(name)
        times = self.times.iloc[part] if part else self.times[values.index]
        if (np.diff(times.to_numpy()) > 0).all():
            return pd.Series(values.to_numpy(), pd.Index(times.to_numpy(), name="time"), name="value"), unit
        rows = pd.DataFrame({"time": times, "value": values})
        rows = rows[rows["value"].notna() | ~rows["time"].duplicated(keep=False)]
        distinct = rows.drop_duplicates()
        if (clash := distinct["time"].duplicated()).any():
            row = clash.index[clash][0]
            local = f"; if the clocks went back, name the {option('zone')}" if self.table.lacks_zone else ""
            raise ValueError(
                f"{self.table.row_word} {row}: a second value of {name!r} for "
                f"{show_time(rows['time'][row], self.calendar)}; keep one row for each time{local}; {EVENT_ADVICE}"
            )
        if len(distinct) < len(rows):
            self.table.notes.append(f"{len(rows) - len(distinct)} repeated row(s) of {name!r} counted once")
        return distinct.set_index("time")["value"].sort_index(), unit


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
            raise ValueError(f"{option(option_name)} {wanted!r} fits several columns: {listed(found)}")
    if not found:
        raise ValueError(f"{option(option_name)} {wanted!r} is not among the columns: {listed(names)}")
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
    frame = table.frame
    if table.parts:
        stacked = {name: frame["value"].iloc[rows].rename(name) for name, rows in table.parts.items()}
        filled = {name: cells for name, cells in stacked.items() if not np.isnan(cells.to_numpy()).all()}
        if not filled:
            raise ValueError("the reply holds no numbers; check the query and its time range")
        return Samples(table, *read_times(table, frame["time"], dayfirst, zone), filled, decimal, {})
    time_names = _time_columns(table, time)
    others = [name for name in frame.columns if name not in time_names]
    times, calendar = None, False
    if time_names and len(frame):
        cells = frame[time_names[0]]
        if len(time_names) == 2:
            cells = (
                (cells.astype(str) + " " + frame[time_names[1]].astype(str)).where(cells.notna()).rename(time_names[0])
            )
        frame = _without_filler(table, cells)
        if len(frame):
            times, calendar = read_times(table, cells[frame.index], dayfirst, zone)
    elif table.delimiter and len(frame) and frame.shape[1] == 1:
        frame = frame.reindex(range(frame.index[0], frame.index[-1] + 1))  # here an empty line is an empty cell
    if frame.empty:
        raise ValueError("there are no rows of data")
    series = {name: frame[name] for name in others if holds_numbers(frame[name])}
    if table.events:
        return Samples(table, times, calendar, series, decimal, {})
    if not series:
        raise ValueError(f"no column holds numbers to read; the columns are {listed(frame.columns)}; {EVENT_ADVICE}")
    labels = [name for name in others if name not in series]
    samples = Samples(table, times, calendar, series, decimal, {})
    if (times is not None and times.duplicated().any()) or any(plain(name) in split_by for name in labels):
        _split(samples, frame[labels])
    return samples


def _time_columns(table: Table, time: str | None) -> list[str]:
    """One column, a date column and a time-of-day column, or none."""
    frame = table.frame
    if time is not None:
        return match_names(list(frame.columns), time, "time")[:1]
    if table.time:
        return [table.time]
    heads = {name: text_of(frame[name].head(20)) for name in frame.columns}
    dated = [name for name, head in heads.items() if len(head) and head.str.fullmatch(_DATE).mean() > 0.5]
    named = [name for name in frame.columns if is_time_name(name) and (len(heads[name]) or frame.empty)]
    typed = [name for name in frame.columns if frame[name].dtype.kind in "Mm"]
    unix = [name for name, head in heads.items() if len(head) and head.str.fullmatch(_UNIX_TIME).all()]
    # Beside a request's own time, a column such as `elapsed` is how long it took.
    stamps = [name for name in named if name in unix] or dated or unix[:1] if table.events else []
    found = typed or [name for name in named if name in dated] or stamps or named or dated
    if len(found) == 2 and not typed:
        day, clock = sorted(found, key=lambda name: bool(heads[name].str.match(CLOCK).any()))
        if heads[clock].str.match(CLOCK).any() and not heads[day].str.contains(":").any():
            return [day, clock]
    if len(found) > 1:
        raise ValueError(f"several columns hold times: {listed(found)}; choose one with {option('time')}")
    if not found and frame.shape[1] > 1:
        return [name for name in frame.columns[:1] if name in unix and heads[name].is_unique]
    return found


def _without_filler(table: Table, times: pd.Series) -> pd.DataFrame:
    """Drops rows that hold nothing, and a closing row of totals."""
    frame = table.frame
    untimed = frame.drop(text_of(times).index if times.dtype.kind == "O" else times.dropna().index)
    used = {row for name in untimed.columns for row in text_of(untimed[name]).index}
    frame = frame.drop([row for row in untimed.index if row not in used])
    if frame.empty or re.search(r"\d", str(times[frame.index[-1]])):
        return frame
    if any(re.fullmatch(r"(grand )?totals?|sum", plain(str(cell))) for cell in frame.iloc[-1]):
        table.notes.append(f"the totals in {table.row_word} {frame.index[-1]} were left out")
        return frame.iloc[:-1]
    return frame


def _split(samples: Samples, labels: pd.DataFrame) -> None:
    """Splits a table that has one row for each time and label into one series for each label."""
    labels = labels.assign(**{name: labels[name].astype("string").fillna("").str.strip() for name in labels.columns})
    varies = labels.nunique() > 1
    shared = {plain(str(name)): str(cell) for name, cell in labels.loc[:, ~varies].iloc[0].items()}
    labels = labels.loc[:, varies]
    if labels.shape[1] == 0:
        samples.labels = dict.fromkeys(samples.series, shared)
        return
    groups = labels.groupby(list(labels.columns), sort=False)
    if groups.ngroups > _MOST_SERIES:
        raise ValueError(f"{listed(labels.columns)} make more than {_MOST_SERIES} series; {EVENT_ADVICE}")
    columns, samples.series = samples.series, {}
    for key, rows in groups:
        for column, cells in columns.items():
            name = " ".join(filter(None, (*map(str, key), "" if plain(column) == "value" else column)))
            if name in samples.series:
                raise ValueError(f"two sets of labels in {listed(labels.columns)} both read as {name!r}")
            samples.series[name] = cells.loc[rows.index]
            samples.labels[name] = shared | dict(zip(map(plain, labels.columns), map(str, key), strict=True))
