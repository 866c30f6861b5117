"""The totals survive kills, and file systems that are slow, full or a cluster's."""

import shlex
import stat

import pandas as pd
import pytest
from shared_disk import on_disk, once_written

import pcntr
from harness import execute, succeed

pytestmark = pytest.mark.long_variants

LAST_SECOND = ["sleep", 1000]
TIMED_OUT = 124
LAYOUTS = pytest.mark.parametrize("layout", ["pe", "host"])


def counts_of(run):
    """The puts, sends and receives of each PE."""
    messages = run.messages().totals.sort_values("pe")
    puts = run.totals(layer="call").sort_values("pe").issued_write
    return list(zip(puts, messages.issued_send, messages.completed_receive, strict=True))


@LAYOUTS
@pytest.mark.parametrize("unsampled", ["paused", "outside PCNTR_PES", "over budget"])
def test_a_killed_job_keeps_its_message_totals(one_mpi, script, out, layout, unsampled):
    env = {"PCNTR_LAYOUT": layout}
    env |= {"outside PCNTR_PES": {"PCNTR_PES": "none"}, "over budget": {"PCNTR_MAX_OUTPUT": "64kB"}}.get(unsampled, {})
    late = [*["control", 0] * (unsampled == "paused"), "send", 910, "put", 910, "flush"]
    job = one_mpi.watch(
        out,
        2,
        script,
        "trickle",
        100,
        *late,
        *once_written(out, "win:1,call,1010,1010"),
        *LAST_SECOND,
        "kill",
        9,
        env=env,
        check=False,
    )
    assert job.returncode != TIMED_OUT and not job.run.complete and counts_of(job.run) == [(1010, 1010, 1010)] * 2
    assert job.run.matrix(two_sided=True).pairs.operations.tolist() == [1010, 1010]


@LAYOUTS
def test_the_messages_of_very_many_peers_are_added_up(one_mpi, script, out, layout):
    steps = [
        "control",
        0,
        "copies",
        300,
        "put",
        1,
        *once_written(out, "comm:0,,300,300,2400,300,300", "win:1,call,1,"),
        "kill",
        9,
    ]
    run = one_mpi.watch(out, 2, script, *steps, options=["--layout", layout], check=False).run
    assert counts_of(run) == [(1, 300, 300)] * 2
    assert any("the totals have them and the matrix does not" in warning for warning in run.warnings)


def test_sampling_goes_on_while_a_write_is_held_up(one_mpi, script, out, tmp_path):
    hold = tmp_path / "hold"
    hold.touch()
    # The first write asks nothing of the run's id, and the second begins within 0.82 s.
    steps = ["sleep", 900, *["put", 1, "sleep", 20] * 50, "shell", shlex.join(["rm", str(hold)])]
    job = one_mpi.launch(
        out, 1, *on_disk(one_mpi, "slow"), script, *steps, env={"HOLD": str(hold), "PCNTR_INTERVAL": "1ms"}
    )
    seen = set(pd.read_csv(out / "pe-000000.samples.csv").query("layer == 'call'").issued_write)
    assert job.warnings == [] and job.run.complete and len(seen) > 25


def test_a_boundary_that_a_held_up_write_costs_counts_once_and_blames_the_file_system(one_mpi, script, out, tmp_path):
    hold, phases = tmp_path / "hold", 100_000
    hold.touch()
    steps = ["phases", phases, "shell", shlex.join(["rm", str(hold)])]
    env = {"HOLD": str(hold), "PCNTR_MAX_OUTPUT": "10GB"}
    job = one_mpi.launch(out, 1, *on_disk(one_mpi, "slow"), script, *steps, env=env)
    collector = job.run.overhead().table.iloc[0]
    lost = 2 * phases - len(pd.read_csv(out / "pe-000000.phases.csv"))
    # A wake-up may lose its sample too, and the start and the end of each gap can have a row more or less.
    assert lost > 0 and collector.dropped_samples == pytest.approx(lost, abs=collector.wakeups + 10)
    assert "takes rows more slowly" in job.stderr and "PCNTR_MAX_OUTPUT" not in job.stderr
    assert job.run.totals(layer="call").issued_write.tolist() == [phases]


@LAYOUTS
@pytest.mark.parametrize("full", ["from the start", "in mid-run"])
def test_the_totals_recover_after_a_full_disk(one_mpi, script, out, tmp_path, layout, full):
    disk = tmp_path / "disk"
    disk.mkdir()
    filler, run = shlex.quote(str(disk / "filler")), disk / "run"
    fill = f"cat /dev/zero > {filler} 2> /dev/null || true"
    before = ["put", 1, "send", 1, *once_written(run, "win:1,call,1"), "shell", fill, "barrier"]
    # The second window has its last row while the disk is full.
    during = ["trickle", 300, "window", 500, "sleep", 1000, "barrier", "shell", f"rm {filler}"]
    steps = [*(before if full == "in mid-run" else ["put", 1, "send", 1]), *during, "barrier"]
    job = shlex.join(one_mpi.command(run, 2, script, *steps, options=["--interval", "1ms", "--layout", layout]))
    commands = [f"mount -t tmpfs -o size=2m none {shlex.quote(str(disk))}", *[fill] * (full == "from the start"), job]
    commands.append(shlex.join(["cp", "-r", str(run), str(out)]))
    result = execute(["unshare", "--map-root-user", "--mount", "sh", "-ec", "; ".join(commands)])
    assert result.returncode == 0 and "No space left" in result.stderr, result.stderr
    run = pcntr.load(out)
    assert counts_of(run) == [(801, 301, 301)] * 2
    assert any("No space left" in warning for warning in run.warnings)
    assert not any("too low" in warning for warning in run.warnings)


def test_the_host_layout_on_beegfs(one_mpi, script, out):
    env = {"PCNTR_LAYOUT": "host", "PCNTR_BUFFER": "10", "PCNTR_INTERVAL": "1ms"}
    job = one_mpi.launch(out, 4, *on_disk(one_mpi, "beegfs"), script, "trickle", 100, env=env)
    assert job.run.complete and job.run.warnings == [] and counts_of(job.run) == [(100, 100, 100)] * 4


def test_the_host_layout_takes_one_stripe_for_each_file_on_lustre(one_mpi, script, out):
    one_mpi.launch(out, 2, *on_disk(one_mpi, "lustre"), script, "put", 1, env={"PCNTR_LAYOUT": "host"})
    assert len(list(out.iterdir())) == 12
    assert [path.name for path in out.iterdir() if path.stat().st_mode & stat.S_IXUSR] == []


def test_a_relative_directory_counts_from_where_the_program_starts(one_mpi, script, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    command = [*one_mpi.launcher(2), one_mpi.prefix / "bin" / "pcntr-exec", script, "chdir", "elsewhere", "put", 3]
    succeed(command, {"PCNTR_OUTPUT": "run"}, cwd=tmp_path)
    assert list(pcntr.load(tmp_path / "run").totals(layer="call").issued_write) == [3, 3]
    assert list((tmp_path / "elsewhere").iterdir()) == []
