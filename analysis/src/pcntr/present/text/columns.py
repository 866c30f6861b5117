"""Tables and paragraphs as text."""

import textwrap
from collections.abc import Collection, Sequence

from rich.cells import cell_len, set_cell_size

from pcntr.units import printable

SCREEN_COLUMNS = 120
_TEXT_COLUMNS = 116


def wrapped(text: str, indent: int = 0) -> list[str]:
    lines = textwrap.wrap(text, _TEXT_COLUMNS - indent, break_long_words=False, break_on_hyphens=False)
    return [" " * indent + line for line in lines]


def shortened(text: str, width: int) -> str:
    return text if cell_len(text) <= width else f"{set_cell_size(text, width - 1)}…"


def aligned(rows: Sequence[Sequence[str]], left: Collection[int] = ()) -> list[str]:
    """A line for each row. Columns are aligned to the right, except those numbered in `left`."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        space = " " * (widths[column] - cell_len(cell))
        return cell + space if column in left else space + cell

    return ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in cells]
