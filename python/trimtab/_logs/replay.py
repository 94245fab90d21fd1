"""Gives a log's observations to its own policy again, or to another."""

from dataclasses import dataclass

from .._native import LOGIC_REVISION, Controller
from .._policy import Policy
from .walk import Fields, Follower, Reading, Segment, Visitor, numbered


def _own(segment: Segment) -> Follower:
    return segment.controller(segment.policy), list(range(len(segment.policy.metrics)))


@dataclass
class Tally:
    """The decisions that one revision of the logic made."""

    decisions: int = 0
    differences: int = 0
    first_difference: Fields | None = None


class Proof(Visitor):
    """Checks that each decision repeats."""

    def __init__(self) -> None:
        super().__init__()
        self.by_revision = {LOGIC_REVISION: Tally()}
        self._tally = self.by_revision[LOGIC_REVISION]

    def _begin(self, segment: Segment) -> list[Follower]:
        self._tally = self.by_revision.setdefault(segment.revision, Tally())
        return [_own(segment)]

    def step(self, fleet: Fields, readings: list[Reading], logged: Fields, answers: list[Fields]) -> None:
        (replayed,), tally = answers, self._tally
        if replayed != logged:
            tally.differences += 1
            tally.first_difference = tally.first_difference or {
                "index": self.decisions,
                "segment": self.segments - 1,
                "t_ms": fleet["t_ms"],
                "logged": logged,
                "replayed": replayed,
            }
        tally.decisions += 1
        self.decisions += 1


class Understudy:
    """Another policy, which takes over the logged state and is then given the same observations."""

    def __init__(self, policy: Policy) -> None:
        if not isinstance(policy, Policy):
            raise ValueError(f"policy: must be a trimtab.Policy, from trimtab.load, not {policy!r:.60}")
        self._policy = policy
        self._controllers: tuple[Controller, Controller] | None = None
        self._logged_metrics: dict[str, None] = {}

    def followers(self, segment: Segment) -> list[Follower]:
        """Its own comes first. The other follows the logged policy, to tell a rotation from a restart."""
        continues = self._controllers and self._controllers[1].snapshot() == segment.snapshot
        other = self._controllers[0] if self._controllers and continues else segment.controller(self._policy)
        own, logged = _own(segment), numbered(segment.policy.metrics)
        self._controllers = other, own[0]
        self._logged_metrics |= dict.fromkeys(logged)
        order = [logged.index(name) if name in logged else len(logged) for name in numbered(self._policy.metrics)]
        return [(other, order), own]

    def answer(self, answers: list[Fields]) -> Fields:
        if "refused" in answers[0]:
            raise ValueError(f"the other policy refuses a logged observation: {answers[0]['refused']}")
        return answers[0]

    def check_metrics(self) -> None:
        """A metric that some segments lack is missing there, but one that all lack is a mistake."""
        for name in numbered(self._policy.metrics):
            if self._controllers and name not in self._logged_metrics:
                known = ", ".join(self._logged_metrics) or "none"
                raise ValueError(f"policy: reads the metric {name!r}, which the log does not have; it has {known}")


@dataclass(slots=True)
class Stretch:
    """Steps in a row with the same two counts."""

    t_ms: int
    logged: int
    other: int
    other_reason: str
    steps: int = 0


class Comparison(Visitor):
    """Sets another policy's answers beside the logged ones. Only with `in_full` is every step kept."""

    def __init__(self, policy: Policy, in_full: bool) -> None:
        super().__init__()
        self.understudy = Understudy(policy)
        self.stretches: list[Stretch] = []
        self.steps: list[Fields] | None = [] if in_full else None

    def _begin(self, segment: Segment) -> list[Follower]:
        return self.understudy.followers(segment)

    def step(self, fleet: Fields, readings: list[Reading], logged: Fields, answers: list[Fields]) -> None:
        other = self.understudy.answer(answers)
        counts = logged["desired"], other["desired"]
        if not self.stretches or counts != (self.stretches[-1].logged, self.stretches[-1].other):
            self.stretches.append(Stretch(fleet["t_ms"], *counts, other["reason"]))
        self.stretches[-1].steps += 1
        self.decisions += 1
        if self.steps is not None:
            seen = {key: fleet[key] for key in ("t_ms", "unix_ms", "replicas", "ready")}
            self.steps.append(seen | {"logged": logged, "other": other})
