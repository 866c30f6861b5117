"""Turns sections into one HTML file."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import jinja2

from pcntr import __version__
from pcntr.analyses.digest import Progress
from pcntr.report.blocks import Fact, Picture, Section, shown
from pcntr.units import format_share


@dataclass(frozen=True)
class Page:
    name: str
    sections: Sequence[Section]
    command: str = ""
    about: Sequence[str] = ()
    headline: Sequence[Fact] = ()
    notices: Sequence[str] = ()


class _Url:
    """A data URL, which is ours and far longer than any text may be."""

    def __init__(self, url: str) -> None:
        self._url = url

    def __html__(self) -> str:
        return self._url


def render(page: Page, progress: Progress | None = None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pcntr", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else shown(value),
    )
    environment.filters["share"] = format_share
    sections = [section for section in page.sections if section.blocks]
    total = sum(isinstance(block, Picture) for section in sections for block in section.blocks)
    drawn = 0

    def draw(picture: Picture) -> _Url:
        nonlocal drawn
        url, drawn = picture.data_url(), drawn + 1
        if progress:
            progress(drawn, total)
        return _Url(url)

    script_hash = base64.b64encode(hashlib.sha256(environment.get_template("sort.js").render().encode()).digest())
    values = vars(page) | {"sections": sections, "script_hash": script_hash.decode(), "version": __version__}
    return environment.get_template("page.html").render(values, draw=draw)
