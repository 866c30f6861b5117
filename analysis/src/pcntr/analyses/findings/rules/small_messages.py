"""Very many small operations, of which several go to each peer between two synchronizations.

Each origin must make `VERY_MANY` operations of under `SMALL_BYTES` at the line, and `SEVERAL` to each peer between two
synchronizations. Swaps and atomic fetches are left out, since they poll or lock and cannot be batched.
"""

from collections.abc import Iterator

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.cost import network_seconds
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.thresholds import BATCH_BYTES, SEVERAL, SMALL_BYTES, VERY_MANY
from pcntr.callsites.lines import NEARLY_ALL, Line
from pcntr.units import format_bytes, format_seconds


def find(facts: Facts) -> Iterator[Finding]:
    for line in facts.transfers:
        origins = len(line.pes)
        operations = line.calls * line.remote_share
        few = min(operations, line.surely_remote) < VERY_MANY * origins
        if few or not _is_small(line) or line.traits.peeks:
            continue
        batch = facts.epochs.to_each_peer(line)
        cost = facts.transfer_time(line, to_self=True)
        if batch.value < SEVERAL or not facts.matters(cost, network_seconds(operations / origins)):
            continue
        batches = operations / batch.value
        message = (
            f"{line.call} made {line.calls:,} operations of {format_bytes(line.bytes / line.calls)} on average: "
            f"{'' if batch.measured else 'at least '}{wording.about(batch.value)} to each peer between two "
            "synchronizations."
        )
        evidence = {
            "operations": round(operations),
            "mean_size": line.bytes / line.calls,
            "operations_per_peer_and_sync": batch.value,
        }
        now = facts.model_seconds(line)
        after = facts.model_seconds(line, max(batches, line.bytes * line.remote_share / BATCH_BYTES) / origins)
        if now is not None and after is not None:
            evidence |= {"model_seconds": now, "model_aggregated_seconds": after}
            message += (
                f" By the calibration they take {format_seconds(now)} on each PE, "
                f"and would take {format_seconds(after)} in batches."
            )
        yield facts.finding("small-messages", line, cost, message, _advice(line), evidence)


def _is_small(line: Line) -> bool:
    if line.estimated or not line.sizes:
        return line.bytes < SMALL_BYTES * line.calls
    return sum(calls for size, calls in line.sizes.items() if size < SMALL_BYTES) >= NEARLY_ALL * sum(
        line.sizes.values()
    )


def _advice(line: Line) -> str:
    put, get = ("MPI_Put", "MPI_Get") if line.traits.mpi else ("shmem_putmem_nbi", "shmem_getmem_nbi")
    if line.traits.atomic and line.traits.reads:
        return (
            "If this hands out work or space, claim a range with one fetch-and-add and share it out locally. If it "
            f"updates a table, collect the updates for each target, send each batch with one {put}, and let the "
            "target apply them. If its result is not used, an atomic that fetches nothing need not wait."
        )
    if line.traits.atomic and line.traits.mpi:
        return "Collect the updates for each target, and send each batch as one indexed MPI_Accumulate."
    if line.traits.atomic:
        return f"Collect the updates for each target, send each batch with one {put}, and let the target apply them."
    if line.traits.reads:
        return (
            f"If the addresses are known in advance, fetch what is needed from each peer with one {get} and read the "
            "local copy. If each depends on the last result, send the whole question to the PE that has the data."
        )
    return f"Pack what goes to each peer into one buffer, and send it with one {put}."
