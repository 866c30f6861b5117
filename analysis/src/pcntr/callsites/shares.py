"""How a site's calls, bytes and time divide among the stacks that lead to it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pcntr.engine.view import PEView
from pcntr.format import schema
from pcntr.format.frames import Path, Stack
from pcntr.format.sites import Site

_SAMPLED_ENOUGH = 0.9


class StackShare(NamedTuple):
    stack: Stack
    """Empty for what came through unknown callers."""
    calls: float
    bytes: float
    time: float


class StackShares:
    """Calls and bytes are those of the calls that a PE examined. Time is that of the samples which fell in a call."""

    def __init__(self, pe: PEView) -> None:
        table, self._frames = pe.files.table(schema.CODE), pe.files.sites.frames
        self._ns: dict[int | None, dict[Stack, float]] = defaultdict(lambda: defaultdict(float))
        if "call" not in table.labels["doing"]:
            return
        instants, which = np.unique(table.signed("time_ns"), return_inverse=True)
        spans = np.gradient(instants)[which] if len(instants) > 1 else np.ones(table.rows)
        in_call = (table.codes["doing"] == table.labels["doing"].index("call")) & ~table.is_empty("site")
        sums: dict[tuple[int, int], float] = defaultdict(float)
        columns = (column[in_call].tolist() for column in (table.signed("site"), table.signed("frame"), spans))
        for site, frame, ns in zip(*columns, strict=True):
            sums[site, frame] += ns
        for (site, frame), ns in sums.items():
            if path := self._frames.path(frame) if frame else Path():
                self._ns[site][path.stack] += ns

    def is_timed(self, site: Site) -> bool:
        return site.id in self._ns

    def of(self, site: Site) -> list[StackShare]:
        """Where no sample fell in the site, its time goes as its calls do."""
        counted = self._counted(site)
        if not self.is_timed(site):
            return [StackShare(stack, calls, size, calls) for stack, (calls, size) in counted.items()]
        timed = self._ns[site.id]
        whole = sum(timed.values())
        return [StackShare(of, *counted.get(of, (0.0, 0.0)), timed.get(of, 0.0) / whole) for of in {**counted, **timed}]

    def _counted(self, site: Site) -> dict[Stack, tuple[float, float]]:
        sampled = site.stacks(self._frames.modules)
        calls, size = sum(stack[1] for stack in sampled), sum(stack[2] for stack in sampled)
        # Sampled calls add up to a little less than all calls; to much less only if some stacks were not kept.
        covered = 1.0 if calls >= _SAMPLED_ENOUGH * site.calls > 0 else min(calls / max(site.calls, 1), 1)
        bytes_covered = covered if covered == 1 or not size else size / max(site.bytes, size)
        shares: dict[Stack, tuple[float, float]] = {(): (1 - covered, 1 - bytes_covered)} if covered < 1 else {}
        for stack, its_calls, its_size in sampled:
            before = shares.get(stack, (0.0, 0.0))
            of_bytes = its_size / size if size else its_calls / calls
            shares[stack] = before[0] + covered * its_calls / calls, before[1] + bytes_covered * of_bytes
        return shares
