"""Calls that fail: the program sees what it sees bare, and only what happened is counted."""

import pytest

from pcntr.analyses.messages import COUNTERS

GOOD_RECEIVES = 32 * 4
MESSAGE = 12
BUFFER = 32


def bare_and_watched(mpi, out, case, **options):
    program = mpi.compile("mpi_errors.c")
    bare = mpi.launch(out, 2, program, case, check=False)
    return bare, mpi.watch(out, 2, program, case, check=False, **options)


def waitall_has_no_statuses(job):
    """Open MPI 5's passes over errors then, so pcntr supplies none, and its receives count as they were posted."""
    return job.run.metadata(0)["runtimes"][0]["name"].startswith("Open MPI v5")


def own_lines(job):
    """After an abort, MPICH's launcher adds a banner to the output at random."""
    return [line for line in job.stdout.splitlines() if line.startswith("form ") or line.endswith("errors handled")]


def counts(job):
    return job.run.messages().totals[list(COUNTERS)].to_numpy().tolist()


@pytest.mark.parametrize("options", [[], ["--waits"]], ids=["plain", "waits"])
def test_a_refused_call_counts_nothing(mpi, out, options):
    bare, job = bare_and_watched(mpi, out, "refused", options=options)
    assert (job.returncode, job.stdout) == (0, bare.stdout)
    assert "8 errors handled" in job.stdout
    one, two = [1, 1, MESSAGE], [2, 2, 2 * MESSAGE]
    assert counts(job) == [two + one, one + two]
    assert job.run.waits().unmatched == (0 if options else None)


def test_a_truncated_receive_leaves_the_good_ones_their_counts(mpi, out):
    bare, job = bare_and_watched(mpi, out, "truncated")
    assert (job.returncode, job.stdout.splitlines()) == (0, bare.stdout.splitlines())
    assert len(job.stdout.splitlines()) == 32 * 5
    received = job.run.messages().peers.query("pe == 1").set_index("communicator")[list(COUNTERS[3:])]
    unfilled = 2 * 4 * (BUFFER - MESSAGE) if waitall_has_no_statuses(job) else 0
    assert received.loc["world"].tolist() == [GOOD_RECEIVES, GOOD_RECEIVES, GOOD_RECEIVES * MESSAGE + unfilled]
    assert received["issued_receive"].tolist() == received["completed_receive"].tolist()


def test_an_error_that_ends_the_bare_job_ends_the_watched_one(mpi, out):
    bare, job = bare_and_watched(mpi, out, "fatal")
    assert (job.returncode == 0, own_lines(job)) == (bare.returncode == 0, own_lines(bare))
    assert job.returncode != 0 or waitall_has_no_statuses(job)


@pytest.mark.parametrize("way", ["throw", "jump"])
def test_counting_goes_on_after_a_handler_that_does_not_return(mpi, out, way):
    job = mpi.watch(out, 2, mpi.compile("mpi_throws.cpp", "-lstdc++"), way)
    assert job.run.complete
    assert [(row["issued_write"], row["completed_write"]) for row in job.totals()] == [(100, 100)] * 2
    received = BUFFER if waitall_has_no_statuses(job) else MESSAGE
    assert counts(job) == [[101, 101, 8 + 100 * MESSAGE, 101, 101, 100 * received]] * 2
