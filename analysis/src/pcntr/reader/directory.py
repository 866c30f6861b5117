"""What the metadata of all PEs says about a run as a whole."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pcntr import schema
from pcntr.errors import RunError
from pcntr.reader.jsonfile import count
from pcntr.reader.listing import Listing
from pcntr.reader.metadata import Anchor, Metadata, Source
from pcntr.reader.pe import PEFiles, read_ahead
from pcntr.units import format_pes


@dataclass
class Overview:
    run_id: str | None = None
    pes: int = 0
    complete: bool = False
    """Every PE is there, and finished."""
    command: list[str] = field(default_factory=list)
    runtimes: list[str] = field(default_factory=list)
    start_realtime_ns: int | None = None
    offsets_ns: dict[int, int] = field(default_factory=dict)
    """Where each PE's start lies on the run's time line, which begins with the first PE to start."""
    hosts: dict[int, str] = field(default_factory=dict)
    unfinished: list[int] = field(default_factory=list)
    phases: list[tuple[str, ...]] = field(default_factory=list)
    sources: dict[Source, int] = field(default_factory=dict)
    """How many PEs have each source of a counter."""
    direct_access: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def host_numbers(self) -> tuple[list[str], NDArray[np.int64]]:
        """The hosts in the order of their first PEs, and each PE's index into them. The last may be `unknown`."""
        names = {host: None for _, host in sorted(self.hosts.items())}
        index = {host: number for number, host in enumerate(names)}
        numbers = np.full(self.pes, len(index), np.int64)
        numbers[list(self.hosts)] = [index[host] for host in self.hosts.values()]
        return [*index, *["unknown"] * (len(self.hosts) < self.pes)], numbers


def read_overview(listing: Listing) -> Overview:
    overview = Overview()
    anchors: dict[int, Anchor] = {}
    notes: dict[str, list[int]] = defaultdict(list)
    phases: dict[tuple[str, ...], None] = {}
    sources: dict[tuple[Source, ...], int] = defaultdict(int)
    first: PEFiles | None = None
    described = 0
    listed = [PEFiles(pe, 0, 0, folders) for pe, folders in sorted(listing.files.items())]
    for files in read_ahead(listed, schema.METADATA_SUFFIX):
        pe, metadata = files.pe, files.metadata
        if not metadata.raw:
            state = "damaged" if schema.METADATA_SUFFIX in files.folders else "missing"
            notes[f"the metadata file is {state}, so host, start time, phases and call sites are unknown"].append(pe)
            continue
        if first is None:
            first, overview.pes = files, _job_size(files, max(listing.files) + 1)
        _check_same_run(first, files)
        described += 1
        _add(overview, pe, metadata, notes)
        phases.update(dict.fromkeys(filter(None, metadata.phase_paths.values())))
        alike = metadata.raw.get("counters") == first.metadata.raw.get("counters")
        sources[(first.metadata if alike else metadata).sources] += 1
        if anchor := metadata.anchor():
            anchors[pe] = anchor
    if first is None and not any(schema.SAMPLES.suffix in folders for folders in listing.files.values()):
        folder = next(iter(next(iter(listing.files.values())).values()))
        raise RunError(f"{folder} is not a pcntr run: it has neither samples nor metadata that pcntr wrote")
    overview.pes = overview.pes or max(listing.files) + 1
    if first:
        overview.run_id, overview.command = first.metadata.run_id, first.metadata.command
        overview.runtimes = first.metadata.runtimes
    overview.phases = list(phases)
    for group, pes in sources.items():
        for source in group:
            overview.sources[source] = overview.sources.get(source, 0) + pes
    overview.start_realtime_ns, overview.offsets_ns = _align(anchors)
    overview.complete = described == overview.pes and not overview.unfinished
    overview.warnings = _warnings(overview, listing, notes)
    return overview


def _add(overview: Overview, pe: int, metadata: Metadata, notes: dict[str, list[int]]) -> None:
    if metadata.host:
        overview.hosts[pe] = metadata.host
    if not metadata.finished:
        overview.unfinished.append(pe)
        how = f"ended by {metadata.ended_by}" if metadata.ended_by else "killed, or still running"
        notes[f"did not finish ({how}), so the counts stop at the last write"].append(pe)
    if metadata.direct_access:
        overview.direct_access.append(pe)
        if not any("lower bound" in message for _, message in metadata.warnings):
            notes["got a pointer into another PE; loads and stores are not seen, so counts are lower bounds"].append(pe)
    for name, message in metadata.warnings:
        notes[message or name].append(pe)


def _check_same_run(first: PEFiles, other: PEFiles) -> None:
    for key, what in (("run_id", "run id"), ("pes", "PE count")):
        ours, theirs = first.metadata.raw.get(key), other.metadata.raw.get(key)
        if ours != theirs:
            raise RunError(
                f"files of different runs are mixed: {first.path('json')} has the {what} {ours!r}, "
                f"and {other.path('json')} has {theirs!r}"
            )


def _job_size(first: PEFiles, seen: int) -> int:
    stated = first.metadata.raw.get("pes")
    if type(stated) is int and stated > schema.MAX_PES:
        raise RunError(f"{first.path('json')}: {stated:,} PEs are past the limit of {schema.MAX_PES:,}")
    pes = count(stated) or seen
    if pes < seen:
        raise RunError(
            f"files of different runs are mixed: {first.path('json')} says {pes} PEs, but PE {seen - 1} is here"
        )
    return pes


def _align(anchors: dict[int, Anchor]) -> tuple[int | None, dict[int, int]]:
    """Within a clock domain the monotonic clock orders the PEs; the real-time clock only places each domain."""
    skews: dict[str, list[int]] = defaultdict(list)
    for anchor in anchors.values():
        skews[anchor.domain].append(anchor.realtime_ns - anchor.monotonic_ns)
    skew = {domain: statistics.median_low(values) for domain, values in skews.items()}
    starts = {pe: anchor.monotonic_ns + skew[anchor.domain] for pe, anchor in anchors.items()}
    origin = min(starts.values(), default=None)
    return origin, {pe: min(start - (origin or 0), schema.MAX_TIME_NS) for pe, start in starts.items()}


def _warnings(overview: Overview, listing: Listing, notes: dict[str, list[int]]) -> list[str]:
    warnings = []
    if len(listing.files) < overview.pes:
        absent = np.ones(overview.pes, bool)
        absent[list(listing.files)] = False
        warnings.append(f"{format_pes(np.flatnonzero(absent).tolist())}: missing from the run directory")
    warnings += [f"{format_pes(pes)}: {message}" for message, pes in notes.items()]
    if listing.other_runs:
        names = ", ".join(listing.other_runs[:4]) + (", …" if len(listing.other_runs) > 4 else "")
        warnings.append(f"this is the first run in its directory; later ones are in the subdirectories {names}")
    return warnings
