"""The close-ups of a PE, for the exports of a whole run."""

from collections.abc import Iterator
from dataclasses import replace

from pcntr.analyses.closeups import found
from pcntr.engine.selection import CloseupChoice
from pcntr.engine.view import PEView
from pcntr.run import Run


def closeup_views(run: Run, view: PEView) -> Iterator[tuple[int, PEView]]:
    """The id of each selected close-up that the PE has a part in, and that part."""
    for one in run.derived(found):
        if share := one.exchange.shares.get(view.pe):
            choice = CloseupChoice(one.id, max(one.start_ns - 1, 0), share.end_ns, (view.pe,), (share.number,))
            chosen = replace(view.selection, closeup=choice, start_ns=choice.start_ns, end_ns=choice.end_ns)
            yield one.id, PEView(view.files, chosen, view.host_numbers, view.copies)
