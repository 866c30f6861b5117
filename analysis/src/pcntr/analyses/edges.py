"""What lies around a run's calls: the time of init and finalize, and the CPUs that each PE had or lacked."""

from collections import defaultdict
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcntr.callsites.source import Source
from pcntr.engine.digest import Digest
from pcntr.engine.frames import frame_of
from pcntr.engine.packed import PackedRows
from pcntr.engine.view import PEView
from pcntr.format.metadata import Edge

COLUMNS = {
    "pe": "int64",
    "host": "string",
    "init_seconds": "Float64",
    "finalize_seconds": "Float64",
    "cpus": "object",
    "threads": "Int64",
    "no_cpu_seconds": "Float64",
    "host_cpus": "Int64",
    "runtime_threads": "Int64",
}


class _Row(NamedTuple):
    pe: int
    host: str | None
    init_seconds: float | None
    finalize_seconds: float | None
    cpus: tuple[int, ...] | None
    threads: int | None
    no_cpu_seconds: float | None
    host_cpus: int | None
    runtime_threads: int | None


class EdgesDigest(Digest):
    def __init__(self) -> None:
        self.rows = PackedRows[_Row]()
        self.pcntr_seconds: dict[int, float] = {}
        """The CPU time of pcntr's own threads on each PE."""

    def add(self, pe: PEView) -> None:
        cpus, metadata, no_cpu = pe.files.sites.cpus, pe.metadata, None
        if len(cpus.readings) > 1:
            readings = np.fromiter(chain.from_iterable(cpus.readings), np.int64).reshape(len(cpus.readings), -1).T
            times, _, _, pcntr_ns = readings
            # The program also waited for what pcntr did before the first reading.
            pcntr_ns[0] = 0
            gaps, _, *gains = np.maximum(readings[:, 1:] - readings[:, :-1], 0)
            before = pe.windows.ns_before(pe.files.on_time_line(times))
            selected = (before[1:] - before[:-1]) / gaps
            no_cpu, own = (float(ns @ selected) / 1e9 for ns in gains)
            self.pcntr_seconds[pe.pe] = own
        init, finalize = _seconds(metadata.init), _seconds(metadata.finalize)
        of_cpus = cpus.allowed, cpus.threads, no_cpu, cpus.online, cpus.runtime_threads
        self.rows.append(_Row(pe.pe, metadata.host, init, finalize, *of_cpus))

    def merge(self, other: "EdgesDigest") -> None:
        self.rows.merge(other.rows)
        self.pcntr_seconds |= other.pcntr_seconds


def _seconds(edge: Edge | None) -> float | None:
    return None if edge is None else edge.ns / 1e9


def _taken_by_pcntr(digest: EdgesDigest, rows: list[_Row]) -> dict[int, float]:
    """For how long pcntr's threads may have kept each PE from a CPU: its own, or those of all PEs that use its CPUs."""
    by_mask: dict[tuple[str | None, tuple[int, ...]], float] = defaultdict(float)
    for row in rows:
        if row.cpus:
            by_mask[row.host, row.cpus] += digest.pcntr_seconds.get(row.pe, 0.0)
    by_cpu: dict[tuple[str | None, int], float] = defaultdict(float)
    for (host, cpus), seconds in by_mask.items():
        for cpu in cpus:
            by_cpu[host, cpu] += seconds / len(cpus)
    shared = {(host, cpus): sum(by_cpu[host, cpu] for cpu in cpus) / len(cpus) for host, cpus in by_mask}
    return {
        row.pe: max(digest.pcntr_seconds.get(row.pe, 0.0), shared.get((row.host, row.cpus or ()), 0.0)) for row in rows
    }


def edges(source: Source) -> pd.DataFrame:
    """A row for each selected PE, with `COLUMNS`. Of the times, only `no_cpu_seconds` follows a phase or time range."""
    return source.derived(_edges)


def _edges(source: Source) -> pd.DataFrame:
    digest, wanted = source.on_all_pes().digest(EdgesDigest), set(source.present)
    rows = list(digest.rows)
    taken = _taken_by_pcntr(digest, rows)
    rows = [
        row if row.no_cpu_seconds is None else row._replace(no_cpu_seconds=max(row.no_cpu_seconds - taken[row.pe], 0.0))
        for row in rows
        if row.pe in wanted
    ]
    return frame_of(rows, COLUMNS)
