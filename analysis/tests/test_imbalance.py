"""Load imbalance, the process grid and the matrix."""

import pytest

import pcntr
from generate_run import generate
from pcntr.analyses import matrix


def test_a_stencil_stands_as_2_3_4_on_its_grid(tmp_path):
    result = pcntr.load(generate(tmp_path / "run", 9, 4, "stencil", rounds=1)).imbalance()
    for metric in ("operations", "target"):
        assert (result.on_grid(metric) / 2).to_numpy().tolist() == [[2, 3, 2], [3, 4, 3], [2, 3, 2]]
    assert result.metrics.loc["operations", ["max_over_mean", "max_pe"]].tolist() == [1.5, 4]
    assert result.outliers.empty


@pytest.mark.parametrize(("rows", "columns"), [(2, 2), (2, 3), (3, 2), (4, 3), (2, 8), (4, 4), (5, 6)])
@pytest.mark.parametrize("periodic", [False, True])
def test_the_grid_is_inferred(handmade, rows, columns, periodic):
    made = handmade(rows * columns)
    for pe in made:
        for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            y, x = pe.pe // columns + down, pe.pe % columns + right
            if periodic or (0 <= y < rows and 0 <= x < columns):
                pe.peer(y % rows * columns + x % columns, writes=100)
        pe.peer(0, reads=1)
    assert made.load().imbalance().grid == (rows, columns)


@pytest.mark.parametrize(
    ("pattern", "pes", "team"),
    [("incast", 9, 9), ("incast", 16, 4), ("stencil", 7, 7), ("random", 4, 4), ("random", 6, 6)],
)
def test_other_traffic_has_no_grid_unless_given_one(tmp_path, pattern, pes, team):
    run = pcntr.load(generate(tmp_path / "run", pes, 2, pattern, team))
    assert run.imbalance().grid is None
    assert run.imbalance(grid=(1, pes)).on_grid().shape == (1, pes)
    with pytest.raises(pcntr.SelectionError, match="does not hold"):
        run.imbalance(grid=(5, 5))


def test_outliers_own_traffic_and_hosts(handmade):
    made = handmade(4)
    for pe in made:
        pe.metadata["host"] = "ab"[pe.pe // 2]
        pe.sample(1, issued_write=11, issued_read=2, bytes_written=88, bytes_read=8)
        pe.peer(3, writes=4, bytes_written=32).peer(3, writes=6, bytes_written=48)
        pe.peer(pe.pe, reads=2, bytes_read=8).peer(None, writes=1, bytes_written=8)
    run = made.load()
    table = run.imbalance().table
    assert table["target"].tolist() == [2, 2, 2, 42]
    assert table["self_operations"].tolist() == [2, 2, 2, 12]
    assert run.imbalance().outliers.to_numpy().tolist() == [["target", 3, 42, 3.5]]
    assert run.matrix().dense().to_numpy().tolist() == [[2, 0, 0, 10], [0, 2, 0, 10], [0, 0, 2, 10], [0, 0, 0, 12]]
    assert run.matrix().dense("bytes", most=2).to_numpy().tolist() == [[16, 160], [0, 176]]
    by_host = run.matrix().by_host[["origin", "target", "operations"]]
    assert by_host.to_numpy().tolist() == [["a", "a", 4], ["a", "b", 20], ["b", "b", 24]]
    assert "not per time" in run.matrix(start="1ms").unavailable


def test_a_matrix_with_too_many_pairs_is_summed_in_blocks_and_targets_stay_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(matrix, "MOST_PAIRS", 100)
    run = pcntr.load(generate(tmp_path / "run", 72, 2, "incast", rounds=1))
    result = run.matrix()
    assert (result.block, len(result.pairs)) == (8, 81)
    assert set(result.pairs["operations"]) == {2 * 8 * 8}
    assert set(run.totals()["target"]) == {2 * 72}
