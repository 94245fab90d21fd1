"""A service's history: its demand, replicas and utilization on one grid of times."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._traces.binning import spacing_of
from .._traces.options import check_bins, listed
from .._traces.samples import find_samples
from .._traces.sources import is_path, label_of, name_of, open_table
from .._traces.table import plain
from .._traces.trace import Trace, show_time
from ..errors import Error, about

Floats = NDArray[np.float64]

REQUIRED = ("rate", "replicas", "ready", "utilization")
OPTIONAL = ("in_flight", "slow")
# Pods burst to a few times their request, so a usual reading above this is in percent.
_MAX_SHARE = 4


@dataclass(frozen=True)
class History:
    """A reading that is missing is NaN."""

    name: str
    start_ms: int
    calendar: bool
    step_ms: int
    columns: Mapping[str, Floats]
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, series: Mapping[str, pd.Series], *, calendar: bool, step_ms: int | None = None) -> "History":
        """Each of `series` is indexed by ascending milliseconds."""
        series = {key: values.dropna() for key, values in series.items()}
        for key, values in series.items():
            if len(values) < 2 and key not in OPTIONAL:
                raise Error(f"{key} has too few values", code="no-data")
        times = series["rate"].index.to_numpy(np.int64)
        step_ms = step_ms or spacing_of(times) or 1
        check_bins(int(times[-1] - times[0]), step_ms, "remove a stray time")
        rows, columns = round((times[-1] - times[0]) / step_ms) + 1, {}
        for key, values in series.items():
            if len(values):
                places = np.rint((values.index.to_numpy(np.int64) - times[0]) / step_ms)
                columns[key] = values.groupby(places).mean().reindex(np.arange(rows, dtype=float)).to_numpy(float)
        return cls(name, int(times[0]), calendar, step_ms, columns)

    def __getitem__(self, name: str) -> Floats:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self["rate"])

    def since(self, row: int) -> "History":
        columns = {name: values[row:] for name, values in self.columns.items()}
        return replace(self, start_ms=self.start_ms + row * self.step_ms, columns=columns)

    def time(self, row: int) -> str:
        return show_time(self.start_ms + row * self.step_ms, self.calendar)

    def filled(self, name: str) -> Floats:
        """With straight lines across its gaps."""
        known = np.flatnonzero(np.isfinite(self[name]))
        return np.asarray(np.interp(np.arange(len(self)), known, self[name][known]))

    @property
    def seconds(self) -> float:
        return len(self) * self.step_ms / 1000

    @property
    def missing(self) -> float:
        """The share of rows that lack a required reading."""
        return float(np.isnan(sum(self[name] for name in REQUIRED)).mean())

    def trace(self) -> Trace:
        start_ms = self.start_ms if self.calendar else None
        return Trace(self.filled("rate"), self.step_ms, start_ms=start_ms, name=self.name)


def read_history(source: Any, **table_options: Any) -> History:
    with about(label_of(source) if is_path(source) else "history"):
        samples = find_samples(open_table(source), **table_options)
        names = {plain(name).replace(" ", "_"): name for name in samples.series}
        absent = [*(["time"] if samples.times is None else []), *(name for name in REQUIRED if name not in names)]
        if absent:
            raise Error(f"a history needs the column(s) {listed(absent)}; it has {listed(samples.table.columns)}")
        read = {name: samples.read(names[name]) for name in REQUIRED + OPTIONAL if name in names}
        series, notes = {name: values for name, (values, _) in read.items()}, samples.table.notes
        in_percent = {name for name, (_, unit) in read.items() if "%" in unit + names[name]}
        if "utilization" in in_percent or series["utilization"].quantile(0.9) > _MAX_SHARE:
            series["utilization"] = series["utilization"] / 100
            notes.append("utilization was read as a percentage")
        if "slow" in in_percent:
            series["slow"] = series["slow"] / 100 * series["rate"]
            notes.append("slow was read as a percentage of the rate")
        if "slow" in series and series["slow"].sum() > series["rate"].sum():
            raise Error("slow is above rate; both must be requests a second")
        name = name_of(source) if is_path(source) else "history"
        return replace(History.of(name, series, calendar=samples.calendar), notes=tuple(notes))
