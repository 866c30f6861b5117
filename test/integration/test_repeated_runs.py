"""Real jobs that are given the same directory, as in the loop of edit, run and look."""

import json
import shlex
import shutil

import pytest

import pcntr
from harness import execute, first_launch, succeed


def writes(path):
    return pcntr.load(path).totals(layer="call")["issued_write"].tolist()


@pytest.mark.long_variants
@pytest.mark.parametrize("layout", ["pe", "host"])
def test_the_second_run_is_shown_and_the_first_stays_whole(one_mpi, script, out, layout):
    one_mpi.watch(out, 2, script, "put", 10, options=["--layout", layout])
    before = {path: path.read_bytes() for path in out.iterdir()}
    one_mpi.watch(out, 3, script, "put", 20, options=["--layout", layout])
    command, first, (second,) = one_mpi.prefix / "bin" / "pcntr", first_launch(out), out.glob("*/")
    text = succeed([command, "summary", out])
    assert f"Note: showing the newest launch, run/{second.name}; also here: run/{first.name}\n" in text
    assert "60 one-sided operations" in text
    runs = json.loads(succeed([command, "compare", first, out, "--json"]))["runs"]
    assert [(run["metrics"]["operations"], run["complete"]) for run in runs] == [(20, True), (60, True)]
    assert {path: path.read_bytes() for path in before} == before

    copy = shutil.copytree(out, out.with_name("copy"), copy_function=shutil.copyfile)
    assert (writes(copy), writes(first_launch(copy))) == ([20] * 3, [10] * 2)


def test_a_run_that_failed_is_the_newest_too(one_mpi, script, out):
    one_mpi.watch(out, 2, script, "put", 10)
    job = one_mpi.watch(out, 2, script, "put", 20, "sleep", 1000, "kill", 9, check=False)
    assert (job.run.complete, job.run.exit_status) == (False, job.returncode) and job.returncode
    assert (pcntr.load(first_launch(out)).complete, pcntr.load(first_launch(out)).exit_status) == (True, 0)


def test_the_last_step_of_a_script_is_shown(one_mpi, script, out):
    steps = [shlex.join(map(str, [*one_mpi.launcher(2), script, "put", puts])) for puts in (10, 20, 30)]
    succeed([one_mpi.prefix / "bin" / "pcntr", "run", "-o", out, "--", "sh", "-c", " && ".join(steps)])
    assert (writes(out), writes(first_launch(out))) == ([30] * 2, [10] * 2)


def test_a_compressed_run_opens_after_the_command_that_pcntr_gives(one_mpi, script, out):
    one_mpi.watch(out, 2, script, "put", 10)
    succeed(["gzip", "-r", out])
    refusal = execute([one_mpi.prefix / "bin" / "pcntr", "summary", out])
    succeed(shlex.split(refusal.stderr.rpartition(": ")[2]))
    assert (refusal.returncode, writes(out)) == (1, [10] * 2)
