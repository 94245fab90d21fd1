"""Reads a column of times."""

import re
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._durations import format_ms
from ..errors import Error
from .dates import layout_of
from .numbers import read_numbers
from .options import option
from .table import Column, Table, columns_of, mostly

Floats = NDArray[np.float64]
Times = NDArray[np.int64]

_DAY_MS = 86_400_000
# pandas places no time beyond the year 2262 in a zone.
_MAX_ZONED_MS = 9e12
_NUMBER = r"(?!\d+\.\d+\.\d\d(?:\d\d)?$)[-+]?[\d.,\s]+(?:[eE][-+]?\d+)?"
CLOCK = r"\d+:\d\d(?::\d\d(?:\.\d+)?)?"
_SPREADSHEET_1970, _SPREADSHEET_2119 = 25_569, 80_000
_NAMED_UNITS = {
    "ns|nanos|nanoseconds": 1e-6,
    "us|micros|microseconds": 1e-3,
    "ms|millis|milliseconds": 1,
    "s|secs?|seconds?": 1000,
    "mins?|minutes?": 60_000,
    "h|hours?": 3_600_000,
    "days?": _DAY_MS,
}
# Unix seconds from 1998 to 2096.
_UNIX_SECONDS = (9e8, 4e9)


def read_times(table: Table, column: Column, dayfirst: bool | None, zone: str | None) -> tuple[Times, bool]:
    """Whole milliseconds, and whether they count from 1970 rather than from an arbitrary start."""
    tz, calendar = _zone(zone), True
    why = f"is not a time; correct it, or name another column with {option('time')}"
    table.refuse(column, column.is_empty(), why)
    if column.kind in "Mm":
        ms, calendar = column.cells.as_unit("us").asi8 / 1000, column.kind == "M"
        ms = _since_epoch(table, column, ms, tz) if calendar and column.cells.tz is None else ms
    elif column.kind == "f" or mostly(_NUMBER, column.head(50)):
        ms, calendar = _from_numbers(table, column, tz)
    elif mostly(CLOCK, column.head(50)):
        ms, calendar = _from_clock(table, column), False
    else:
        ms = _from_dates(table, column, dayfirst, tz)
    table.refuse(column, ~((ms > -1e14) & (ms < 1e14)), why)
    return ms.round().astype(np.int64), calendar


def instant_ms(value: Any, field: str, zone: str | None = None) -> int:
    """One date and time, in UTC unless it or `zone` says otherwise."""
    try:
        ms, calendar = read_times(Table({}), columns_of(pd.DataFrame({field: [value]}))[field], None, zone)
    except ValueError:
        calendar = False
    if not calendar:
        _zone(zone)
        raise Error(f"expected a time such as 2024-03-05T14:00Z, got {value!r}", field)
    return int(ms[0])


def _zone(zone: str | None) -> ZoneInfo | None:
    try:
        return None if zone is None else ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise Error(f"expected a name such as Europe/Berlin or UTC, got {zone!r}", "zone") from None


def _offsets(local_ms: Floats, tz: ZoneInfo) -> tuple[Floats, Floats]:
    """How far each time is ahead of UTC, read as summer time and as winter time. NaN if the clocks skip it."""
    # Zones change on a quarter of an hour, so only those need looking up.
    codes, quarters = pd.factorize(np.floor(local_ms / 900_000), use_na_sentinel=False)
    local = pd.to_datetime(np.where(np.abs(quarters) < _MAX_ZONED_MS / 900_000, quarters * 900, np.nan), unit="s")
    zoned = (local.tz_localize(tz, np.full(len(local), is_summer), "NaT") for is_summer in (True, False))
    summer, winter = (np.asarray((local - each.tz_convert(None)).total_seconds() * 1000)[codes] for each in zoned)
    return summer, winter


def _since_epoch(table: Table, column: Column, local_ms: Floats, tz: ZoneInfo | None) -> Floats:
    if tz is None:
        table.lacks_zone = True
        table.notes.append(f"times have no zone and were read as UTC; {option('zone')} names another")
        return local_ms
    offsets, winter = _offsets(local_ms, tz)
    table.refuse(
        column, np.isnan(offsets) & (np.abs(local_ms) < _MAX_ZONED_MS), f"was skipped when clocks in {tz} went forward"
    )
    if len(twice := np.flatnonzero(np.abs(offsets - winter) > 0)):
        # The hour that repeats in autumn is told apart by the order of the rows.
        rows, usual = pd.Series(twice).groupby(local_ms[twice]), np.median(np.unique(local_ms, return_counts=True)[1])
        later = twice[rows.cumcount(ascending=local_ms[0] <= local_ms[-1]) >= usual]
        offsets[later] = winter[later]
    return local_ms - offsets


def _from_numbers(table: Table, column: Column, tz: ZoneInfo | None) -> tuple[Floats, bool]:
    numbers = read_numbers(table, column, None, is_time=True)[0]
    size = np.median(numbers[:: len(numbers) // 1000 + 1])
    digits = next((digits for digits in (8, 10, 12, 14) if 1970 <= size / 10 ** (digits - 4) < 2200), None)
    if digits and (np.floor(numbers) == numbers).all():
        codes, cells = column.shapes
        dates = column.normalized.times(codes, [layout_of(re.sub(r"[.,]0*$", "", cell), True) for cell in cells])
        if np.isnan(dates).mean() <= (0.1 if digits == 8 else 0):
            return _since_epoch(table, column, dates, tz), True
    words = re.findall(r"[a-z]+", column.name.lower())
    # A column named `minute` may hold each minute's Unix time, or a spreadsheet's day numbers.
    first = numbers.min()
    is_unix = any(_UNIX_SECONDS[0] <= first / per and size / per < _UNIX_SECONDS[1] for per in (1, 1e3, 1e6, 1e9))
    for names, unit_ms in () if is_unix else _NAMED_UNITS.items():
        if words and re.fullmatch(names, words[-1]) and (unit_ms < _DAY_MS or size < _SPREADSHEET_1970):
            return numbers * unit_ms, bool(size * unit_ms >= 1e11)
    for threshold, per_ms in ((1e17, 1e6), (1e14, 1e3), (1e11, 1), (1e8, 1e-3)):
        if size >= threshold:
            return numbers / per_ms, True
    if _SPREADSHEET_1970 < size < _SPREADSHEET_2119 and ({"date", "day"} & set(words) or _step(np.sort(numbers)) < 1):
        table.notes.append(f"{column.name!r} was read as a spreadsheet's day numbers")
        days = np.where((numbers >= _SPREADSHEET_1970) & (numbers <= _SPREADSHEET_2119), numbers, np.nan)
        return _since_epoch(table, column, ((days - _SPREADSHEET_1970) * 86_400).round() * 1000, tz), True
    table.notes.append(f"{column.name!r} was read as seconds from the start")
    return numbers * 1000, False


def _step(times: Floats) -> float:
    """The usual step between rows whose times differ, or NaN."""
    return float(pd.Series(times).diff().abs().replace(0, np.nan).median())


def _from_clock(table: Table, column: Column) -> Floats:
    cells, name = column.shapes[1], column.name.lower()
    is_short = column.by_row([cell.count(":") == 1 for cell in cells])
    # Without its colons, 1:02:03 reads as 10203.
    packed = column.normalized.numbers(".") * np.where(is_short, 100, 1)
    packed *= column.by_row([1 if re.fullmatch(CLOCK, cell) else np.nan for cell in cells])
    ms: Floats = (packed // 10_000 * 3600 + packed // 100 % 100 * 60 + packed % 100) * 1000
    is_elapsed = re.search(r"elapsed|duration|offset|since|run ?time", name) or (ms > _DAY_MS).any()
    if is_short.any() and "h:mm" not in name and (is_elapsed or column.cell(0) == "0:00" or "m:ss" in name):
        step_ms = _step(ms)
        # Only a stopwatch adds a field as it goes.
        if "m:ss" in name or not is_short.all() or table.asked_bin_ms == step_ms / 60:
            return np.where(is_short, ms / 60, ms)
        if step_ms > 0 and table.asked_bin_ms != step_ms:
            widths = " or ".join(format_ms(int(width)) for width in (step_ms / 60, step_ms))
            why = f"could be minutes and seconds, or hours and minutes; set {option('bin')} to {widths}"
            table.refuse(column, ms > 0, f"{why}, or add (mm:ss) or (hh:mm) to the column's name")
    return ms + np.nancumsum((-np.diff(ms, prepend=ms[0]) / _DAY_MS).round()) * _DAY_MS


def _from_dates(table: Table, column: Column, dayfirst: bool | None, tz: ZoneInfo | None) -> Floats:
    codes, cells = column.shapes
    layouts = [layout_of(cell, dayfirst is not False) for cell in cells]
    ms, parts = column.normalized.times(codes, layouts), [layout.parts if layout else {} for layout in layouts]
    if dayfirst is None and any("year_last" in each for each in parts):
        swapped = column.normalized.times(codes, [layout_of(cell, False) for cell in cells])
        if (excess := np.isnan(ms).sum() - np.isnan(swapped).sum()) > 0:
            ms = swapped
        elif excess == 0:
            # Nobody writes the month first with dots.
            doubtful = (np.abs(ms - swapped) > 0) & column.by_row([each.get("year_last") != "." for each in parts])
            why = "could have the day or the month first; set dayfirst=True (--dayfirst) or dayfirst=False"
            table.refuse(column, doubtful, f"{why} (--no-dayfirst)")
    is_local = [bool(each) and not each.keys() & {"utc", "sign"} for each in parts]
    named = [local and "abbreviation" in each and not tz for local, each in zip(is_local, parts, strict=True)]
    table.refuse(column, column.by_row(named), f"abbreviates its zone; name it with {option('zone')}")
    if tz and all("utc" in each and "sign" not in each for each in parts) and _repeats_an_hour(ms, tz):
        table.notes.append(f"the times say UTC, but repeat the hour that {tz} does, and were read as its")
        return _since_epoch(table, column, ms, tz)
    if any(is_local):
        local = column.by_row(is_local)
        return np.where(local, _since_epoch(table, column, np.where(local, ms, np.nan), tz), ms)
    return ms


def _repeats_an_hour(ms: Floats, tz: ZoneInfo) -> bool:
    """Some exports put a Z after local times."""
    times, rows = np.unique(ms, return_counts=True)
    is_twice = np.abs(np.subtract(*_offsets(times, tz))) > 0
    return bool(is_twice.any() and not is_twice.all() and (rows[is_twice] == 2 * np.median(rows[~is_twice])).all())
