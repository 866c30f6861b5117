"""A run directory and a selection: what the analyses take, and what `pcntr.Run` puts its methods on."""

import copy
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar, cast

from pcntr import schema
from pcntr.analyses.cache import Cache
from pcntr.analyses.digest import Digest, Job, Problems, Progress, first_pass_digests, run_job
from pcntr.analyses.view import PEView
from pcntr.errors import SelectionError
from pcntr.reader.directory import Overview, read_overview
from pcntr.reader.listing import list_run
from pcntr.reader.pe import PEFiles
from pcntr.selection import Selection
from pcntr.symbols import FramePattern, Symbols
from pcntr.units import format_pes

D = TypeVar("D", bound=Digest)
T = TypeVar("T")
S = TypeVar("S", bound="Source")

FEWEST_PES_CACHED = 64


class Source:
    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        skip_frames: str | Iterable[str] = (),
        scheduler: str | None = None,
        cache: bool | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.path = os.path.abspath(path)
        self.selection = Selection()
        self._scheduler, self._progress = scheduler, progress
        self._listing = list_run(self.path)
        self.skip_frames = tuple(map(FramePattern, [skip_frames] if isinstance(skip_frames, str) else skip_frames))
        self.symbols = self._read_symbols()
        self.copies = self.symbols.copies()
        if cache is None:
            cache = len(self._listing.files) >= FEWEST_PES_CACHED
        self._cache = Cache(self.path, self._fingerprint()) if cache else None
        self._digests: dict[tuple[type[Digest], Selection], Digest] = {}
        self._derived: dict[tuple[object, Selection], object] = {}
        self._problems: dict[str, set[int]] = {}
        self.overview = self._read_overview()
        self.hosts, self._host_numbers = self.overview.host_numbers()

    def _read_symbols(self) -> Symbols:
        symbols = Symbols(self.path)
        for pe, folders in self._listing.files.items():
            if folder := folders.get(schema.SITES_SUFFIX):
                if not symbols.known or symbols.is_older_than(f"{folder}/{schema.file_name(pe, schema.SITES_SUFFIX)}"):
                    symbols.resolve_recorded()
                break
        return symbols

    def _fingerprint(self) -> str:
        return self._listing.fingerprint() + hashlib.sha256(ascii(sorted(self.copies.items())).encode()).hexdigest()

    def _read_overview(self) -> Overview:
        overview: Overview | None = self._cache.get("overview") if self._cache else None
        if overview is None:
            overview = read_overview(self._listing)
            if self._cache:
                self._cache.put("overview", overview)
        return overview

    @property
    def pes(self) -> int:
        """How many PEs the job had."""
        return self.overview.pes

    @property
    def present(self) -> list[int]:
        """The selected PEs that have files."""
        wanted = self.selection.pes
        return sorted(self._listing.files if wanted is None else self._listing.files.keys() & set(wanted))

    def files(self, pe: int) -> PEFiles:
        """One PE's files, whatever the selection."""
        if pe not in self._listing.files:
            raise SelectionError(f"the run has no files of PE {pe}; it has {format_pes(self._listing.files)}")
        return PEFiles(pe, self.pes, self.overview.offsets_ns.get(pe, 0), self._listing.files[pe])

    def view(self, pe: int) -> PEView:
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
        return self.with_selection(replace(self.selection, pes=None))

    def digest(self, kind: type[D]) -> D:
        """The digest of the selected PEs. It is shared between callers: do not change it."""
        if not self._recall(kind):
            others = first_pass_digests() if kind.in_first_pass else []
            kinds: list[type[Digest]] = [
                kind,
                *(other for other in others if other is not kind and not self._recall(other)),
            ]
            job = Job(kinds, self.selection, self._host_numbers, self.copies)
            digests, problems = run_job(job, [self.files(pe) for pe in self.present], self._scheduler, self._progress)
            for made, digest in zip(kinds, digests, strict=True):
                self._keep(made, digest, problems)
                if key := self._cache_key(made):
                    cast(Cache, self._cache).put(key, (digest, problems))
        return cast(D, self._digests[kind, self.selection])

    def derived(self, make: Callable[["Source"], T]) -> T:
        """`make(self)`, made once for each selection and shared like a digest."""
        if (make, self.selection) not in self._derived:
            self._derived[make, self.selection] = make(self)
        return cast(T, self._derived[make, self.selection])

    def damage(self) -> list[str]:
        """What was wrong with the files read so far."""
        messages = []
        for problem, pes in sorted(self._problems.items()):
            suffix, _, what = problem.partition(": ")
            others = f" (and the same file of {format_pes(pes - {min(pes)})})" if len(pes) > 1 else ""
            messages.append(f"{schema.file_name(min(pes), suffix)}{others}: {what}")
        return messages

    def _cache_key(self, kind: type[Digest]) -> str | None:
        """Only our own digests are cached, because a change to anybody else's code would go unnoticed."""
        if self._cache and kind.cached and kind.__module__.startswith("pcntr."):
            return f"{kind.__module__}.{kind.__qualname__} {self.selection!r}"
        return None

    def _recall(self, kind: type[Digest]) -> bool:
        key = self._cache_key(kind)
        if (kind, self.selection) not in self._digests and key and (cached := cast(Cache, self._cache).get(key)):
            self._keep(kind, *cached)
        return (kind, self.selection) in self._digests

    def _keep(self, kind: type[Digest], digest: Digest, problems: Problems) -> None:
        self._digests[kind, self.selection] = digest
        for problem, pes in problems.items():
            self._problems.setdefault(problem, set()).update(pes)
