"""`trimtab.read_log`."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._policy import Policy
from .understudy import numbered
from .walk import ABSENT, DECISION, FLEET, READING, Lists, Rows, Source, Visitor

_COLUMNS = (
    *("t_ms", "replicas", "ready", "desired", "reason", "commanded_ms", "activated_ms", "proposed", "rule", "until_ms"),
    *("state", "admit", "concurrency_limit", "warm_pool", "startup_ms", "alerts", "conditions", "admitted"),
    *("status_replicas", "unix_ms", "segment", "revision", "policy"),
)
_ALWAYS_THERE = ("t_ms", "replicas", "ready", "desired")
# What pandas can show as a date.
_LATEST_MS = pd.Timestamp.max.value // 1_000_000


def read_log(log: Source | Iterable[Source], *, policy: Policy | str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """A decision log as a table with a row for each decision.

    `log` is a path, bytes, or a list of rotated files, oldest first. With `policy`, the columns `other_desired`,
    `other_reason` and `other_admit` hold what that policy would have answered to the same observations.

    What is cut off or damaged is skipped with a warning, and `attrs["damaged"]` lists the damage.
    """
    walk = _Gathering(policy)
    walk.read(log)
    found = walk.columns("fleet", FLEET) | walk.columns("logged", DECISION)
    origins = np.repeat(np.array(walk.origins, np.int64).reshape(-1, 3).T, list(map(len, walk.batches)), axis=1)
    found |= zip(("segment", "revision", "policy"), origins, strict=True)
    for name, events in walk.events.items():
        found[f"{name}_ms"] = _optional(_event_times(found["desired"], found["replicas"], events))
    unix_ms = found["unix_ms"].to_numpy(np.int64, na_value=ABSENT)
    times = (
        np.where((unix_ms >= -_LATEST_MS) & (unix_ms <= _LATEST_MS), unix_ms, ABSENT)
        .view("datetime64[ms]")
        .astype("datetime64[us]")
    )
    columns = {"time": pd.to_datetime(times, utc=True)} | {name: found[name] for name in _COLUMNS}
    if walk.understudy:
        other = walk.columns("other", DECISION)
        columns |= {f"other_{name}": other[name] for name in ("desired", "reason", "admit")}
    for name in dict.fromkeys(name for logged in walk.policies for name in numbered(logged.metrics)):
        columns[f"metric.{name}"], columns[f"metric_t_ms.{name}"] = walk.readings(name)
    table = pd.DataFrame(columns, copy=False)
    table.attrs = {"policies": [logged.to_dict() for logged in walk.policies], "damaged": walk.damaged}
    return table


class _Gathering(Visitor):
    def __init__(self, policy: Policy | str | os.PathLike[str] | None) -> None:
        super().__init__(policy, replays=False)
        self.batches: list[Rows] = []
        self.origins: list[tuple[int, int, int]] = []
        self.events: dict[str, list[tuple[int, int, int]]] = {"commanded": [], "activated": []}
        self._metrics: list[tuple[int, list[str], Lists]] = []

    def take(self, rows: Rows, lists: Lists) -> None:
        self.batches.append(rows)
        self.origins.append((self.segments - 1, self.revision, self.policies[self.policy]))
        self._metrics.append((self.decisions, numbered(self.policy.metrics), lists))

    def event(self, name: str, waiting_rows: int, t_ms: int, replicas: int) -> None:
        self.events[name].append((self.decisions + waiting_rows, replicas, t_ms))

    def columns(self, part: str, dtype: np.dtype[np.void]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name in dtype.names or ():
            numbers = np.concatenate([np.empty(0, dtype[name]), *(rows[part][name] for rows in self.batches)])
            if name == "label":
                for key, kind in (("reason", "string"), ("state", "string"), ("alerts", "O"), ("conditions", "O")):
                    # Parquet cannot hold a column of empty dicts.
                    distinct = pd.Series(
                        [None if each.get(key) == {} else each.get(key) for each in self.labels], dtype=kind
                    )
                    found[key] = pd.Series(distinct.array.take(numbers), dtype=kind, copy=False)
            else:
                found[name] = numbers if name in _ALWAYS_THERE or numbers.dtype == float else _optional(numbers)
        return found

    def readings(self, name: str) -> tuple[Any, Any]:
        """A number or a list for each row, and when it was taken. A negative number is a missing one."""
        found = np.full(self.decisions, np.array((np.nan, ABSENT), READING))
        listed: dict[int, list[float]] = {}
        for rows, (first, names, lists) in zip(self.batches, self._metrics, strict=True):
            if name in names:
                found[first : first + len(rows)] = rows["readings"][:, names.index(name)]
                listed |= {first + row: each for row, metric, each in lists if names[metric] == name}
        values: Any = np.where(found["value"] >= 0, found["value"], np.nan).astype("O" if listed else "d", copy=False)
        for row, each in listed.items():
            each[:] = [number if number >= 0 else np.nan for number in each]
            values[row] = each
        return pd.Series(values, dtype=values.dtype, copy=False), _optional(found["t_ms"].copy())


def _optional(numbers: NDArray[np.int64]) -> Any:
    return pd.arrays.IntegerArray(numbers, numbers == ABSENT)


def _event_times(desired: Any, replicas: Any, events: list[tuple[int, int, int]]) -> NDArray[np.int64]:
    """Puts each event's time on the row that first asked for its count."""
    times, asked = np.full(len(desired), ABSENT), np.where(desired != replicas, desired, -1)
    asking = np.flatnonzero((asked >= 0) & (np.diff(asked, prepend=-1) != 0))[::-1].tolist()
    waiting: dict[int, int] = {}
    for rows_before, count, t_ms in events:
        while asking and asking[-1] < rows_before:
            row = asking.pop()
            waiting.pop(asked[row], None)
            waiting[asked[row]] = row
        if count in waiting:
            times[waiting[count]] = t_ms
        # Earlier decisions have been overtaken.
        while count in waiting:
            del waiting[next(iter(waiting))]
    return times
