"""Figures. `pcntr.plot.NAME(run, ...)` returns a matplotlib figure; matplotlib is imported with the first one."""

from pcntr.plot.call_paths import call_paths
from pcntr.plot.imbalance import imbalance
from pcntr.plot.matrix import matrix
from pcntr.plot.order import order
from pcntr.plot.overhead import overhead
from pcntr.plot.overlap import overlap
from pcntr.plot.pending import pending
from pcntr.plot.queues import queues
from pcntr.plot.schedule import schedule
from pcntr.plot.states import states
from pcntr.plot.waits import waits

__all__ = [
    "call_paths",
    "imbalance",
    "matrix",
    "order",
    "overhead",
    "overlap",
    "pending",
    "queues",
    "schedule",
    "states",
    "waits",
]
