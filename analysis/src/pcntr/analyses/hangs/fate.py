"""How a job that has not finished came to a halt, if it has."""

from typing import NamedTuple

from pcntr.analyses.hangs.deaths import Death, find_death
from pcntr.analyses.hangs.last_words import RUN
from pcntr.analyses.hangs.scene import Scene, scene_of
from pcntr.analyses.hangs.stalls import Stall, find_stall
from pcntr.callsites.source import Source
from pcntr.engine.selection import Selection


class Fate(NamedTuple):
    scene: Scene
    halt: Stall | Death

    @property
    def stood_since(self) -> float | None:
        """From when the run's own time says nothing about the program's speed, in seconds on its time line."""
        if isinstance(self.halt, Stall):
            return self.halt.since if self.halt.stage == RUN or self.scene.words.lives else None
        return self.halt.since

    @property
    def waiting_since(self) -> dict[int, int]:
        """For each PE whose last call waited in vain: when it began to, in nanoseconds on the time line."""
        if isinstance(self.halt, Stall):
            return {thread.pe: round(thread.since * 1e9) for thread in self.halt.threads if self.halt.stage == RUN}
        lives = self.scene.words.lives if self.halt.first else {}
        return {
            pe: of.written_ns - of.waited_ns for pe, of in lives.items() if of.waited_ns and pe not in self.halt.first
        }


def fate_in(scene: Scene) -> Fate | None:
    stall = find_stall(scene)
    halt = find_death(scene, stall) or stall
    return halt and Fate(scene, halt)


def fate_of(source: Source) -> Fate | None:
    """The selection does not matter."""
    return source.with_selection(Selection()).derived(_fate_of)


def _fate_of(source: Source) -> Fate | None:
    scene = scene_of(source)
    return fate_in(scene) if scene else None
