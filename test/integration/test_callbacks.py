"""Calls from the program's callbacks are counted, and a count that cannot be known is marked as a bound."""

import pytest

from harness import execute
from marks import site


def watch(runtime, out, deed, **options):
    job = runtime.watch(out, 1, runtime.compile("mpi_callbacks.c", "-O2"), deed, **options)
    if "no MPI 4" in job.stdout:
        pytest.skip("an MPI 4 runtime is absent")
    assert job.warnings == [] and job.run.complete
    return job


def totals_of(job):
    return job.run.messages().totals.iloc[0, 1:].tolist()


def summary_of(runtime, job):
    return " ".join(execute([runtime.prefix / "bin" / "pcntr", "summary", job.directory, "--verbose"]).stdout.split())


@pytest.mark.parametrize(
    ("deed", "messages", "options"),
    [
        ("destructor", 101, []),
        ("destructor", 101, ["--waits"]),
        ("nested", 11, []),
        ("finalize", 11, []),
        ("handler", 11, []),
    ],
)
def test_calls_from_a_callback_are_counted_at_their_lines(mpi, out, deed, messages, options):
    job = watch(mpi, out, deed, options=options)
    assert totals_of(job) == [messages, messages, 4 * messages] * 2
    assert job.run.messages().bounds == [] and job.run.warnings == []
    sites = job.run.sites().query("call == 'MPI_Isend'").set_index("site")
    assert sites.calls[site("mpi_callbacks.c", "send")] == messages
    if deed == "finalize":
        assert (job.totals()[0]["issued_write"], job.totals()[0]["completed_write"]) == (5, 5)


def test_a_call_that_cannot_be_told_from_the_librarys_makes_the_counts_lower_bounds(mpi, out):
    job = watch(mpi, out, "jump")
    assert [(bound.counter, bound.fidelity) for bound in job.run.messages().bounds] == [(None, "lower bound")]
    assert "counts are lower bounds Sends 1 issued" in summary_of(mpi, job)


@pytest.mark.long_variants
def test_a_freed_receive_counts_its_buffer_as_an_upper_bound(mpi, out):
    job = watch(mpi, out, "freed")
    assert totals_of(job) == [2, 2, 404] * 2
    assert "2 completed, at most 404 B" in summary_of(mpi, job) and "freed" in summary_of(mpi, job)


def test_a_nonblocking_sendrecv_is_exact_or_says_that_it_is_a_bound(mpi, out):
    job = watch(mpi, out, "both")
    bounds = [(bound.counter, bound.fidelity) for bound in job.run.messages().bounds]
    assert (totals_of(job)[-1], bounds) in [(8, []), (404, [("bytes_received", "upper bound")])]
