"""The sections that speak of the program's own lines and phases."""

from collections.abc import Iterator

from pcntr.analyses.findings import Finding
from pcntr.analyses.time_tree import OUTSIDE
from pcntr.engine.frames import share
from pcntr.present import halts, verdict
from pcntr.present.details import MOST_FINDINGS, Details
from pcntr.present.page.blocks import (
    MOST_ROWS,
    NOT_APPLICABLE,
    Block,
    Branch,
    Card,
    Column,
    Fact,
    FactList,
    Section,
    Text,
    Tree,
    table,
)
from pcntr.present.results import Results, Row
from pcntr.units import format_bytes, format_count, format_pes, format_seconds, format_share, or_unknown

_LEAST_SHARE_OF_A_BRANCH = 0.001


def findings(of: Results, details: Details) -> Section:
    found = of.findings
    blocks: list[Block] = [_card(finding, of, details) for finding in found[:MOST_FINDINGS]]
    if len(found) > MOST_FINDINGS:
        blocks.append(Text(f"{len(found) - MOST_FINDINGS:,} smaller ones are listed by pcntr summary --verbose."))
    if found:
        hint = (
            "The time at stake is an estimate for the average PE, and two findings can count the same time. A "
            "finding is major from 5% of the run. A note costs little here, but may grow with more PEs or latency."
        )
        blocks.append(Text(hint, "hint"))
    else:
        blocks.append(Text(verdict.no_findings(of)))
    if of.call_sums["operations"] == 0 and not (of.traffic.messages or of.traffic.collective_calls):
        blocks.insert(0, Text(f"No one-sided operations were recorded in {of.selection}."))
    return Section("findings", "Findings", blocks)


def _card(finding: Finding, of: Results, details: Details) -> Card:
    stake = None
    if finding.seconds and finding.share is not None:
        stake = f"{format_seconds(finding.seconds)} at stake ({format_share(finding.share)})"
    evidence = [
        Fact(name.replace("_", " "), _figure(name, value))
        for name, value in finding.evidence.items()
        if value is not None
    ]
    if finding.pes:
        evidence.append(Fact("PEs", format_pes(finding.pes, 32, of.pe_word)))
    if finding.related_sites:
        evidence.append(Fact("related sites", ", ".join(finding.related_sites)))
    if path := finding.cause.path if finding.cause else finding.path:
        evidence.append(Fact("path", " > ".join(path)))
    source = details.excerpts.get((finding.site, finding.call))
    groups = [Fact(*row) for row in halts.group_rows([vars(group) for group in finding.groups], of.pe_word)]
    message = f"{finding.message} {halts.heading(finding.id)}".rstrip()
    return Card(finding.id, finding.severity, message, finding.advice, finding.site, stake, evidence, source, groups)


def _figure(name: str, value: float | str) -> str:
    if isinstance(value, str):
        return value
    if name.endswith("seconds"):
        return format_seconds(value)
    if name.endswith("share"):
        return format_share(value)
    return f"{value:,}" if isinstance(value, int) else format_count(value) if value >= 100 else f"{value:.3g}"


def phases(of: Results) -> Section:
    rows = [dict(row) for row in of.phases]
    if not any(row["phase"] for row in rows):
        return Section("phases", "Phases")
    if len(rows) > MOST_ROWS:
        rows.sort(key=lambda row: -row["seconds"])
    for row in rows:
        row["library_share"] = share(row["library_seconds"], row["seconds"])
        row["phase"] = row["phase"] or "(outside any phase)"
    listed = table(
        rows,
        Column("phase", "Phase"),
        Column("entries", "Entries", format_count),
        Column("seconds", "Time per PE", format_seconds, bar=True),
        Column("max_seconds", "Slowest PE", format_seconds),
        Column("library_share", f"In {of.api_name}", format_share),
        Column("operations", "Operations", format_count, bar=True),
        Column("bytes", "Bytes", format_bytes, bar=True),
    )
    hint = "A row leaves out the phases inside it. --phase NAME makes a report of one phase."
    return Section("phases", "Phases", [listed, Text(hint, "hint")])


def sites(of: Results, details: Details) -> Section:
    if not details.sites:
        return Section("sites", "Call sites")
    rows = [dict(row) for row in details.sites]
    for row in rows:
        row["site"] += " ≈" if row["estimated"] else ""
        row["sizes"] = _sizes(row["sizes"])
        if not row["operations"] and not row["bytes"]:
            row |= dict.fromkeys(("bytes", "mean_size"), NOT_APPLICABLE)
    listed = table(
        rows,
        Column("site", "Site", code=True),
        Column("call", "Call", code=True),
        Column("share", "Share of time", format_share, bar=True),
        Column("calls", "Calls", format_count),
        Column("bytes", "Bytes", format_bytes, bar=True),
        Column("mean_size", "Mean size", format_bytes),
        Column("sizes", "Sizes within"),
        Column("pes", "PEs", format_count),
    )
    fidelity = "lower bounds" if of.cut_reasons else "exact"
    hint = f"Calls and bytes are {fidelity} and summed over PEs. Time and sizes are sampled. Click a heading to sort."
    if any(row["estimated"] for row in rows):
        hint += " ≈ marks a line that shares its call with others, so that its figures are split by sampled stacks."
    return Section("sites", "Call sites", [listed, Text(hint, "hint")])


def _sizes(sizes: dict[int, int] | None) -> str:
    """The range that the bins cover. A bin reaches from a power of two to just under the next."""
    if not sizes:
        return ""
    low, high = min(sizes), 2 * max(sizes)
    return "0 B" if not high else f"{_binary(low)} – {_binary(high)}"


def _binary(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 6)
    return f"{size >> 10 * power} {('B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB')[power]}"


def time_tree(of: Results, details: Details) -> Section:
    rows = details.time_tree
    if len(rows) < 2:
        return Section("time", "Time by kind of call")
    hint = (
        "On the average PE, from samples of the call that each thread was in. Calls under 0.1% are not listed."
        + " Wait states are orange." * any(row["pattern"] for row in rows)
    )
    return Section("time", "Time by kind of call", [Tree(list(_branches(rows, of.api_name))), Text(hint, "hint")])


def _branches(rows: list[Row], api: str) -> Iterator[Branch]:
    for row in rows:
        names = [name for name in (row["group"], row["call"], row["pattern"], row["part"]) if name]
        tone = "outside" if row["group"] == OUTSIDE else "wait" if row["pattern"] else "call"
        if len(names) == 1 or row["share"] >= _LEAST_SHARE_OF_A_BRANCH:
            name = f"outside {api}" if names[-1] == OUTSIDE else names[-1]
            yield Branch(len(names) - 1, name, format_seconds(row["seconds"]), row["share"], tone)


def costs(of: Results, details: Details) -> Section:
    section = Section("cost", "Cost model")
    priced = [row for row in details.costs if row["model_seconds"] is not None]
    if details.calibration is None or not priced:
        return section
    rows = [row | {"ratio": share(row["seconds"], row["model_seconds"])} for row in priced]
    model = sum(row["model_seconds"] for row in priced)
    took = None if any(row["seconds"] is None for row in priced) else sum(row["seconds"] for row in priced)
    figures = {
        "in these transfers, per PE": or_unknown(format_seconds, took),
        "by the model": format_seconds(model),
        "run / model": or_unknown(_ratio, share(took, model)),
    }
    section.blocks.append(FactList([Fact(*figure) for figure in figures.items()]))
    measured = dict.fromkeys(f"{one.runtime}, {one.measured_at[:10]}" for one in details.calibration.models)
    listed = table(
        rows,
        Column("site", "Site", code=True),
        Column("call", "Call", code=True),
        Column("operations", "Operations", format_count),
        Column("bytes", "Bytes", format_bytes),
        Column("seconds", "Time per PE", format_seconds, bar=True),
        Column("model_seconds", "Model", format_seconds),
        Column("ratio", "Run / model", _ratio),
    )
    hint = (
        "The model is latency plus size times the cost per byte, for the operations aimed at other PEs. A site's time "
        "is sampled, and includes its share of the calls that complete it. Near the model, only fewer or larger "
        "transfers will help. Far above it, look for contention or a target that makes no progress."
    )
    basis = f"Calibrated on {'; '.join(measured)}."
    if not any(one.runtime in of.runtimes for one in details.calibration.models):
        basis += " This run used another runtime, so the model may not hold."
    section.blocks += [listed, Text(basis), Text(hint, "hint")]
    return section


def _ratio(ratio: float) -> str:
    return f"{ratio:,.{1 if ratio < 100 else 0}f}×"
