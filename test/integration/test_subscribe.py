"""pcntr_subscribe."""

from harness import ROOT


def test_a_subscriber_hears_its_own_window_and_communicator(mpi, out):
    job = mpi.launch(out, 2, mpi.compile("mpi_events.c", linked=True))
    assert job.stdout.splitlines() == [
        "MPI_Win_fence begins fence -1 0",
        "MPI_Win_fence ends fence -1 0",
        "MPI_Win_post begins exposure -1 0",
        "MPI_Win_start begins access -1 0",
        "MPI_Win_complete ends access -1 0",
        "MPI_Win_wait ends exposure -1 0",
        "MPI_Win_lock begins lock 1 0",
        "MPI_Win_unlock ends lock 1 0",
        "MPI_Irecv begins receive 1 12",
        "MPI_Send begins send 1 12",
        "MPI_Send ends send 1 12",
        "MPI_Wait ends receive 1 12",
    ]


def test_the_throttle_example_flushes_only_when_much_is_pending(one_mpi, out):
    job = one_mpi.launch(out, 2, one_mpi.compile(ROOT / "examples" / "throttle.c", linked=True))
    puts = [int(line.split()[1].removeprefix("puts=")) for line in sorted(job.stdout.splitlines())]
    assert [row["issued_write"] for row in job.totals()] == puts
    assert all(1000 < row["peak_pending_write"] < row["issued_write"] for row in job.totals())
