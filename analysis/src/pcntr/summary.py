"""`summarize(run)` returns what `pcntr summary --json` prints."""

from pcntr.present.results import selection_notes
from pcntr.present.summary import summarize

__all__ = ["selection_notes", "summarize"]
