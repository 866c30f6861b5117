"""A selection of a selection keeps only what both have."""

import pytest
from layouts import ANALYSES

import pcntr
from pcntr import SelectionError


@pytest.fixture
def run(handmade):
    made = handmade(3)
    for pe in made:
        pe.phase(0, 1, "solve").phase(10, 2, "swap", parent=1).phase(20, 3, "swap").phase(30, 0)
        pe.sample(5, issued_write=1).sample(15, issued_write=11).sample(25, issued_write=111)
        pe.site("shmem_put", offset=1, calls=1).site("shmem_p", offset=1, calls=10).site("shmem_p", offset=2, calls=100)
    return made.load()


@pytest.mark.parametrize(
    ("first", "second", "writes"),
    [
        ({"pe": [0, 1]}, {"pe": [1, 2]}, [111]),
        ({"phase": "solve", "pe": 0}, {"phase": "swap"}, [10]),
        ({"start": "10ms", "end": "20ms", "pe": 0}, {"start": 0, "end": "90ms"}, [10]),
        ({"site": "app+0x1", "pe": 0}, {"site": "shmem_p"}, [10]),
        ({"context": "default", "pe": 0}, {"context": "default"}, [111]),
    ],
)
def test_narrowing_twice_keeps_what_both_have(run, first, second, writes):
    assert run.select(**first).totals(**second)["issued_write"].tolist() == writes
    assert run.select(**second).totals(**first)["issued_write"].tolist() == writes


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"pe": [0, 1]}, {"pe": 2}),
        ({"phase": "solve"}, {"phase": "other"}),
        ({"end": "10ms"}, {"start": "20ms", "end": "30ms"}),
        ({"site": "shmem_put"}, {"site": "app+0x2"}),
        ({"context": "default"}, {"context": "ctx:1"}),
    ],
)
def test_every_analysis_and_figure_refuses_what_lies_outside(handmade, first, second):
    made = handmade(3)
    made[0].phase(0, 1, "solve").phase(10, 2, "other").sample(5).sample(5, "ctx:1")
    made[0].site("shmem_put", offset=1).site("shmem_p", offset=2)
    narrowed = made.load().select(**first)
    for name in ANALYSES:
        with pytest.raises(SelectionError, match=r"nothing is left|is empty"):
            getattr(narrowed, name)(**second)
    for name in pcntr.plot.__all__:
        with pytest.raises(SelectionError, match=r"nothing is left|is empty"):
            getattr(pcntr.plot, name)(narrowed, **second)
