"""The tables that the C side declares are those that the Python side reads."""

import json
import re
import shutil
import sys

import pandas as pd
import pytest

from harness import ROOT, Runtime, succeed
from pcntr import schema


def declared_tables():
    """Each table's file, with its columns and whether they hold text."""
    counters = re.findall(r"^PCNTR_COUNTER\(\w+, (\w+)", (ROOT / "src/core/counters.def").read_text(), re.M)
    counter_columns = "".join(f'{{"{name}"}},' for name in counters)
    found = {}
    for path in (*ROOT.glob("src/**/*.c"), *ROOT.glob("collector/**/*.c")):
        source = path.read_text().replace('#include "core/counters.def"', counter_columns)
        for name, body in re.findall(
            r"(?:PCNTR_DECLARE_TABLE\(|pcntr_column )(\w+?)(?:,|_columns\[\])([^;]*);", source
        ):
            columns = re.findall(r'\{(?:\.name = )?"(\w+)"([^}]*)\}', body)
            assert f"{name}.csv" not in found
            found[f"{name}.csv"] = [(column, bool(re.search("PCNTR_(NAME|WORD)", rest))) for column, rest in columns]
    return found


def test_the_schemas_are_the_declarations():
    assert declared_tables() == {
        table.suffix: [(column, column in table.text) for column in table.columns] for table in schema.TABLES
    }


def test_a_job_writes_every_table_as_its_schema_says(out):
    openmpi = Runtime("openmpi")
    steps = ["begin", "a", "put", 1, "flush", "end", "unexpected", 300, "sleep", 2000]
    openmpi.watch(out, 2, openmpi.compile("mpi_script.c", linked=True), *steps, options=["--waits"])
    over_ucx = Runtime("openmpi-ucx-sm").watch(out.parent / "ucx", 2, openmpi.compile("mpi_ring.c"), 1)
    shutil.copy(over_ucx.directory / "pe-000000.sends.csv", out)
    spread = openmpi.watch(out.parent / "hosts", 2, openmpi.compile("mpi_ring.c"), 1, env={"LAUNCH_HOSTS": "2"})
    shutil.copy(spread.directory / "pe-000000.trips.csv", out)
    assert {path.name for path in out.glob("pe-000000.*.csv")} == {f"pe-000000.{of.suffix}" for of in schema.TABLES}
    for table in schema.TABLES:
        rows = pd.read_csv(out / f"pe-000000.{table.suffix}")
        assert tuple(rows.columns) == table.columns and len(rows)
        assert rows[list(table.required)].notna().all(axis=None)
        assert set(rows.select_dtypes(exclude="number")) <= set(table.text)


def edit(path, old, new):
    text = path.read_text()
    assert text.count(old) == 1, f"{path} no longer has {old}"
    path.write_text(text.replace(old, new))


def add_a_counter(tree):
    """As docs/architecture.md says."""
    with open(tree / "src/core/counters.def", "a") as counters:
        counters.write("PCNTR_COUNTER(RETRIES, retries)\n")
    types = tree / "include/shmemx/pcntr_types.h"
    edit(
        types,
        "    PCNTR_KNOWN_ERRORS",
        f"    PCNTR_KNOWN_RETRIES = 1 << {len(schema.COUNTERS)},\n    PCNTR_KNOWN_ERRORS",
    )
    reserve = re.search(r"uint64_t reserved\[(\d+)\]", types.read_text())
    edit(types, reserve[0], f"uint64_t retries, reserved[{int(reserve[1]) - 1}]")
    edit(tree / "analysis/src/pcntr/format/schema.py", '    "errors",\n', '    "errors",\n    "retries",\n')
    filled = "= PCNTR_CALL_COUNTERS | PCNTR_KNOWN_RETRIES;\nsample->counters[PCNTR_RETRIES] = 42;"
    edit(tree / "src/core/call_layer.c", "sample->known = PCNTR_CALL_COUNTERS;", f"sample->known {filled}")


# Without the slow reader for files that an editor has saved.
READ = """
import sys, pcntr, pcntr.format.resaved
del pcntr.format.resaved.restore
print(pcntr.load(sys.argv[1], cache=False).totals(layer="call").to_json(orient="records"))
"""


@pytest.mark.long
def test_a_counter_can_be_added_the_documented_way(out, tmp_path):
    mpich, tree, old_run = Runtime("mpich"), tmp_path / "tree", tmp_path / "old"
    shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns("build", ".*", "runs", "img", "__pycache__"))
    add_a_counter(tree)
    options = ["--without-shmem", "--without-libfabric", "--disable-static", "--enable-werror", "CFLAGS=-O0"]
    succeed([tree / "configure", *options, f"MPICC={mpich.compiler}"], cwd=tmp_path)
    succeed(["make", "-j2", "libpcntr-mpi.la"], cwd=tmp_path)
    ring = mpich.compile("mpi_ring.c")
    mpich.launch(out, 2, "env", f"LD_PRELOAD={tmp_path}/.libs/libpcntr-mpi.so", ring, 7)
    mpich.watch(old_run, 2, ring, 7)

    new_reader = {"PYTHONPATH": str(tree / "analysis" / "src")}
    for reader, run, retries in ((new_reader, out, 42), (new_reader, old_run, None), ({}, out, "absent")):
        totals = json.loads(succeed([sys.executable, "-c", READ, run], reader))
        assert [(row["issued_write"], row.get("retries", "absent")) for row in totals] == [(7, retries)] * 2
        top = json.loads(succeed([sys.executable, "-m", "pcntr", "top", run, "--json"], reader))
        assert [pe["writes"] for pe in top["status"]] == [7, 7]
