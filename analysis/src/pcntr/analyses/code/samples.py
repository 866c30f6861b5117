"""Gathers the samples of the program's code, and says what each PE as a whole was doing in them."""

from collections import Counter

import numpy as np
import pandas as pd

from pcntr.callsites.source import Source
from pcntr.engine.counters import Ints
from pcntr.engine.digest import GroupDigest
from pcntr.engine.group import PEGroup
from pcntr.engine.instants import NONE, Instants, Numbering, joined, or_none, selected
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView
from pcntr.format import schema
from pcntr.format.binary import Binary
from pcntr.format.frames import Address, Path
from pcntr.format.modules import is_gpu
from pcntr.format.sites import SiteKey

CALL, COMPUTING, KERNEL, FILE, RUNNING, WAITING, SLEEPING = range(len(schema.DOINGS))
"""Of several threads outside the library, the one whose doing comes first speaks for the PE."""

_COLUMNS = ("instant", "time", "pe", "thread", "start", "end", "phase", "doing", "site", "path", "others")


class CodeDigest(GroupDigest):
    """Empty for a part of the run, as the snapshots are. `site`, `path` and `phase` are numbers of its own."""

    def __init__(self) -> None:
        self.parts: list[Ints] = []
        self.sites, self.paths = Numbering[SiteKey](), Numbering[Path]()
        self.phases = Numbering[tuple[str, ...]]()
        self.starts: dict[Address, int] = {}
        self.libraries: dict[str, Binary] = {}
        self.refusals: Counter[str] = Counter()
        """How many PEs have each `Metadata.code_refusal`."""

    def add_group(self, group: PEGroup) -> None:
        if group.selection != Selection():
            return
        self.refusals.update(filter(None, (pe.metadata.code_refusal for pe in group.views if pe.metadata.exists)))
        if not (pes := [pe for pe in group.views if pe.files.table(schema.CODE).rows and pe.metadata.anchor()]):
            return
        of = Instants(pes, schema.CODE)
        if not len(of.rows):
            return
        table, instant = of.table, np.cumsum(of.starts_instant) - 1
        # A later release may know more doings.
        doings = np.array(
            [schema.DOINGS.index(one) if one in schema.DOINGS else RUNNING for one in table.labels["doing"]]
        )
        sites, paths = or_none(table, "site")[of.rows], or_none(table, "frame")[of.rows]
        bounds = of.owners.searchsorted(np.arange(len(of.pes) + 1))
        for pe, first, after in zip(of.pes, bounds, bounds[1:], strict=False):
            self._renumber(pe, sites[first:after], paths[first:after])
        starts, ends = of.stretches()
        columns = (
            *(of.ids, of.times, of.numbers[of.owners], or_none(table, "thread")[of.rows]),
            *(starts[instant], ends[instant], of.phases(self.phases)[instant], doings[table.codes["doing"][of.rows]]),
            *(sites, paths, or_none(table, "others")[of.rows]),
        )
        self.parts.append(np.array(columns, np.int64))

    def _renumber(self, pe: PEView, sites: Ints, paths: Ints) -> None:
        """In place, from the PE's own ids."""
        keys, frames = {site.id: site.key for site in pe.files.sites.sites}, pe.files.sites.frames
        ids, which = np.unique(sites, return_inverse=True)
        sites[:] = np.array([self.sites.of(keys[id]) if id in keys else NONE for id in ids.tolist()], np.int64)[which]
        ids, which = np.unique(paths, return_inverse=True)
        found = (frames.path(id) if id > 0 else None for id in ids.tolist())
        paths[:] = np.array([self.paths.of(path) if path else NONE for path in found], np.int64)[which]
        self.starts |= frames.starts
        self.libraries |= {binary.path: binary for _, binary, _ in pe.metadata.binaries()}

    def merge(self, other: "CodeDigest") -> None:
        translations = {
            "site": self.sites.translation(other.sites),
            "path": self.paths.translation(other.paths),
            "phase": self.phases.translation(other.phases),
        }
        for part in other.parts:
            for name, translation in translations.items():
                part[_COLUMNS.index(name)] = translation[part[_COLUMNS.index(name)]]
        self.parts += other.parts
        self.starts |= other.starts
        self.libraries |= other.libraries
        self.refusals += other.refusals

    def compact(self) -> None:
        self.parts = [joined(self.parts)] if self.parts else []


class Samples:
    """The samples of the selected time, on all PEs. Get it with `source.on_all_pes().derived(Samples)`.

    `rows` has each thread's. `outside` has those that speak for their PE outside the library, with the `seconds` that
    each stands for, and whether it is `beside` another thread's call.
    """

    def __init__(self, source: Source) -> None:
        self.digest = digest = source.with_selection(Selection()).digest(CodeDigest)
        self.sites, self.paths = list(digest.sites.numbers), list(digest.paths.numbers)
        rows = pd.DataFrame(joined(digest.parts or [np.empty((len(_COLUMNS), 0), np.int64)]).T, columns=_COLUMNS)
        rows = selected(rows, list(digest.phases.numbers), source.selection)
        on_gpu = np.array([*(any(is_gpu(module) for module, _ in path.stack) for path in self.paths), False])
        is_served = (rows["doing"] == SLEEPING) & ((rows["others"] > 0) | on_gpu[rows["path"]])
        self.rows = rows = rows.assign(
            doing=rows["doing"].mask(is_served, WAITING), seconds=(rows["end"] - rows["start"]) / 1e9
        )
        self.outside = rows[rows["doing"] != CALL].assign(beside=False)
        if rows["thread"].nunique() > 1:
            beside = (rows["doing"] == CALL).groupby([rows["pe"], rows["time"]]).transform("any")
            rows = rows.assign(beside=beside)[(rows["doing"] != CALL) & (~beside | (rows["doing"] < WAITING))]
            rows = rows[rows["doing"] == rows.groupby(["pe", "time"])["doing"].transform("min")]
            self.outside = rows.assign(seconds=rows["seconds"] / rows.groupby(["pe", "time"])["pe"].transform("size"))

    @property
    def interval_seconds(self) -> float | None:
        """What a sample stands for, on average over the time."""
        seconds = self.rows["seconds"]
        return float((seconds**2).sum() / seconds.sum()) if seconds.sum() > 0 else None

    def sleeping_part(self) -> "pd.Series[float]":
        """By PE, of its time outside the library."""
        rows = self.outside[~self.outside["beside"]]
        asleep = rows["seconds"] * (rows["doing"] == SLEEPING)
        return asleep.groupby(rows["pe"]).sum() / rows.groupby("pe")["seconds"].sum()
