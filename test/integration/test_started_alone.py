"""Under the launcher of another MPI, each rank is a job of its own, and pcntr says so."""

import copy
import shlex

import pytest

import pcntr
from harness import Runtime, execute, first_launch, succeed

ALONE = "each rank started alone, as a job of one rank, although the launcher started 3 processes"


def mismatched(built_with, launched_by):
    runtime = copy.copy(Runtime(built_with))
    runtime.name = Runtime(launched_by).name
    return runtime


@pytest.mark.parametrize(
    ("built_with", "launched_by", "layout"), [("mpich", "openmpi", "pe"), ("openmpi", "mpich", "host")]
)
def test_run_summary_and_load_name_the_cause(built_with, launched_by, layout, out, tmp_path):
    runtime = mismatched(built_with, launched_by)
    # Open MPI's singletons race for one session directory.
    apart = ["sh", "-c", f'TMPDIR=$(mktemp -d -p {tmp_path}) exec env -u OMPI_MCA_orte_top_session_dir "$@"', "sh"]
    job = runtime.watch(out, 3, *apart, runtime.compile("mpi_ring.c"), 1, options=["--layout", layout])
    assert job.stdout == "ring done\n" * 3
    (said,) = (line for line in job.stderr.splitlines() if line.startswith("pcntr:"))
    assert ALONE in said and "belongs to another MPI or OpenSHMEM" in said and "srun" not in said
    assert ALONE in " ".join(succeed([runtime.prefix / "bin/pcntr", "summary", out]).split())
    assert ALONE in job.run.launch_note and ALONE in pcntr.load(first_launch(out)).launch_note


def test_srun_without_its_mpi_option(out):
    """It then gives the tasks Slurm's variables alone."""
    mpich = Runtime("mpich")
    step = {"PCNTR_OUTPUT": str(out), "SLURM_JOB_ID": "4711", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "3"}
    command = [mpich.prefix / "bin/pcntr-exec", mpich.compile("mpi_ring.c"), 1]
    for task in range(3):
        succeed(command, step | {"SLURM_PROCID": str(task), "UCX_TLS": "sm,self"})
    note = pcntr.load(out).launch_note
    assert ALONE in note and "srun --mpi=list" in note


@pytest.mark.parametrize("how", ["side by side", "a launcher in each task", "other arguments in each task"])
def test_jobs_of_one_pe_that_were_meant(how, out):
    mpich, openmpi = Runtime("mpich"), Runtime("openmpi")
    ring = str(mpich.compile("mpi_ring.c"))
    one = shlex.join(map(str, [*mpich.launcher(1), ring, 1]))
    words = {
        "side by side": ["sh", "-c", f"{one} & {one} & wait"],
        "a launcher in each task": [*openmpi.launcher(2), "sh", "-c", one],
        "other arguments in each task": [*openmpi.launcher(2), "sh", "-c", f"{ring} 1$OMPI_COMM_WORLD_RANK"],
    }[how]
    job = execute([mpich.prefix / "bin/pcntr", "run", "-o", out, "--", *words])
    assert (job.returncode, job.stderr.count("the run is in")) == (0, 2) and "alone" not in job.stderr
    assert pcntr.load(out).launch_note.startswith("showing the newest launch")


def test_the_suite_tries_a_launcher_before_it_relies_on_it():
    assert Runtime("mpich").fault_of_launcher() is None
    fault = mismatched("mpich", "openmpi").fault_of_launcher()
    assert "each rank started alone" in fault and "MPIEXEC" in fault
