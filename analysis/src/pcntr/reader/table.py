"""One CSV file as numpy columns."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from pcntr import schema
from pcntr.errors import RunError
from pcntr.reader import resaved
from pcntr.schema import TableSchema

_POOL = pa.system_memory_pool()
_READ = pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 24)


@dataclass
class Table:
    """Numbers are uint64, with 0 in empty cells; text columns are codes into `labels`."""

    rows: int
    numbers: dict[str, NDArray[np.uint64]]
    empty: dict[str, NDArray[np.bool_]]
    """Which cells are empty, for the columns that have any."""
    codes: dict[str, NDArray[np.int32]]
    labels: dict[str, list[str]]

    def signed(self, column: str) -> NDArray[np.int64]:
        return self.numbers[column].view(np.int64)

    def frame(self, columns: tuple[str, ...], required: tuple[str, ...] = ()) -> pd.DataFrame:
        """As pandas, with NA in empty cells. Required columns that identify a row become plain int64."""
        data: dict[str, object] = {}
        for name in columns:
            if name in self.codes:
                texts = np.array([label or None for label in self.labels[name]], dtype=object)
                data[name] = pd.array(texts[self.codes[name]], dtype="string")
            elif name in required and name not in schema.PEER_VALUES:
                data[name] = self.signed(name)
            else:
                data[name] = pd.arrays.IntegerArray(self.numbers[name], self.empty.get(name, np.zeros(self.rows, bool)))
        return pd.DataFrame(data)


def read_bytes(path: str, most: int = -1) -> bytes:
    try:
        with open(path, "rb", buffering=0 if most < 0 else -1) as file:
            return file.read(most)
    except OSError as error:
        raise RunError(f"cannot read {path}: {error.strerror}") from None


def read_table(path: str, kind: TableSchema, warn: Callable[[str], None], finished: bool = True) -> Table:
    """Parse a file as pcntr wrote it or, more slowly, as an editor or a spreadsheet saved it again."""
    data = read_bytes(path)
    if _is_as_written(data, kind):
        whole = data.rfind(b"\n") + 1
        # Once a PE has finished, a last line without its newline may be whole: leave that to the careful reader.
        if whole == len(data) or (whole and not finished):
            table = _parse(data[:whole], kind)
            if table is not None:
                if whole < len(data):
                    warn(resaved.CUT_SHORT)
                return table
    table = _parse(resaved.restore(path, data, kind, warn, finished), kind)
    if table is None:
        raise RunError(f"{path}: not a pcntr {kind.suffix} file")
    return table


def parse_as_written(data: bytes, kind: TableSchema) -> Table | None:
    """Whole lines, from the header on; None unless they are just as pcntr writes them."""
    return _parse(data, kind) if _is_as_written(data, kind) else None


@functools.cache
def empty_table(kind: TableSchema) -> Table:
    table = _parse(kind.header + b"\n", kind)
    assert table is not None
    return table


def _is_as_written(data: bytes, kind: TableSchema) -> bool:
    if not data.startswith((kind.header + b"\n", kind.header + b",")):
        return False
    step = schema.MAX_LINE_BYTES // 2
    return all(data.find(b"\n", start, start + step) >= 0 for start in range(0, len(data) - step, step))


@functools.cache
def _options(kind: TableSchema) -> pyarrow.csv.ConvertOptions:
    text = pa.dictionary(pa.int32(), pa.string())
    types = {name: text if name in kind.text else pa.uint64() for name in kind.columns}
    return pyarrow.csv.ConvertOptions(
        column_types=types, include_columns=kind.columns, null_values=[""], strings_can_be_null=False
    )


def _parse(data: bytes, kind: TableSchema) -> Table | None:
    """None if anything is amiss; `resaved` then repairs it or says what and where."""
    try:
        # Arrow's own pool hands its pages back after every small file, which costs a fifth of the time.
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(data), read_options=_READ, convert_options=_options(kind), memory_pool=_POOL
        )
    except pa.ArrowInvalid:
        return None
    rows = parsed.num_rows
    table = Table(rows, {}, {}, {}, {})
    zeros, everywhere = np.zeros(rows, np.uint64), np.ones(rows, bool)
    for name, chunks in zip(kind.columns, parsed.columns, strict=True):
        column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        if name in kind.text:
            table.codes[name] = column.indices.to_numpy()
            table.labels[name] = column.dictionary.to_pylist()
            if not all(resaved.is_plain_label(name, label, kind) for label in table.labels[name]):
                return None
        elif not column.null_count:
            table.numbers[name] = column.to_numpy()
        elif name in kind.required:
            return None
        elif column.null_count == rows:
            table.numbers[name], table.empty[name] = zeros, everywhere
        else:
            valid, values = column.buffers()
            known = np.unpackbits(np.frombuffer(valid, np.uint8), count=rows, bitorder="little").view(bool)
            table.numbers[name], table.empty[name] = np.frombuffer(values, np.uint64, rows) * known, ~known
    if rows and any(
        table.numbers[name].max() > most for name, most in resaved.LARGEST.items() if name in table.numbers
    ):
        return None
    return table
