"""Counts a table that has a row for each request into bins."""

from collections.abc import Sequence

import numpy as np

from ..errors import Error
from .numbers import read_amounts
from .options import listed, option
from .samples import Samples
from .times import Floats

# The first of these that all times are multiples of. A log with whole minutes says nothing of its seconds.
_RESOLUTIONS_MS = (3_600_000, 60_000)
_FINEST_MS = 1000


def count_events(samples: Samples, column: str | Sequence[str] | None) -> tuple[int, int, Floats]:
    """The start, the bins' width, and the work per second in each. A row is 1, or its value in `column`."""
    table = samples.table
    if samples.times is None:
        raise Error(f"found no times, which each request needs; name their column with {option('time')}")
    times, weights = samples.times, None
    if chosen := column or table.column:
        names, weights = samples.pick(chosen, "column"), np.zeros(len(times))
        for name in names:
            values = read_amounts(table, samples.series[name], samples.decimal)[0]
            if empty := int(np.isnan(values).sum()):
                table.warnings.append(f"{empty} row(s) have no {name!r}, and count as no work")
            weights += np.nan_to_num(values)
        if column:
            table.notes.append(f"each row was read as a request of {listed(names, 5)} units of work")
    first, last = int(times.min()), int(times.max())
    coarse = (width for width in _RESOLUTIONS_MS if first < last and not (times % width).any())
    bin_ms = table.asked_bin_ms or next(coarse, _FINEST_MS)
    samples.check_extent(first, last, bin_ms, bin_ms)
    start = first - first % min(bin_ms, _FINEST_MS)
    return start, bin_ms, np.bincount((times - start) // bin_ms, weights) / (bin_ms / 1000)
