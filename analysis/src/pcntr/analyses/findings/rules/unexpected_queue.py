"""Messages that pile up at a PE before it posts their receives."""

from collections.abc import Iterator

from pcntr.analyses.findings.cost import NO_COST
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.messages import MessageTotalsDigest
from pcntr.units import format_pes, format_seconds

LONG = 1000
LONG_IF_STEADY = 100
STEADY_RISES = 8
USUAL_PER_PEER = 4
"""A few early messages from each peer are part of any exchange."""


def find(facts: Facts) -> Iterator[Finding]:
    growing = [
        (peak, pe, seconds)
        for pe, peak, _, rises, seconds in facts.source.digest(MessageTotalsDigest).peaks
        if peak >= (LONG_IF_STEADY if rises >= STEADY_RISES else LONG) and peak > USUAL_PER_PEER * facts.source.pes
    ]
    if not growing:
        return
    peak, deepest, seconds = max(growing)
    pes = [pe for _, pe, _ in growing]
    receiving = [line for line in facts.lines if "recv" in line.call.lower() and deepest in line.pes]
    line = max(receiving, key=lambda line: line.calls, default=None)
    # Only a receive that does not block is sure to spend its time on the queue, and not on waiting for a sender.
    cost = facts.own_time(line) if line and line.call.startswith("MPI_Irecv") else NO_COST
    yield facts.finding(
        "unexpected-queue",
        line,
        cost,
        f"The queue of unexpected messages grows on {format_pes(pes)}, on PE {deepest} to {peak:,}"
        + (f" within {format_seconds(seconds)}" if seconds else "")
        + ". Each one takes memory and a copy, and lengthens the search of later receives.",
        "Post the receives before their messages are sent, or hold the senders back with an MPI_Ssend every few "
        "hundred messages.",
        {"pe": deepest, "peak_unexpected": peak},
        pes=pes,
    )
