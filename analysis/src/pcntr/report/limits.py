"""What the run could not tell, and how it was measured."""

from collections import defaultdict
from collections.abc import Iterator

from pcntr.analyses.frames import records
from pcntr.analyses.totals import why_unavailable
from pcntr.report.blocks import MOST_ROWS, Fact, Facts, Section, or_unknown
from pcntr.run import Run
from pcntr.units import format_seconds, format_share

_DERIVED = {("call", "target"), ("call", "errors")}


def unavailable(run: Run, layers: list[str]) -> Section:
    facts = [Fact(what, f"Not available, because {why.rstrip('.')}.") for what, why in _missing(run, layers)]
    return Section("unavailable", "What was not available", [Facts(facts[:MOST_ROWS], "list")] if facts else [])


def _missing(run: Run, layers: list[str]) -> Iterator[tuple[str, str]]:
    if "fabric" not in run.layers:
        yield "The fabric layer", why_unavailable(run, "fabric")
    elif "fabric" not in layers:
        yield "Figures of the fabric layer", "it counted no operation; the transfers may have bypassed libfabric"
    for (layer, fidelity, _, reason), names in _counter_groups(run).items():
        if fidelity == "unknown":
            yield f"{layer.capitalize()} layer: {', '.join(names)}", reason or "nothing supplies it"
    if run.overview.direct_access:
        yield "Loads and stores into other PEs", "they bypass the library, so the counts are lower bounds"
    if "call" in layers:
        yield from _missing_of_traffic(run)
    if why := run.waits().reason:
        yield "Wait states", why
    if not (messages := run.messages()).totals.empty and messages.queues_reason:
        yield "The depth of the message queues", messages.queues_reason
    sites = run.sites()
    if len(sites) and sites["line"].isna().all():
        yield "Source lines", "the binaries have no debug information (compile with -g), or are gone or were rebuilt"
    if len(sites) and sites["share"].isna().all():
        yield "Time per call site", "the run ended before the collector took a sample; try a shorter --interval"


def _missing_of_traffic(run: Run) -> Iterator[tuple[str, str]]:
    if run.pending("call").curve.empty and run.schedule("call").progression.empty:
        yield "Curves over time", "no PE kept a time series of the selected part (see PCNTR_PES)"
    if run.pes == 1:
        yield "Schedule, imbalance and the matrix", "the run has one PE"
    elif why := run.matrix().unavailable:
        yield "The traffic matrix", why
    elif run.imbalance("call").grid is None and run.pes >= 4:
        yield "An inferred process grid", "the traffic is not between neighbours on one; --grid ROWSxCOLUMNS gives one"
    if run.calibration is None:
        yield "The cost model", "there is no calibration in or beside the run; pcntr calibrate makes one"
    elif run.costs()["model_seconds"].isna().any():
        yield "The model's time at some sites", "the calibration does not cover their API, or their hosts"
    if not run.phases:
        yield "Phases", "the program marks none with pcntr_phase_begin and pcntr_phase_end"


def _counter_groups(run: Run) -> dict[tuple[str, str, str | None, str | None], list[str]]:
    """The counters of the layers with data, by layer, fidelity, source and reason."""
    groups = defaultdict(list)
    for of in records(run.sources):
        if of["layer"] in run.layers and (of["layer"], of["counter"]) not in _DERIVED:
            groups[of["layer"], of["fidelity"], of["source"], of["reason"]].append(of["counter"])
    return groups


def about(run: Run) -> Section:
    overhead = run.overhead()
    facts = [Fact("Directory", run.path), Fact("Run id", or_unknown(str, run.run_id))]
    if overhead.interval_seconds is not None:
        asked = f" (PCNTR_INTERVAL={overhead.interval_asked})" * bool(overhead.interval_asked)
        facts.append(Fact("Time between samples", format_seconds(overhead.interval_seconds) + asked))
    if overhead.cpu_share is not None:
        facts.append(Fact("The collector's CPU time", f"{format_share(overhead.cpu_share)} of the PEs' time"))
    for (layer, fidelity, source, _), names in _counter_groups(run).items():
        if fidelity != "unknown":
            how = fidelity + f", from {source}" * bool(source)
            facts.append(Fact(f"{layer.capitalize()} layer", f"{how}: {', '.join(names)}"))
    return Section("about", "About the run", [Facts(facts[:MOST_ROWS], "list")])
