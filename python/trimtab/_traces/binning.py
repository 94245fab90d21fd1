"""Puts readings into equal bins, and accounts for the time that they leave uncovered."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._durations import format_ms
from ..errors import Error
from .options import check_bins, option
from .times import Floats, Times
from .trace import show_time

_MAX_FILLED_UNASKED = 0.1
# As multiples of a counter's usual rise: the most that it holds just after a restart, and a jump that is no demand.
_MAX_AFTER_RESTART, _MIN_ON_RETURN = 3, 10
_FILLED = {"interpolate": "interpolated", "hold": "filled with the last value before", "zero": "read as zero demand"}


@dataclass
class Steps:
    """A rate that is constant from each edge to the next."""

    edges: Times
    rate: Floats


def spacing_of(times: Times) -> int | None:
    """The interval at which the readings were meant to come."""
    steps = np.diff(times)
    if not len(steps):
        return None
    steps.sort()
    if steps[0] == steps[-1] or ((steps == steps[0]).mean() >= 0.1 and not (steps % steps[0]).any()):
        return int(steps[0])
    usual = int(steps[(len(steps) - 1) // 2])
    whole = round(usual, -3)
    return whole if abs(whole - usual) <= 0.05 * usual and (steps == usual).mean() < 0.5 else usual


def own_spacing(times: Times) -> int | None:
    """The interval of a series that plainly keeps one, whatever those beside it do."""
    spacing = spacing_of(times) if len(times) > 3 else None
    return spacing if spacing and (np.abs(np.diff(times) - spacing) <= spacing / 10).mean() >= 0.8 else None


@dataclass
class Binner:
    spacing_ms: int
    calendar: bool
    gaps: str | None
    notes: list[str]
    gap_notes: list[str]

    def steps(self, name: str, times: Times, values: Floats, kind: str) -> Steps:
        widths = np.diff(times)
        broken = widths > 1.5 * self.spacing_ms
        if kind == "counter":
            return self._from_counter(name, times, values, broken)
        widths = np.append(np.where(broken, self.spacing_ms, widths), self.spacing_ms)
        rate = values / (widths / 1000) if kind == "count" else values
        edges = np.append(times, times[-1] + self.spacing_ms)
        before = np.flatnonzero(broken)
        if not len(before):
            return Steps(edges, rate)
        starts = times[before] + self.spacing_ms
        found = self._describe(name, starts, times[before + 1])
        share = (times[before + 1] - starts).sum() / (edges[-1] - edges[0])
        if self.gaps == "error" or (self.gaps is None and share > _MAX_FILLED_UNASKED):
            raise Error(
                f"{found}, {share:.0%} of the trace; set {option('gaps')} to 'interpolate', 'hold' or 'zero' to fill in"
            )
        how = self.gaps or "interpolate"
        self.gap_notes.append(f"{found}: {_FILLED[how]}" + ("" if self.gaps else f"; {option('gaps')} has other ways"))
        if how != "interpolate":
            fill = rate[before] if how == "hold" else 0.0
            return Steps(np.insert(edges, before + 1, starts), np.insert(rate, before + 1, fill))
        check_bins(int(edges[-1] - edges[0]), self.spacing_ms, f"set {option('gaps')} to 'hold' or 'zero'")
        missing = [np.arange(start, end, self.spacing_ms) for start, end in zip(starts, times[before + 1], strict=True)]
        edges = np.sort(np.concatenate([edges, *missing]))
        return Steps(edges, np.interp(edges[:-1], times, rate))

    def _from_counter(self, name: str, times: Times, values: Floats, broken: NDArray[np.bool_]) -> Steps:
        work, seconds = np.diff(values), np.diff(times) / 1000
        rate, falls = work / seconds, work < 0
        if falls.any():
            # A sum over pods loses one pod's count at a restart, and what remains is not one interval's work.
            rises = rate[rate > 0]
            usual = float(np.median(rises)) if len(rises) else 0
            partial = falls & (values[1:] / seconds > _MAX_AFTER_RESTART * np.quantile(rises if usual else 0, 0.9))
            # A pod that missed a scrape comes back with its whole count.
            returns = (work >= -work[partial].max(initial=-np.inf) / 2) & (rate > _MIN_ON_RETURN * usual)
            rate = np.where(falls, values[1:] / seconds, rate)
            if (unknown := partial | returns).any():
                rate[unknown] = np.interp(times[1:][unknown], times[1:][~unknown], rate[~unknown]) if usual else 0
            for which, how in (
                (falls & ~partial, "read as restarts from zero"),
                (partial, "too little for a restart of the whole, so the rate beside each fall stands in for it"),
            ):
                if which.any():
                    first = show_time(times[1:][which][0], self.calendar)
                    self.gap_notes.append(f"{name!r} fell {which.sum()} time(s), first at {first}: {how}")
        if broken.any():
            found = self._describe(name, times[:-1][broken] + self.spacing_ms, times[1:][broken])
            if self.gaps == "error":
                raise Error(f"{found}; leave {option('gaps')} unset to spread the counter's rise over them")
            self.gap_notes.append(f"{found}: the counter's rise was spread evenly")
        return Steps(times, rate)

    def _describe(self, name: str, starts: Times, ends: Times) -> str:
        lengths = ends - starts
        longest = f"{format_ms(int(lengths.max()))} from {show_time(starts[lengths.argmax()], self.calendar)}"
        if len(lengths) == 1:
            return f"{name!r} has a gap of {longest}"
        return f"{name!r} has {len(lengths)} gaps, {format_ms(int(lengths.sum()))} in all, the longest {longest}"

    def add_up(self, parts: list[Steps], bin_ms: int) -> tuple[int, Floats]:
        """The start, and the summed mean rate in each bin. No work is lost or added."""
        start, end = min(int(part.edges[0]) for part in parts), max(int(part.edges[-1]) for part in parts)
        # A sliver left by jitter joins the last bin rather than making an almost empty one.
        bins = max(1, -(-(end - start - min(self.spacing_ms, bin_ms) // 4) // bin_ms))
        if bins * bin_ms - (end - start) > bin_ms // 4:
            self.notes.append(f"the data covers only {format_ms(end - start - (bins - 1) * bin_ms)} of the last bin")
        grid = start + np.arange(bins + 1) * bin_ms
        total = np.zeros(bins)
        for part in parts:
            if np.array_equal(part.edges, grid):
                total += part.rate
                continue
            inside = grid[np.searchsorted(grid, part.edges[0]) : np.searchsorted(grid, part.edges[-1])]
            edges = np.sort(np.concatenate([part.edges, inside]), kind="stable")
            rate = part.rate[np.searchsorted(part.edges, edges[:-1], side="right") - 1]
            places = np.minimum((edges[:-1] - start) // bin_ms, bins - 1)
            total[places[0] : places[-1] + 1] += np.bincount(places - places[0], rate * (np.diff(edges) / bin_ms))
        return start, total
