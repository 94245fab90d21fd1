"""A deterministic autoscaling controller, and a workbench to try policies on your own traffic."""

import sys

import lazy_loader

from ._native import VERSION as __version__

# `__init__.pyi` lists the public names. Most need NumPy or pandas, so each loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ += ["__version__"]

# The pickles of 0.1.0 and 0.2.0 look for public classes in these modules, which are gone.
_MOVED = ("_workbench.result", "_workbench.comparison", "_workbench.tuning", "_calibrate.calibration", "_scan.results")
sys.modules.update({f"{__name__}.{module}": sys.modules[__name__] for module in _MOVED})
