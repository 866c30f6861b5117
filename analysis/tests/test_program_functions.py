"""Functions and call paths, on samples that are written by hand. Each PE runs for 100 ms, with a sample in each."""

import json
import random

import pandas as pd
import pytest
from handmade import MS
from test_account import SITES, WORLD, Job
from test_account_views import flat, name_sites

from pcntr import schema
from pcntr.analyses.findings import Facts
from pcntr.analyses.findings.blame import Blame
from pcntr.callsites.short_names import library_name, plain_name, python_name
from pcntr.export import export
from pcntr.report import report
from pcntr.summary import summarize

LIBRARIES = ["/lib/libz.so.1", "/lib/libcuda.so.1", "/lib/libgomp.so.1"]
HOSTILE = '<b>"$x_{$'


class Sampled(Job):
    """A path is written as `main/force`. A name that begins with lib is that library, and ? has no name."""

    def __init__(self, directory, pes):
        super().__init__(directory, pes)
        self.places = {}
        for pe in self.run:
            pe.metadata["modules"] = [pe.metadata["modules"][0], *({"path": path} for path in LIBRARIES)]
            pe.metadata["code"] = {"method": "perf", "refusal": None}
            pe.sites["frames"] = []
            self.steps(pe.pe, WORLD, 0)

    def _frame(self, pe, path):
        frames, caller = self.run[pe].sites["frames"], 0
        for name in path.split("/"):
            module = next((at for at, library in enumerate(LIBRARIES, 1) if f"/{name}." in library), 0)
            offset = self.places.setdefault(name, 0x1000 + 16 * len(self.places))
            frames.append([module, offset, caller, 4])
            caller = len(frames)
        return caller

    def works(self, pe, during, path, doing="computing", others=None, after="barrier", before="receive"):
        self.outside(pe, during, after, next=list(SITES).index(before) + 1)
        cells = {"doing": doing, "frame": path and self._frame(pe, path), "others": others, "thread": 0}
        cells["site"] = list(SITES).index(after) + 1
        for ms in during:
            self.run[pe].row(schema.CODE, time_ns=ms * MS + MS // 2, **cells)
        return self

    def waits_until(self, pe, during, late, step=1):
        self.steps(pe, WORLD, 1, ms=during[0]).steps(late, WORLD, 1, ms=during[-1] + 1)
        self.calls[pe]["barrier"] += 1
        for ms in during:
            self.run[pe].row(schema.CODE, time_ns=ms * MS + MS // 2, doing="call", site=1, thread=0)
        return self.state(pe, during, "barrier", need="step", key=WORLD, step=step)

    def load(self):
        super().load()
        for site in (site for pe in self.run for site in pe.sites["sites"]):
            del site["next"]
        named = {at: (name, "/src/a.c", at // 16 - 255) for name, at in self.places.items() if name != "?"}
        return name_sites(self.run, named)


def uneven(directory, path="main/force", **doing):
    """PE 0 has 55 ms more of `path`, and then both have as much of another function."""
    job = Sampled(directory, 2).works(0, range(60), path, **doing).works(0, range(60, 100), "main/update")
    job.works(1, range(5), path, **doing).works(1, range(5, 45), "main/update")
    return job.waits_until(1, range(45, 100), 0)


@pytest.mark.parametrize(
    ("calls_per_ms", "expected"), [(10_000, {"update": 0.02, "loop": 0.03}), (1, {"update": 0.05})]
)
def test_time_between_the_calls_of_a_tight_loop_goes_to_no_other_function(tmp_path, calls_per_ms, expected):
    """Samples that began between two sends ended in the next. After a long gap, that is no sign of a loop."""
    job = Sampled(tmp_path, 1).works(0, range(20), "main/update")
    job.state(0, range(20, 70), "send", calls_per_ms=calls_per_ms).outside(
        0, range(70, 100), "send", calls_per_ms=calls_per_ms
    )
    in_send = {"site": list(SITES).index("send") + 1, "frame": job._frame(0, "main/loop")}
    for ms in range(20, 100):
        job.run[0].row(schema.CODE, time_ns=ms * MS + MS // 2, doing="call", thread=0, **(in_send if ms < 70 else {}))
    seconds = job.load().functions().query("self_seconds > 0").set_index("function")["self_seconds"]
    assert seconds.to_dict() == pytest.approx(expected, abs=0.002)


def only(run, id):
    (found,) = (of for of in run.findings() if of.id == id)
    return found


def test_the_functions_and_the_waiting_meanwhile(tmp_path):
    rows = summarize(uneven(tmp_path).load())["time"]["functions"]
    figures = ("self_seconds", "seconds", "share", "min_seconds", "max_seconds", "caused_seconds")
    assert {row["function"]: [round(1000 * row[name], 1) for name in figures] for row in rows} == {
        "update": [40, 40, 400, 40, 40, 20],
        "force": [32.5, 32.5, 325, 5, 60, 7.5],
        "main": [0, 72.5, 725, 45, 100, 27.5],
    }
    assert [(row["site"], row["max_pe"]) for row in rows[1:2]] == [("a.c:2", 0)]


def test_the_cause_is_the_excess(tmp_path):
    found = only(uneven(tmp_path).load(), "uneven-work")
    assert (found.cause.function, found.cause.site, found.cause.path) == ("force", "a.c:2", ("main", "force"))
    assert "PE 0 spends about 55 ms more than PE 1 in force at a.c:2 (called from main at a.c:1)." in found.message


@pytest.mark.parametrize(
    ("path", "doing", "message", "advice"),
    [
        ("main/force/libz", "computing", "Most of that is in libz.so.1.", "Move some"),
        ("main/force/?", "computing", "Most of that is in unnamed code of app.", "Move some"),
        ("main/force", "file", "Most of that is file I/O.", "Read or write less often in force"),
        ("main/force", "sleeping", "Most of that is sleep.", "Remove or shorten the sleep in force"),
        ("main/force/libcuda", "sleeping", "waiting for its own threads, a child process or a device", "Move some"),
        (None, "kernel", "more than PE 1 in the kernel", "keep and reuse"),
    ],
)
def test_the_advice_is_about_what_is_done_there(tmp_path, path, doing, message, advice):
    found = only(uneven(tmp_path, path, doing=doing).load(), "uneven-work")
    assert message in found.message and advice in found.advice
    assert (found.cause and found.cause.function) == (path and "force")


def test_the_excess_is_whole_whichever_call_came_last(tmp_path):
    job = Sampled(tmp_path, 2).works(0, range(60), "main/force", after="send")
    job.works(0, range(60, 100), "main/force", after="flush").works(1, range(10), "main/force", after="send")
    found = only(job.waits_until(1, range(10, 100), 0).load(), "uneven-work")
    assert found.evidence["extra_function_seconds"] == pytest.approx(0.09)


def test_one_function_does_not_explain_the_waits_of_another_stretch(tmp_path):
    job = Sampled(tmp_path, 2)
    for start in range(0, 50, 10):
        job.works(0, range(start, start + 10), f"main/part{start}", after="send", before="flush")
    job.works(0, range(50, 100), "main/solve", after="flush", before="send")
    job.waits_until(1, range(50), 0).waits_until(1, range(50, 100), 0, 2)
    facts = Facts(job.load(), None)
    blamed = {call: Blame(facts, rows).cause for call, rows in facts.table.groupby("cause_call") if call}
    assert (blamed["MPI_Send"], blamed["MPI_Win_flush"][-1].function) == ((), "solve")


def test_an_excess_that_is_spread_over_all_of_main_names_no_function(tmp_path):
    job = Sampled(tmp_path, 2).waits_until(1, range(100), 0)
    for start in range(0, 100, 20):
        job.works(0, range(start, start + 20), f"main/part{start}")
    assert only(job.load(), "uneven-work").cause is None


def test_code_that_one_pe_runs_alone(tmp_path):
    job = Sampled(tmp_path, 2).works(0, range(100), "main/mesh").waits_until(1, range(100), 0)
    assert "No other PE was seen in mesh." in only(job.load(), "uneven-work").message


def test_pes_that_are_late_in_turn_get_no_function_that_was_only_the_last(tmp_path):
    job = Sampled(tmp_path, 2)
    for step, (late, start) in enumerate([(0, 0), (1, 50)], 1):
        job.works(late, range(start, start + 25), "main/force").works(
            late, range(start + 25, start + 50), "main/update"
        )
        job.works(1 - late, range(start, start + 25), "main/update")
        job.waits_until(1 - late, range(start + 25, start + 50), late, step)
    run = job.load()
    assert run.functions().set_index("function")["caused_seconds"]["update"] == pytest.approx(0.025)
    facts = Facts(run, None)
    assert Blame(facts, facts.table[facts.table["reason"] == "late"]).culprit is None


@pytest.mark.parametrize(("path", "others", "asleep"), [("main/f", 0, 0.5), ("main/f", 1, 0), ("main/f/libcuda", 0, 0)])
def test_sleep_leaves_the_useful_time_unless_a_worker_or_a_gpu_is_busy(tmp_path, path, others, asleep):
    job = Sampled(tmp_path, 2).works(0, range(100), path, "sleeping", others).works(1, range(100), "main/task")
    account = job.load().account()
    assert account.outside == pytest.approx((1 - asleep, 0, asleep))
    assert account.efficiency.load_balance == pytest.approx(1 - asleep)


@pytest.mark.parametrize(("others", "serial", "is_raised"), [(3, 60, True), (0, 60, False), (3, 10, False)])
def test_idle_threads(tmp_path, others, serial, is_raised):
    job = Sampled(tmp_path, 1).works(0, range(serial), "main/setup")
    run = job.works(0, range(serial, 100), "main/libgomp/loop", others=others).load()
    found = [(of.id, of.cause.function, round(of.share, 2), of.evidence["threads"]) for of in run.findings()]
    assert found == [("idle-threads", "setup", 0.45, 4)] * is_raised


@pytest.mark.parametrize(("ms", "is_raised"), [(12, True), (8, False)])
def test_file_io_from_a_tenth_of_the_run(tmp_path, ms, is_raised):
    run = Sampled(tmp_path, 1).works(0, range(ms), "main/dump", "file").works(0, range(ms, 100), "main/solve").load()
    assert [(of.id, of.site, round(of.share, 2)) for of in run.findings()] == [("file-io", "a.c:2", 0.12)] * is_raised


def test_a_refusal_is_explained(cli, tmp_path):
    job = uneven(tmp_path, None, doing="running")
    for pe in job.run:
        pe.metadata["code"]["refusal"] = "paranoid"
    run = job.load()
    assert run.account().outside == (None, None, 0)
    assert "sysctl kernel.perf_event_paranoid=2. Or set PCNTR_CODE=signal" in flat(cli("summary", run.path).stdout)


@pytest.mark.long_variants
@pytest.mark.parametrize("seed", range(8))
def test_all_time_outside_is_in_a_function_or_unplaced(tmp_path, seed):
    chance, job = random.Random(seed), Sampled(tmp_path, 3)
    for pe in range(3):
        for start in range(0, 100, 5):
            path = "/".join(chance.choices(["a", "b", "c", "?", "libz"], k=chance.randint(0, 5)))
            job.works(pe, range(start, start + 5), path or None, chance.choice(schema.DOINGS[1:4]))
    where = chance.choice([{}, {"pe": 1}, {"start": "20ms", "end": "70ms"}])
    run = job.load().select(**where)
    functions, account = run.functions(), run.account()
    assert functions["self_seconds"].sum() / account.seconds + account.unplaced_share == pytest.approx(1)
    assert (functions["self_seconds"] <= functions["seconds"] + 1e-12).all() and (functions["share"] <= 1 + 1e-9).all()


@pytest.mark.parametrize("doing", ["call", "kernel", "running"])
def test_a_pe_whose_samples_all_lack_a_stack_is_whole(tmp_path, doing):
    job = Sampled(tmp_path, 1).works(0, range(1), None, doing)
    job.run[0].sites["frames"] = [[0, 0x1000, 0, 4]]
    run = job.load()
    assert (run.complete, run.warnings) == (True, [])


@pytest.mark.parametrize("frame", [[0, 1, 1, 0], [9, 1, 0, 0], [0, "x", 0, 0], [0, 1, -1, 0], [0], None, [[], 1, 0, 0]])
def test_a_damaged_frame_costs_only_its_paths(tmp_path, frame):
    job = uneven(tmp_path)
    job.run[0].sites["frames"][0] = frame
    assert "update" in job.load().functions()["function"].tolist()


def test_every_output_has_the_function_as_text(cli, tmp_path):
    run = uneven(tmp_path / "after", f"main/{HOSTILE}").load()
    name = plain_name(HOSTILE)
    assert f"{name} a.c:2 32.5 ms 32% 5 ms to 60 ms (PE 0)" in flat(cli("summary", run.path).stdout)
    page = report(run)
    assert "The call paths of the PEs that were waited for" in page and "<b>&#34;" not in page and '"$x' not in page
    (trace,) = export(run, "perfetto", tmp_path / "trace.json")
    events = [of for of in json.loads(trace.read_text())["traceEvents"] if of.get("cat") == "sampled stack"]
    assert [(of["ph"], of["name"]) for of in events if of["pid"] == 1] == [
        *[("B", "main"), ("B", name), ("E", name)],
        *[("B", "update"), ("E", "update"), ("E", "main")],
    ]
    assert f"main > {name}" in export(run, "paraver", tmp_path / "trace.prv")[1].read_text()
    export(run, "parquet", tmp_path / "tables")
    assert pd.read_parquet(tmp_path / "tables/stacks.parquet")["path"][0].tolist() == ["main", name]
    assert pd.read_parquet(tmp_path / "tables/functions.parquet")["function"].tolist() == ["update", name, "main"]


def test_compare_names_the_function_that_got_slower(cli, tmp_path):
    def run(name, ms):
        job = Sampled(tmp_path / name, 1).works(0, range(ms), "main/force").works(0, range(ms, 90), "main/update")
        return job.works(0, range(90, 100), "main/output").load().path

    before, after = run("before", 10), run("after", 60)
    rows = json.loads(cli("compare", before, after, "--json").stdout)["functions"]
    assert {row["function"]: row["change"][1] for row in rows} == {
        "force": "slower",
        "update": "faster",
        "output": "same",
    }
    assert "force 10 ms 60 ms (×6.0) SLOWER" in flat(cli("compare", before, after).stdout)


@pytest.mark.parametrize(
    ("shorten", "symbol", "name"),
    [
        (plain_name, "void ns::Grid<double, 3>::sweep<true>(std::vector<int> const&) const", "ns::Grid::sweep"),
        (plain_name, "ns::Matvec<std::pair<int, int> >::operator()(int&) [clone .isra.0]", "ns::Matvec::operator()"),
        (plain_name, "bool ns::operator<< <int>(A const&, B)", "ns::operator<<"),
        (plain_name, "step(int)::{lambda(int)#2}::operator()(int) const", "step"),
        (plain_name, "ns::(anonymous namespace)::pack[abi:cxx11]()", "ns::pack"),
        (plain_name, "__physics_MOD_advance._omp_fn.0", "physics::advance"),
        (library_name, "__memmove_avx_unaligned_erms", "memmove"),
        (python_name, "Grid.relax.<locals>.<genexpr>", "Grid.relax"),
        (python_name, "<listcomp>", None),
    ],
)
def test_names_are_short(shorten, symbol, name):
    assert shorten(symbol) == name
