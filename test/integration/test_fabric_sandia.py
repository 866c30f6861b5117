"""The fabric layer on Sandia OpenSHMEM, against known traffic and against its own getters."""

import pytest

from fabric_jobs import all_complete, assert_totals, provenance, sandia, tapped

N = 10
COUNTS = ("issued_write", "completed_write", "issued_read", "completed_read")


def run_known(out, rounds, level, **options):
    runtime = sandia()
    program = runtime.compile("fabric_shmem.c", "-pthread", "-DWITH_GETTERS", name="fabric_shmem_getters")
    return tapped(runtime, out, program, "known", rounds, level, **options)


def own_counts(job, context):
    """What Sandia's getters gave on each PE: COUNTS, then the target counter."""
    lines = sorted(line.split() for line in job.stdout.splitlines())
    return [[int(word) for word in words[2:]] for words in lines if words[1] == context]


def tap_counts(job, context):
    return [[row[name] for name in COUNTS] for row in job.totals("fabric", context=context)]


def traffic(rounds):
    return all_complete(4 * rounds, 2 * rounds, 9232 * rounds, 72 * rounds)


@pytest.mark.parametrize("level", range(4))
def test_each_context_has_its_own_traffic(level, out):
    job = run_known(out / "busy", N, level)
    assert job.warnings == []
    assert provenance(job, "completed_write") == {"source": "event counters, read at each sample", "fidelity": "exact"}
    for context, rounds in (("ctx:1", 2 * N), ("ctx:2", 3 * N)):
        assert_totals(job, [traffic(rounds)] * 2, context=context)
        assert tap_counts(job, context) == [counts[:4] for counts in own_counts(job, context)]

    # The default context and the target also have the barriers, which a run with no rounds shows alone.
    idle = run_known(out / "idle", 0, level)
    for row, base in zip(*(of.totals("fabric", context="default") for of in (job, idle)), strict=True):
        assert all(row[name] - base[name] == value for name, value in traffic(N).items() if value is not None)
    for row, base in zip(job.totals("fabric"), idle.totals("fabric"), strict=True):
        assert row["target"] - base["target"] == 5 * 6 * N


@pytest.mark.parametrize(("env", "counted_twice"), [({}, N), ({"SHMEM_BOUNCE_SIZE": "0"}, 0)])
def test_sandia_agrees_but_for_its_bounce_buffers(env, counted_twice, out):
    job, idle = (run_known(out / str(rounds), rounds, 0, env=env) for rounds in (N, 0))
    for pe in range(2):
        ours = [a - b for a, b in zip(tap_counts(job, "default")[pe], tap_counts(idle, "default")[pe], strict=True)]
        ours.append(job.totals("fabric")[pe]["target"] - idle.totals("fabric")[pe]["target"])
        own = [a - b for a, b in zip(own_counts(job, "default")[pe], own_counts(idle, "default")[pe], strict=True)]
        assert own[:4] == [ours[0] + counted_twice, ours[1] + counted_twice, *ours[2:4]]
        # The other PE may be in finalize's barrier already, in either run.
        assert abs(own[4] - ours[4]) <= 1


def test_passive_follows_sandias_own_waits(out):
    job = run_known(out, N, 0, mode="passive")
    assert_totals(job, [traffic(2 * N)] * 2, context="ctx:1")
    assert provenance(job, "target")["fidelity"] == "as last seen"
