"""The figures of `pcntr.plot`."""

import io
from pathlib import Path

import pytest

import pcntr
from generate_run import generate

FIGURES = ("pending", "overlap", "schedule", "imbalance", "matrix")


@pytest.fixture
def run(tmp_path):
    return generate(tmp_path / "run", 4, samples=20, pattern="incast", rounds=10)


def test_figures_show_the_analyses_numbers(run):
    loaded = pcntr.load(run)
    assert pcntr.plot.matrix(loaded, value="writes").axes[0].images[0].get_array().tolist() == [[10] * 4] * 4
    hosts = pcntr.plot.matrix(loaded, value="writes", by_host=True).axes[0]
    assert (hosts.images[0].get_array().tolist(), hosts.get_xticklabels()[0].get_text()) == ([[160]], "node0000")
    assert [bar.get_height() for bar in pcntr.plot.imbalance(loaded).axes[0].patches] == [80] * 4
    assert pcntr.plot.imbalance(loaded, grid=(2, 2)).axes[0].images[0].get_array().tolist() == [[80, 80]] * 2
    assert pcntr.plot.overlap(loaded).axes[0].lines[0].get_xydata()[-1].tolist() == [160, 160]
    assert [line.get_label() for line in pcntr.plot.schedule(loaded).axes[0].lines] == [f"PE {pe}" for pe in range(4)]
    assert max(path.vertices[:, 1].max() for path in pcntr.plot.pending(loaded).axes[0].collections[0].get_paths()) == 4


def test_what_lies_between_two_samples_is_drawn_as_open(handmade):
    made = handmade()
    made[0].sample(10, issued_read=3, completed_read=3, issued_write=3).sample(20, issued_write=5)
    axes = pcntr.plot.overlap(made.load()).axes[0]
    assert [path.get_extents().bounds for path in axes.collections[0].get_paths()] == [(0, 0, 3, 3)]
    assert str(axes.lines[0].get_xydata().tolist()) == "[[0.0, 0.0], [nan, nan], [3.0, 3.0], [3.0, 5.0]]"
    assert made.load().why_no_closeups == "the pcntr that recorded it took none"


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_of_nothing_says_so_and_keeps_a_phase_name_as_text(handmade, name):
    made = handmade()
    made[0].phase(1, 1, r"$\nonsense{$")
    figure = getattr(pcntr.plot, name)(made.load(), phase=r"$\nonsense{$")
    figure.savefig(io.BytesIO(), format="png")
    assert figure.texts[0].get_text().endswith(r"(call layer, phase $\nonsense{$)")
    assert all(axes.texts and not axes.axison for axes in figure.axes)


def test_the_example_in_the_docs_runs(run, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/reference/analysis.md").read_text()
    monkeypatch.chdir(run.rename(run.with_name("RUN")).parent)
    exec(page.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.endswith("incast\n")
    assert Path("pending.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("completed", "cuts"), [(0, []), (1, ["80 ms cut"])])
def test_idle_time_is_cut_from_a_figure_but_a_long_wait_is_not(handmade, completed, cuts):
    made = handmade()
    for count, ms in enumerate([1, 2, 3, 4, 85, 86, 87], 1):
        made[0].sample(ms, issued_write=count, completed_write=count * completed, peak_pending_write=1, ops_q0=count)
    run = made.load()
    assert [text.get_text() for text in pcntr.plot.pending(run).axes[0].texts] == cuts
    assert [text.get_text() for text in pcntr.plot.schedule(run).axes[0].texts] == ["80 ms cut"]
