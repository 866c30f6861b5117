"""Seeded programs with a random mix of calls, peers, communicators and threads, and one planted delay."""

import random
from dataclasses import dataclass
from typing import NamedTuple

DELAY = 0.3
WORLD, REVERSED, PART, FRESH = range(4)


class Kind(NamedTuple):
    calls: str
    """Libraries differ in which of these waits."""
    reason: str = "late"


MPI_KINDS = {
    "barrier": Kind("MPI_Barrier"),
    "allreduce": Kind("MPI_Allreduce"),
    "broadcast": Kind("MPI_Bcast"),
    "large_broadcast": Kind("MPI_Bcast"),
    "reduce": Kind("MPI_Reduce"),
    "gather": Kind("MPI_Gather"),
    "scatter": Kind("MPI_Scatter"),
    "allgather": Kind("MPI_Allgather"),
    "alltoall": Kind("MPI_Alltoall"),
    "alltoallv": Kind("MPI_Alltoallv"),
    "reduce_scatter": Kind("MPI_Reduce_scatter"),
    "scan": Kind("MPI_Scan"),
    "neighbours": Kind("MPI_Neighbor_alltoall"),
    "ibarrier": Kind("MPI_Wait"),
    "iallreduce": Kind("MPI_Test"),
    "ibroadcast": Kind("MPI_Waitany"),
    "persistent_allreduce": Kind("MPI_Wait"),
    "split": Kind("MPI_Comm_split"),
    "window_made": Kind("MPI_Win_allocate"),
    "window_freed": Kind("MPI_Win_free"),
    "fence": Kind("MPI_Win_fence"),
    "file_opened": Kind("MPI_File_open"),
    "file_written": Kind("MPI_File_write_at_all MPI_File_close"),
    "receive": Kind("MPI_Recv"),
    "receive_any": Kind("MPI_Recv", "signal"),
    "probe": Kind("MPI_Probe"),
    "matched_probe": Kind("MPI_Mprobe"),
    "probe_loop": Kind("MPI_Iprobe", "signal"),
    "persistent_receive": Kind("MPI_Waitall"),
    "exchange": Kind("MPI_Sendrecv"),
    "synchronous_send": Kind("MPI_Ssend"),
    "large_send": Kind("MPI_Send"),
    "send_to_any": Kind("MPI_Wait"),
    "wait_all": Kind("MPI_Waitall"),
    "wait_some": Kind("MPI_Waitsome"),
    "test_all": Kind("MPI_Testall"),
    "late_post": Kind("MPI_Win_start MPI_Get MPI_Win_complete"),
    "late_complete": Kind("MPI_Win_wait"),
    "lock": Kind("MPI_Win_lock MPI_Win_unlock", "lock"),
    "lock_all": Kind("MPI_Win_lock_all MPI_Get MPI_Win_unlock_all", "lock"),
    "flush": Kind("MPI_Win_flush_all", "progress"),
}
SHMEM_KINDS = {
    "barrier": Kind("shmem_barrier"),
    "barrier_all": Kind("shmem_barrier_all"),
    "sync_all": Kind("shmem_sync_all"),
    "reduce": Kind("shmem_long_sum_to_all"),
    "broadcast": Kind("shmem_broadcast64"),
    "collect": Kind("shmem_fcollect64"),
    "alltoall": Kind("shmem_alltoall64"),
    "allocate": Kind("shmem_malloc"),
    "flag": Kind("shmem_long_wait_until", "signal"),
    "flag_loop": Kind("shmem_long_test", "signal"),
    "lock": Kind("shmem_set_lock", "lock"),
    "static_atomic": Kind("shmem_long_atomic_fetch_inc", "progress"),
    "quiet": Kind("shmem_quiet", "progress"),
}
KINDS = {"mpi": MPI_KINDS, "shmem": SHMEM_KINDS}
_OF_THE_WORLD = {"barrier_all", "sync_all", "allocate"}
_CONFUSING = {"mpi": ["many_communicators", "wildcards", "cancelled"], "shmem": []}
_NEED_PROGRESS = {"openmpi-pt2pt", "openmpi-shmem", "openmpi5-shmem"}


def kinds_on(runtime):
    """Only some runtimes make a transfer wait for a target that sleeps."""
    return [
        name for name, kind in KINDS[runtime.api].items() if kind.reason != "progress" or runtime.name in _NEED_PROGRESS
    ]


@dataclass(frozen=True)
class Program:
    api: str
    pes: int
    arguments: list[str]
    planted: str
    waiter: int
    late: int


def generate(api, seed, planted, most_pes=6):
    choose = random.Random(f"{api} {planted} {seed}")
    pes = choose.randint(2, most_pes)
    if api == "mpi":
        part = sorted(choose.sample(range(pes), choose.randint(2, pes)))
        groups = {WORLD: range(pes), REVERSED: range(pes)[::-1], PART: part, FRESH: part}
    else:
        part = range(choose.randint(0, pes > 3), pes, 2)
        groups = {WORLD: range(pes)} | ({PART: part} if len(part) > 1 else {})

    def step(kind, delay=0):
        group = WORLD if kind in _OF_THE_WORLD else choose.choice(list(groups))
        ranks = choose.sample(range(len(groups[group])), 2)
        waiter, late = sorted(ranks, reverse=True) if kind == "scan" else ranks
        text = f"{kind},{group},{waiter},{late},{int(choose.random() < 0.3)},{round(delay * 1000)}"
        return text, groups[group][waiter], groups[group][late]

    others = [kind for kind in KINDS[api] if kind != planted]
    steps = [step(kind)[0] for kind in choose.choices(others, k=choose.randint(3, 10))]
    text, waiter, late = step(planted, DELAY)
    steps.insert(choose.randint(1, len(steps)), text)
    first = [step(kind)[0] for kind in _CONFUSING[api] if choose.random() < 0.4]
    return Program(api, pes, [str(sum(1 << pe for pe in part)), *first, *steps], planted, waiter, late)


class Verdict(NamedTuple):
    """Seconds of the waiter in the planted call: with the late PE and the right reason, and with any other."""

    right: float
    wrong_pe: float
    wrong_reason: float
    unknown_share: float


def play(runtime, program, directory):
    directory.mkdir(parents=True)
    binary = runtime.compile(f"{program.api}_generated.c", "-pthread", "-Wno-deprecated-declarations")
    return runtime.watch(
        directory / "run",
        program.pes,
        binary,
        *program.arguments,
        env={"SCRATCH": str(directory)},
    ).run


def judge(program, run):
    account, kind = run.account(), KINDS[program.api][program.planted]
    sites = account.sites[
        (account.sites["function"] == program.planted) & account.sites["call"].isin(kind.calls.split())
    ]
    waits = account.waits[account.waits["pe"] == program.waiter].merge(sites[["site", "call"]])
    is_late, for_reason = (waits["cause_pe"] == program.late).fillna(False), waits["reason"] == kind.reason
    seconds = (float(waits["seconds"][rows].sum()) for rows in (is_late & for_reason, ~is_late, is_late & ~for_reason))
    return Verdict(*seconds, account.unknown_share)
