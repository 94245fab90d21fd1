"""A deterministic autoscaling controller, and a workbench to try policies on your own traffic."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from ._native import VERSION as __version__
from ._native import Controller, Decision, Proposal
from ._policy import Policy, PolicyWarning, load, load_all
from .errors import Error

# These need NumPy or pandas, so they load on first use.
if TYPE_CHECKING:
    from ._api.calibration import Calibration, calibrate
    from ._api.comparison import Comparison, compare
    from ._api.scanning import Scan, scan
    from ._api.simulation import Simulation, simulate
    from ._api.tuning import Tuning, tune
    from ._logs.replay import Replay, replay
    from ._logs.table import read_log
    from ._prometheus.server import read_prometheus
    from ._traces.read import read_trace
    from ._traces.scenarios import scenario
    from ._traces.trace import Trace
    from ._vertical.manifest import load_vertical
    from ._vertical.policy import VerticalPolicy
    from ._vertical.recommender import Recommender
    from ._vertical.rightsizing import rightsize
    from ._workbench.grid import sweep
else:
    _EXPORTS = {
        "_api.calibration": ("Calibration", "calibrate"),
        "_api.comparison": ("Comparison", "compare"),
        "_api.scanning": ("Scan", "scan"),
        "_api.simulation": ("Simulation", "simulate"),
        "_api.tuning": ("Tuning", "tune"),
        "_logs.replay": ("Replay", "replay"),
        "_logs.table": ("read_log",),
        "_prometheus.server": ("read_prometheus",),
        "_traces.read": ("read_trace",),
        "_traces.scenarios": ("scenario",),
        "_traces.trace": ("Trace",),
        "_vertical.manifest": ("load_vertical",),
        "_vertical.policy": ("VerticalPolicy",),
        "_vertical.recommender": ("Recommender",),
        "_vertical.rightsizing": ("rightsize",),
        "_workbench.grid": ("sweep",),
    }

    def __getattr__(name):
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted(__all__)


# The pickles of 0.1.0 and 0.2.0 look for public classes in these modules, which are gone.
_MOVED = ("_workbench.result", "_workbench.comparison", "_workbench.tuning", "_calibrate.calibration", "_scan.results")
sys.modules.update({f"{__name__}.{module}": sys.modules[__name__] for module in _MOVED})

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
