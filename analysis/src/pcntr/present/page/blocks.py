"""What a report is made of. All text here is plain: the template escapes it."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import matplotlib.style
import matplotlib.text
from matplotlib.figure import Figure

from pcntr.callsites.excerpts import Excerpt
from pcntr.plot._style import drop_empty_panels
from pcntr.run import Run
from pcntr.units import or_unknown, printable, reworded

NOT_APPLICABLE = ""
MOST_ROWS = 100
_LONGEST_TEXT = 2000
_LOOK: Any = {
    **{"svg.hashsalt": "pcntr", "svg.fonttype": "path", "font.size": 9, "axes.edgecolor": "#8791a0"},
    **dict.fromkeys(("axes.labelcolor", "xtick.color", "ytick.color"), "#4a5564"),
}
_HEIGHT = 0.8
"""The share of a figure's height that is kept, since the page hides its title."""
LAYER_TITLES = {"call": "Call layer: what the program asked for", "fabric": "Fabric layer: what the network did"}


def shown(value: object) -> str:
    """The user's text, of bounded length and with control characters made visible."""
    text = str(value)
    return printable(text[:_LONGEST_TEXT]) + ("…" if len(text) > _LONGEST_TEXT else "")


@dataclass(frozen=True)
class Text:
    text: str
    kind: str = "lead"
    """`lead`, `verdict` (the main result), `more` (a footnote), `hint` (how to read it) or `layer` (a subheading)."""


class Fact(NamedTuple):
    label: str
    value: str


@dataclass(frozen=True)
class FactList:
    facts: Sequence[Fact]
    kind: str = "facts"
    """`facts` are shown large and side by side; a `list` has one to a line."""


@dataclass(frozen=True)
class Picture:
    """A figure of `pcntr.plot`. It is drawn when the page is rendered, so that the progress can be shown."""

    draw: Callable[[Run], Figure]
    description: str
    kind: str = "picture"

    def data_url(self, run: Run) -> str:
        image = io.BytesIO()
        with matplotlib.style.context(["default", _LOOK]):
            figure = self.draw(run)
            figure.suptitle("").set_visible(False)  # The page's headings say the same.
            drop_empty_panels(figure)
            for text in figure.findobj(matplotlib.text.Text):
                text.set_text(reworded(text.get_text(), run.pe_word))
            figure.set_figheight(figure.get_figheight() * _HEIGHT)
            figure.savefig(image, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


class Column(NamedTuple):
    key: str
    title: str
    show: Callable[[Any], str] | None = None
    """Given for numbers; a column without it holds text."""
    bar: bool = False
    code: bool = False


class Cell(NamedTuple):
    text: str
    number: float | None
    bar: float | None


@dataclass(frozen=True)
class TableBlock:
    columns: Sequence[Column]
    rows: list[list[Cell]]
    left_out: int
    kind: str = "table"


def table(rows: Sequence[Mapping[str, Any]], *columns: Column, most: int = MOST_ROWS) -> TableBlock:
    """The first `most` rows, and how many are left out."""
    listed = rows[:most]

    def cells(column: Column) -> list[Cell]:
        values = [row[column.key] for row in listed]
        if column.show is None:
            return [Cell("" if value is None else value, None, None) for value in values]
        largest = max(filter(None, values), default=0) if column.bar else 0
        return [
            Cell(of, None, None)
            if of == NOT_APPLICABLE
            else Cell(or_unknown(column.show, of), of, of / largest if of and largest else None)
            for of in values
        ]

    return TableBlock(columns, [list(row) for row in zip(*map(cells, columns), strict=True)], len(rows) - len(listed))


class Branch(NamedTuple):
    depth: int
    name: str
    seconds: str
    share: float
    tone: str


@dataclass(frozen=True)
class Tree:
    branches: Sequence[Branch]
    kind: str = "tree"


@dataclass(frozen=True)
class Card:
    """A finding."""

    id: str
    severity: str
    message: str
    advice: str | None
    site: str | None
    stake: str | None
    evidence: Sequence[Fact]
    source: Excerpt | None = None
    groups: Sequence[Fact] = ()
    kind: str = "card"


Block = Text | FactList | Picture | TableBlock | Tree | Card


@dataclass
class Section:
    id: str
    title: str
    blocks: list[Block] = field(default_factory=list)
