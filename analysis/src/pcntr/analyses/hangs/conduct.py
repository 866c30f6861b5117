"""What a PE that is not stuck in one call was doing at its last write: working, polling, or nothing."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcntr.analyses.thresholds import FLAG_BYTES, FRACTION, SEVERAL
from pcntr.engine.counters import ROW
from pcntr.engine.view import PEView
from pcntr.format import schema
from pcntr.format.sites import Site, SiteKey

_LATELY_NS = 500_000_000


class Poll(NamedTuple):
    """A PE that does nothing but repeat small reads of one PE."""

    key: SiteKey
    target: int
    since_ns: int


class Conduct:
    """Times are on the run's time line, and `now_ns` is the PE's last write."""

    def __init__(self, pe: PEView, now_ns: int) -> None:
        self._pe, self._now_ns = pe, now_ns
        self._sites = {site.id: site for site in pe.files.sites.sites}
        self._states = pe.files.table(schema.STATES)
        self._times = pe.files.on_time_line(self._states.signed("time_ns"))

    def _rows_at(self, sites: list[Site]) -> np.ndarray:
        known = ~self._states.is_empty("site")
        return known & np.isin(self._states.signed("site"), [site.id for site in sites if site.id is not None])

    def _last_call_ns(self, sites: list[Site]) -> int:
        """When a snapshot first showed the latest call at any of these sites; 0 if none did."""
        rows = self._rows_at(sites)
        calls = np.stack([self._states.signed("site")[rows], self._states.signed("calls")[rows]])
        return int(self._times[rows][np.unique(calls, axis=1, return_index=True)[1]].max(initial=0))

    @cached_property
    def advanced_ns(self) -> int:
        """When it last met other PEs, which is a step forward though it moves no counter."""
        return self._last_call_ns([site for site in self._sites.values() if site.traits.meets])

    @property
    def since_advance_ns(self) -> int:
        """For how long it is known to have entered none. Snapshots go on between the heartbeats."""
        return int(self._times.max(initial=self._now_ns)) - self.advanced_ns

    @property
    def is_computing(self) -> bool:
        """Whether it was lately using a CPU in the program's own code. Spinning on a plain load looks the same."""
        readings = self._pe.files.sites.cpus.readings
        if len(readings) < 2:
            return False
        last = readings[-1]
        before = next((of for of in reversed(readings) if last.time_ns - of.time_ns >= _LATELY_NS), readings[0])
        wanted_ns = last.running_ns + last.no_cpu_ns - before.running_ns - before.no_cpu_ns
        # On a crowded host a sleeper also waits for a CPU at each wake-up, but it hardly runs.
        ran = last.running_ns - before.running_ns >= FRACTION**3 * wanted_ns
        return ran and wanted_ns >= FRACTION * (last.time_ns - before.time_ns) and not self._stays_in_library

    @property
    def _stays_in_library(self) -> bool:
        lately = self._times >= min(self._now_ns - 2 * _LATELY_NS, int(self._times.max(initial=0)))
        polling = self._rows_at([site for site in self._sites.values() if not (site.traits.local or site.traits.io)])
        inside = lately & polling & (self._states.signed("inside") != 0)
        return len(set(self._times[inside].tolist())) > FRACTION * len(set(self._times[lately].tolist()))

    def _may_poll(self, site: Site) -> bool:
        """Plain reads of another PE could as well be a walk through its array, since addresses are not recorded."""
        is_small = site.traits.reads and site.bytes <= FLAG_BYTES * site.calls
        has_one_target = site.order_complete and len(site.order) == 1
        return is_small and has_one_target and (site.traits.atomic or site.order == [self._pe.pe])

    def poll(self) -> Poll | None:
        polls = [site for site in self._sites.values() if self._may_poll(site)]
        counters = self._pe.counters("call")
        if not polls or counters is None or not self._pe.metadata.time_series or self.is_computing:
            return None
        reads, size = (counters.steps[ROW[name]] for name in ("issued_read", "bytes_read"))
        writes = counters.steps[[ROW["issued_write"], ROW["completed_write"]]].any(axis=0)
        files, ids = self._pe.files, {site.id for site in polls}
        since_ns = max(
            int(counters.time[writes | (size > FLAG_BYTES * reads)].max(initial=0)),
            *(
                files.on_time_line(int(files.table(kind).signed("time_ns").max(initial=0)))
                for kind in (schema.MESSAGES, schema.PHASES)
            ),
            self._last_call_ns([site for site in self._sites.values() if site.traits.transfers and site.id not in ids]),
            self.advanced_ns,
        )
        since_then = int(reads[counters.time > since_ns].sum())
        # Sites are written an instant apart from the counters.
        if not SEVERAL <= since_then <= 1.1 * sum(site.calls for site in polls):
            return None
        site = max(polls, key=lambda of: (self._last_call_ns([of]), of.calls))
        return Poll(site.key, site.order[0], since_ns)
