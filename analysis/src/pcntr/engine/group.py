"""Several PEs as a digest sees them at once. A call of numpy costs more than a short PE's rows do, so they share it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pcntr.engine.counters import ROW, Counters, Ints
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView, selected_samples
from pcntr.format import schema
from pcntr.format.table import Table, concatenate


def stacked(tables: Sequence[Table]) -> tuple[Table, Ints]:
    """One table after the other, and for each row the index of its own."""
    return concatenate(tables), np.repeat(np.arange(len(tables)), [table.rows for table in tables])


class PEGroup:
    """One or more PEs of a selection, in the order of their numbers. What it lists has an item for each of `views`."""

    def __init__(self, views: Sequence[PEView]) -> None:
        self.views = views
        self.selection, self.pes, self.host_numbers = views[0].selection, views[0].pes, views[0].host_numbers
        self.numbers: Ints = np.array([view.pe for view in views])
        self._counters: dict[str, Counters | None] = {}

    @cached_property
    def _samples(self) -> tuple[Table, Ints]:
        return stacked([view.samples for view in self.views])

    @cached_property
    def _rows(self) -> dict[str, Ints]:
        return {layer: selected_samples(self._samples[0], layer, self.selection) for layer in schema.LAYERS}

    def has_samples(self, layer: str) -> list[bool]:
        """Whether a PE has any of the selected contexts at a layer."""
        return list((np.bincount(self._samples[1][self._rows[layer]], minlength=len(self.views)) > 0).tolist())

    def counters(self, layer: str) -> Counters | None:
        """Of the PEs for which `PEView.counters` has any. Its `members` are their places in `views`."""
        if layer not in self._counters:
            (table, owners), rows = self._samples, self._rows[layer]
            if len(rows) and not all(follow := [view.samples_follow_selection for view in self.views]):
                rows = rows[np.array(follow)[owners[rows]]]
            self._counters[layer] = Counters(table, rows, owners[rows], self.views) if len(rows) else None
        return self._counters[layer]

    def members(self, counters: Counters) -> list[PEView]:
        return [self.views[place] for place in counters.members.tolist()]

    @cached_property
    def peers_lost(self) -> list[bool]:
        """Whether a PE's peers have lost rows. They and the samples both count every operation."""
        whole = self
        if self.selection != Selection():
            whole = PEGroup([PEView(view.files, Selection(), self.host_numbers, {}) for view in self.views])
        sampled: dict[int, int] = {}
        if counters := whole.counters("call"):
            operations = counters.growth[ROW["issued_write"]] + counters.growth[ROW["issued_read"]]
            sampled = dict(zip(counters.members.tolist(), operations.tolist(), strict=True))
        return [_peers_lost(view, sampled.get(place)) for place, view in enumerate(whole.views)]


def _peers_lost(pe: PEView, sampled: int | None) -> bool:
    peers = pe.files.table(schema.PEERS)
    if peers.rows < (pe.metadata.expected_rows(schema.PEERS) or 0):
        return True
    if (peers.rows and not pe.metadata.finished) or sampled is None:
        return False
    if not pe.metadata.finished and (written_ns := pe.files.sites.time_ns) is not None:
        # The peers are as old as the sites.
        counters = pe.counters("call")
        assert counters
        steps = counters.steps[[ROW["issued_write"], ROW["issued_read"]]]
        sampled = int(steps[:, counters.time <= pe.files.on_time_line(written_ns)].sum())
    return 0 < (sampled - int((peers.numbers["writes"] + peers.numbers["reads"]).sum())) % 2**64 < 2**63
