"""The call layer on MPI."""

import pytest

from example_programs import has_feature


def not_rdma(mpi):
    """With or without pcntr, Open MPI 4.1's rdma component crashes on compare-and-swap within a host, and often fails
    to make windows on two halves of the world at once. Open MPI 5 has no pt2pt."""
    return {"OMPI_MCA_osc": "sm,pt2pt"} if has_feature(mpi, "OMPI_MAJOR_VERSION == 4") else {}


@pytest.fixture
def windows(mpi):
    return mpi.compile("mpi_windows.c", "-pthread")


@pytest.mark.long_variants
@pytest.mark.parametrize("thread_level", ["single", "multiple"])
def test_what_counts_and_what_completes(mpi, out, thread_level):
    job = mpi.watch(out, 3, mpi.compile("mpi_completion.c", linked=True), thread_level, env=not_rdma(mpi))
    expected = {"win:1": (1501, 603), "win:2": (600, 0), "win:3": (5, 1), "win:4": (4, 2), "win:6": (600, 0)}
    for window, (writes, reads) in expected.items():
        for row in job.totals(context=window):
            assert (row["issued_write"], row["completed_write"], row["delivered_write"]) == (writes,) * 3
            assert (row["issued_read"], row["completed_read"], row["target"]) == (reads, reads, writes + reads)
    assert [(row["peak_pending_write"], row["peak_pending_read"]) for row in job.totals(context="win:4")] == [
        (3, 2)
    ] * 3


def test_every_kind_of_window_counts_world_ranks(mpi, windows, out):
    job = mpi.watch(out, 4, windows, "kinds", env=not_rdma(mpi))
    assert [(row["issued_write"], row["target"]) for row in job.totals()] == [(4, 0), (4, 0), (4, 8), (4, 8)]
    contexts = [job.run.metadata(pe)["contexts"] for pe in range(4)]
    assert [context["kind"] for context in contexts[0]] == ["created", "allocated", "shared", "dynamic"]
    keys = [[context["key"] for context in of_pe] for of_pe in contexts]
    assert keys[0] == keys[2] and keys[1] == keys[3]
    assert len({*keys[0], *keys[1]}) == 8
    assert job.run.metadata(1)["groups"][contexts[1][0]["group"]] == {"size": 2, "first": 3, "stride": -2}

    # Only rank 0 got a pointer into another.
    assert [job.run.metadata(pe)["direct_access"] for pe in range(4)] == [True, False, False, False]
    assert len(job.warnings) == 1 and "lower bounds" in job.warnings[0]


def test_one_line_that_uses_windows_in_turn(mpi, windows, out):
    job = mpi.watch(out, 2, windows, "turns", 5)
    for window in range(1, 6):
        assert [(row["issued_write"], row["target"]) for row in job.totals(context=f"win:{window}")] == [
            (1000, 1000)
        ] * 2


def test_windows_beyond_the_limit_make_counts_lower_bounds(one_mpi, out):
    program = one_mpi.compile("mpi_windows.c", "-pthread")
    job = one_mpi.watch(out, 2, program, "turns", 5, env={"PCNTR_MAX_CONTEXTS": "3"})
    assert [row["issued_write"] for row in job.totals()] == [3000] * 2
    assert len(job.warnings) == 1 and "PCNTR_MAX_CONTEXTS" in job.warnings[0]
    assert job.run.metadata(1)["counters"]["call"]["issued_write"]["fidelity"] == "lower bound"


@pytest.mark.parametrize(("sharing", "most_pending"), [("shared", 400), ("own", 100)])
def test_threads(mpi, windows, out, sharing, most_pending):
    job = mpi.watch(out, 2, windows, sharing, 4000, options=["--interval", "100us"])
    for row in job.totals():
        assert (row["issued_write"], row["completed_write"], row["delivered_write"]) == (16000,) * 3
        assert (row["bytes_written"], row["target"]) == (128000, 16000)
    samples = job.run.samples.query("layer == 'call'")
    assert (samples.issued_write - samples.completed_write).between(0, most_pending).all()


def test_a_hundred_thousand_windows_lose_nothing_and_take_no_more_memory(one_mpi, out):
    program = one_mpi.compile("mpi_windows.c", "-pthread")
    bare = one_mpi.launch(out.with_name("bare"), 1, program, "churn", 100_000)
    job = one_mpi.watch(out, 1, program, "churn", 100_000, env={"PCNTR_MAX_OUTPUT": "1MB"})
    assert [(row["issued_write"], row["completed_write"], row["target"]) for row in job.totals()] == [(100_000,) * 3]
    assert int(job.stdout) - int(bare.stdout) < 16  # bytes per window: half of the smallest block
    assert sum(path.stat().st_size for path in out.glob("pe-*")) < 1_000_000
