"""Very many barriers, epochs, locks or flushes, with little moved between them.

Each PE must make `VERY_MANY` such calls at a line, with fewer than `SEVERAL` operations and `_MOST_BYTES` between two.
"""

from collections import defaultdict
from collections.abc import Iterator

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.findings.rules.self_traffic import may_poll
from pcntr.analyses.thresholds import SEVERAL, VERY_MANY
from pcntr.callsites.lines import Line
from pcntr.format.calls import Traits
from pcntr.units import format_bytes, format_pes

_MOST_BYTES = 4096
"""A round that moves this much between two synchronizations is not reported."""
_MORE = "If each step does not need the one before, issue many operations"


def find(facts: Facts) -> Iterator[Finding]:
    for lines, closers in _rounds(facts):
        cost = facts.own_time(*lines)
        if not facts.is_large(cost):
            continue
        closer = max(closers, key=lambda line: (facts.epochs.moved(line)[0].value, not line.traits.exposes, line.ns))
        operations, size = facts.epochs.moved(closer)
        if operations.value >= SEVERAL or size.value >= _MOST_BYTES:
            continue
        transfers = [
            line for line in facts.beside(closer) if line.traits.transfers and _is_in_round(facts, line, closers)
        ]
        # A PE that polls its own memory must complete each read: the time is a wait, and not the flush's.
        if transfers and all(may_poll(line) and line.is_to_self for line in transfers):
            continue
        calls = closer.calls / len(closer.pes)
        who = "Each PE makes" if len(closer.pes) == facts.pes else f"{format_pes(closer.pes.tolist())} made"
        moved = "no one-sided operation"
        if operations.value:
            count = f"{operations.value:.2g} operation{'' if f'{operations.value:.2g}' == '1' else 's'}"
            moved = f"{'' if operations.measured else 'at most '}{count} and {format_bytes(size.value)} on average"
        each = cost.seconds * facts.pes / closer.calls
        work = float(facts.waiting.outside.reindex(closer.pes).mean()) / calls
        advice = _advice(closer.traits)
        if 2 * work * calls < facts.seconds and closer.traits.meets:
            advice = (
                f"There is too little work between these calls: give each PE a larger part, or use fewer PEs. {advice}"
            )
        at_most = f", and the program's own work at most {wording.about_seconds(work)}" if work >= 0 else ""
        yield facts.finding(
            "frequent-sync",
            max(lines, key=lambda line: facts.own_time(line).seconds),
            # In bulk, the transfers of a round lose their own latency too.
            cost + facts.own_time(*transfers),
            f"{who} {calls:,.0f} calls of {wording.at(closer)}, with {moved} from one to the next. Synchronizing costs "
            f"{wording.about_seconds(each)} a round{at_most}.",
            advice,
            {"calls_per_pe": calls, "operations_per_sync": operations.value, "bytes_per_sync": size.value},
            related=[*lines, *transfers],
        )


def _advice(closer: Traits) -> str:
    if closer.locks and closer.mpi:
        return (
            "Unless the lock must exclude other PEs, call MPI_Win_lock_all once before the loop and MPI_Win_unlock_all "
            "after it, with MPI_Win_flush only where a result is needed. If it must, do more under each lock."
        )
    if closer.locks:
        return "If the lock guards one update, use an atomic and no lock. Otherwise do more under each lock."
    if closer.barrier and closer.mpi:
        return "Remove the barrier if messages or epochs already order the steps. Otherwise do more per barrier."
    if closer.meets:
        pairwise = "MPI_Win_post, MPI_Win_start, MPI_Win_complete and MPI_Win_wait" if closer.mpi else "flags"
        return f"{_MORE} per call. If only neighbours exchange data, synchronize with those alone, by {pairwise}."
    if closer.closes:
        return f"{_MORE} in one epoch."
    if closer.mpi:
        return f"{_MORE}, each with its own buffer, before one flush. A local flush is enough to reuse a buffer."
    if closer.completes:
        return f"{_MORE} before one quiet. If only their order at one target matters, shmem_fence is enough."
    return "Synchronize once for many operations, where the order among them does not matter."


def _is_in_round(facts: Facts, transfer: Line, closers: list[Line]) -> bool:
    completing = [line for line, _ in facts.epochs.completing(transfer)]
    few = facts.epochs.to_each_peer(transfer).value < SEVERAL
    return few and any(line.key == closer.key for line in completing for closer in closers)


def _rounds(facts: Facts) -> Iterator[tuple[list[Line], list[Line]]]:
    """The synchronizing lines of each loop, and those of them that end a round. One function and count make a loop."""
    loops: dict[tuple[object, ...], list[Line]] = defaultdict(list)
    for line in facts.lines:
        of = line.traits
        ends_round = of.barrier or of.completes or of.closes or of.orders
        if ends_round and not (of.polls or of.local or of.sets_up) and line.calls >= VERY_MANY * len(line.pes):
            loops[line.place.module, line.place.function, line.calls].append(line)
    for closers in loops.values():
        openers = [opener for closer in closers if (opener := facts.epochs.opener(closer))]
        yield list({line.key: line for line in closers + openers}.values()), closers
