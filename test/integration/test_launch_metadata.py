"""What a run says of its launch and its command line."""

import pytest

import pcntr
from harness import ROOT, execute, first_launch, succeed

MASKED = {
    "--password=hunter2": "--password=***",
    "-DB_PASSWD=hunter2 again": "-DB_PASSWD=***",
    "--apiKey=hunter2": "--apiKey=***",
    "AWS_SECRET_ACCESS_KEY=hunter2": "AWS_SECRET_ACCESS_KEY=***",
    "/token:hunter2": "/token:***",
    "postgres://me:hun/ter2@x@db/table": "postgres://***@db/table",
    "--from=https://hunter2@host/a@b": "--from=https://***@host/a@b",
    "https://host/?id=1&access_token=hunter2&n=2": "https://host/?id=1&access_token=***&n=2",
    '{"user": "me", "password": "hun\\"ter2 x"}': '{"user": "me", "password": ***}',
    "upload --token hunter2 --fast": "upload --token *** --fast",
}
KEPT = ["--keys=1000", "--max-tokens=5", "--bypass=1", "https://host:8080/a", "key", "a@b", "--password=", "é", ""]


def test_secrets_on_the_command_line_are_never_written(one_mpi, out):
    program = one_mpi.compile("mpi_ring.c")
    job = one_mpi.watch(out, 1, program, 1, 0, *MASKED, *KEPT, "--secret", "hunter2", "last")
    assert job.run.metadata(0)["command"][3:] == [*MASKED.values(), *KEPT, "--secret", "***", "last"]
    succeed([one_mpi.prefix / "bin" / "pcntr", "report", out, "-o", out / "report.html"])
    assert [path.name for path in out.iterdir() if b"ter2" in path.read_bytes()] == []


@pytest.mark.parametrize("layout", ["pe", "host"])
@pytest.mark.parametrize("namespace", ["slurm.pmix.4711.0", ""], ids=["PMIx", "PMI-2"])
def test_a_requeued_slurm_job_is_another_run(one_mpi, out, layout, namespace):
    """It has the same job id and step, and other hosts."""
    program = one_mpi.compile("lone_pe.c", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/src", linked=True)
    env = {"PCNTR_OUTPUT": str(out), "PCNTR_LAYOUT": layout, "PMIX_NAMESPACE": namespace}
    env |= {"SLURM_JOB_ID": "4711", "SLURM_STEP_ID": "0"}
    for restarts, host in enumerate(["first", "second"]):
        for pe in range(2):
            restart = {"SLURM_RESTART_COUNT": str(restarts)} if restarts else {}
            assert execute(["unshare", "--map-root-user", "--uts", program, pe, 2, host], env | restart).returncode == 0
    (second,) = out.glob("*/")
    runs = [pcntr.load(first_launch(out)), pcntr.load(second), pcntr.load(out)]
    assert [[run.metadata(pe)["host"] for pe in range(2)] for run in runs] == [["first"] * 2, *[["second"] * 2] * 2]
    assert all(run.complete for run in runs)
