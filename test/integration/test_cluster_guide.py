"""The commands of docs/guide/cluster.md, as written, with a stand-in for srun."""

import os
import shutil
import tarfile

import pytest

import pcntr
from harness import ROOT, Runtime, execute
from manual import blocks

BATCH_SCRIPT, WITHOUT_PYTHON, LOCAL_DISKS, LARGE_JOB, TAKING_HOME, WATCHING = blocks("docs/guide/cluster.md", "sh")

# Like srun, Hydra passes the whole environment on.
SRUN = f"""#!/bin/sh
tasks=2
while case $1 in --ntasks=*) tasks=${{1#*=}} ;; --*) ;; *) false ;; esac; do shift; done
HYDRA_BOOTSTRAP=fork HYDRA_RMK=user exec "{ROOT}/scripts/launch" mpich "$tasks" "$@"
"""


@pytest.fixture
def job(tmp_path):
    """Runs a block as job 4711, whose ./app ends with the given status."""
    mpich = Runtime("mpich")
    (tmp_path / "pcntr").symlink_to(mpich.prefix)
    (tmp_path / "srun").write_text(SRUN)
    (tmp_path / "srun").chmod(0o755)
    shutil.copy(mpich.compile("mpi_ring.c"), tmp_path / "ring")
    slurm = {"HOME": str(tmp_path), "SLURM_JOB_ID": "4711", "SLURM_JOB_NUM_NODES": "1"}

    def run(block, status=0):
        (tmp_path / "app").write_text(f"#!/bin/sh\nexec ./ring 4321 {status}\n")
        (tmp_path / "app").chmod(0o755)
        # The batch script must find pcntr by itself.
        folders = [tmp_path, *[mpich.prefix / "bin"] * (BATCH_SCRIPT not in block), os.environ["PATH"]]
        result = execute(["bash", "-c", block], slurm | {"PATH": ":".join(map(str, folders))}, cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return result.stdout

    return run


def writes(directory):
    return pcntr.load(directory).totals(layer="call")["issued_write"].tolist()


@pytest.mark.long_variants
@pytest.mark.parametrize(("settings", "status"), [("", 0), (LARGE_JOB, 3)], ids=["small", "large and failing"])
def test_the_batch_script(job, tmp_path, settings, status):
    job(settings + BATCH_SCRIPT, status)
    assert writes(tmp_path / "run-4711") == [4321] * 2
    assert "2 ranks" in (tmp_path / "run-4711.txt").read_text()
    assert "mpi_ring.c" in (tmp_path / "run-4711.html").read_text()
    assert any((tmp_path / "run-4711").glob("host-*")) == bool(settings)


def test_a_run_of_pcntr_exec_is_watched_and_taken_home(job, tmp_path):
    job(WITHOUT_PYTHON)
    assert "finished" in job(WATCHING)
    job(TAKING_HOME)
    (tmp_path / "ring").unlink()
    with tarfile.open(tmp_path / "run-4711.tar.gz") as archive:
        assert "run-4711/symbols.json" in archive.getnames()
    job("mkdir home && tar -xf run-4711.tar.gz -C home")
    files = pcntr.load(tmp_path / "home/run-4711").sites()["file"]
    assert {os.path.basename(file) for file in files} == {"mpi_ring.c"}


def test_a_run_is_collected_from_local_disks(job, tmp_path):
    job(LOCAL_DISKS.replace("/tmp/", f"{tmp_path}/disk/"))
    shutil.rmtree(tmp_path / "disk")
    assert writes(tmp_path / "run-4711") == [4321] * 2
