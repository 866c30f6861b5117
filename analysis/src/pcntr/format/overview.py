"""What the metadata of all PEs says about a run as a whole."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from pcntr.errors import RunError
from pcntr.format import schema
from pcntr.format.host_pe import open_pe, read_together
from pcntr.format.listing import Listing
from pcntr.format.metadata import EITHER_API, CounterSource, Edge, LeftOut, Metadata
from pcntr.format.pe import PEFiles, read_ahead
from pcntr.format.time_line import Batch, MapBatches, Start, TimeLine, time_line
from pcntr.format.values import count
from pcntr.units import format_pes

_LAUNCHERS_DELAY_NS = 1_500_000_000
_BATCH_PES = 512
_GROUP_PES = 16


@dataclass
class Overview:
    """What the metadata of all PEs says, whatever the selection."""

    run_id: str | None = None
    pes: int = 0
    complete: bool = False
    """Every PE is there and finished, and the job got through finalize."""
    command: list[str] = field(default_factory=list)
    runtimes: list[str] = field(default_factory=list)
    pe_word: str = "PE"
    api_name: str = EITHER_API
    time_line: TimeLine = field(default_factory=TimeLine)
    hosts: dict[int, str] = field(default_factory=dict)
    unfinished: list[int] = field(default_factory=list)
    in_finalize: list[int] = field(default_factory=list)
    """The PEs whose finalize has not returned, though their totals are final."""
    phases: list[tuple[str, ...]] = field(default_factory=list)
    sources: dict[CounterSource, int] = field(default_factory=dict)
    """How many PEs have each source of a counter."""
    direct_access: list[int] = field(default_factory=list)
    """The PEs that got a pointer into another PE's memory."""
    cut_reasons: dict[str, None] = field(default_factory=dict)
    """Why some calls were not counted, each reason once."""
    merged_sites: bool = False
    """Whether a PE had more call sites than it keeps apart."""
    left_out: dict[LeftOut, None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def host_numbers(self) -> tuple[list[str], NDArray[np.int64]]:
        """The hosts in the order of their first PEs, and each PE's index into them. The last may be `unknown`."""
        names = {host: None for _, host in sorted(self.hosts.items())}
        index = {host: number for number, host in enumerate(names)}
        numbers = np.full(self.pes, len(index), np.int64)
        numbers[list(self.hosts)] = [index[host] for host in self.hosts.values()]
        return [*index, *(["unknown"] if len(self.hosts) < self.pes else [])], numbers


class Finalizes:
    """A launcher may kill the other PEs once one has exited, just as they leave finalize. That is a normal end."""

    def __init__(self) -> None:
        self._last_seen: dict[int, tuple[Edge, int]] = {}

    def add(self, pe: int, metadata: Metadata) -> None:
        edge, start, written = metadata.finalize, metadata.anchor(), metadata.anchor("last")
        if edge and start and written:
            self._last_seen[pe] = edge, written.monotonic_ns - start.monotonic_ns

    def merge(self, other: "Finalizes") -> None:
        self._last_seen |= other._last_seen

    def unreturned(self, line: TimeLine) -> dict[int, str]:
        """Each PE with its call. Once a PE has returned, only those count that were seen in it well after that."""
        seen = [(pe, edge, line.offsets_ns.get(pe, 0) + ns) for pe, (edge, ns) in self._last_seen.items()]
        after = min((ns + _LAUNCHERS_DELAY_NS for _, edge, ns in seen if edge.returned), default=None)
        return {pe: edge.call for pe, edge, ns in seen if not edge.returned and (after is None or ns >= after)}


class _Described:
    """What the metadata of some PEs says. Those of later PEs merge into it."""

    def __init__(self) -> None:
        self.overview = Overview()
        self.pes = 0
        """How many have metadata."""
        self.starts: dict[int, Start] = {}
        self.notes: dict[str, list[int]] = defaultdict(list)
        self.phases: dict[tuple[str, ...], None] = {}
        self.sources: Counter[tuple[CounterSource, ...]] = Counter()
        self.finalizes = Finalizes()

    def merge(self, other: "_Described") -> None:
        for name in ("hosts", "cut_reasons", "left_out"):
            getattr(self.overview, name).update(getattr(other.overview, name))
        self.overview.unfinished += other.overview.unfinished
        self.overview.direct_access += other.overview.direct_access
        self.overview.merged_sites |= other.overview.merged_sites
        self.pes += other.pes
        self.starts |= other.starts
        for note, pes in other.notes.items():
            self.notes[note] += pes
        self.phases |= other.phases
        self.sources.update(other.sources)
        self.finalizes.merge(other.finalizes)


def _with_metadata(batch: Batch) -> Iterator[PEFiles]:
    pes = read_ahead([open_pe(pe, 0, 0, folders) for pe, folders in batch], schema.METADATA_SUFFIX)
    while group := list(islice(pes, _GROUP_PES)):
        read_together(group, ())
        yield from group


def _describe(first: PEFiles | None, batch: Batch) -> _Described:
    """`first` is the run's first PE that has metadata."""
    own = _Described()
    for files in _with_metadata(batch):
        pe, metadata = files.pe, files.metadata
        if not metadata.exists or first is None:
            state = "damaged" if files.has_file(schema.METADATA_SUFFIX) else "missing"
            own.notes[f"the metadata file is {state}, so host, start time, phases and call sites are unknown"].append(
                pe
            )
            continue
        _check_same_run(first, files)
        own.pes += 1
        _add(own.overview, pe, metadata, own.notes)
        own.finalizes.add(pe, metadata)
        if metadata.raw.get("phases") != first.metadata.raw.get("phases") or pe == first.pe:
            own.phases.update(dict.fromkeys(filter(None, metadata.phase_paths.values())))
        alike = metadata.raw.get("counters") == first.metadata.raw.get("counters")
        sources = (first.metadata if alike else metadata).sources
        own.sources[sources] += 1
        own.overview.cut_reasons |= dict.fromkeys(metadata.cut_reasons(sources))
        if start := Start.of(metadata):
            own.starts[pe] = start
    return own


def read_overview(listing: Listing, map_batches: MapBatches = map) -> Overview:
    """`map_batches` may work on several batches of PEs at once, but must keep their order."""
    listed = sorted(listing.files.items())
    first = next((files for pe, folders in listed if (files := open_pe(pe, 0, 0, folders)).metadata.exists), None)
    if first is None and not any(schema.SAMPLES.suffix in folders for folders in listing.files.values()):
        folder = next(iter(listed[0][1].values()))
        raise RunError(f"{folder} is not a pcntr run: it has neither samples nor metadata that pcntr wrote")
    whole = _Described()
    overview = whole.overview
    overview.pes = _job_size(first, listed[-1][0] + 1) if first else listed[-1][0] + 1
    batches: list[Batch] = [listed[start : start + _BATCH_PES] for start in range(0, len(listed), _BATCH_PES)]
    for part in map_batches(partial(_describe, first), batches):
        whole.merge(part)
    if first:
        overview.run_id, overview.command = first.metadata.run_id, first.metadata.command
        overview.runtimes, overview.pe_word = first.metadata.runtimes, first.metadata.pe_word
        overview.api_name = first.metadata.api_name
    overview.phases = list(whole.phases)
    for group, pes in whole.sources.items():
        for source in group:
            overview.sources[source] = overview.sources.get(source, 0) + pes
    overview.time_line = time_line(whole.starts, listing.files, map_batches)
    for pe, call in whole.finalizes.unreturned(overview.time_line).items():
        overview.in_finalize.append(pe)
        whole.notes[f"did not return from {call} (killed, or still in it); the counts are final"].append(pe)
    overview.complete = whole.pes == overview.pes and not overview.unfinished and not overview.in_finalize
    overview.warnings = _warnings(overview, listing, whole.notes)
    return overview


def _add(overview: Overview, pe: int, metadata: Metadata, notes: dict[str, list[int]]) -> None:
    if metadata.host:
        overview.hosts[pe] = metadata.host
    if metadata.init and metadata.in_init:
        overview.unfinished.append(pe)
        notes[f"did not return from {metadata.init.call} (killed, or still in it), so nothing was counted"].append(pe)
    elif not metadata.finished:
        overview.unfinished.append(pe)
        how = f"ended by {metadata.ended_by}" if metadata.ended_by else "killed, or still running"
        notes[f"did not finish ({how}), so the counts stop at the last write"].append(pe)
    if metadata.direct_access:
        overview.direct_access.append(pe)
        if not any("lower bound" in message for _, message in metadata.warnings):
            notes["got a pointer into another PE; loads and stores are not seen, so counts are lower bounds"].append(pe)
    for name, message in metadata.warnings:
        notes[message or name].append(pe)
        overview.merged_sites |= name == "max-sites"
    overview.left_out |= dict.fromkeys(metadata.left_out)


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


def _warnings(overview: Overview, listing: Listing, notes: dict[str, list[int]]) -> list[str]:
    warnings = []
    if len(listing.files) < overview.pes:
        absent = np.ones(overview.pes, bool)
        absent[list(listing.files)] = False
        warnings.append(f"{format_pes(np.flatnonzero(absent).tolist())}: missing from the run directory")
    warnings += [f"{format_pes(pes)}: {message}" for message, pes in notes.items()]
    return warnings
