"""`trimtab.Recommender`."""

from __future__ import annotations

from functools import partial
from hashlib import blake2b
from numbers import Integral
from reprlib import repr as brief
from typing import TYPE_CHECKING

from .._durations import to_ms
from .._native import VerticalRecommender
from ..errors import Error
from .amounts import Resources, filled, to_amount, to_pair, to_reading
from .policy import VerticalPolicy, or_default
from .results import Sizing, to_sizing

if TYPE_CHECKING:
    from typing_extensions import Buffer

MAX_PODS = 100_000


class Recommender:
    """Learns one container's usage over all of a workload's pods, of which `pods` may be heard from in an hour.

    CPU is in cores and memory in bytes. Either may be given as a Kubernetes quantity.
    """

    def __init__(self, policy: VerticalPolicy | None = None, *, container: str | None = None, pods: int = 1000) -> None:
        if isinstance(pods, bool) or not hasattr(pods, "__index__") or not 1 <= pods <= MAX_PODS:
            raise Error(f"must be a whole number from 1 to {MAX_PODS}, not {brief(pods)}", "pods")
        self._policy, self._pods = or_default(policy), pods
        self._container = self._policy._choose(container)
        self._current = self._policy._current.get(self._container or "", ((None, None), (None, None)))
        self._core = VerticalRecommender(self._policy._config(self._container), pods)

    def observe(self, *, t_ms: int, pod: int | str = 0, cpu: object = None, memory: object = None) -> bool:
        """Takes one pod's usage, about once a minute. None, NaN, infinite and negative readings are missing.

        Returns False if a reading was dropped for being older than that pod's last.
        """
        return self._core.observe(t_ms, _number_of(pod), (to_reading("cpu", cpu), to_reading("memory", memory)))

    def out_of_memory(self, *, t_ms: int, pod: int | str = 0, request: object = None) -> bool:
        """Takes a kill of a container that requested `request` (default: what the manifest's workload does)."""
        amount = self._current[0][1] if request is None else to_amount("memory", request, "request")
        return self._core.out_of_memory(t_ms, _number_of(pod), amount or 0)

    def recommend(
        self, *, requests: Resources | None = None, limits: Resources | None = None, killed_after: object = None
    ) -> Sizing:
        """Sizes a container that now has `requests` and `limits`. Those not given are the manifest's workload's.

        `killed_after` is how long its last run lasted, if that ended in an out-of-memory kill.
        """
        core = self._core.recommend(
            filled(to_pair(requests, "requests"), self._current[0]),
            filled(to_pair(limits, "limits"), self._current[1]),
            None if killed_after is None else to_ms(killed_after, "killed_after"),
        )
        return to_sizing(core)

    def snapshot(self) -> bytes:
        """All the history, as bytes that every later release and every platform can restore."""
        return self._core.snapshot()

    @classmethod
    def restore(
        cls,
        policy: VerticalPolicy | None,
        snapshot: Buffer,
        *,
        container: str | None = None,
        pods: int = 1000,
        now_ms: int | None = None,
        downtime_ms: int | None = None,
    ) -> Recommender:
        """A recommender with a snapshot's history. The policy may have been edited since.

        If the clock has a new origin, give `now_ms` and, if it is known, the `downtime_ms` since the last reading.
        """
        recommender = cls(policy, container=container, pods=pods)
        recommender._core.restore(snapshot, now_ms, downtime_ms)
        return recommender

    def __reduce__(self) -> tuple[object, ...]:
        restore = partial(self.restore, container=self._container, pods=self._pods)
        return restore, (self._policy, self.snapshot())


def _number_of(pod: object) -> int:
    if isinstance(pod, str):
        return int.from_bytes(blake2b(pod.encode(), digest_size=8).digest(), "little")
    if isinstance(pod, Integral) and 0 <= int(pod) < 2**64:
        return int(pod)
    raise Error(f"must be a name or a whole number that fits 64 bits, not {brief(pod)}", "pod")
