"""Two-sided counters and queue depths on real jobs."""

import pytest

from harness import Runtime
from pcntr.analyses.messages import COUNTERS
from pcntr.engine.frames import records

# How many messages of 12 bytes each PE sends to its right, and receives from its left.
FORMS = {"blocking": 3, "waits": 44, "tests": 4, "persistent": 5, "matched": 2, "wildcard": 2, "both_at_once": 1}


def watch(runtime, out, pes, *words, **options):
    job = runtime.watch(out, pes, runtime.compile("mpi_messages.c", "-pthread", linked=True), *words, **options)
    assert job.warnings == []
    return job.run


def by_peer(messages, pe):
    return {row["peer"]: [row[name] for name in COUNTERS] for row in records(messages.peers) if row["pe"] == pe}


@pytest.mark.long_variants
@pytest.mark.parametrize("options", [[], ["--waits"]], ids=["plain", "waits"])
def test_every_form_is_counted_per_peer(mpi, out, options):
    run = watch(mpi, out, 3, "forms", options=options)
    for pe in range(3):
        left, right = (pe - 1) % 3, (pe + 1) % 3
        for form, count in FORMS.items():
            moved = [count, count, 12 * count]
            expected = {right: [*moved, 0, 0, 0], left: [0, 0, 0, *moved]}
            if form == "wildcard":
                expected |= {None: [0, 0, 0, count, 0, 0], left: [0, 0, 0, 0, count, 12 * count]}
            assert by_peer(run.messages(phase=form), pe) == expected, form
        assert by_peer(run.messages(phase="nothing"), pe) == {}
        assert by_peer(run.messages(phase="cancelled"), pe) == {left: [0, 0, 0, 1, 1, 0]}
    assert run.messages().totals["bytes_received"].tolist() == [12 * sum(FORMS.values())] * 3
    assert run.totals("call")[["issued_write", "issued_read", "bytes_written", "bytes_read"]].to_numpy().sum() == 0
    assert run.waits().unmatched == (0 if options else None)
    assert "unexpected-queue" not in [finding.id for finding in run.findings()]


def test_communicators_are_told_apart_and_the_later_ones_added_up(mpi, out):
    run = watch(mpi, out, 2, "communicators", 600, options=["--waits"])
    communicators = run.messages().communicators.set_index("communicator")
    carrying = communicators[communicators["bytes_sent"] > 0]
    assert sorted(carrying["bytes_sent"]) == [4, 8, 12, 16, 20, 24]
    assert carrying["bytes_received"].tolist() == carrying["bytes_sent"].tolist()
    reversed_split = run.messages().peers.query("bytes_received == 12")
    assert (reversed_split["pe"].tolist(), reversed_split["peer"].tolist()) == ([0], [1])
    assert communicators["completed_send"].sum() == 6 + 2 * 600
    assert len(run.metadata(0)["communicators"]) == 512
    assert communicators["completed_send"]["other"] >= 2 * (600 - 512)
    assert run.waits().unmatched == 0


def test_messages_after_a_long_pause_count_in_their_own_phase(one_mpi, out):
    run = watch(one_mpi, out, 2, "idle")
    assert run.messages(phase="blocking").totals[list(COUNTERS)].to_numpy().tolist() == [[9, 9, 108] * 2] * 2
    assert run.messages(phase="rest").totals.empty


def test_threads_lose_no_message(mpi, out):
    totals = watch(mpi, out, 2, "threads").messages().totals
    assert totals[list(COUNTERS)].to_numpy().tolist() == [[600, 600, 2400] * 2] * 2


def test_a_growing_unexpected_queue_is_found(out):
    run = watch(Runtime("openmpi"), out, 2, "flood", 3000)
    messages = run.messages()
    assert messages.queues_reason is None
    assert messages.queue_peaks["unexpected"][0] == 3000
    depths = messages.queues.query("pe == 0")["unexpected"].tolist()
    rising = depths[: depths.index(3000)]
    assert len(rising) >= 3
    assert rising == sorted(rising)
    [finding] = [finding for finding in run.findings() if finding.id == "unexpected-queue"]
    assert (finding.pes, finding.call, finding.evidence["peak_unexpected"]) == ((0,), "MPI_Recv", 3000)


def test_queues_are_unknown_where_the_tool_interface_is_not_safe(out):
    messages = watch(Runtime("mpich"), out, 2, "flood", 100).messages()
    assert "safe list" in messages.queues_reason
    assert messages.queue_peaks.empty
    assert messages.totals["completed_receive"].tolist() == [110, 10]
