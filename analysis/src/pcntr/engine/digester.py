"""Makes the digests of a selection of a run, and keeps them."""

import copy
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import ClassVar, TypeVar, cast

from pcntr.engine.cache import Cache
from pcntr.engine.digest import Digest, Pass, Progress, run_pass
from pcntr.engine.selection import Selection
from pcntr.engine.view import Copies, PEView
from pcntr.engine.workers import map_in_order, release_memory
from pcntr.errors import SelectionError
from pcntr.format.host_pe import open_pe
from pcntr.format.listing import Listing
from pcntr.format.overview import Overview, read_overview
from pcntr.format.pe import PEFiles
from pcntr.units import format_pes

D = TypeVar("D", bound=Digest)
T = TypeVar("T")
S = TypeVar("S", bound="Digester")

FEWEST_PES_CACHED = 64


class Digester:
    """The machinery under `pcntr.Run`. Analyses call `digest` and `derived`; users need neither."""

    first_pass: ClassVar[tuple[type[Digest], ...]] = ()
    """The digests that are made together, when any of them is first asked for."""

    def __init__(
        self,
        listing: Listing,
        copies: Copies,
        scheduler: str | None,
        cache: bool | None,
        progress: Progress | None,
    ) -> None:
        self.path = listing.path
        self.selection = Selection()
        self.copies = copies
        self._listing, self._scheduler, self._progress = listing, scheduler, progress
        if cache is None:
            cache = len(listing.files) >= FEWEST_PES_CACHED
        self._cache = Cache(self.path, self._fingerprint()) if cache else None
        self._digests: dict[tuple[type[Digest], Selection], Digest] = {}
        self._derived: dict[tuple[object, Selection], object] = {}
        self.overview = self._read_overview()
        self.hosts, self._host_numbers = self.overview.host_numbers()

    def _fingerprint(self) -> str:
        return self._listing.fingerprint() + hashlib.sha256(ascii(sorted(self.copies.items())).encode()).hexdigest()

    def _read_overview(self) -> Overview:
        overview: Overview | None = self._cache.get("overview") if self._cache else None
        if overview is None:
            overview = read_overview(self._listing, partial(map_in_order, scheduler=None))
            if self._cache:
                self._cache.put("overview", overview)
        return overview

    @property
    def pes(self) -> int:
        """How many PEs the job had, as an int, whatever the selection."""
        return self.overview.pes

    @property
    def present(self) -> list[int]:
        """The numbers of the selected PEs that have files, as a sorted list."""
        wanted = self.selection.pes
        return sorted(self._listing.files if wanted is None else self._listing.files.keys() & set(wanted))

    def files(self, pe: int) -> PEFiles:
        """The files of PE number `pe`, whatever the selection.

        Returns an object whose `frame(kind)` is a CSV file as a DataFrame, for a `kind` in `pcntr.schema.TABLES`, and
        whose `sites` is the sites file. Raises `SelectionError` if the PE left no files.
        """
        if pe not in self._listing.files:
            raise SelectionError(f"the run has no files of PE {pe}; it has {format_pes(self._listing.files)}")
        line = self.overview.time_line
        return open_pe(pe, self.pes, line.offsets_ns.get(pe, 0), self._listing.files[pe], line.clock_of(pe))

    def view(self, pe: int) -> PEView:
        """One PE, narrowed to the selection."""
        return PEView(self.files(pe), self.selection, self._host_numbers, self.copies)

    def views(self) -> Iterator[PEView]:
        """The selected PEs, one at a time."""
        return map(self.view, self.present)

    def with_selection(self: S, selection: Selection) -> S:
        """The same run, sharing what has been read."""
        other = copy.copy(self)
        other.selection = selection
        return other

    def on_all_pes(self: S) -> S:
        """The same selection of time, phase, context and site, on every PE."""
        return self.with_selection(replace(self.selection, pes=None))

    def digest(self, kind: type[D]) -> D:
        """The digest of the selected PEs. It is shared between callers: do not change it."""
        if not self._recall(kind):
            others = self.first_pass if kind.in_first_pass else ()
            kinds: list[type[Digest]] = [
                kind,
                *(other for other in others if other is not kind and not self._recall(other)),
            ]
            one_pass = Pass(kinds, self.selection, self._host_numbers, self.copies)
            digests = run_pass(one_pass, self.present, self.files, self._scheduler, self._progress)
            for made, digest in zip(kinds, digests, strict=True):
                self._digests[made, self.selection] = digest
                if key := self._cache_key(made):
                    cast(Cache, self._cache).put(key, digest)
            release_memory()
        return cast(D, self._digests[kind, self.selection])

    def derived(self: S, make: Callable[[S], T]) -> T:
        """`make(self)`, made once for each selection and shared like a digest."""
        if (make, self.selection) not in self._derived:
            self._derived[make, self.selection] = make(self)
        return cast(T, self._derived[make, self.selection])

    def _cache_key(self, kind: type[Digest]) -> str | None:
        """Only our own digests are cached, because a change to anybody else's code would go unnoticed."""
        if self._cache and kind.cached and kind.__module__.startswith("pcntr."):
            return f"{kind.__module__}.{kind.__qualname__} {self.selection!r}"
        return None

    def _recall(self, kind: type[Digest]) -> bool:
        key = self._cache_key(kind)
        if (kind, self.selection) not in self._digests and key and (cached := cast(Cache, self._cache).get(key)):
            self._digests[kind, self.selection] = cached
        return (kind, self.selection) in self._digests
