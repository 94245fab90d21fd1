"""Reads log files, and gives each entry to a visitor."""

import gzip
import io
import os
import warnings
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from .. import _native
from .._policy import Policy
from .sink import SEGMENT_START, is_log

Source: TypeAlias = "str | os.PathLike[str] | bytes"
Fields: TypeAlias = dict[str, Any]
# The number, the numbers for each replica if it has those in its place, and the time.
Reading: TypeAlias = tuple[float, list[float] | None, int | None]
# A controller to step, and for each of its metrics the index of the logged reading.
Follower: TypeAlias = tuple[_native.Controller, list[int]]

_LARGEST_FILE = 2**30
_STORED_KINDS = {b"TRIMP": "a stored policy", b"TRIMS": "a snapshot"}


@dataclass(frozen=True)
class Segment:
    revision: int
    policy: Policy
    snapshot: bytes

    def controller(self, policy: Policy) -> _native.Controller:
        return _native.Controller.restore(policy, self.snapshot)


class Visitor:
    """`_native.walk_log` calls the methods without an underscore. `step` counts `decisions`."""

    def __init__(self) -> None:
        self.segments = 0
        self.decisions = 0
        self.cut_offs = 0
        self.damaged: list[Fields] = []
        self._name = ""
        self._length = 0

    def read(self, sources: "Source | Iterable[Source]") -> None:
        """The files come oldest first."""
        single = isinstance(sources, str | os.PathLike | bytes | bytearray | memoryview)
        if not single and (not isinstance(sources, Iterable) or isinstance(sources, io.IOBase)):
            raise ValueError(f"log: must be a path, bytes or a list of those, not {sources!r:.60}")
        for source in [sources] if single else sources:  # type: ignore[union-attr]
            self._name = os.fspath(source) if isinstance(source, str | os.PathLike) else "log"
            try:
                self._walk(_content(source))
            except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise ValueError(f"{self._name}: {error}") from None
        if self.damaged and not self.decisions:
            raise ValueError("{file}: at byte {offset}, {problem}; no decision can be read".format(**self.damaged[0]))

    def _walk(self, data: bytes) -> None:
        self._length = len(data)
        _native.walk_log(data, self)

    def segment(self, revision: int, policy: bytes, snapshot: bytes) -> list[Follower]:
        self.segments += 1
        return self._begin(Segment(revision, Policy.from_bytes(policy), snapshot))

    def _begin(self, segment: Segment) -> list[Follower]:
        raise NotImplementedError

    def step(self, fleet: Fields, readings: list[Reading], logged: Fields, answers: list[Fields]) -> None:
        raise NotImplementedError

    def event(self, name: str, t_ms: int, replicas: int) -> None:
        """Only tables show these."""

    def cut_off(self, offset: int) -> None:
        self.cut_offs += 1
        message = f"{self._name}: the record at byte {offset} was cut off; every whole record has been read"
        warnings.warn(message, stacklevel=5)

    def damage(self, offset: int, end: int, problem: str) -> None:
        self.damaged.append({"file": self._name, "offset": offset, "bytes": end - offset, "problem": problem})
        rest = f"the next segment begins at byte {end}" if end < self._length else "no intact segment follows"
        message = f"{self._name}: at byte {offset}, {problem}; {end - offset:,} bytes are skipped, and {rest}"
        warnings.warn(message, stacklevel=5)


def _content(source: object) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        opened: io.BufferedIOBase = io.BytesIO(source)
    elif isinstance(source, str | os.PathLike):
        opened = gzip.open(source) if os.fspath(source).endswith(".gz") else open(source, "rb")  # noqa: SIM115
    else:
        raise ValueError(f"must be a path or bytes, not {source!r:.60}")
    # Unlike a bytearray, this becomes bytes without a copy.
    with opened as file, io.BytesIO() as data:
        while chunk := file.read(2**20):
            if data.tell() == 0 and not is_log(io.BytesIO(chunk)):
                kind = _STORED_KINDS.get(chunk[: len(SEGMENT_START)])
                raise ValueError(
                    f"this is {kind}, not a decision log" if kind else "this does not begin a decision log"
                )
            data.write(chunk)
            if data.tell() > _LARGEST_FILE:
                raise ValueError("a log file may hold at most 1 GiB; rotate it sooner")
        return data.getvalue()


def numbered(names: Sequence[str]) -> list[str]:
    """Tells apart the metrics of an import that repeats a name: `cpu`, `cpu#2`."""
    counts = [names[: index + 1].count(name) for index, name in enumerate(names)]
    return [name if count == 1 else f"{name}#{count}" for name, count in zip(names, counts, strict=True)]
