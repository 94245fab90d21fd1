"""`trimtab.calibrate`, and what it returns."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._durations import format_ms
from .._files import write_whole
from .._policy import Policy
from .._prometheus import Server, Workload
from .._traces.options import listed, positive_ms
from .._workbench import page
from .._workbench.options import number
from .._workbench.run import PolicyLike, as_policy
from .._workbench.service import Service
from .._workbench.words import Table, aligned, amount, percent, span
from .._workbench.writing import as_comments, as_json, is_json
from .._yaml_text import as_yaml
from ..errors import Error, about
from .backtest import Backtest
from .capacity import fit_curve, last_change
from .history import OPTIONAL, REQUIRED, History, read_history
from .latency import Model, fit_latency, slots_in, slow_share_at
from .startup import fit_startup_ms

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DAY_MS = 86_400_000


def calibrate(
    history: Any,
    *,
    threshold: object = None,
    policy: PolicyLike | None = None,
    max_wait: object = None,
    full_utilization: float | None = None,
    workload: str | None = None,
    queries: Mapping[str, str] | None = None,
    start: object = "now-7d",
    end: object = "now",
    step: object = "1m",
    headers: Mapping[str, str] | None = None,
    time: str | None = None,
    dayfirst: bool | None = None,
    zone: str | None = None,
    decimal: str | None = None,
) -> Calibration:
    """Fits a service to its history: a table, or a Prometheus server's URL. Give the result as `service=`.

    history: has `time`, `rate`, `replicas`, `ready` and `utilization`, and may have `in_flight` and `slow`.
    threshold: the latency beyond which a request counted as slow.
    policy: the one that ran, for a backtest.
    max_wait, full_utilization: what is otherwise fitted, if you know it.
    workload, queries: for a server, `NAMESPACE/NAME` for the usual Kubernetes series, and PromQL for other columns.

    The other options are those of `read_prometheus` and `read_trace`.
    """
    sources = {}
    if isinstance(history, str) and history.startswith(("http://", "https://")):
        server = Server.of(history, start=start, end=end, step=step, headers=headers, zone=zone)
        if unknown := [name for name in queries or {} if name not in REQUIRED + OPTIONAL]:
            raise Error(f"{listed(unknown)} is not among {listed(REQUIRED + OPTIONAL)}", "queries")
        usual = Workload.named(workload).queries(server.step_ms) if workload else {}
        asked = {name: usual[name] for name in REQUIRED if name in usual} | dict(queries or {})
        if absent := [name for name in REQUIRED if name not in asked]:
            raise Error(f"{listed(absent)} needed; --query NAME=PROMQL, and --workload gives all but rate", "queries")
        found = History.of(workload or "history", server.columns(asked), calendar=True, step_ms=server.step_ms)
        sources = server.sources({name: query for name, query in asked.items() if name not in ("replicas", "ready")})
    elif workload or queries or headers:
        raise Error("workload, queries and headers apply only to a Prometheus server")
    else:
        found = read_history(history, time=time, dayfirst=dayfirst, zone=zone, decimal=decimal)
    with about(found.name):
        result = Calibration(
            found,
            threshold_ms=None if threshold is None else positive_ms(threshold, "threshold"),
            max_wait_ms=None if max_wait is None else positive_ms(max_wait, "max_wait"),
            full=None if full_utilization is None else number(full_utilization, "full_utilization"),
            policy=None if policy is None else as_policy(policy),
            sources=sources,
        )
    for message in result.warnings:
        warnings.warn(message, stacklevel=2)
    return result


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


def startup_facts(startup_ms: int | None, step_ms: int) -> tuple[dict[str, str], dict[str, str]]:
    """As fitted, and at the late end of its range."""
    if startup_ms is None:
        return {}, {}
    # The model's tick must divide it, and no history is finer than its step.
    unit_ms = 15_000 if step_ms % 15_000 == 0 else 1000
    whole_ms = round(startup_ms / unit_ms) * unit_ms
    return {"startup": format_ms(whole_ms)}, {"startup": format_ms(whole_ms + -(-step_ms // unit_ms) * unit_ms)}


class Calibration:
    """A service as its history shows it. Get one from `trimtab.calibrate`."""

    def __init__(
        self,
        history: History,
        *,
        threshold_ms: int | None,
        max_wait_ms: int | None = None,
        full: float | None = None,
        policy: Policy | None = None,
        sources: Mapping[str, Any] | None = None,
    ) -> None:
        self._change = change = last_change(history)
        self._history = history = history.since(change[0]) if change else history
        self._curve = curve = fit_curve(history, full)
        self._told_full, self._startup_ms = full is not None, fit_startup_ms(history)
        self._slots, self._latency = slots_in(history, curve), None
        if threshold_ms and np.isfinite(history.columns.get("slow", np.nan) + history["rate"]).mean() > 0.25:
            self._latency = fit_latency(history, curve, self._slots, threshold_ms, max_wait_ms)
        self._seen = [float(each) for each in np.nanquantile(history["utilization"], [0.01, 0.99])]

        facts, cautious = startup_facts(self._startup_ms, history.step_ms)
        latency, known = self._latency, {"max_wait_ms": max_wait_ms}
        facts = self._options(latency.best if latency else known | {"capacity": curve.capacity}) | facts
        cautious |= self._options(latency.cautious if latency else known | {"capacity": curve.capacity_range[0]})
        cautious = {name: value for name, value in cautious.items() if value != facts[name]}
        self._service = Service(facts, cautious, round(self._seen[1], 2), sources or {}, tuple(self._doubts()))
        self._backtest = Backtest(history, self._service, policy) if policy else None

    def _options(self, model: Model) -> dict[str, Any]:
        curve = self._curve
        options: dict[str, Any] = {
            "capacity": model["capacity"],
            "idle_utilization": curve.idle,
            "full_utilization": curve.full_for(model["capacity"], model.get("crowding", 0)),
            **{name: model[name] for name in ("slots", "spread", "crowding", "routing", "wait_only") if name in model},
            **{name: format_ms(ms) for name in ("threshold", "max_wait") if (ms := model.get(name + "_ms"))},
        }
        if self._slots and "slots" not in model:
            options["service_time"] = format_ms(max(1000 * self._slots / curve.capacity, 1))
        return {name: _rounded(value) if isinstance(value, float) else value for name, value in options.items()}

    def _doubts(self) -> Iterator[str]:
        curve, history, latency = self._curve, self._history, self._latency
        if self._change:
            yield (
                f"the service changed near {history.time(0)}: the same load now keeps replicas "
                f"{self._change[1]:.2g} times as busy, so only the history since then was fitted"
            )
        low, high = np.quantile(curve.load[curve.rows], [0.02, 0.98])
        if high < 1.2 * low:
            yield "each replica's load hardly varied, so the history cannot tell an idle floor or a bend from capacity"
        elif curve.capacity_range[1] > 1.5 * curve.capacity_range[0]:
            yield "the history cannot tell the capacity well; give a longer one, or one with busier hours"
        if self._startup_ms is None:
            yield "the history cannot tell the start-up time, as the fleet hardly grew; the policy's own is used"
        if latency and not 1 / 3 <= latency.ratio <= 3:
            yield f"the model gives {latency.ratio:.2g} times the real slow requests: load explains them poorly"
        if len(history) * history.step_ms < _DAY_MS:
            yield f"the history covers only {span(len(history) * history.step_ms / 1000)}, and may miss the daily peak"
        if history.missing > 0.1:
            yield f"{history.missing:.0%} of the history's rows lack a reading"

    @property
    def capacity(self) -> float:
        """The requests that one replica serves in a second when it is full."""
        return _rounded(self._curve.capacity)

    @property
    def startup_ms(self) -> int | None:
        """From requesting a replica until it is ready. None if the history cannot tell."""
        return self._startup_ms

    @property
    def warnings(self) -> tuple[str, ...]:
        """Why the fit may not be safe to act on."""
        if not self._backtest or self._backtest.holds:
            return self._service.warnings
        error = self._backtest.figures["cost_error"]
        return (*self._service.warnings, f"the backtest's cost is off by {error:+.0%}; is this the policy that ran?")

    @property
    def summary(self) -> dict[str, Any]:
        """Each figure, with the range that it may lie in. One that the history cannot tell is None."""
        curve, latency, step_ms, startup_ms = self._curve, self._latency, self._history.step_ms, self._startup_ms
        return {
            "capacity": self.capacity,
            "capacity_range": list(map(_rounded, curve.capacity_range)),
            "idle_utilization": round(curve.idle, 3),
            "idle_utilization_range": [round(idle, 3) for idle in curve.idle_range],
            "startup_ms": startup_ms,
            "startup_range_ms": None if startup_ms is None else [max(startup_ms - step_ms, 0), startup_ms + step_ms],
            "slow_by_load": self._slow_by_load() if latency else None,
            "utilization_seen": [round(each, 3) for each in self._seen],
            "saturated": curve.saturated,
            "changed_at": self._history.time(0) if self._change else None,
            "backtest": dict(self._backtest.figures) if self._backtest else None,
            "warnings": list(self.warnings),
            "service": self._service.to_dict(),
        }

    def _slow_by_load(self) -> list[dict[str, float]]:
        latency, usual = self._latency, float(np.nanmedian(self._history["ready"]))
        models = {"slow_share": latency.best, "cautious": latency.cautious} if latency else {}
        return [
            {"load": load}
            | {name: round(slow_share_at(model, load * self.capacity, usual), 5) for name, model in models.items()}
            for load in (0.5, 0.7, 0.8, 0.9)
        ]

    def to_yaml(self) -> str:
        """The file that `service=` and `--service` take, under the findings as comments."""
        return as_comments(repr(self)) + as_yaml(self._document())

    def _document(self) -> dict[str, Any]:
        return self._service.to_dict() | ({"warnings": list(self.warnings)} if self.warnings else {})

    def write(self, path: str | os.PathLike[str]) -> None:
        """Saves the service: as JSON if the name ends in `.json`, and otherwise as YAML."""
        write_whole(path, (as_json(self._document()) if is_json(path) else self.to_yaml()).encode())

    def plot(self) -> Figure:
        """Utilization and slow requests against load and, with a policy, simulated against real over time."""
        from .plot import fit_and_backtest

        return fit_and_backtest(self._history, self._curve, self._latency, self._backtest)

    def to_html(self) -> str:
        """One page that needs no other file."""
        from .plot import zoomed

        parts = [self._repr_html_(), page.figure(self.plot(), "The fit, and the backtest")]
        parts += [zoomed(self._backtest)] if self._backtest else []
        return page.page(f"What {self._history.name} shows of the service", parts)

    def _facts(self) -> Table:
        curve, history, latency, summary = self._curve, self._history, self._latency, self.summary
        low, high = map(amount, curve.capacity_range)
        full = "as given" if self._told_full else "as seen" if curve.saturated else "assumed, as none was seen full"
        startup = "cannot tell"
        if self._startup_ms is not None:
            startup = f"{format_ms(self._startup_ms)} ({' to '.join(map(format_ms, summary['startup_range_ms']))})"
        slow = "cannot tell without the column slow and its threshold"
        if latency:
            steps = (
                f"{percent(each['slow_share'])} at {each['load']:.0%} (up to {percent(each['cautious'])})"
                for each in summary["slow_by_load"]
            )
            slow = f"at a steady share of capacity: {', '.join(steps)}"
        facts = [
            ["capacity", f"{amount(curve.capacity)} a second for each replica ({low} to {high})"],
            ["full at", f"a utilization of {curve.full:.0%}, {full}"],
            ["idle floor", f"{curve.idle:.1%} ({curve.idle_range[0]:.1%} to {curve.idle_range[1]:.1%})"],
            ["start-up", startup],
            ["slow", slow],
        ]
        if latency:
            best, (least, most) = latency.best, latency.spread_range
            slots = f"{best['slots']:.3g} slots" + ("" if self._slots else " (a guess, without in_flight)")
            routing = " or ".join(latency.routings)
            facts.append(["queue", f"{slots}, spread {best['spread']:g} ({least:g} to {most:g}), {routing} routing"])
        rates = np.nanquantile(history["rate"], [0.01, 0.99])
        seen = (
            f"{span(len(history) * history.step_ms / 1000)} from {history.time(0)}: mostly {amount(rates[0])} to "
            f"{amount(rates[1])} a second, at a utilization of {self._seen[0]:.0%} to {self._seen[1]:.0%}"
        )
        return [
            *facts,
            ["seen", seen],
            ["backtest", str(self._backtest or "none; give the policy that ran")],
            *(["warning", warning] for warning in self.warnings),
            *(["note", note] for note in history.notes),
        ]

    def __repr__(self) -> str:
        return aligned(self._facts())

    def _repr_html_(self) -> str:
        return page.facts(self._facts())
