"""Derived datatypes and strided calls whose blocks are small.

A call must move at least `SEVERAL` blocks, of under `SMALL_BYTES` each, and packing them must save a major share.
"""

from collections.abc import Iterator

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.thresholds import SEVERAL, SMALL_BYTES
from pcntr.callsites.lines import Line
from pcntr.units import format_bytes

_PACKING_SECONDS_PER_BLOCK = 3e-9
"""What a plain loop in the program would take to pack and unpack one block."""


def find(facts: Facts) -> Iterator[Finding]:
    for line in facts.lines:
        blocks, size = line.blocks, line.block_bytes
        if blocks is None or size is None or blocks < SEVERAL or size >= SMALL_BYTES:
            continue
        calls = line.calls * line.strided_share
        cost = facts.transfer_time(line, to_self=True) * line.strided_share
        packing = _PACKING_SECONDS_PER_BLOCK * blocks * calls / facts.pes
        # A runtime that packs about as fast as a loop leaves nothing to gain.
        if cost.seconds < 2 * packing or not facts.is_large(gain := cost * (1 - packing / cost.seconds)):
            continue
        yield facts.finding(
            "noncontiguous",
            line,
            gain,
            f"{calls:,.0f} calls of {line.call} move {blocks:,.0f} separate blocks of {format_bytes(size)} each on "
            f"average, and take {wording.about_seconds(cost.seconds * facts.pes / calls / blocks)} a block.",
            _advice(line),
            {"calls": round(calls), "blocks": blocks, "block_bytes": size},
        )


def _advice(line: Line) -> str:
    layout = "Or lay the array out so that what is moved lies together."
    if line.traits.reads:
        return (
            f"Have the owner pack the blocks into one buffer, or fetch the whole range if its gaps are small. {layout}"
        )
    if line.traits.writes:
        return f"Pack the blocks into one buffer, write that to a buffer at the target, and unpack it there. {layout}"
    return f"Pack and unpack the blocks in a loop of your own, and pass the buffer with a plain datatype. {layout}"
