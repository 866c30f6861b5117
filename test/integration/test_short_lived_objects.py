"""A job that keeps making and freeing communicators, windows and contexts loses no count, and pcntr stays small."""

import pandas as pd
import pytest

from harness import ROOT

MEGABYTE_KB = 1024

# So many that the least leak in each, a block of 64 bytes, would be megabytes.
ROUNDS = 40_000


def figures(job):
    return {name: int(kilobytes) for name, kilobytes in map(str.split, job.stdout.splitlines())}


@pytest.mark.long_variants
@pytest.mark.parametrize("layout", ["pe", "host"])
def test_communicators_windows_and_phases(mpi, out, layout):
    churn = mpi.compile(ROOT / "bench" / "overhead" / "churn.c")
    bare = figures(mpi.launch(out, 1, churn, ROUNDS))
    job = mpi.watch(out, 1, churn, ROUNDS, env={"PCNTR_LAYOUT": layout})
    assert [(row["issued_write"], row["completed_write"]) for row in job.totals()] == [(ROUNDS, ROUNDS)]
    assert job.run.messages().totals.iloc[0, 1:].tolist() == [ROUNDS, ROUNDS, 8 * ROUNDS] * 2
    operations = job.run.phase_totals().set_index("phase").operations
    assert [operations[f"step {phase}"] for phase in range(8)] == [ROUNDS // 8] * 8
    metadata = job.run.metadata(0)
    assert metadata["finished"]
    names = [context["name"] for context in metadata["contexts"] if context["removed_ns"]]
    assert names == [f"win:{number}" for number in range(1, ROUNDS - metadata["contexts_folded"] + 1)]
    assert len(names) > 6000
    # In the host layout, a write that is under way holds the metadata whole.
    if layout == "pe":
        assert figures(job)["private"] - bare["private"] < 4 * MEGABYTE_KB


def test_contexts(shmem, out):
    program = shmem.compile("shmem_contexts.c", "-pthread")
    short = shmem.watch(out.with_name("short"), 1, program, "churn", 10)
    job = shmem.watch(out, 1, program, "churn", ROUNDS)
    assert [(row["issued_write"], row["completed_write"]) for row in job.totals()] == [(ROUNDS, ROUNDS)]
    metadata = job.run.metadata(0)
    peers = pd.read_csv(out / "pe-000000.peers.csv").groupby("context").writes.sum()
    assert peers.pop("ctx:0") == metadata["contexts_folded"]
    assert peers.tolist() == [1] * (ROUNDS - metadata["contexts_folded"])
    assert metadata["gained_bytes"] - short.run.metadata(0)["gained_bytes"] < 4 * MEGABYTE_KB * 1024
