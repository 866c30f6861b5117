"""A run ends when its last PE reaches finalize. Those that came earlier wait there."""

import numpy as np
import pandas as pd

from pcntr.analyses.waiting.reasons import NEVER, NONE
from pcntr.analyses.waiting.snapshots import SiteOf, SnapshotsDigest
from pcntr.analyses.waiting.together import Snapshots
from pcntr.format import schema

_KEY = -2


class Finalize:
    """`pes` has each `pe`'s last `deadline`. `waits` has the `start`, `end`, `site`, `thread` and `phase`
    of each wait in finalize. Sites and phases are indexes into `sites` and `phases`, which extend the digest's."""

    def __init__(self, digest: SnapshotsDigest, clocks_are_known: bool) -> None:
        endings, sites, phases = list(digest.endings), dict(digest.sites.numbers), dict(digest.phases.numbers)
        rows = [(of.pe, of.end if of.is_final else NEVER) for of in endings]
        self.pes = pd.DataFrame(np.array(rows, np.int64).reshape(-1, 2), columns=["pe", "deadline"])
        self.last_pe, last_end = max(((of.pe, of.end) for of in endings), key=lambda of: of[1], default=(NONE, 0))
        waits = [
            (of.pe, of.end, last_end, thread, sites.setdefault(site, len(sites)), phases.setdefault(phase, len(phases)))
            for of in endings
            if of.finalize and of.end < last_end and clocks_are_known
            for site, thread, phase in [of.finalize]
        ]
        columns = ["pe", "start", "end", "thread", "site", "phase"]
        self.waits = pd.DataFrame(np.array(waits, np.int64).reshape(-1, len(columns)), columns=columns)
        self.sites: list[SiteOf] = list(sites)
        self.phases = list(phases)

    def as_snapshots(self, snapshots: Snapshots) -> Snapshots:
        """The same, as if the collectors had gone on sampling in finalize."""
        deadlines, waits = np.unique(snapshots.states["deadline"]), self.waits
        # A PE's last snapshot can have a deadline just after its end, which is when most of the others woke.
        last_seen = snapshots.states.groupby("pe")["deadline"].max().reindex(waits["pe"], fill_value=0).to_numpy()
        first, after = (
            deadlines.searchsorted(np.maximum(waits[edge], last_seen), "right") for edge in ("start", "end")
        )
        if not (counts := after - first).any():
            return snapshots
        rows = waits.loc[waits.index.repeat(counts)].reset_index(drop=True)
        at = np.arange(len(rows)) + np.repeat(after - np.cumsum(counts), counts)
        halfway = np.concatenate([[0], deadlines[:-1] + np.diff(deadlines) // 2, [0]])
        is_first, is_last = at == np.repeat(first, counts), at + 1 == np.repeat(after, counts)
        rows = rows.assign(
            deadline=deadlines[at],
            time=deadlines[at],
            mean_ns=rows["end"] - rows["start"],
            start=np.where(is_first, rows["start"], halfway[at]),
            end=np.where(is_last, rows["end"], halfway[at + 1]),
        ).assign(inside=1, id=_KEY, next=NONE, need=schema.NEEDS.index("step"), peer=NONE, key=_KEY, step=1)
        # PEs that end between the same two snapshots tie.
        arrivals = np.append(deadlines, NEVER)[deadlines.searchsorted(self.pes["deadline"])]
        arrived = self.pes.assign(deadline=arrivals, key=_KEY, steps=1)
        parts = zip(snapshots, (rows, rows, arrived), strict=True)
        return Snapshots._make(
            pd.concat([real, more.reindex(columns=real.columns, fill_value=0)], ignore_index=True)
            for real, more in parts
        )
