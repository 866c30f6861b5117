"""An exchange that completes all its reads before it issues its first write."""

from collections.abc import Iterator

from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.site_lines import Line

_BATCHED = 0.4
"""A batch has earlier reads pending for all but its first, and the smallest batch has two."""
_LARGEST_OFFSET = 64


def find(facts: Facts) -> Iterator[Finding]:
    for write in facts.exchanges:
        if write.kind != "write" or not write.never("during_reads"):
            continue
        reads = [line for line in facts.beside(write, facts.exchanges) if _is_batch_before(line, write)]
        if not reads:
            continue
        read = min(reads, key=lambda line: abs(line.parts[0].key.offset - write.parts[0].key.offset))
        yield facts.finding(
            "no-read-write-overlap",
            write,
            # A pipeline can hide the shorter stage behind the longer.
            min(facts.transfer_time(read), facts.transfer_time(write), key=lambda cost: cost.seconds),
            f"All reads of the exchange ({read.call} at {read.place.name}) complete before its first {write.call}: "
            f"{round(write.tally('during_reads') or 0):,} of {write.calls:,} writes were issued while one was pending.",
            _advice(read),
            {
                "reads": read.calls,
                "writes": write.calls,
                "writes_during_reads": round(write.tally("during_reads") or 0),
            },
            related=[read],
        )


def _is_batch_before(read: Line, write: Line) -> bool:
    """Whether these reads are issued together, one for each write, by the same code and ahead of it."""
    if read.kind != "read" or read.api != write.api or read.calls != write.calls or not read.never("during_writes"):
        return False
    if (read.tally("during_reads") or 0) < _BATCHED * read.calls:
        return False
    # Fetching whole blocks, working on them and storing them back is not a pair of stages that a pipeline joins.
    return read.place.module == write.place.module and (read.atomic or read.bytes <= _LARGEST_OFFSET * read.calls)


def _advice(read: Line) -> str:
    if read.api == "shmem":
        return (
            "Pipeline them over two contexts: issue the next batch of reads on one, then shmem_ctx_quiet the other "
            "and issue the writes of its batch."
        )
    if read.call == "MPI_Compare_and_swap":
        return "Pipeline them: call MPI_Win_flush_local for each peer just before the write to it, not for all at once."
    form = "MPI_Rget_accumulate" if read.atomic else "MPI_Rget"
    return (
        f"Pipeline them: issue the reads with {form} in a passive-target epoch, and call MPI_Wait on each request "
        "just before the write that needs it."
    )
