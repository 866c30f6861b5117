"""`pcntr summary`: its screen, `--verbose` and the JSON."""

import html
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from handmade import MS
from test_account import late_at_barrier

import pcntr
from generate_run import generate
from pcntr.analyses.findings import Finding
from pcntr.present.closeups import Seen, Typical
from pcntr.present.results import results_of
from pcntr.present.text.summary import summary_lines
from pcntr.report import report
from pcntr.summary import summarize

STORED = sorted(path for path in (Path(__file__).parents[2] / "test/runs").glob("format-*/*") if path.is_dir())
LABELS = ("Pending", "Overlap", "Schedule", "Imbalance")


def lines_of(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


@pytest.fixture
def run(tmp_path):
    return generate(tmp_path / "run", 4, samples=20, pattern="incast", rounds=10)


def test_json_has_the_public_keys(cli, run):
    summary = json.loads(cli("summary", run, "--json").stdout)
    assert [summary[key] for key in ("format", "pes", "complete", "warnings", "schedule")] == [1, 4, True, [], "incast"]
    assert summary["waits"] is None
    assert isinstance(summary["findings"], list)
    assert summary["totals"][3] == {
        **{"pe": 3, "layer": "call", "target": 80, "bytes_written": 163840, "bytes_read": 320, "errors": None},
        **dict.fromkeys(("issued_write", "completed_write", "delivered_write", "issued_read", "completed_read"), 40),
        **{"peak_pending_write": 4, "peak_pending_read": 1},
    }


@pytest.mark.long_variants
@pytest.mark.parametrize(
    ("options", "writes", "reads", "schedule"),
    [
        (["--phase", "setup"], 0, 0, None),
        (["--phase", "solve", "--context", "default"], 40, 40, "incast"),
        (["--to", "40ms"], 0, 0, None),
        (["--from", "0.04", "--to", "1m"], 40, 40, "incast"),
        (["--from", "1h"], 0, 0, None),
        (["--site", "shmem_putmem_nbi"], 40, 0, "incast"),
    ],
)
def test_options_narrow_the_summary(cli, run, options, writes, reads, schedule):
    summary = json.loads(cli("summary", run, "--json", *options).stdout)
    first = summary["totals"][0]
    assert (first["issued_write"], first["issued_read"], summary["schedule"]) == (writes, reads, schedule)
    assert "\nShowing " in cli("summary", run, *options).stdout


def test_verbose_gives_totals_sources_and_why_a_layer_is_missing(cli, run):
    assert not re.search("layer|Counters|as target", cli("summary", run).stdout)
    lines = lines_of(cli("summary", run, "--verbose"))
    assert "all 160 160 655 kB 1.28 kB 320 4 1" in lines
    assert "Schedule incast at app+0x12c0" in lines
    assert "Counters exact, from wrappers" in lines
    assert "Fabric layer (what the network did): not available, because the runtime does not use libfabric" in lines


def test_text_flags_what_is_partial_and_escapes_the_users_text(cli, handmade):
    made = handmade()
    made[0].metadata |= {"command": ["./a b", "\x1b[2J[bold]"], "finished": False, "direct_access": True}
    text = cli("summary", made.write()).stdout
    assert text.startswith("'./a b' '\\x1b[2J[bold]'\n")
    assert "INCOMPLETE" in text and "counts are lower bounds" in text
    assert "No one-sided operations" in cli("summary", made.directory, "--verbose").stdout


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_real_run_fits_the_screen(cli, tmp_path, stored):
    lines = cli("summary", shutil.copytree(stored, tmp_path / "run")).stdout.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 120
    assert [line.split()[0] for line in lines if line.startswith(LABELS)] == list(LABELS)


def test_many_findings_and_warnings_fit_the_screen_and_verbose_has_them_all(run):
    message = "A sentence that takes some room. " * 8
    findings = [Finding("costly-call", "major", message, f"Advice {n}.", f"a.c:{n}", "f", 1, 0.1) for n in range(30)]
    of = replace(results_of(pcntr.load(run)), findings=findings, warnings=[f"warning {n}" for n in range(20)])
    brief, whole = summary_lines(of), summary_lines(of, verbose=True)
    assert len(brief) <= 40 and "    Try: Advice 0." in brief
    assert "There are 17 more warnings, which --verbose lists." in brief
    listed = sum(line.startswith("  costly-call at a.c:") for line in brief)
    assert listed >= 3 and brief[-1] == f"  --verbose explains every finding, and lists {30 - listed} more."
    assert [sum(word in line for line in whole) for word in ("Try: Advice", "Warning: ")] == [30, 20]


def test_one_sided_traffic_gets_four_sentences_in_the_summary_and_the_report(cli, run):
    lines = [line for line in lines_of(cli("summary", run)) if line.startswith(LABELS)]
    assert lines[0].startswith("Pending Up to 4 writes and 1 read were pending at once")
    assert lines[2].startswith("Schedule Incast at app+0x12c0: all PEs visit their targets in the same order")
    assert lines[3] == "Imbalance The traffic is spread evenly."
    page = html.unescape(report(pcntr.load(run)))
    assert all(line.partition(" ")[2] in page for line in lines)


@pytest.mark.parametrize("is_whole", [True, False])
def test_part_of_an_exchange_does_not_speak_for_the_order_in_all_of_it(run, is_whole):
    of = results_of(pcntr.load(run))
    typical = Typical(1, "", {"call": Seen(1, 1, "all reads came first", None, None)}, is_whole)
    lines = summary_lines(replace(of, closeups=replace(of.closeups, shown=[typical])))
    assert ("all reads came first" in " ".join(" ".join(lines).split())) is is_whole


def test_a_peak_is_said_to_be_per_context_where_there_are_several(cli, handmade):
    made = handmade(2)
    for context in ("default", "ctx:1"):
        made[0].sample(1, context, issued_write=3, peak_pending_write=3).peer(1, context=context, writes=3)
    lines = lines_of(cli("summary", made.write()))
    assert any(line.startswith("Pending Up to 3 writes per context were pending") for line in lines)
    assert "Imbalance PE 0 issues 2.0 times the mean number of operations." in lines


def test_uneven_bytes_are_named_beside_operations_that_round_to_the_same_ratio(cli, handmade):
    made = handmade(2)
    for pe, writes, size in zip(made, (106, 94), (8600, 11400), strict=True):
        pe.sample(1, issued_write=writes, bytes_written=size).peer(1 - pe.pe, writes=writes, bytes_written=size)
    assert "Imbalance PE 1 moves 1.1 times the mean number of bytes." in lines_of(cli("summary", made.write()))


def test_a_stray_put_among_collectives_gets_no_sentences(cli, handmade):
    made = handmade(2)
    made[0].sample(1, issued_write=1, bytes_written=8).peer(1, writes=1).site()
    for pe in made:
        pe.site("shmem_broadcast64", "collective", 2, calls=1000, bytes=10**6, payload_sizes={"512": 1000})
    assert not [line for line in lines_of(cli("summary", made.write())) if line.startswith(LABELS)]


def with_small_sites(handmade, sites):
    """Each of that many sends takes 1 ms on PE 0 and 3 ms on PE 1. Only PE 2 makes the one large call."""
    made = handmade(3)
    for pe, ms in zip(made, (1, 3, 0), strict=True):
        pe.metadata |= {"runtimes": [{"api": "mpi", "name": "library"}]}
        pe.metadata["collector"]["wakeups"] = 100
        for site in range(sites if ms else 0):
            pe.site("MPI_Send", "message", 0x100 + site, calls=10, ns=ms * MS)
    made[2].site("MPI_Recv", "message", 0x10, ns=30 * MS)
    return made.write()


def test_time_by_function_appears_where_small_sites_hide_it(cli, handmade):
    path = with_small_sites(handmade, 30)
    assert "MPI_Send 30 600 40% 0 s 40 ms 90 ms rank 1" in lines_of(cli("summary", path))
    assert summarize(pcntr.load(path))["time"]["calls"] == [
        pytest.approx({"call": call, "sites": sites, "calls": calls, "seconds": mean, "share": 10 * mean} | spread)
        for call, sites, calls, mean, spread in (
            ("MPI_Send", 30, 600, 0.04, {"min_seconds": 0, "max_seconds": 0.09, "max_pe": 1}),
            ("MPI_Recv", 1, 1, 0.01, {"min_seconds": 0, "max_seconds": 0.03, "max_pe": 2}),
        )
    ]
    two = pcntr.load(path).account(pe=[0, 1]).calls.iloc[0]
    assert [two["min_seconds"], two["seconds"], two["max_seconds"]] == pytest.approx([0.03, 0.06, 0.09])
    assert "Time by MPI function" in report(pcntr.load(path))


def test_time_by_function_is_left_to_verbose_where_the_sites_show_it(cli, handmade):
    path = with_small_sites(handmade, 2)
    assert "Time by MPI function" not in cli("summary", path).stdout
    assert "Time by MPI function" in cli("summary", path, "--verbose").stdout


def test_barriers_count_as_collectives(cli, tmp_path):
    run = late_at_barrier(tmp_path).load()
    assert summarize(run)["traffic"]["collective_calls"] == 3
    assert "Traffic of all PEs: 3 collective calls." in cli("summary", tmp_path).stdout


@pytest.mark.parametrize("direct_access", [False, True])
def test_the_caveat_on_spinning_needs_a_pointer_into_another_pe(cli, tmp_path, direct_access):
    job = late_at_barrier(tmp_path)
    job.run[0].metadata["direct_access"] = direct_access
    assert ("spins on a plain load" in cli("summary", job.load().path).stdout) is direct_access


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "does not exist"), ("", "is not a pcntr run"), ("file", "is a file")]
)
def test_a_missing_or_foreign_directory_gets_one_line(cli, tmp_path, name, cause):
    (tmp_path / "file").write_text("text")
    result = cli("summary", tmp_path / name)
    assert result.exit_code == 1
    assert result.output.startswith(f"pcntr: {tmp_path / name} {cause}")
    assert result.output.count("\n") == 1


def test_heavy_libraries_load_only_when_needed():
    program = """if True:
        import sys, pcntr, pcntr.cli
        pcntr.cli.main.get_command(None, "run")
        assert not {"pandas", "numpy"} & set(sys.modules)
        pcntr.load, pcntr.plot
        assert "matplotlib" not in sys.modules
        import pcntr.plot.matrix
        assert callable(pcntr.plot.matrix) and callable(pcntr.plot.pending)
    """
    subprocess.run([sys.executable, "-c", program], check=True)
