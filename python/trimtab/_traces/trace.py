"""Demand over time, in equal bins."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from datetime import timedelta
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._durations import format_ms, to_ms
from ..errors import Error
from .options import check_bins

if TYPE_CHECKING:
    import pandas as pd


def show_time(ms: int, calendar: bool) -> str:
    if not calendar:
        return format_ms(int(ms))
    return str(np.datetime64(int(ms), "ms")).removesuffix(".000") + "Z"


def time_index(start_ms: int | None, step_ms: int, count: int) -> pd.Index:
    """UTC, or time elapsed if there is no calendar time."""
    import pandas as pd

    step = pd.Timedelta(step_ms, "ms")
    if start_ms is None:
        return pd.timedelta_range(0, periods=count, freq=step, name="time", unit="us")
    return pd.date_range(pd.Timestamp(start_ms, unit="ms", tz="UTC"), periods=count, freq=step, name="time", unit="us")


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """Demand over time. `trace["2h":"6h"]` and `trace["2024-03-05":"2024-03-06"]` are parts of it."""

    rate: NDArray[np.float64]
    """Work per second in each bin. Read-only."""
    bin_ms: int
    _: KW_ONLY
    start_ms: int | None = None
    """Unix time of the first bin's start, if the source has calendar time."""
    name: str = "trace"
    generated: bool = False
    notes: tuple[str, ...] = ()
    """What the reader assumed, and the gaps that it found."""
    outages: tuple[tuple[int, int], ...] = ()
    """From and until, in milliseconds from the start, when metrics cannot be read."""

    def __post_init__(self) -> None:
        rate = np.array(self.rate, dtype=np.float64)
        if rate.ndim != 1 or rate.size == 0:
            raise Error("expected one number for each bin, and at least one bin", "rate")
        if not (np.isfinite(rate) & (rate >= 0)).all():
            raise Error("every bin must hold a finite number of 0 or more", "rate")
        if isinstance(self.bin_ms, bool) or not isinstance(self.bin_ms, Integral) or self.bin_ms <= 0:
            raise Error(f"expected a whole number above 0, got {self.bin_ms!r}", "bin_ms")
        check_bins(rate.size * int(self.bin_ms), int(self.bin_ms), "use wider bins")
        outages = tuple((int(start), int(end)) for start, end in self.outages)
        if any(not 0 <= start < end for start, end in outages):
            raise Error("each must start at 0 or later and end after it starts", "outages")
        rate.flags.writeable = False
        start_ms = None if self.start_ms is None else int(self.start_ms)
        vars(self).update(
            rate=rate, bin_ms=int(self.bin_ms), start_ms=start_ms, notes=tuple(self.notes), outages=outages
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.rate.flags.writeable = False

    @property
    def duration_ms(self) -> int:
        return len(self) * self.bin_ms

    @property
    def total(self) -> float:
        """All the work in the trace."""
        return float(self.rate.sum()) * self.bin_ms / 1000

    def split(self, share: float) -> tuple[Trace, Trace]:
        """The first `share` of the trace, and the rest."""
        cut = round(len(self) * share) if 0 < share < 1 else 0
        if not 0 < cut < len(self):
            raise Error(f"{share!r} must be between 0 and 1 and leave some of the {len(self)} bins each side", "share")
        return self._part(0, cut), self._part(cut, len(self))

    def to_pandas(self) -> pd.DataFrame:
        """A `rate` column, indexed by the start of each bin: UTC, or time elapsed if there is no calendar time."""
        import pandas as pd

        return pd.DataFrame({"rate": self.rate.copy()}, index=time_index(self.start_ms, self.bin_ms, len(self)))

    def __len__(self) -> int:
        return len(self.rate)

    def __getitem__(self, times: slice) -> Trace:
        """The bins that start from one time and before another: durations from the start, or dates (UTC if no zone)."""
        if not isinstance(times, slice) or times.step is not None:
            raise TypeError('a trace is sliced by time, as in trace["1h":"2h"]; its numbers are in trace.rate')
        first = 0 if times.start is None else self._bin_from(times.start)
        end = len(self) if times.stop is None else self._bin_from(times.stop)
        if first >= end:
            raise Error(f"no bin starts from {times.start!r} and before {times.stop!r} in {self._extent()}")
        return self._part(first, end)

    def __eq__(self, other: object) -> bool:
        """Traces are equal when they simulate alike, whatever their names and notes."""
        if not isinstance(other, Trace):
            return NotImplemented
        same_times = (self.bin_ms, self.start_ms, self.outages) == (other.bin_ms, other.start_ms, other.outages)
        return same_times and np.array_equal(self.rate, other.rate)

    def __hash__(self) -> int:
        return hash((self.bin_ms, self.start_ms, len(self)))

    def __repr__(self) -> str:
        label = " (generated)" if self.generated else ""
        figures = f"mean {self.rate.mean():.5g}/s, peak {self.rate.max():.5g}/s"
        head = f"<Trace {self.name!r}{label}: {self._extent()} in bins of {format_ms(self.bin_ms)}, {figures}>"
        return "\n  note: ".join((head, *self.notes))

    def _extent(self) -> str:
        start = "" if self.start_ms is None else f" from {show_time(self.start_ms, True)}"
        return format_ms(self.duration_ms) + start

    def _offset_ms(self, time: Any, field: str) -> int:
        """Of a duration from the start, or of a date."""
        try:
            return to_ms(time, field)
        except ValueError:
            if isinstance(time, int | float | timedelta):
                raise
            if self.start_ms is None:
                raise Error(f"{time!r} is no duration, and the trace has no calendar time", field) from None
            from .times import instant_ms

            return instant_ms(time, field) - self.start_ms

    def _bin_from(self, time: Any) -> int:
        return min(max(-(-self._offset_ms(time, "slice") // self.bin_ms), 0), len(self))

    def _part(self, first: int, end: int) -> Trace:
        shift, length = first * self.bin_ms, (end - first) * self.bin_ms
        outages = ((max(start - shift, 0), min(until - shift, length)) for start, until in self.outages)
        return replace(
            self,
            rate=self.rate[first:end],
            start_ms=None if self.start_ms is None else self.start_ms + shift,
            outages=tuple((start, until) for start, until in outages if start < until),
        )
