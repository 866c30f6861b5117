"""Reading and writing files takes much of the run, through MPI-IO or in the program's own code.

The two together must take `NOTABLE_SHARE` of the run. The larger is reported, or both if each takes that share.
"""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from pcntr.analyses.account import NOTABLE_SHARE
from pcntr.analyses.code.excess import frames_to
from pcntr.analyses.code.samples import FILE
from pcntr.analyses.findings import wording
from pcntr.analyses.findings.cost import Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.thresholds import MUCH_BYTES, SEVERAL
from pcntr.callsites.lines import Line
from pcntr.engine.frames import largest
from pcntr.units import format_bytes, format_pes, format_share, plural

_BY_FUNCTION = {
    **dict.fromkeys(("sync", "flush"), wording.FLUSH_LESS),
    "printf": "Turning numbers into text is slow. Write them in binary, a whole array at a time, or write less often.",
    "scanf": "Turning text into numbers is slow. Keep the data in binary, and read a whole array at a time.",
}


def find(facts: Facts) -> Iterator[Finding]:
    lines, rows = [line for line in facts.lines if line.traits.io], facts.code_rows[facts.code_rows["doing"] == FILE]
    in_calls, in_code = facts.unclaimed(facts.own_time(*lines)), facts.cost_outside(rows)
    least = NOTABLE_SHARE * facts.seconds
    if not in_calls.seconds + in_code.seconds >= least > 0:
        return
    if in_calls.is_sampled and in_calls.seconds >= min(least, in_code.seconds):
        yield _through_mpi(facts, lines, in_calls)
    if in_code.is_sampled and in_code.seconds >= min(least, in_calls.seconds):
        yield _in_own_code(facts, rows, in_code)


def _through_mpi(facts: Facts, lines: list[Line], cost: Cost) -> Finding:
    line = max(lines, key=lambda line: facts.own_time(line).seconds)
    seconds = facts.own_time(line).seconds
    message = (
        f"MPI-IO takes {format_share(min(cost.seconds / facts.seconds, 1))} of the run, and {line.call} alone "
        f"{format_share(min(seconds / facts.seconds, 1))}: {plural(line.calls, 'call')}, at "
        f"{wording.about_seconds(seconds * facts.pes / max(line.calls, 1))} each."
    )
    evidence: dict[str, float | None] = {"calls": line.calls, "mean_size": line.mean_size}
    moved = []
    for direction, name in (("write", "bytes_written"), ("read", "bytes_read")):
        own = [of for of in lines if wording.file_direction(of) == direction and of.bytes]
        if size := sum(of.bytes for of in own):
            evidence[name] = size
            moved.append(
                f"{direction} {format_bytes(size)} in pieces of {format_bytes(size / sum(of.calls for of in own))}"
            )
    if moved:
        evidence["bytes_per_second"] = rate = sum(of.bytes for of in lines) / cost.seconds
        message += f" Together the PEs {', and '.join(moved)}. That is about {format_bytes(wording.rounded(rate))}/s."
    many, small = line.calls >= SEVERAL * len(line.pes), (line.mean_size or 0) < MUCH_BYTES
    return facts.finding("file-io", line, cost, message, wording.file_advice(line, many=many, small=small), evidence)


def _in_own_code(facts: Facts, rows: pd.DataFrame, cost: Cost) -> Finding:
    code, by_pe = facts.code, rows.groupby("pe")["seconds"].sum()
    pes = by_pe.index[by_pe >= NOTABLE_SHARE * by_pe.max()].tolist()
    message = (
        f"File I/O in the program's own code takes {format_share(min(cost.seconds / facts.seconds, 1))} of the run"
    )
    message += f", on {format_pes(pes)} alone." if len(pes) < facts.code_rows["pe"].nunique() else "."
    placed = rows.merge(code.calls[code.calls["is_last"]][["path", "function"]])
    frames, advice = None, f"{wording.LESS_DATA} If each call moves little, use fewer and larger pieces."
    if len(placed):
        (function,) = largest(placed, ["function"])
        own = placed[placed["function"] == function]
        frames, within = frames_to(code, own.assign(excess=own["seconds"]), function), code.within(own, 0) or ""
        part = format_share(min(own["seconds"].sum() / rows["seconds"].sum(), 1))
        message += f" {part} of that is in {wording.function(frames)}{f', mostly in {within}' * bool(within)}."
        advice = next((text for word, text in _BY_FUNCTION.items() if word in within), advice)
    evidence = {"pe": int(by_pe.index[int(by_pe.argmax())]), "longest_seconds": float(by_pe.max())}
    finding = facts.finding("file-io", None, cost, message, advice, evidence, pes=pes, cause=frames or ())
    return (
        replace(finding, site=frames[-1].place.name, path=finding.cause.path) if frames and finding.cause else finding
    )
