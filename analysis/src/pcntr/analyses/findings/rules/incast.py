"""Origins that all visit their peers in the same order.

No time is required, so even an exchange too short to be sampled is found.
"""

from collections import defaultdict
from collections.abc import Iterator

from pcntr.analyses.findings.cost import Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.schedule.orders import INCAST
from pcntr.callsites.lines import Line


def find(facts: Facts) -> Iterator[Finding]:
    # The calls of one loop share its order, and one change mends them all.
    loops: dict[tuple[object, ...], list[Line]] = defaultdict(list)
    for exchange in facts.exchanges:
        if line := exchange.only(lambda part: facts.schedule_of(part) == INCAST):
            loops[line.place.module, line.place.function, line.calls].append(line)
    for lines in loops.values():
        main = max(lines, key=lambda line: (line.bytes, line.traits.writes))
        origins = len(main.pes)
        operations = round(sum(line.calls * line.remote_share for line in lines))
        yield facts.finding(
            "incast",
            main,
            sum(map(facts.transfer_time, lines), Cost()) * (1 - 1 / origins),
            f"{origins:,} PEs visit their peers in the same order, so each peer in turn takes the operations of all "
            f"while the others get none: {operations:,} operations.",
            "Start each PE at its neighbour: in step i, go to peer (me + 1 + i) % peers.",
            {"origins": origins, "operations": operations, "bytes": sum(line.bytes for line in lines)},
            related=lines,
        )
