"""The sections that speak of the program's own lines and phases."""

from collections.abc import Iterator
from typing import Any

from pcntr.analyses.findings import Finding
from pcntr.analyses.frames import records, share
from pcntr.analyses.time_tree import OUTSIDE
from pcntr.report.blocks import (
    MOST_ROWS,
    NOT_APPLICABLE,
    Block,
    Branch,
    Card,
    Column,
    Fact,
    Facts,
    Section,
    Text,
    Tree,
    or_unknown,
    table,
)
from pcntr.run import Run
from pcntr.units import format_bytes, format_count, format_pes, format_seconds, format_share

_MOST_FINDINGS = 30
_LEAST_SHARE_OF_A_BRANCH = 0.001


def findings(run: Run, nothing_issued: bool) -> Section:
    found = run.findings()
    blocks: list[Block] = [_card(finding) for finding in found[:_MOST_FINDINGS]]
    if len(found) > _MOST_FINDINGS:
        blocks.append(Text(f"{len(found) - _MOST_FINDINGS:,} smaller ones are left out; pcntr summary lists all."))
    if found:
        hint = (
            "The time at stake is an estimate for the average PE, and those of two findings can overlap. A finding is "
            "major from 5% of the run. A note costs little here, but grows with the PEs or the latency."
        )
        blocks.append(Text(hint, "hint"))
    else:
        blocks.append(Text("None of the patterns that pcntr looks for was found in what was recorded."))
    if nothing_issued:
        blocks.insert(0, Text(f"No one-sided operations were recorded in {run.selection}."))
    return Section("findings", "Findings", blocks)


def _card(finding: Finding) -> Card:
    stake = None
    if finding.seconds and finding.share is not None:
        stake = f"{format_seconds(finding.seconds)} at stake ({format_share(finding.share)})"
    evidence = [Fact(name.replace("_", " "), _figure(name, value)) for name, value in finding.evidence.items()]
    if finding.pes:
        evidence.append(Fact("PEs", format_pes(finding.pes, most=32)))
    if finding.related_sites:
        evidence.append(Fact("related sites", ", ".join(finding.related_sites)))
    return Card(finding.id, finding.severity, finding.message, finding.advice, finding.site, stake, evidence)


def _figure(name: str, value: float) -> str:
    if name.endswith("seconds"):
        return format_seconds(value)
    if name.endswith("share"):
        return format_share(value)
    return f"{value:,}" if isinstance(value, int) else format_count(value) if value >= 100 else f"{value:.3g}"


def phases(run: Run) -> Section:
    rows = records(run.phase_totals())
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
        Column("library_share", "In the library", format_share),
        Column("operations", "Operations", format_count, bar=True),
        Column("bytes", "Bytes", format_bytes, bar=True),
    )
    hint = "A row leaves out the phases inside it. --phase NAME makes a report of one phase."
    return Section("phases", "Phases", [listed, Text(hint, "hint")])


def sites(run: Run) -> Section:
    frame = run.sites()
    if frame.empty:
        return Section("sites", "Call sites")
    rows = records(frame.head(MOST_ROWS))
    for row in rows:
        row["site"] += " ≈" * row["estimated"]
        row["sizes"] = _sizes(row["sizes"])
        if not row["operations"]:
            row |= dict.fromkeys(("bytes", "mean_size"), NOT_APPLICABLE)
    listed = table(
        rows + [{}] * (len(frame) - len(rows)),
        Column("site", "Site", code=True),
        Column("call", "Call", code=True),
        Column("share", "Share of time", format_share, bar=True),
        Column("calls", "Calls", format_count),
        Column("bytes", "Bytes", format_bytes, bar=True),
        Column("mean_size", "Mean size", format_bytes),
        Column("sizes", "Sizes within"),
        Column("pes", "PEs", format_count),
    )
    hint = "Calls and bytes are exact and summed over PEs. Time and sizes are sampled. Click a heading to sort."
    if frame["estimated"].any():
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


def time_tree(run: Run) -> Section:
    rows = records(run.time_tree())
    if len(rows) < 2:
        return Section("time", "Where the time went")
    hint = (
        "On the average PE, from samples of the call that each thread was in. Time outside the library need not be "
        "computation: a program may be spinning on a plain load. Calls under 0.1% are not listed. "
        "Wait states are orange."
    )
    return Section("time", "Where the time went", [Tree(list(_branches(rows))), Text(hint, "hint")])


def _branches(rows: list[dict[str, Any]]) -> Iterator[Branch]:
    for row in rows:
        names = [name for name in (row["group"], row["call"], row["pattern"], row["part"]) if name]
        tone = "outside" if row["group"] == OUTSIDE else "wait" if row["pattern"] else "call"
        if len(names) == 1 or row["share"] >= _LEAST_SHARE_OF_A_BRANCH:
            name = names[-1]
            yield Branch(len(names) - 1, name, format_seconds(row["seconds"]), row["share"], tone)


def costs(run: Run) -> Section:
    section = Section("cost", "Cost model")
    frame = run.costs().dropna(subset=["model_seconds"])
    if run.calibration is None or frame.empty:
        return section
    rows = [row | {"ratio": share(row["seconds"], row["model_seconds"])} for row in records(frame)]
    model = float(frame["model_seconds"].sum())
    took = None if frame["seconds"].isna().any() else float(frame["seconds"].sum())
    figures = {
        "in these transfers, per PE": or_unknown(format_seconds, took),
        "by the model": format_seconds(model),
        "run / model": or_unknown(_ratio, share(took, model)),
    }
    section.blocks.append(Facts([Fact(*figure) for figure in figures.items()]))
    measured = dict.fromkeys(f"{of.runtime}, {of.measured_at[:10]}" for of in run.calibration.models)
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
    other = not any(of.runtime in run.overview.runtimes for of in run.calibration.models)
    basis = (
        f"Calibrated on {'; '.join(measured)}." + " This run used another library, so the model may not hold." * other
    )
    section.blocks += [listed, Text(basis), Text(hint, "hint")]
    return section


def _ratio(ratio: float) -> str:
    return f"{ratio:,.{1 if ratio < 100 else 0}f}×"
