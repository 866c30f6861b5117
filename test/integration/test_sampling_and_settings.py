"""Sampling, phases, settings and the files."""

import json
import re

import pandas as pd
import pytest

import pcntr
from harness import ROOT, succeed

FIRST_COLUMNS = (
    "time_ns,pe,context,layer,issued_write,completed_write,issued_read,completed_read,target,bytes_written,bytes_read"
)


def words(script):
    return script.split()


def samples_of(job, pe=0):
    return pd.read_csv(job.directory / f"pe-{pe:06d}.samples.csv").query("layer == 'call'")


def test_samples_are_plain_csv_written_on_change(one_mpi, script, out):
    steps = words("put 3 sleep 200 put 4 sleep 200 flush sleep 200")
    job = one_mpi.watch(out, 2, script, *steps, options=["--interval", "1ms"])
    samples = samples_of(job)
    assert ",".join(samples.columns).startswith(FIRST_COLUMNS)
    assert samples.time_ns.is_monotonic_increasing and samples.target.isna().all()
    states = list(zip(samples.issued_write, samples.completed_write, strict=True))
    assert {(3, 0), (7, 0)} <= set(states) and states[-1] == (7, 7)
    assert len(states) <= 10 < job.run.metadata(0)["collector"]["wakeups"]
    last = samples.iloc[-1]
    assert last.pending_ns > 0.3e9 and last.overlap_ns > 0.3e9
    assert [last[f"ops_q{quarter}"] for quarter in range(4)] == [0, 0, 7, 0]


def test_the_final_metadata_counts_the_rows_of_every_table(one_mpi, script, out):
    job = one_mpi.watch(out, 2, script, *words("put 3 begin a put 4 flush barrier end"), options=["--waits"])
    found = {path.name.split(".", 1)[1]: {"rows": len(pd.read_csv(path))} for path in out.glob("pe-000001.*.csv")}
    assert job.run.metadata(1)["tables"] == found
    assert {"samples.csv", "peers.csv", "phases.csv", "waits.csv"} <= set(found)


def test_the_safe_list_is_printed_whole(one_mpi):
    printed = succeed([one_mpi.prefix / "bin" / "pcntr-exec", "--safe-list"])
    rows = [line.split("\t") for line in printed.splitlines()]
    assert len(rows) == (ROOT / "src" / "base" / "safe_list.def").read_text().count("\nPCNTR_SAFE(")
    assert all(len(row) == 6 and all(row) for row in rows)
    assert all(re.fullmatch(r"\d+\.\d+", version) for row in rows for version in row[3:5])
    assert ("tool-interface", "Open MPI") in {(row[0], row[2]) for row in rows}


def test_a_burst_between_two_samples_keeps_its_peak(one_mpi, script, out):
    job = one_mpi.watch_between_samples(out, 2, script, *words("put 900 flush put 5 flush"))
    assert [(row.issued_write, row.peak_pending_write) for row in samples_of(job).itertuples()] == [(905, 900)]
    assert job.run.metadata(0)["collector"]["interval_ns"] == 100e9


def test_phases_nest_add_up_and_keep_any_name(one_mpi, script, out):
    odd = '=a,"b"\n<i>\\é'
    steps = [
        "put",
        1,
        "begin",
        odd,
        "put",
        20,
        "begin",
        "in",
        "put",
        300,
        "end",
        "end",
        "begin",
        odd,
        "put",
        4000,
        "end",
    ]
    job = one_mpi.watch_between_samples(out, 2, script, *steps)
    for phase, writes in ((None, 4321), (odd, 4320), (f"{odd}/in", 300)):
        assert [(row["issued_write"], row["target"]) for row in job.totals(phase=phase)] == [(writes, writes)] * 2
    assert list(samples_of(job).issued_write) == [1, 21, 321, 4321, 4321]


def test_pcontrol_pauses_sampling_and_not_counting(one_mpi, script, out):
    steps = words("put 1 control 0 put 20 sleep 100 put 300 sleep 100 control 1 put 4000")
    job = one_mpi.watch(out, 2, script, *steps, options=["--interval", "1ms"])
    issued = list(samples_of(job).issued_write)
    assert issued[:2] == [1, 321] and issued[-1] == 4321
    assert list(pd.read_csv(out / "pe-000000.phases.csv").sampling) == [0, 1]


def test_a_linked_program_collects_from_start_to_stop(mpi, out):
    script = mpi.compile("mpi_script.c", linked=True)
    job = mpi.launch(out, 2, script, *words("put 1 register start put 20 flush remove put 300 stop"))
    assert job.run.complete
    assert [(row["issued_write"], row["target"]) for row in job.totals()] == [(21, 21)] * 2


def test_a_linked_program_that_never_starts_writes_nothing(one_mpi, script, out):
    one_mpi.launch(out, 2, script, "put", 1)
    assert not out.exists()


def test_pcntr_exec_after_the_launcher(mpi, out):
    job = mpi.launch(out, 2, mpi.prefix / "bin" / "pcntr-exec", mpi.compile("mpi_ring.c"), 7)
    assert [row["issued_write"] for row in job.totals()] == [7, 7]


def test_the_exit_status_is_the_jobs(mpi, out):
    job = mpi.watch(out, 2, mpi.compile("mpi_ring.c"), 7, 5, check=False)
    assert job.returncode == 5
    assert job.run.complete


def test_heartbeats_while_nothing_moves(one_mpi, script, out):
    job = one_mpi.watch(out, 1, script, *words("put 1 flush sleep 2600 signal"))
    calls = pd.read_csv(job.directory / "pe-000000.calls.csv")
    idle = (calls.time_ns - calls.moved_ns) / 1e9
    beats = [int(seconds) for seconds in idle if seconds >= 1]
    # There is at most one for each second, and then the provisional row.
    assert beats[:-1] == sorted(set(beats[:-1])) and max(beats) >= 2
    assert 2 <= len(beats) <= len(calls) <= 2 + max(beats)


def test_wrong_settings_get_one_warning_each_and_the_default(one_mpi, script, out):
    wrong = {
        "PCNTR_INTERVAL": "fast",
        "PCNTR_MAX_OUTPUT": "-1",
        "PCNTR_PES": "3-1",
        "PCNTR_ENABLE": "maybe",
        "PCNTR_BUFFER": "0",
        "PCNTR_COLLECTOR_CPU": "1000",
        "PCNTR_FABRIC": "on\nand on",
    }
    job = one_mpi.watch(out, 3, script, "put", 5, env={**wrong, "PCNTR_INTERVALL": "1ms", "PCNTR_MY_OWN_FLAG": "1"})
    assert len(job.warnings) == len(wrong) + 1
    for name in wrong:
        assert sum(f'{name}="' in warning and "it takes" in warning for warning in job.warnings) == 1
    assert any("did you mean PCNTR_INTERVAL?" in warning for warning in job.warnings)
    assert [row["issued_write"] for row in job.totals()] == [5] * 3
    metadata = job.run.metadata(2)
    assert metadata["settings"]["PCNTR_INTERVAL"] == "auto"
    assert {warning["id"] for warning in metadata["warnings"]} == {*wrong, "PCNTR_INTERVALL"}


def test_disabled_it_only_forwards(mpi, out):
    job = mpi.watch(out, 2, mpi.compile("mpi_ring.c"), 7, env={"PCNTR_ENABLE": "0"})
    assert job.stdout == "ring done\n" and not out.exists()


def test_only_the_chosen_pes_keep_a_time_series(one_mpi, script, out):
    env = {"PCNTR_PES": "0,2-5", "PCNTR_BUFFER": "1"}
    steps = words("put 9 sleep 100 flush sleep 100 put 1")
    job = one_mpi.watch(out, 3, script, *steps, options=["--interval", "1ms"], env=env)
    assert [len(samples_of(job, pe)) > 1 for pe in range(3)] == [True, False, True]
    assert [(row["issued_write"], row["peak_pending_write"]) for row in job.totals()] == [(10, 9)] * 3


def test_the_help_and_the_manual_list_every_setting(one_mpi, script, out):
    job = one_mpi.watch(out, 2, script, env={"PCNTR_HELP": "1"})
    manual = (ROOT / "docs/reference/settings.md").read_text()
    for name in job.run.metadata(0)["settings"]:
        assert job.stderr.count(f"{name}=") == 1
        assert f"`{name}`" in manual


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "test" / "runs").glob("format-*/*/")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_a_stored_run_of_each_format_still_opens_whole(one_mpi, stored):
    """Each was summarized by the release that wrote it."""
    then = json.loads(stored.with_suffix(".json").read_text())
    now = json.loads(succeed([one_mpi.prefix / "bin" / "pcntr", "summary", "--json", "--no-cache", stored]))
    assert pcntr.load(stored, cache=False).complete == (stored.name != "killed")
    assert {(wait["pattern"], wait["pe"]) for wait in now["waits"] or []} >= {
        (wait["pattern"], wait["pe"]) for wait in then["waits"] or []
    }
    for key in ("pes", "complete", "schedule"):
        assert now[key] == then[key]
    assert [{key: new[key] for key in old} for old, new in zip(then["totals"], now["totals"], strict=True)] == then[
        "totals"
    ]
