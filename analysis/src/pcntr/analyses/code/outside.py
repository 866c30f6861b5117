"""How much of the run is computing, file I/O and sleep, and what could not be seen."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcntr.analyses.code.functions import Code
from pcntr.analyses.code.samples import FILE, KERNEL, RUNNING, SLEEPING
from pcntr.callsites.source import Source
from pcntr.format.refusals import REFUSALS
from pcntr.units import format_share, plural

_NOTABLE_PART = 0.1
_LEAST_SHARE_NOTED = 0.03


class Outside(NamedTuple):
    """Shares of the run. Computing includes waiting for the PE's own threads, a child process or a device."""

    computing: float | None = None
    file_io: float | None = None
    sleeping: float | None = None


class Activities:
    """Get it with `source.derived(Activities)`."""

    def __init__(self, source: Source) -> None:
        self._source, code = source, source.on_all_pes().derived(Code)
        self._refusals = code.samples.digest.refusals
        self.shares, self.unplaced_share, self._in_kernel = Outside(), None, 0.0
        pes = np.intersect1d(source.present, code.pes)
        if not len(pes) or not (whole := code.seconds_of(source.present) * len(pes)) > 0:
            return
        rows = code.rows[code.rows["pe"].isin(pes)]
        shares = rows["seconds"] / whole
        is_unplaced = np.array([not path.frames for path in code.paths])[rows["path"]]
        in_files, asleep, unseen = (float(shares[rows["doing"] == doing].sum()) for doing in (FILE, SLEEPING, RUNNING))
        self.shares = Outside(sleeping=asleep)
        if unseen <= _NOTABLE_PART * shares.sum():
            self.shares = Outside(max(float(shares.sum()) - in_files - asleep, 0.0), in_files, asleep)
        self.unplaced_share = float(shares[is_unplaced].sum())
        self._in_kernel = float(shares[is_unplaced & (rows["doing"] == KERNEL)].sum())

    def notes(self) -> Iterator[str]:
        elsewhere = (self.unplaced_share or 0) - self._in_kernel
        for refusal, pes in (
            self._refusals.most_common(1) if self.unplaced_share is None or elsewhere >= _LEAST_SHARE_NOTED else ()
        ):
            why, remedy = REFUSALS.get(refusal, REFUSALS["unsupported"])
            where = f" on {plural(pes, 'PE')}" if pes < self._source.pes else ""
            yield f"The functions that the program computes in are unknown{where}, because {why}. {remedy}".strip()
        if self._in_kernel >= _LEAST_SHARE_NOTED:
            yield (
                f"{format_share(self._in_kernel)} of the run is in the kernel (page faults, for example), and counts "
                "for no function. To see which cause it, set PCNTR_CODE=signal, or sysctl kernel.perf_event_paranoid=1."
            )
        if elsewhere >= _LEAST_SHARE_NOTED and not self._refusals:
            yield f"For {format_share(elsewhere)} of the run, no function of the program's was found on the stack."
