"""Jobs that end badly, and places that are bad to run in. Both cost data at most, never the job."""

import re
import signal
import subprocess

import pandas as pd
import pytest
from full_disk import fill_a_disk

import pcntr
from harness import environment, execute, first_launch, succeed

pytestmark = pytest.mark.long_variants


@pytest.mark.parametrize(
    "ending",
    [["kill", int(signal.SIGKILL)], ["kill", int(signal.SIGTERM)], ["crash"]],
    ids=["SIGKILL", "SIGTERM", "crash"],
)
def test_a_killed_job_has_all_but_its_last_second(one_mpi, script, out, ending):
    steps = ["begin", "work", "put", 40, "flush", "put", 2, "barrier", "sleep", 2500, *ending]
    # Even at an interval that never comes round.
    job = one_mpi.watch_between_samples(out, 2, script, *steps, check=False)
    assert job.returncode != 0
    assert not job.run.complete and job.run.metadata(0)["ended_by"] is None
    for row in job.totals():
        assert (row["issued_write"], row["completed_write"], row["peak_pending_write"]) == (42, 40, 40)
    assert [site.calls for site in job.run.files(1).sites.sites if site.key.call == "MPI_Put"] == [42]
    assert pd.read_csv(out / "pe-000001.peers.csv").query("phase == 1").writes.sum() == 42


@pytest.mark.parametrize(("ending", "ended_by", "status"), [(["abort"], "abort", 3), (["exit", 6], "exit", 6)])
def test_a_rank_that_ends_the_job_writes_everything(mpi, out, ending, ended_by, status):
    script = mpi.compile("mpi_script.c", linked=True)
    # Hydra can lose the status of a rank that does not finalize, so a shell notes it, unless the launcher kills that.
    noted = ["sh", "-c", '"$@"; status=$?; echo "status $status"; exit $status', "-"]
    job = mpi.watch(out, 1, *noted, script, "put", 42, *ending, check=False)
    assert [*re.findall(r"^status (\d+)$", job.stdout, re.MULTILINE), str(job.returncode)][0] == str(status)
    assert job.returncode != 0
    assert not job.run.complete and job.run.metadata(0)["ended_by"] == ended_by
    assert job.totals()[0]["issued_write"] == 42


@pytest.mark.parametrize(
    ("ending", "status", "complete"), [("global_exit", 4, False), ("return", 0, False), ("start_pes", 0, True)]
)
def test_openshmem_without_finalize(shmem, out, ending, status, complete):
    program = shmem.compile("shmem_endings.c", "-Wno-deprecated-declarations")
    job = shmem.watch(out, 2, program, ending, check=False)
    assert job.returncode == status
    assert job.run.complete == complete
    assert job.totals()[0]["issued_write"] == 3


def test_processes_that_never_initialize_are_untouched(mpi, out, tmp_path):
    shim = mpi.prefix / "bin" / "pcntr-exec"
    env = {"PCNTR_OUTPUT": str(out), "PCNTR_INTERVAL": "wrong", "LD_BIND_NOW": "1"}
    result = execute([shim, "sh", "-c", "cat /proc/self/maps; ls /proc/self/task | wc -l; exit 9"], env, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (9, "")
    assert "libpcntr-mpi" in result.stdout and result.stdout.endswith("\n1\n")
    assert not re.search(r"/lib(mpi|oshmem|sma|fabric)", result.stdout)
    assert list(tmp_path.iterdir()) == []


def test_fork_system_and_chdir(one_mpi, script, tmp_path):
    steps = ["put", 1, "chdir", "/", "fork", "system", "put", 20, "fork"]
    shim = one_mpi.prefix / "bin" / "pcntr-exec"
    env = {"PCNTR_OUTPUT": "a b/run", "PCNTR_INTERVAL": "100us"}
    succeed([*one_mpi.launcher(2), shim, script, *steps], env, cwd=tmp_path)
    run = pcntr.load(tmp_path / "a b" / "run")
    assert run.complete and not run.warnings
    assert list(run.totals(layer="call").issued_write) == [21, 21]


def test_an_unwritable_directory(one_mpi, tmp_path):
    (tmp_path / "file").touch()
    job = one_mpi.watch(tmp_path / "file" / "run", 3, one_mpi.compile("mpi_ring.c"), 5)
    assert job.stdout == "ring done\n"
    assert len(job.warnings) == 1 and re.search("cannot write to .*Not a directory.*PCNTR_OUTPUT", job.warnings[0])
    assert "is not a writable directory" in job.stderr


def test_a_full_disk(one_mpi, script, out, tmp_path):
    fill_a_disk(one_mpi, script, out, tmp_path, "40k")
    run = pcntr.load(out)
    assert not run.complete
    assert any("No space left" in warning for warning in run.warnings)


def test_a_stalled_file_system_does_not_hold_the_job(one_mpi, script, out):
    stall = one_mpi.compile("stalled_disk.c", "-shared", "-fPIC", name="libstall.so", compiler="gcc")
    shim = ["env", f"LD_PRELOAD={stall}", one_mpi.prefix / "bin" / "pcntr-exec"]
    job = one_mpi.launch(out, 1, *shim, script, "begin", "a", "put", 5, "end", "print", "done")
    assert job.stdout == "done\n"
    assert len(job.warnings) == 1 and "has not finished" in job.warnings[0]


def test_jobs_that_share_a_directory_do_not_mix(mpi, out):
    """As the steps of one batch script, of which the last two run at once."""
    env = environment({"PCNTR_OUTPUT": str(out), "SLURM_JOB_ID": "77", "HYDRA_BOOTSTRAP": "fork", "HYDRA_RMK": "user"})
    env |= {"OMPI_MCA_ras": "^slurm", "OMPI_MCA_plm": "^slurm"}

    def step(puts):
        command = [*mpi.launcher(2), mpi.prefix / "bin" / "pcntr-exec", mpi.compile("mpi_ring.c"), puts]
        return subprocess.Popen([str(word) for word in command], env=env, stdin=subprocess.DEVNULL)

    assert step(1).wait() == 0
    assert [job.wait() for job in (step(20), step(300))] == [0, 0]
    runs = [pcntr.load(path) for path in (first_launch(out), *out.glob("77-*/"))]
    assert sorted(list(run.totals(layer="call").issued_write) for run in runs) == [[1, 1], [20, 20], [300, 300]]
    assert all(run.complete and run.metadata(1)["job"]["id"] == "77" for run in runs)
    assert {run.run_id for run in runs[1:]} == {path.name for path in out.glob("77-*/")}


def test_the_locale_changes_no_file(one_mpi, script, out, tmp_path):
    succeed(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"])
    steps = ["locale", "de_DE", "begin", "Größe", "put", 12345]
    job = one_mpi.watch(out, 1, script, *steps, options=["--interval", "0.5ms"], env={"LOCPATH": str(tmp_path)})
    assert job.warnings == [] and job.run.metadata(0)["collector"]["interval_ns"] == 500_000
    assert job.totals(phase="Größe")[0]["bytes_written"] == 98760
    assert pd.read_csv(out / "pe-000000.samples.csv").issued_write.max() == 12345
