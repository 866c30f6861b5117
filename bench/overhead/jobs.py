"""Builds the benchmark's programs, and runs them bare or under one of the tools."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HERE = Path(__file__).resolve().parent
PREFIX = ROOT / "build" / "openmpi" / "prefix"
BUILD = ROOT / "build" / "openmpi" / "overhead"
SCRATCH = BUILD / "scratch"
SHARED_MEMORY = ("openmpi-sm",)
MPI_RUNTIMES = (*SHARED_MEMORY, "openmpi-ucx-sm")
ALL_RUNTIMES = (*MPI_RUNTIMES, "openmpi-shmem")
LIBFABRIC = ("mpich-ofi-shm",)
"""Open MPI 4.1 cannot send messages over libfabric's shared memory."""
CORES = len(os.sched_getaffinity(0))
BOUND = {"OMPI_MCA_hwloc_base_binding_policy": "core"}
COMPILERS = {"mpi": "mpicc.openmpi", "shmem": "oshcc"}
FLAGS = ("-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread")

Words = Sequence[str | int | Path]


@dataclass(frozen=True)
class Tool:
    name: str
    runtimes: tuple[str, ...]
    prefix: Words = ()
    environment: Mapping[str, str] = field(default_factory=dict)


BARE = Tool("bare", ALL_RUNTIMES)
PCNTR = Tool("pcntr", ALL_RUNTIMES, [PREFIX / "bin" / "pcntr-exec"], {"PCNTR_OUTPUT": str(SCRATCH)})


def on_libfabric(mpip: Path | None) -> list[Tool]:
    """Builds pcntr and the rounds for conda-forge's MPICH, and returns the tools for that."""
    if not shutil.which("micromamba"):
        print("micromamba is not installed, so MPICH over libfabric is left out.\n")
        return []
    call([ROOT / "scripts" / "build", "mpich-ofi"])
    folder = ROOT / "build" / "mpich-ofi"
    compiler = (folder / "compilers").read_text().split()[0].removeprefix("mpicc=")
    library = f"-Wl,-rpath,{Path(compiler).parents[1] / 'lib'}"
    call([compiler, *FLAGS, *sources_of_rounds("mpi"), library, "-o", BUILD / "calls-mpich"], {"MPICH_CC": "gcc"})
    tools = [
        BARE,
        replace(PCNTR, prefix=[folder / "prefix" / "bin" / "pcntr-exec"]),
        *([mpip_of(mpip)] if mpip else []),
    ]
    return [replace(tool, runtimes=LIBFABRIC) for tool in tools]


def mpip_of(library: Path) -> Tool:
    return Tool("mpiP -k0", MPI_RUNTIMES, ["env", f"LD_PRELOAD={library.resolve()}"], {"MPIP": "-k0 -f ."})


def peers(mpip: Path | None) -> list[Tool]:
    monitoring = {
        "OMPI_MCA_pml": "ob1,monitoring",
        "OMPI_MCA_osc": "sm,monitoring",
        "OMPI_MCA_pml_monitoring_enable": "1",
        "OMPI_MCA_pml_monitoring_enable_output": "3",
        "OMPI_MCA_pml_monitoring_filename": str(SCRATCH / "monitoring"),
    }
    tools = [Tool("monitoring", SHARED_MEMORY, environment=monitoring)]
    if shutil.which("eztrace"):
        tools.append(Tool("EZTrace", SHARED_MEMORY, ["eztrace", "-t", "openmpi", "-o", SCRATCH]))
    else:
        print("EZTrace is not installed (Debian's package is eztrace), so it is left out.\n")
    if mpip:
        tools.append(mpip_of(mpip))
    return tools


def call(words: Words, environment: Mapping[str, str] | None = None, directory: Path = ROOT) -> str:
    command = [str(word) for word in words]
    result = subprocess.run(
        command, env={**os.environ, **(environment or {})}, cwd=directory, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def sources_of_rounds(api: str) -> Words:
    parts = [f"calls_{api}", "loops", *(("one_sided", "two_sided", "collectives") if api == "mpi" else ())]
    return [HERE / f"{part}.c" for part in parts]


def build() -> None:
    call([ROOT / "scripts" / "build", "openmpi"])
    BUILD.mkdir(exist_ok=True)
    for api, compiler in COMPILERS.items():
        call([compiler, *FLAGS, *sources_of_rounds(api), "-o", BUILD / f"calls-{api}"])
        # The examples, without pcntr in them, so that every tool gets the same binary.
        module = f"Name: none\nDescription: none\nVersion: 0\nCflags: -I{PREFIX}/include\nLibs: {HERE}/no_phases.c\n"
        (BUILD / f"pcntr-{api}.pc").write_text(f"compiler={compiler}\n{module}")
    for name in ("churn", "edges", "stolen"):
        call([COMPILERS["mpi"], *FLAGS, HERE / f"{name}.c", "-o", BUILD / name])
    call([COMPILERS["mpi"], *FLAGS, "-DINNER", "-shared", "-fPIC", HERE / "edges.c", "-o", BUILD / "libinner.so"])
    core = [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lpcntr"]
    call([COMPILERS["mpi"], *FLAGS, HERE / "history_mpi.c", "-o", BUILD / "history-mpi", *core])
    internals = ["-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/src"]
    call(["gcc", *FLAGS, *internals, HERE / "history_peers.c", "-o", BUILD / "history-peers", *core])
    programs = [BUILD / name for name in ("sort-shmem", "stencil")]
    call(["make", "-C", ROOT / "examples", f"BUILD={BUILD}", *programs], {"PKG_CONFIG_PATH": str(BUILD)})


def job_of(
    tool: Tool, runtime: str, pes: int, program: Words, environment: Mapping[str, str] | None
) -> tuple[Words, dict[str, str]]:
    """The command, and what to add to its environment."""
    words = [ROOT / "scripts" / "launch", runtime, pes, *tool.prefix, *program]
    return words, {"OMPI_MCA_mpi_yield_when_idle": "0", **tool.environment, **(environment or {})}


def empty_scratch() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir()


def launch(tool: Tool, runtime: str, pes: int, program: Words, environment: Mapping[str, str] | None = None) -> str:
    """The job's output. What the tool wrote is in SCRATCH until the next job."""
    empty_scratch()
    return call(*job_of(tool, runtime, pes, program, environment), SCRATCH)


def figures(output: str) -> dict[str, float]:
    """The "name number" lines, among whatever a tool prints."""
    pairs = (line.split() for line in output.splitlines())
    return {pair[0]: float(pair[1]) for pair in pairs if len(pair) == 2 and pair[1].replace(".", "", 1).isdigit()}


def bytes_written() -> int:
    return sum(path.stat().st_size for path in SCRATCH.rglob("*") if path.is_file())
