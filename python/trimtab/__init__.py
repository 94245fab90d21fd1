"""A deterministic autoscaling controller, and a workbench to try policies on your own traffic."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._native import VERSION as __version__
from ._native import Controller, Decision, Proposal
from ._policy import Policy, PolicyWarning, load, load_all
from .errors import Error

# These need NumPy or pandas, so they load on first use.
if TYPE_CHECKING:
    from ._calibrate.calibration import Calibration, calibrate
    from ._logs.replay import Replay, replay
    from ._logs.table import read_log
    from ._scan.results import Scan, scan
    from ._traces import Trace, read_prometheus, read_trace, scenario
    from ._vertical.manifest import load_vertical
    from ._vertical.policy import VerticalPolicy
    from ._vertical.recommender import Recommender
    from ._vertical.rightsizing import rightsize
    from ._workbench.comparison import Comparison, compare
    from ._workbench.grid import sweep
    from ._workbench.result import Simulation, simulate
    from ._workbench.tuning import Tuning, tune
else:
    _HOMES = {
        "Calibration": "_calibrate.calibration",
        "calibrate": "_calibrate.calibration",
        "Scan": "_scan.results",
        "scan": "_scan.results",
        "Trace": "_traces",
        "Replay": "_logs.replay",
        "replay": "_logs.replay",
        "read_log": "_logs.table",
        "read_prometheus": "_traces",
        "read_trace": "_traces",
        "scenario": "_traces",
        "Comparison": "_workbench.comparison",
        "compare": "_workbench.comparison",
        "sweep": "_workbench.grid",
        "Tuning": "_workbench.tuning",
        "tune": "_workbench.tuning",
        "Simulation": "_workbench.result",
        "simulate": "_workbench.result",
        "Recommender": "_vertical.recommender",
        "VerticalPolicy": "_vertical.policy",
        "load_vertical": "_vertical.manifest",
        "rightsize": "_vertical.rightsizing",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__():
        return sorted(__all__)


__all__ = [
    "Calibration",
    "Comparison",
    "Controller",
    "Decision",
    "Error",
    "Policy",
    "PolicyWarning",
    "Proposal",
    "Recommender",
    "Replay",
    "Scan",
    "Simulation",
    "Trace",
    "Tuning",
    "VerticalPolicy",
    "__version__",
    "calibrate",
    "compare",
    "load",
    "load_all",
    "load_vertical",
    "read_log",
    "read_prometheus",
    "read_trace",
    "replay",
    "rightsize",
    "scan",
    "scenario",
    "simulate",
    "sweep",
    "tune",
]
