"""Random programs behave the same bare and watched, and pcntr counts what they counted themselves."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from pcntr.engine.frames import records

PROGRAMS = Path(__file__).parent / "programs"
PES = 3
ROUNDS = int(os.environ.get("MATRIX_ROUNDS", "60"))
SEEDS = [int(seed) for seed in os.environ.get("MATRIX_SEEDS", "1 2").split()]

MESSAGE_COUNTERS = ("issued_send", "bytes_sent", "issued_receive", "completed_receive", "bytes_received")


def avoided(runtime):
    """What the runtime fails at without pcntr. docs/reference/runtimes.md says how."""
    if runtime.build.name in ("openmpi", "aarch64-openmpi"):
        return ["compare-and-swap", "long-get-accumulates"]
    return ["long-requests"] if runtime.name.startswith(("mpich43-ofi", "mvapich-ofi")) else []


def random_program(runtime):
    main, *parts = sorted(PROGRAMS.glob(f"{runtime.api}_random*.c"))
    flags = ["-D_GNU_SOURCE", *runtime.pkg_config("--cflags")]
    return runtime.compile(main, *parts, PROGRAMS / "random.c", *flags)


def printed(job, word):
    """The fields of the lines that start with the word."""
    lines = (line.split() for line in job.stdout.splitlines() if line.startswith(f"{word} "))
    return sorted([int(field) if re.fullmatch(r"-?\d+", field) else field for field in line[1:]] for line in lines)


def assert_transfers(job):
    pairs = job.run.matrix().pairs[["origin", "target", "writes", "reads", "bytes_written", "bytes_read"]]
    expected = printed(job, "transfers")
    assert expected
    assert sorted(pairs.astype(int).to_numpy().tolist()) == expected
    for pe, totals in enumerate(job.totals()):
        writes, reads, written, read = map(sum, zip(*(row[2:] for row in expected if row[0] == pe), strict=True))
        assert (totals["issued_write"], totals["completed_write"], totals["delivered_write"]) == (writes,) * 3
        assert (totals["issued_read"], totals["completed_read"]) == (reads,) * 2
        assert (totals["bytes_written"], totals["bytes_read"]) == (written, read)


def assert_messages(job):
    found = {}
    for row in records(job.run.messages().peers):
        assert row["completed_send"] == row["issued_send"]
        pair = (row["pe"], -1 if row["peer"] is None else row["peer"])
        found.setdefault(pair, Counter()).update({name: row[name] for name in MESSAGE_COUNTERS})
    assert sorted([*pair, *counts.values()] for pair, counts in found.items()) == printed(job, "messages")


def assert_calls(job):
    expected = Counter()
    for _, count, name in printed(job, "calls"):
        expected[name] += count
    sites = job.run.sites()
    found = sites.groupby("call")["calls"].sum().to_dict()
    assert {name: found.get(name) for name in expected} == expected
    ours = sites[sites["call"].isin(list(expected))]
    assert {Path(file).parent for file in ours["file"]} == {PROGRAMS}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program(transport, seed, out):
    """An odd seed runs under `pcntr run` and succeeds. An even one runs under pcntr-exec, records waits, and fails."""
    status = 0 if seed % 2 else 3
    program = [random_program(transport), seed, ROUNDS, status, *avoided(transport)]
    bare = transport.launch(out, PES, *program, check=False)
    assert (bare.returncode, len(printed(bare, "digest"))) == (status, PES), f"it fails without pcntr:\n{bare.stderr}"
    assert not out.exists()

    if status == 0:
        job = transport.watch(out, PES, *program, check=False)
    else:
        shim = transport.prefix / "bin" / "pcntr-exec"
        job = transport.launch(out, PES, shim, *program, env={"PCNTR_WAITS": "1"}, check=False)
    assert job.returncode == status, job.stderr
    assert sorted(job.stdout.splitlines()) == sorted(bare.stdout.splitlines())
    assert job.stderr.count("compared live counters") == PES
    assert job.warnings == []

    assert [path.parent for path in out.rglob("pe-??????.json")] == [out] * PES
    assert (job.run.complete, job.run.warnings) == (True, [])
    assert_transfers(job)
    assert_messages(job)
    assert_calls(job)
    if status != 0:
        assert job.run.waits().unmatched == 0
