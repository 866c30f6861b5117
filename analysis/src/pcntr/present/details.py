"""The longer tables of a run's results, as plain data. Only the report has room for them, so they are made apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from pcntr.analyses.account import Account
from pcntr.analyses.code.excess import late_paths
from pcntr.analyses.findings import Finding
from pcntr.calibration import Calibration
from pcntr.callsites.excerpts import Excerpt, excerpt
from pcntr.callsites.lines import Charges
from pcntr.engine.frames import records
from pcntr.engine.selection import Selection
from pcntr.present.results import Row
from pcntr.run import Run

MOST_FINDINGS = 30
_MOST_CAUSES = 12
_LEAST_SHARE_OF_A_CAUSE = 0.005


@dataclass(frozen=True)
class LayerDetails:
    per_pe: list[Row]
    """The rows of `Imbalance.table`."""
    outliers: list[Row]
    outside_label: str
    has_pending_curve: bool
    has_reads_and_writes: bool
    has_progression: bool


@dataclass(frozen=True)
class MatrixDetails:
    value: str | None
    """What the matrix shows: `bytes`, or `operations` if they carried none. None without traffic."""
    pairs: int | None
    """How many pairs of an origin and another PE have traffic; None if PEs were summed in blocks."""
    share_between_hosts: float | None
    """None with one host, or one PE on each."""
    unavailable: str | None


@dataclass(frozen=True)
class Details:
    selected_pes: int
    has_states: bool
    has_late_paths: bool
    causes: list[Row]
    """The largest waits of the account, each with the `cause_pes` that were in one place, on the average PE."""
    excerpts: dict[tuple[str | None, str | None], Excerpt]
    """The source around the findings, by site and call."""
    has_phases: bool
    has_inferred_grid: bool
    layers: dict[str, LayerDetails]
    matrix: MatrixDetails
    sites: list[Row]
    time_tree: list[Row]
    costs: list[Row]
    calibration: Calibration | None
    waits_by_site: list[Row]
    synchronizations: list[Row]
    overhead: Row
    """The single figures of `Overhead`."""


def details_of(run: Run, findings: Sequence[Finding] = ()) -> Details:
    """Returns the details of `run`, or of its selected part, with the source around `findings`."""
    waits = run.waits()
    return Details(
        selected_pes=len(run.present),
        has_states=not run.states().empty,
        has_late_paths=any(late_paths(run)),
        causes=list(_causes(run.account(), len(run.present))),
        excerpts=_excerpts(run, findings[:MOST_FINDINGS]),
        has_phases=bool(run.phases),
        has_inferred_grid=run.imbalance("call").grid is not None,
        layers={layer: _layer(run, layer) for layer in run.layers},
        matrix=_matrix(run),
        sites=records(run.sites()),
        time_tree=records(run.time_tree()),
        costs=records(run.costs()),
        calibration=run.calibration,
        waits_by_site=list(_waits_by_site(waits.by_site, len(run.present))),
        synchronizations=records(waits.synchronizations),
        overhead={name: value for name, value in vars(run.overhead()).items() if name != "table"},
    )


def _causes(account: Account, pes: int) -> Iterator[Row]:
    keys = ["site", "call", "reason", "cause_inside", "cause_site", "cause_call", "cause_next_site"]
    groups = account.waits.groupby(keys, dropna=False, sort=False)
    totals, numbers = groups["seconds"].sum().reset_index(), groups.ngroup()
    for row in records(totals.assign(number=totals.index).sort_values("seconds", ascending=False)[:_MOST_CAUSES]):
        by_pe = account.waits[numbers == row["number"]].groupby("cause_pe")["seconds"].sum()
        if row["seconds"] / pes >= _LEAST_SHARE_OF_A_CAUSE * account.seconds:
            yield row | {"seconds": row["seconds"] / pes, "cause_pes": by_pe.index[by_pe >= by_pe.max() / 10].tolist()}


def _excerpts(run: Run, findings: Sequence[Finding]) -> dict[tuple[str | None, str | None], Excerpt]:
    whole, wanted = run.with_selection(Selection()), {(finding.site, finding.call) for finding in findings}
    return {
        (line.place.name, line.call): found
        for line in whole.derived(Charges).lines()
        if (line.place.name, line.call) in wanted and (found := excerpt(whole, line))
    }


def _layer(run: Run, layer: str) -> LayerDetails:
    imbalance, overlap = run.imbalance(layer), run.overlap(layer)
    return LayerDetails(
        per_pe=records(imbalance.table),
        outliers=records(imbalance.outliers),
        outside_label=overlap.outside_label,
        has_pending_curve=not run.pending(layer).curve.empty,
        has_reads_and_writes=bool(len(overlap.curve) and overlap.curve.iloc[-1].all()),
        has_progression=not run.schedule(layer).progression.empty,
    )


def _matrix(run: Run) -> MatrixDetails:
    matrix = run.matrix()
    pairs, hosts = matrix.pairs, matrix.by_host
    value = None if pairs.empty else "bytes" if pairs["bytes"].any() else "operations"
    between = None
    if value and 1 < len(run.hosts) < run.pes:
        between = float(hosts.loc[hosts["origin"] != hosts["target"], value].sum()) / float(hosts[value].sum())
    others = int((pairs["origin"] != pairs["target"]).sum()) if matrix.block == 1 else None
    return MatrixDetails(value, others, between, matrix.unavailable)


def _waits_by_site(by_cause: pd.DataFrame, pes: int) -> Iterator[Row]:
    """A row for each pattern and site, with the site that caused most of it and the PEs that did so there."""
    keys = ["pattern", "call", "site"]
    groups = by_cause.groupby(keys, dropna=False, sort=False)
    totals = groups[["seconds", "count"]].sum().reset_index()
    numbers = groups.ngroup()
    for row in records(totals.assign(number=totals.index).sort_values("seconds", ascending=False)):
        causes = by_cause[numbers == row["number"]].dropna(subset=["cause_pe"])
        cause: Row = {"cause_pes": [], "cause_site": None}
        if len(causes):
            sites = causes["cause_site"].fillna("")
            site = causes["seconds"].groupby(sites).sum().idxmax()
            by_pe = causes[sites == site].groupby("cause_pe")["seconds"].sum()
            cause = {"cause_pes": by_pe.index[by_pe >= by_pe.max() / 2].tolist(), "cause_site": site}
        yield row | cause | {"seconds": row["seconds"] / pes}
