"""How a policy's rules read their metrics."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._promql import Meaning, describe
from .keys import METRIC_KEYS
from .measures import MEASURES, by_name, by_query
from .policy import Policy

_FOR_EACH = re.compile(r"per[ _-]?(target|instance|task|copy|replica|worker)", re.IGNORECASE)


@dataclass(frozen=True)
class Use:
    """One rule's reading of one metric."""

    rule: int
    kind: str
    key: str
    name: str
    # `total`, `mean`, or `each` if the rule can read a number for each replica.
    spread: str
    # The reading that the rule aims at, and whether a total is divided by the replicas to compare with it.
    target: float | None = None
    shared: bool = False
    # Whether the metric is known to be a share of the request.
    is_share: bool = False
    # The reading at which a replica is full, if the rule says.
    limit: float | None = None
    # What the imported file says of it: a signal's name, or a query.
    hint: str = ""
    # For CloudWatch's metrics, which are in percent or are counts: the seconds that a count is over.
    counted_s: float | None = None
    # Whether it comes from Kubernetes' resource metrics.
    is_resource: bool = False

    @property
    def measures(self) -> str | None:
        """None if neither its rule, its file nor its name says."""
        if self.key == "latency":
            return "other"
        stated = next((word for word in (self.key, self.kind, self.hint) if word in MEASURES), None)
        return stated or by_query(self.hint) or by_name(self.name)

    @property
    def query(self) -> Meaning | None:
        """What its PromQL query gives, if it has one that is more than a name."""
        return describe(self.hint) if "(" in self.hint or " " in self.hint else None


def uses_in(document: Mapping[str, Any], policy: Policy) -> Iterator[Use]:
    for index, rule in enumerate(document["rules"]):
        ((kind, body),) = rule.items()
        # `utilization` is a metric in one rule and a number in another.
        for key in (key for key in body if key in METRIC_KEYS and isinstance(body[key], str)):
            use = Use(index, kind, key, body[key], "total", hint=policy._origin.measures.get(body[key], ""))
            if key == "utilization":
                yield replace(use, spread="mean", is_share=True)
            elif key == "latency":
                yield replace(use, target=body["per_replica"], limit=body.get("limit"))
            elif key == "metric" and (kind.startswith("aws_") or (kind == "forecast" and "aws" in document)):
                yield _in_cloudwatch(use, body, policy.interval_ms)
            else:
                yield _described(use, body) if key == "metric" else use


def _in_cloudwatch(use: Use, body: Mapping[str, Any], interval_ms: int) -> Use:
    # A sum adds up the readings, so each is a count since the last. AWS's other counts are for a minute.
    use = replace(use, counted_s=interval_ms / 1000 if body.get("statistic") == "sum" else 60)
    if use.kind == "forecast":
        return _described(use, body)
    is_each = use.kind == "aws_tracking" or by_name(use.name) == "utilization" or _FOR_EACH.search(use.name)
    # A sum over the replicas of what is already for each of them would be the total.
    spread = "total" if not is_each else "mean" if body.get("statistic") == "sum" else "each"
    grows = body.get("comparison") in ("above", "at_least")
    return replace(use, spread=spread, target=body["threshold"] if grows else body.get("value"))


def _described(use: Use, body: Mapping[str, Any]) -> Use:
    if use.kind == "hpa":
        use = replace(use, is_resource=body["source"].endswith("Resource"))
        if "utilization" in body:
            return replace(use, spread="mean", target=body["utilization"] / 100, is_share=True)
        target = body.get("average_milli", body.get("value_milli")) / 1000
        if body["source"] in ("Object", "External"):
            return replace(use, target=target, shared="average_milli" in body)
        return replace(use, spread="mean", target=target)
    if "per_replica" in body:
        return replace(use, target=body["per_replica"], shared=True, limit=body.get("limit"))
    if use.kind == "step":
        whole = by_name(use.name) == "backlog" and not _FOR_EACH.search(use.name)
        threshold = min(band["above"] for band in body["up"]["bands"])
        return replace(use, spread="total" if whole else "each", target=threshold)
    return replace(use, spread="each", target=body.get("value"), limit=body.get("limit"))
