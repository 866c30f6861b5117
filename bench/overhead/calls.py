"""The time and the instructions that each tool adds to a round of a few calls."""

import shutil
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import callgrind
from jobs import BARE, BUILD, PCNTR, SCRATCH, Tool, Words, figures, launch
from tables import Table, show
from turns import launch_in_turns

MPI_ROUNDS = {
    "put": "put",
    "get": "get",
    "atomic": "atomic",
    "put+flush": "put, flush",
    "atomic+flush": "atomic, local flush",
    "flush": "empty flush",
    "windows": "put, 1,000 windows in turn",
    "strided": "put of a derived type",
    "rget": "`Rget`, `Wait`",
    "lock": "lock, put, unlock",
    "fence": "put, fence",
    "post": "post, start, put, complete, wait",
    "probe": "`Iprobe` that finds nothing",
    "test": "`Test` that finds nothing",
    "exchange": "`Irecv`, `Isend`, `Waitall`",
    "halo": "the same with 26 neighbours",
    "send": "`Send`, `Recv`",
    "sendrecv": "`Sendrecv`",
    "wait": "`Irecv`, `Send`, `Wait`",
    "layered": "the same through a library's layer",
    "free": "`Isend`, `Request_free`, `Recv`",
    "wildcard": "`Send`, `Probe`, `Recv` from any source",
    "testany": "`Send`, `Testany` of 4 from any source, `Irecv`",
    "testsome": "`Send`, `Testsome` of 4, `Irecv`",
    "waitany": "`Send`, `Waitany` of 4, `Irecv`",
    "persistent": "2 `Start`, 2 `Wait`",
    "barrier": "`Barrier`",
    "allreduce": "`Allreduce`",
    "rooted": "`Bcast`, `Reduce`, `Gather`",
    "alltoall": "`Allgather`, `Alltoall`, `Alltoallv`",
    "iallreduce": "`Iallreduce`, `Wait`",
    "dup": "`Comm_dup`, `Comm_free`",
}
SHMEM_ROUNDS = {"put": "put", "get": "get", "atomic": "atomic", "put+flush": "put, quiet", "flush": "empty quiet"}
COMMON_ROUNDS = (
    *("put", "get", "atomic", "put+flush", "flush", "probe", "test", "exchange", "halo", "send", "sendrecv"),
    *("testany", "testsome", "waitany", "barrier", "allreduce"),
)
FOR_A_WHILE = 0
"""As the number of rounds: all tools then spend the same time on each, and so stay side by side."""
COUNTED_ROUNDS = {"halo": 20_000, "dup": 2_000}
USUALLY_COUNTED = 200_000
FEWER_FOR_PEERS = 10
"""Their cost is the same in every round. pcntr's falls, as it examines fewer calls."""


@dataclass(frozen=True)
class Job:
    title: str
    api: str
    runtime: str
    rounds: Sequence[str]
    threads: int = 1
    option: Words = ()

    def words(self, rounds: Sequence[str], count: int) -> Words:
        return [BUILD / f"calls-{self.api}", ",".join(rounds), count, self.threads, *self.option]

    def label(self, name: str) -> str:
        what = (SHMEM_ROUNDS if self.api == "shmem" else MPI_ROUNDS)[name]
        return f"{what}, {self.threads} threads" if self.threads > 1 else what


MPI = Job("MPI", "mpi", "openmpi-sm", list(MPI_ROUNDS))
SHMEM = Job("OpenSHMEM", "shmem", "openmpi-shmem", list(SHMEM_ROUNDS))
TIMED = [
    # These are quick, and a few tenths of a nanosecond matter there.
    *[SHMEM, Job("OpenSHMEM", "shmem", "openmpi-shmem", ["put"], threads=4)] * 3,
    MPI,
    Job("MPI", "mpi", "openmpi-sm", ["put"], threads=4),
    Job("MPI on UCX", "mpi", "openmpi-ucx-sm", COMMON_ROUNDS, option=["serving"]),
    Job("MPI on libfabric", "mpich", "mpich-ofi-shm", COMMON_ROUNDS, option=["serving"]),
]
COUNTED = [
    SHMEM,
    MPI,
    Job("MPI_THREAD_MULTIPLE", "mpi", "openmpi-sm", [*COMMON_ROUNDS, "rget", "lock"], option=["multiple"]),
]


def added(measured: dict[str, dict[str, list[float]]], digits: int) -> Table:
    """Each figure is set against the bare one that was taken beside it."""

    def cell(name: str, row: dict[str, list[float]]) -> str:
        if name == BARE.name:
            return f"{statistics.median(row[name]):,.{digits}f}"
        return f"{statistics.median(a - b for a, b in zip(row[name], row[BARE.name], strict=True)):+,.{digits}f}"

    return {case: {name: cell(name, row) for name in row} for case, row in measured.items()}


def time_per_round(tools: Sequence[Tool], repeats: int) -> None:
    measured: dict[str, dict[str, dict[str, list[float]]]] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for job in TIMED * repeats:
        programs = [(tool, job.words(job.rounds, FOR_A_WHILE)) for tool in tools if job.runtime in tool.runtimes]
        for tool, output in launch_in_turns(programs, job.runtime, 2).items():
            for name in job.rounds:
                measured[job.title][job.label(name)][tool].append(figures(output)[name])
    for title, rounds in measured.items():
        show(f"{title}, ns per round", added(rounds, 1))


def count_instructions(tool: Tool, job: Job) -> dict[str, callgrind.Counts]:
    by_count = defaultdict(list)
    for name in job.rounds:
        by_count[COUNTED_ROUNDS.get(name, USUALLY_COUNTED) // (1 if tool is PCNTR else FEWER_FOR_PEERS)].append(name)
    counts = {}
    for count, names in by_count.items():
        launch(tool, job.runtime, 2, [*callgrind.COMMAND, *job.words(names, count)], {"LAUNCH_TIMEOUT": "600"})
        for dump, name in enumerate(names, 1):
            counts[name] = callgrind.read(SCRATCH / f"counts.0.{dump}", BUILD / f"calls-{job.api}", count)
    return counts


def instructions_per_round(tools: Sequence[Tool], _repeats: int) -> None:
    if not shutil.which("valgrind"):
        raise SystemExit("counting instructions needs valgrind")
    for job in COUNTED:
        counts = {tool.name: count_instructions(tool, job) for tool in tools if job.runtime in tool.runtimes}
        rounds = {job.label(name): {tool: [of[name].per_round] for tool, of in counts.items()} for name in job.rounds}
        show(f"{job.title}, instructions per round", added(rounds, 0))
        calls = {
            f"`{call}` in {job.label(name)}": {tool: [of[name].per_call[call]] for tool, of in counts.items()}
            for name in job.rounds
            for call in counts[BARE.name][name].per_call
            if len(counts[BARE.name][name].per_call) > 1
        }
        if calls:
            show(f"{job.title}, instructions per call", added(calls, 0))
