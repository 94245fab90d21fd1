"""The pictures. A long series is drawn as the highest value in each of a fixed number of columns, to keep its peaks."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

try:
    from matplotlib import dates, ticker
    from matplotlib.axes import Axes
    from matplotlib.colors import to_rgb
    from matplotlib.figure import Figure
except ImportError:
    raise ImportError("plots and reports need Matplotlib: pip install 'trimtab[plot]'") from None

from . import zoom
from .spells import ALERTS, REASONS, slow_shares
from .words import amount, percent

if TYPE_CHECKING:
    from .._traces.trace import Trace
    from .result import Simulation

_COLUMNS = 900
GREY, BLUE, ORANGE, RED, INK = "#c3cad3", "#0b62a4", "#e69f00", "#c62828", "#3e4c59"
GREEN, PURPLE = "#2e7d5b", "#7b6bb0"
PERCENT = ticker.FuncFormatter(lambda share, _: percent(share))
_UNITS = ((86_400_000, "days"), (3_600_000, "hours"), (60_000, "minutes"), (1000, "seconds"))
LEGEND: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "frameon": False, "borderaxespad": 0}


class Picture(Figure):
    """A figure that a notebook shows once, and that pyplot does not keep alive."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()


class Columns:
    """The ticks from `start_ms` to `end_ms`, gathered into columns."""

    def __init__(self, tick_ms: int, origin_ms: int | None, start_ms: int, end_ms: int) -> None:
        self.origin_ms = origin_ms
        self.ticks = slice(start_ms // tick_ms, -(-end_ms // tick_ms))
        count = self.ticks.stop - self.ticks.start
        self.starts = np.arange(0, count, -(-count // _COLUMNS))
        self.unit = next((unit for unit in _UNITS if end_ms - start_ms >= 3 * unit[0]), _UNITS[-1])
        edges_ms = (self.ticks.start + np.append(self.starts, count)) * tick_ms
        # Matplotlib counts dates in days from the Unix epoch.
        self.edges = edges_ms / self.unit[0] if self.origin_ms is None else (self.origin_ms + edges_ms) / 86_400_000

    def peaks(self, series: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(series[self.ticks], self.starts)

    def fill(self, axes: Axes, series: NDArray[Any], colour: str, label: str = "") -> None:
        peaks = self.peaks(series)
        axes.stairs(peaks, self.edges, fill=True, color=colour, label=label)
        # An outline keeps a peak of one column visible.
        axes.stairs(np.where(peaks > 0, peaks, np.nan), self.edges, color=colour, linewidth=0.6)

    def line(self, axes: Axes, series: NDArray[Any], colour: str, width: float) -> Any:
        return axes.stairs(self.peaks(series), self.edges, baseline=None, color=colour, linewidth=width)

    def label(self, axes: Axes) -> None:
        axes.set_xlim(self.edges[0], self.edges[-1])
        if self.origin_ms is None:
            axes.set_xlabel(self.unit[1])
        else:
            locator = dates.AutoDateLocator(tz="UTC")  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz="UTC"))  # type: ignore[no-untyped-call]
            axes.set_xlabel("UTC")


def _plain(text: str, longest: int = 40) -> str:
    """A user's name, which Matplotlib must not typeset as a formula."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def _panels(heights: Sequence[float]) -> tuple[Picture, list[Axes]]:
    figure = Picture(figsize=(10, sum(heights) + 0.9), layout="constrained")
    panels = list(figure.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="x", color="#eceff2")
        axes.set_axisbelow(True)
    return figure, panels


def amounts(axes: Axes, label: str, *, empty: bool = False) -> None:
    axes.set_ylabel(label)
    axes.set_ylim(0, 1 if empty else None)
    axes.yaxis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,.10g}"))
    if empty:
        axes.set_yticks([0])
        axes.text(0.5, 0.5, "none", transform=axes.transAxes, ha="center", va="center", color=INK)


def shares(axes: Axes, label: str, top: float | None = None) -> None:
    axes.set_ylabel(label)
    axes.set_ylim(0, top or max(axes.get_ylim()[1], 0.01))
    axes.yaxis.set_major_formatter(PERCENT)


def _named(trace: Trace) -> str:
    return _plain(trace.name, 22) + (" (generated)" if trace.generated else "")


def _marks(rows: NDArray[np.void]) -> list[tuple[str, str, NDArray[Any]]]:
    """The ticks that have each reason and alert, of those that come up."""
    marks = [(name, INK, rows["reason"] == code) for code, name in sorted(REASONS.items())]
    marks += [(name, RED, rows["alerts"] >> bit & 1 > 0) for bit, name in sorted(ALERTS.items())]
    return [mark for mark in marks if mark[2].any()]


def timeline(result: Simulation, start_ms: int, end_ms: int) -> Picture:
    rows, columns, each = (
        result._rows,
        Columns(result._tick_ms, result.trace.start_ms, start_ms, end_ms),
        result._setup.each,
    )
    tick_s = result._tick_ms / 1000
    lanes = [(name, colour, columns.peaks(marked)) for name, colour, marked in _marks(rows)]
    lanes = [lane for lane in lanes if lane[2].any()]
    judged = result._setup.judges_latency
    figure, (work, busy, backlog, lost, *slow, why) = _panels([2.4, *[0.8] * (3 + judged), max(0.19 * len(lanes), 0.9)])

    columns.fill(work, result._demand, GREY, "demand")
    columns.line(work, rows["requested"] * each, ORANGE, 1.3).set_label("requested capacity")
    columns.line(work, rows["capacity"] / tick_s, BLUE, 1.4).set_label("ready capacity")
    if rows["requested"][columns.ticks].max() >= result.policy.max:
        work.axhline(result.policy.max * each, color=INK, linewidth=0.7, linestyle=":", label="maximum")
    amounts(work, "work a second")
    replicas = work.secondary_yaxis("right", (lambda rate: np.divide(rate, each), lambda n: np.multiply(n, each)))
    replicas.set_ylabel("replicas")
    replicas.yaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    work.legend(ncols=4, fontsize=9, columnspacing=1, handlelength=1.4, **LEGEND)
    work.set_title(_plain(result._name, 24) + " (generated demand)" * result.trace.generated, loc="left", fontsize=10)

    for axes, series, colour, label in (
        (backlog, rows["backlog"], PURPLE, "backlog"),
        (lost, rows["lost"] / tick_s, RED, "lost a second"),
    ):
        columns.fill(axes, series, colour)
        amounts(axes, label, empty=not series[columns.ticks].any())
    columns.line(busy, np.nan_to_num(result._setup.utilization(rows["saturation"])), GREEN, 0.9)
    shares(busy, "utilization", result._setup.utilization(1.05))
    for axes in slow:
        columns.fill(axes, slow_shares(rows), RED)
        shares(axes, "slow")
    _lanes(why, columns, lanes)
    columns.label(why)
    return figure


def _lanes(axes: Axes, columns: Columns, lanes: Sequence[tuple[str, str, NDArray[Any]]]) -> None:
    for row, (_, colour, marked) in enumerate(lanes):
        turns = columns.edges[np.flatnonzero(np.diff(marked > 0, prepend=False, append=False))]
        spans = list(zip(turns[::2], turns[1::2] - turns[::2], strict=True))
        axes.broken_barh(spans, (row - 0.33, 0.66), color=colour, linewidth=0.4)
    axes.set_yticks(range(len(lanes)), [name for name, _, _ in lanes], fontsize=8)
    for label, (_, colour, _) in zip(axes.get_yticklabels(), lanes, strict=True):
        label.set_color(to_rgb(colour))
    axes.set_ylim(len(lanes) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.set_title("what settled each decision; alerts are red", loc="left", fontsize=9, color=INK, pad=3)


def side_by_side(results: Mapping[str, Simulation], start_ms: int, end_ms: int) -> Picture:
    """A panel for each result, all on one scale."""
    figure, panels = _panels([1.35] * len(results))
    for axes, (name, result) in zip(panels, results.items(), strict=True):
        rows, columns, tick_s = (
            result._rows,
            Columns(result._tick_ms, result.trace.start_ms, start_ms, end_ms),
            result._tick_ms / 1000,
        )
        columns.fill(axes, result._demand, GREY, "demand")
        columns.line(axes, rows["capacity"] / tick_s, BLUE, 0.9).set_label("ready capacity")
        harm = "slow" if result._setup.judges_latency else "lost"
        columns.fill(axes, rows[harm] / tick_s, RED, harm)
        shown = rows[columns.ticks]
        busy = result._setup.utilization(
            (np.nan_to_num(shown["saturation"]) @ shown["ready"]) / max(shown["ready"].sum(), 1)
        )
        figures = (
            f"utilization {busy:.0%}, {harm} {amount(shown[harm].sum())}, peak backlog {amount(shown['backlog'].max())}"
        )
        axes.set_title(_plain(name, 60), loc="left", fontsize=10, pad=3)
        axes.set_title(figures, loc="right", fontsize=9, color=INK, pad=3)
    top = max(axes.get_ylim()[1] for axes in panels)
    for axes in panels:
        amounts(axes, "work a second")
        axes.set_ylim(0, top)
    figure.suptitle(_named(result.trace), fontsize=11)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    columns.label(axes)
    return figure


def _harm(result: Simulation) -> tuple[str, NDArray[Any]]:
    rows = result._rows
    if result._setup.judges_latency:
        return "slow", slow_shares(rows)
    return "lost", rows["lost"] / np.maximum(rows["lost"] + rows["served"], 1e-300)


def zoomed(result: Simulation) -> str:
    rows, setup = result._rows, result._setup
    capacities = [
        zoom.Line("demand", GREY, result._demand, filled=True),
        zoom.Line("requested capacity", ORANGE, rows["requested"] * setup.each),
        zoom.Line("ready capacity", BLUE, rows["capacity"] / (result._tick_ms / 1000)),
    ]
    lanes = [zoom.Line(name, colour, marked, filled=True) for name, colour, marked in _marks(rows)]
    label, harm = _harm(result)
    panels = [
        zoom.Panel("work a second", capacities),
        zoom.Panel("utilization", [zoom.Line("", GREEN, setup.utilization(rows["saturation"]))], "share"),
        zoom.Panel("backlog", [zoom.Line("", PURPLE, rows["backlog"], filled=True)]),
        zoom.Panel(label, [zoom.Line("", RED, harm, filled=True)], "share"),
        zoom.Panel("what settled each decision; alerts are red", lanes, "lanes"),
    ]
    return zoom.pages(panels, result._tick_ms, result.trace.start_ms)


def zoomed_together(results: Mapping[str, Simulation]) -> str:
    first = next(iter(results.values()))
    ready, busy, harm = [zoom.Line("demand", GREY, first._demand, filled=True)], [], []
    for (name, result), colour in zip(results.items(), cycle((ORANGE, BLUE, GREEN, PURPLE, RED, INK))):
        ticks = np.minimum(np.arange(len(first._rows)) * first._tick_ms // result._tick_ms, len(result._rows) - 1)
        rows = result._rows[ticks]
        ready.append(zoom.Line(name[:20], colour, rows["capacity"] / (result._tick_ms / 1000)))
        busy.append(zoom.Line(name[:20], colour, result._setup.utilization(rows["saturation"])))
        harm.append(zoom.Line(name[:20], colour, _harm(result)[1][ticks]))
    panels = [zoom.Panel("ready capacity", ready), zoom.Panel("utilization", busy, "share")]
    return zoom.pages([*panels, zoom.Panel(_harm(first)[0], harm, "share")], first._tick_ms, first.trace.start_ms)


def cost_against_harm(
    tried: Sequence[Mapping[str, float]], marked: Mapping[str, Mapping[str, float]], key: str, budget: float, title: str
) -> Picture:
    """Beside it is cost against utilization, which still tells settings apart when none does harm."""
    figure = Picture(figsize=(10, 4.8), layout="constrained")
    axes, busy = figure.subplots(1, 2, sharey=True)
    harm, seconds, used = (
        np.array([one.get(name, 0) for one in tried]) for name in (key, "replica_seconds", "utilization")
    )
    hours, within = seconds / 3600, harm <= budget
    for shown, colour, label in ((~within, "#efb4b4", "over the budget"), (within, "#9aa5b1", "within it")):
        axes.scatter(harm[shown], hours[shown], s=12, color=colour, label=label)
        busy.scatter(used[shown], hours[shown], s=12, color=colour)
    order = np.lexsort((hours, harm))
    axes.step(harm[order], np.minimum.accumulate(hours[order]), where="post", color=INK, linewidth=0.8)
    axes.axvline(budget, color=RED, linestyle="--", linewidth=1, label=f"budget, {percent(budget)}")
    for (name, summary), colour in zip(marked.items(), (ORANGE, BLUE), strict=True):
        style = {"s": 90, "color": colour, "edgecolor": "white", "zorder": 3}
        axes.scatter(summary[key], summary["replica_seconds"] / 3600, label=name.replace("given", "present"), **style)
        busy.scatter(summary.get("utilization", 0), summary["replica_seconds"] / 3600, **style)
    # Linear near zero, so that settings which do no harm have a place.
    smallest = 10.0 ** np.floor(np.log10((budget or 1e-4) / 100))
    axes.set_xscale("symlog", linthresh=smallest, linscale=0.8)
    axes.set_xlim(-smallest / 5, min(max(harm.max(), budget, smallest) * 3, 1.2))
    word = "lost" if key == "loss" else "slow"
    axes.set_xlabel(f"requests {word}" if harm.any() else f"no setting has any request {word}")
    busy.set_xlabel("mean utilization")
    for each in (axes, busy):
        each.xaxis.set_major_formatter(PERCENT)
        each.spines[["top", "right"]].set_visible(False)
    amounts(axes, "replica-hours")
    # The dearest settings would squash the ones that matter.
    top = 2.5 * max(summary["replica_seconds"] for summary in marked.values()) / 3600
    axes.set_ylim(0, min(hours.max() * 1.05, top) or 1)
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    figure.suptitle(title, fontsize=11)
    return figure
