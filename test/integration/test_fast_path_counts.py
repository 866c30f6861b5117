"""Flushes, epochs, messages, polls and collectives count the same at a busy site, where they take the fast paths."""

import pytest

from pcntr.analyses.messages import COUNTERS
from pcntr.analyses.waits.records import WAITS
from pcntr.format.schema import STEPS


@pytest.mark.parametrize("options", [[], ["--waits"]], ids=["plain", "waits"])
def test_busy_flushes_complete_what_the_model_says(mpi, out, options):
    program = mpi.compile("mpi_busy_flushes.c", "-pthread", linked=True)
    job = mpi.watch(out, 2, program, 5, options=options)
    assert job.warnings == []
    sites = job.run.sites()
    made = sites.loc[sites["kind"].isin(["complete", "read", "write"]), "calls"].sum()
    assert 200 * 300 <= made < 200 * 301


@pytest.mark.parametrize("words", [[3], [4, "multiple"]], ids=["single", "multiple"])
def test_busy_epochs_complete_and_take_their_steps(mpi, tmp_path, words):
    def steps(name, options):
        job = mpi.watch(tmp_path / name, 1, mpi.compile("mpi_busy_epochs.c", linked=True), *words, options=options)
        assert job.warnings == []
        return job.run.files(0).frame(STEPS).groupby("key")["steps"].sum().to_dict()

    fast = steps("fast", [])
    # Two steps in each epoch, and two more for an exclusive lock.
    assert sum(fast.values()) > 2 * 12_000
    assert fast == steps("slow", ["--waits"])


def test_busy_quiets_complete_what_the_model_says(shmem, out):
    [totals] = shmem.watch(out, 1, shmem.compile("shmem_busy_quiets.c", linked=True)).totals()
    assert totals["peak_pending_read"] == 1001


def play(mpi, directory, *words, slowly=False):
    """With --waits every message takes the slow path."""
    job = mpi.watch(directory, 2, mpi.compile("mpi_busy_messages.c"), *words, options=["--waits"] if slowly else [])
    assert job.warnings == []
    peers = job.run.messages().peers.groupby(["pe", "peer"])[list(COUNTERS)].sum()
    sites = [site for pe in range(2) for site in job.run.files(pe).sites.sites if site.kind == "message"]
    payloads = sorted((site.key.call, site.calls, site.all_bytes, sorted(site.sizes.items())) for site in sites)
    return job, {key: list(row) for key, row in peers.iterrows()}, payloads


def test_busy_messages_are_counted_exactly(mpi, tmp_path):
    job, peers, payloads = play(mpi, tmp_path / "short", "mixed")
    rows = [[int(word) for word in line.split()] for line in job.stdout.splitlines()]
    assert len(rows) == len(peers) == 4
    for pe, peer, sends, sent, receives, received in rows:
        assert peers[pe, peer][:5] == [sends, sends, sent, receives, receives]
        # Open MPI 5's MPI_Waitall gets no statuses from pcntr, so there a receive counts what was posted.
        assert peers[pe, peer][5] == received or job.run.metadata(0)["runtimes"][0]["name"].startswith("Open MPI v5")
    assert (peers, payloads) == play(mpi, tmp_path / "general", "mixed", slowly=True)[1:]
    assert (peers, payloads) == play(mpi, tmp_path / "past", "mixed", "past")[1:]


@pytest.mark.parametrize("words", [[7], [8, "multiple"]], ids=["single", "multiple"])
def test_busy_sites_follow_their_changing_arguments(mpi, out, words):
    job = mpi.watch(out, 2, mpi.compile("mpi_busy_rounds.c"), *words)
    assert job.warnings == []
    rows = {(pe, peer): rest for pe, peer, *rest in (map(int, line.split()) for line in job.stdout.splitlines())}
    peers = job.run.messages().peers.groupby(["pe", "peer"], dropna=False)[list(COUNTERS)].sum()
    for pe in range(2):
        for peer in range(2):
            sends, sent, receives, received = rows[pe, peer]
            counts = peers.loc[pe, peer]
            assert list(counts[["issued_send", "completed_send", "bytes_sent"]]) == [sends, sends, sent]
            assert list(counts[["completed_receive", "bytes_received"]]) == [receives, received]
        # One from any source has no peer until it has completed.
        assert peers.loc[pe]["issued_receive"].sum() == rows[pe, 0][2] + rows[pe, 1][2]
        sites = job.run.files(pe).sites.sites
        for call, expected in zip(("MPI_Put", "MPI_Bcast"), rows[pe, -1], strict=True):
            assert sum(site.all_bytes for site in sites if site.key.call == call) == expected


def test_busy_messages_fail_as_without_pcntr(mpi, tmp_path):
    job, peers, payloads = play(mpi, tmp_path / "short", "failing")
    assert "class" in job.stdout
    assert job.stdout == mpi.launch(tmp_path, 2, mpi.compile("mpi_busy_messages.c"), "failing").stdout
    assert peers[0, 0][:5] == [12_000, 12_000, 5 * 12_000, 12_000, 12_000]
    assert peers[0, 1][:5] == [59, 59, 0, 59, 59]
    assert (peers, payloads) == play(mpi, tmp_path / "general", "failing", slowly=True)[1:]


def test_empty_flushes_do_not_fill_the_wait_records(mpi, out):
    program = mpi.compile("mpi_epochs.c", "-pthread", linked=True)
    job = mpi.watch(out, 1, program, "empty", options=["--waits"], env={"PCNTR_MAX_WAITS": "10000"})
    assert job.warnings == []
    assert job.run.sites().query("call == 'MPI_Win_flush_all'")["calls"].sum() == 2_000_000
    rows = job.run.files(0).frame(WAITS)
    # The first under the lock and the two that follow a put. Any other lost its core, and so was long.
    assert 3 <= (rows["event"] == "flush").sum() <= 3 + (rows.query("event == 'flush'")["ns"] >= 50_000).sum()
    assert (rows["event"] == "lock_transfers").sum() == 2
    # Each pause ends at the flush after it, though that one would have gone untimed.
    pauses = rows.query("event == 'outside' and ns >= 400_000_000")
    assert len(pauses) >= 2
