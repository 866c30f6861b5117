"""A run ends when its last PE reaches finalize. Those that came earlier wait there."""

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.reasons import NEVER, NONE
from pcntr.analyses.waiting.snapshots import COLUMNS, SiteOf, SnapshotsDigest
from pcntr.format import schema

_KEY = -2


class Finalize:
    """`pes` has each `pe`'s `clock` and last `deadline`. `waits` has the `start`, `end`, `site`, `thread` and `phase`
    of each wait in finalize. Sites and phases are indexes into `sites` and `phases`, which extend the digest's."""

    def __init__(self, digest: SnapshotsDigest) -> None:
        endings, sites, phases = digest.endings, dict(digest.sites.numbers), dict(digest.phases.numbers)
        clocks: dict[str, int] = {}
        rows = [
            (of.pe, clocks.setdefault(of.clock, len(clocks)), of.zero + of.end if of.is_final else NEVER)
            for of in endings
        ]
        self.pes = pd.DataFrame(np.array(rows, np.int64).reshape(-1, 3), columns=["pe", "clock", "deadline"])
        # Hosts' clocks can be seconds apart, but their PEs all leave init together.
        reached = {of.pe: of.end - of.start * (len(clocks) > 1) for of in endings}
        self.last_pe = max(reached, key=reached.__getitem__, default=NONE)
        waits = [
            (of.pe, of.zero, of.end, of.end + ns, thread, sites.setdefault(site, len(sites)),
             phases.setdefault(phase, len(phases)))
            for of in endings
            if of.finalize and (ns := reached[self.last_pe] - reached[of.pe])
            for site, thread, phase in [of.finalize]
        ]  # fmt: skip
        columns = ["pe", "zero", "start", "end", "thread", "site", "phase"]
        self.waits = pd.DataFrame(np.array(waits, np.int64).reshape(-1, len(columns)), columns=columns)
        self.sites: list[SiteOf] = list(sites)
        self.phases = list(phases)

    def as_snapshots(self, digest: SnapshotsDigest) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The digest's states, needs and steps, as if the collectors had gone on sampling in finalize."""
        states, needs, steps = map(digest.frame, ("states", "needs", "steps"))
        deadlines, waits = np.unique(states["deadline"]), self.waits
        first, after = (deadlines.searchsorted(waits["zero"] + waits[edge], "right") for edge in ("start", "end"))
        if not (counts := after - first).any():
            return states, needs, steps
        rows = waits.loc[waits.index.repeat(counts)].reset_index(drop=True)
        at = np.arange(len(rows)) + np.repeat(after - np.cumsum(counts), counts)
        halfway = np.concatenate([[0], deadlines[:-1] + np.diff(deadlines) // 2, [0]])
        is_first, is_last = at == np.repeat(first, counts), at + 1 == np.repeat(after, counts)
        rows = rows.assign(
            deadline=deadlines[at],
            mean_ns=rows["end"] - rows["start"],
            start=np.where(is_first, rows["start"], halfway[at] - rows["zero"]),
            end=np.where(is_last, rows["end"], halfway[at + 1] - rows["zero"]),
        ).assign(inside=1, id=_KEY, next=NONE, need=schema.NEEDS.index("step"), peer=NONE, key=_KEY, step=1)
        # PEs that end between the same two snapshots tie.
        arrivals = np.append(deadlines, NEVER)[deadlines.searchsorted(self.pes["deadline"])]
        arrived = self.pes.assign(deadline=arrivals, key=_KEY, steps=1)
        parts = (states, rows, "states"), (needs, rows, "needs"), (steps, arrived, "steps")
        states, needs, steps = (
            pd.concat([real, more.reindex(columns=COLUMNS[name], fill_value=0)], ignore_index=True)
            for real, more, name in parts
        )
        return states, needs, steps
