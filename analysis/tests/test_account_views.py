"""The account as the summary, the report, the figure and the exports show it."""

import io
import json
import os
import re
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
from handmade import MS
from hostile import MARKUP
from matplotlib.colors import to_hex
from test_account import SITES, late_at_barrier
from test_export import faults

import pcntr
from pcntr import schema
from pcntr.callsites.excerpts import excerpt
from pcntr.callsites.lines import Charges
from pcntr.export import export
from pcntr.format import symbols
from pcntr.plot._style import drop_empty_panels
from pcntr.present.expensive import sites, with_error
from pcntr.present.results import results_of
from pcntr.present.verdict import library_time
from pcntr.report import report
from pcntr.summary import summarize
from pcntr.units import reworded

WAITING, OUTSIDE = "#e8820c", "#d5dbe3"


def late(tmp_path, api="mpi"):
    """PEs 0 and 1 wait for PE 2 in a barrier, for the first half of 100 ms."""
    job = late_at_barrier(tmp_path / "run")
    for pe in job.run:
        pe.metadata["runtimes"] = [{"api": api, "name": "library"}]
    job.load()
    return job.run


def name_sites(made, places):
    addresses = {str(at): [dict(zip(symbols.Location._fields, of, strict=True))] for at, of in places.items()}
    module = made[0].metadata["modules"][0] | {"addresses": addresses}
    (made.write() / symbols.FILE_NAME).write_text(json.dumps({"format": 1, "modules": [module]}))
    return pcntr.load(made.directory)


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("api", "name", "word", "other"), [("mpi", "MPI", "rank", "PE"), ("shmem", "OpenSHMEM", "PE", "rank")]
)
def test_the_summary_opens_with_the_verdict_in_the_users_words(cli, tmp_path, api, name, word, other):
    made = late(tmp_path, api)
    text = flat(cli("summary", made.directory).stdout)
    in_order = [
        f"3 {word}s on 1 host",
        f"The average {word} spent 33% of the run in {name}, nearly all of it waiting for other {word}s.",
        "Parallel efficiency 67% = load balance 67% × communication efficiency 100%.",
        "app+0x100 MPI_Barrier 33.3 ms 33% 3 33.3 ± ",
        f" ms {word} 2 ",
        "indings",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), text), text
    page = report(made.load())
    assert f"{word} 2, which came late: in the code between app+0x102 and app+0x101" in page
    assert page.index('id="account"') < page.index("s against time") < page.index('id="findings"')
    for shown in (text, re.sub(r"base64,[^\"]*", "", page)):
        assert not re.findall(rf".{{0,30}}\b({other}s?|the library|[Dd]earest|n/a)\b", shown)
        assert f"in {name}, nearly all of it" in shown and "Most expensive calls" in shown


def test_the_json_has_the_account(tmp_path):
    time = json.loads(json.dumps(summarize(late(tmp_path).load()), allow_nan=False))["time"]
    assert time["efficiency"] == pytest.approx({"parallel": 2 / 3, "load_balance": 2 / 3, "communication": 1})
    assert (time["library_share"], time["init_seconds"], time["finalize_seconds"]) == (pytest.approx(1 / 3), None, None)
    first = {"site": "app+0x100", "call": "MPI_Barrier", "function": None, "calls": 3, "waits_for": [2]}
    assert first.items() <= time["sites"][0].items()
    assert [time["sites"][0][key] for key in ("seconds", "waiting_seconds")] == pytest.approx([0.1 / 3] * 2)


def test_time_whose_waiting_is_unknown_is_not_called_work(tmp_path):
    of = results_of(late(tmp_path).load())
    rows = [{"waiting_seconds": None, "network_seconds": None}, {"waiting_seconds": 0.0101, "network_seconds": 0.0101}]
    text = library_time(replace(of, account=replace(of.account, library_share=0.6, unknown_share=0.2, sites=rows)))
    assert text.endswith(
        "10% waiting for other ranks, 10% on the network, 20% in transfer and overhead, "
        "20% unexplained (it may be waiting)."
    )


def test_without_lines_a_site_is_shown_by_its_function_and_still_goes_by_its_offset(cli, tmp_path):
    run = name_sites(
        late(tmp_path), {0x100 + n: ("solve.part.0" if n else "step(int)", None, None) for n in range(len(SITES))}
    )
    text, page = cli("summary", run.path).stdout, report(run)
    assert "step() MPI_Barrier" in flat(text)
    assert "between solve() and solve()" in page and " #" not in text
    assert "+0x" not in text + re.sub(r"base64,[^\"]*", "", page)
    for site in ("app+0x100", "step()"):
        assert [of["site"] for of in summarize(run.select(site=site))["time"]["sites"]] == ["app+0x100"]


def test_a_two_sided_program_reads_its_bytes_and_no_zeros(cli, handmade):
    made = handmade(2)
    counts = {"issued_send": 10, "completed_send": 10, "issued_receive": 10, "completed_receive": 10}
    for pe in made:
        pe.tables[schema.MESSAGES] = []
        where = {"time_ns": MS, "phase": 0, "communicator": "world", "peer": 1 - pe.pe}
        pe.row(schema.MESSAGES, **where, **counts, bytes_sent=10**7, bytes_received=10**7)
        pe.site("MPI_Isend", "message", calls=10, bytes=10**7)
    text, page = cli("summary", made.write()).stdout, report(made.load())
    assert "20 messages (20 MB)" in text
    assert "Traffic of all PEs: 20 messages" in cli("summary", made.directory, "--site", "MPI_Isend").stdout
    assert "<dt>in 20 messages</dt><dd>20 MB</dd>" in page
    assert not re.findall(r"\b0 B|Call layer \(|peak|No one-sided", text + re.sub(r"base64,[^\"]*", "", page))


def test_a_failed_job_says_so_at_the_top(cli, handmade):
    path = handmade().write()
    (path / "launcher.json").write_text('{"exit_status": 3}')
    assert "FAILED with exit status 3" in cli("summary", path).stdout.splitlines()[1]
    assert "The job failed, with exit status 3." in report(pcntr.load(path))


@pytest.mark.parametrize(
    ("call", "kind", "seconds"),
    [
        ("MPI_Barrier", "barrier", 0),
        ("MPI_Wait", "request", 0),
        ("MPI_Win_lock", "lock", 0),
        ("shmem_sync_all", "barrier", 0),
        ("shmem_barrier_all", "barrier", 0.01),
        ("MPI_Win_fence", "sync", 0.01),
        ("MPI_Win_flush", "complete", 0.01),
    ],
)
def test_only_calls_that_complete_transfers_are_completing_calls(handmade, call, kind, seconds):
    made = handmade()
    made[0].sample(1, issued_write=1).peer(0, writes=1).site().site(call, kind, 2, ns=10 * MS)
    assert made.load().overlap().completing_seconds == seconds


def test_words_and_errors():
    assert reworded("PEs 1 (PE 2), a PE's PE. PE.c:3 'PE' PCNTR_PES a/PE", "rank", capital=True) == (
        "Ranks 1 (rank 2), a rank's rank. PE.c:3 'PE' PCNTR_PES a/PE"
    )
    errors = [with_error(*of) for of in ((0.498, 0.0123), (1.5, 0.003), (0.0333, 0.00236), (0.0597, 0.023), (2, None))]
    assert errors == ["498 ± 12 ms", "1.5 ± 0.003 s", "33.3 ± 2.4 ms", "60 ± 23 ms", "2 s"]


@pytest.mark.parametrize(
    ("waiting", "error", "text", "awaited"),
    [
        (None, None, "unknown", ""),
        (0, 0, "none seen", ""),
        (0.02, 0.002, "20 ± 2 ms", "rank 2"),
        (0.01, 0.00999, "too few samples", ""),
        (181e-6, 5124e-6, "under 10 ms", ""),
    ],
)
def test_no_waiting_is_shown_with_an_error_as_large_as_itself(tmp_path, waiting, error, text, awaited):
    of = results_of(late(tmp_path).load())
    site = of.account.sites[0] | {"waiting_seconds": waiting, "waiting_error": error}
    (shown,) = sites(replace(of, account=replace(of.account, sites=[site])))
    assert (shown["waiting"], shown["waits_for"]) == (text, awaited)


def test_the_figure_colours_each_pe_by_its_state(tmp_path):
    image = pcntr.plot.states(late(tmp_path).load()).axes[-1].images[0].get_array()
    assert [[to_hex(row[at]) for at in (10, 490, 510)] for row in image] == [
        *[[WAITING, WAITING, OUTSIDE]] * 2,
        [OUTSIDE] * 3,
    ]


def test_the_figure_of_16384_pes_is_small_and_singles_out_the_cause(tmp_path, monkeypatch):
    pes, late_pe = np.arange(16384), 7777
    rows = pd.DataFrame({"pe": pes, "start": 0.0, "end": 1.0, "state": np.where(pes == late_pe, "outside", "waiting")})
    rows["cause_pe"] = pd.Series(late_pe, rows.index, "Int64").mask(pes == late_pe)
    run = late(tmp_path).load()
    monkeypatch.setattr(pcntr.Run, "states", lambda _: rows)
    monkeypatch.setattr(pcntr.Run, "present", pes.tolist())
    figure, svg = pcntr.plot.states(run), io.BytesIO()
    figure.savefig(svg, format="svg")
    _, awaited, blocks = figure.axes
    assert [label.get_text() for label in awaited.get_yticklabels()] == ["7777"]
    assert to_hex(awaited.images[0].get_array()[0, 0]) == OUTSIDE
    assert (len(blocks.images[0].get_array()), blocks.get_ylabel()) == (128, "rank, in blocks of 128")
    assert len(svg.getvalue()) < 300_000


def test_a_panel_with_nothing_to_show_is_dropped(handmade):
    made = handmade(2)
    made[0].sample(1, issued_write=1).peer(1, writes=1)
    figure = pcntr.plot.imbalance(made.load())
    drop_empty_panels(figure)
    assert [axes.get_title().partition(":")[0] for axes in figure.axes] == ["Operations issued", "Operations as target"]


def test_the_exports_have_the_states_and_the_account(tmp_path):
    run = late(tmp_path).load()
    events = json.loads(export(run, "perfetto", tmp_path / "trace.json")[0].read_text())["traceEvents"]
    spans = [(of["name"], of["ts"], of.get("args")) for of in events if of["pid"] == 1 and of["ph"] in "BE"]
    assert spans == [
        ("waiting in MPI_Barrier", 0, {"state": "waiting", "site": "app+0x100", "cause_pe": 2}),
        ("waiting in MPI_Barrier", 50_000, None),
        ("own code", 50_000, {"state": "outside", "after": "app+0x100"}),
        ("own code", 100_000, None),
    ]
    trace = export(run, "paraver", tmp_path / "trace")[0]
    states = [line for line in trace.read_text().splitlines() if line.startswith("1:0:1:1:")]
    assert states == [f"1:0:1:1:1:0:{50 * MS}:3", f"1:0:1:1:1:{50 * MS}:{100 * MS}:1"]
    assert faults(trace) == ""
    export(run, "parquet", tmp_path)
    for query, rows in (
        ("call, waits_for from account_sites limit 1", [("MPI_Barrier", [2])]),
        ("pe, cause_pe from account_waits order by pe", [(0, 2), (1, 2)]),
        ("round(sum(seconds), 3) from account_stretches", [(0.2,)]),
        ("round(useful_seconds, 3) from account_pes", [(0.05,), (0.05,), (0.1,)]),
        ("count(*) from states where state = 'waiting'", [(100,)]),
    ):
        assert duckdb.sql("select " + re.sub(r"from (\w+)", rf"from '{tmp_path}/\1.parquet'", query)).fetchall() == rows


@pytest.fixture
def with_source(handmade, tmp_path):
    """A run with many small puts at line 7 of a file, from a binary that was built at the time 1000."""

    def make(line, written=900, name="app.c", padding=0):
        file, binary = tmp_path / name, tmp_path / "app"
        file.write_text("".join(f"{line if n == 7 else f'// {n}'}\n" for n in range(1, 30)) + " " * padding)
        binary.write_text("app")
        os.utime(file, (written, written))
        os.utime(binary, (1000, 1000))
        made = handmade(2)
        for pe in made:
            pe.metadata["modules"][0] = {"path": str(binary), "size": 3, "mtime_ns": 1000 * 10**9}
            pe.metadata["collector"]["wakeups"] = 100
            pe.site(offset=1, calls=10**6, bytes=8 * 10**6, ns=90 * MS, order=[1 - pe.pe], sizes={"8": 10**6})
        return name_sites(made, {1: ("main", str(file), 7)})

    return make


def test_the_report_quotes_the_source_as_text(with_source):
    page = report(with_source(f"PUT({MARKUP});" + "x" * 10_000))
    assert re.findall(r"<span>(\d+)</span>", page) == [str(number) for number in range(3, 12)]
    assert '<div class="here"><span>7</span>PUT(&lt;/script&gt;' in page
    assert "<img src=x" not in page and "x" * 200 not in page


@pytest.mark.parametrize(
    ("line", "how", "newer"),
    [
        ("PUT(a);", {}, False),
        ("shmem_putmem(a);", {"written": 2000}, True),
        ("something else", {"written": 2000}, None),
        ("shmem_putmem(a);", {"name": "notes.txt"}, None),
        ("shmem_putmem(a);", {"padding": 1 << 22}, None),
    ],
)
def test_source_is_quoted_only_if_it_is_plausibly_what_was_compiled(with_source, line, how, newer):
    run = with_source(line, **how)
    found = excerpt(run, *run.derived(Charges).lines())
    assert (found and found.newer) is newer
