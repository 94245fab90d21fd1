"""The rules that need no tuning, tried beside a tuned policy."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .._documents import value_at
from .._durations import format_ms
from .._kubernetes.autoscaler import in_shadow, server_note
from .._kubernetes.objects import AUTOSCALER, Object
from .._policy import Policy
from .._yaml_text import as_comments, as_yaml
from ..errors import Error
from .run import Setup, parts
from .search import Goal, Summary, whole
from .signals import wire

# A smaller saving is not worth a new autoscaler.
_WORTHWHILE = 0.97


@dataclass(frozen=True)
class Offer:
    rule: str
    policy: Policy
    summary: dict[str, Summary]


def _candidates(given: Policy, setup: Setup, goal: Goal) -> Iterator[tuple[str, Policy]]:
    options = setup.options
    rules: dict[str, dict[str, Any]] = {}
    if "slow_share" in goal.budgets and 0 < goal.budgets["slow_share"] <= 0.5:
        names = {name: name for name in ("rate", "slow", "utilization")}
        rules["slo"] = names | {"budget": goal.budgets["slow_share"]}
    if options["max_wait"] and 0 < min(goal.budgets.values()) <= 0.5:
        waiting = {"max_wait": format_ms(options["max_wait"]), "loss": min(goal.budgets.values())}
        rules["auto"] = {"rate": "rate", "capacity": float(f"{setup.each:.3g}"), **waiting}
    bounds = {"min": max(given.min, 1), "max": given.max}
    times = {"interval": format_ms(given.interval_ms), "startup": format_ms(options["startup"])}
    for rule, body in rules.items():
        if not any(rule in own for own in given.to_dict()["rules"]):
            with suppress(Error):
                yield rule, Policy.from_dict({**bounds, **times, "rules": [{rule: body}]})


def best_offer(given: Policy, tuned: Mapping[str, Summary], cautious: Setup, likely: Setup, goal: Goal) -> Offer | None:
    """One that keeps the budget on both parts, and costs less than `tuned` or keeps what that misses."""
    most = whole(tuned, "replica_seconds") * _WORTHWHILE if not any(map(goal.excess, tuned.values())) else float("inf")
    found = None
    for rule, policy in _candidates(given, likely, goal):
        wiring = wire(policy, {name: value for name, value in cautious.options.items() if name != "signals"})
        summary = parts(cautious, wiring, goal.share)
        # Without latency data, a fleet that runs hotter than a target may be raised to is no better.
        is_hot = "slow_share" not in goal.budgets and summary["test"]["utilization"] > goal.most_utilization
        cost = whole(summary, "replica_seconds")
        if cost < most and not is_hot and not any(map(goal.excess, summary.values())):
            most, found = cost, Offer(rule, policy, parts(likely, wiring, goal.share))
    return found


def offer_yaml(offer: Offer, given: Policy, sources: Mapping[str, Any]) -> str:
    """An Autoscaler in shadow mode or, for a policy that names no Kubernetes workload, the native policy.

    `sources` are as a file of the daemon's has them. Of those, an Autoscaler can have only a query.
    """
    present = Object(given._origin.document or {})
    if not (target := present.target):
        return as_comments("Run this under trimtabd with `mode: shadow` first.") + as_yaml(offer.policy.to_dict())
    about = ["In shadow mode this changes nothing: it reports what it would do beside the present autoscaler."]
    metrics: dict[str, Any] = {}
    for metric in offer.policy.metrics:
        url, query = (value_at(sources, (metric, "prometheus", key)) for key in ("url", "query"))
        metrics[metric] = {"prometheus": {"query": query}} if query else {"external": {"name": metric}}
        about += [f"Before you apply it: {server_note(str(url or ''))}."] if query else []
    if unknown := [metric for metric, source in metrics.items() if "external" in source]:
        about.append(f"Point these at your own metrics first: {', '.join(unknown)}.")
    # Under the same name it would replace an Autoscaler that acts.
    name = f"{present.name}-{offer.rule}" if present.kind == AUTOSCALER else present.name or target.name
    manifest = in_shadow(name, target, offer.policy.to_dict(), metrics)
    return as_comments("\n".join(dict.fromkeys(about))) + as_yaml(manifest)
