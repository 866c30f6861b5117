"""Very many small operations, of which several go to each peer between two synchronizations."""

import math
from collections.abc import Iterator

from pcntr.analyses.findings.facts import Facts, network_seconds
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.matrix import matrix
from pcntr.analyses.site_lines import NEARLY_ALL, Line
from pcntr.calibration import transfer_kind
from pcntr.units import format_bytes, format_seconds

SMALL_BYTES = 256
FEWEST_PER_ORIGIN = 1000
FEWEST_PER_BATCH = 8
_BATCH_BYTES = 8192
_MEETS_OTHERS = ("barrier", "collective", "wait", "test")
_MEETING_CALLS = ("MPI_Win_fence", "MPI_Win_start", "shmem_set_lock", "MPI_Recv", "MPI_Sendrecv")
_POLLS_OR_LOCKS = ("swap", "_fetch", "swap_nbi", "_fetch_nbi")


def find(facts: Facts) -> Iterator[Finding]:
    for line in facts.transfers:
        origins = len(line.pes)
        operations = line.calls * line.remote_share
        if operations < FEWEST_PER_ORIGIN * origins or not _is_small(line) or line.call.endswith(_POLLS_OR_LOCKS):
            continue
        peers = max(max(part.usage.peers for part in line.parts) / origins, 1)
        batches = peers * max(_meetings(facts, line), origins)
        cost = facts.transfer_time(line)
        if operations < FEWEST_PER_BATCH * batches or not facts.matters(cost, network_seconds(operations / origins)):
            continue
        message = (
            f"{line.call} made {operations:,.0f} operations of {format_bytes(line.bytes / line.calls)} on average: "
            f"about {operations / batches:,.0f} to each peer between two synchronizations."
        )
        evidence = {
            "operations": round(operations),
            "mean_size": line.bytes / line.calls,
            "operations_per_peer_and_sync": operations / batches,
        }
        if price := _price(facts, line, operations / origins, batches / origins):
            evidence |= {"model_seconds": price[0], "model_aggregated_seconds": price[1]}
            message += " By the calibration they take {} on each PE, and would take {} in batches.".format(
                *map(format_seconds, price)
            )
        yield facts.finding("small-messages", line, cost, message, _advice(line), evidence)


def _is_small(line: Line) -> bool:
    if line.estimated or not line.sizes:
        return line.bytes < SMALL_BYTES * line.calls
    return sum(calls for size, calls in line.sizes.items() if size < SMALL_BYTES) >= NEARLY_ALL * sum(
        line.sizes.values()
    )


def _meetings(facts: Facts, line: Line) -> float:
    """How often the line's origins wait for other PEs. Operations cannot be held back across that."""
    meetings = 0.0
    for other in facts.beside(line):
        polls_itself = other.kind == "read" and other.remote_share <= 1 - NEARLY_ALL
        if other.kind in _MEETS_OTHERS or other.call.startswith(_MEETING_CALLS) or polls_itself:
            meetings += other.calls * min(len(line.pes) / len(other.pes), 1)
    return meetings


def _price(facts: Facts, line: Line, operations: float, batches: float) -> tuple[float, float] | None:
    """What the model says that one origin's operations take, as they are and aggregated."""
    if facts.calibration is None or (on_host := _share_on_host(facts)) is None:
        return None
    reads = line.kind == "read"
    size = operations * line.bytes / line.calls
    batches = max(batches, math.ceil(size / _BATCH_BYTES))
    alone = line.api == "mpi" and (line.tally(f"during_{line.kind}s") or 0) <= (1 - NEARLY_ALL) * line.calls
    one_at_a_time = alone or (reads and line.blocking)
    now = aggregated = 0.0
    for same_host, share in ((True, on_host), (False, 1 - on_host)):
        if share > 0:
            prices = [
                facts.calibration.price(
                    line.api, kind, count * share, size * share, same_host=same_host, one_at_a_time=one_at_a_time
                )
                for kind, count in (
                    (transfer_kind(reads=reads, atomic=line.atomic), operations),
                    (transfer_kind(reads=reads, atomic=False), batches),
                )
            ]
            if prices[0] is None or prices[1] is None:
                return None
            now, aggregated = now + prices[0], aggregated + prices[1]
    return now, aggregated


def _share_on_host(facts: Facts) -> float | None:
    """Of all operations between PEs, since peers are not kept per site."""
    if len(facts.source.hosts) == 1:
        return 1.0
    traffic = matrix(facts.source)
    hosts = traffic.by_host
    to_self = sum(line.calls * (1 - line.remote_share) for line in facts.lines if line.is_transfer)
    between = float(hosts["operations"].astype(float).sum()) - to_self
    across = float(hosts["operations"][hosts["origin"] != hosts["target"]].astype(float).sum())
    return max(1 - across / between, 0.0) if between > 0 else None


def _advice(line: Line) -> str:
    put, get = ("MPI_Put", "MPI_Get") if line.api == "mpi" else ("shmem_putmem_nbi", "shmem_getmem_nbi")
    if line.atomic and line.kind == "read":
        return "Make fewer of them: claim a range of items with one fetch-and-add, and hand them out locally."
    if line.atomic and line.api == "mpi":
        return "Collect the updates for each target, and send each batch as one indexed MPI_Accumulate."
    if line.atomic:
        return f"Collect the updates for each target, send each batch with one {put}, and let the target apply them."
    if line.kind == "read":
        return f"Fetch what is needed from each peer with one {get}, and read the local copy."
    return f"Pack what goes to each peer into one buffer, and send it with one {put}."
