"""`report(run)` returns the page that `pcntr report` writes."""

from pcntr.format.listing import is_empty
from pcntr.present.page import empty_report, report

__all__ = ["empty_report", "is_empty", "report"]
