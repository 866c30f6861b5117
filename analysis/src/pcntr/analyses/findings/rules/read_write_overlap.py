"""An exchange that completes all its reads before it issues its first write.

The reads must be atomics or small, and issued as a batch with one for each write. No time is required, so even an
exchange too short to be sampled is found.
"""

from collections.abc import Iterator

from pcntr.analyses.closeups import Closeup, found, typical
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.thresholds import FRACTION, SMALL_BYTES
from pcntr.callsites.lines import Line
from pcntr.engine.view import original


def find(facts: Facts) -> Iterator[Finding]:
    for write in facts.exchanges:
        if not write.traits.writes or not write.never("during_reads"):
            continue
        reads = [line for line in facts.beside(write, facts.exchanges) if _is_batch_before(line, write)]
        if not reads:
            continue
        read = min(reads, key=lambda line: abs(line.parts[0].key.offset - write.parts[0].key.offset))
        seen = _closeups_of(facts, read, write)
        # The tallies are sampled once a site is busy, but a close-up has every call.
        if any(
            one.exchange.during_reads[original(part.key, facts.source.copies)] for one in seen for part in write.parts
        ):
            continue
        yield facts.finding(
            "no-read-write-overlap",
            write,
            # A pipeline can hide the shorter stage behind the longer.
            min(facts.transfer_time(read), facts.transfer_time(write), key=lambda cost: cost.seconds),
            f"All reads of the exchange ({read.call} at {read.place.name}) complete before its first {write.call}: "
            f"{round(write.tally('during_reads') or 0):,} of {write.calls:,} writes were issued while one was pending."
            + (f" Close-up {seen[0].id} shows the two stages." if seen else ""),
            _advice(read),
            {
                "reads": read.calls,
                "writes": write.calls,
                "writes_during_reads": round(write.tally("during_reads") or 0),
            },
            related=[read],
        )


def _closeups_of(facts: Facts, *lines: Line) -> list[Closeup]:
    """The whole exchanges that have all these lines, a typical one first."""
    keys = [{original(part.key, facts.source.copies) for part in line.parts} for line in lines]
    every = (*facts.source.derived(typical), *found(facts.source))
    return [one for one in every if one.exchange.whole and not any(map(one.sites.isdisjoint, keys))]


def _is_batch_before(read: Line, write: Line) -> bool:
    """Whether these reads are issued together, one for each write, by the same code and ahead of it."""
    if (
        not read.traits.reads
        or (read.traits.mpi, read.calls) != (write.traits.mpi, write.calls)
        or not read.never("during_writes")
    ):
        return False
    # A batch has earlier reads pending for all but its first, and the smallest batch has two.
    if (read.tally("during_reads") or 0) < FRACTION * read.calls:
        return False
    # Fetching whole blocks, working on them and storing them back is not a pair of stages that a pipeline joins.
    return read.place.module == write.place.module and (read.traits.atomic or read.bytes <= SMALL_BYTES * read.calls)


def _advice(read: Line) -> str:
    if not read.traits.mpi:
        return (
            "Pipeline them over two contexts: issue the next batch of reads on one, then shmem_ctx_quiet the other "
            "and issue the writes of its batch."
        )
    if read.traits.peeks:
        return "Pipeline them: call MPI_Win_flush_local for each peer just before the write to it, not for all at once."
    form = "MPI_Rget_accumulate" if read.traits.atomic else "MPI_Rget"
    return (
        f"Pipeline them: issue the reads with {form} in a passive-target epoch, and call MPI_Wait on each request "
        "just before the write that needs it."
    )
