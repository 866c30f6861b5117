"""Programs whose traffic and source lines are known beforehand."""

import pcntr
from fabric_jobs import all_complete, assert_totals, has_target
from harness import PROGRAMS, first_launch, succeed
from marks import site


def test_fabric_counts_are_exact(tapped_mpi, out):
    rounds = 10
    program = tapped_mpi.compile("fabric_mpi.c", "-pthread")
    job = tapped_mpi.watch(out, 2, program, "known", rounds)
    assert job.warnings == []
    targets = (3 * rounds, 4 * rounds) if has_target(tapped_mpi) else (None, None)
    expected = [
        all_complete(3 * rounds, rounds, 8208 * rounds, 64 * rounds, target=targets[0]),
        all_complete(2 * rounds, rounds, 8200 * rounds, 64 * rounds, target=targets[1]),
    ]
    assert_totals(job, expected)


def operations_by_site(run):
    return {row.site: row.operations for row in run.sites().query("operations > 0").itertuples()}


def test_mpi_sites_are_the_programs_lines_and_have_callers(mpi, out, tmp_path):
    layer = tmp_path / "liblayer.so"
    succeed([mpi.compiler, "-g", "-O2", "-shared", "-fPIC", PROGRAMS / "sites_middleware.c", "-o", layer])
    job = mpi.watch(out, 4, mpi.compile("sites_app.c", "-O2", layer), 100)

    def in_app(**operations):
        return {site("sites_app.c", mark.replace("_", " ")): count for mark, count in operations.items()}

    in_layer = {site("sites_middleware.h", "inlined"): 8, site("sites_middleware.c", "issue"): 440}
    assert operations_by_site(job.run) == in_app(unrolled=16) | in_layer
    callers = operations_by_site(pcntr.load(out, skip_frames="sites_middleware"))
    assert callers == in_app(unrolled=16, first_get=4, second_get=4, small_puts=400, large_puts=40)


def test_openshmem_sites_are_the_programs_lines_and_have_callers(shmem, out):
    source = PROGRAMS / "shmem_sites.c"
    job = shmem.watch(out, 2, shmem.compile(source))
    assert operations_by_site(job.run) == {site(source.name, "put"): 60, site(source.name, "get"): 2}
    callers = operations_by_site(pcntr.load(out, skip_frames="put_to_next"))
    assert callers == {site(source.name, mark): count for mark, count in (("few", 20), ("many", 40), ("get", 2))}


def test_each_launch_gets_a_run_of_its_own(runtime, out):
    program = [runtime.prefix / "bin" / "pcntr-exec", runtime.compile(f"{runtime.api}_ring.c")]
    for puts in (10, 20):
        runtime.launch(out, 2, *program, puts)
    (later,) = (path for path in out.iterdir() if path.is_dir())
    for directory, puts in ((first_launch(out), 10), (later, 20), (out, 20)):
        run = pcntr.load(directory)
        assert (run.complete, run.totals(layer="call")["issued_write"].tolist()) == (True, [puts] * 2)
