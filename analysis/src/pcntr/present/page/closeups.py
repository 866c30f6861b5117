"""The section that shows typical exchanges, before the sections on the whole run."""

from collections.abc import Iterator
from functools import partial

from pcntr import plot
from pcntr.present.closeups import Typical
from pcntr.present.page.blocks import LAYER_TITLES, Block, Column, Picture, Section, Text, table
from pcntr.present.results import Results
from pcntr.units import format_count, format_seconds

_HINT = (
    "A close-up is one exchange, sampled at every call. Pending is issued minus completed: a peak of 1 means that "
    "each operation waits for the one before. If the curve of writes against reads runs flat and then straight up, the "
    "reads and the writes do not overlap. The targets are divided into four quarters by number; if these fill one "
    "after the other, all PEs aim at the same targets at once, which is an incast. "
    "Add --closeup ID to any command to see another."
)


def section(of: Results) -> Section:
    blocks: list[Block] = []
    for typical in of.closeups.shown:
        blocks += [Text(typical.description), *_pictures(typical)]
    if len(of.closeups.rows) > 1:
        rows = [row | {"sites": ", ".join(row["sites"]), "note": _note(row)} for row in of.closeups.rows]
        columns = (
            Column("id", "Close-up", str),
            Column("sites", "Sites", code=True),
            Column("start", "Start", format_seconds),
            Column("seconds", "Length", format_seconds, bar=True),
            Column("pes", "PEs", format_count),
            Column("operations", "Operations", format_count),
            Column("note", "Note"),
        )
        blocks.append(table(rows, *columns, most=8))
    if of.closeups.shown:
        blocks.append(Text(_HINT, "hint"))
    return Section("closeups", "Inside one exchange", blocks)


def _note(row: dict[str, object]) -> str:
    notes = {"typical": row["typical"], "warm-up": row["warm_up"], "a part": not row["whole"]}
    return ", ".join(note for note, holds in notes.items() if holds)


def _pictures(typical: Typical) -> Iterator[Block]:
    for layer, seen in typical.layers.items():
        figures = (
            (plot.schedule, seen.schedule_shape, "What each quarter had received"),
            (plot.pending, seen.peak_write or seen.peak_read or seen.latency_seconds, "Pending operations"),
            (plot.overlap, seen.read_write_shape, "Issued writes against completed reads"),
        )
        pictures = [
            Picture(partial(draw, layer=layer, closeup=typical.id), f"{what} in close-up {typical.id}, {layer} layer")
            for draw, has_data, what in figures
            if has_data
        ]
        if pictures and len(typical.layers) > 1:
            yield Text(LAYER_TITLES[layer], "layer")
        yield from pictures
