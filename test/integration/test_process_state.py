"""pcntr's threads, memory and calls leave the program what it has without them."""

import re
import shlex

import pytest

from harness import execute, succeed

MEGABYTE_KB = 1024


def footprint(runtime, *flags, name=None):
    return runtime.compile("mpi_footprint.c", "-D_GNU_SOURCE", *flags, "-lm", name=name)


def shim(runtime):
    return runtime.prefix / "bin" / "pcntr-exec"


def with_stack_limit(limit):
    return ["sh", "-c", f'ulimit -s {limit}; exec "$@"', "-"]


@pytest.mark.parametrize("limit", ["unlimited", "8192"])
def test_megabytes_of_thread_local_data(mpi, out, limit):
    kilobytes = 4096 if limit == "unlimited" else 8100
    program = footprint(mpi, f"-DTHREAD_LOCAL_KB={kilobytes}", name=f"mpi_footprint_{kilobytes}")
    job = mpi.launch(out, 2, *with_stack_limit(limit), shim(mpi), program, "run")
    assert job.warnings == [] and job.run.complete
    assert [row["issued_write"] for row in job.totals()] == [2100] * 2


@pytest.mark.parametrize("layout", ["pe", "host"])
def test_the_address_space_grows_by_16_mb_at_most(one_mpi, out, layout):
    def kilobytes(*before):
        program = [*with_stack_limit(512 * MEGABYTE_KB), *before, footprint(one_mpi), "space"]
        return int(one_mpi.launch(out, 1, *program, env={"PCNTR_LAYOUT": layout}).stdout)

    assert 0 < kilobytes(shim(one_mpi)) - kilobytes() <= 16 * MEGABYTE_KB


def test_calls_leave_floating_point_flags_and_dlerror_alone(mpi, out):
    bare, watched = (mpi.launch(out, 2, *before, footprint(mpi), "state") for before in ([], [shim(mpi)]))
    assert watched.stdout == bare.stdout and "error kept" in bare.stdout
    assert [row["issued_write"] for row in watched.totals()] == [2100] * 2


def test_the_libraries_have_no_floating_point_arithmetic(one_mpi):
    arithmetic = r"\t(v?(add|sub|mul|div|sqrt|u?comi)[sp][sd]|v?cvt\w+|f(add|sub|mul|div|cmp|cvt\w*)|[su]cvtf)\s"
    libraries = list((one_mpi.prefix / "lib").glob("libpcntr*.so"))
    assert libraries and not re.findall(arithmetic, succeed(["objdump", "-d", "--no-show-raw-insn", *libraries]))


def test_no_copy_of_a_device_is_closed_on_a_kernel_without_close_range(one_mpi, out):
    job = one_mpi.launch(out, 1, shim(one_mpi), footprint(one_mpi), "device")
    assert job.stdout == "3\n" and job.warnings == [] and job.run.complete


@pytest.mark.parametrize("options_in", ["environment", "program"])
def test_a_program_built_with_address_sanitizer(mpi, out, tmp_path, options_in):
    """The libraries leak, so the program turns that check off, and either way replaces some of pcntr's options."""
    own = tmp_path / "options.c"
    own.write_text('const char *__asan_default_options(void) { return "detect_leaks=0"; }\n')
    before, sources = (["env", "ASAN_OPTIONS=detect_leaks=0"], []) if options_in == "environment" else ([], [own])
    program = footprint(mpi, "-fsanitize=address", *sources, name=f"mpi_footprint_asan_{options_in}")
    job = mpi.watch(out, 2, "setarch", "-R", *before, program, "run")
    assert [row["issued_write"] for row in job.totals()] == [2100] * 2


@pytest.mark.long
def test_valgrind_finds_nothing_in_pcntr(one_mpi, out, tmp_path):
    def complaints(*before):
        log = tmp_path / "valgrind.log"
        valgrind = ["valgrind", "--leak-check=full", f"--log-file={log}"]
        job = one_mpi.launch(out, 1, *before, *valgrind, footprint(one_mpi), "run")
        return job, re.search(r"ERROR SUMMARY: \d+ errors from (\d+) contexts", log.read_text())[1], log.read_text()

    (_, bare, _), (job, watched, log) = complaints(), complaints(shim(one_mpi))
    assert watched == bare, log
    assert job.run.complete and job.totals()[0]["issued_write"] == 2100


@pytest.mark.parametrize(
    "files",
    [{"cpu.max": "150000 100000"}, {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, {}],
    ids=["version 2", "version 1", "none"],
)
def test_a_cpu_quota_leaves_no_spare_core(one_mpi, script, out, tmp_path, files):
    """The PE sees an idle host, and is in a group below the one with the quota."""
    groups = "4:cpu,cpuacct:/job/step\n" if "cpu/cpu.cfs_quota_us" in files else "0::/job/step\n"
    for name, content in {"groups": groups, "load": "0.00 0.00 0.00 1/99 1\n", "fs/job/cpu.max": "max 100000"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    for name, content in files.items():
        (tmp_path / "fs" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "fs" / name).write_text(content)
    mounts = {"fs": "/sys/fs/cgroup", "load": "/proc/loadavg", "groups": "/proc/$$/cgroup"}
    mount = "; ".join(f"mount --bind {shlex.quote(str(tmp_path / name))} {place}" for name, place in mounts.items())
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{mount}; exec "$@"', "-"]
    job = one_mpi.launch(out, 1, *inside, shim(one_mpi), script, "sleep", 400)
    collector = job.run.metadata(0)["collector"]
    # Without a spare core, a wake-up is taken to cost at least 16 us, and to be allowed 1/128 of the time.
    is_paced_for_a_shared_core = collector["interval_ns"] >= 3_200_000
    assert is_paced_for_a_shared_core == bool(files)


def test_a_later_session_for_several_threads(mpi, out):
    """Only Open MPI lets a session have a higher level than the first init."""
    job = mpi.watch(out, 1, mpi.compile("mpi_late_session.c", "-pthread"), *["at once"] * ("openmpi" in mpi.name))
    if "no MPI 4" in job.stdout:
        pytest.skip("an MPI 4 runtime is absent")
    assert job.run.metadata(0)["runtimes"][0]["thread_level"] == "multiple"
    assert job.run.messages().totals.iloc[0, 1:].tolist() == [25000, 25000, 100000] * 2


def test_valgrind_passes_a_process_that_only_inherits_the_preload(one_mpi):
    assert execute([shim(one_mpi), "valgrind", "--error-exitcode=9", "--leak-check=full", "true"]).returncode == 0
