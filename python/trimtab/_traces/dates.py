"""The ways in which a date and its time of day are written."""

import re
from typing import NamedTuple

_FIELDS = ("year", "month", "day", "hour", "minute", "second", "fraction", "zone_hours", "zone_minutes")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?[-/., ]*"
_DAY, _YEAR = r"(?P<day>\d\d?)(?!\d)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)(?!\d)"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d|(?<=:)\d)(?:[:.]?(?P<second>\d\d|(?<=:)\d)"
    r"(?:[.,](?P<fraction>\d{1,9})\d*)?)?)?(?: *(?P<half>[ap])\.?m\.?)?"
)
# JavaScript and Java name the zone again after its offset.
_ZONE = (
    r" *(?P<utc>Z|UTC|GMT)?(?(minute)(?: *(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?"
    r"(?: ?\(.*\)|\[.*\])?)?)(?: (?P<abbreviation>(?-i:[A-Z]{2,5})))?"
)
_DATES = (
    r"(?P<year>\d{4})[-/. ]+(?P<month>\d\d?)(?:[-/. ]+(?P<day>\d\d?)|$)",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?P<day>\d\d?)(?P<year_last>[-/.]) ?(?P<month>\d\d?)[-/.] ?{_YEAR}",
    rf"{_DAY}[-/. ]*{_NAME}{_YEAR}",
    rf"{_NAME}{_DAY}[-/., ]+{_YEAR}(?!:)",
    rf"(?P<year>\d{{4}})[-/. ]+{_NAME}{_DAY}",
)
_BETWEEN = rf"(?:[T:_-]|(?<=\d{{8}})|[., ]+(?:[@-] |at )?{_WEEKDAY})"
_FORMS = (
    *(rf"'?{_WEEKDAY}{date}(?:{_BETWEEN}{_CLOCK})?{_ZONE}" for date in _DATES),
    *(rf"{_CLOCK}{_ZONE}[, ]+{_WEEKDAY}{date}" for date in _DATES),
    rf"{_WEEKDAY}{_NAME}{_DAY} {_CLOCK}{_ZONE} {_YEAR}",
)


class Layout(NamedTuple):
    """Where the fields are in cells of one shape, and what the rest of such a cell says."""

    spans: list[tuple[int, int]]
    month: int
    """If it is given by name, or else 0."""
    afternoon: bool | None
    sign: int
    parts: dict[str, str]


def layout_of(cell: str, dayfirst: bool) -> Layout | None:
    found = next(filter(None, (re.fullmatch(form, cell, re.ASCII | re.IGNORECASE) for form in _FORMS)), None)
    if not found:
        return None
    parts = {name: text.lower() for name, text in found.groupdict().items() if text}
    spans = [found.span(name) if name in parts else (0, 0) for name in _FIELDS]
    if "year_last" in parts and not dayfirst:
        spans[1:3] = spans[2], spans[1]
    month = _MONTHS.index(parts["name"]) + 1 if "name" in parts else 0
    afternoon = parts["half"] == "p" if "half" in parts else None
    return Layout(spans, month, afternoon, -1 if parts.get("sign") == "-" else 1, parts)
