"""Operations that a PE aims at itself, where a copy would do.

At most a `FRACTION` of the line's operations may go to other PEs. Reads that may be polling are left out.
"""

from collections.abc import Iterator

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.thresholds import FLAG_BYTES, FRACTION
from pcntr.callsites.lines import Line
from pcntr.units import format_bytes

_COPY_SECONDS_PER_BYTE = 2e-10
"""What the plain copy would take instead: 5 GB/s."""


def may_poll(line: Line) -> bool:
    return line.traits.reads and line.bytes <= FLAG_BYTES * line.calls


def find(facts: Facts) -> Iterator[Finding]:
    for line in facts.lines:
        local = 1 - line.remote_share
        # Time is not measured by target, so a line with many remote operations says too little about the local ones.
        if not line.traits.transfers or line.remote_share > FRACTION or may_poll(line):
            continue
        cost = facts.transfer_time(line, to_self=True) * local
        copying = _COPY_SECONDS_PER_BYTE * line.bytes * local / facts.pes
        # A large transfer already is a copy, and the change would gain nothing.
        if cost.seconds < 2 * copying or not facts.is_large(cost := cost * (1 - copying / (cost.seconds or 1))):
            continue
        some = "All" if local == 1 else f"{wording.about(100 * local).capitalize()}%"
        if line.traits.atomic:
            advice = "If no other PE updates these words at the same time, use plain arithmetic on the local memory."
        else:
            advice = "Where the target is the PE itself, copy with an assignment or memcpy."
        if line.traits.mpi:
            advice += " One lock or MPI_Win_sync around the whole loop keeps the window consistent."
        yield facts.finding(
            "self-traffic",
            line,
            cost,
            f"{some} of the {line.calls:,} operations of this {line.call}, of {format_bytes(line.bytes / line.calls)} "
            "on average, are aimed at the PE that makes them.",
            advice,
            {"operations": line.calls, "self_share": local, "mean_size": line.bytes / line.calls},
        )
