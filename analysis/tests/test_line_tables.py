"""Source lines are found whatever addr2line can read, a loss is never final, and -g is advised only where it helps."""

import json
import re
import shutil
import subprocess

import pytest

import pcntr
from pcntr.callsites import dwarf
from pcntr.callsites.store import Symbols
from pcntr.format.binary import Binary
from pcntr.report import report

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ("cc", "addr2line"))), reason="it needs cc and addr2line")

HEADER = 'void put(void);\nstatic inline void inner(void) { put(); __asm__ volatile("nop"); }\n'
PROGRAM = '#include "inner.h"\nint main(void) {\n    inner();\n    return 0;\n}\n'
LIBRARY = '#include <stdio.h>\nvoid put(void) { printf("%p\\n", __builtin_return_address(0)); }\n'
INLINED = [("inner", "inner.h", 2), ("main", "app.c", 3)]


@pytest.fixture
def build(handmade, tmp_path):
    """A run with one site, which is the call in `inner` of a real binary."""

    def make(*flags, library=()):
        for name, text in (("inner.h", HEADER), ("app.c", PROGRAM), ("put.c", LIBRARY)):
            (tmp_path / name).write_text(text)
        subprocess.run(["cc", "-c", *library, "put.c"], cwd=tmp_path, check=True)
        subprocess.run(["cc", "-O2", "-no-pie", *flags, "-o", "app", "app.c", "put.o"], cwd=tmp_path, check=True)
        binary, made = tmp_path / "app", handmade()
        module = {"path": str(binary), "size": binary.stat().st_size, "mtime_ns": binary.stat().st_mtime_ns}
        made[0].metadata["modules"][0] = module
        offset = int(subprocess.check_output([binary]), 16)
        made[0].metadata["collector"]["wakeups"] = 100
        made[0].site(offset=offset, ns=90_000_000)
        return made.write(), module, offset

    return make


@pytest.fixture
def old_binutils(tmp_path, monkeypatch):
    """Leaves on PATH only an addr2line that answers as 2.35 does for DWARF 5: with the symbol, and no line."""

    def install():
        tools = tmp_path / "tools"
        tools.mkdir()
        answer = "echo $address; echo main; echo '??:?'"
        (tools / "addr2line").write_text(f"#!/bin/sh\necho >> $0.calls\nwhile read address; do {answer}; done\n")
        (tools / "addr2line").chmod(0o755)
        monkeypatch.setenv("PATH", str(tools))
        return tools / "addr2line.calls"

    return install


def saved(run, module, offset):
    chain = Symbols(run).of(Binary.of(module)).chains[offset]
    return [(level.function, level.file and level.file.rpartition("/")[2], level.line) for level in chain]


def save_a_loss(run, module, offset):
    addresses = {str(offset): [{"function": "main", "file": None, "line": None}]}
    (run / "symbols.json").write_text(json.dumps({"format": 1, "modules": [module | {"addresses": addresses}]}))


def why_no_lines(run):
    """All that the page says about it, which includes the summary's note."""
    return " ".join(re.findall(r"(?:Source lines</dt><dd>|Some sites are )(.*?)<", report(pcntr.load(run))))


@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-4", "-gdwarf-5 -gz", "-gdwarf-5 -flto"])
def test_lines_and_inlining_despite_an_old_addr2line(build, old_binutils, flags):
    run, module, offset = build(*flags.split())
    old_binutils()
    assert pcntr.load(run).sites()["site"].tolist() == ["inner.h:2"]
    assert saved(run, module, offset) == INLINED


@pytest.mark.parametrize("tools", ["this machine's", "old", "none"])
def test_split_dwarf(build, old_binutils, monkeypatch, tools):
    run, _, _ = build("-gdwarf-5", "-gsplit-dwarf")
    if tools == "old":
        old_binutils()
    elif tools == "none":
        monkeypatch.setenv("PATH", "/nowhere")
    assert pcntr.load(run).sites()["site"].tolist() == ["inner.h:2"]


def test_a_saved_loss_is_healed(build, old_binutils):
    run, module, offset = build("-gdwarf-5")
    save_a_loss(run, module, offset)
    old_binutils()
    pcntr.load(run)
    assert saved(run, module, offset) == INLINED


def test_a_loss_for_lack_of_time_is_not_final(build, old_binutils, monkeypatch):
    run, module, offset = build("-gdwarf-5")
    old_binutils()
    with monkeypatch.context() as patched:
        patched.setattr(dwarf, "locate", lambda path, functions, _, real=dwarf.locate: real(path, functions, 0))
        assert "-g" not in why_no_lines(run)
    assert saved(run, module, offset) == [("main", None, None)]
    assert pcntr.load(run).sites()["site"].tolist() == ["inner.h:2"]


def test_an_address_that_the_tables_leave_out_is_looked_for_once(build, old_binutils):
    run, _, _ = build(library=["-g"])
    calls = old_binutils()
    assert "the debug information of app has no lines" in why_no_lines(run)
    assert "-g" not in why_no_lines(run)
    assert calls.read_text() == "\n"


def test_a_binary_without_line_tables_gets_the_advice_even_once_it_is_gone(build, tmp_path):
    run, _, _ = build()
    pcntr.load(run)
    (tmp_path / "app").unlink()
    assert "in app (compile with -g" in why_no_lines(run)


def test_an_earlier_loss_whose_binary_is_gone_does_not_get_it(build, cli, tmp_path):
    run, module, offset = build("-gdwarf-5")
    save_a_loss(run, module, offset)
    (tmp_path / "app").unlink()
    for text in (why_no_lines(run), " ".join(cli("summary", run).stdout.split())):
        assert "app could not be read" in text and not re.search(r"\B-g\b", text)
