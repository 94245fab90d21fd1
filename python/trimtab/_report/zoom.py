"""A long series as a page for each day or few hours, chosen with radio buttons so that a report needs no script."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._durations import format_ms
from .._words import amount, percent

_HOUR_MS = 3_600_000
_PAGES_MS = tuple(hours * _HOUR_MS for hours in (1, 4, 24, 168, 720))
_MAX_PAGES = 36
# A share is drawn against at least this much, so that a trifle does not fill its panel.
_MIN_SHARE = 0.01
# In the drawing's own units. A column is two wide.
_COLUMNS, _LEFT, _HEIGHT, _LANE, _GAP = 432, 120, 90, 13, 32


@dataclass(frozen=True)
class Line:
    label: str
    colour: str
    values: NDArray[Any]
    # In points, where Matplotlib draws it. With none, it is filled.
    width: float = 0


@dataclass(frozen=True)
class Panel:
    label: str
    lines: Sequence[Line]
    # `amount`, `share`, or `lanes` for a row that is marked wherever each line is not 0.
    kind: str = "amount"


def pages(panels: Sequence[Panel], tick_ms: int, start_ms: int | None) -> str:
    """Nothing, if the whole fits one picture. Each column shows its highest value."""
    ticks, origin_ms = len(panels[0].lines[0].values), start_ms or 0
    if ticks <= 4 * _COLUMNS or ticks * tick_ms <= 2 * _HOUR_MS:
        return ""
    page_ms = next((ms for ms in _PAGES_MS if ticks * tick_ms < ms * min(_MAX_PAGES, ms // _HOUR_MS * 8)), 0)
    page_ms = page_ms or ticks * tick_ms // _MAX_PAGES // _PAGES_MS[-1] * _PAGES_MS[-1] + _PAGES_MS[-1]
    parts = []
    for number, first_ms in enumerate(range(origin_ms - origin_ms % page_ms, origin_ms + ticks * tick_ms, page_ms)):
        edges = (first_ms - origin_ms + np.arange(_COLUMNS + 1) * page_ms // _COLUMNS) // tick_ms
        times = [_time(first_ms + part * page_ms // 8, page_ms, start_ms is not None) for part in range(9)]
        name = times[0] if page_ms != 24 * _HOUR_MS or start_ms is None else str(np.datetime64(first_ms, "ms"))[5:10]
        parts.append(
            f'<input type="radio" name="zoom" id="z{number}"{" checked" * (not number)}><label for="z{number}">'
            f"{name}</label>{_drawing(panels, edges, ticks, times)}"
        )
    zone = "" if start_ms is None else " (UTC)"
    return f'<h2>Closer, {format_ms(page_ms)} at a time{zone}</h2><div class="zoom">{"".join(parts)}</div>'


def _time(ms: int, page_ms: int, calendar: bool) -> str:
    if not calendar:
        return format_ms(ms)
    text = str(np.datetime64(ms, "ms")).replace("T", " ")
    return text[11:16] if page_ms <= 24 * _HOUR_MS else text[5:16]


def _peaks(values: NDArray[Any], edges: NDArray[np.int64]) -> NDArray[np.float64]:
    shown = np.nan_to_num(values[edges[0] : max(edges[-1], edges[-2] + 1)].astype(float))
    return np.asarray(np.maximum.reduceat(shown, edges[:-1] - edges[0]))


def _text(x: float, y: float, words: str, anchor: str = "start", colour: str = "") -> str:
    fill = f' fill="{colour}"' if colour else ""
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}"{fill}>{escape(words)}</text>'


def _steps(heights: NDArray[np.int64], left: int, base: int, line: Line) -> str:
    turns = np.flatnonzero(np.diff(heights, prepend=-1))
    widths = 2 * np.diff(turns, append=len(heights))
    path = "".join(f"V{base - height}h{width}" for height, width in zip(heights[turns], widths, strict=True))
    if not line.width:
        return f'<path d="M{left} {base}{path}V{base}" fill="{line.colour}"/>'
    return f'<path d="M{left} {base - heights[0]}{path}" fill="none" stroke="{line.colour}" stroke-width="1.2"/>'


def _drawing(panels: Sequence[Panel], edges: NDArray[np.int64], ticks: int, times: Sequence[str]) -> str:
    inside = np.flatnonzero((edges[:-1] >= 0) & (edges[:-1] < ticks))
    if not len(inside):
        return "<svg></svg>"
    edges, left, top, parts = edges[inside[0] : inside[-1] + 2], _LEFT + 2 * int(inside[0]), _GAP, []
    for panel in panels:
        peaks, x = [(line, _peaks(line.values, edges)) for line in panel.lines], _LEFT + 7 * len(panel.label) + 28
        parts.append(_text(_LEFT, top - 7, panel.label))
        if panel.kind == "lanes":
            for line, values in ((line, values) for line, values in peaks if values.any()):
                top += _LANE
                parts += [_steps((values > 0) * (_LANE - 4), left, top, line)]
                parts += [_text(_LEFT - 6, top - 1, line.label, "end", line.colour)]
            top += _GAP
            continue
        most = max(*(values.max() for _, values in peaks), _MIN_SHARE if panel.kind == "share" else 0) or 1
        for line, values in peaks:
            parts.append(_steps(np.ceil(values / most * _HEIGHT - 0.01).astype(np.int64), left, top + _HEIGHT, line))
            parts.append(
                _text(x, top - 7, "■", colour=line.colour) + _text(x + 14, top - 7, line.label) if line.label else ""
            )
            x += 7 * len(line.label) + 32
        parts.append(_text(_LEFT - 6, top + 8, percent(most) if panel.kind == "share" else amount(most), "end"))
        parts.append(_text(_LEFT - 6, top + _HEIGHT, "0", "end"))
        parts.append(f'<path d="M{_LEFT} {top + _HEIGHT}h{2 * _COLUMNS}" stroke="#c3cad3"/>')
        top += _HEIGHT + _GAP
    places = [_LEFT + part * _COLUMNS // 4 for part in range(len(times))]
    grid = [f'<path d="M{x} {_GAP}V{top - _GAP + 4}" stroke="#eceff2"/>' for x in places]
    grid += [_text(x, top - 8, time, "middle") for x, time in zip(places, times, strict=True)]
    return f'<svg viewBox="0 0 {_LEFT + 2 * _COLUMNS + 36} {top}">{"".join(grid + parts)}</svg>'
