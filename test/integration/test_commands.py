"""report, export, compare, top and doctor, on real jobs and installations."""

import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import time

import duckdb
import pytest
from chromium import Report, chromium

from harness import CUSTOM, PROGRAMS, Runtime, environment, execute, succeed
from pcntr import load
from pcntr.export import export

NAMES = ['<img src=x onerror="alert(1)">', "=1+1", 'it\'s, "quoted"']


def line_of(program, comment):
    lines = (PROGRAMS / program).read_text().splitlines()
    return f"{program}:{next(number for number, line in enumerate(lines, 1) if f'/* {comment} */' in line)}"


def pcntr(runtime, *words):
    return succeed([runtime.prefix / "bin" / "pcntr", *words])


def watch_phases(runtime, directory, pes, *names, **options):
    return runtime.watch(directory, pes, runtime.compile("mpi_named_phases.c", linked=True), *names, **options)


@pytest.mark.long
def test_names_stay_text_from_the_program_to_the_page_and_the_exports(one_mpi, out, tmp_path):
    watch_phases(one_mpi, out, 2, *NAMES)
    pcntr(one_mpi, "report", out)
    with chromium() as browser, Report(browser, out / "report.html") as shown:
        assert shown.text(".command").endswith(shlex.join(NAMES))
        assert shown.facts("header")["writes"] == "60"
        assert [(row["Phase"], row["Operations"]) for row in shown.rows("#phases")][1:] == [(of, "20") for of in NAMES]
        put = next(row for row in shown.rows("#sites") if row["Call"] == "MPI_Put")
        assert (put["Site"], put["Calls"], put["Bytes"]) == (line_of("mpi_named_phases.c", "the put"), "60", "480 B")

    pcntr(one_mpi, "export", out, "--format", "parquet", "-o", tmp_path / "tables")
    peers = duckdb.read_parquet(str(tmp_path / "tables" / "peers.parquet"))
    assert dict(peers.aggregate("phase, sum(writes)").fetchall()) == dict.fromkeys(NAMES, 20)
    pcntr(one_mpi, "export", out, "--format", "perfetto", "-o", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [of["name"] for of in events if of["ph"] == "B" and of["cat"] == "phase"] == NAMES * 2
    # What a spreadsheet opens holds no text of the user's at all.
    assert all(re.fullmatch(r"[a-z0-9_:,\n]+", file.read_text()) for file in out.glob("*.csv"))


def test_one_pe_without_traffic_gets_a_short_report_and_compare_sees_the_change(one_mpi, out, tmp_path):
    # A single sample would earn it the picture of states.
    one_mpi.watch_between_samples(out, 1, one_mpi.compile("mpi_named_phases.c", linked=True))
    page = pcntr(one_mpi, "report", out, "-o", "-")
    assert "No one-sided operations were recorded" in page
    assert "<img" not in page

    watch_phases(one_mpi, tmp_path / "more", 1, "a")
    result = execute([one_mpi.prefix / "bin" / "pcntr", "compare", out, tmp_path / "more", "--fail-on", "operations"])
    assert result.returncode == 3
    assert "operations went from 0 to 10" in result.stdout


def eventually(look, holds):
    deadline = time.monotonic() + 90
    while not holds(seen := look()):
        assert time.monotonic() < deadline, seen
        time.sleep(0.2)
    return seen


class Terminal:
    """A command on a terminal of its own."""

    def __init__(self, *words):
        self._screen, theirs = pty.openpty()
        os.set_blocking(self._screen, False)
        settings = environment({"TERM": "xterm", "COLUMNS": "160", "LINES": "40"})
        self.process = subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs, env=settings)
        os.close(theirs)
        self._seen = b""

    def shown(self):
        """All that it has printed so far."""
        try:
            while data := os.read(self._screen, 1 << 16):
                self._seen += data
        except OSError:
            pass
        return self._seen.decode(errors="replace")

    def status(self):
        eventually(self.shown, lambda _: self.process.poll() is not None)
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._screen)


@pytest.mark.long
def test_top_follows_a_job_from_before_its_start_through_a_hang_to_its_end(shmem, out, tmp_path):
    stop, release = tmp_path / "stop", tmp_path / "release"
    words = shmem.command(out, 2, shmem.compile("shmem_stages.c"), stop, release)
    hang = line_of("shmem_stages.c", "hangs here")

    def look():
        return json.loads(pcntr(shmem, "top", out, "--json"))

    with Terminal(shmem.prefix / "bin" / "pcntr", "top", out, "--interval", "200ms") as top:
        eventually(top.shown, lambda text: "Waiting for the job to start" in text)
        with subprocess.Popen(words, env=environment(), stdin=subprocess.DEVNULL) as job:
            try:
                eventually(top.shown, lambda text: "2 running" in text)
                busy = eventually(look, lambda seen: all(of["writes_per_second"] for of in seen["status"]))
                for pe in busy["status"]:
                    assert pe["writes_per_second"] <= 505
                    assert pe["bytes_per_second"] == pytest.approx(8 * pe["writes_per_second"])
                assert busy["findings"] == []

                stop.touch()
                eventually(top.shown, lambda text: "stalled: No counter has moved" in text)
                hung = eventually(look, lambda seen: seen["findings"])
                assert [(of["id"], of["site"], of["pes"]) for of in hung["findings"]] == [("stalled", hang, [1])]
                assert [(of["state"], of["pending_write"], of["writes_per_second"]) for of in hung["status"]] == [
                    ("running", 7, 0),
                    ("waiting", 0, 0),
                ]
                assert f"in shmem_barrier_all at {hang}" in top.shown()
                assert f"<code>{hang}</code>" in pcntr(shmem, "report", out, "-o", "-")
            finally:
                stop.touch()
                release.touch()
        assert (job.returncode, top.status()) == (0, 0)
        assert "2 finished" in top.shown()


def test_progress_shows_on_a_terminal_only(one_mpi, out, tmp_path):
    watch_phases(one_mpi, out, 2, "a")
    words = [one_mpi.prefix / "bin" / "pcntr", "export", out, "--format", "paraver", "-o", tmp_path / "trace"]
    with Terminal(*words) as terminal:
        assert terminal.status() == 0
        assert "writing PE 1 of 2" in terminal.shown()
    assert execute(words).stderr.startswith("pcntr: wrote")


def examined(runtime, env=None):
    checks = json.loads(succeed([runtime.prefix / "bin" / "pcntr", "doctor", "--json"], env))["checks"]
    return {(check["topic"], check["id"]): check for check in checks}


@pytest.mark.parametrize(
    ("name", "topic", "library", "fabric"),
    [
        ("openmpi", "MPI", "Open MPI", "libfabric or UCX"),
        ("openmpi-shmem", "OpenSHMEM", "Open MPI", "UCX"),
        ("mpich", "MPI", "MPICH", "UCX"),
        ("mpich-ofi-tcp", "MPI", "MPICH", "libfabric or UCX"),
    ],
)
def test_doctor_names_the_runtime_and_knows_whether_it_has_a_fabric_layer(name, topic, library, fabric):
    runtime = Runtime(name)
    checks = examined(runtime)
    assert re.match(rf"built for {library} \d+\.\d+\S* \({topic} \d\.\d\)", checks[topic, "runtime"]["message"])
    layer = checks[topic, "fabric-layer"]
    assert layer["status"] == "ok" and layer["message"].startswith(f"when transfers go over {fabric}")
    assert all(check["remedy"] for check in checks.values() if check["status"] in ("absent", "warning"))


@pytest.mark.skipif(CUSTOM, reason="it needs two MPI libraries")
def test_doctor_notices_another_mpi_on_the_path(tmp_path):
    ours = Runtime("mpich")
    for runtime, warns in ((ours, False), (Runtime("openmpi"), True)):
        (tmp_path / "mpicc").write_text(f'#!/bin/sh\nexec {shutil.which(runtime.compiler)} "$@"\n')
        (tmp_path / "mpicc").chmod(0o755)
        checks = examined(ours, {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
        assert (("MPI", "compiler") in checks) == warns
    assert checks["OpenSHMEM", "runtime"]["status"] == "absent"


@pytest.mark.long
def test_a_planted_wait_reaches_the_report_the_time_tree_and_every_export(one_mpi, out, tmp_path):
    program = one_mpi.compile("mpi_waits.c", linked=True)
    run = one_mpi.watch(out, 2, program, 400, 0, "early_fence", "late_sender", options=["--waits"]).run
    waits = run.waits().instances
    fence = waits[waits["pattern"] == "wait_at_fence"].nlargest(1, "seconds").iloc[0]
    assert (fence["pe"], fence["cause_pe"]) == (0, 1)
    pcntr(one_mpi, "report", out)
    with chromium() as browser, Report(browser, out / "report.html") as shown:
        row = next(row for row in shown.rows("#waits") if row["Pattern"] == "wait_at_fence")
        assert (row["Waited at"], row["Mostly for"]) == (fence["site"], f"rank 1 at {fence['cause_site']}")
        assert "early_fence" in shown.texts("#time .depth3 > :first-child")
        sends = [int(row["Sends"]) for row in shown.rows("#messages")]
        assert sends == run.messages().totals["issued_send"].tolist() != [0, 0]
    tree = run.time_tree().fillna("").set_index(["call", "pattern", "part"])["seconds"].sort_index()
    assert 0.1 < tree["MPI_Win_fence", "wait_at_fence", ""] <= tree["MPI_Win_fence", "", ""] + 1e-9

    events = json.loads(export(run, "perfetto", tmp_path / "trace.json")[0].read_text())["traceEvents"]
    begun = [of for of in events if (of["ph"], of["name"], of["pid"]) == ("B", "wait_at_fence", 1)]
    assert (round(fence["start"] * 1e9), 1) in [(round(of["ts"] * 1e3), of["args"]["cause_pe"]) for of in begun]
    assert sum(of["ph"] == "B" and "wait state" in of["cat"] for of in events) == len(waits)
    assert max(of["args"].get("issued send", 0) for of in events if of["ph"] == "C") == max(sends)
    trace = export(run, "paraver", tmp_path / "trace")[0]
    assert f"\n2:0:1:1:1:{round(fence['start'] * 1e9)}:87000005:2\n" in trace.read_text()
    export(run, "parquet", tmp_path / "tables")
    longest = duckdb.read_parquet(str(tmp_path / "tables" / "waits.parquet")).filter("pattern = 'wait_at_fence'")
    assert longest.max("seconds").fetchall() == [(fence["seconds"],)]
    assert duckdb.read_parquet(str(tmp_path / "tables" / "messages.parquet")).sum("issued_send").fetchall() == [
        (sum(sends),)
    ]


@pytest.mark.long
def test_counts_cut_by_a_limit_are_marked_and_pass_no_check(one_mpi, out):
    program = one_mpi.compile("mpi_windows.c", "-pthread")
    one_mpi.watch(out / "whole", 2, program, "turns", 5)
    one_mpi.watch(out / "cut", 2, program, "turns", 5, env={"PCNTR_MAX_CONTEXTS": "3"})
    for name, bounded in (("whole", False), ("cut", True)):
        assert json.loads(pcntr(one_mpi, "summary", out / name, "--json"))["lower_bounds"] is bounded
    done = execute([one_mpi.prefix / "bin" / "pcntr", "compare", out / "whole", out / "cut", "--fail-on", "operations"])
    assert done.returncode == 3
    assert "≥ 6,000" in done.stdout


@pytest.mark.parametrize("states_rows", [True, False])
def test_the_loss_of_any_file_of_a_real_run_is_noticed(one_mpi, out, states_rows):
    program = one_mpi.compile("mpi_waits.c", linked=True)
    one_mpi.watch(out, 2, program, 10, 0, "early_fence", "late_sender", options=["--waits"])
    for path in [] if states_rows else out.glob("pe-??????.json"):
        path.write_text(json.dumps({key: of for key, of in json.loads(path.read_text()).items() if key != "tables"}))
    assert load(out).complete
    for suffix in ("samples.csv", "peers.csv", "messages.csv", "waits.csv", "sites.json"):
        path = (out / f"pe-000001.{suffix}").rename(out / "aside")
        assert [warning.split(":")[0] for warning in load(out).damage()] == [f"pe-000001.{suffix}"]
        path.rename(out / f"pe-000001.{suffix}")


def test_doctor_prints_the_safe_list(one_mpi):
    listed = [line.split("\t") for line in succeed([one_mpi.prefix / "bin" / "pcntr-exec", "--safe-list"]).splitlines()]
    entries = json.loads(pcntr(one_mpi, "doctor", "--json"))["safe_list"]
    assert [list(entry.values()) for entry in entries] == listed != []
    text = pcntr(one_mpi, "doctor")
    assert all(f"{entry['subject']}, {entry['oldest']} to {entry['newest']}" in text for entry in entries)
