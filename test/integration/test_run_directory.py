"""pcntr's files never disturb the program's, and each launch gets one whole run whatever happens to its directory."""

import re
import shlex

import pandas as pd
import pytest
from shared_disk import watch_with_meddling

import pcntr
from harness import Runtime, first_launch

# A write for every row, so that pcntr is opening files all the time.
BUSY = {"PCNTR_BUFFER": "1", "PCNTR_INTERVAL": "1ms"}


def warnings_of(run, pe=0):
    return {warning["id"]: warning["message"] for warning in run.metadata(pe)["warnings"]}


@pytest.mark.long_variants
@pytest.mark.parametrize(
    "case",
    ["new numbers", "new files", "new stdout", "new stderr", "old stdout", "container files", "container stdout"],
)
def test_the_descriptors_are_the_programs(one_mpi, out, tmp_path, case):
    kernel, deed = case.split()
    data = tmp_path / "data"
    # Where descriptors have to be shared, a write that is under way can still meet the program's close.
    env = {"PCNTR_MAX_CONTEXTS": "1", **({"PCNTR_BUFFER": "30"} if kernel == "container" else BUSY)}
    program = [one_mpi.prefix / "bin" / "pcntr-exec", one_mpi.compile("mpi_descriptors.c"), kernel, deed, data]
    job = one_mpi.launch(out, 1, *program, env=env)
    assert data.read_text() == "".join(f"result {line}\n" for line in range(100))
    assert not any(re.search(rb"result \d|stray", path.read_bytes()) for path in out.iterdir())
    assert job.totals()[0]["issued_write"] == 200
    if kernel != "container":
        assert job.warnings == [] and set(warnings_of(job.run)) == ({"max-contexts"} if deed == "stderr" else set())
    else:
        assert all("a standard stream is closed" in warning for warning in job.warnings)


def test_the_advice_fits_the_error(one_mpi, script, out):
    steps = ["limit", 8192, *["put", 1, "flush", "sleep", 2] * 180, "print", "done"]
    job = one_mpi.watch(out, 1, script, *steps, options=["--interval", "100us"])
    assert job.stdout == "done\n"
    (warning,) = job.warnings
    assert "File too large" in warning and "ulimit -f" in warning and "space" not in warning


@pytest.mark.parametrize("loss", ["rm -r {0}", "rm {0}/*.csv", "mv {0} {0}.old", ": | tee {0}/*.samples.csv"])
def test_deleted_files_are_made_again_with_whole_totals(one_mpi, script, out, loss):
    before = ["put", 7, "flush", "sleep", 20, "put", 30, "send", 4, "flush", "sleep", 20, "window", 500]
    lose, after = loss.format(shlex.quote(str(out))), ["put", 1, "send", 1, "flush"]
    job = watch_with_meddling(one_mpi, script, out, before=before, command=lose, after=after)
    assert len(job.warnings) == 1 and "was deleted or cut short" in job.warnings[0]
    assert (out / "run-id").read_text() == f"{job.run.run_id}\n"
    for pe in range(2):
        assert job.run.metadata(pe)["finished"] and set(warnings_of(job.run, pe)) == {"directory-deleted"}
        samples = pd.read_csv(out / f"pe-{pe:06d}.samples.csv").query("layer == 'call'")
        assert samples.time_ns.is_monotonic_increasing
        assert samples.groupby("context").issued_write.last().to_dict() == {"win:1": 39, "win:2": 500}
        assert samples.query("context == 'win:1'").peak_pending_write.max() == 30
        assert pd.read_csv(out / f"pe-{pe:06d}.peers.csv").writes.sum() == 539
        assert pd.read_csv(out / f"pe-{pe:06d}.messages.csv").issued_send.sum() == 5
    assert [row["issued_write"] for row in job.totals()] == [539, 539]


def test_a_run_that_has_taken_the_directory_since_is_left_alone(one_mpi, script, out):
    quoted = shlex.quote(str(out))
    usurp = f"mv {quoted} {quoted}.old && mkdir {quoted} && echo other > {quoted}/run-id"
    watch_with_meddling(one_mpi, script, out, before=["put", 2, "window", 40], command=usurp, after=["put", 500])
    (ours,) = out.glob("*/")
    assert {path.name for path in out.glob("[!.]*")} == {"run-id", ours.name}
    assert list(pcntr.load(ours).totals(layer="call").issued_write) == [543, 543]


@pytest.mark.parametrize("variable", ["PBS_JOBID", "PCNTR_RUN_ID"])
def test_a_launch_is_one_run_though_only_some_ranks_see_its_label(mpi, out, variable):
    only_odd = f'[ $((${{PMI_RANK:-$OMPI_COMM_WORLD_RANK}} % 2)) = 0 ] || export {variable}=77; exec "$@"'
    shim = ["sh", "-c", only_odd, "-", mpi.prefix / "bin" / "pcntr-exec"]
    for puts in (1, 20):
        mpi.launch(out, 3, *shim, mpi.compile("mpi_ring.c"), puts)
    runs = [pcntr.load(path) for path in (first_launch(out), *out.glob("*/"))]
    assert [list(run.totals(layer="call").issued_write) for run in runs] == [[1] * 3, [20] * 3]
    assert all(run.complete for run in runs)


def barriers_of(run):
    return [site.calls for pe in range(run.pes) for site in run.files(pe).sites.sites if site.key.call == "MPI_Barrier"]


@pytest.mark.long_variants
# The others cannot spawn: Open MPI needs its TCP transport for that, and Debian's MPICH lacks it over UCX.
@pytest.mark.parametrize("name", ["openmpi-ofi-sockets", "mpich-ofi-tcp"])
@pytest.mark.parametrize("how", ["pcntr run", "pcntr-exec for both", "pcntr-exec for the parent"])
def test_the_parent_says_what_became_of_spawned_processes(name, out, how):
    mpi = Runtime(name)
    program, shim = mpi.compile("mpi_spawn.c"), mpi.prefix / "bin" / "pcntr-exec"
    if how == "pcntr run":
        job = mpi.watch(out, 1, program, program)
    else:
        job = mpi.launch(out, 1, shim, program, *[shim] * (how == "pcntr-exec for both"), program)
    (warning,) = job.warnings
    assert barriers_of(job.run) == [3] and warnings_of(job.run)["spawned"] in warning
    if how == "pcntr-exec for the parent":
        assert not list(out.glob("*/")) and "no run of theirs has appeared" in warning
    else:
        (children,) = out.glob("*/")
        assert warning.endswith(str(children)) and barriers_of(pcntr.load(children)) == [5, 5]
