"""Recognizes a job whose PEs each started alone, because the runtime and the launcher do not know each other."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pcntr.format.metadata import Metadata
from pcntr.format.values import count, mapping, text


class _Job(NamedTuple):
    """What the processes of one launch have in common."""

    processes: int
    command: tuple[str, ...]
    pe_word: str
    is_sandia: bool
    slurm_step: tuple[str | None, str] | None


class LonePe(NamedTuple):
    """A process that its launcher numbered among several, and its runtime took for a whole job."""

    job: _Job
    rank: int


def lone_pe(metadata: Metadata) -> LonePe | None:
    launched, batch = mapping(metadata.raw.get("launched_as")), mapping(metadata.raw.get("job"))
    rank, processes = count(launched.get("pe")), count(launched.get("pes")) or 0
    if metadata.pes != 1 or rank is None or processes < 2:
        return None
    is_sandia = any("Sandia" in name for name in metadata.runtimes)
    step = (text(batch.get("id")), number) if (number := text(batch.get("step"))) else None
    return LonePe(_Job(processes, tuple(metadata.command), metadata.pe_word, is_sandia, step), rank)


def explain(pes: Sequence[LonePe]) -> dict[LonePe, str]:
    """The cause and the remedy, for those that ran the same command as another rank.

    A launcher can also be used on purpose to start independent jobs, but those differ in their arguments.
    """
    ranks = defaultdict(set)
    for pe in pes:
        ranks[pe.job].add(pe.rank)
    reasons = {job: _reason(job) for job, seen in ranks.items() if len(seen) > 1}
    return {pe: reasons[pe.job] for pe in pes if pe.job in reasons}


def _reason(job: _Job) -> str:
    remedy = "Start the program with the launcher of the MPI or OpenSHMEM that it was built with"
    if job.slurm_step:
        remedy += ", or give srun the --mpi option that the program needs (srun --mpi=list shows the choices)"
    elif job.is_sandia:
        remedy = (
            "Sandia OpenSHMEM's oshrun takes the first launcher that it finds on PATH: "
            "name the right one, as in OSHRUN_LAUNCHER=mpiexec.hydra"
        )
    return (
        f"each {job.pe_word} started alone, as a job of one {job.pe_word}, although the launcher started "
        f"{job.processes:,} processes. This happens when the launcher belongs to another MPI or OpenSHMEM than the "
        f"program. {remedy}"
    )
