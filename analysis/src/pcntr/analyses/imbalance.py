"""Load imbalance: how the work differs between PEs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pcntr.analyses.damage import lacking
from pcntr.analyses.matrix import Matrix, MatrixDigest, matrix, message_matrix
from pcntr.analyses.messages import MessagePairsDigest, messages, why_not_kept
from pcntr.analyses.totals import choose_layer, times, totals
from pcntr.callsites.source import Source
from pcntr.engine.frames import frame_of
from pcntr.errors import SelectionError
from pcntr.format import schema

METRICS = ("operations", "bytes", "target", "library_seconds")
OUTLIER_FACTOR = 1.5
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Imbalance:
    """The result of `Run.imbalance`."""

    layer: str
    table: pd.DataFrame
    """Per `pe`: `host`, `operations`, `bytes`, `target` and `library_seconds`. These include what a PE aimed at
    itself, which the call layer also shows apart as `self_operations` and `self_bytes`."""
    metrics: pd.DataFrame
    """Indexed by metric: `min`, `mean`, `max`, `max_over_mean` and `max_pe`."""
    outliers: pd.DataFrame
    """`metric`, `pe`, `value` and `over_mean`, where a PE has over 1.5 times both the mean and the median."""
    grid: tuple[int, int] | None
    """Rows and columns of the process grid, with PEs numbered along the rows."""
    two_sided: bool = False
    """Whether `operations` and `bytes` are the messages that a PE sent, and `target` those that it received."""

    def on_grid(self, metric: str = "operations") -> pd.DataFrame:
        """Returns the column `metric` of `table` laid out on the grid. Raises `SelectionError` without a grid."""
        if self.grid is None:
            raise SelectionError("the traffic shows no process grid: give one, as grid=(rows, columns)")
        cells = np.full(self.grid[0] * self.grid[1], np.nan)
        cells[self.table["pe"].to_numpy()] = self.table[metric].to_numpy(float, na_value=np.nan)
        return pd.DataFrame(cells.reshape(self.grid))


def imbalance(source: Source, layer: str | None = None, grid: tuple[int, int] | None = None) -> Imbalance:
    layer = choose_layer(source, layer)
    _check_grid(source, grid)
    counts = totals(source, layer)
    counts["operations"] = counts["issued_write"] + counts["issued_read"]
    counts["bytes"] = counts["bytes_written"] + counts["bytes_read"]
    table = _table(source, counts, source.digest(MatrixDigest).to_self if layer == "call" else {})
    return Imbalance(layer, table, *_statistics(table), grid or infer_grid(matrix(source.on_all_pes())))


def message_imbalance(source: Source, grid: tuple[int, int] | None = None) -> Imbalance:
    _check_grid(source, grid)
    names = {"issued_send": "operations", "bytes_sent": "bytes", "completed_receive": "target"}
    counts = messages(source).totals.set_index("pe").rename(columns=names)
    # A PE that has no row sent nothing, unless the selection is one that messages are not kept by.
    pes, known = pd.Index(source.present, name="pe", dtype="int64"), why_not_kept(source) is None
    counts = counts.reindex(pes, fill_value=0 if known else None).reset_index()
    to_self = dict.fromkeys(pes, (0, 0)) | source.digest(MessagePairsDigest).to_self if known else {}
    lost = lacking(source, schema.MESSAGES.suffix)
    counts.loc[counts["pe"].isin(lost), list(names.values())] = pd.NA
    table = _table(source, counts, {pe: sent for pe, sent in to_self.items() if pe not in lost})
    return Imbalance("call", table, *_statistics(table), grid or infer_grid(message_matrix(source.on_all_pes())), True)


def _check_grid(source: Source, grid: tuple[int, int] | None) -> None:
    if grid is not None and (min(grid) < 1 or grid[0] * grid[1] != source.pes):
        raise SelectionError(f"a grid of {grid[0]}×{grid[1]} does not hold the run's {source.pes} PEs")


def _table(source: Source, counts: pd.DataFrame, to_self: dict[int, tuple[int, int]]) -> pd.DataFrame:
    pes = counts["pe"].tolist()
    table = frame_of(
        [(pe, source.overview.hosts.get(pe), *to_self.get(pe, (None, None))) for pe in pes],
        {"pe": "int64", "host": "string", "self_operations": "UInt64", "self_bytes": "UInt64"},
    )
    for at, name in enumerate(("operations", "bytes", "target"), 2):
        table.insert(at, name, counts[name])
    table.insert(5, "library_seconds", times(source).set_index("pe")["library_seconds"].reindex(pes).array)
    return table


def _statistics(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    metrics: list[tuple[object, ...]] = []
    outliers: list[tuple[object, ...]] = []
    for metric in METRICS:
        known = table.dropna(subset=[metric])
        values, pes = known[metric].to_numpy(float), known["pe"].to_numpy()
        if not len(values):
            metrics.append((metric, None, None, None, None, None))
            continue
        mean, most = values.mean(), values.max()
        metrics.append((metric, values.min(), mean, most, most / mean if mean else None, pes[values.argmax()]))
        high = np.flatnonzero(values > OUTLIER_FACTOR * max(mean, np.median(values)))
        outliers += [
            (metric, pes[at], values[at], values[at] / mean) for at in sorted(high, key=lambda at: -values[at])
        ]
    figures = dict.fromkeys(("min", "mean", "max", "max_over_mean"), "Float64")
    return (
        frame_of(metrics, {"metric": "str", **figures, "max_pe": "Int64"}).set_index("metric"),
        frame_of(outliers, {"metric": "str", "pe": "int64", "value": "float64", "over_mean": "float64"}),
    )


def infer_grid(traffic: Matrix) -> tuple[int, int] | None:
    """The grid on which nearly all operations go to neighbours, and nearly all neighbours exchange some."""
    pes = traffic.pes
    pairs = traffic.pairs[traffic.pairs["origin"] != traffic.pairs["target"]]
    if traffic.block > 1 or not 0 < len(pairs) < pes * (pes - 1):
        return None
    origin, target = pairs["origin"].to_numpy(), pairs["target"].to_numpy()
    weight = pairs["operations"].to_numpy(float)
    links = pd.unique(np.minimum(origin, target) * pes + np.maximum(origin, target))
    low, high = links // pes, links % pes
    for columns in np.flatnonzero(pes % np.arange(1, pes // 2 + 1) == 0)[1:] + 1:
        rows = pes // columns
        across = np.count_nonzero((high - low == 1) & (high % columns != 0))
        down = np.count_nonzero(high - low == columns)
        if across >= _NEARLY_ALL * rows * (columns - 1) and down >= _NEARLY_ALL * (rows - 1) * columns:
            near = ((origin - target + 1) % columns <= 2) & ((origin // columns - target // columns + 1) % rows <= 2)
            if weight[near].sum() >= _NEARLY_ALL * weight.sum():
                return int(rows), int(columns)
    return None
