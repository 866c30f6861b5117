"""How every analysis goes through a run: a few PEs at a time into a small digest, in batches that merge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pcntr.engine.counters import Ints
from pcntr.engine.group import PEGroup
from pcntr.engine.selection import Selection
from pcntr.engine.view import Copies, PEView
from pcntr.engine.workers import map_in_order
from pcntr.format import schema
from pcntr.format.host_pe import read_together
from pcntr.format.pe import PEFiles, read_ahead

BATCH_PES = 64
_MOST_BATCHES = 256
_GROUP_BYTES = 16 << 20
_FIRST_PASS_FILES = (
    schema.METADATA_SUFFIX,
    schema.SITES_SUFFIX,
    schema.SAMPLES.suffix,
    schema.PEERS.suffix,
    schema.PHASES.suffix,
)

Progress = Callable[[int, int], None]


class Digest(ABC):
    """What one analysis keeps of the PEs it has seen. It is made without arguments, and must pickle.

    PEs are added, and batches merged, in the order of their numbers, whether here or on Dask.
    """

    in_first_pass: ClassVar[bool] = True
    """Whether it is made together with the digests of `Run.first_pass`, so that the files are read once."""

    cached: ClassVar[bool] = True
    """False for one that is as large as the files."""

    @abstractmethod
    def add(self, pe: PEView) -> None: ...

    def add_group(self, group: PEGroup) -> None:
        for view in group.views:
            self.add(view)

    @abstractmethod
    def merge(self, other: Any) -> None:
        """Take in a digest of the same class, made from later PEs."""

    def compact(self) -> None:  # noqa: B027
        """Called after a batch's last `add`, and after the last `merge`."""


class GroupDigest(Digest):
    """A digest of long tables, which takes the rows of several PEs at once."""

    @abstractmethod
    def add_group(self, group: PEGroup) -> None: ...

    def add(self, pe: PEView) -> None:
        self.add_group(PEGroup([pe]))


def _small_groups(pes: Iterable[PEFiles]) -> Iterator[list[PEFiles]]:
    """Groups PEs by the size of their files. Running one step on a whole group keeps its code in the CPU's caches."""
    group: list[PEFiles] = []
    size = 0
    for files in pes:
        group.append(files)
        size += files.size()
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


@dataclass(frozen=True)
class Pass:
    """One reading of the PEs' files, which makes a digest of each of `kinds`."""

    kinds: Sequence[type[Digest]]
    selection: Selection
    host_numbers: Ints
    copies: Copies

    def digest(self, batch: Sequence[PEFiles]) -> list[Digest]:
        digests = [kind() for kind in self.kinds]
        first_pass = any(kind.in_first_pass for kind in self.kinds)
        for group in _small_groups(read_ahead(batch, *_FIRST_PASS_FILES if first_pass else ())):
            read_together(group, schema.TABLES if first_pass else ())
            for kind in (schema.SAMPLES, schema.PEERS) if first_pass else ():
                for files in group:
                    files.table(kind)
            views = PEGroup([PEView(files, self.selection, self.host_numbers, self.copies) for files in group])
            for digest in digests:
                digest.add_group(views)
        for digest in digests:
            digest.compact()
        return digests


def run_pass(
    one_pass: Pass,
    pes: Sequence[int],
    files: Callable[[int], PEFiles],
    scheduler: str | None,
    progress: Progress | None,
) -> list[Digest]:
    # A batch's digests may hold a number for every PE, so more batches would make the work quadratic.
    size = max(BATCH_PES, len(pes) // _MOST_BATCHES)
    firsts = range(0, max(len(pes), 1), size)
    batches = (list(map(files, pes[first : first + size])) for first in firsts)
    results = map_in_order(one_pass.digest, batches, scheduler, len(firsts))
    merged: list[Digest] = []
    for number, digests in enumerate(results, 1):
        for whole, part in zip(merged, digests, strict=False):
            whole.merge(part)
        merged = merged or digests
        if progress:
            progress(min(number * size, len(pes)), len(pes))
    for digest in merged:
        digest.compact()
    return merged
