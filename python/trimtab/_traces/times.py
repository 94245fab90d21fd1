"""Reads a column of times."""

import re
import warnings
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from .._durations import format_ms
from .numbers import read_numbers
from .options import option
from .table import Table, text_of

_EPOCH = pd.Timestamp(np.datetime64(0, "ms"), tz="UTC")
_MS = pd.Timedelta(np.timedelta64(1, "ms"))
_DAY_MS = 86_400_000
_YEAR_LAST = r"^(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?(\d{4}|\d\d)\b,?"
_OFFSET = r":\d\d(?:[.,]\d+)?\s*(?:[AaPp][Mm]\s*)?(?:[Zz]|[+-]\d\d?(?::?\d\d)?)$"
_ZONE_NAME = r"\s(?![AP]M$)[A-Z]{2,5}$"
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
# Those of access logs, Kibana and JavaScript, each much faster to parse than a format that is not known.
_FORMATS = ("%d/%b/%Y:%H:%M:%S %z", "%d/%b/%Y:%H:%M:%S.%f", "%b %d, %Y %H:%M:%S.%f", "%a %b %d %Y %H:%M:%S%z")


def read_times(table: Table, cells: pd.Series, dayfirst: bool | None, zone: str | None) -> tuple[pd.Series, bool]:
    """Whole milliseconds, and whether they count from 1970 rather than from an arbitrary start."""
    tz = _zone(zone)
    calendar = True
    if cells.dtype.kind == "m":
        ms, calendar = pd.to_timedelta(cells) / _MS, False
    elif cells.dtype.kind == "M":
        ms = _since_epoch(table, cells, tz)
    elif cells.dtype.kind in "iuf" or _mostly(cells, r"[-+]?[\d.,\s]+(?:[eE][-+]?\d+)?", r"\d+\.\d+\.\d\d(?:\d\d)?"):
        ms, calendar = _from_numbers(table, cells, tz)
    elif _mostly(cells, CLOCK):
        ms, calendar = _from_clock(table, text_of(cells)), False
    else:
        ms = _from_text(table, text_of(cells), dayfirst, tz)
    ms = ms.reindex(cells.index).astype(float)
    table.refuse(cells, ~(ms.abs() < 1e14), f"is not a time; correct it, or name another column with {option('time')}")
    return ms.round().astype(np.int64), calendar


def instant_ms(value: Any, field: str, zone: str | None = None) -> int:
    """One date and time, in UTC unless it or `zone` says otherwise."""
    try:
        ms, calendar = read_times(Table(pd.DataFrame()), pd.Series([value], name=field), None, zone)
    except ValueError:
        calendar = False
    if not calendar:
        _zone(zone)
        raise ValueError(f"{field}: expected a time such as 2024-03-05T14:00Z, got {value!r}")
    return int(ms.iloc[0])


def _mostly(cells: pd.Series, pattern: str, unless: str = "") -> bool:
    head = text_of(cells.head(50))
    return bool((head.str.fullmatch(pattern) & ~head.str.fullmatch(unless)).sum() * 2 > len(head))


def _zone(zone: str | None) -> ZoneInfo | None:
    try:
        return None if zone is None else ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"zone: expected a name such as Europe/Berlin or UTC, got {zone!r}") from None


def _since_epoch(table: Table, times: pd.Series, tz: ZoneInfo | None) -> pd.Series:
    if times.dt.tz is None and tz is None:
        table.lacks_zone = True
        table.notes.append(f"times have no zone and were read as UTC; {option('zone')} names another")
        times = times.dt.tz_localize("UTC")
    elif times.dt.tz is None:
        # The hour that repeats in autumn is told apart by the order of the rows.
        newest_first = times.iloc[0] > times.iloc[-1]
        other_rows = times.groupby(times).transform("size") > (usual := times.value_counts().median())
        summer = (times.groupby(times).cumcount(ascending=not newest_first) < usual) | ~other_rows
        local = times.dt.tz_localize(tz, ambiguous=summer.to_numpy(), nonexistent="NaT")
        table.refuse(times, local.isna() & times.notna(), f"was skipped when clocks in {tz} went forward")
        times = local
    return (times - _EPOCH) / _MS


def _from_numbers(table: Table, cells: pd.Series, tz: ZoneInfo | None) -> tuple[pd.Series, bool]:
    numbers = read_numbers(table, cells, None, is_time=True)[0]
    size = numbers.median()
    for scale, digits in ((1e4, "%Y%m%d"), (1e6, "%Y%m%d%H"), (1e8, "%Y%m%d%H%M"), (1e10, "%Y%m%d%H%M%S")):
        if 1970 <= size / scale < 2200 and (numbers.dropna() % 1 == 0).all():
            dates = pd.to_datetime(numbers.map("{:.0f}".format), format=digits, errors="coerce")
            if dates.notna().all() or (scale == 1e4 and dates.notna().mean() > 0.9):
                return _since_epoch(table, dates, tz), True
    words = re.findall(r"[a-z]+", str(cells.name).lower())
    # A column named `minute` may hold each minute's Unix time, or a spreadsheet's day numbers.
    is_unix = any(
        _UNIX_SECONDS[0] <= numbers.min() / per and size / per < _UNIX_SECONDS[1] for per in (1, 1e3, 1e6, 1e9)
    )
    for names, unit_ms in () if is_unix else _NAMED_UNITS.items():
        if words and re.fullmatch(names, words[-1]) and (unit_ms < _DAY_MS or size < _SPREADSHEET_1970):
            return numbers * unit_ms, bool(size * unit_ms >= 1e11)
    for least, per_ms in ((1e17, 1e6), (1e14, 1e3), (1e11, 1), (1e8, 1e-3)):
        if size >= least:
            return numbers / per_ms, True
    step = numbers.drop_duplicates().sort_values().diff().median()
    if _SPREADSHEET_1970 < size < _SPREADSHEET_2119 and (step < 1 or {"date", "day"} & set(words)):
        table.notes.append(f"{cells.name!r} was read as a spreadsheet's day numbers")
        seconds = (
            ((numbers - _SPREADSHEET_1970) * 86_400)
            .round()
            .where(numbers.between(_SPREADSHEET_1970, _SPREADSHEET_2119))
        )
        return _since_epoch(table, pd.to_datetime(seconds, unit="s"), tz), True
    table.notes.append(f"{cells.name!r} was read as seconds from the start")
    return numbers * 1000, False


def _from_clock(table: Table, text: pd.Series) -> pd.Series:
    text = text[text.str.fullmatch(CLOCK)]
    is_short = text.str.count(":") == 1
    ms = pd.to_timedelta(text.mask(is_short, text + ":00"), errors="coerce") / _MS
    name = str(text.name).lower()
    is_elapsed = (
        re.search(r"elapsed|duration|offset|since|run ?time", name) or ms.max() > _DAY_MS or text.iloc[0] == "0:00"
    )
    if is_short.any() and not re.search(r"h:mm", name) and (is_elapsed or "m:ss" in name):
        step_ms = ms.diff().abs().replace(0, np.nan).median()
        # Only a stopwatch adds a field as it goes.
        if "m:ss" in name or not is_short.all() or table.asked_bin_ms == step_ms / 60:
            return ms.mask(is_short, ms / 60)
        if step_ms > 0 and table.asked_bin_ms != step_ms:
            widths = " or ".join(format_ms(int(width)) for width in (step_ms / 60, step_ms))
            why = f"could be minutes and seconds, or hours and minutes; set {option('bin')} to {widths}"
            table.refuse(text, is_short & (ms > 0), f"{why}, or add (mm:ss) or (hh:mm) to the column's name")
    midnights = (-ms.diff() / _DAY_MS).round().fillna(0).cumsum()
    return ms + midnights * _DAY_MS


def _from_text(table: Table, text: pd.Series, dayfirst: bool | None, tz: ZoneInfo | None) -> pd.Series:
    if text.str.contains("[(@,\u202f]| at ").any():
        # JavaScript names the zone after its offset, Kibana puts @ before the time, and loggers a comma in it.
        text = text.str.replace(r"(?<=[+-]\d{4}) \([^()]*\)$", "", regex=True)
        text = text.str.replace(" @ | at |\u202f", " ", regex=True).str.replace(
            r"(?<=:\d\d:\d\d),(?=\d)", ".", regex=True
        )
    if text.str.contains(r"UTC|GMT").any():
        text = text.str.replace(r"\s*(?:UTC|GMT)([+-])|( [+-]\d{4}) UTC$", r"\1\2", regex=True)
        text = text.str.replace(r"\s*(?:UTC|GMT)$", "Z", regex=True)
    named = text.str.contains(_ZONE_NAME)
    if named.any():
        table.refuse(text, named & (tz is None), f"abbreviates its zone; name it with {option('zone')}")
        text = text.str.replace(_ZONE_NAME, "", regex=True)
    if text.str.match(_YEAR_LAST).any():
        text = _year_first(table, text, dayfirst)
    zoned = text.str.contains(_OFFSET)
    times = _parse(text)
    if tz and text.str.endswith("Z").all() and _repeats_an_hour(times.dt.tz_localize(None), tz):
        table.notes.append(f"the times say UTC, but repeat the hour that {tz} does, and were read as its")
        return _since_epoch(table, times.dt.tz_localize(None), tz)
    if not zoned.all():
        local = _since_epoch(table, times[~zoned].dt.tz_localize(None), tz)
        return pd.concat([local, (times[zoned] - _EPOCH) / _MS]) if zoned.any() else local
    return (times - _EPOCH) / _MS


def _repeats_an_hour(times: pd.Series, tz: ZoneInfo) -> bool:
    """Some exports put a Z after local times."""
    rows = times.value_counts()
    local = pd.DatetimeIndex(rows.index).tz_localize(tz, ambiguous="NaT", nonexistent="shift_forward")
    is_twice = np.asarray(local.isna())
    return bool(is_twice.any() and not is_twice.all() and (rows[is_twice] == 2 * rows[~is_twice].median()).all())


def _year_first(table: Table, text: pd.Series, dayfirst: bool | None) -> pd.Series:
    parts = text.str.extract(_YEAR_LAST + "(.*)").dropna()
    first, second = parts[0].astype(int), parts[1].astype(int)
    if dayfirst is None:
        if (first > 12).any() or (second > 12).any():
            dayfirst = bool((first > 12).sum() >= (second > 12).sum())
        else:
            dayfirst = True  # nobody writes the month first with dots
            table.refuse(
                text,
                (first != second) & ~text[parts.index].str.match(r"\d+\."),
                "could have the day or the month first; "
                "set dayfirst=True (--dayfirst) or dayfirst=False (--no-dayfirst)",
            )
    day, month = (parts[0], parts[1]) if dayfirst else (parts[1], parts[0])
    century = parts[2].map(lambda year: "" if len(year) == 4 else "19" if year >= "70" else "20")
    dates = century + parts[2] + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3]
    return text.mask(text.index.isin(dates.index), dates.where(month.astype(int) <= 12, ""))


def _parse(text: pd.Series) -> pd.Series:
    """As UTC, with NaT for what is no date. ISO 8601 goes first because it is much faster."""
    times = pd.to_datetime(
        text.where(text.str.match(r"\d{4}\D?\d\d?\D?\d")), format="ISO8601", utc=True, errors="coerce"
    )
    rest = text[times.isna()]
    rest = rest[
        rest.str.contains(r"\d{4}\D+\d|\d\D+\d{4}|[A-Za-z]{3}-\d\d\b") & ~rest.str.match(r"\d{4}-(?:1[3-9]|[2-9]\d)")
    ]
    if rest.empty:
        return times
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for layout in (*_FORMATS, "mixed"):
            if (
                layout == "mixed"
                or pd.to_datetime(rest.head(1), format=layout, utc=True, errors="coerce").notna().all()
            ):
                others = pd.to_datetime(rest, format=layout, utc=True, errors="coerce")
                if others.notna().all():
                    break
    return pd.concat([times.drop(rest.index).dt.as_unit("us"), others.dt.as_unit("us")]).reindex(text.index)
