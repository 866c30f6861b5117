"""Call sites of real binaries: their lines, their figures, and what becomes of them when the binaries change."""

import json
import os
import shutil

import pytest

import pcntr
from harness import PROGRAMS, Runtime, execute, succeed
from marks import site
from pcntr.format import symbols

PES = 4
UNROLLED, SMALL, LARGE = (site("sites_app.c", mark) for mark in ("unrolled", "small puts", "large puts"))
FIRST_GET, SECOND_GET = site("sites_app.c", "first get"), site("sites_app.c", "second get")
INLINED, ISSUE = site("sites_middleware.h", "inlined"), site("sites_middleware.c", "issue")
WITHOUT_SKIPPING = {UNROLLED: (16, 512), INLINED: (8, 64), ISSUE: (440, 3200 + 163_840)}


def build(runtime, folder, *flags):
    folder.mkdir(exist_ok=True)
    compile = [runtime.compiler, "-O2", *flags]
    succeed([*compile, "-shared", "-fPIC", PROGRAMS / "sites_middleware.c", "-o", folder / "liblayer.so"])
    succeed([*compile, PROGRAMS / "sites_app.c", "-o", folder / "app", f"-L{folder}", "-llayer", "-Wl,-rpath,$ORIGIN"])
    return folder / "app"


def transfers(run):
    rows = run.sites().query("operations > 0")
    assert rows["site"].is_unique
    return {row.site: (row.operations, row.bytes) for row in rows.itertuples()}


@pytest.fixture(scope="module")
def runtime(one_mpi):
    return one_mpi if one_mpi.name != "mpich" else Runtime("openmpi")


@pytest.fixture(scope="module")
def copied(runtime, tmp_path_factory):
    """A run of which only `pcntr run` has seen the binaries."""
    folder = tmp_path_factory.mktemp("sites")
    runtime.watch(folder / "run", PES, build(runtime, folder / "bin dir", "-g", "-pie", "-fPIE"), 100)
    shutil.rmtree(folder / "bin dir")
    return shutil.move(folder / "run", folder / "copy")


def test_lines_outlive_the_binaries(copied):
    run = pcntr.load(copied)
    assert transfers(run) == WITHOUT_SKIPPING
    sites = run.sites().set_index("site")
    assert sites.loc[ISSUE, "sizes"] == {8: 400, 4096: 40}
    assert (sites.loc[INLINED, "function"], sites.loc[INLINED, "self_operations"]) == ("inlined_get", 4)
    assert sites.loc[ISSUE, "module"].endswith("/liblayer.so")
    assert not sites["estimated"].any()


def test_an_unrolled_line_is_one_site(copied):
    run = pcntr.load(copied)
    assert len({site.key for site in run.files(0).sites.sites if site.key.call == "MPI_Accumulate"}) > 1
    assert run.totals(layer="call", site=UNROLLED)["issued_write"].tolist() == [4] * PES
    assert [finding.site for finding in run.findings() if finding.id == "incast"] == [UNROLLED]


@pytest.mark.parametrize(
    "pattern", ["sites_middleware.c", "layer_*", "liblayer", "^layer_(put|issue)$", "bin*/lib*.so"]
)
def test_skipping_a_middleware(copied, pattern):
    run = pcntr.load(copied, skip_frames=pattern)
    assert transfers(run) == {UNROLLED: (16, 512), INLINED: (8, 64), SMALL: (400, 3200), LARGE: (40, 163_840)}
    assert run.sites(site=SMALL)[["site", "through", "estimated"]].values.tolist() == [[SMALL, "layer_put", True]]
    assert run.sites()["seconds"].sum() == pytest.approx(pcntr.load(copied).sites()["seconds"].sum())
    assert run.warnings == []


def test_skipping_some_frames(copied):
    run = pcntr.load(copied, skip_frames=["inlined_get", "layer_issue"])
    layer = site("sites_middleware.c", "layer")
    assert transfers(run) == {UNROLLED: (16, 512), FIRST_GET: (4, 32), SECOND_GET: (4, 32), layer: (440, 167_040)}


@pytest.mark.parametrize(("pattern", "warning"), [("nothing", "skips no frames"), ("*", "every recorded frame")])
def test_patterns_that_skip_nothing_or_everything(copied, pattern, warning):
    run = pcntr.load(copied, skip_frames=pattern)
    assert transfers(run) == WITHOUT_SKIPPING
    assert [warning in text for text in run.warnings] == [True]


def test_a_finding_moves_to_the_callers_line(runtime, out, tmp_path):
    runtime.watch(out, PES, build(runtime, tmp_path / "bin", "-g"), 50_000)
    command = [runtime.prefix / "bin" / "pcntr", "summary", out, "--skip-frames", "liblayer.so"]
    (finding,) = [of for of in json.loads(succeed([*command, "--json"]))["findings"] if of["id"] == "small-messages"]
    assert finding["site"] == SMALL
    assert finding["evidence"]["operations"] == pytest.approx(PES * 50_000, rel=0.05)
    assert f"through layer_put, at {ISSUE}" in finding["advice"]
    assert f"small-messages at {SMALL}" in succeed(command)


def test_without_debug_information(runtime, out, tmp_path):
    runtime.watch(out, PES, build(runtime, tmp_path / "bin", "-s"), 100)
    assert {name.partition("+0x")[0] for name in transfers(pcntr.load(out))} == {"app", "liblayer.so"}
    skipped = transfers(pcntr.load(out, skip_frames="liblayer.so"))
    assert all(name.startswith("app+0x") for name in skipped)
    assert {(400, 3200), (40, 163_840)} < set(skipped.values())


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_first_load_resolves_but_not_after_a_rebuild(runtime, out, tmp_path, build_id, monkeypatch):
    flags = ["-g", f"-Wl,--build-id={build_id}"]
    runtime.launch(out, PES, runtime.prefix / "bin" / "pcntr-exec", build(runtime, tmp_path / "bin", *flags), 100)
    assert not (out / symbols.FILE_NAME).exists()
    late, no_tool, unwritable = (shutil.copytree(out, tmp_path / name) for name in ("late", "no tool", "unwritable"))
    pcntr.load(out)

    # Permissions do not stop root, but a read-only mount does.
    read_only = ["unshare", "--map-root-user", "--mount", "sh", "-ec", 'mount --bind -o ro "$0" "$0"; exec "$@"']
    before = sorted(os.listdir(unwritable))
    assert ISSUE in succeed([*read_only, unwritable, runtime.prefix / "bin" / "pcntr", "summary", "--json", unwritable])
    assert sorted(os.listdir(unwritable)) == before
    with monkeypatch.context() as patched:
        patched.setenv("PATH", str(tmp_path))
        assert transfers(pcntr.load(no_tool)) == WITHOUT_SKIPPING

    build(runtime, tmp_path / "bin", *flags, "-O0")
    assert transfers(pcntr.load(out)) == WITHOUT_SKIPPING
    assert all("+0x" in name for name in transfers(pcntr.load(late)))


def test_a_failing_addr2line_leaves_the_status_alone(runtime, out, tmp_path):
    (tmp_path / "addr2line").symlink_to(shutil.which("false"))
    command = runtime.command(out, 2, runtime.compile("mpi_ring.c"), 1, 5)
    result = execute(command, {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result.returncode == 5
    assert "Traceback" not in result.stderr
    assert "mpi_ring.c" in (out / symbols.FILE_NAME).read_text()


def test_fixed_address_executable(runtime, out):
    run = runtime.watch(out, 2, runtime.compile("mpi_faults.c", "-no-pie", name="mpi_faults_fixed"), "small", "no").run
    assert transfers(run) == {site("mpi_faults.c", "small"): (6, 6 * 65536)}


def test_fortran_lines_lie_beyond_the_bindings(one_mpi, out, tmp_path):
    compiler = one_mpi.compiler.replace("mpicc", "mpifort")
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is absent")
    succeed([compiler, "-g", "-O2", PROGRAMS / "sites_halo.f90", "-o", tmp_path / "halo"])
    run = one_mpi.watch(out, 2, tmp_path / "halo").run
    assert transfers(run) == {site("sites_halo.f90", "edge"): (6, 96), site("sites_halo.f90", "corner"): (2, 8)}
