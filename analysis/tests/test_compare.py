import json
import re
from pathlib import Path

import pytest
from hostile import hostile_run

from generate_run import generate
from pcntr import schema
from pcntr.analyses.findings.finding import IDS
from pcntr.format.status import JobEnd, write_ending


@pytest.fixture
def made(handmade):
    def write(name, ms=100, puts=100, pes=2, peak=10):
        run = handmade(pes, name)
        for pe in run:
            pe.metadata["end_ns"] = ms * 1_000_000
            pe.sample(5, issued_write=puts, completed_write=puts, bytes_written=800, peak_pending_write=peak)
            pe.peer((pe.pe + 1) % pes, writes=puts, bytes_written=800)
        return run.write()

    return write


def row(text, label):
    return re.split(r"  +", next(line for line in text.splitlines() if line.strip().startswith(label + "  ")).strip())[
        1:
    ]


def test_before_and_after(cli, made):
    runs = made("before"), made("after", ms=80, puts=10)
    text = cli("compare", *runs).stdout
    assert text.splitlines()[0].split() == ["before", "after"]
    assert row(text, "seconds") == ["100 ms", "80 ms (-20.0%)"]
    assert row(text, "mean_size") == ["8 B", "80 B (×10.0)"]
    assert "scaling" not in text
    assert row(cli("compare", made("many", puts=10**6), runs[1]).stdout, "operations")[1] == "20 (÷100,000)"
    after = json.loads(cli("compare", *runs, "--json").stdout)["runs"][1]
    assert (after["metrics"]["operations"], after["change"]["operations"], after["change"]["bytes"]) == (20, -0.9, 0)
    assert (after["speedup"], after["metrics"]["wait_seconds"]) == (1.25, None)


def test_a_scaling_series(cli, made):
    text = cli("compare", made("2"), made("4", ms=50, pes=4), made("8", ms=50, pes=8)).stdout
    assert row(text, "strong scaling") == ["100%", "100%", "50%"]
    assert row(text, "weak scaling") == ["100%", "200%", "200%"]
    assert row(text, "operations_per_pe") == ["100"] * 3


@pytest.mark.long_variants
@pytest.mark.parametrize(
    ("rule", "changed", "fails"),
    [
        ("seconds:10%", {"ms": 111}, True),
        ("seconds:10%", {"ms": 110}, False),
        ("seconds>10%", {"ms": 10}, False),
        ("operations", {"puts": 101}, True),
        ("operations", {"ms": 500}, False),
        ("bytes,operations=5%", {"puts": 106}, True),
        ("peak-pending-write:-50%", {"peak": 4}, True),
        ("peak_pending_write:-50%", {"peak": 40}, False),
        ("wait_seconds:10%", {}, True),
    ],
)
def test_rules_on_metrics(cli, made, rule, changed, fails):
    result = cli("compare", made("before"), made("after", **changed), "--fail-on", rule, "--json")
    assert (result.exit_code, len(json.loads(result.stdout)["failures"])) == (3 * fails, fails)


@pytest.mark.long
def test_only_a_new_finding_fails(cli, tmp_path):
    good, bad = (
        generate(tmp_path / pattern, 8, 200, pattern, rounds=50, snapshots=True)
        for pattern in ("round-robin", "incast")
    )
    for rule in ("incast", "finding", "major"):
        result = cli("compare", good, bad, "--fail-on", rule)
        assert (result.exit_code, f"FAILED {rule}: incast: incast is new" in result.stdout) == (3, True), result.stdout
        assert cli("compare", bad, good, "--fail-on", rule).exit_code == 0
    assert row(result.stdout, "schedule") == ["round-robin", "incast"]
    assert cli("compare", good, bad, "--fail-on", "window-churn").stdout.endswith("Passed: no rule was broken.\n")


def test_a_run_that_was_cut_short_does_not_pass_for_a_faster_one(cli, made):
    before, after = made("before"), made("after", ms=10)
    for file in after.glob("pe-000001.*"):
        file.unlink()
    result = cli("compare", before, after, "--fail-on", "seconds:10%")
    assert (result.exit_code, "FAILED complete: after" in result.stdout) == (3, True)
    assert row(result.stdout, "operations") == ["200", "unknown"]
    assert cli("compare", before, after).exit_code == 0


def test_several_runs_a_side(cli, made, tmp_path, monkeypatch):
    a, b, c, d = (made(name, ms=ms) for name, ms in (("a", 99), ("b", 101), ("c", 149), ("d", 151)))
    result = cli("compare", a, b, "vs", c, d, "--fail-on", "seconds:10%")
    assert (result.exit_code, row(result.stdout, "seconds")) == (3, ["100 ms", "150 ms (+50.0%)"])
    assert "give at least one run on each side" in cli("compare", a, b, "vs").stderr
    made("vs")
    monkeypatch.chdir(tmp_path)
    assert cli("compare", "a", "vs", "c").stdout.split()[:3] == ["a", "vs", "c"]


def test_a_job_that_failed_never_passes_and_has_no_speedup(cli, made):
    good, failed = made("good"), made("failed", ms=10)
    write_ending(failed, JobEnd(1))
    for words in ((good, failed), (failed, good), (good, "vs", good, failed)):
        result = cli("compare", *words, "--fail-on", "operations")
        assert (result.exit_code, "FAILED exit-status: failed" in result.stdout) == (3, True)
        assert (row(result.stdout, "speedup")[1], "(" in row(result.stdout, "seconds")[1]) == ("unknown", False)


def test_messages_are_shown_and_no_one_sided_zeros(cli, handmade):
    def write(name, size):
        run = handmade(2, name)
        for pe in run:
            pe.sample(5).tables[schema.MESSAGES] = []
            counts = dict.fromkeys(schema.MESSAGE_COUNTERS, 0) | {"issued_send": 10, "bytes_sent": size}
            pe.row(schema.MESSAGES, time_ns=1, communicator="comm:1", peer=1 - pe.pe, **counts)
        return run.write()

    result = cli("compare", write("before", 10**7), write("after", 15 * 10**6), "--fail-on", "message_bytes:10%")
    assert (result.exit_code, row(result.stdout, "message_bytes")) == (3, ["20 MB", "30 MB (+50.0%)"])
    assert "0 B" not in result.stdout


def test_bad_input(cli, made, handmade):
    one, hostile = made("one"), hostile_run(handmade).write()
    for words, status, message in (
        ([one], 2, "at least two runs"),
        ([one, one, "--fail-on", "second:10%"], 2, "did you mean seconds?"),
        ([one, one, "--fail-on", "incats"], 2, "did you mean incast?"),
        ([one, one, "--fail-on", "seconds:10"], 2, "as a percentage"),
        ([hostile, one, "--phase", "=HYPERLINK(\"x\",'y')"], 1, f"{one}: the run has no phase"),
    ):
        result = cli("compare", *words)
        assert (result.exit_code, message in result.stderr) == (status, True), result.stderr
    assert "two\\nEVENT_TYPE\\x1b[2J" in cli("compare", hostile, hostile).stdout


def test_every_documented_finding_can_be_a_rule():
    manual = (Path(__file__).parents[2] / "docs/reference/findings.md").read_text()
    table = manual[manual.index("| id |") :].partition("\n\n")[0]
    assert {id for line in table.splitlines() for id in re.findall(r"`([a-z-]+)`", line.split("|")[1])} <= set(IDS)
