"""Batches, worker processes, Dask and the cache must not change any result."""

import dataclasses
import json
import os

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcntr
from generate_run import generate
from pcntr.engine import digest
from pcntr.engine.bins import Bins
from pcntr.format import pe, table
from pcntr.summary import summarize


@pytest.fixture
def run(tmp_path):
    return generate(tmp_path / "run", 40, samples=80, pattern="permuted", team=8)


def assert_same_results(one, other):
    assert summarize(one) == summarize(other)
    for analysis in ("pending", "overlap", "schedule", "imbalance", "matrix"):
        ours, theirs = getattr(one, analysis)(), getattr(other, analysis)()
        for field in dataclasses.fields(ours):
            if isinstance(frame := getattr(ours, field.name), pd.DataFrame):
                pd.testing.assert_frame_equal(frame, getattr(theirs, field.name), check_exact=True)


@pytest.mark.parametrize("where", [{}, {"phase": "solve", "start": "70ms"}])
def test_many_batches_give_what_one_gives(run, monkeypatch, where):
    whole = pcntr.load(run).select(**where)
    summarize(whole)
    monkeypatch.setattr(digest, "BATCH_PES", 7)
    progress = []
    assert_same_results(whole, pcntr.load(run, progress=lambda *done: progress.append(done)).select(**where))
    assert progress[:6] == [(done, 40) for done in (7, 14, 21, 28, 35, 40)]


def test_a_fault_in_a_worker_process_keeps_its_message(run, monkeypatch):
    monkeypatch.setattr(digest, "BATCH_PES", 7)
    (run / "pe-000030.samples.csv").write_text("a shopping list\n")
    with pytest.raises(pcntr.RunError, match=r"pe-000030\.samples\.csv, line 1: found no header"):
        pcntr.load(run).totals()


@pytest.mark.long
def test_dask_workers_give_the_local_results(run, monkeypatch, cli):
    distributed = pytest.importorskip("distributed", reason="Dask is not installed")
    monkeypatch.setattr(digest, "BATCH_PES", 7)
    local = pcntr.load(run)
    expected, page = json.loads(json.dumps(summarize(local))), pcntr.report.report(local)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback) as cluster:
        monkeypatch.setattr(pe, "read_table", lambda *_: pytest.fail("samples were read here, not on the workers"))
        assert_same_results(local, pcntr.load(run, scheduler=cluster.scheduler_address))
        assert json.loads(cli("summary", run, "--json", "--scheduler", cluster.scheduler_address).stdout) == expected
        assert cli("report", run, "-o", "-", "--scheduler", cluster.scheduler_address).stdout == page + "\n"


def test_a_second_look_reads_no_table_and_writes_nothing_into_the_run(run, monkeypatch):
    (run / "pe-000003.peers.csv").unlink()
    names = sorted(os.listdir(run))
    run.chmod(0o555)
    first = summarize(pcntr.load(run, cache=True))
    run.chmod(0o755)
    monkeypatch.setattr(pe, "read_table", lambda *_: pytest.fail("the run was read again"))
    assert summarize(pcntr.load(run, cache=True)) == first
    assert first["warnings"] and sorted(os.listdir(run)) == names


def test_the_cache_notices_changed_files_and_other_selections(run):
    def first_total(**where):
        return pcntr.load(run, cache=True).totals(**where)["bytes_read"].tolist()[0]

    assert (first_total(), first_total(phase="setup")) == (128000, 0)
    path = run / "pe-000000.samples.csv"
    before = path.stat()
    path.write_text(path.read_text().replace(",128000,", ",128008,"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first_total() == 128008
    path.unlink()
    assert first_total() is pd.NA


def test_a_damaged_or_unwritable_cache_only_costs_time(run, own_cache, monkeypatch):
    expected = summarize(pcntr.load(run, cache=True))
    entries = list(own_cache.iterdir())
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-9])
    assert summarize(pcntr.load(run, cache=True)) == expected
    monkeypatch.setenv("XDG_CACHE_HOME", str(entries[0]))
    assert summarize(pcntr.load(run, cache=True)) == expected


@given(st.lists(st.lists(st.tuples(st.integers(0, 2**40), st.integers(0, 99)), max_size=20), min_size=1, max_size=5))
def test_bins_keep_sums_and_peaks_however_the_data_is_split(parts):
    merged, whole = Bins(1, 1, most=6), Bins(1, 1, most=6)
    for part in parts:
        keys, values = np.array(part, np.int64).reshape(-1, 2).T
        bins = Bins(1, 1, most=6)
        for into in (bins, whole):
            into.add(keys, np.array([values, values]))
        merged.merge(bins)
    cells = {}
    for bins in (merged, whole):
        bins.compact()
    for key, value in (pair for part in parts for pair in part):
        cells.setdefault(key >> whole.shift, []).append(value)
    assert len(cells) <= 6
    for bins in (merged, whole):
        found = dict(zip(bins.keys.tolist(), bins.values.T.tolist(), strict=True))
        assert found == {key: [sum(values), max(values)] for key, values in cells.items()}


def test_a_file_of_several_parser_blocks_reads_as_one(handmade, monkeypatch):
    made = handmade()
    for row in range(1, 200):
        made[0].sample(row / 4, f"win:{row // 9}", issued_write=row).sample(row / 4, "pe", "fabric", target=row)
    expected = made.load().samples
    monkeypatch.setattr(table, "_READ", pyarrow.csv.ReadOptions(use_threads=False, block_size=1000))
    pd.testing.assert_frame_equal(made.load().samples, expected)
    assert expected["target"].dropna().tolist() == list(range(1, 200))
