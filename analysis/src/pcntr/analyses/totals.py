"""What each PE did in all, per layer."""

import numpy as np
import pandas as pd

from pcntr import schema
from pcntr.analyses.counters import DIRECTIONS, ROW, Counters
from pcntr.analyses.digest import Digest
from pcntr.analyses.frames import frame_of
from pcntr.analyses.matrix import MatrixDigest
from pcntr.analyses.source import Source
from pcntr.analyses.view import PEView
from pcntr.errors import SelectionError

COLUMNS = (*schema.COUNTERS, *schema.PEAKS)
_ISSUED = ("issued_write", "issued_read", "bytes_written", "bytes_read")

Values = dict[str, int | None]


class TotalsDigest(Digest):
    def __init__(self) -> None:
        self.rows: list[tuple[int | str | None, ...]] = []
        self.times: list[tuple[int, int, int | None]] = []
        """Each PE, its selected time, and the part of that in the library."""
        self.end_ns = 0
        self.has_context = False

    def add(self, pe: PEView) -> None:
        _check_rows(pe)
        for layer in schema.LAYERS:
            sampled = len(pe.sample_rows(layer)) > 0
            self.has_context |= sampled
            if layer == "call" or (sampled and pe.selection.site is None):
                values = _totals(pe, layer)
                self.rows.append((pe.pe, layer, *map(values.get, COLUMNS)))
        self.times.append((pe.pe, pe.selected_ns, _library_ns(pe)))
        self.end_ns = max(self.end_ns, pe.end_ns)

    def merge(self, other: "TotalsDigest") -> None:
        self.rows += other.rows
        self.times += other.times
        self.end_ns = max(self.end_ns, other.end_ns)
        self.has_context |= other.has_context


def _check_rows(pe: PEView) -> None:
    rows = pe.files.table(schema.SAMPLES).rows
    if pe.samples_lost:
        pe.files.problems.add(f"{schema.SAMPLES.suffix}: the samples are missing, so the totals are unknown")
    elif pe.metadata.finished and rows < (pe.metadata.rows_written or 0) and not pe.files.is_damaged(schema.SAMPLES):
        pe.files.problems.add(f"{schema.SAMPLES.suffix}: has fewer rows than were written, so totals may be too low")


def _totals(pe: PEView, layer: str) -> Values:
    if pe.selection.site is not None:
        return _from_sites(pe)
    if counters := pe.counters(layer):
        values = _from_samples(counters)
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
    if pe.selection.has_time_range or not pe.metadata.raw:
        return {}
    return dict(zip(_ISSUED, pe.peers().values.sum(axis=1, dtype=np.uint64).tolist(), strict=True))


def _from_samples(counters: Counters) -> Values:
    known, growth = counters.known_columns().tolist(), counters.growth().tolist()
    values: Values = {name: growth[ROW[name]] for name in schema.COUNTERS if known[ROW[name]]}
    for direction in DIRECTIONS:
        if f"issued_{direction}" in values and f"completed_{direction}" in values:
            values[f"peak_pending_{direction}"] = int(counters.peaks(direction).max())
    return values


def _from_sites(pe: PEView) -> Values:
    if pe.selection.has_time_range or not pe.metadata.raw:
        return {}
    values: Values = {}
    for kind, size in (("write", "bytes_written"), ("read", "bytes_read")):
        sites = [site for site in pe.sites if site.kind == kind]
        values |= {f"issued_{kind}": sum(site.calls for site in sites), size: sum(site.bytes for site in sites)}
    return values


def _library_ns(pe: PEView) -> int | None:
    if not pe.selection.has_time_range:
        if pe.selection.site is not None:
            return sum(site.ns for site in pe.sites)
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
    if layer != "call" and not any(row[1] == layer for row in digest.rows):
        raise SelectionError(f"the {layer} layer is not available, because {why_unavailable(source, layer)}")
    return layer


def why_unavailable(source: Source, layer: str) -> str:
    if source.selection.site is not None:
        return "it has no call sites"
    reasons = {of.reason: None for of in source.overview.sources if of.layer == layer and of.reason}
    return next(iter(reasons), f"it has no samples in {source.selection}")


def layers(source: Source) -> list[str]:
    found = {row[1] for row in source.digest(TotalsDigest).rows}
    return [layer for layer in schema.LAYERS if layer in found]


def totals(source: Source, layer: str | None = None) -> pd.DataFrame:
    choose_layer(source, layer)
    received = source.on_all_pes().digest(MatrixDigest).received(source.pes)
    rows = [row for row in source.digest(TotalsDigest).rows if layer in (None, row[1])]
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
