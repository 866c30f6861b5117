"""One close-up of one PE, as the samples that it is."""

import numpy as np

from pcntr.format import schema
from pcntr.format.pe import PEFiles
from pcntr.format.table import Table


def closeup_samples(files: PEFiles, number: int | None) -> Table:
    """The rows of the PE's close-up of that `number`, with the columns of the samples file and `site`."""
    table = files.table(schema.CLOSEUPS)
    rows = np.flatnonzero(table.signed("closeup") == (-1 if number is None else number))
    absent = set(schema.SAMPLE_VALUES) - table.numbers.keys()
    return Table(
        len(rows),
        {name: column[rows] for name, column in table.numbers.items()}
        | dict.fromkeys(absent, np.zeros(len(rows), np.uint64)),
        {name: column[rows] for name, column in table.empty.items()} | dict.fromkeys(absent, np.ones(len(rows), bool)),
        {name: column[rows] for name, column in table.codes.items()},
        table.labels,
    )
