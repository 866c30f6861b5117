"""What the run could not tell, and how it was measured."""

from collections import defaultdict
from collections.abc import Iterator

from pcntr.analyses.waits.result import NOT_RECORDED
from pcntr.present.details import Details
from pcntr.present.page.blocks import MOST_ROWS, Fact, FactList, Section
from pcntr.present.results import Results
from pcntr.units import capitalized, format_seconds, format_share, or_unknown, reworded

_DERIVED = {("call", "target"), ("call", "errors")}


def unavailable(of: Results, details: Details) -> Section:
    facts = [
        Fact(what, f"Not available, because {reworded(why, of.pe_word).rstrip('.')}.")
        for what, why in _missing(of, details)
    ]
    return Section("unavailable", "What was not available", [FactList(facts[:MOST_ROWS], "list")] if facts else [])


def _missing(of: Results, details: Details) -> Iterator[tuple[str, str]]:
    if "fabric" not in of.layers:
        yield "The fabric layer", of.why_unavailable["fabric"]
    elif not of.layers["fabric"].has_traffic:
        yield (
            "Figures of the fabric layer",
            "it counted no operation; the transfers may have bypassed the network library, or gone as messages",
        )
    for (layer, fidelity, _, reason), names in _counter_groups(of).items():
        if fidelity == "unknown":
            yield f"{layer.capitalize()} layer: {', '.join(names)}", reason or "nothing supplies it"
    if of.direct_access:
        yield "Loads and stores into other PEs", f"they bypass {of.api_name}, so the counts are lower bounds"
    for reason in of.cut_reasons:
        yield "Exact counts", reason
    for bound in of.messages.bounds:
        yield "The exact bytes received" if bound.counter else "Exact counts of messages", bound.reason or "unknown"
    for one in of.other_left_out:
        yield capitalized(one.lacks), one.reason
    if "call" in of.layers and of.layers["call"].has_traffic:
        yield from _missing_of_traffic(of, details)
    if of.waits is None:
        yield "Exact wait states", NOT_RECORDED
    if not details.has_states and of.account.library_share is not None:
        yield "States over time", "none were sampled here, or the run is from a release that did not keep them"
    if of.account.unplaced_share is None and of.account.library_share is not None:
        yield "The program's functions", "no stack was sampled here, or the run has none (see PCNTR_CODE and PCNTR_PES)"
    if of.messages.totals and of.messages.queues_reason:
        yield "The depth of the message queues", of.messages.queues_reason
    if details.sites and all(row["line"] is None for row in details.sites):
        yield "Source lines", of.why_no_lines
    if details.sites and all(row["share"] is None for row in details.sites):
        yield "Time per call site", "the run ended before the first sample; try a shorter --interval"


def _missing_of_traffic(of: Results, details: Details) -> Iterator[tuple[str, str]]:
    if not details.layers["call"].has_pending_curve and not details.layers["call"].has_progression:
        yield "Curves over time", "no PE kept a time series of the selected part (see PCNTR_PES)"
    if of.pes == 1:
        yield "Schedule, imbalance and the matrix", "the run has one PE"
    elif why := details.matrix.unavailable:
        yield "The traffic matrix", why
    elif not details.has_inferred_grid and of.pes >= 4:
        yield "An inferred process grid", "the traffic is not between neighbours on one; --grid ROWSxCOLUMNS gives one"
    if details.calibration is None:
        yield "The cost model", "there is no calibration in or beside the run; pcntr calibrate makes one"
    elif any(row["model_seconds"] is None for row in details.costs):
        yield "The model's time at some sites", "the calibration does not cover their API, or their hosts"
    if not details.has_phases:
        yield "Phases", "the program marks none with pcntr_phase_begin and pcntr_phase_end"


def _counter_groups(of: Results) -> dict[tuple[str, str, str | None, str | None], list[str]]:
    """The counters of the layers with data, by layer, fidelity, source and reason."""
    groups = defaultdict(list)
    for row in of.sources:
        if row["layer"] in of.layers and (row["layer"], row["counter"]) not in _DERIVED:
            groups[row["layer"], row["fidelity"], row["source"], row["reason"]].append(row["counter"])
    return groups


def about(of: Results, details: Details) -> Section:
    overhead = details.overhead
    facts = [Fact("Directory", of.path), Fact("Run id", or_unknown(str, of.run_id))]
    if overhead["interval_seconds"] is not None:
        asked = f" (PCNTR_INTERVAL={overhead['interval_asked']})" if overhead["interval_asked"] else ""
        facts.append(Fact("Time between samples", format_seconds(overhead["interval_seconds"]) + asked))
    if overhead["cpu_share"] is not None:
        facts.append(Fact("CPU time of sampling", f"{format_share(overhead['cpu_share'])} of the {of.pe_word}s' time"))
    for (layer, fidelity, source, _), names in _counter_groups(of).items():
        if fidelity != "unknown":
            how = f"{fidelity}, from {source}" if source else fidelity
            facts.append(Fact(f"{layer.capitalize()} layer", f"{how}: {', '.join(names)}"))
    return Section("about", "About the run", [FactList(facts[:MOST_ROWS], "list")])
