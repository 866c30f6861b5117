"""`summarize(run)` returns what `pcntr summary --json` prints."""

from pcntr.present.summary import summarize

__all__ = ["summarize"]
