"""How every analysis goes through a run: one PE at a time into a small digest, in batches that merge."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pcntr.analyses
from pcntr import schema
from pcntr.analyses.counters import Ints
from pcntr.analyses.view import Copies, PEView
from pcntr.analyses.workers import map_in_order
from pcntr.reader.pe import PEFiles, read_ahead
from pcntr.selection import Selection

BATCH_PES = 64
_MOST_BATCHES = 256
_GROUP_BYTES = 4 << 20
_FIRST_PASS_FILES = (
    schema.METADATA_SUFFIX,
    schema.SITES_SUFFIX,
    schema.SAMPLES.suffix,
    schema.PEERS.suffix,
    schema.PHASES.suffix,
)

Problems = dict[str, list[int]]
Progress = Callable[[int, int], None]


class Digest(ABC):
    """What one analysis keeps of the PEs it has seen. It is made without arguments, and must pickle.

    PEs are added, and batches merged, in the order of their numbers, whether here or on Dask.
    """

    in_first_pass: ClassVar[bool] = True
    """Made along with whichever digest is asked for first, so that the files are read once."""

    cached: ClassVar[bool] = True
    """False for one that is as large as the files."""

    @abstractmethod
    def add(self, pe: PEView) -> None: ...

    @abstractmethod
    def merge(self, other: Any) -> None:
        """Take in a digest of the same class, made from later PEs."""

    def compact(self) -> None:  # noqa: B027
        """Called after a batch's last `add`, and after the last `merge`."""


def first_pass_digests() -> list[type[Digest]]:
    """Those that the modules of this package define."""
    modules = [
        importlib.import_module(module.name)
        for module in pkgutil.walk_packages(pcntr.analyses.__path__, "pcntr.analyses.")
    ]
    return [
        kind
        for module in modules
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, Digest) and kind is not Digest
        if kind.__module__ == module.__name__ and kind.in_first_pass
    ]


def _small_groups(pes: Iterable[PEFiles]) -> Iterator[list[PEFiles]]:
    """Code that takes several PEs in a row stays in the processor's caches, and is faster for it."""
    group: list[PEFiles] = []
    size = 0
    for files in pes:
        group.append(files)
        size += files.size()
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    yield group


@dataclass(frozen=True)
class Job:
    kinds: Sequence[type[Digest]]
    selection: Selection
    host_numbers: Ints
    copies: Copies

    def digest(self, batch: Sequence[PEFiles]) -> tuple[list[Digest], Problems]:
        digests = [kind() for kind in self.kinds]
        problems: Problems = {}
        first_pass = any(kind.in_first_pass for kind in self.kinds)
        for group in _small_groups(read_ahead(batch, *_FIRST_PASS_FILES if first_pass else ())):
            for kind in (schema.SAMPLES, schema.PEERS) if first_pass else ():
                for files in group:
                    files.table(kind)
            views = [PEView(files, self.selection, self.host_numbers, self.copies) for files in group]
            for digest in digests:
                for view in views:
                    digest.add(view)
            for view in views:
                for problem in sorted(view.files.problems):
                    problems.setdefault(problem, []).append(view.pe)
        for digest in digests:
            digest.compact()
        return digests, problems


def run_job(
    job: Job, pes: Sequence[PEFiles], scheduler: str | None, progress: Progress | None
) -> tuple[list[Digest], Problems]:
    # A batch's digests may hold a number for every PE, so more batches would make the work quadratic.
    size = max(BATCH_PES, len(pes) // _MOST_BATCHES)
    batches = [pes[first : first + size] for first in range(0, len(pes), size)] or [[]]
    results = map_in_order(job.digest, batches, scheduler)
    merged: list[Digest] = []
    problems: Problems = {}
    for number, (digests, found) in enumerate(results, 1):
        for whole, part in zip(merged, digests, strict=False):
            whole.merge(part)
        merged = merged or digests
        for problem, where in found.items():
            problems.setdefault(problem, []).extend(where)
        if progress:
            progress(min(number * size, len(pes)), len(pes))
    for digest in merged:
        digest.compact()
    return merged, problems
