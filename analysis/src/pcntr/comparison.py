"""`overheads(runs)` sets the cost of sampling in several runs side by side."""

from pcntr.present.comparison import overheads

__all__ = ["overheads"]
