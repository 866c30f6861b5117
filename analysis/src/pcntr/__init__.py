"""Analyses of pcntr runs. Start with `pcntr.load(RUN)`."""

import importlib
from typing import TYPE_CHECKING, Any

from pcntr.errors import PcntrError, RunError, SelectionError

if TYPE_CHECKING:
    from pcntr import plot
    from pcntr.run import Run, load

__version__ = "0.1.0"
__all__ = ["PcntrError", "Run", "RunError", "SelectionError", "load", "plot"]
_MODULES = ("calibration", "comparison", "plot", "report", "schema", "summary")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `pcntr run` starts without pandas.
    if name in _MODULES:
        return importlib.import_module(f"pcntr.{name}")
    if name in ("Run", "load"):
        return getattr(importlib.import_module("pcntr.run"), name)
    raise AttributeError(f"module 'pcntr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES})
