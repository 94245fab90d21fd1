"""`trimtab.read_log`."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from .._policy import Policy
from .columns import Labels, Numbers, Readings
from .replay import Understudy
from .walk import Fields, Follower, Reading, Segment, Source, Visitor, numbered

# The type in the table and, for numbers, the `array` type in which they are gathered.
_COUNT, _MAYBE_COUNT, _MAYBE_TIME = ("int64", "I"), ("Int64", "I"), ("Int64", "q")
_SHARE, _TEXT = ("float64", "d"), ("string", "")
_COLUMNS = {
    "t_ms": ("int64", "q"),
    **dict.fromkeys(("replicas", "ready", "desired"), _COUNT),
    "reason": _TEXT,
    **dict.fromkeys(("commanded_ms", "activated_ms"), _MAYBE_TIME),
    **dict.fromkeys(("proposed", "rule"), _MAYBE_COUNT),
    "until_ms": _MAYBE_TIME,
    "state": _TEXT,
    "admit": _SHARE,
    **dict.fromkeys(("concurrency_limit", "warm_pool", "startup_ms"), _MAYBE_COUNT),
    **dict.fromkeys(("alerts", "conditions"), ("object", "")),
    "admitted": _SHARE,
    "status_replicas": _MAYBE_COUNT,
    "unix_ms": _MAYBE_TIME,
    **dict.fromkeys(("segment", "revision", "policy"), _COUNT),
}
_OTHER_COLUMNS = {"other_desired": _COUNT, "other_reason": _TEXT, "other_admit": _SHARE}
# What pandas can show as a date.
_LATEST_MS = pd.Timestamp.max.value // 1_000_000


def read_log(log: "Source | Iterable[Source]", *, policy: Policy | None = None) -> pd.DataFrame:
    """A decision log as a table with a row for each decision.

    `log` is a path, bytes, or a list of rotated files, oldest first. With `policy`, the columns `other_desired`,
    `other_reason` and `other_admit` hold what that policy would have answered to the same observations.

    What is cut off or damaged is skipped with a warning, and `attrs["damaged"]` lists the damage.
    """
    rows = _Rows(None if policy is None else Understudy(policy))
    rows.read(log)
    if rows.understudy:
        rows.understudy.check_metrics()
    # One at a time, so that the packed columns are let go as the others are made.
    table = pd.DataFrame({name: rows.columns.pop(name).unpacked() for name in list(rows.columns)}, copy=False)
    unix_ms = table["unix_ms"]
    table.insert(
        0, "time", pd.to_datetime(unix_ms.where(unix_ms.between(-_LATEST_MS, _LATEST_MS)), unit="ms", utc=True)
    )
    table.attrs["policies"] = [logged.to_dict() for logged in rows.policies]
    table.attrs["damaged"] = rows.damaged
    return table


class _Rows(Visitor):
    def __init__(self, understudy: Understudy | None) -> None:
        super().__init__()
        self.understudy = understudy
        self.policies: dict[Policy, int] = {}
        kinds = _COLUMNS | (_OTHER_COLUMNS if understudy else {})
        self.columns: dict[str, Any] = {
            name: Numbers(code, dtype) if code else Labels(dtype) for name, (dtype, code) in kinds.items()
        }
        self._origin: Fields = {}
        self._metrics: list[tuple[str, str]] = []
        # The count that the latest row asked for, if that was a change.
        self._asked: int | None = None
        # For each kind of event, the rows that are still waiting for it, by the count that they asked for.
        self._waiting: dict[str, dict[int, int]] = {"commanded": {}, "activated": {}}

    def _begin(self, segment: Segment) -> list[Follower]:
        index = self.policies.setdefault(segment.policy, len(self.policies))
        self._origin = {"segment": self.segments - 1, "revision": segment.revision, "policy": index}
        self._metrics = [(f"metric.{name}", f"metric_t_ms.{name}") for name in numbered(segment.policy.metrics)]
        for reading, time in self._metrics:
            if reading not in self.columns:
                self.columns |= {reading: Readings(self.decisions), time: Numbers("q", "Int64", self.decisions)}
        return self.understudy.followers(segment) if self.understudy else []

    def step(self, fleet: Fields, readings: list[Reading], logged: Fields, answers: list[Fields]) -> None:
        # Parquet cannot hold a column of empty dicts.
        row = {**fleet, **logged, **self._origin, "conditions": logged["conditions"] or None}
        for (reading, time), (value, each, taken_ms) in zip(self._metrics, readings, strict=False):
            row[reading], row[time] = value if each is None else each, taken_ms
        if self.understudy:
            row |= {f"other_{key}": value for key, value in self.understudy.answer(answers).items()}
        for name, column in self.columns.items():
            column.append(row.get(name))
        asked = row["desired"] if row["desired"] != row["replicas"] else None
        if asked is not None and asked != self._asked:
            for waiting in self._waiting.values():
                waiting.pop(asked, None)
                waiting[asked] = self.decisions
        self._asked = asked
        self.decisions += 1

    def event(self, name: str, t_ms: int, replicas: int) -> None:
        waiting = self._waiting[name]
        if replicas in waiting:
            self.columns[f"{name}_ms"].packed[waiting[replicas]] = t_ms
            # Earlier decisions have been overtaken.
            while replicas in waiting:
                del waiting[next(iter(waiting))]
