"""Figures and tables as people read them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._durations import format_ms
from .._traces.trace import Trace
from .options import OPTIONS

Table = Sequence[Sequence[str]]


def amount(value: float) -> str:
    if value >= 1e15:
        return f"{value:.3g}"
    return f"{value:,.0f}" if value >= 99.95 else f"{round(value, 6):.3g}"


def percent(share: float) -> str:
    return "<0.0001%" if 0 < share < 1e-6 else f"{share * 100:.3g}%"


def span(seconds: float) -> str:
    """A length of time, to its two largest units."""
    unit = 3600 if seconds >= 86_400 else 60 if seconds >= 3600 else 1 if seconds >= 1 else 0.001
    return format_ms(round(round(seconds / unit) * unit * 1000))


FIGURES: dict[str, Callable[[Mapping[str, float]], str]] = {
    "replica-hours": lambda summary: amount(summary["replica_seconds"] / 3600),
    "lost": lambda summary: amount(summary["lost"]),
    "loss": lambda summary: percent(summary["loss"]),
    "utilization": lambda summary: f"{summary['utilization']:.0%}",
    "peak backlog": lambda summary: amount(summary["peak_backlog"]),
    "peak replicas": lambda summary: f"{summary['peak_replicas']:,}",
    "changes": lambda summary: f"{summary['changes']:,}",
    "at maximum": lambda summary: span(summary["seconds_at_max"]),
}


def figures_table(summaries: Mapping[str, Mapping[str, float]]) -> Table:
    figures = list(FIGURES.items())
    if not all("utilization" in summary for summary in summaries.values()):  # as 0.1.0 pickled them
        figures = [figure for figure in figures if figure[0] != "utilization"]
    if any(map(is_left_waiting, summaries.values())):
        figures.insert(3, ("never served", lambda summary: percent(unserved(summary))))
    if all("slow_share" in summary for summary in summaries.values()):
        figures.insert(1, ("slow", lambda summary: percent(summary["slow_share"])))
    if any(map(has_slept, summaries.values())):
        figures.append(("at zero", lambda summary: span(summary["seconds_at_zero"])))
        figures.append(("wakes", lambda summary: f"{summary['wakes']:,}"))
    rows = ([name, *(show(summary) for _, show in figures)] for name, summary in summaries.items())
    return [["", *(title for title, _ in figures)], *rows]


def has_slept(summary: Mapping[str, float]) -> bool:
    return summary.get("seconds_at_zero", 0) > 0


def unserved(summary: Mapping[str, float]) -> float:
    """The share of work that was lost, or still waiting at the end."""
    return min((summary["lost"] + summary["final_backlog"]) / summary["offered"], 1) if summary["offered"] else 0


def is_left_waiting(summary: Mapping[str, float]) -> bool:
    """Whether so much was waiting at the end that the loss alone would mislead."""
    return summary["final_backlog"] > max(summary["lost"] / 10, summary["offered"] / 10_000)


def trace_line(trace: Trace) -> str:
    label = " (generated)" if trace.generated else ""
    return (
        f"{trace.name}{label}: {trace._extent()}, mean {amount(trace.rate.mean())}/s, peak {amount(trace.rate.max())}/s"
    )


def fleet_line(options: Mapping[str, Any]) -> str:
    parts = []
    for name, option in OPTIONS.items():
        value = options.get(name)
        if value is None or value is False or value == [] or name == "signals":
            continue
        shown = format_ms(value) if option.kind == "duration" else len(value) if isinstance(value, list) else value
        parts.append(
            name if value is True else f"{name} {shown:.4g}" if isinstance(shown, float) else f"{name} {shown}"
        )
    return ", ".join(parts)


def aligned(table: Table, *, figures: bool = False) -> str:
    """Columns of text. With `figures`, all but the first are set to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = (
        "  ".join(cell.rjust(widths[at]) if figures and at else cell.ljust(widths[at]) for at, cell in enumerate(row))
        for row in table
    )
    return "\n".join(line.rstrip() for line in lines)
