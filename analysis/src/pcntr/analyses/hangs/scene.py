"""What the analysis of a hang needs of a job, whether from a whole run or from a look of `pcntr top`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pcntr.analyses.hangs.last_words import LastWordsDigest
from pcntr.callsites.patterns import FramePattern
from pcntr.callsites.source import Source
from pcntr.callsites.store import Symbols
from pcntr.engine.selection import Selection
from pcntr.engine.view import PEView
from pcntr.format.pulse import present_times
from pcntr.format.status import JobEnd
from pcntr.format.time_line import TimeLine


@dataclass
class Scene:
    pes: int
    pe_word: str
    words: LastWordsDigest
    time_line: TimeLine
    hangs_in_finalize: bool
    """Whether some PE's finalize has not returned, other than by the launcher's haste at a normal end."""
    ending: JobEnd
    view: Callable[[int], PEView]
    symbols: Symbols
    skip_frames: Sequence[FramePattern] = ()

    @cached_property
    def alive(self) -> set[int]:
        """The PEs that may still be running."""
        if self.ending.exit_status is not None:
            return set()
        nows = present_times(self.words.pulses, self.time_line, time.time_ns())
        return {pe for pe, pulse in self.words.pulses.items() if not pulse.has_stopped(nows[pe])}


def scene_of(source: Source) -> Scene | None:
    """None if the job has finished. The selection does not matter."""
    overview, whole = source.overview, source.with_selection(Selection())
    if not overview.unfinished and not overview.in_finalize:
        return None
    return Scene(
        source.pes,
        source.pe_word,
        whole.digest(LastWordsDigest),
        overview.time_line,
        bool(overview.in_finalize),
        source.ending,
        whole.view,
        source.symbols,
        source.skip_frames,
    )
