"""From any supported source to a trace."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import Error, about
from .binning import Binner, Steps, own_spacing, spacing_of
from .events import count_events
from .kinds import Meaning, Unclear, meaning_of
from .options import GAPS, KINDS, check_bins, check_choice, listed, option, positive_ms
from .samples import EVENT_ADVICE, Samples, find_samples
from .sources import label_of, name_of, open_table
from .table import plain
from .times import Floats, Times
from .trace import Trace, show_time

Columns = dict[str, tuple[Times, Floats, str]]

_READ_AS = {"count": "a count in each row's interval", "rate": "a rate per second", "counter": "a running counter"}


def read_trace(
    source: Any,
    *,
    column: str | Sequence[str] | None = None,
    time: str | None = None,
    kind: str | None = None,
    dayfirst: bool | None = None,
    zone: str | None = None,
    decimal: str | None = None,
    gaps: str | None = None,
    bin: object = None,
) -> Trace:
    """Reads demand from an export, a log of requests or of decisions, an array, or a pandas or polars frame.

    Whatever is ambiguous raises a `ValueError` that names the option to set. Gaps raise a warning.

    column: the series, by its name or a part of it. A list or a `*` pattern adds up several. With
        `kind="event"`, the work of each request, such as its tokens.
    time: the column of times.
    kind: `count` (work in each row's interval), `rate` (work per second), `counter` (a running total) or `event`
        (a row for each request).
    dayfirst: whether 01/02/2024 is in February.
    zone: the IANA zone of times that have none. UTC by default.
    decimal: the decimal mark, `.` or `,`.
    gaps: `interpolate`, `hold`, `zero` or `error`. By default, up to a tenth of the trace is interpolated.
    bin: the time from one row to the next if the source has no times, or else a width to resample to.
    """
    if isinstance(source, Trace):
        if any(given is not None for given in (column, time, kind, dayfirst, zone, decimal, gaps)):
            raise Error("a Trace is already read; of the options, only bin= applies to it")
        return source if bin is None else _resampled(source, positive_ms(bin, "bin"))
    with about(label_of(source)):
        table = open_table(source)
        table.events |= kind == "event"
        table.asked_bin_ms = None if bin is None else positive_ms(bin, "bin")
        samples = find_samples(table, time=time, dayfirst=dayfirst, zone=zone, decimal=decimal)
        return to_trace(samples, name_of(source), column=column, kind=kind, gaps=gaps)


def to_trace(
    samples: Samples, name: str, *, column: str | Sequence[str] | None, kind: str | None, gaps: str | None
) -> Trace:
    check_choice("kind", kind, KINDS)
    check_choice("gaps", gaps, GAPS)
    table = samples.table
    gap_notes: list[str] = []
    if table.events:
        # Requests counted in each second are a count and a rate alike.
        if table.parts or kind == "counter" or (kind == "rate" and column and not table.column):
            held = "series" if table.parts else "a row for each request"
            raise Error(f"this has {held}, so {option('kind')} cannot be {kind!r}")
        start, bin_ms, rate = count_events(samples, column)
    else:
        start, bin_ms, rate = _add_series(samples, _columns(samples, column), kind, gaps, gap_notes)
    for note in table.warnings + (gap_notes if gaps is None else []):
        warnings.warn(f"{name}: {note}", stacklevel=3)
    notes = tuple(dict.fromkeys(table.notes + table.warnings + gap_notes))
    return Trace(rate, bin_ms, start_ms=start if samples.calendar else None, name=name, notes=notes)


def _add_series(
    samples: Samples, names: list[str], kind: str | None, gaps: str | None, gap_notes: list[str]
) -> tuple[int, int, Floats]:
    """The start, the bins' width, and the summed rate in each."""
    table, bin_ms = samples.table, samples.table.asked_bin_ms
    columns = {name: samples.readings(name) for name in names}
    if samples.times is None:
        if bin_ms is None:
            raise Error(
                f"found no times; name their column with {option('time')}, "
                f"or give the time from one row to the next with {option('bin')}"
            )
        columns = {name: (places * bin_ms, values, unit) for name, (places, values, unit) in columns.items()}
    # Series that have a value in every row share one array of times.
    rows = list({id(own): own for own, _, _ in columns.values()}.values())
    spans = [samples.times] if table.parts and samples.times is not None else rows
    times = rows[0] if spans is rows and len(rows) == 1 else np.unique(np.concatenate(spans))
    finest_ms = table.bin_ms or min(filter(None, map(spacing_of, rows)), default=None) or spacing_of(times) or bin_ms
    if finest_ms is None:
        raise Error(f"a single row does not show how long it lasts; say so with {option('bin')}")
    samples.check_extent(times[0], times[-1], finest_ms, bin_ms or finest_ms)

    for name, (own, values, unit) in columns.items():
        if (is_empty := np.isnan(values)).any():
            columns[name] = own[~is_empty], values[~is_empty], unit
    binner = Binner(finest_ms, samples.calendar, gaps, table.notes, gap_notes)
    parts, spacings, partial = [], [], []
    for name, meaning in _meanings(samples, columns, kind, finest_ms).items():
        own, values, _ = columns[name]
        has_enough = len(own) >= (2 if meaning.kind == "counter" else 1)
        if not has_enough or own[0] - times[0] >= finest_ms or times[-1] - own[-1] >= finest_ms:
            partial.append(name)
        if has_enough:
            spacings.append((len(samples.series) > 1 and not table.bin_ms and own_spacing(own)) or finest_ms)
            own_binner = replace(binner, spacing_ms=spacings[-1])
            parts.append(own_binner.steps(name, own, values / meaning.divisor, meaning.kind))
    if not parts:
        raise Error(f"{names[0]!r} has too few values; a counter needs two", code="no-data")
    if len(names) > 1:
        coming = f", of which {len(partial)} come or go part-way" if partial else ""
        table.notes.append(f"added up {listed(columns, 5)}{coming}")
        if gap_notes[1:]:
            gap_notes[:] = [f"{gap_notes[0]} (and {len(gap_notes) - 1} more gaps or falls among the series)"]
        _check_overlap(parts, binner)
    start, rate = binner.add_up(parts, bin_ms := bin_ms or min(spacings))
    ends_ms = max(start - times[0], times[-1] - max(part.edges[-1] for part in parts) + 1)
    if partial and (ends_ms >= finest_ms or (len(names) == 1 and spacings[0] == finest_ms)):
        gap_notes.insert(0, f"{listed(partial, 1)} has no value in rows at its start or end, which were left out")
    return start, bin_ms, rate


def _meanings(samples: Samples, columns: Columns, kind: str | None, spacing_ms: int) -> dict[str, Meaning]:
    """An idle or short-lived pod's series shows too little, and means what the others of its metric do."""
    found: dict[str, Meaning | Unclear] = {}
    for name, (_, values, unit) in columns.items():
        stated, query = samples.table.kinds.get(name), samples.table.query
        try:
            found[name] = meaning_of(name, unit, values, spacing_ms, given=kind, stated=stated, query=query)
        except Unclear as error:
            found[name] = error
    counters = {name.partition("{")[0]: each for name, each in found.items() if each == Meaning("counter")}
    meanings, alike = {}, defaultdict(list)
    for name, each in found.items():
        meaning = counters.get(name.partition("{")[0], each) if isinstance(each, Unclear) else each
        if isinstance(meaning, Unclear):
            raise meaning
        meanings[name] = meaning
        is_evident = kind or (plain(name), meaning.kind) in (("requests", "count"), ("rate", "rate"))
        if meaning.how or not is_evident:
            alike[meaning.how or f"as {_READ_AS[meaning.kind]}"].append(name)
    samples.table.notes += [
        f"{listed(names, 1)} {'were' if names[1:] else 'was'} read {how}" for how, names in alike.items()
    ]
    return meanings


def _columns(samples: Samples, column: str | Sequence[str] | None) -> list[str]:
    if column is not None:
        return samples.pick(column, "column")
    if samples.table.doubt:
        raise Error(samples.table.doubt)
    names = list(samples.series)
    stated = samples.table.column
    usual = [name for name in names if (name == stated if stated else plain(name) == "requests")]
    if len(names) > 1 and len(usual) != 1:
        raise Error(
            f"which series is the demand? Set {option('column')} to one of {listed(names)}, or '*' to add all; "
            + EVENT_ADVICE
        )
    return usual or names


def _check_overlap(parts: list[Steps], binner: Binner) -> None:
    """Series may come and go, as pods do, but time that none of them covers is a gap."""
    spans = sorted((int(part.edges[0]), int(part.edges[-1])) for part in parts)
    covered = spans[0][1]
    for start, end in spans:
        if start - covered > binner.spacing_ms / 2:
            found = f"no series covers {show_time(covered, binner.calendar)} to {show_time(start, binner.calendar)}"
            if binner.gaps != "zero":
                raise Error(f"{found}; set {option('gaps')} to 'zero' if there was no demand")
            binner.gap_notes.append(f"{found}: read as zero demand")
        covered = max(covered, end)


def _resampled(trace: Trace, bin_ms: int) -> Trace:
    check_bins(trace.duration_ms, bin_ms, f"widen the {option('bin')}")
    binner = Binner(trace.bin_ms, False, None, list(trace.notes), [])
    _, rate = binner.add_up([Steps(np.arange(len(trace) + 1) * trace.bin_ms, trace.rate)], bin_ms)
    return replace(trace, rate=rate, bin_ms=bin_ms, notes=tuple(binner.notes))
