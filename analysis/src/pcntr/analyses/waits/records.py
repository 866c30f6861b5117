"""The waits files of all PEs as one table."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcntr.engine.counters import Ints
from pcntr.engine.digest import Digest
from pcntr.engine.view import PEView
from pcntr.format import schema
from pcntr.format.pe import PEFiles
from pcntr.format.schema import WAITS
from pcntr.format.sites import SiteKey
from pcntr.format.table import Table

EVENTS = (
    *("create", "free", "barrier", "allreduce", "fence", "post", "start", "complete", "wait"),
    *("lock", "unlock", "flush", "fence_transfers", "start_transfers", "lock_transfers"),
    *("outside", "signal", "send", "receive", "probe", "sent", "collective"),
)
NONE = -1
"""Stands for no value in `peer`, `detail` and the site columns."""

_COLUMNS = ("pe", "thread", "start", "end", "site", "key", "sequence", "peer", "detail")
_LONGEST = ("longest_start", "longest_end", "longest_site")


class WaitSite(NamedTuple):
    """A call site, with what is needed to select by it."""

    key: SiteKey
    phase: tuple[str, ...]


@dataclass
class PERecords:
    pe: int
    stopped_ns: int | None
    contexts: dict[int, str]
    """The names of its windows, by their keys."""
    places: list[WaitSite] = field(default_factory=list)
    events: dict[str, dict[str, Ints]] = field(default_factory=dict)
    """Sites are indexes into `places`."""
    groups: dict[int, Ints] = field(default_factory=dict)


class RecordsDigest(Digest):
    in_first_pass = False
    cached = False

    def __init__(self) -> None:
        self.pes: list[PERecords] = []
        self.matched: object = None
        """Kept here by the analysis, since every selection of a run shares it."""

    def add(self, pe: PEView) -> None:
        if pe.metadata.records_waits or pe.files.path(WAITS.suffix):
            self.pes.append(_read(pe))

    def merge(self, other: "RecordsDigest") -> None:
        self.pes += other.pes


def _column_names(event: str) -> tuple[str, ...]:
    return _COLUMNS + _LONGEST if event.endswith("_transfers") or event in ("receive", "sent") else _COLUMNS


def _read(pe: PEView) -> PERecords:
    stopped = pe.metadata.waits_stopped_ns
    records = PERecords(
        pe.pe,
        None if stopped is None else pe.files.on_time_line(stopped),
        pe.metadata.window_names(),
    )
    table = pe.files.table(WAITS)
    sites = {site.id: site for site in pe.files.sites.sites if site.id}
    records.places = [WaitSite(site.key, pe.metadata.phase_paths.get(site.phase, ())) for site in sites.values()]
    columns = _columns(table, pe.files, pd.Index(list(sites), dtype="uint64"))
    for code, event in enumerate(table.labels["event"]):
        if event in EVENTS:
            rows = np.flatnonzero(table.codes["event"] == code)
            names = _column_names(event)
            records.events[event] = {name: columns[name][rows] for name in names}
    for event in {"post", "start"} & records.events.keys():
        for index in np.unique(records.events[event]["detail"]).tolist():
            members = pe.metadata.group(index)
            if members is not None and len(members) <= pe.pes and all(-1 <= one < pe.pes for one in members):
                records.groups[index] = np.array(members, np.int64)
    return records


def _columns(table: Table, files: PEFiles, site_ids: "pd.Index[int]") -> dict[str, Ints]:
    def bounded(name: str) -> Ints:
        return np.minimum(table.numbers[name], schema.MAX_TIME_NS).astype(np.int64)

    columns = {name: bounded(name) for name in ("pe", "thread", "key", "sequence")}
    for name in ("peer", "detail"):
        columns[name] = np.where(table.is_empty(name), NONE, bounded(name))
    for prefix in ("", "longest_"):
        start = bounded(f"{prefix}time_ns")
        columns[f"{prefix}start"] = files.on_time_line(start)
        columns[f"{prefix}end"] = files.on_time_line(start + bounded(f"{prefix}ns"))
        columns[f"{prefix}site"] = site_ids.get_indexer(pd.Index(table.numbers[f"{prefix}site"])).astype(np.int64)
    return columns


class Records:
    """`records[event]` has that event's rows of all PEs. Times are nanoseconds on the run's time line."""

    def __init__(self, pes: list[PERecords], slack_ns: int) -> None:
        self.pes = pes
        numbers: dict[WaitSite, int] = {}
        parts: dict[str, list[dict[str, Ints]]] = {event: [] for event in EVENTS}
        for pe in pes:
            known = np.array([*(numbers.setdefault(place, len(numbers)) for place in pe.places), NONE], np.int64)
            for event, columns in pe.events.items():
                parts[event].append({name: known[of] if name.endswith("site") else of for name, of in columns.items()})
            pe.events = {}
        self.places = list(numbers)
        self.frames = {event: _join(event, parts.pop(event)) for event in EVENTS}
        self.slack_ns = slack_ns
        """How far two PEs' clocks can still be apart."""

    def __getitem__(self, event: str) -> pd.DataFrame:
        return self.frames[event]

    def __len__(self) -> int:
        return sum(map(len, self.frames.values()))

    @cached_property
    def members(self) -> pd.DataFrame:
        """A row for each `member` of each group that a `pe` has posted to or started on, as its `detail`."""
        groups = [(pe.pe, index, members) for pe in self.pes for index, members in pe.groups.items()]
        sizes = [len(members) for *_, members in groups]
        return pd.DataFrame(
            {
                "pe": np.repeat(np.array([pe for pe, *_ in groups], np.int64), sizes),
                "detail": np.repeat(np.array([index for _, index, _ in groups], np.int64), sizes),
                "member": np.concatenate([np.empty(0, np.int64), *(members for *_, members in groups)]),
            }
        )


def _join(event: str, parts: list[dict[str, Ints]]) -> pd.DataFrame:
    names = _column_names(event)
    columns = {name: np.concatenate([np.empty(0, np.int64), *(part[name] for part in parts)]) for name in names}
    return pd.DataFrame(columns, copy=False)
