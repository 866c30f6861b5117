"""Compiles test programs and launches them as real jobs, on the builds that scripts/build has made."""

import fcntl
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

import pcntr
from pcntr.format.listing import find_lone_pes

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "test" / "programs"
STRICT = ["-g", "-O1", "-Wall", "-Wextra", "-Werror"]
CUSTOM = bool(os.environ.get("OSHCC") or os.environ.get("MPICC"))

# With OSHCC or MPICC set, the suite runs on that runtime alone.
SHMEM_RUNTIMES = ["custom-shmem"] if CUSTOM else ["openmpi-shmem"]
MPI_RUNTIMES = ["custom-mpi"] if CUSTOM else ["openmpi", "mpich"]

# What a trial job has shown of each of those runtimes' launchers.
_LAUNCHER_FAULTS = {}

# For what must happen well before a pause ends: the busier the machine, the longer the pause that shows it.
EVER_LONGER_MS = (600, 2400, 9600, 38400)

# conda-forge's wrappers would look for a gcc of their own.
COMPILER_SETTINGS = {
    "MPICH_CC": "gcc",
    "MPICH_CXX": "g++",
    "MPICH_FC": "gfortran",
    "OMPI_CC": "gcc",
    "OSHMEM_CC": "gcc",
}


def environment(extra=None):
    """The caller's, without its own pcntr settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PCNTR_")}
    return {**COMPILER_SETTINGS, **inherited, **(extra or {})}


def build_of(runtime):
    """The build of scripts/build that serves a runtime of scripts/launch."""
    library = re.sub(r"-(shmem|mpi|sm|pt2pt|ofi-.*|ucx.*)$", "", runtime)
    return "mpich-ofi" if library == "mpich5" or runtime.startswith("mpich-ofi") else library


def execute(command, env=None, **options):
    words = [str(word) for word in command]
    return subprocess.run(
        words, env=environment(env), capture_output=True, text=True, errors="replace", timeout=300, **options
    )


def succeed(command, env=None, **options):
    result = execute(command, env, **options)
    assert result.returncode == 0, f"{shlex.join(result.args)}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def first_launch(directory):
    """Names the launch whose files lie in the directory itself."""
    return directory / (directory / "run-id").read_text().strip()


@dataclass
class Job:
    returncode: int
    stdout: str
    stderr: str
    directory: Path

    @cached_property
    def run(self):
        return pcntr.load(self.directory)

    @property
    def warnings(self):
        """What the C side printed."""
        return [line for line in self.stderr.splitlines() if line.startswith("pcntr: warning:")]

    def totals(self, layer="call", **where):
        """A dict of counters per PE, in the PEs' order."""
        frame = self.run.totals(layer=layer, **where)
        return frame.sort_values("pe").astype(object).where(frame.notna(), None).to_dict("records")


class Runtime:
    """One of scripts/launch's runtimes. Making one skips the test if its build is absent."""

    def __init__(self, name):
        self.name = name
        self.api = "shmem" if name.endswith("-shmem") else "mpi"
        self.build = ROOT / "build" / build_of(name)
        self.prefix = self.build / "prefix"
        if name.startswith("custom") != CUSTOM:
            pytest.skip(f"{name} is not the runtime that OSHCC or MPICC names")
        if not (self.build / "compilers").exists():
            pytest.skip(f"{name} is absent; `scripts/build {self.build.name}` adds it")
        compilers = dict(line.split("=", 1) for line in (self.build / "compilers").read_text().splitlines())
        self.compiler = compilers["oshcc" if self.api == "shmem" else "mpicc"]
        if not self.compiler:
            pytest.skip(f"the {self.build.name} build has no {self.api}")
        if CUSTOM and name not in _LAUNCHER_FAULTS:
            _LAUNCHER_FAULTS[name] = self.fault_of_launcher()
        if fault := _LAUNCHER_FAULTS.get(name):
            pytest.fail(fault, pytrace=False)

    def fault_of_launcher(self):
        """Says so if the PEs of a trial job start alone, which would make every test fail in a way of its own."""
        with tempfile.TemporaryDirectory(dir=self.build) as folder:
            job = self.watch(Path(folder, "run"), 2, self.compile(f"{self.api}_ring.c"), 1, check=False)
            reason = next(iter(find_lone_pes(job.directory).values()), None)
        variable = "OSHRUN" if self.api == "shmem" else "MPIEXEC"
        return reason and f"In a trial job, {reason}. The tests take their launcher from {variable}, if that is set."

    def pkg_config(self, *options, api=None):
        path = {"PKG_CONFIG_PATH": str(self.prefix / "lib" / "pkgconfig")}
        return shlex.split(succeed(["pkg-config", *options, f"pcntr-{api or self.api}"], path))

    def compile(self, source, *flags, linked=False, name=None, compiler=None):
        """Builds test/programs/SOURCE (or an absolute path) once. With `linked`, against pcntr as a user would."""
        source = PROGRAMS / source
        program = self.build / "programs" / self.api / (name or source.stem)
        program.parent.mkdir(parents=True, exist_ok=True)
        command = [compiler or self.compiler, *STRICT, f"-I{PROGRAMS}", source, "-o", program, *flags]
        if self.build.name in ("mpich-ofi", "mpich5-abi"):
            command.append(f"-Wl,-rpath,{Path(self.compiler).parent.parent / 'lib'}")
        command += self.pkg_config("--cflags", "--libs") if linked else []
        inputs = [source, *(flag for flag in flags if isinstance(flag, Path)), self.build / "libpcntr.la"]
        inputs += [*source.parent.glob("*.h"), *PROGRAMS.glob("*.h"), *(ROOT / "include").rglob("*.h")]
        with open(f"{program}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists() or program.stat().st_mtime < max(path.stat().st_mtime for path in inputs):
                succeed(command, cwd=program.parent)
        return program

    def launcher(self, pes):
        return [ROOT / "scripts" / "launch", self.name, pes]

    def _emulated(self, words):
        """Puts the emulator before a cross-compiled program, and so after a shim such as pcntr-exec."""
        for word in words:
            if self.name.startswith("aarch64-") and isinstance(word, Path) and self.build / "programs" in word.parents:
                yield "qemu-aarch64-static"
            yield word

    def command(self, directory, pes, *program, options=()):
        """`pcntr run` around a job."""
        pcntr_run = [self.prefix / "bin" / "pcntr", "run", "-o", directory, *options, "--"]
        return [str(word) for word in (*pcntr_run, *self.launcher(pes), *self._emulated(program))]

    def watch(self, directory, pes, *program, options=(), env=None, check=True):
        """Runs an unmodified program under `pcntr run`."""
        return self._job(self.command(directory, pes, *program, options=options), directory, env, check)

    def watch_between_samples(self, directory, pes, *program, options=(), check=True):
        """Samples fall on multiples of the interval on the wall clock, so a job that spans one is run again."""
        for _ in range(3):
            slot = time.time() // 100
            job = self.watch(directory, pes, *program, options=["--interval", "100s", *options], check=check)
            if time.time() // 100 == slot:
                return job
            shutil.rmtree(directory)
        raise AssertionError("the job never fitted between two samples")

    def launch(self, directory, pes, *program, env=None, check=True):
        """Runs a program with no preload. One that has pcntr linked in writes to the directory."""
        env = {"PCNTR_OUTPUT": str(directory), **(env or {})}
        return self._job([*self.launcher(pes), *self._emulated(program)], directory, env, check)

    @staticmethod
    def _job(command, directory, env, check):
        result = execute(command, env, stdin=subprocess.DEVNULL)
        assert result.returncode == 0 or not check, f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
        return Job(result.returncode, result.stdout, result.stderr, Path(directory))
