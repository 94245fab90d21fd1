"""Another policy, which takes over a log's state and is then given the same observations."""

import os
from collections.abc import Sequence
from typing import TypeAlias

from .._native import Controller
from .._policy import Policy, load
from ..errors import Error

# A controller to step, and for each of its metrics the index of the logged reading.
Follower: TypeAlias = tuple[Controller, list[int]]


class Understudy:
    def __init__(self, policy: Policy | str | os.PathLike[str]) -> None:
        self._policy = load(policy) if isinstance(policy, str | os.PathLike) else policy
        if not isinstance(self._policy, Policy):
            raise Error(f"must be a trimtab.Policy or a path, not {policy!r:.60}", "policy")
        self._controllers: tuple[Controller, Controller] | None = None
        self._logged_metrics: dict[str, None] = {}

    def follower(self, own: Controller, snapshot: bytes) -> Follower:
        """`own` follows the logged policy through the segment, which tells a rotation from a restart at its end."""
        continues = self._controllers and self._controllers[1].snapshot() == snapshot
        other = self._controllers[0] if self._controllers and continues else Controller.restore(self._policy, snapshot)
        logged, self._controllers = numbered(own.policy.metrics), (other, own)
        self._logged_metrics |= dict.fromkeys(logged)
        return other, [logged.index(name) if name in logged else len(logged) for name in numbered(self._policy.metrics)]

    def check_metrics(self) -> None:
        """A metric that some segments lack is missing there, but one that all lack is a mistake."""
        for name in numbered(self._policy.metrics):
            if self._controllers and name not in self._logged_metrics:
                known = ", ".join(self._logged_metrics) or "none"
                raise Error(f"reads the metric {name!r}, which the log does not have; it has {known}", "policy")


def numbered(names: Sequence[str]) -> list[str]:
    """Tells apart the metrics of an import that repeats a name: `cpu`, `cpu#2`."""
    counts = [names[: index + 1].count(name) for index, name in enumerate(names)]
    return [name if count == 1 else f"{name}#{count}" for name, count in zip(names, counts, strict=True)]
