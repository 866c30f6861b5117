"""A run's results as plain data. The summary's text and JSON, the report and `compare` all take their figures here.

Tables are lists of rows with the columns of the analysis that they come from. None is unknown.
"""

from dataclasses import dataclass, fields
from operator import itemgetter
from typing import Any

from pcntr.analyses import damage
from pcntr.analyses.account import Efficiency
from pcntr.analyses.code.functions import why_no_function_lines
from pcntr.analyses.code.outside import Activities, Outside
from pcntr.analyses.findings import Finding
from pcntr.analyses.hosts import Crossing, crossing
from pcntr.analyses.totals import COLUMNS, why_unavailable
from pcntr.callsites.names import why_no_lines
from pcntr.engine.frames import records, share
from pcntr.engine.selection import Selection
from pcntr.engine.workers import release_memory
from pcntr.format import schema
from pcntr.format.calls import traits_of
from pcntr.format.metadata import LeftOut, MessageBound, Tap
from pcntr.present.closeups import CloseupResults, closeup_results
from pcntr.present.labels import site_labels
from pcntr.present.network import NetworkResults, network_of
from pcntr.run import Run

Row = dict[str, Any]
Sums = dict[str, int | None]


@dataclass(frozen=True)
class LayerResults:
    totals: list[Row]
    """A row per PE."""
    sums: Sums
    """The columns of `totals` over those PEs, and `operations` and `bytes` both ways. Peaks are the highest."""
    has_traffic: bool
    has_several_contexts: bool
    """Whether some PE issued operations on more than one."""
    pending: Row
    """The single figures of `Pending`, by their names. So is `overlap` of `Overlap`."""
    overlap: Row
    imbalance: dict[str, Row]
    """`Imbalance.metrics`, by metric."""
    grid: tuple[int, int] | None


@dataclass(frozen=True)
class WaitResults:
    by_pe: list[Row]
    seconds: float | None
    """Over all PEs."""
    is_whole: bool
    """False if a PE's records are lost, so that there may have been more."""
    details: Row
    """The counts of `Waits`, as `wait_details` in the summary's JSON."""


@dataclass(frozen=True)
class MessageResults:
    totals: list[Row]
    sums: dict[str, int]
    """Both are of the PEs whose counts are known."""
    unknown: list[Row]
    """The rows of the others."""
    queue_peaks: list[Row]
    deepest: dict[str, Row]
    """For `unexpected` and `posted`, the row of `queue_peaks` in which it is highest; empty if they are unknown."""
    queues_reason: str | None
    lower_bounds: bool
    """Whether some may be missing. Direct access to another PE's memory hides no message."""
    bounds: list[MessageBound]
    imbalance: dict[str, Row]
    """The `Imbalance.metrics` of the messages' `operations`, `bytes` and `target`; empty without messages."""
    grid: tuple[int, int] | None
    spans_hosts: bool
    """Whether there are several hosts, and several PEs on one of them."""

    @property
    def receives_count_buffers(self) -> bool:
        """Whether the bytes received may be too many."""
        return any(bound.fidelity == "upper bound" for bound in self.bounds)


@dataclass(frozen=True)
class TimeResults:
    run_seconds: float
    selected_seconds: float | None
    """The run's; or, in a phase or a time range, the slowest PE's."""
    seconds_on_all_pes: float
    library_seconds: float | None
    """On the average PE."""
    library_share: float | None


@dataclass(frozen=True)
class AccountResults:
    """The figures of `Account`, by their names there."""

    seconds: float
    library_share: float | None
    waiting_share: float | None
    unknown_share: float | None
    network_share: float | None
    crossing_share: float | None
    init_seconds: float | None
    finalize_seconds: float | None
    efficiency: Efficiency | None
    outside: Outside
    unplaced_share: float | None
    method: str | None
    notes: list[str]
    sites: list[Row]
    calls: list[Row]
    """Both are by falling time."""


@dataclass(frozen=True)
class Traffic:
    """What all PEs moved, kept apart by how. None is unknown."""

    one_sided_operations: int | None
    one_sided_bytes: int | None
    messages: int | None
    message_bytes: int | None
    """Each message counts once, where it was sent."""
    collective_calls: int | None
    """Barriers included."""
    collective_bytes: int | None

    @property
    def shows_one_sided(self) -> bool:
        """False for a program that only sends messages or makes collective calls."""
        return self.one_sided_operations != 0 or not (self.messages or self.collective_calls)


@dataclass(frozen=True)
class Results:
    path: str
    run_id: str | None
    command: list[str]
    runtimes: list[str]
    pes: int
    pe_word: str
    """`rank` or `PE`."""
    api_name: str
    hosts: list[str]
    clocks: list[Row]
    """The rows of `Run.clocks`."""
    crossing: Crossing
    start_realtime_ns: int | None
    selection: Selection
    complete: bool
    has_all_pes: bool
    has_all_sites: bool
    """Whether every selected PE left files, and its call sites."""
    exit_status: int | None
    lower_bounds: bool
    direct_access: bool
    cut_reasons: list[str]
    left_out: list[LeftOut]
    warnings: list[str]
    wait_notes: list[str]
    selection_notes: list[str]
    time: TimeResults
    account: AccountResults
    functions: list[Row]
    """By falling time of their own."""
    code_notes: list[str]
    """What is unknown about them, and why."""
    why_no_function_lines: str | None
    why_no_lines: str
    site_labels: dict[str, str]
    """What people are shown in place of a site's module and offset."""
    sources: list[Row]
    """The rows of `Run.sources`."""
    layers: dict[str, LayerResults]
    """Those that have data."""
    why_unavailable: dict[str, str]
    """For each of the other layers."""
    tap: Tap | None
    network: NetworkResults
    schedule: str | None
    schedule_site: str | None
    closeups: CloseupResults
    phases: list[Row]
    waits: WaitResults | None
    messages: MessageResults
    findings: list[Finding]

    @property
    def may_lack_traffic(self) -> bool:
        return self.lower_bounds or not self.complete

    @property
    def other_left_out(self) -> list[LeftOut]:
        """Those of `left_out` that the section on messages does not explain."""
        return [one for one in self.left_out if one.reason != self.messages.queues_reason or not self.messages.totals]

    @property
    def call_sums(self) -> Sums:
        """`LayerResults.sums` of the call layer; zeros if no PE is selected."""
        return self.layers["call"].sums if "call" in self.layers else _layer_sums([])

    @property
    def traffic(self) -> Traffic:
        """One-sided operations, two-sided messages and collectives, side by side."""
        sites = [(site, traits_of(site["call"], site["kind"])) for site in self.account.sites]
        collectives = [site for site, traits in sites if traits.collective]
        calls = sum(site["calls"] for site, traits in sites if traits.collective or traits.barrier)
        messages: int | None = self.messages.sums["issued_send"]
        size: int | None = self.messages.sums["bytes_sent"]
        has_messages = not self.messages.unknown
        if self.selection.site is not None:  # The table of messages has no sites.
            sends = [site for site, traits in sites if traits.sends]
            # The bytes of an MPI_Sendrecv include what it received.
            one_way = not any(traits.sends and traits.receives for _, traits in sites)
            messages, size = sum(site["calls"] for site in sends), _known_bytes(sends) if one_way else None
            has_messages = self.has_all_sites
        return Traffic(
            one_sided_operations=self.call_sums["operations"] if self.has_all_pes else None,
            one_sided_bytes=self.call_sums["bytes"] if self.has_all_pes else None,
            messages=messages if has_messages else None,
            message_bytes=size if has_messages else None,
            collective_calls=calls if self.has_all_sites else None,
            collective_bytes=_known_bytes(collectives) if self.has_all_sites else None,
        )


def _known_bytes(sites: list[Row]) -> int | None:
    """None if none of the sites has any, as in a run from a release that did not count them."""
    return sum(site["bytes"] or 0 for site in sites) or (None if sites else 0)


def results_of(run: Run, grid: tuple[int, int] | None = None, *, shows_closeups: bool = True) -> Results:
    """Returns the results of `run`, or of its selected part. `grid` is as in `Run.imbalance`.

    Without `shows_closeups`, `closeups.shown` is empty, which saves a pass over the run for each.
    """
    overview, schedule = run.overview, run.schedule()
    # First, so that their large tables are gone before there are rows for each PE.
    findings = run.findings()
    release_memory()
    return Results(
        path=run.path,
        run_id=run.run_id,
        command=overview.command,
        runtimes=overview.runtimes,
        pes=run.pes,
        pe_word=run.pe_word,
        api_name=run.api_name,
        hosts=run.hosts[: len(set(overview.hosts.values()))],
        start_realtime_ns=overview.time_line.start_realtime_ns,
        selection=run.selection,
        complete=run.complete,
        has_all_pes=not damage.absent(run),
        has_all_sites=not damage.lacking(run, schema.SITES_SUFFIX),
        exit_status=run.exit_status,
        lower_bounds=run.lower_bounds,
        direct_access=bool(overview.direct_access),
        cut_reasons=run.cut_reasons,
        left_out=list(overview.left_out),
        warnings=run.warnings,
        wait_notes=list(run.waits().notes),
        selection_notes=selection_notes(run),
        time=_time(run),
        account=_account(run),
        clocks=records(run.clocks()),
        crossing=crossing(run),
        functions=records(run.functions()),
        code_notes=list(run.derived(Activities).notes()),
        why_no_function_lines=why_no_function_lines(run),
        why_no_lines=why_no_lines(run),
        site_labels=site_labels(run),
        sources=records(run.sources),
        layers={layer: _layer(run, layer, grid) for layer in run.layers},
        why_unavailable={layer: why_unavailable(run, layer) for layer in schema.LAYERS if layer not in run.layers},
        tap=run.files(run.present[0]).metadata.tap if "fabric" in run.layers else None,
        network=network_of(run),
        schedule=schedule.kind,
        schedule_site=schedule.site,
        closeups=closeup_results(run, shows_closeups),
        phases=records(run.phase_totals()),
        waits=_waits(run),
        messages=_messages(run, grid),
        findings=findings,
    )


def selection_notes(run: Run) -> list[str]:
    """Which launch was taken, and what the selection could not narrow because it is not recorded that finely."""
    notes = [run.launch_note] if run.launch_note else []
    if run.selection.has_time_range:
        notes.append("call sites and peers are kept per phase: sites cover the phases that the time range touches")
        if (run.selection.start_ns or 0) / 1e9 >= run.seconds:
            notes.append("the time range starts after the run's end")
    if run.selection.site is not None:
        notes.append("only issued operations, bytes and time are kept per call site; curves cover all sites")
    return notes


def _fields(result: object, *names: str) -> Row:
    return {name: getattr(result, name) for name in names}


def _sum(values: list[Any]) -> int | None:
    return None if None in values else sum(values)


def _layer_sums(rows: list[Row]) -> Sums:
    columns = {name: [row[name] for row in rows] for name in COLUMNS}
    sums = {name: _sum(values) for name, values in columns.items()}
    sums |= {name: None if sums[name] is None else max(columns[name], default=None) for name in schema.PEAKS}
    operations, size = [sums["issued_write"], sums["issued_read"]], [sums["bytes_written"], sums["bytes_read"]]
    return sums | {"operations": _sum(operations), "bytes": _sum(size)}


def _layer(run: Run, layer: str, grid: tuple[int, int] | None) -> LayerResults:
    rows, imbalance, pending = records(run.totals(layer)), run.imbalance(layer, grid), run.pending(layer)
    peaks = ["peak_write", "peak_read"]
    shares = ("read_write_share", "read_write_bounds", "outside_share")
    return LayerResults(
        totals=rows,
        sums=_layer_sums(rows),
        has_traffic=any(row["issued_write"] or row["issued_read"] or row["target"] for row in rows),
        has_several_contexts=not pending.table["pe"][pending.table[peaks].any(axis=1)].is_unique,
        pending=_fields(pending, *peaks, "mean_write", "mean_read", "peak_is_bound"),
        overlap=_fields(run.overlap(layer), *shares, "issuing_seconds", "completing_seconds"),
        imbalance=dict(zip(imbalance.metrics.index, records(imbalance.metrics), strict=True)),
        grid=imbalance.grid,
    )


def _time(run: Run) -> TimeResults:
    times = run.times() if run.selection.site or run.selection.context else run.account().pes
    timed = times.dropna(subset=["library_seconds"])
    return TimeResults(
        run_seconds=run.seconds,
        selected_seconds=run.seconds if run.selection.is_whole_time else max(times["seconds"].tolist(), default=None),
        seconds_on_all_pes=float(times["seconds"].sum()),
        library_seconds=float(timed["library_seconds"].mean()) if 0 < len(timed) == len(times) else None,
        library_share=share(float(timed["library_seconds"].sum()), float(timed["seconds"].sum())),
    )


def _account(run: Run) -> AccountResults:
    account = run.account()
    figures = _fields(account, *(field.name for field in fields(AccountResults)))
    figures |= {"sites": records(account.sites), "calls": records(account.calls)}
    return AccountResults(**figures)


def _waits(run: Run) -> WaitResults | None:
    if not (waits := run.waits()).available:
        return None
    details = _fields(waits, "pairs", "unneeded", "unneeded_share", "records", "unmatched")
    details |= {"capped": list(waits.capped), "clock_error_seconds": waits.clock_error}
    is_whole = not damage.lacking(run.on_all_pes(), schema.WAITS.suffix)
    return WaitResults(records(waits.by_pe), waits.seconds if is_whole else waits.seconds or None, is_whole, details)


def _messages(run: Run, grid: tuple[int, int] | None) -> MessageResults:
    messages = run.messages()
    is_known, peaks = messages.totals["issued_send"].notna(), records(messages.queue_peaks)
    totals, unknown = records(messages.totals[is_known]), records(messages.totals[~is_known])
    sums = {name: sum(row[name] for row in totals) for name in schema.MESSAGE_COUNTERS}
    deepest = {queue: max(peaks, key=itemgetter(queue)) for queue in schema.QUEUE_DEPTHS if peaks}
    metrics: dict[str, Row] = {}
    if totals:
        imbalance = run.imbalance(grid=grid, two_sided=True)
        rows = imbalance.metrics.drop("library_seconds")
        metrics, grid = dict(zip(rows.index, records(rows), strict=True)), imbalance.grid
    bounds, spans_hosts = messages.bounds, 1 < len(run.hosts) < run.pes
    is_bound = bool(run.cut_reasons) or not run.complete or any(of.fidelity == "lower bound" for of in bounds)
    return MessageResults(
        totals, sums, unknown, peaks, deepest, messages.queues_reason, is_bound, bounds, metrics, grid, spans_hosts
    )
