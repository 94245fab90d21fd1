"""Whether a tuning keeps its budget, and what it risks."""

from collections.abc import Iterator

from .._words import amount, percent, span
from .search import whole
from .tuned import Tuned

MEASURES = {"slow_share": "slow", "loss": "lost"}
_BEYOND = "loads a replica far beyond anything in the history"


def headline(outcome: Tuned) -> str:
    budgets, train = outcome.goal.budgets, outcome.judged["tuned"]["train"]
    budget = " and ".join(f"{percent(most)} {MEASURES[key]}" for key, most in budgets.items())
    tried, key = f"{len(outcome.trials):,} settings", next(iter(budgets))
    if outcome.is_unproven:
        return f"None of {tried} can be trusted to keep a budget of {budget}: each {_BEYOND}."
    if not outcome.met:
        worst = max(part[key] for part in outcome.judged["tuned"].values()) if outcome.goal.both_parts else train[key]
        full = f" It spends {span(train['seconds_at_max'])} at its maximum of {outcome.policy.max}: try a higher one."
        name = "loss" if key == "loss" else "latency"
        closest = f"None of {tried} meets the {name} budget of {budget}; the closest has {percent(worst)}."
        return closest + (full if train["seconds_at_max"] else "")
    rest, test = f"the last {percent(1 - outcome.goal.share)} of the trace", outcome.judged["tuned"]["test"]
    missed = "" if outcome.held else f" On {rest} it MISSES the budget, with {percent(test[key])} {MEASURES[key]}."
    shown = " and a step of what the history shows" if outcome.step else ""
    if not outcome.changes:
        kept = f"Keep the policy as it is: none of {tried} is better within a budget of {budget}{shown}.{missed}"
        is_blind = outcome.step and not outcome.setup.judges_latency
        doubt = " A history with latency data might show room for more, or that requests are already too slow."
        return kept + doubt * bool(is_blind)
    found = f"This is the cheapest of {tried} within a budget of {budget}{shown}."
    if outcome.step and outcome.step.was_beyond:
        found += f" The present policy {_BEYOND}."
    return found + missed


def next_step(outcome: Tuned) -> str | None:
    """What the evidence held back, and when there will be more."""
    if not outcome.step or not outcome.step.next_saving or not outcome.changes:
        return None
    saving = f"another step might save {outcome.step.next_saving:.0%} more"
    return f"{saving}; look again after a week with these settings, if that goes well"


def risks(outcome: Tuned) -> Iterator[str]:
    given, tuned, service = outcome.summary["given"], outcome.summary["tuned"], outcome.setup.service
    for key in (key for key in MEASURES if key in tuned["train"]):
        cautious = whole(outcome.judged["tuned"], key)
        margin = f", or {percent(cautious)} at the unfavourable end of the fit" if service and service.cautious else ""
        yield f"requests {MEASURES[key]}: {percent(whole(given, key))} now, {percent(whole(tuned, key))} after{margin}"
    before, after = whole(given, "utilization"), whole(tuned, "utilization")
    if after:
        yield f"mean utilization: {before:.0%} now, {after:.0%} after"
    if after > before * 1.01 and "slow_share" not in tuned["train"]:
        yield "latency rises with utilization, and there is no latency data to say by how much"
    if (step := outcome.step) and service and service.carried is not None:
        loads = f"{amount(step.before)} a second now, {amount(step.after)} after"
        well = " well" * ("threshold" in service.facts)
        yield f"sustained load on a replica: {loads}; the history shows {amount(service.carried)} carried{well}"
    if step and service and service.at_least is not None and step.after > service.at_least * service.room:
        yield "these figures rest on a capacity that was only assumed, and the real cost may be far higher"
    windows_ms = [policy._outline["down_window_ms"] for policy in (outcome.given, outcome.policy)]
    if windows_ms[1] < windows_ms[0]:
        counts = f"{whole(given, 'changes'):,.0f} changes of count now, {whole(tuned, 'changes'):,.0f} after"
        yield f"a shorter down window removes replicas in lulls, and new ones start cold: {counts}"
    if unfed := [use.name for use, feed in outcome.wiring.uses.items() if feed.signal == "none"]:
        yield f"{', '.join(dict.fromkeys(unfed))} was not modelled, and may keep the fleet larger than this"
    yield from outcome.wiring.doubts()
    yield from filter(None, [outcome.setup.guess])
    yield from service.warnings if service else ()
