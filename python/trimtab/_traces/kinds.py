"""Tells counts from rates from running counters, or asks. A name is a hint, which the values may contradict."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._promql import describe
from ..errors import Error
from .options import option
from .table import plain
from .times import Floats

_WORK = r"req\w*|ops|calls|hits|events|msgs?|messages|jobs|counts?|tasks|queries|tokens|\b[cr]"
_PER = rf"(?:\bper ?|/ ?(?=\d|[a-z]{{2}}|s)|(?:{_WORK}) ?/ ?)"
_SECONDS = {"s|secs?|seconds?": 1, "m|mins?|minutes?": 60, "h|hrs?|hours?": 3600, "d|days?": 86_400}
# The share of something is called its rate too.
_RATE = re.compile(r"(?<!error )(?<!hit )(?<!miss )(?<!success )\bi?rate(\d+[smh])?\b(?! ?limit)|\bk?([rqt]ps|reqps)\b")
_COUNT = re.compile(r"(request ?)?counts?|hits|invocations|(num|n|number of) requests")
# A URL's path says nothing about units: not the m of /m/home, nor the rate of /api/rate.
_PATH = re.compile(r"\b(?:get|post|put|patch|delete|head) +/\S*|^/\S*|\S*/[^\s/]*/\S*|\S+\.[a-z]{2,}/\S*|[=:]/\S*")
_MAGNITUDES = {
    r"(?i:\bthousands?\b|\b[x*\N{MULTIPLICATION SIGN}] ?1[,. ]?000\b(?![,. ]?0)|\('?000s?\))|[(\[][kK][)\]]": 1e3,
    r"(?<![\w/.-])[kK] ?(?i:req|[rqt]ps|ops|msg|events)": 1e3,
    r"(?i:\bmillions?\b)|[(\[]M[)\]]|(?<![\w/.-])M ?(?:req|[rqt]ps|[RQT]PS|ops|msg|events)": 1e6,
}
# A level this many times the usual rise is a running total, whatever a name says of counts or of rates.
_COUNTER_LEVEL = {"count": 20, "rate": 1000}
_LONG_CLIMB = 12


class Meaning(NamedTuple):
    kind: str
    # What a value is divided by.
    divisor: float = 1
    how: str = ""


class Unclear(Error):
    """The series does not say what it measures."""


def meaning_of(
    name: str, unit: str, values: Floats, spacing_ms: int, *, given: str | None, stated: str | None, query: str
) -> Meaning:
    """`given` is the caller's kind, and `stated` the format's."""
    text = unicodedata.normalize("NFKC", query or name)
    kind = given or (None if stated == "unknown" else stated)
    if "(" in text and re.search(r"(?i)\[(\d|\$)|^\W*(sum|avg|max|min) ?(\(|by\b)|rate\(", text):
        if found := _of_query(text if query else text.lower(), kind):
            return found
        # Its words say no more than its structure did.
        if kind is None and re.search(r"(?i)\*|\) ?/|increase|delta|avg|quantile", _without_labels(text)):
            raise _unclear(name, unit, values)
    words = _words(text, unit)
    kind = kind or (None if stated else _from_words(name, words, values, spacing_ms))
    if kind is None:
        raise _unclear(name, unit, values)
    seconds = (_seconds_per_unit(words) or 1) if kind == "rate" else 1
    size = 1 if unit or query else next((size for pattern, size in _MAGNITUDES.items() if re.search(pattern, name)), 1)
    span = {60: "minute", 3600: "hour", 86_400: "day"}.get(seconds, f"{seconds} s")
    hows = [f"as a rate per {span}"] * (seconds > 1) + [f"in units of {size:,.0f}"] * (size > 1)
    return Meaning(kind, seconds / size, ", ".join(hows))


def _of_query(query: str, kind: str | None) -> Meaning | None:
    # Grafana leaves its variables in a header. A rate is the same over any window.
    found = describe(re.sub(r"(?<=rate\()([^\[\]]*)\[\$\w+\]", r"\1[1m]", query))
    if found is None or found.spread == "mean" or not found.factor > 0:
        return None
    if found.form == "counter":
        return None if kind else Meaning("counter", found.factor)
    # Any other factor may be the user's own conversion into work.
    is_rate = found.form == "rate" and found.factor in (1, 60, 3600)
    if found.seconds > 0 and ((is_rate and kind in (None, "rate")) or (found.form == "increase" and kind != "counter")):
        return Meaning("rate", found.seconds, f"as the work of {found.seconds:g} s" if found.seconds != 1 else "")
    return None


def _without_labels(name: str) -> str:
    return re.sub(r"\{.*\}", " ", name)


@lru_cache(64)
def _seconds_per_unit(words: str) -> int | None:
    """60 for a rate that says it is per minute."""
    if re.search(r"\bk?[rq]pm\b", words):
        return 60
    for names, seconds in _SECONDS.items():
        if found := re.search(rf"{_PER}(?:([1-9]\d{{0,3}}) ?)?(?:{names})\b", words):
            return int(found[1] or 1) * seconds
    return None


def _words(name: str, unit: str) -> str:
    """The name and unit without a Prometheus label set, whose values say nothing about the kind."""
    return f"{_PATH.sub(' ', _without_labels(name[:1000]).lower())} {unit.lower()}".replace("_", " ").strip()


def _from_words(name: str, words: str, values: Floats, spacing_ms: int) -> str | None:
    climbs = _climbs(values)
    is_total = re.search(r"\b(total|counter|cumulative)\b", words)
    if re.search(r"_total\s*$", _without_labels(name)) and not _seconds_per_unit(words):
        return "counter" if climbs else None
    if _RATE.search(words) or _seconds_per_unit(words):
        return None if _is_high_and_rising(values, "rate") else "rate"
    if plain(name) == "requests":
        return None if _is_high_and_rising(values, "count") or (climbs and len(values) > _LONG_CLIMB) else "count"
    if climbs:
        return "counter" if is_total else None
    if _COUNT.fullmatch(plain(name)):
        return "count"
    return "rate" if spacing_ms == 1000 else None  # a count per second is a rate


def _unclear(name: str, unit: str, values: Floats) -> Unclear:
    hint = ", and it keeps rising as a counter does" if _climbs(values) else ""
    hint += "; a percentage is use of capacity rather than demand" if unit == "%" else ""
    return Unclear(
        f"{name!r} does not settle what it measures{hint}; set {option('kind')} to 'count' (work in each row's "
        "interval), 'rate' (work per second), 'counter' (a running total) or 'event' (a row for each request)"
    )


def _climbs(values: Floats) -> bool:
    steps = np.diff(values)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return rises >= 2 and rises * 4 >= len(steps) and falls * 10 <= rises


def _is_high_and_rising(values: Floats, kind: str) -> bool:
    steps = np.diff(values)
    rises, falls = steps[steps > 0], steps < 0
    # A counter falls only at a restart, and then by far more than it ever rises.
    only_restarts = len(rises) >= 2 and falls.sum() * 2 < len(rises) and (-steps[falls] > 10 * rises.max()).all()
    return bool(only_restarts and len(rises) * 4 >= len(steps) and values[0] >= _COUNTER_LEVEL[kind] * np.median(rises))
