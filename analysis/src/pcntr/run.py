"""`pcntr.load` and the methods of a run. docs/reference/analysis.md says what each result means."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from pcntr import calibration as calibrations
from pcntr.analyses import (
    account,
    closeups,
    cost,
    damage,
    edges,
    findings,
    hosts,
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
    transports,
    waiting,
)
from pcntr.analyses.code import functions
from pcntr.analyses.code.samples import CodeDigest
from pcntr.analyses.findings.rules.window_churn import LiveWindowsDigest
from pcntr.analyses.hangs.last_words import LastWordsDigest
from pcntr.analyses.waits.result import Waits, waits
from pcntr.callsites.names import narrow_to_site
from pcntr.callsites.source import Source
from pcntr.callsites.usage import UsageDigest
from pcntr.engine.digest import Progress
from pcntr.engine.frames import frame_of
from pcntr.engine.selection import FUNCTION_MARK, Selection, Where
from pcntr.errors import SelectionError
from pcntr.format import schema
from pcntr.units import format_pes, parse_time, printable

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
    """Opens the run directory at `path`. Only metadata and unresolved call sites are read until an analysis needs more.

    Of several launches in it, this takes the newest and logs a line that says so. `path/ID` names any of them.

    `skip_frames` are patterns for the files, functions or modules whose calls are charged to their callers.
    `calibration` is a file from `pcntr calibrate`; by default the one in or beside the run, if there is one.
    `scheduler` is the address of a Dask scheduler whose workers see the same path. `cache` is on by default for large
    runs. `progress(done, total)` is called as PEs are read.

    Returns the `Run`. Raises `RunError` if the directory holds no run, unrelated ones, or a newer format.
    """
    run = Run(
        path, skip_frames=skip_frames, calibration=calibration, scheduler=scheduler, cache=cache, progress=progress
    )
    if run.launch_note:
        logging.getLogger("pcntr").warning("pcntr: %s", printable(run.launch_note))
    return run


def _check_overlap(overlaps: bool, asked: str, selection: Selection) -> None:
    if not overlaps:
        raise SelectionError(f"nothing is left of {asked}, because this run is already narrowed to {selection}")


class Run(Source):
    """A run, or a selected part of one. `pcntr.load` makes it.

    Every analysis takes the keywords of `select` as `where`. A `layer` is `call` or `fabric`; by default it is `call`,
    unless the selected context is the fabric's. Times are seconds. What is unknown is NA in a DataFrame, else None.
    """

    first_pass = (
        waiting.SnapshotsDigest,
        CodeDigest,
        closeups.ExchangesDigest,
        damage.DamageDigest,
        edges.EdgesDigest,
        LastWordsDigest,
        LiveWindowsDigest,
        matrix.MatrixDigest,
        messages.MessagePairsDigest,
        messages.MessageTotalsDigest,
        overhead.OverheadDigest,
        overlap.OverlapDigest,
        pending.PendingDigest,
        phases.PhasesDigest,
        schedule.ScheduleDigest,
        UsageDigest,
        totals.TotalsDigest,
        transports.TransportsDigest,
    )

    calibration: calibrations.Calibration | None = None
    _calibration_warnings: tuple[str, ...] = ()

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        skip_frames: str | Iterable[str] = (),
        calibration: str | os.PathLike[str] | None = None,
        scheduler: str | None = None,
        cache: bool | None = None,
        progress: Progress | None = None,
    ) -> None:
        super().__init__(path, skip_frames=skip_frames, scheduler=scheduler, cache=cache, progress=progress)
        if found := calibration or calibrations.find(self.path) or calibrations.find(self._listing.output):
            try:
                self.calibration = calibrations.load(found)
            except calibrations.CalibrationError as error:
                if calibration:
                    raise
                self._calibration_warnings = (f"{error}; it is not used",)

    def __repr__(self) -> str:
        return f"<pcntr.Run {self.path!r}, {self.pes} PEs, {self.selection}>"

    def select(self, **where: Unpack[Where]) -> Run:
        """Returns the run narrowed by the keywords in `where`. Narrowing twice keeps what both selections have.

        - `phase`: a phase's name, with the phases inside it. A nested one is `outer/inner`.
        - `start`, `end`: seconds since the run began, or text such as `250ms`.
        - `context`: a context, window or endpoint, as `default`, `win:1` or `ep:1`.
        - `site`: a call's name, `file:line` or `module+offset`.
        - `function`: a function's name, for the calls made in it or under it.
        - `pe`: a PE's number, or several.
        - `closeup`: the `id` of one of `closeups`. Its samples take the place of the collector's.

        Raises `SelectionError` if the run has no such part, or nothing is left.
        """
        if unknown := where.keys() - Where.__annotations__.keys():
            raise TypeError(f"unknown keyword {min(unknown)!r}; choose from {', '.join(Where.__annotations__)}")
        chosen = self.selection
        if (context := where.get("context")) is not None:
            _check_overlap(chosen.context in (None, context), f"context {context}", chosen)
            chosen = replace(chosen, context=context)
        if (phase := where.get("phase")) is not None:
            if not any(map(Selection(phase=phase).includes_phase, self.overview.phases)):
                known = ", ".join(map(repr, self.phases[:12])) + (", …" if len(self.phases) > 12 else "")
                raise SelectionError(f"the run has no phase {phase!r}; it has {known or 'none'}")
            chosen = replace(chosen, phase=phase, earlier_phases=tuple(of for of in chosen.phases if of != phase))
            _check_overlap(any(map(chosen.includes_phase, self.overview.phases)), f"phase {phase}", self.selection)
        if (start := where.get("start")) is not None:
            chosen = replace(chosen, start_ns=max(min(parse_time(start), schema.MAX_TIME_NS), chosen.start_ns or 0))
        if (end := where.get("end")) is not None:
            chosen = replace(chosen, end_ns=min(parse_time(end), chosen.end_ns or schema.MAX_TIME_NS))
        if chosen.end_ns is not None and chosen.end_ns <= (chosen.start_ns or 0):
            raise SelectionError(
                f"the time range is empty: {Selection(start_ns=chosen.start_ns, end_ns=chosen.end_ns)}"
            )
        if (site := where.get("site")) is not None:
            chosen = narrow_to_site(self, chosen, site)
            _check_overlap(bool(chosen.site_keys), f"site {site}", self.selection)
        if (function := where.get("function")) is not None:
            before, chosen = chosen, narrow_to_site(self, chosen, function.removesuffix(FUNCTION_MARK) + FUNCTION_MARK)
            _check_overlap(bool(chosen.site_keys), f"function {function}", before)
        if (pe := where.get("pe")) is not None:
            pes = {self.files(int(one)).pe for one in (pe if isinstance(pe, Iterable) else [pe])}
            kept = pes if chosen.pes is None else pes.intersection(chosen.pes)
            _check_overlap(bool(kept) or not pes, format_pes(pes), self.selection)
            chosen = replace(chosen, pes=tuple(sorted(kept)))
        if (closeup := where.get("closeup")) is not None:
            chosen = closeups.narrow_to_closeup(self, chosen, int(closeup))
        return self.with_selection(chosen)

    @property
    def run_id(self) -> str | None:
        """The id that all PEs of the job share; None if no metadata is left."""
        return self.overview.run_id

    @property
    def launch_note(self) -> str | None:
        """Which launch this is, if it is the newest of several; or that its PE started alone. Otherwise None."""
        return self._listing.note

    @property
    def complete(self) -> bool:
        """Whether every PE is there and got through finalize, and no file is damaged, whatever the selection."""
        return not self.damage() and self.overview.complete

    @property
    def cut_reasons(self) -> list[str]:
        """Why some calls were not counted, as at a limit or for lack of memory; empty if all were."""
        merged = self.overview.merged_sites and self.selection.site is not None
        return [*self.overview.cut_reasons, *(["there were more call sites than pcntr keeps apart"] if merged else [])]

    @property
    def lower_bounds(self) -> bool:
        """Whether there was more traffic than the counts show: by loads and stores into other PEs, or `cut_reasons`."""
        return bool(self.overview.direct_access or self.cut_reasons)

    def damage(self) -> list[str]:
        """Returns a message for each fault in the run's files, on any PE and whatever the selection."""
        return damage.damage(self)

    @property
    def phases(self) -> list[str]:
        """The names of the run's phases. A nested one is `outer/inner`."""
        return ["/".join(path) for path in self.overview.phases]

    @property
    def layers(self) -> list[str]:
        """Those of `call` and `fabric` that have data."""
        return totals.layers(self)

    @property
    def seconds(self) -> float:
        """The time from the first PE's start to the last instant known of any selected PE."""
        return self.digest(totals.TotalsDigest).end_ns / 1e9

    @property
    def warnings(self) -> list[str]:
        """A message for each thing that cost data, in the job or in its files since, with the PEs that it concerns."""
        return [*damage.warnings(self), *sites.skip_warnings(self), *self._calibration_warnings]

    @property
    def sources(self) -> pd.DataFrame:
        """A DataFrame, per layer and counter: `source`, `fidelity`, the `reason` if unknown, and on how many `pes`."""
        rows = [(*source, pes) for source, pes in self.overview.sources.items()]
        texts = dict.fromkeys(("layer", "counter", "source", "fidelity", "reason"), "string")
        return frame_of(rows, {**texts, "pes": "int64"})

    @property
    def samples(self) -> pd.DataFrame:
        """A DataFrame of all selected rows of the samples files, with `time` in seconds since the run began."""
        frames = []
        for view in self.views():
            frame = view.samples.frame(schema.SAMPLES.columns, schema.SAMPLES.required)
            frame = frame.sort_values("time_ns", kind="stable", ignore_index=True)
            instants = view.files.on_time_line(frame["time_ns"].to_numpy())
            frame = frame.assign(time=instants / 1e9)[view.windows.contain(instants)]
            context = self.selection.context
            frames.append(frame if context is None else frame[frame["context"] == context])
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=schema.SAMPLES.columns)

    def metadata(self, pe: int | None = None) -> dict[str, Any]:
        """Returns the metadata file of `pe`, by default the first selected, as a dict; empty if it is missing."""
        return self.files(self.present[0] if pe is None else pe).metadata.as_dict()

    def totals(self, layer: str | None = None, **where: Unpack[Where]) -> pd.DataFrame:
        """Returns a DataFrame with a row per `pe` and `layer`: counters summed over contexts, and the highest peaks.

        Without a `layer` it has both. `where` narrows the run, as in `select`.
        """
        return totals.totals(self.select(**where), layer)

    def times(self, **where: Unpack[Where]) -> pd.DataFrame:
        """Returns a DataFrame with a row per `pe`: its selected `seconds`, and the `library_seconds` among them.

        `where` narrows the run, as in `select`.
        """
        return totals.times(self.select(**where))

    def account(self, **where: Unpack[Where]) -> account.Account:
        """Returns an `Account`: where the time went, how much of it was waiting, and for whom.

        `where` narrows the run, as in `select`.
        """
        return account.account(self.select(**where))

    def states(self, **where: Unpack[Where]) -> pd.DataFrame:
        """Returns a DataFrame with each sampled `state` of each `pe` and `thread`, from `start` to `end`.

        A state is `outside`, `library` or `waiting`. `site`, `call` and `kind` are those of the call, or of the one
        last left, and `cause_pe` is the PE that is waited for. `where` narrows the run, as in `select`.
        """
        return account.states(self.select(**where))

    def functions(self, **where: Unpack[Where]) -> pd.DataFrame:
        """Returns a DataFrame with a row per `function` of the program, by falling `self_seconds`.

        It covers the time outside the runtime. `seconds` and `share` include a function's callees, and `caused_seconds`
        is what other PEs waited meanwhile. `where` narrows the run, as in `select`.
        """
        return functions.functions(self.select(**where))

    def clocks(self) -> pd.DataFrame:
        """Returns a DataFrame with a row per `host`, whatever the selection.

        `offset_seconds` is how far its real-time clock was ahead of the first host's when the run began, to within
        `error_seconds`. It also has the clock's `drift_ppm`, and the `latency_seconds` to the other hosts.
        """
        return hosts.clocks(self)

    def stacks(self, **where: Unpack[Where]) -> pd.DataFrame:
        """Returns a DataFrame with each sampled call `path` of each `pe` and `thread`, from `start` to `end`.

        A path lists the program's functions, outermost first, and `site` is the line in the last. `doing` says what the
        thread did there, and `call` which call it was in. `where` narrows the run, as in `select`.
        """
        return functions.stacks(self.select(**where))

    def phase_totals(self, **where: Unpack[Where]) -> pd.DataFrame:
        """Returns a DataFrame with a row per `phase`, which leaves out the phases inside it.

        It has `pes`, `entries`, `seconds` and `library_seconds` on the average PE, `max_seconds`, and the `operations`
        and `bytes` of all PEs. `where` narrows the run, as in `select`.
        """
        return phases.phase_totals(self.select(**where))

    def time_tree(self, **where: Unpack[Where]) -> pd.DataFrame:
        """Returns a DataFrame of where the average PE's time went, in `seconds` and as a `share`.

        A row is a `group` of calls, a `call` in it, a wait `pattern` in that, or a `part` of that. It is empty if no
        time was sampled. `where` narrows the run, as in `select`.
        """
        return time_tree.time_tree(self.select(**where))

    def costs(self, **where: Unpack[Where]) -> pd.DataFrame:
        """Returns a DataFrame with a row per transferring `site` and `call`.

        It has the `operations` and `bytes` aimed at other PEs, their `seconds` on the average PE, and the
        `model_seconds` that the calibration gives. `where` narrows the run, as in `select`.
        """
        return cost.costs(self.select(**where), self.calibration)

    def overhead(self, **where: Unpack[Where]) -> overhead.Overhead:
        """Returns an `Overhead`: the collector thread's CPU time, and how often it sampled.

        `where` narrows the run, as in `select`.
        """
        return overhead.overhead(self.select(**where))

    def closeups(self, **where: Unpack[Where]) -> pd.DataFrame:
        """Returns a DataFrame with a row per exchange that was sampled at every call; the `typical` ones come first.

        It has each one's `id`, `sites`, `start`, `seconds`, `pes` and `operations`. `where` is as in `select`.
        """
        return closeups.closeups(self.select(**where))

    @property
    def why_no_closeups(self) -> str | None:
        """Why the selection has no close-up; None if it has one."""
        return None if closeups.found(self) else closeups.why_none(self)

    def pending(self, layer: str | None = None, **where: Unpack[Where]) -> pending.Pending:
        """Returns a `Pending`: the operations issued and not yet completed at `layer`, over time.

        `where` narrows the run, as in `select`.
        """
        return pending.pending(self.select(**where), layer)

    def overlap(self, layer: str | None = None, **where: Unpack[Where]) -> overlap.Overlap:
        """Returns an `Overlap`: how far writes overlapped reads at `layer`, and transfers the program's own work.

        `where` narrows the run, as in `select`.
        """
        return overlap.overlap(self.select(**where), layer)

    def schedule(self, layer: str | None = None, **where: Unpack[Where]) -> schedule.Schedule:
        """Returns a `Schedule`: the order in which origins visited peers, and how traffic at `layer` reached them.

        `where` narrows the run, as in `select`.
        """
        return schedule.schedule(self.select(**where), layer)

    def imbalance(
        self,
        layer: str | None = None,
        grid: tuple[int, int] | None = None,
        two_sided: bool = False,
        **where: Unpack[Where],
    ) -> imbalance.Imbalance:
        """Returns an `Imbalance`: how traffic at `layer` and time in the runtime differ between PEs.

        `grid` is the process grid as (rows, columns); by default it is inferred. With `two_sided` the traffic is
        messages, in place of one-sided operations. `where` is as in `select`.
        """
        if two_sided:
            if layer not in (None, "call"):
                raise SelectionError("only the call layer counts messages")
            return imbalance.message_imbalance(self.select(**where), grid)
        return imbalance.imbalance(self.select(**where), layer, grid)

    def matrix(self, layer: str | None = None, two_sided: bool = False, **where: Unpack[Where]) -> matrix.Matrix:
        """Returns a `Matrix`: the traffic from each PE to each other. `layer` can only be `call`.

        With `two_sided` the traffic is messages, in place of one-sided operations. `where` is as in `select`.
        """
        if layer not in (None, "call"):
            raise SelectionError("only the call layer counts per peer")
        return (matrix.message_matrix if two_sided else matrix.matrix)(self.select(**where))

    def sites(self, **where: Unpack[Where]) -> pd.DataFrame:
        """Returns a DataFrame with a row per `site` and `call`, by falling `seconds`.

        It has their `calls`, `operations`, `bytes` and `sizes` over all PEs, and the `function`, `file` and `line`.
        `where` narrows the run, as in `select`.
        """
        return sites.sites(self.select(**where))

    def waits(self, **where: Unpack[Where]) -> Waits:
        """Returns a `Waits`: who waited for whom. Its tables are empty unless the run was made with `--waits`.

        `where` narrows the run, as in `select`.
        """
        return waits(self.select(**where))

    def messages(self, **where: Unpack[Where]) -> messages.Messages:
        """Returns a `Messages`: two-sided sends and receives, and the depths of the message queues.

        `where` narrows the run, as in `select`.
        """
        run = self.select(**where)
        found = messages.messages(run)
        if not (lost := damage.lacking(run, schema.MESSAGES.suffix)):
            return found
        # A PE that has no row sent nothing.
        counted = found.totals[~found.totals["pe"].isin(lost)].set_index("pe")
        return replace(found, totals=counted.reindex(sorted({*counted.index, *lost})).reset_index())

    def transports(self) -> pd.DataFrame:
        """Returns a row for each transport and device that could carry the run's traffic, by the fabric layer's taps.

        The columns are `transport`, `device`, `within_host`, how many `pairs` of PEs could use it, and `library`.
        It is of the whole run, whatever is selected, and is empty where no tap saw the runtime.
        """
        return transports.network(self).transports

    def sends(self) -> pd.DataFrame:
        """Returns a row for each PE that sent messages at the fabric layer, the runtime's own included.

        The columns are `pe`, `issued_send`, `completed_send`, `bytes_sent`, `unsized_sends` (those whose bytes are not
        known) and `peak_pending_send` (the most in flight in a sample). It is of the whole run, whatever is selected.
        """
        return transports.network(self).sends

    def findings(self, **where: Unpack[Where]) -> list[findings.Finding]:
        """Returns a list of `Finding`, each a change to try, by falling time at stake.

        `where` narrows the run, as in `select`.
        """
        return findings.findings(self.select(**where), self.calibration)
