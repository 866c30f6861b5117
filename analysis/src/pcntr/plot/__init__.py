"""Figures. Each public module here draws one: `pcntr.plot.NAME(run, ...)` returns a matplotlib figure.

A figure takes the keywords of its analysis. matplotlib is imported with the first figure.
"""

import importlib
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))


def __getattr__(name: str) -> Callable[..., "Figure"]:
    if name not in __all__:
        raise AttributeError(f"pcntr.plot has no figure {name!r}; it has {', '.join(__all__)}")
    draw: Callable[..., Figure] = getattr(importlib.import_module(f"{__name__}.{name}"), name)
    return draw


def __dir__() -> list[str]:
    return __all__


class _Figures(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        # Importing a figure's module would otherwise hide its function of the same name.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Figures
