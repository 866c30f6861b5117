"""How a site's calls, bytes and time divide among the stacks that lead to it."""

from collections import defaultdict

import numpy as np

from pcntr.engine.view import PEView
from pcntr.format import schema
from pcntr.format.frames import Path, Stack
from pcntr.format.sites import Site

_SAMPLED_ENOUGH = 0.9

StackShare = tuple[Stack, float, float, float]
"""A stack, and its shares of the calls, bytes and time. It is empty for what came through unknown callers."""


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
        sampled = site.stacks(self._frames.modules)
        if len(sampled) == 1 and sampled[0][1] >= _SAMPLED_ENOUGH * site.calls > 0 and site.id not in self._ns:
            return [(sampled[0][0], 1.0, 1.0, 1.0)]
        counted = _counted(site, sampled)
        if site.id not in self._ns:
            return [(stack, calls, size, calls) for stack, (calls, size) in counted.items()]
        timed = self._ns[site.id]
        whole = sum(timed.values())
        return [(of, *counted.get(of, (0.0, 0.0)), timed.get(of, 0.0) / whole) for of in {**counted, **timed}]


def _counted(site: Site, sampled: list[tuple[Stack, int, int]]) -> dict[Stack, tuple[float, float]]:
    calls = size = 0
    for _, its_calls, its_size in sampled:
        calls += its_calls
        size += its_size
    # Sampled calls add up to a little less than all calls; to much less only if some stacks were not kept.
    covered = 1.0 if calls >= _SAMPLED_ENOUGH * site.calls > 0 else min(calls / max(site.calls, 1), 1)
    bytes_covered = covered if covered == 1 or not size else size / max(site.bytes, size)
    shares: dict[Stack, tuple[float, float]] = {(): (1 - covered, 1 - bytes_covered)} if covered < 1 else {}
    for stack, its_calls, its_size in sampled:
        own = covered * its_calls / calls, bytes_covered * (its_size / size if size else its_calls / calls)
        if (before := shares.setdefault(stack, own)) is not own:
            shares[stack] = before[0] + own[0], before[1] + own[1]
    return shares
