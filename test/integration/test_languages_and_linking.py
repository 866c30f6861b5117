"""Every way in which a program can reach its runtime."""

import re
from pathlib import Path

import pytest

from harness import MPI_RUNTIMES, PROGRAMS, ROOT, Runtime, execute, succeed


def counts(job):
    return [(row["issued_write"], row["completed_write"], row["bytes_written"], row["target"]) for row in job.totals()]


def sibling(runtime, language):
    """mpicc.mpich gives mpif90.mpich."""
    compiler = Path(runtime.compiler)
    return str(compiler.with_name(compiler.name.replace("mpicc", language)))


def fortran(mpi, source, name, *flags):
    module = mpi.pkg_config("--variable=fortran_module") if "-DWITH_MODULE" in flags else []
    modules = mpi.build / "programs" / f"{name}-modules"
    modules.mkdir(parents=True, exist_ok=True)
    program = modules / name
    libraries = mpi.pkg_config("--libs") if module else []
    succeed([sibling(mpi, "mpif90"), "-g", "-w", f"-J{modules}", *flags, *module, source, "-o", program, *libraries])
    return program


@pytest.mark.long_variants
@pytest.mark.parametrize("binding", [77, 90, 2008])
@pytest.mark.parametrize("flags", [[], ["-DWITH_MODULE"]], ids=["unmodified", "module"])
def test_fortran(mpi, out, binding, flags):
    program = fortran(mpi, PROGRAMS / "ring.F90", f"ring{binding}{len(flags)}", f"-DBINDING={binding}", *flags)
    job = mpi.watch(out, 2, program)
    assert job.run.complete
    assert counts(job) == [(1001, 1001, 8004, 1003)] * 2
    for row in job.totals():
        assert (row["issued_read"], row["bytes_read"], row["peak_pending_read"]) == (2, 20, 1)
    # The sites are the program's, not the binding's.
    sites = [site for site in job.run.files(0).sites.sites if site.key.call != "MPI_Finalize"]
    assert {site.raw["module"] for site in sites} == {0}
    assert sum(site.calls for site in sites if site.key.call == "MPI_Win_fence") == 3


def test_the_fortran_halo_example(mpi, out):
    job = mpi.launch(out, 3, fortran(mpi, ROOT / "examples" / "halo.f90", "halo", "-DWITH_MODULE"))
    assert job.stdout == "issued=20 completed=20\n"
    assert [(row["bytes_written"], row["target"]) for row in job.totals(phase="exchange")] == [(20 * 512, 20)] * 3


def test_cpp(mpi, out):
    program = mpi.compile("ring.cpp", linked=True, name="ring_cpp", compiler=sibling(mpi, "mpicxx"))
    assert counts(mpi.watch(out, 2, program)) == [(1000, 1000, 8000, 1000)] * 2


def test_the_openshmem_headers_compile_as_cpp_and_as_strict_c(shmem):
    headers = "#include <shmemx/pcntr.h>\n#include <shmemx/collector.h>\n"
    for language in (["-x", "c++"], ["-x", "c", "-std=c11"]):
        flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", *shmem.pkg_config("--cflags"), *language, "-"]
        succeed([shmem.compiler, *flags], input=headers)


def test_mpi4py(out):
    openmpi = Runtime("openmpi")
    job = openmpi.watch(out, 2, "/usr/bin/python3", PROGRAMS / "ring_mpi4py.py")
    assert job.run.complete
    assert counts(job) == [(1000, 1000, 8000, 1000)] * 2


def test_dlopen(mpi, out):
    linked = succeed(["ldd", mpi.compile("mpi_ring.c")])
    library = re.search(r"/\S*/libmpi(ch)?\.so\S*", linked)[0]
    program = mpi.compile("ring_dlopen.c", "-D_GNU_SOURCE", "-Wl,--as-needed")
    job = mpi.watch(out, 2, program, library)
    assert job.run.complete
    assert counts(job) == [(1000, 1000, 8000, 1000)] * 2


@pytest.mark.parametrize("name", [MPI_RUNTIMES[-1], "mpich-ofi-tcp"])
def test_sessions_and_large_counts(name, out):
    runtime = Runtime(name)
    job = runtime.watch(out, 2, runtime.compile("mpi4.c"))
    if "no MPI 4" in job.stdout:
        pytest.skip("an MPI 4 runtime is absent")
    assert job.run.complete
    assert counts(job) == [(1001, 1001, 8016, 1002)] * 2


@pytest.mark.parametrize("start", ["explicit", "implicit"])
def test_mpi_and_openshmem_together(start, out):
    shmem = Runtime("openmpi-shmem")
    job = shmem.watch(out, 2, shmem.compile("shmem_with_mpi.c"), start)
    assert job.run.complete
    assert [[row["issued_write"] for row in job.totals(context=name)] for name in ("default", "win:1")] == [
        [3, 3],
        [20, 20],
    ]
    assert [runtime["api"] for runtime in job.run.metadata(0)["runtimes"]] in (["mpi", "shmem"], ["shmem", "mpi"])


@pytest.mark.parametrize("order", ["first", "second"])
def test_beside_another_preloaded_tool(mpi, out, order):
    tool = mpi.compile("other_tool.c", "-shared", "-fPIC", name="libother.so")
    shim = [mpi.prefix / "bin" / "pcntr-exec"]
    ours = succeed([*shim, "--libraries"]).strip()
    preload = ["env", f"LD_PRELOAD={tool}", *shim] if order == "first" else ["env", f"LD_PRELOAD={tool}:{ours}"]
    job = mpi.launch(out, 2, *preload, mpi.compile("mpi_ring.c"), 1000)
    assert job.stderr.count("the other tool saw 1000 puts") == 2
    assert job.run.complete
    assert counts(job) == [(1000, 1000, 8000, 1001)] * 2


def statically(mpich, name, *archives):
    """The ring, with these libraries and MPICH itself linked in."""
    mpi_flags = succeed(["pkg-config", "--cflags", "mpich"]).split()
    needed = [
        line.split()[-1] for line in succeed(["objdump", "-p", library_of(mpich)]).splitlines() if "NEEDED" in line
    ]
    libraries = [*archives, "-l:libmpich.a", *(f"-l:{library}" for library in needed)]
    return mpich.compile("mpi_ring.c", *mpi_flags, "-fno-lto", *libraries, name=name, compiler="gcc")


def library_of(mpich):
    return re.search(r"/\S*/libmpich\.so\S*", succeed(["ldd", mpich.compile("mpi_ring.c")]))[0]


def test_static_linking(out):
    mpich = Runtime("mpich")
    archives = ["-Wl,-Bstatic", *mpich.pkg_config("--static", "--libs"), "-Wl,-Bdynamic"]
    for name, program in {
        "pcntr": mpich.compile("mpi_ring.c", *archives, name="ring_static_pcntr"),
        "both": statically(mpich, "ring_static_both", *archives),
    }.items():
        assert "libpcntr" not in succeed(["ldd", program])
        job = mpich.watch(out / name, 2, program, 1000)
        assert job.run.complete and job.warnings == []
        assert counts(job) == [(1000, 1000, 8000, 1001)] * 2
        assert not any(path.is_dir() and not path.name.startswith(".") for path in job.directory.iterdir())


def test_no_data_from_a_static_binary_is_explained(out, tmp_path):
    mpich = Runtime("mpich")
    job = mpich.watch(out, 2, statically(mpich, "ring_static_mpi"), 1)
    assert job.stdout == "ring done\n"
    assert "has its MPI linked in statically" in job.stderr and "pkg-config --static" in job.stderr

    source = tmp_path / "fully_static.c"
    source.write_text("int MPI_Init(void) { return 0; }\nint main(void) { return MPI_Init(); }\n")
    assert "is a static binary" in mpich.watch(out, 1, mpich.compile(source, "-static", compiler="gcc")).stderr


@pytest.mark.parametrize(("built_for", "uses"), [("mpich", "openmpi"), ("openmpi", "mpich")])
def test_another_mpi_runs_unharmed_and_is_explained(built_for, uses, out):
    installed, runtime = Runtime(built_for), Runtime(uses)
    job = [*runtime.launcher(2), runtime.compile("mpi_ring.c"), 1000]
    result = execute([installed.prefix / "bin" / "pcntr", "run", "-o", out, "--", *job])
    assert (result.returncode, result.stdout) == (0, "ring done\n")
    assert result.stderr.count("pcntr: warning:") == 1
    assert re.search("wrote no data.*another MPI library.*MPICC", result.stderr)


def test_an_api_that_was_left_out_is_explained(out):
    shmem = Runtime("openmpi-shmem")
    job = [*shmem.launcher(2), shmem.compile("shmem_ring.c"), 1]
    result = execute([Runtime("mpich").prefix / "bin" / "pcntr", "run", "-o", out, "--", *job])
    assert (result.returncode, result.stdout) == (0, "ring done\n")
    assert re.search("wrote no data.*uses OpenSHMEM.*OSHCC", result.stderr)


def test_a_dropped_preload_is_explained(one_mpi, out):
    job = one_mpi.watch(out, 2, "env", "-u", "LD_PRELOAD", one_mpi.compile("mpi_ring.c"), 1)
    assert "the launcher dropped the preload" in job.stderr


def test_the_wrappers_under_the_sanitizers(out):
    sanitized = Runtime("sanitized")
    runtime_library = succeed(["gcc", "-print-file-name=libasan.so"]).strip()
    libraries = succeed([sanitized.prefix / "bin" / "pcntr-exec", "--libraries"]).strip()
    # MPI leaks on its own account, and UCX's memory hooks do not mix with the sanitizer's.
    preload = ["setarch", "-R", "env", f"LD_PRELOAD={runtime_library}:{libraries}", "ASAN_OPTIONS=detect_leaks=0"]
    program = sanitized.compile("mpi_completion.c", "-fsanitize=address,undefined", linked=True)
    for waits in "01":
        env = {"PCNTR_WAITS": waits, "PCNTR_INTERVAL": "100us", "UCX_MEM_EVENTS": "no"}
        job = sanitized.launch(out / waits, 3, *preload, program, "multiple", env=env)
        assert [row["issued_write"] for row in job.totals()] == [2711] * 3
