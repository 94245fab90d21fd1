"""A policy as the checks see it: its native form, what its metrics measure, and its dead time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from .._durations import to_ms
from .._fields import Fields
from .._importers.candidate import THE_COUNT
from .._kubernetes.objects import Cluster, Object
from .._native import policy_timings
from .._policy import Policy
from .._policy.uses import Use, uses_in

# Kubernetes says nothing of these in a manifest. Its resource metrics average 15 s and are scraped as often.
_RESOURCE_LAG_MS = 30_000
_ADAPTER_LAG_MS = 60_000
_QUERY_RANGE = re.compile(r"\[((?:\d+(?:ms|[smhdw]))+)[\]:]")


@dataclass(frozen=True)
class Given:
    """What the user knows better than the file."""

    metric_window_ms: int | None = None
    startup_ms: int | None = None
    warmup_ms: int | None = None
    growth_a_minute: float = 0.05


class Timing(NamedTuple):
    """The delays that a rule adds, with the core's defaults filled in."""

    period_ms: int
    window_ms: int
    cooldown_ms: int
    warmup_ms: int


@dataclass(frozen=True, kw_only=True)
class Metric(Use):
    """A use, with its rule's settings and its delays."""

    body: Mapping[str, Any]
    # From a change in load until the reading shows all of it, before any window of the rule's own.
    lag_ms: int
    timing: Timing

    @property
    def resource(self) -> str:
        """What a resource metric reads, which KEDA may know by another name."""
        return "cpu" if self.body.get("cpu") else "memory" if self.measures == "memory" else self.name

    @property
    def can_grow(self) -> bool:
        return self.kind != "aws_step" or any(step["by"] > 0 for step in self.body["steps"])

    @property
    def multiplies_the_count(self) -> bool:
        """Whether the rule applies its ratio to the pods of now, whichever pods the reading came from."""
        return self.kind == "hpa" and not self.shared


@dataclass(frozen=True)
class DeadTime:
    metric_window_ms: int
    interval_ms: int
    startup_ms: int
    warmup_ms: int

    @property
    def total_ms(self) -> int:
        return self.metric_window_ms + self.interval_ms + self.startup_ms + self.warmup_ms

    @property
    def oscillation_period_ms(self) -> int:
        return 2 * self.total_ms


def duration(section: Mapping[str, Any], key: str) -> int:
    return to_ms(section[key], key) if key in section else 0


@dataclass
class Subject:
    policy: Policy
    # The objects of every file given, which may hold the policy's workload or a VPA.
    cluster: Cluster
    given: Given

    @cached_property
    def manifest(self) -> Object:
        return Object(self.policy._origin.document or {})

    @property
    def counts_replicas(self) -> bool:
        """A table's capacity units, for one, neither start nor restart."""
        return THE_COUNT not in self.policy._origin.measures

    @property
    def can_overshoot(self) -> bool:
        return self.counts_replicas and self.policy.max - self.policy.min > 1

    @cached_property
    def native(self) -> dict[str, Any]:
        return self.policy.to_dict()

    @cached_property
    def spec(self) -> Fields:
        """That of an imported Kubernetes object, or else nothing."""
        return Fields(self.policy._origin.document).child("spec")

    def rules(self, *kinds: str) -> list[Mapping[str, Any]]:
        return [body for rule in self.native["rules"] for kind, body in rule.items() if kind in kinds]

    def setting(self, name: str) -> float:
        """One of the main settings, with the core's default filled in."""
        return self.policy._outline[name]

    def worded(self, native: str, **peers: str) -> str:
        """A fix in the words of the policy's own format. KEDA embeds an HPA's."""
        kind = self.policy.kind
        return peers.get(kind) or (
            peers.get("hpa", native) if "kubernetes" in self.native and kind != "autoscaler" else native
        )

    @cached_property
    def metrics(self) -> list[Metric]:
        timings = [Timing(*timing) for timing in policy_timings(self.policy.to_bytes())]
        return [self._metric(use, timings[use.rule]) for use in uses_in(self.native, self.policy)]

    def measuring(self, *what: str) -> list[Metric]:
        return [metric for metric in self.metrics if metric.measures in what]

    @cached_property
    def dead_time(self) -> DeadTime:
        given, native = self.given, self.native
        windows = [metric.lag_ms + metric.timing.window_ms for metric in self.metrics if metric.can_grow]
        # An AWS warm-up runs from the launch, so it includes the start-up.
        startup_ms = self.policy.startup_ms if given.startup_ms is None else given.startup_ms
        if "aws" in native:
            warmup_ms = max([0, *(metric.timing.warmup_ms - startup_ms for metric in self.metrics)])
        else:
            warmup_ms = max((duration({**native, **metric.body}, "warmup") for metric in self.metrics), default=0)
        warmup_ms = warmup_ms if given.warmup_ms is None else given.warmup_ms
        return DeadTime(max(windows, default=0), self.policy.interval_ms, startup_ms, warmup_ms)

    def _metric(self, use: Use, timing: Timing) -> Metric:
        body, stated_ms = self.native["rules"][use.rule][use.kind], self.given.metric_window_ms
        lag_ms = self._lag_ms(use, body) + timing.period_ms if stated_ms is None else stated_ms
        return Metric(**vars(use), body=body, lag_ms=lag_ms, timing=timing)

    def _lag_ms(self, use: Use, body: Mapping[str, Any]) -> int:
        if use.kind != "hpa":
            section = {**self.native, **body}
            return duration(section, "lag") + duration(section, "averaged")
        if use.is_resource:
            return _RESOURCE_LAG_MS
        if self.policy.kind != "keda":
            return _ADAPTER_LAG_MS
        # KEDA asks its source when the HPA asks it, so only a query's own range lags.
        queries = (str(trigger.child("metadata").get("query")) for trigger in self.spec.children("triggers"))
        return max((to_ms(span, "query") for query in queries for span in _QUERY_RANGE.findall(query)), default=0)
