"""One PE's sites file."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

from pcntr.reader.jsonfile import Json, count, nanoseconds, objects, sequence, text
from pcntr.reader.metadata import Metadata


class SiteKey(NamedTuple):
    """What names a call site on every PE. The site that gathers a call's overflow has no module."""

    call: str
    module: str
    offset: int

    @property
    def address(self) -> str:
        return f"{os.path.basename(self.module)}+{self.offset:#x}" if self.module else "other sites"


@dataclass(slots=True)
class Site:
    """One return address and call, in one thread and phase. `raw` also has `sizes`, `stacks` and the rest."""

    key: SiteKey
    id: int | None
    thread: int
    phase: int
    kind: str
    context: str | None
    calls: int
    bytes: int
    ns: int
    raw: Json

    @property
    def is_transfer(self) -> bool:
        return self.kind in ("write", "read")

    @property
    def order(self) -> list[int]:
        return [peer for peer in sequence(self.raw.get("order")) if type(peer) is int and peer >= 0]


class PhaseTime(NamedTuple):
    phase: int
    entries: int
    ns: int
    library_ns: int


@dataclass
class SitesFile:
    time_ns: int | None = None
    phases: list[PhaseTime] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)


def parse_sites(raw: Json, metadata: Metadata) -> SitesFile:
    phases = [
        PhaseTime(*(nanoseconds(phase.get(key)) or 0 for key in PhaseTime._fields))
        for phase in objects(raw.get("phases"))
    ]
    sites = [_site(site, metadata) for site in objects(raw.get("sites"))]
    return SitesFile(nanoseconds(raw.get("time_ns")), phases, sites)


def _site(raw: Json, metadata: Metadata) -> Site:
    module = metadata.module_path(raw.get("module")) or ""
    return Site(
        key=SiteKey(text(raw.get("call")) or "", module, (count(raw.get("offset")) or 0) if module else 0),
        id=count(raw.get("id")),
        thread=count(raw.get("thread")) or 0,
        phase=count(raw.get("phase")) or 0,
        kind=text(raw.get("kind")) or "other",
        context=text(raw.get("context")),
        calls=count(raw.get("calls")) or 0,
        bytes=count(raw.get("bytes")) or 0,
        ns=nanoseconds(raw.get("ns")) or 0,
        raw=raw,
    )
