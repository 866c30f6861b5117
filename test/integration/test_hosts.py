"""Real jobs across three hosts, which test/hosts makes from namespaces."""

import shlex
import shutil

import pytest

import pcntr
from harness import ROOT, Runtime, succeed

HOSTS = ROOT / "test" / "hosts"
ADDRESSES = "10.77.0.1,10.77.0.2,10.77.0.3"
# Every rank's 20 puts come before the barrier, and its 300 after the sleep that follows it.
STEPS = ["barrier", "put", 20, "flush", "begin", "late", "barrier", "sleep", 400, "put", 300, "flush", "end", "barrier"]


def over_hydra(out, env):
    mpich = Runtime("mpich-ofi-tcp")
    launcher = [ROOT / "build" / "conda-mpich" / "bin" / "mpiexec", "-launcher", "rsh", "-launcher-exec", HOSTS]
    job = [*launcher, "-hosts", ADDRESSES, "-n", 3, mpich.compile("mpi_script.c", linked=True), *STEPS]
    env |= {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "eth0"}
    succeed([HOSTS, mpich.prefix / "bin" / "pcntr", "run", "-o", out, "--interval", "1ms", "--", *job], env)


def assert_one_time_line(run):
    assert run.complete and not run.warnings
    metadata = [run.metadata(pe) for pe in range(3)]
    assert [of_pe["host"] for of_pe in metadata] == ["node1", "node2", "node3"]
    starts = [of_pe["clock"]["start"]["monotonic_ns"] for of_pe in metadata]
    assert starts[2] - starts[1] > 9000e9 and starts[1] - starts[0] > 9000e9
    totals = run.totals(layer="call")
    assert list(totals.issued_write) == list(totals.target) == [320] * 3

    # The rows that end the first phase, and the first that show a later put, on the run's aligned time line.
    samples = run.samples.query("layer == 'call'")
    aligned = samples.time_ns + samples.pe.map({pe: run.files(pe).offset_ns for pe in range(3)})
    early = aligned[samples.completed_write == 20].groupby(samples.pe).min()
    late = aligned[samples.issued_write > 20].groupby(samples.pe).min()
    assert len(early) == len(late) == 3
    assert 0.4e9 <= late.min() - early.max() < (starts[1] - starts[0]) / 2


def test_a_shared_directory(out):
    over_hydra(out, {})
    run = pcntr.load(out)
    assert_one_time_line(run)
    assert list(run.totals(layer="fabric").bytes_written >= 320 * 8) == [True] * 3


def test_a_directory_on_each_host_merged_afterwards(out, tmp_path):
    over_hydra(out, {"OWN_DISK": str(out)})
    merged = tmp_path / "merged"
    for host in (1, 2, 3):
        assert [path.name for path in out.with_name(f"run-{host}").glob("pe-??????.json")] == [
            f"pe-{host - 1:06d}.json"
        ]
        shutil.copytree(out.with_name(f"run-{host}"), merged, dirs_exist_ok=True)
    assert_one_time_line(pcntr.load(merged))


def over_open_mpi(*shim):
    openmpi = Runtime("openmpi")
    settings = {"plm_rsh_agent": HOSTS, "plm_rsh_no_tree_spawn": 1, "pml": "ob1", "btl": "self,tcp", "osc": "pt2pt"}
    options = [word for name, value in settings.items() for word in ("--mca", name, value)]
    job = ["mpirun.openmpi", "--allow-run-as-root", *options, "--mca", "mpi_yield_when_idle", 1, "--host", ADDRESSES]
    return [*job, "--bind-to", "none", "-n", 3, *shim, openmpi.compile("mpi_script.c", linked=True), *STEPS]


@pytest.mark.parametrize("own_list", [{}, {"OMPI_MCA_mca_base_env_list": "HOME"}], ids=["plain", "own list"])
def test_open_mpi_takes_the_preload_to_other_hosts(out, own_list):
    pcntr_run = [Runtime("openmpi").prefix / "bin" / "pcntr", "run", "-o", out, "--interval", "1ms", "--"]
    succeed([HOSTS, *pcntr_run, *over_open_mpi()], own_list)
    assert_one_time_line(pcntr.load(out))


def test_hosts_with_their_own_disks_agree_on_the_run_id_though_one_alone_sees_the_job_id(out):
    script = f'[ $(hostname) != node1 ] || export PBS_JOBID=77; PCNTR_OUTPUT={shlex.quote(str(out))} exec "$@"'
    shim = ["sh", "-c", script, "-", Runtime("openmpi").prefix / "bin" / "pcntr-exec"]
    succeed([HOSTS, *over_open_mpi(*shim)], {"OWN_DISK": str(out)})
    assert len({(out.with_name(f"run-{host}") / "run-id").read_text() for host in (1, 2, 3)}) == 1
