"""What `make install`, the tarball and the wheel give a user."""

import json
import re
import shutil
import sys
import tarfile

import pytest

from harness import ROOT, Runtime, execute, succeed


def exports(library):
    return {line.split()[-1] for line in succeed(["nm", "-D", "--defined-only", library]).splitlines()}


def test_libraries_are_versioned_and_export_only_their_own_and_the_wrapped_names():
    libraries = sorted((Runtime("openmpi").prefix / "lib").glob("libpcntr*.so"))
    assert len(libraries) == 4
    allowed = r"(pcntr|PCNTR|P?MPIX?|mpix?|shmemx?|fi|uc[pt])_[\w.@]+|sh(malloc|memalign|realloc|free)|start_pes"
    allowed += "|dlsym|dlvsym|dlclose|__asan_default_options"
    for library in libraries:
        headers = succeed(["objdump", "-p", library])
        assert re.search(rf"SONAME\s+{library.name}\.0\n", headers)
        needed = set(re.findall(r"NEEDED\s+(\S+?)\.so", headers))
        assert needed <= {"libc", "libgcc_s", "libpcntr", "ld-linux-x86-64", "ld-linux-aarch64"}
        assert [name for name in exports(library) if not re.fullmatch(allowed, name)] == []


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """The tarball of `make dist`, from a build tree of its own."""
    directory = tmp_path_factory.mktemp("dist")
    succeed([ROOT / "configure", "--without-mpi", "--without-shmem", "--without-libfabric"], cwd=directory)
    succeed(["make", "dist"], cwd=directory)
    with tarfile.open(next(directory.glob("pcntr-*.tar.gz"))) as tarball:
        tarball.extractall(directory / "unpacked", filter="tar")
    return next((directory / "unpacked").iterdir())


@pytest.mark.long
def test_the_tarball_installs_without_autotools_or_python(unpacked, tmp_path):
    mpich = Runtime("mpich")
    forbidden = tmp_path / "forbidden"
    forbidden.mkdir()
    for tool in ("python", "python3", "perl", "m4", "autoconf", "autoheader", "automake-1.16", "aclocal-1.16"):
        (forbidden / tool).symlink_to(shutil.which("false"))
    env = {"PATH": f"{forbidden}:/usr/bin:/bin"}
    options = ["--without-shmem", "--without-libfabric", "--without-ucx", "--disable-static", "CFLAGS=-O0"]
    summary = succeed([unpacked / "configure", *options, f"MPICC={mpich.compiler}"], env, cwd=tmp_path)
    assert re.search(r"OpenSHMEM: +no.*\n +MPI: +yes \(mpicc.mpich\)\n +libfabric: +no.*\n +UCX: +no", summary)
    succeed(["make", "-j2", "install", f"DESTDIR={tmp_path}/stage"], env, cwd=tmp_path)

    prefix = tmp_path / "stage" / "usr" / "local"
    assert succeed([prefix / "bin" / "pcntr-exec", "--libraries"]) == "/usr/local/lib/libpcntr-mpi.so\n"
    assert [path.name for path in (prefix / "lib" / "pkgconfig").iterdir()] == ["pcntr-mpi.pc"]
    # Nobody has run ldconfig, so the library must find the core by itself.
    preload = ["env", f"LD_PRELOAD={prefix}/lib/libpcntr-mpi.so"]
    job = mpich.launch(tmp_path / "run", 2, *preload, mpich.compile("mpi_ring.c"), 1000)
    assert [row["issued_write"] for row in job.totals()] == [1000, 1000]


@pytest.mark.long
def test_configure_refuses_a_compiler_that_does_not_work(unpacked, tmp_path):
    result = execute([unpacked / "configure", "MPICC=no-such-mpicc"], cwd=tmp_path)
    assert result.returncode != 0 and "cannot compile mpi.h with MPICC='no-such-mpicc'" in result.stderr


@pytest.mark.long
def test_the_analyses_install_from_a_git_url_and_open_a_copied_run(unpacked, tmp_path):
    git = ["git", "-C", unpacked, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "-q"], ["add", "analysis"], ["commit", "-qm", "test"]):
        succeed([*git, *step])
    pip = [sys.executable, "-m", "pip", "-q"]
    succeed([*pip, "wheel", "--no-deps", "-w", tmp_path, f"git+file://{unpacked}#subdirectory=analysis"])
    succeed([*pip, "install", "--no-deps", "--target", tmp_path / "site", next(tmp_path.glob("pcntr-*.whl"))])

    run = shutil.copytree(ROOT / "test" / "runs" / "format-1" / "sort", tmp_path / "copied")
    laptop = {"PYTHONPATH": str(tmp_path / "site"), "PATH": "/nowhere"}
    assert succeed([sys.executable, "-c", "import pcntr; print(pcntr.__file__)"], laptop).startswith(str(tmp_path))
    summary = json.loads(succeed([sys.executable, "-m", "pcntr", "summary", "--json", run], laptop))
    assert summary["schedule"] == "incast"
    assert any(re.search(r"exchange_mpi\.c:\d+", finding["site"] or "") for finding in summary["findings"])
    succeed([sys.executable, "-m", "pcntr", "report", run, "-o", tmp_path / "report.html"], laptop)


def test_the_spack_recipe_asks_for_what_the_python_package_needs():
    recipe = (ROOT / "packaging" / "spack" / "package.py").read_text()
    dependencies = re.search(
        r"^dependencies = \[(.*?)\]", (ROOT / "analysis" / "pyproject.toml").read_text(), re.M | re.S
    )
    needed = {f"{name}@{version}" for name, version in re.findall(r'"([\w-]+)>=([\d.]+)"', dependencies[1])}
    assert set(re.findall(r'"([\w-]+@[\d.]+)"', recipe)) == needed

    source = "".join(path.read_text() for path in (ROOT / "analysis" / "src").rglob("*.py"))
    used = {*re.findall(r"(?:import|from) pyarrow\.(\w+)", source), *re.findall(r'compression="(\w+)"', source)}
    assert {"csv", "parquet", "zstd"} <= used <= set(re.search(r'"arrow\+(.*?)"', recipe)[1].split("+"))


def test_the_module_file_and_the_man_pages(one_mpi):
    script = """eval "$(modulecmd sh load pcntr)"; command -v pcntr-exec; pkg-config --modversion pcntr-mpi
        for page in pcntr pcntr-exec 'pcntr.3'; do MANWIDTH=200 man --warnings "$page"; done"""
    result = execute(["sh", "-ec", script], {"MODULEPATH": str(one_mpi.prefix / "share" / "modulefiles")})
    assert (result.returncode, result.stderr) == (0, "")
    version = re.search(r'version = "(.*)"', (ROOT / "analysis" / "pyproject.toml").read_text())[1]
    assert result.stdout.startswith(f"{one_mpi.prefix}/bin/pcntr-exec\n{version}\n")
    assert f'version("{version}")' in (ROOT / "packaging" / "spack" / "package.py").read_text()
    commands = re.findall(
        r"^  (\w+) ", succeed([one_mpi.prefix / "bin" / "pcntr", "--help"]).partition("Commands:")[2], re.M
    )
    assert len(commands) >= 8
    assert [name for name in commands if not re.search(rf"^ +{name}\b", result.stdout, re.M)] == []
