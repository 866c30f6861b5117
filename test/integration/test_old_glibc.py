"""pcntr builds on glibc 2.17, which many clusters still have."""

import re

import pytest

from harness import ROOT, Runtime, succeed

PREFIX = ROOT / "build" / "glibc217" / "prefix"


@pytest.mark.long
@pytest.mark.parametrize(("name", "program"), [("openmpi", "mpi_ring.c"), ("openmpi-shmem", "shmem_ring.c")])
def test_a_build_for_it_needs_nothing_newer_and_counts(name, program, out):
    runtime = Runtime(name)
    if not PREFIX.exists():
        pytest.skip("glibc217 is absent; `scripts/build glibc217` adds it")
    symbols = succeed(["objdump", "-T", *PREFIX.glob("lib/libpcntr*.so")])
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", symbols)) <= 17
    job = runtime.launch(out, 2, PREFIX / "bin" / "pcntr-exec", runtime.compile(program), 7)
    assert job.run.complete and [row["issued_write"] for row in job.totals()] == [7, 7]
