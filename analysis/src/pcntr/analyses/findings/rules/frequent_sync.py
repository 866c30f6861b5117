"""Very many barriers, epochs, locks or flushes, with little moved between them."""

from collections import defaultdict
from collections.abc import Iterator

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.findings.rules.self_traffic import may_poll
from pcntr.callsites.lines import Line
from pcntr.units import format_bytes, format_pes

FEWEST_PER_PE = 1000
MOST_OPERATIONS = 8
MOST_BYTES = 4096
_KINDS = ("barrier", "sync", "lock", "complete")
_ENDS_NO_ROUND = (
    *("MPI_Win_lock", "MPI_Win_lock_all", "MPI_Win_start", "MPI_Win_post", "shmem_set_lock"),
    *("MPI_Win_test", "MPI_Win_sync", "shmem_test_lock"),
)

_MORE = "If each step does not need the one before, issue many operations"
_ADVICE = {
    "MPI_Win_unlock": "Unless the lock must exclude other PEs, call MPI_Win_lock_all once before the loop and "
    "MPI_Win_unlock_all after it, with MPI_Win_flush only where a result is needed. If it must, do more under "
    "each lock.",
    "MPI_Win_fence": f"{_MORE} between two fences. If only neighbours exchange data, synchronize with those alone, by "
    "MPI_Win_post, MPI_Win_start, MPI_Win_complete and MPI_Win_wait.",
    "MPI_Win_flush": f"{_MORE}, each with its own buffer, before one flush. MPI_Win_flush_local is enough to reuse a "
    "buffer or to read a result.",
    "MPI_Win_": f"{_MORE} in one epoch.",
    "MPI_Barrier": "Remove the barrier if messages or epochs already order the steps. Otherwise do more between two.",
    "shmem_clear_lock": "If the lock guards one update, use an atomic and no lock. Otherwise do more under each lock.",
    "shmem_barrier": f"{_MORE} between two barriers. If a PE needs only a few others, let them set a flag, and wait "
    "for it with shmem_wait_until.",
    "shmem_quiet": f"{_MORE} before one quiet. If only their order at one target matters, shmem_fence is enough.",
    "": "Synchronize once for many operations, where the order among them does not matter.",
}


def find(facts: Facts) -> Iterator[Finding]:
    for lines, closers in _rounds(facts):
        cost = facts.own_time(*lines)
        if not facts.is_large(cost):
            continue
        closer = max(
            closers, key=lambda line: (facts.epochs.moved(line)[0].value, line.call != "MPI_Win_wait", line.ns)
        )
        operations, size = facts.epochs.moved(closer)
        if operations.value >= MOST_OPERATIONS or size.value >= MOST_BYTES:
            continue
        transfers = [line for line in facts.beside(closer) if line.is_transfer and _is_in_round(facts, line, closers)]
        # A PE that polls its own memory must complete each read: the time is a wait, and not the flush's.
        if transfers and all(may_poll(line) and line.is_local for line in transfers):
            continue
        calls = closer.calls / len(closer.pes)
        who = "Each PE makes" if len(closer.pes) == facts.pes else f"{format_pes(closer.pes.tolist())} made"
        moved = "no one-sided operation"
        if operations.value:
            count = f"{operations.value:.2g} operation{'' if f'{operations.value:.2g}' == '1' else 's'}"
            moved = f"{'' if operations.measured else 'at most '}{count} and {format_bytes(size.value)} on average"
        each = wording.about_seconds(cost.seconds * facts.pes / closer.calls)
        yield facts.finding(
            "frequent-sync",
            max(lines, key=lambda line: facts.own_time(line).seconds),
            # In bulk, the transfers of a round lose their own latency too.
            cost + facts.own_time(*transfers),
            f"{who} {calls:,.0f} calls of {wording.at(closer)}, with {moved} between two. Synchronizing costs {each} "
            "a round.",
            next(advice for start, advice in _ADVICE.items() if closer.call.replace("ctx_", "").startswith(start)),
            {"calls_per_pe": calls, "operations_per_sync": operations.value, "bytes_per_sync": size.value},
            related=[*lines, *transfers],
        )


def _is_in_round(facts: Facts, transfer: Line, closers: list[Line]) -> bool:
    completing = [line for line, _ in facts.epochs.completing(transfer)]
    few = facts.epochs.to_each_peer(transfer).value < MOST_OPERATIONS
    return few and any(line.is_same(closer) for line in completing for closer in closers)


def _rounds(facts: Facts) -> Iterator[tuple[list[Line], list[Line]]]:
    """The synchronizing lines of each loop, and those of them that end a round. One function and count make a loop."""
    loops: dict[tuple[object, ...], list[Line]] = defaultdict(list)
    for line in facts.lines:
        if line.kind in _KINDS and line.call not in _ENDS_NO_ROUND and line.calls >= FEWEST_PER_PE * len(line.pes):
            loops[line.place.module, line.place.function, line.calls].append(line)
    for closers in loops.values():
        openers = [opener for closer in closers if (opener := facts.epochs.opener(closer))]
        yield list({(line.place.name, line.call): line for line in closers + openers}.values()), closers
