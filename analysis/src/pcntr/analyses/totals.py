"""What each PE did in all, per layer."""

from itertools import compress

import numpy as np
import pandas as pd

from pcntr.analyses.matrix import MatrixDigest
from pcntr.callsites.functions import own_sites
from pcntr.callsites.source import Source
from pcntr.engine.counters import DIRECTIONS, ROW
from pcntr.engine.digest import GroupDigest
from pcntr.engine.frames import frame_of
from pcntr.engine.group import PEGroup
from pcntr.engine.packed import PackedRows
from pcntr.engine.view import PEView
from pcntr.errors import SelectionError
from pcntr.format import schema

COLUMNS = (*schema.COUNTERS, *schema.PEAKS)
_ISSUED = ("issued_write", "issued_read", "bytes_written", "bytes_read")

Values = dict[str, int | None]


class TotalsDigest(GroupDigest):
    def __init__(self) -> None:
        self.rows = PackedRows[tuple[int | str | None, ...]]()
        self.layers: set[str] = set()
        """Those that have rows."""
        self.times = PackedRows[tuple[int, int, int | None]]()
        """Each PE, its selected time, and the part of that in the library."""
        self.end_ns = 0
        self.has_context = False

    def add_group(self, group: PEGroup) -> None:
        layers = [(layer, group.has_samples(layer), _from_samples(group, layer)) for layer in schema.LAYERS]
        for place, pe in enumerate(group.views):
            for layer, has_samples, sampled in layers:
                self.has_context |= has_samples[place]
                if layer == "call" or (has_samples[place] and pe.selection.site is None):
                    self.layers.add(layer)
                    self.rows.append((pe.pe, layer, *map(_totals(pe, layer, sampled.get(place)).get, COLUMNS)))
            self.times.append((pe.pe, pe.selected_ns, _library_ns(pe)))
            self.end_ns = max(self.end_ns, pe.end_ns)

    def merge(self, other: "TotalsDigest") -> None:
        self.rows.merge(other.rows)
        self.layers |= other.layers
        self.times.merge(other.times)
        self.end_ns = max(self.end_ns, other.end_ns)
        self.has_context |= other.has_context


def _totals(pe: PEView, layer: str, values: Values | None) -> Values:
    if pe.selection.site is not None:
        return _from_sites(pe)
    if values is not None:
        # While sampling is paused, a phase ends without a sample, and its operations show up in a later one.
        if layer == "call" and pe.selection.phase is not None and pe.files.may_have_paused():
            exact = _from_peers(pe)
            return values if exact.items() <= values.items() else exact
        return values
    if layer != "call" or pe.samples_lost:
        return {}
    if pe.samples_follow_selection:
        return {name: 0 for name in COLUMNS if name not in ("target", "errors")}
    return _from_peers(pe)


def _from_peers(pe: PEView) -> Values:
    if pe.selection.has_time_range or not pe.metadata.exists or pe.files.has_lost_rows(schema.PEERS):
        return {}
    return dict(zip(_ISSUED, pe.peers().values.sum(axis=1, dtype=np.uint64).tolist(), strict=True))


def _from_samples(group: PEGroup, layer: str) -> dict[int, Values]:
    """By the place in the group of each PE that has samples."""
    if group.selection.site is not None or (counters := group.counters(layer)) is None:
        return {}
    counted = [ROW[name] for name in schema.COUNTERS]
    known, values = list(counters.known_by_pe[counted]), counters.growth[counted].tolist()
    for direction in DIRECTIONS:
        known.append(counters.known_by_pe[[ROW[f"issued_{direction}"], ROW[f"completed_{direction}"]]].all(axis=0))
        values.append(np.maximum.reduceat(counters.peaks(direction), counters.pe_firsts).tolist())
    by_pe = zip(counters.members.tolist(), zip(*values, strict=True), np.transpose(known).tolist(), strict=True)
    return {place: dict(compress(zip(COLUMNS, own, strict=True), is_known)) for place, own, is_known in by_pe}


def _from_sites(pe: PEView) -> Values:
    if pe.selection.has_time_range or pe.files.has_lost_sites:
        return {}
    values: Values = {}
    for issued, size, reads in (("issued_write", "bytes_written", False), ("issued_read", "bytes_read", True)):
        sites = [site for site in own_sites(pe) if site.traits.transfers and site.traits.reads == reads]
        values |= {issued: sum(site.calls for site in sites), size: sum(site.bytes for site in sites)}
    return values


def _library_ns(pe: PEView) -> int | None:
    if not pe.selection.has_time_range:
        if pe.selection.site is not None:
            return None if pe.files.has_lost_sites else sum(site.ns for site in own_sites(pe))
        if pe.files.sites.phases:
            return sum(phase.library_ns for phase in pe.phase_times)
    counters = pe.counters("call")
    if counters is None or pe.selection.site is not None or not counters.known[ROW["library_ns"]].any():
        return None
    # This time grows between rows too, which are written only when a counter changes.
    time = np.append(pe.files.offset_ns, counters.time[counters.by_time])
    so_far = np.append(0, np.maximum.accumulate(counters.values[ROW["library_ns"]][counters.by_time]).astype(float))
    return round(float((np.interp(pe.windows.ends, time, so_far) - np.interp(pe.windows.starts, time, so_far)).sum()))


def choose_layer(source: Source, layer: str | None) -> str:
    """The layer asked for; by default the call layer, unless only the fabric has the selected context."""
    digest = source.digest(TotalsDigest)
    if source.selection.context is not None and not digest.has_context:
        raise SelectionError(f"the run has no context {source.selection.context!r}")
    if layer is None:
        fabric_only = (source.selection.context or "").partition(":")[0] in ("ep", schema.TARGET_CONTEXT)
        return "fabric" if fabric_only else "call"
    if layer not in schema.LAYERS:
        raise SelectionError(f"there is no layer {layer!r}: choose call or fabric")
    if layer != "call" and layer not in digest.layers:
        raise SelectionError(f"the {layer} layer is not available, because {why_unavailable(source, layer)}")
    return layer


def why_unavailable(source: Source, layer: str) -> str:
    if source.selection.site is not None:
        return "it has no call sites"
    reasons = {of.reason: None for of in source.overview.sources if of.layer == layer and of.reason}
    return next(iter(reasons), f"it has no samples in {source.selection}")


def layers(source: Source) -> list[str]:
    return [layer for layer in schema.LAYERS if layer in source.digest(TotalsDigest).layers]


def totals(source: Source, layer: str | None = None) -> pd.DataFrame:
    choose_layer(source, layer)
    received = source.on_all_pes().digest(MatrixDigest).received(source.pes)
    rows = (row for row in source.digest(TotalsDigest).rows if layer in (None, row[1]))
    frame = frame_of(rows, {"pe": "int64", "layer": "str", **dict.fromkeys(COLUMNS, "UInt64")})
    if received is not None:
        calls = frame["layer"] == "call"
        frame.loc[calls, "target"] = received[0, frame["pe"][calls].to_numpy()]
    return frame


def times(source: Source) -> pd.DataFrame:
    """Per PE: `seconds` selected, and `library_seconds` of those in the library."""
    rows = [
        (pe, ns / 1e9, None if inside is None else inside / 1e9) for pe, ns, inside in source.digest(TotalsDigest).times
    ]
    return frame_of(rows, {"pe": "int64", "seconds": "Float64", "library_seconds": "Float64"})
