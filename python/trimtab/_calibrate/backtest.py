"""Replays a history through the policy that ran, and measures the model against what happened."""

import numpy as np

from .._policy import Policy
from .._words import amount, percent
from .._workbench.run import Setup
from .._workbench.service import Service
from .._workbench.simulated import simulated
from .history import Floats, History

# A model whose cost is further than this from the real one is not fit to advise from.
MAX_COST_ERROR = 0.15


class Backtest:
    def __init__(self, history: History, service: Service, policy: Policy) -> None:
        self.history = history
        initial = round(history.filled("replicas")[0]) or None
        setup = Setup.of(history.trace(), {"service": service, "initial": initial}, [policy])
        self.simulation = simulated(policy, setup)
        real, modelled = history["replicas"], self.per_row("requested")
        known, hours = np.isfinite(real + history["rate"]), history.step_ms / 3_600_000
        self.figures = {
            "real_replica_hours": float(real[known].sum() * hours),
            "simulated_replica_hours": float(modelled[known].sum() * hours),
            "cost_error": float(modelled[known].sum() / max(real[known].sum(), 1) - 1),
            "mean_replica_error": float(np.abs(modelled - real)[known].mean()),
        }
        if "slow_share" in self.simulation.summary and "slow" in history.columns:
            known = np.isfinite(history["slow"] + history["rate"])
            self.figures["real_slow_share"] = float(history["slow"][known].sum() / history["rate"][known].sum())
            self.figures["simulated_slow_share"] = self.simulation.summary["slow_share"]

    def per_row(self, field: str) -> Floats:
        """The mean of a tick's field in each of the history's rows."""
        values = self.simulation.rows[field]
        edges = np.arange(len(self.history) + 1) * (self.history.step_ms / self.simulation.tick_ms)
        sums = np.interp(edges, np.arange(len(values) + 1), np.append(0, np.cumsum(values, dtype=float)))
        return np.asarray(np.diff(sums) / np.diff(edges))

    @property
    def holds(self) -> bool:
        return abs(self.figures["cost_error"]) <= MAX_COST_ERROR

    def __str__(self) -> str:
        figures = self.figures
        text = (
            f"{amount(figures['simulated_replica_hours'])} replica-hours simulated against "
            f"{amount(figures['real_replica_hours'])} real ({figures['cost_error']:+.1%}), "
            f"and {figures['mean_replica_error']:.2g} replicas apart on average"
        )
        if "real_slow_share" in figures:
            text += f"; {percent(figures['simulated_slow_share'])} slow against {percent(figures['real_slow_share'])}"
        return text
