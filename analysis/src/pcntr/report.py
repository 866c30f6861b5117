"""`report(run)` returns the page that `pcntr report` writes."""

from pcntr.present.page import report

__all__ = ["report"]
