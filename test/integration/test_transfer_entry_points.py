"""The ways into the counters: each fast path, a tool that comes first, and shmem_pe_quiet."""

import pytest

from harness import ROOT, Runtime, succeed
from marks import site

COUNTERS = ["issued_write", "issued_read", "bytes_written", "bytes_read"]


def test_assembly_and_c_count_alike(tmp_path):
    mpich = Runtime("mpich")

    def counts(form):
        run = mpich.watch(tmp_path / form, 2, mpich.compile("mpi_paths.c"), form, 11).run
        sites = run.sites().query("kind in ['read', 'write']")
        by_call = sites.groupby(sites["call"].str.removesuffix("_c"))[["calls", "bytes"]].sum()
        assert len(by_call) == 3
        peers = [path.read_text().splitlines() for path in sorted((tmp_path / form).rglob("*.peers.csv"))]
        assert len(peers) == 2
        # The samples come from the quarters of the PEs, which are counted apart from the peers.
        windows = run.samples.query("layer == 'call'").groupby(["pe", "context"], observed=True)[COUNTERS].max()
        assert len(windows) == 2 * 3
        return by_call.to_csv(), [sorted(rows) for rows in peers], windows.to_csv()

    assert counts("assembly") == counts("c") == counts("slow")


def assert_sites_are_the_programs(runtime, out, place, *flags):
    flags = ["-D_GNU_SOURCE", "-O2", *flags]
    name = f"tool-{place}{''.join(flags)}"
    preload = []
    if place == "executable":
        program = runtime.compile("tool_in_front.c", *flags, "-DBOTH", "-rdynamic", name=name)
    else:
        tool = runtime.compile("tool_in_front.c", *flags, "-DTOOL", "-shared", "-fPIC", name=f"lib{name}.so")
        program = runtime.compile("tool_in_front.c", *flags, *([tool] if place == "linked" else []), name=name)
        preload = [str(tool)] if place == "preloaded" else []
    preload.append(succeed([runtime.prefix / "bin" / "pcntr-exec", "--libraries"]).strip())
    job = runtime.launch(out, 1, "env", f"LD_PRELOAD={':'.join(preload)}", program)
    puts = job.run.sites().query("kind == 'write'")
    # A tool that is linked as a library comes after pcntr, to which its calls are the runtime's own.
    expected = {"often": 1000, "seldom": 100} | ({} if place == "linked" else {"own": 1})
    assert dict(zip(puts["site"], puts["calls"], strict=True)) == {
        site("tool_in_front.c", mark): calls for mark, calls in expected.items()
    }


@pytest.mark.parametrize("place", ["preloaded", "linked", "executable"])
@pytest.mark.parametrize("forwarding", ["-DBY_PMPI", "-DBY_DLSYM"])
def test_beside_an_mpi_tool_sites_are_the_programs_lines(one_mpi, out, place, forwarding):
    assert_sites_are_the_programs(one_mpi, out, place, forwarding)


@pytest.mark.parametrize("place", ["preloaded", "executable"])
def test_beside_an_openshmem_tool_sites_are_the_programs_lines(shmem, out, place):
    assert_sites_are_the_programs(shmem, out, place, "-DSHMEM")


def test_pe_quiet_completes_only_the_pes_that_it_names(shmem, out, tmp_path):
    """No packaged runtime has the call yet, so this builds the wrappers of the few calls that the program makes."""
    declaration = "void shmem_pe_quiet(const int *pes, size_t count);"
    wanted = (" shmem_long_p(", " shmem_long_put_nbi(", " shmem_long_get_nbi(", " shmem_quiet(")
    header = (shmem.build / "src/shmem/header.i").read_text().split(";")
    (tmp_path / "header.i").write_text(
        "".join(f"{text};" for text in header if any(name in text for name in wanted)) + declaration
    )
    source = ROOT / "src"
    generator = ["-f", source / "wrappers.awk", "-f", source / "shmem/wrappers.awk", source / "shmem/calls.tbl"]
    wrappers = tmp_path / "wrappers.c"
    wrappers.write_text(succeed(["awk", "-v", "parts=1", "-v", "part=0", *generator, tmp_path / "header.i"]))
    folders = (ROOT, source, ROOT / "include", shmem.build, shmem.build / "include")
    flags = ["-D_GNU_SOURCE", "-DPIC", "-DPCNTR_HAS_PE_QUIET=1", *(f"-I{folder}" for folder in folders)]
    library = tmp_path / "libpcntr-shmem.so.0"
    core = [f"-L{shmem.prefix}/lib", f"-Wl,-rpath,{shmem.prefix}/lib", "-lpcntr"]
    succeed([shmem.compiler, *flags, "-shared", "-fPIC", wrappers, *source.glob("shmem/*.c"), "-o", library, *core])

    newer = shmem.compile("shmem_pe_quiet.c", "-DLIBRARY", "-shared", "-fPIC", name="libpe_quiet.so")
    program = shmem.compile("shmem_pe_quiet.c", newer, linked=True)
    job = shmem.launch(out, 2, "env", f"LD_PRELOAD={library}", program)
    assert [row["peak_pending_read"] for row in job.totals()] == [1007] * 2
