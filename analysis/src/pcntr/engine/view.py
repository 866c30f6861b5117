"""One PE as a digest sees it: its files, narrowed to the selection."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcntr.engine.counters import Counters, Counts, Ints, Mask, Windows
from pcntr.engine.selection import Selection
from pcntr.errors import RunError
from pcntr.format import schema
from pcntr.format.closeups import closeup_samples
from pcntr.format.pe import PEFiles
from pcntr.format.sites import PhaseTime, Site, SiteKey
from pcntr.format.table import Table

Copies = dict[tuple[str, int], int]
"""For a module and offset, the first offset of the same source line."""


def original(key: SiteKey, copies: Copies) -> SiteKey:
    """Where the compiler made several calls of one source line, as by unrolling, the key of the first of them."""
    first = copies.get(key[1:])
    return key if first is None else key._replace(offset=first)


def selected_samples(table: Table, layer: str, selection: Selection) -> Ints:
    """The rows of the selected contexts at a layer."""
    wanted = {"layer": layer} | ({} if selection.context is None else {"context": selection.context})
    keep = np.ones(table.rows, bool)
    for column, label in wanted.items():
        labels = table.labels[column]
        keep &= table.codes[column] == (labels.index(label) if label in labels else -1)
    return np.flatnonzero(keep)


@dataclass(frozen=True)
class Peers:
    """Rows of a peers file. `values` has a row for each of `schema.PEER_VALUES`; `peer` is -1 outside the world."""

    peer: Ints
    values: Counts


class PEView:
    def __init__(self, files: PEFiles, selection: Selection, host_numbers: Ints, copies: Copies) -> None:
        self.files = files
        self.pe = files.pe
        self.pes = files.pes
        self.offset_ns = files.offset_ns
        self.metadata = files.metadata
        self.selection = selection
        self.host_numbers = host_numbers
        self.copies = copies
        self._counters: dict[str, Counters | None] = {}
        self._windows: Windows | None = None
        self._sampled: Windows | None = None
        self._end_ns: int | None = None

    @property
    def end_ns(self) -> int:
        """The last instant known of this PE, on the run's time line."""
        if self._end_ns is None:
            kinds = [schema.SAMPLES] if self.metadata.finished else [schema.SAMPLES, schema.CALLS, schema.PHASES]
            ends = [int(self.files.table(kind).signed("time_ns").max(initial=0)) for kind in kinds]
            stated = self.metadata.end_ns if self.metadata.finished else self.files.sites.time_ns
            self._end_ns = self.files.on_time_line(max(*ends, stated or 0))
        return self._end_ns

    def includes_phase(self, phase_id: int) -> bool:
        return self.selection.includes_phase(self.metadata.phase_paths.get(phase_id, ()))

    def phase_spans(self) -> tuple[Ints, Ints, Ints]:
        """The start, end and phase id of each stretch of this PE's time."""
        return self._spans()[:3]

    def phase_changes(self) -> tuple[Ints, Ints]:
        """The instants at which a stretch ends and another starts, and the phase id from each on."""
        table = self.files.table(schema.PHASES)
        order = (times := table.signed("time_ns")).argsort(kind="stable")
        return np.minimum(self.files.on_time_line(times[order]), self.end_ns), table.signed("phase")[order]

    def _spans(self) -> tuple[Ints, Ints, Ints, Mask]:
        table = self.files.table(schema.PHASES)
        order = np.argsort(table.signed("time_ns"), kind="stable")
        edges, later_phases = self.phase_changes()
        phases = np.append(0, later_phases)
        sampling = np.append(True, ((table.numbers["sampling"] != 0) | table.is_empty("sampling"))[order])
        return np.append(self.files.offset_ns, edges), np.append(edges, self.end_ns), phases, sampling

    @property
    def windows(self) -> Windows:
        """The selected time."""
        if self._windows is None:
            if self.selection.phase is None:
                # Just before the start, so that a sample at the very start is inside.
                whole = np.array([self.offset_ns - 1]), np.array([self.end_ns])
                self._windows = self._in_time_range(*whole) if self.selection.has_time_range else Windows(*whole)
            else:
                starts, ends, phases = self.phase_spans()
                inside = self._included(phases)
                self._windows = self._in_time_range(starts[inside], ends[inside])
        return self._windows

    @property
    def sampled_windows(self) -> Windows:
        """The selected time, less that in which the program had paused sampling."""
        if self._sampled is None:
            self._sampled = self.windows
            if self.files.may_have_paused():
                starts, ends, phases, sampling = self._spans()
                inside = self._included(phases) & sampling
                self._sampled = self._in_time_range(starts[inside], ends[inside])
        return self._sampled

    def _included(self, phases: Ints) -> Mask:
        if self.selection.phase is None:
            return np.ones(len(phases), bool)
        return np.isin(phases, list(filter(self.includes_phase, self.metadata.phase_paths)))

    def _in_time_range(self, starts: Ints, ends: Ints) -> Windows:
        if self.selection.start_ns:
            starts = np.maximum(starts, self.selection.start_ns)
        if self.selection.end_ns is not None:
            ends = np.minimum(ends, self.selection.end_ns)
        return Windows(starts[starts < ends], ends[starts < ends])

    def ns_in(self, windows: Windows) -> int:
        if len(windows.starts) == 1:
            return int(windows.ends.item()) - max(int(windows.starts.item()), self.offset_ns)
        return int((windows.ends - np.maximum(windows.starts, self.files.offset_ns)).sum())

    @property
    def selected_ns(self) -> int:
        if self.selection.phase is not None and not self.samples_follow_selection and self.phase_times:
            return sum(phase.ns for phase in self.phase_times)
        return self.ns_in(self.windows)

    @cached_property
    def samples(self) -> Table:
        """The samples file, or the rows of the selected close-up."""
        closeup = self.selection.closeup
        return closeup_samples(self.files, closeup.number_on(self.pe)) if closeup else self.files.table(schema.SAMPLES)

    @property
    def samples_follow_selection(self) -> bool:
        """Whether the samples can be cut to the selected time. That takes a time series, and every phase boundary."""
        if self.selection.phase is not None:
            thinned = self.metadata.has_warning("phases-thinned")
            lost = len(self.metadata.phase_paths) > 1 and not self.files.table(schema.PHASES).rows
            return self.metadata.time_series and self.metadata.exists and not thinned and not lost
        return self.metadata.time_series or not self.selection.has_time_range

    @property
    def samples_lost(self) -> bool:
        """Whether a lack of samples means that they are gone, and not that nothing happened."""
        if self.samples.rows or self.selection.closeup:
            return not self.samples.rows
        written = self.metadata.rows_written
        if self.metadata.finished and written is not None:
            return written > 0
        return bool(written or self.files.path(schema.PEERS.suffix) or not self.metadata.exists)

    def counters(self, layer: str) -> Counters | None:
        """The samples of the selected contexts at a layer, if there are any that follow the selection."""
        if layer not in self._counters:
            rows = self.sample_rows(layer)
            has_any = len(rows) and self.samples_follow_selection
            self._counters[layer] = Counters(self.samples, rows, np.zeros_like(rows), [self]) if has_any else None
        return self._counters[layer]

    def sample_rows(self, layer: str) -> Ints:
        return selected_samples(self.samples, layer, self.selection)

    def peers(self) -> Peers:
        """The rows of the selected phase and context. They have no time and no site."""
        table = self.files.table(schema.PEERS)
        peer = table.signed("peer")
        is_beyond = table.rows and peer.max() >= self.pes
        if is_beyond and self.metadata.exists:
            raise RunError(f"{self.files.path(schema.PEERS.suffix)} names PE {peer.max()} in a run of {self.pes} PEs")
        if is_beyond or "peer" in table.empty:
            peer = np.where(table.is_empty("peer") | (peer >= self.pes), -1, peer)
        values = np.array([table.numbers[name] for name in schema.PEER_VALUES])
        if self.selection.phase is None and self.selection.context is None:
            return Peers(peer, values)
        keep = self._included(table.signed("phase"))
        if self.selection.context is not None:
            keep &= np.array([name == self.selection.context for name in table.labels["context"]], bool)[
                table.codes["context"]
            ]
        return Peers(peer[keep], values[:, keep])

    def _phases_selected(self) -> set[int] | None:
        """Sites have phases but no times, so a time range keeps the phases that it touches."""
        if not self.selection.has_time_range:
            return None if self.selection.phase is None else set(filter(self.includes_phase, self.metadata.phase_paths))
        starts, ends, phases = self.phase_spans()
        return set(phases[self.windows.ns_before(ends) > self.windows.ns_before(starts)].tolist())

    @cached_property
    def phase_times(self) -> list[PhaseTime]:
        phases = self._phases_selected()
        return [phase for phase in self.files.sites.phases if phases is None or phase.phase in phases]

    @cached_property
    def sites(self) -> list[Site]:
        """The call sites in the selected phases, context and site."""
        phases, selection = self._phases_selected(), self.selection
        return [
            site
            for site in self.files.sites.sites
            if (phases is None or site.phase in phases)
            and (selection.site is None or site.key in selection.site_keys)
            and (selection.context is None or site.context == selection.context)
        ]
