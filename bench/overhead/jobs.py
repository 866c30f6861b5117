"""Builds the benchmark's programs, and runs them bare or under one of the tools."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HERE = Path(__file__).resolve().parent
PREFIX = ROOT / "build" / "openmpi" / "prefix"
BUILD = ROOT / "build" / "openmpi" / "overhead"
SCRATCH = BUILD / "scratch"
RUNTIMES = {"mpi": "openmpi-sm", "shmem": "openmpi-shmem"}
COMPILERS = {"mpi": "mpicc.openmpi", "shmem": "oshcc"}

Words = Sequence[str | int | Path]


@dataclass(frozen=True)
class Tool:
    name: str
    apis: tuple[str, ...]
    prefix: Words = ()
    environment: Mapping[str, str] = field(default_factory=dict)


BARE = Tool("bare", ("mpi", "shmem"))
PCNTR = Tool(
    "pcntr", ("mpi", "shmem"), [PREFIX / "bin" / "pcntr-exec"], {"PCNTR_OUTPUT": str(SCRATCH), "PCNTR_FABRIC": "off"}
)
"""The call layer alone. bench/fabric measures the taps."""


def peers(mpip: Path | None) -> list[Tool]:
    monitoring = {
        "OMPI_MCA_pml": "ob1,monitoring",
        "OMPI_MCA_osc": "sm,monitoring",
        "OMPI_MCA_pml_monitoring_enable": "1",
        "OMPI_MCA_pml_monitoring_enable_output": "3",
        "OMPI_MCA_pml_monitoring_filename": str(SCRATCH / "monitoring"),
    }
    tools = [Tool("monitoring", ("mpi",), environment=monitoring)]
    if shutil.which("eztrace"):
        tools.append(Tool("EZTrace", ("mpi",), ["eztrace", "-t", "openmpi", "-o", SCRATCH]))
    else:
        print("EZTrace is not installed (Debian's package is eztrace), so it is left out.\n")
    if mpip:
        tools.append(Tool("mpiP -k0", ("mpi",), ["env", f"LD_PRELOAD={mpip.resolve()}"], {"MPIP": "-k0 -f ."}))
    return tools


def call(words: Words, environment: Mapping[str, str] | None = None, directory: Path = ROOT) -> str:
    command = [str(word) for word in words]
    result = subprocess.run(
        command, env={**os.environ, **(environment or {})}, cwd=directory, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def build() -> None:
    call([ROOT / "scripts" / "build", "openmpi"])
    BUILD.mkdir(exist_ok=True)
    flags = ["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]
    for api, compiler in COMPILERS.items():
        call([compiler, *flags, HERE / f"calls_{api}.c", HERE / "loops.c", "-o", BUILD / f"calls-{api}"])
        # The examples, without pcntr in them, so that every tool gets the same binary.
        module = f"Name: none\nDescription: none\nVersion: 0\nCflags: -I{PREFIX}/include\nLibs: {HERE}/no_phases.c\n"
        (BUILD / f"pcntr-{api}.pc").write_text(f"compiler={compiler}\n{module}")
    for name in ("edges", "polling", "stolen"):
        call([COMPILERS["mpi"], *flags, HERE / f"{name}.c", "-o", BUILD / name])
    call([COMPILERS["mpi"], *flags, "-DINNER", "-shared", "-fPIC", HERE / "edges.c", "-o", BUILD / "libinner.so"])
    core = [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lpcntr"]
    call([COMPILERS["mpi"], *flags, HERE / "history_mpi.c", "-o", BUILD / "history-mpi", *core])
    internals = ["-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/src"]
    call(["gcc", *flags, *internals, HERE / "history_peers.c", "-o", BUILD / "history-peers", *core])
    programs = [BUILD / name for name in ("halo-mpi", "sort-mpi", "sort-shmem", "stencil")]
    call(["make", "-C", ROOT / "examples", f"BUILD={BUILD}", *programs], {"PKG_CONFIG_PATH": str(BUILD)})


def job_of(
    tool: Tool, api: str, pes: int, program: Words, environment: Mapping[str, str] | None
) -> tuple[Words, dict[str, str]]:
    """The command, and what to add to its environment."""
    words = [ROOT / "scripts" / "launch", RUNTIMES[api], pes, *tool.prefix, *program]
    return words, {"OMPI_MCA_mpi_yield_when_idle": "0", **tool.environment, **(environment or {})}


def empty_scratch() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir()


def launch(tool: Tool, api: str, pes: int, program: Words, environment: Mapping[str, str] | None = None) -> str:
    """The job's output. What the tool wrote is in SCRATCH until the next job."""
    empty_scratch()
    return call(*job_of(tool, api, pes, program, environment), SCRATCH)


def figures(output: str) -> dict[str, float]:
    """The "name number" lines, among whatever a tool prints."""
    pairs = (line.split() for line in output.splitlines())
    return {pair[0]: float(pair[1]) for pair in pairs if len(pair) == 2 and pair[1].replace(".", "", 1).isdigit()}


def bytes_written() -> int:
    return sum(path.stat().st_size for path in SCRATCH.rglob("*") if path.is_file())
