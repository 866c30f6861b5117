"""What every analysis takes: a selection of a run, its digests, and the source lines of its addresses."""

import os
from collections.abc import Iterable

from pcntr.callsites.patterns import FramePattern
from pcntr.callsites.store import Symbols
from pcntr.engine.digest import Progress
from pcntr.engine.digester import Digester
from pcntr.format import schema
from pcntr.format.listing import list_run
from pcntr.format.status import JobEnd, read_ending
from pcntr.format.symbols import FILE_NAME as SYMBOLS_FILE
from pcntr.units import format_pes


class Source(Digester):
    """The base of `pcntr.Run`. It takes the arguments of `pcntr.load`."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        skip_frames: str | Iterable[str] = (),
        scheduler: str | None = None,
        cache: bool | None = None,
        progress: Progress | None = None,
    ) -> None:
        listing = list_run(os.path.abspath(path))
        self.skip_frames = tuple(map(FramePattern, [skip_frames] if isinstance(skip_frames, str) else skip_frames))
        self.symbols = Symbols(listing.folder_with(SYMBOLS_FILE))
        sites = listing.first_file(schema.SITES_SUFFIX)
        if sites and (not self.symbols.known or self.symbols.is_older_than(sites)):
            self.symbols.resolve_recorded()
        self.symbols.retry_losses()
        super().__init__(listing, self.symbols.copies(), scheduler, cache, progress)

    @property
    def pe_word(self) -> str:
        """The word for a process in text about this run: `rank` if the program uses only MPI, else `PE`."""
        return self.overview.pe_word

    @property
    def api_name(self) -> str:
        """`MPI` or `OpenSHMEM`, for text about this run; `MPI or OpenSHMEM` if the program uses both."""
        return self.overview.api_name

    @property
    def exit_status(self) -> int | None:
        """The launcher's exit status, as a shell gives it; None unless `pcntr run` saw the job end."""
        return self.ending.exit_status

    @property
    def ending(self) -> JobEnd:
        """That, as `exit_status`, and whether `pcntr run` was `interrupted`."""
        return read_ending(self._listing.folder_with(schema.LAUNCHER_FILE))

    def name_pes(self, pes: Iterable[int]) -> str:
        """Returns the numbers in `pes` as text in this run's words, such as `rank 3` or `PEs 0-3, 8`."""
        return format_pes(pes, word=self.pe_word)
