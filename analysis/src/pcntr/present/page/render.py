"""Turns sections into one HTML file."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import jinja2

from pcntr import __version__
from pcntr.engine.digest import Progress
from pcntr.present.labels import labelled
from pcntr.present.page.blocks import Fact, Picture, Section, shown
from pcntr.run import Run
from pcntr.units import format_share, reworded


@dataclass(frozen=True)
class Page:
    name: str
    sections: Sequence[Section]
    command: str = ""
    about: Sequence[str] = ()
    headline: Sequence[Fact] = ()
    notices: Sequence[str] = ()
    site_labels: Mapping[str, str] = field(default_factory=dict)
    quoted_files: Sequence[str] = ()


class _Url:
    """A data URL, which is ours and far longer than any text may be."""

    def __init__(self, url: str) -> None:
        self._url = url

    def __html__(self) -> str:
        return self._url


def render(page: Page, run: Run | None = None, progress: Progress | None = None) -> str:
    """The page as HTML. Its pictures are drawn from `run`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pcntr.present", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else labelled(shown(value), page.site_labels),
    )
    environment.filters["share"] = format_share
    environment.filters["worded"] = lambda text, capital=True: reworded(text, run.pe_word if run else "PE", capital)
    sections = [section for section in page.sections if section.blocks]
    total = sum(isinstance(block, Picture) for section in sections for block in section.blocks)
    drawn = 0

    def draw(picture: Picture) -> _Url:
        nonlocal drawn
        assert run is not None
        url, drawn = picture.data_url(run), drawn + 1
        if progress:
            progress(drawn, total)
        return _Url(url)

    script_hash = base64.b64encode(hashlib.sha256(environment.get_template("sort.js").render().encode()).digest())
    values = vars(page) | {"sections": sections, "script_hash": script_hash.decode(), "version": __version__}
    return environment.get_template("page.html").render(values, draw=draw)
