"""Call sites, from runs whose stacks and lines the tests choose."""

import json
import random
import shutil
import subprocess

import pytest
from handmade import HandmadeRun
from hypothesis import given
from hypothesis import strategies as st

import pcntr
from pcntr.callsites.addr2line import locate
from pcntr.format import symbols


def write_symbols(made, places):
    """`places` gives each offset in the executable a file and a line."""
    addresses = {str(at): [{"function": "main", "file": file, "line": line}] for at, (file, line) in places.items()}
    module = made[0].metadata["modules"][0] | {"addresses": addresses}
    (made.write() / symbols.FILE_NAME).write_text(json.dumps({"format": 1, "modules": [module]}))
    return made.directory


def stack(calls, caller):
    return {"calls": calls, "frames": [[0, 0x10], [0, caller]]}


@given(st.lists(st.integers(1, 2**40), min_size=1, max_size=6), st.integers(0, 2**45), st.integers(0, 2**64 - 1))
def test_skipping_frames_keeps_the_totals(tmp_path_factory, weights, unsampled, size):
    made = HandmadeRun(tmp_path_factory.mktemp("run"), 1)
    calls = sum(weights) + unsampled
    made[0].site(offset=0x10, calls=calls, bytes=size, stacks=[stack(of, 0x20 + n) for n, of in enumerate(weights)])
    places = {0x10: ("/layer.c", 1)} | {0x20 + n: ("/app.c", n + 1) for n in range(len(weights))}
    sites = pcntr.load(write_symbols(made, places), skip_frames="layer.c").sites()
    assert (sum(sites["calls"].tolist()), sum(sites["bytes"].tolist())) == (calls, size)
    # What the stacks do not cover is not handed to the lines that they happen to have.
    assert ("layer.c:1" in set(sites["site"])) == (sum(weights) < 0.9 * calls)


def test_a_line_that_polls_itself_through_a_middleware_raises_nothing(handmade):
    made = handmade(2)
    stacks = [stack(60_000, 0x20), stack(40_000, 0x21)]
    made[0].site(offset=0x10, calls=100_000, self_calls=60_000, order=[0, 1], stacks=stacks)
    run = write_symbols(made, {0x10: ("/layer.c", 1), 0x20: ("/app.c", 1), 0x21: ("/app.c", 2)})
    assert [finding.site for finding in pcntr.load(run).findings()] == ["layer.c:1"]
    assert pcntr.load(run, skip_frames="layer.c").findings() == []


def test_lines_that_are_timed_together_get_one_finding(handmade):
    made = handmade()
    made[0].metadata["collector"]["wakeups"] = 100
    stacks = [stack(1, 0x20 + line) for line in range(4)]
    made[0].site("MPI_Barrier", "barrier", 0x10, calls=4, bytes=0, ns=32_000_000, stacks=stacks)
    made[0].sites["phases"] = [{"phase": 0, "entries": 1, "ns": 100_000_000, "library_ns": 32_000_000}]
    places = {0x10: ("/layer.c", 1)} | {0x20 + line: ("/app.c", line + 1) for line in range(4)}
    (finding,) = pcntr.load(write_symbols(made, places), skip_frames="layer.c").findings()
    assert (finding.id, finding.seconds, finding.evidence["calls"]) == ("costly-call", pytest.approx(0.032), 4)
    assert {finding.site, *finding.related_sites} == {f"app.c:{line}" for line in range(1, 5)}
    assert "cannot tell how the time divides" in finding.message


def test_files_of_one_name_are_told_apart(handmade):
    made = handmade()
    made[0].site(offset=1).site(offset=2).site(offset=3)
    run = pcntr.load(write_symbols(made, {1: ("/a/x/io.c", 5), 2: ("/a/y/io.c", 5), 3: ("/a/y/main.c", 5)}))
    assert sorted(run.sites()["site"]) == ["main.c:5", "x/io.c:5", "y/io.c:5"]
    assert list(run.sites(site="/a/y/io.c:5")["site"]) == ["y/io.c:5"]


def test_lines_of_another_build_are_not_used(handmade):
    made = handmade(2)
    made[0].site(offset=1)
    made[1].site(offset=1).metadata["modules"][0]["build_id"] = "ff"
    assert list(pcntr.load(write_symbols(made, {1: ("/app.c", 5)})).sites()["site"]) == ["app+0x1"]


@pytest.mark.parametrize(
    "content", ["", "[]", '{"modules": 3}', '{"modules": [{"path": "/a", "addresses": {"x": 1}}]}']
)
def test_a_damaged_symbols_file_is_ignored(handmade, content):
    made = handmade()
    made[0].site(offset=1)
    (made.write() / symbols.FILE_NAME).write_text(content)
    assert list(made.load().sites()["site"]) == ["app+0x1"]


@pytest.mark.parametrize("skips_self", [False, True])
@pytest.mark.parametrize(("pes", "copies"), [(4, 2), (4, 4), (7, 2), (12, 4)])
@pytest.mark.parametrize("kind", ["round-robin", "incast", "permuted"])
def test_an_unrolled_exchange_keeps_its_class(handmade, kind, pes, copies, skips_self):
    made = handmade(pes)
    for pe in made:
        order = [(pe.pe * (kind == "round-robin") + step) % pes for step in range(pes)]
        if kind == "permuted":
            random.Random(pe.pe).shuffle(order)
        walks = [[peer for peer in order[copy::copies] if peer != pe.pe or not skips_self] for copy in range(copies)]
        for copy in sorted(filter(walks.__getitem__, range(copies)), key=lambda copy: order.index(walks[copy][0])):
            pe.site(offset=copy + 1, order=walks[copy] * (3 if len(walks[copy]) > 1 else 1))
    schedule = pcntr.load(write_symbols(made, dict.fromkeys(range(1, copies + 1), ("/app.c", 9)))).schedule()
    assert (schedule.kind, schedule.site, len(schedule.sites)) == (kind, "app.c:9", 1)


@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("addr2line")), reason="it needs cc and addr2line")
@pytest.mark.parametrize(("strip", "hidden"), [([], "hidden"), (["-s"], None), (["-Wl,-x"], None)])
def test_without_its_symbol_a_function_does_not_take_the_name_of_the_one_before(tmp_path, strip, hidden):
    (tmp_path / "app.c").write_text(
        "#include <stdio.h>\n"
        'void report(void) { printf("%p\\n", __builtin_return_address(0)); }\n'
        "void exported(void) { report(); }\n"
        "static void hidden(void) { report(); }\n"
        "int main(void) { exported(); hidden(); }\n"
    )
    subprocess.run(["cc", "-no-pie", "-rdynamic", *strip, "-o", "app", "app.c"], cwd=tmp_path, check=True)
    offsets = [int(word, 16) for word in subprocess.check_output([tmp_path / "app"]).split()]
    found = locate("addr2line", str(tmp_path / "app"), offsets, 60)
    assert [found[offset][0].function for offset in offsets] == ["exported", hidden]
