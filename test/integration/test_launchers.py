"""`pcntr run` knows Open MPI's launcher under any of its names, and gets its variables to other hosts."""

import shutil
from pathlib import Path

import pytest

from harness import ROOT, Runtime, succeed

HOSTS = ROOT / "test" / "hosts"
RANK = ["sh", "-c", 'echo $(hostname) ${PCNTR_OUTPUT##*/} $(echo "$LD_PRELOAD" | grep -o libpcntr-mpi) $OWN']
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def like_debian_13(launcher, folder):
    """Its one real file is mpirun.openmpi, and mpirun and mpiexec lead there through the alternatives."""
    (folder / "bin").mkdir()
    (folder / "alternatives").mkdir()
    (folder / "lib").symlink_to(launcher.parents[1] / "lib")
    shutil.copy(launcher, folder / "bin/mpirun.openmpi")
    for name in ("mpiexec.openmpi", "oshrun", "site-launcher"):
        (folder / "bin" / name).symlink_to("mpirun.openmpi")
    for name in ("mpirun", "mpiexec"):
        (folder / "alternatives" / name).symlink_to(folder / f"bin/{name}.openmpi")
        (folder / "bin" / name).symlink_to(folder / "alternatives" / name)
    return folder / "bin"


@pytest.fixture
def open_mpi():
    """The matrix tries Open MPI 5."""
    return Runtime("openmpi")


@pytest.fixture
def on_two_hosts(open_mpi, tmp_path, out):
    """Returns what each rank says of its host and its environment."""
    if open_mpi.name == "openmpi":
        launcher = Path(shutil.which("mpirun.openmpi")).resolve()
        settings = {"OMPI_MCA_plm_rsh_agent": str(HOSTS), "OMPI_MCA_plm_rsh_no_tree_spawn": "1"}
    else:
        launcher = Path(open_mpi.compiler).with_name("mpirun")
        settings = {"PRTE_MCA_plm_ssh_agent": str(HOSTS), "PRTE_MCA_plm_ssh_no_tree_spawn": "1"}
    path = f"{like_debian_13(launcher, tmp_path)}:{launcher.parent}:/usr/sbin:/usr/bin:/sbin:/bin"

    def launch(*words):
        ranks = ["--host", "10.77.0.1", "-n", 1, *RANK, ":", "--host", "10.77.0.2", "-n", 1, *RANK]
        command = [HOSTS, open_mpi.prefix / "bin/pcntr", "run", "-o", out, "--", *words, "--bind-to", "none", *ranks]
        return sorted(succeed(command, AS_ROOT | settings | {"PATH": path, "OWN": "own"}).splitlines())

    return launch


@pytest.mark.parametrize(
    "launcher", ["mpirun", "mpiexec", "oshrun", "mpirun.openmpi", "site-launcher", "timeout -k 5 100 mpirun"]
)
def test_under_each_name(on_two_hosts, launcher):
    assert on_two_hosts(*launcher.split()) == ["node1 run libpcntr-mpi", "node2 run libpcntr-mpi"]


@pytest.mark.parametrize(
    "launcher", ["mpirun --mca mca_base_env_list OWN", "env OMPI_MCA_mca_base_env_list=OWN mpirun"]
)
def test_beside_the_users_own_list_of_variables(on_two_hosts, launcher):
    assert on_two_hosts(*launcher.split()) == ["node1 run libpcntr-mpi own", "node2 run libpcntr-mpi own"]


def test_mpichs_launcher_of_the_same_name_gets_no_options(tmp_path, out):
    mpich = Runtime("mpich")
    folder = like_debian_13(Path(shutil.which("mpiexec.mpich")).resolve(), tmp_path)
    (folder / "hydra_pmi_proxy").symlink_to(shutil.which("hydra_pmi_proxy"))
    command = [HOSTS, mpich.prefix / "bin/pcntr", "run", "-o", out, "--", folder / "mpirun", "-n", 1, *RANK]
    assert succeed(command) == "head run libpcntr-mpi\n"
