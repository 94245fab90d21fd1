"""Reads log files, and gives their steps to a visitor in batches."""

import io
import os
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._files import read_whole
from .._native import Controller, walk_log
from .._policy import Policy
from ..errors import Error, about
from .sink import SEGMENT_START, is_log
from .understudy import Follower, Understudy

Source: TypeAlias = str | os.PathLike[str] | bytes
Fields: TypeAlias = dict[str, Any]
Rows: TypeAlias = NDArray[np.void]
# The row and the metric of each reading that has a number for each replica, and those numbers.
Lists: TypeAlias = list[tuple[int, int, list[float]]]

ABSENT = -(2**63)
# The parts of a row, as `replay.rs` writes them. A label stands for a reason, a state, alerts and conditions.
FLEET, READING, DECISION = (
    np.dtype([(name, float if name in ("admitted", "value", "admit") else np.int64) for name in names.split()])
    for names in (
        "t_ms unix_ms replicas ready status_replicas admitted",
        "value t_ms",
        "label desired proposed rule until_ms admit concurrency_limit warm_pool startup_ms",
    )
)
_SOURCES = (str, os.PathLike, bytes, bytearray, memoryview)
_STORED_KINDS = {b"TRIMP": "a stored policy", b"TRIMS": "a snapshot"}


class Visitor:
    """A row has the `logged` decision, and then those of the controllers that follow it: `replayed` and `other`.

    `walk_log` calls `segment` and the methods below it.
    """

    def __init__(self, other: Policy | str | os.PathLike[str] | None, *, replays: bool) -> None:
        self.understudy = None if other is None else Understudy(other)
        self._deciders = ("logged", "replayed", "other")[: 3 if self.understudy else 1 + replays]
        self.segments = self.decisions = self.cut_offs = 0
        self.damaged: list[Fields] = []
        self.labels: list[Fields] = []
        self.policies: dict[Policy, int] = {}

    def read(self, sources: Source | Iterable[Source]) -> None:
        """The files come oldest first."""
        several = isinstance(sources, Iterable) and not isinstance(sources, (*_SOURCES, io.IOBase))
        for source in sources if several else [sources]:  # type: ignore[union-attr]
            self._name = os.fspath(source) if isinstance(source, str | os.PathLike) else "log"
            with about(self._name):
                self._length = len(data := _content(source))
                walk_log(data, self)
        if self.damaged and not self.decisions:
            problem = "at byte {offset}, {problem}; no decision can be read".format(**self.damaged[0])
            raise Error(problem, code="damaged", source=self.damaged[0]["file"])
        if self.understudy:
            self.understudy.check_metrics()

    def take(self, rows: Rows, lists: Lists) -> None:
        raise NotImplementedError

    def segment(self, revision: int, policy: bytes, snapshot: bytes) -> tuple[int, list[Follower]]:
        self.segments, self.revision, self.policy = self.segments + 1, revision, Policy.from_bytes(policy)
        self.policies.setdefault(self.policy, len(self.policies))
        metrics, deciders = len(self.policy.metrics), [(name, DECISION) for name in self._deciders]
        self._row = np.dtype([("fleet", FLEET), ("readings", READING, (metrics,)), *deciders])
        if "replayed" not in self._deciders:
            return metrics, []
        own = Controller.restore(self.policy, snapshot)
        others = [self.understudy.follower(own, snapshot)] if self.understudy else []
        return metrics, [(own, list(range(metrics))), *others]

    def steps(self, words: NDArray[np.int64], lists: Lists) -> None:
        rows = words.view(self._row)
        if self.understudy and len(refused := rows["other"]["label"][rows["other"]["desired"] == ABSENT]):
            raise Error(f"the other policy refuses a logged observation: {self.labels[refused[0]]['refused']}")
        self.take(rows, lists)
        self.decisions += len(rows)

    def label(self, names: Fields) -> int:
        if names not in self.labels:
            self.labels.append(names)
        return self.labels.index(names)

    def event(self, name: str, waiting_rows: int, t_ms: int, replicas: int) -> None:
        """Only tables show these. `waiting_rows` came before it, and are not yet in `decisions`."""

    def cut_off(self, offset: int) -> None:
        self.cut_offs += 1
        message = f"{self._name}: the record at byte {offset} was cut off; every whole record has been read"
        warnings.warn(message, stacklevel=4)

    def damage(self, offset: int, end: int, problem: str) -> None:
        self.damaged.append({"file": self._name, "offset": offset, "bytes": end - offset, "problem": problem})
        rest = f"the next segment begins at byte {end}" if end < self._length else "no intact segment follows"
        message = f"{self._name}: at byte {offset}, {problem}; {end - offset:,} bytes are skipped, and {rest}"
        warnings.warn(message, stacklevel=4)


def _content(source: object) -> bytes:
    if not isinstance(source, _SOURCES):
        raise Error(f"must be a path, bytes or a list of those, not {source!r:.60}")
    data = read_whole(source, 2**30, "rotate it sooner") if isinstance(source, str | os.PathLike) else bytes(source)
    if not is_log(io.BytesIO(data)):
        kind = _STORED_KINDS.get(data[: len(SEGMENT_START)])
        problem = f"this is {kind}, not a decision log" if kind else "this does not begin a decision log"
        raise Error(problem, code="damaged")
    return data
