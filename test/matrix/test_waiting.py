"""Waits are found after wildcard and cancelled receives, whether or not the library gives statuses for them."""

import pytest

from generated_waits import DELAY, Program, judge, play

CONFUSING = ["wildcards,0,0,1,0,0", "cancelled,0,0,1,1,0", "wildcards,0,0,1,1,0"]


@pytest.mark.parametrize("kind", ["wait_all", "large_send"])
def test_a_late_peer_is_found(open_mpi, kind, out):
    program = Program("mpi", 3, ["3", *CONFUSING, f"{kind},0,0,1,0,300", "barrier,0,0,1,0,0"], kind, 0, 1)
    run = play(open_mpi, program, out)
    verdict = judge(program, run)
    assert verdict.right > max(DELAY / 3, verdict.wrong_pe + verdict.wrong_reason), verdict
    sites = run.sites()
    assert sites.loc[(sites["function"] == "cancelled") & (sites["call"] == "MPI_Irecv"), "bytes"].fillna(0).sum() == 0
