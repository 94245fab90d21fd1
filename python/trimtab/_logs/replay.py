"""`trimtab.replay`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from .._native import LOGIC_REVISION
from .._policy import Policy
from .walk import ABSENT, Fields, Lists, Rows, Source, Visitor


@dataclass
class Tally:
    """The decisions that one revision of the logic made, and those that this release makes differently."""

    revision: int
    decisions: int = 0
    differences: int = 0
    first_difference: Fields | None = None


@dataclass(slots=True)
class Stretch:
    """Steps in a row with the same two counts."""

    t_ms: int
    logged: int
    other: int
    other_reason: str
    steps: int = 0


@dataclass
class Answers:
    """What another policy would have answered, and how often that was more or fewer replicas."""

    decisions: int = 0
    higher: int = 0
    lower: int = 0
    stretches: list[Stretch] = field(default_factory=list, repr=False)
    steps: list[Fields] | None = field(default=None, repr=False)


@dataclass
class Replay(Tally):
    """What `trimtab.replay` found. The tally is of this release's logic, and `other_logic` has any other's."""

    other_logic: list[Tally] = field(default_factory=list)
    segments: int = 0
    cut_offs: int = 0
    damaged: list[Fields] = field(default_factory=list)
    other: Answers | None = None


def replay(
    log: Source | Iterable[Source], *, policy: Policy | str | os.PathLike[str] | None = None, steps: bool = False
) -> Replay:
    """Gives a log's observations to its own policy again, and checks that each decision repeats.

    `log` is a path, bytes, or a list of rotated files, oldest first. With `policy`, the result's `other` holds what
    that policy would have answered, and with `steps` it keeps both decisions of every step.
    """
    walk = _Replaying(policy, Answers(steps=[] if steps else None))
    walk.read(log)
    own, other = walk.tallies.pop(LOGIC_REVISION), walk.answers if walk.understudy else None
    found: Fields = {"segments": walk.segments, "cut_offs": walk.cut_offs, "damaged": walk.damaged}
    return Replay(**vars(own) | found, other_logic=list(walk.tallies.values()), other=other)


class _Replaying(Visitor):
    def __init__(self, policy: Policy | str | os.PathLike[str] | None, answers: Answers) -> None:
        super().__init__(policy, replays=True)
        self.tallies, self.answers = {LOGIC_REVISION: Tally(LOGIC_REVISION)}, answers

    def take(self, rows: Rows, lists: Lists) -> None:
        tally = self.tallies.setdefault(self.revision, Tally(self.revision))
        differing = np.flatnonzero(rows["logged"] != rows["replayed"]).tolist()
        tally.decisions += len(rows)
        tally.differences += len(differing)
        if differing and not tally.first_difference:
            row = rows[differing[0]]
            place = {"index": self.decisions + differing[0], "segment": self.segments - 1}
            both = {name: self._fields(row[name]) for name in ("logged", "replayed")}
            tally.first_difference = place | {"t_ms": int(row["fleet"]["t_ms"])} | both
        if self.understudy:
            self._compare(rows)

    def _compare(self, rows: Rows) -> None:
        answers, logged, other = self.answers, rows["logged"]["desired"], rows["other"]["desired"]
        answers.decisions += len(rows)
        answers.higher += int((other > logged).sum())
        answers.lower += int((other < logged).sum())
        stretches, columns = answers.stretches, (rows["fleet"]["t_ms"], logged, other, rows["other"]["label"])
        for t_ms, was, asked, label in np.transpose(columns).tolist():
            if not stretches or (was, asked) != (stretches[-1].logged, stretches[-1].other):
                stretches.append(Stretch(t_ms, was, asked, self.labels[label]["reason"]))
            stretches[-1].steps += 1
        if answers.steps is not None:
            for row in rows:
                seen = self._fields(row["fleet"][["t_ms", "unix_ms", "replicas", "ready"]])
                answers.steps.append(seen | {name: self._fields(row[name]) for name in ("logged", "other")})

    def _fields(self, part: np.void) -> Fields:
        pairs = zip(part.dtype.names or (), part.item(), strict=True)
        fields: Fields = {name: None if number == ABSENT else number for name, number in pairs}
        label = self.labels[fields.pop("label")] if "label" in fields else {}
        return label if "refused" in label else fields | label
