"""What a tuning changes, saves and risks, in words."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .offers import Offer
from .search import Goal, Summary
from .service import Service
from .words import Table, amount, percent, span

MEASURES = {"slow_share": "slow", "loss": "lost"}


@dataclass(frozen=True)
class Outcome:
    goal: Goal
    tried: int
    met: bool
    held: bool
    most_replicas: int
    changes: Mapping[str, tuple[Any, Any]]
    # By policy and part: on the likely fleet, and on the one that the search was judged on.
    summary: Mapping[str, Mapping[str, Summary]]
    judged: Mapping[str, Mapping[str, Summary]]
    # The metrics that were left out.
    unfed: list[str]
    doubts: list[str]
    service: Service | None
    offer: Offer | None


def whole(parts: Mapping[str, Summary], key: str) -> float:
    """A total over both parts of the trace. Shares are weighted."""
    if key not in (*MEASURES, "utilization"):
        return sum(part[key] for part in parts.values())
    weight = "replica_seconds" if key == "utilization" else "offered"
    return sum(part.get(key, 0) * part[weight] for part in parts.values()) / (whole(parts, weight) or 1)


def change_lines(changes: Mapping[str, tuple[Any, Any]]) -> list[str]:
    def shown(value: Any) -> str:
        return "unset" if value is None else value if isinstance(value, str) else json.dumps(value, default=str)

    return [f"{field}: {shown(old)} -> {shown(new)}" for field, (old, new) in changes.items()]


def headline(outcome: Outcome) -> str:
    budgets, train = outcome.goal.budgets, outcome.judged["tuned"]["train"]
    budget = " and ".join(f"{percent(most)} {MEASURES[key]}" for key, most in budgets.items())
    tried, key = f"{outcome.tried:,} settings", next(iter(budgets))
    if not outcome.met:
        worst = max(part[key] for part in outcome.judged["tuned"].values()) if outcome.goal.both_parts else train[key]
        full = (
            f" It spends {span(train['seconds_at_max'])} at its maximum of {outcome.most_replicas}: try a higher one."
        )
        name = "loss" if key == "loss" else "latency"
        closest = f"None of {tried} meets the {name} budget of {budget}; the closest has {percent(worst)}."
        return closest + (full if train["seconds_at_max"] else "")
    if not outcome.changes:
        return f"Keep the policy as it is: none of {tried} is cheaper within a budget of {budget}."
    found = f"This is the cheapest of {tried} within a budget of {budget}."
    if outcome.goal.both_parts:
        return found
    rest = f"On the last {percent(1 - outcome.goal.share)} of the trace, which the search never saw"
    kept = "keeps the budget" if outcome.held else "MISSES the budget"
    return f"{found} {rest}, it {kept}, with {percent(outcome.judged['tuned']['test'][key])} {MEASURES[key]}."


def risks(outcome: Outcome) -> Iterator[str]:
    given, tuned, service = outcome.summary["given"], outcome.summary["tuned"], outcome.service
    for key in (key for key in MEASURES if key in tuned["train"]):
        cautious = whole(outcome.judged["tuned"], key)
        margin = f", or {percent(cautious)} at the unfavourable end of the fit" if service and service.cautious else ""
        yield f"requests {MEASURES[key]}: {percent(whole(given, key))} now, {percent(whole(tuned, key))} after{margin}"
    before, after = whole(given, "utilization"), whole(tuned, "utilization")
    if after:
        yield f"mean utilization: {before:.0%} now, {after:.0%} after"
    if after > before * 1.01 and "slow_share" not in tuned["train"]:
        yield "latency rises with utilization, and there is no latency data to say by how much"
    if service and service.highest_utilization and after > max(service.highest_utilization, before):
        yield f"the history seldom passes a utilization of {service.highest_utilization:.0%}; get there in steps"
    if unfed := outcome.unfed:
        yield f"{', '.join(dict.fromkeys(unfed))} was not modelled, and may keep the fleet larger than this"
    yield from outcome.doubts
    yield from service.warnings if service else ()


def answer(outcome: Outcome) -> Table:
    before, after = (whole(outcome.summary[name], "replica_seconds") / 3600 for name in ("given", "tuned"))
    share = f"{abs(after / before - 1):.0%} " if before else ""
    cost = f"{share}{'more' if after > before else 'less'}: {amount(before)} replica-hours now, {amount(after)} after"
    rows = [["changes", line] for line in change_lines(outcome.changes) or ["nothing"]]
    rows += [["costs", cost if after != before else f"the same {amount(before)} replica-hours"]]
    rows += [["risks", risk] for risk in risks(outcome)]
    if offer := outcome.offer:
        key, hours = next(iter(outcome.goal.budgets)), whole(offer.summary, "replica_seconds") / 3600
        figures = f"{amount(hours)} replica-hours with {percent(whole(offer.summary, key))} {MEASURES[key]}"
        rows.append(["better", f"trimtab's {offer.rule} rule takes {figures}; try it in shadow mode"])
    return rows
