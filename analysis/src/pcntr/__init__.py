"""Analyses of pcntr runs. Start with `pcntr.load(RUN)`."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from pcntr._moved import MovedModules
from pcntr.errors import PcntrError, RunError, SelectionError

if TYPE_CHECKING:
    from pcntr import plot
    from pcntr.run import Run, load

__version__ = "0.1.0"
__all__ = ["PcntrError", "Run", "RunError", "SelectionError", "load", "plot"]

sys.meta_path.insert(0, MovedModules())


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `pcntr run` starts without pandas.
    if name in ("calibration", "comparison", "plot", "report", "schema"):
        return importlib.import_module(f"pcntr.{name}")
    if name in ("Run", "load"):
        return getattr(importlib.import_module("pcntr.run"), name)
    raise AttributeError(f"module 'pcntr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
