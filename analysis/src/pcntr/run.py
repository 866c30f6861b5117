"""`pcntr.load` and the methods of a run. docs/analysis.md says what each result means."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from pcntr import calibration as calibrations
from pcntr import schema
from pcntr.analyses import (
    cost,
    findings,
    imbalance,
    matrix,
    messages,
    overhead,
    overlap,
    pending,
    phases,
    schedule,
    sites,
    time_tree,
    totals,
)
from pcntr.analyses.digest import Progress
from pcntr.analyses.frames import frame_of
from pcntr.analyses.site_names import find_sites
from pcntr.analyses.source import Source
from pcntr.analyses.waits.result import Waits, waits
from pcntr.errors import SelectionError
from pcntr.selection import Selection, Where
from pcntr.units import parse_time

if TYPE_CHECKING:
    from typing_extensions import Unpack


def load(
    path: str | os.PathLike[str],
    *,
    skip_frames: str | Iterable[str] = (),
    calibration: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    cache: bool | None = None,
    progress: Progress | None = None,
) -> Run:
    """Open a run directory. Only metadata and unresolved call sites are read until an analysis needs more.

    `skip_frames` are patterns for the files, functions or modules whose calls are charged to their callers.
    `calibration` is a file from `pcntr calibrate`; by default the one in or beside the run, if there is one.
    `scheduler` is the address of a Dask scheduler whose workers see the same path. `cache` is on by default for large
    runs. `progress(done, total)` is called as PEs are read.
    """
    run = Run(path, skip_frames=skip_frames, scheduler=scheduler, cache=cache, progress=progress)
    if found := calibration or calibrations.find(run.path):
        try:
            run.calibration = calibrations.load(found)
        except calibrations.CalibrationError as error:
            if calibration:
                raise
            run._calibration_warnings = (f"{error}; it is not used",)
    return run


class Run(Source):
    """A run, or a selection of one. Every analysis takes the keywords of `select`."""

    calibration: calibrations.Calibration | None = None
    _calibration_warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<pcntr.Run {self.path!r}, {self.pes} PEs, {self.selection}>"

    def select(self, **where: Unpack[Where]) -> Run:
        """The same run narrowed to a `context`, `phase`, `site`, `pe` (one or several), and `start` and `end` times."""
        if unknown := where.keys() - Where.__annotations__.keys():
            raise TypeError(f"unknown keyword {min(unknown)!r}; choose from {', '.join(Where.__annotations__)}")
        chosen = self.selection
        if (context := where.get("context")) is not None:
            chosen = replace(chosen, context=context)
        if (phase := where.get("phase")) is not None:
            chosen = replace(chosen, phase=phase)
            if not any(map(chosen.includes_phase, self.overview.phases)):
                known = ", ".join(map(repr, self.phases[:12])) + (", …" if len(self.phases) > 12 else "")
                raise SelectionError(f"the run has no phase {phase!r}; it has {known or 'none'}")
        if (start := where.get("start")) is not None:
            chosen = replace(chosen, start_ns=min(parse_time(start), schema.MAX_TIME_NS))
        if (end := where.get("end")) is not None:
            chosen = replace(chosen, end_ns=min(parse_time(end), schema.MAX_TIME_NS))
        if chosen.end_ns is not None and chosen.end_ns <= (chosen.start_ns or 0):
            raise SelectionError(
                f"the time range is empty: {Selection(start_ns=chosen.start_ns, end_ns=chosen.end_ns)}"
            )
        if (site := where.get("site")) is not None:
            chosen = replace(chosen, site=site, site_keys=find_sites(self, site))
        if (pe := where.get("pe")) is not None:
            pes = sorted({self.files(int(one)).pe for one in (pe if isinstance(pe, Iterable) else [pe])})
            chosen = replace(chosen, pes=tuple(pes))
        return self.with_selection(chosen)

    @property
    def run_id(self) -> str | None:
        return self.overview.run_id

    @property
    def complete(self) -> bool:
        """Every PE is there and finished, and no file is damaged."""
        self.digest(totals.TotalsDigest)
        return self.overview.complete and not self.damage()

    @property
    def phases(self) -> list[str]:
        return ["/".join(path) for path in self.overview.phases]

    @property
    def layers(self) -> list[str]:
        """Those that have data."""
        return totals.layers(self)

    @property
    def seconds(self) -> float:
        """From the first PE's start to the last instant known of any."""
        return self.digest(totals.TotalsDigest).end_ns / 1e9

    @property
    def warnings(self) -> list[str]:
        """All that cost data, in the job or in its files since, each once with the PEs that it concerns."""
        self.digest(totals.TotalsDigest)
        return [*self.overview.warnings, *self.damage(), *sites.skip_warnings(self), *self._calibration_warnings]

    @property
    def sources(self) -> pd.DataFrame:
        """Per layer and counter: its `source`, `fidelity`, the `reason` if unknown, and on how many `pes`."""
        rows = [(*source, pes) for source, pes in self.overview.sources.items()]
        texts = dict.fromkeys(("layer", "counter", "source", "fidelity", "reason"), "string")
        return frame_of(rows, {**texts, "pes": "int64"})

    @property
    def samples(self) -> pd.DataFrame:
        """The selected rows of the samples files, with `time`: seconds on the run's time line. All are read at once."""
        frames = []
        for view in self.views():
            frame = view.files.frame(schema.SAMPLES)
            instants = frame["time_ns"].to_numpy() + view.files.offset_ns
            frame["time"] = instants / 1e9
            frame = frame[view.windows.contain(instants)]
            context = self.selection.context
            frames.append(frame if context is None else frame[frame["context"] == context])
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=schema.SAMPLES.columns)

    def metadata(self, pe: int | None = None) -> dict[str, Any]:
        """A PE's metadata file, by default the first PE's; empty if it is missing."""
        return self.files(self.present[0] if pe is None else pe).metadata.raw

    def totals(self, layer: str | None = None, **where: Unpack[Where]) -> pd.DataFrame:
        """A row per PE and layer: counters summed over contexts, and the largest peaks of any context."""
        return totals.totals(self.select(**where), layer)

    def times(self, **where: Unpack[Where]) -> pd.DataFrame:
        """A row per PE: its `seconds`, and the `library_seconds` among them."""
        return totals.times(self.select(**where))

    def phase_totals(self, **where: Unpack[Where]) -> pd.DataFrame:
        """A row per phase, without the phases inside it: time on the average PE, and the traffic of all PEs."""
        return phases.phase_totals(self.select(**where))

    def time_tree(self, **where: Unpack[Where]) -> pd.DataFrame:
        """The average PE's time: outside the library, or by kind of call, call and wait state."""
        return time_tree.time_tree(self.select(**where))

    def costs(self, **where: Unpack[Where]) -> pd.DataFrame:
        """A row per transferring line: the time that it took, beside what `calibration` says that it should."""
        return cost.costs(self.select(**where), self.calibration)

    def overhead(self, **where: Unpack[Where]) -> overhead.Overhead:
        return overhead.overhead(self.select(**where))

    def pending(self, layer: str | None = None, **where: Unpack[Where]) -> pending.Pending:
        return pending.pending(self.select(**where), layer)

    def overlap(self, layer: str | None = None, **where: Unpack[Where]) -> overlap.Overlap:
        return overlap.overlap(self.select(**where), layer)

    def schedule(self, layer: str | None = None, **where: Unpack[Where]) -> schedule.Schedule:
        return schedule.schedule(self.select(**where), layer)

    def imbalance(
        self, layer: str | None = None, grid: tuple[int, int] | None = None, **where: Unpack[Where]
    ) -> imbalance.Imbalance:
        return imbalance.imbalance(self.select(**where), layer, grid)

    def matrix(self, layer: str | None = None, **where: Unpack[Where]) -> matrix.Matrix:
        if layer not in (None, "call"):
            raise SelectionError("only the call layer counts per peer")
        return matrix.matrix(self.select(**where))

    def sites(self, **where: Unpack[Where]) -> pd.DataFrame:
        """A row per call and source line, by falling time."""
        return sites.sites(self.select(**where))

    def waits(self, **where: Unpack[Where]) -> Waits:
        """Who waited for whom, in a run made with `--waits`."""
        return waits(self.select(**where))

    def messages(self, **where: Unpack[Where]) -> messages.Messages:
        """Two-sided sends and receives, and the depth of the message queues."""
        return messages.messages(self.select(**where))

    def findings(self, **where: Unpack[Where]) -> list[findings.Finding]:
        """What to change, by falling time at stake."""
        return findings.findings(self.select(**where), self.calibration)
