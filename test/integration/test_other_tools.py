"""The wrappers as guests in a process: beside other tools, in programs without a runtime, and on newer interfaces."""

import pytest

from harness import PROGRAMS, STRICT, Runtime, execute, succeed


@pytest.mark.parametrize("stubs", ["none", "library", "executable"])
def test_a_serial_program_runs_as_it_does_bare(shmem, out, tmp_path, stubs):
    compile_ = ["gcc", *STRICT, "-D_GNU_SOURCE", PROGRAMS / "serial.c", "-o"]
    flags = {"none": [], "executable": ["-DSTUBS", "-DCALLS_STUBS", "-rdynamic"]}.get(stubs)
    if flags is None:
        succeed([*compile_, tmp_path / "libstubs.so", "-DSTUBS", "-shared", "-fPIC"])
        flags = ["-DCALLS_STUBS", tmp_path / "libstubs.so"]
    succeed([*compile_, tmp_path / "serial", *flags, "-ldl"])
    bare = succeed([tmp_path / "serial"])
    watched = execute([shmem.prefix / "bin" / "pcntr-exec", tmp_path / "serial"], {"PCNTR_OUTPUT": str(out)})
    assert ("mpi_barrier_" in bare) == (stubs != "none")
    assert (watched.returncode, watched.stdout, watched.stderr) == (0, bare, "")
    assert not out.exists()


def assert_pcontrol_passes_its_arguments(runtime, out, *flags):
    tool = runtime.compile("pcontrol.c", *flags, "-DTOOL", "-shared", "-fPIC", name="libpcontrol.so")
    job = runtime.watch(out, 1, runtime.compile("pcontrol.c", *flags, tool))
    rest = "solve 1 2 3 4 5 6 0.5 1.5 2.5 3.5 4.5 5.5 6.5 7.5 8.5 7"
    assert job.stdout.splitlines() == [f"level {level} {rest}" for level in (-1, 0, 1)]


def test_mpi_pcontrol_passes_on_its_further_arguments(mpi, out):
    assert_pcontrol_passes_its_arguments(mpi, out)


def test_shmem_pcontrol_passes_on_its_further_arguments(shmem, out):
    assert_pcontrol_passes_its_arguments(shmem, out, "-DSHMEM")


@pytest.mark.long_variants
@pytest.mark.parametrize("when", ["before", "during", "never"])
def test_a_program_finds_the_tool_interface_as_it_left_it(mpi, out, when):
    program = mpi.compile("mpi_tools.c")
    job = mpi.watch(out, 2, program, when)
    assert job.stdout == mpi.launch(out, 2, program, when).stdout
    # MPICH 5 starts the interface itself.
    assert job.stdout.count("started 1") in ({"before": 2, "during": 1, "never": 0}[when], 2)
    assert (job.run.messages().queues_reason is None) == job.run.metadata(0)["runtimes"][0]["name"].startswith("Open")


def test_what_the_library_calls_at_exit_is_not_the_programs(shmem, out):
    job = shmem.watch(out, 2, shmem.compile("shmem_unfinalized.c"), check=False)
    assert sorted(set(job.run.sites()["call"])) == ["shmem_barrier_all", "shmem_long_p"]


@pytest.mark.parametrize("sessions", ["world", "in-turn", "at-once"])
def test_mpi_4_1(out, sessions):
    runtime = Runtime("mpich-ofi-tcp")
    job = runtime.watch(out, 2, runtime.compile("mpi41.c", linked=True), sessions)
    assert (job.stdout, job.warnings) == ("", [])
    assert not job.run.lower_bounds
    assert [(row["issued_read"], row["completed_read"]) for row in job.totals()] == [(6, 6)] * 2
    assert job.run.messages().totals["bytes_received"].tolist() == [48, 48]
