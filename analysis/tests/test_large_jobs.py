"""What makes a job of very many PEs cheap to summarize changes none of its results."""

import pickle

import pytest
from layouts import assert_equal

import pcntr
from generate_run import generate
from pcntr.analyses.waiting import columns
from pcntr.engine.packed import PackedRows
from pcntr.format.files import parse_object
from pcntr.format.metadata import Metadata
from pcntr.format.repeats import parse_with_shared_frames
from pcntr.format.sites import parse_sites
from pcntr.present.results import results_of


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Half of its PEs keep a time series."""
    path = tmp_path_factory.mktemp("large") / "run"
    return generate(path, 8, samples=100, pattern="incast", layout="host", pes_per_host=4, series=4)


def test_the_table_of_waiting_is_the_same_in_blocks_of_any_size(job, monkeypatch):
    whole = pcntr.load(job).account()
    monkeypatch.setattr(columns, "BLOCK_PES", 3)
    assert_equal(pcntr.load(job).account(), whole)
    assert len(whole.waits) > 4


def test_a_summary_reads_again_only_the_pes_of_the_close_up_that_it_shows(job):
    passes = []
    results = results_of(pcntr.load(job, progress=lambda _, pes: passes.append(pes)))
    assert results.complete
    assert len(results.closeups.shown) == 1
    assert passes == [8, 4]


@pytest.mark.parametrize(
    "text",
    [
        '{"a":[{"calls":1,"frames":[[0,1],[-1,2]]},{"calls":2,"frames":[[0,3]]}],"frames":[[0,1,null,2]]}',
        '{"a":Infinity,"b":{"calls":1,"frames":[[0,1]]}}',
        '{"a":"NaN é","b":{"calls":1,"frames":[[0,1]]}}',
        '{"a":",\\"frames\\":[[0,1]]}","b":{"calls":1,"frames":[[0,2]]}}',
        '{"calls":1,"frames":[[0,,1]]}',
        '{"calls":1,"frames":[[0,1]]',
    ],
)
def test_shared_frames_are_parsed_as_any_json(text):
    assert parse_with_shared_frames(text.encode()) == parse_object(text.encode())


def test_equal_frames_name_each_pes_own_modules():
    for path in ("/one", "/other"):
        raw = parse_with_shared_frames(b'{"sites":[{"stacks":[{"calls":1,"frames":[[0,7]]}]}]}')
        sites = parse_sites(raw, Metadata({"modules": [{"path": path}]}))
        assert sites.sites[0].stacks(sites.frames.modules) == [(((path, 7),), 1, 0)]


def test_packed_rows_keep_their_order():
    first, second = PackedRows(), PackedRows()
    assert not first
    first.extend(range(2000))
    first.append(2000)
    second.append(2001)
    first.merge(pickle.loads(pickle.dumps(second)))
    first.append(2002)
    assert list(first) == list(range(2003))
