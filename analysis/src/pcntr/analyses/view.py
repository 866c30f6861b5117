"""One PE as a digest sees it: its files, narrowed to the selection."""

from dataclasses import dataclass

import numpy as np

from pcntr import schema
from pcntr.analyses.counters import Counters, Counts, Ints, Mask, Windows
from pcntr.errors import RunError
from pcntr.reader.pe import PEFiles
from pcntr.reader.sites import PhaseTime, Site, SiteKey
from pcntr.selection import Selection

Copies = dict[tuple[str, int], int]
"""For a module and offset, the first offset of the same source line."""


def original(key: SiteKey, copies: Copies) -> SiteKey:
    """The key that stands for all that the compiler made of a line, by unrolling or duplicating it."""
    first = copies.get(key[1:])
    return key if first is None else key._replace(offset=first)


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
            self._end_ns = self.files.offset_ns + max(*ends, stated or 0)
        return self._end_ns

    def includes_phase(self, phase_id: int) -> bool:
        return self.selection.includes_phase(self.metadata.phase_paths.get(phase_id, ()))

    def phase_spans(self) -> tuple[Ints, Ints, Ints]:
        """The start, end and phase id of each stretch of this PE's time."""
        return self._spans()[:3]

    def _spans(self) -> tuple[Ints, Ints, Ints, Mask]:
        table = self.files.table(schema.PHASES)
        order = np.argsort(table.signed("time_ns"), kind="stable")
        edges = np.minimum(table.signed("time_ns")[order] + self.files.offset_ns, self.end_ns)
        phases = np.append(0, table.signed("phase")[order])
        sampling = np.append(True, ((table.numbers["sampling"] != 0) | table.empty.get("sampling", False))[order])
        return np.append(self.files.offset_ns, edges), np.append(edges, self.end_ns), phases, sampling

    @property
    def windows(self) -> Windows:
        """The selected time."""
        if self._windows is None:
            if self.selection.phase is None:
                # Just before the start, so that a sample at the very start is inside.
                self._windows = self._in_time_range(np.array([self.files.offset_ns - 1]), np.array([self.end_ns]))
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
        return int((windows.ends - np.maximum(windows.starts, self.files.offset_ns)).sum())

    @property
    def selected_ns(self) -> int:
        if self.selection.phase is not None and not self.samples_follow_selection and self.phase_times:
            return sum(phase.ns for phase in self.phase_times)
        return self.ns_in(self.windows)

    @property
    def samples_follow_selection(self) -> bool:
        """False where the samples cannot tell the selected time from the rest."""
        if self.selection.phase is not None:
            thinned = any(name == "phases-thinned" for name, _ in self.metadata.warnings)
            lost = len(self.metadata.phase_paths) > 1 and not self.files.table(schema.PHASES).rows
            return self.metadata.time_series and bool(self.metadata.raw) and not thinned and not lost
        return self.metadata.time_series or not self.selection.has_time_range

    @property
    def samples_lost(self) -> bool:
        """Whether a lack of samples means that they are gone, and not that nothing happened."""
        if self.files.table(schema.SAMPLES).rows:
            return False
        written = self.metadata.rows_written
        if self.metadata.finished and written is not None:
            return written > 0
        return bool(written or schema.PEERS.suffix in self.files.folders or not self.metadata.raw)

    def counters(self, layer: str) -> Counters | None:
        """The samples of the selected contexts at a layer, if there are any that follow the selection."""
        if layer not in self._counters:
            rows = self.sample_rows(layer) if self.samples_follow_selection else ()
            table = self.files.table(schema.SAMPLES)
            self._counters[layer] = (
                Counters(table, np.asarray(rows), self.files.offset_ns, self.end_ns, self.windows, self.sampled_windows)
                if len(rows)
                else None
            )
        return self._counters[layer]

    def sample_rows(self, layer: str) -> Ints:
        table = self.files.table(schema.SAMPLES)
        wanted = {"layer": layer} | ({} if self.selection.context is None else {"context": self.selection.context})
        keep = np.ones(table.rows, bool)
        for column, label in wanted.items():
            labels = table.labels[column]
            keep &= table.codes[column] == (labels.index(label) if label in labels else -1)
        return np.flatnonzero(keep)

    def peers(self) -> Peers:
        """The rows of the selected phase and context. They have no time and no site."""
        table = self.files.table(schema.PEERS)
        peer = table.signed("peer")
        if table.rows and peer.max() >= self.pes and self.metadata.raw:
            raise RunError(f"{self.files.path(schema.PEERS.suffix)} names PE {peer.max()} in a run of {self.pes} PEs")
        peer = np.where(table.empty.get("peer", False) | (peer >= self.pes), -1, peer)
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

    @property
    def phase_times(self) -> list[PhaseTime]:
        phases = self._phases_selected()
        return [phase for phase in self.files.sites.phases if phases is None or phase.phase in phases]

    @property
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
