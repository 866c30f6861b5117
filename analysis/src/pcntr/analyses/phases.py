"""Time and traffic per phase."""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from pcntr.analyses.damage import lacking
from pcntr.callsites.functions import own_sites
from pcntr.callsites.source import Source
from pcntr.engine.digest import Digest
from pcntr.engine.frames import frame_of
from pcntr.engine.view import PEView
from pcntr.format import schema


@dataclass(slots=True)
class _Phase:
    pes: int = 0
    entries: int = 0
    ns: int = 0
    longest_ns: int = 0
    library_ns: int = 0
    operations: int = 0
    bytes: int = 0

    def add(self, other: "_Phase") -> None:
        self.pes += other.pes
        self.entries = max(self.entries, other.entries)
        self.ns += other.ns
        self.longest_ns = max(self.longest_ns, other.longest_ns)
        self.library_ns += other.library_ns
        self.operations += other.operations
        self.bytes += other.bytes


class PhasesDigest(Digest):
    def __init__(self) -> None:
        self.phases: dict[str, _Phase] = defaultdict(_Phase)

    def add(self, pe: PEView) -> None:
        if not pe.metadata.exists:
            return
        own = {of.phase: _Phase(1, of.entries, of.ns, of.ns, of.library_ns) for of in pe.phase_times}
        for site in own_sites(pe):
            if site.traits.transfers and site.phase in own:
                own[site.phase].operations += site.calls
                own[site.phase].bytes += site.bytes
        for phase_id, phase in sorted(own.items()):
            self.phases[pe.metadata.phase_name(phase_id)].add(phase)

    def merge(self, other: "PhasesDigest") -> None:
        for name, phase in other.phases.items():
            self.phases[name].add(phase)


def phase_totals(source: Source) -> pd.DataFrame:
    is_known = not lacking(source, schema.SITES_SUFFIX)
    rows = [
        (
            *(name, of.pes, of.entries),
            *(of.ns / of.pes / 1e9, of.longest_ns / 1e9, of.library_ns / of.pes / 1e9),
            *((of.operations, of.bytes) if is_known else (None, None)),
        )
        for name, of in source.digest(PhasesDigest).phases.items()
    ]
    seconds = dict.fromkeys(("seconds", "max_seconds", "library_seconds"), "float64")
    counts = dict.fromkeys(("operations", "bytes"), "UInt64")
    return frame_of(rows, {"phase": "string", "pes": "int64", "entries": "int64", **seconds, **counts})
