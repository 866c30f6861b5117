"""One thing to change."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pcntr.analyses.hangs.groups import Group
from pcntr.callsites.paths import Frame

MAJOR, NOTE = "major", "note"

IDS = (
    *("stalled", "died", "shared-cpu", "self-traffic", "wait-for-progress", "lock-contention", "slow-host"),
    *("uneven-work", "wait-for-signal", "late-post", "early-transfer", "early-wait", "late-complete"),
    *("wait-at-fence", "early-fence"),
    *("wait-at-barrier", "wait-at-create", "wait-at-free", "late-sender"),
    *("network-latency", "file-io", "idle-threads"),
    *("noncontiguous", "window-churn", "window-setup", "unexpected-queue", "hot-target", "load-imbalance"),
    *(
        "blocking-exchange",
        "no-read-write-overlap",
        "incast",
        "unneeded-sync",
        "frequent-sync",
        "frequent-poll",
        "small-messages",
    ),
    *("slow-transport", "emulated-rma", "costly-call"),
)


@dataclass(frozen=True)
class Cause:
    """Where in the program's own code the time was lost."""

    function: str
    site: str | None
    """Its line; None without debug information."""
    path: tuple[str, ...]
    """The functions that led there, outermost first, and then `function`."""

    @classmethod
    def at(cls, frames: Sequence[Frame]) -> "Cause | None":
        if not frames:
            return None
        callers = (frame.function for frame in frames[:-1] if frame.is_named)
        return cls(frames[-1].function, frames[-1].site, (*callers, frames[-1].function))


@dataclass(frozen=True)
class Finding:
    """A pattern that costs time, with its place and the change to try. `Run.findings` returns a list of them."""

    id: str
    """The kind of finding, as `incast`. docs/reference/findings.md lists them."""
    severity: str
    """`major` from 5% of the run; otherwise `note`."""
    message: str
    """What was seen, in numbers."""
    advice: str
    """The change to try. It is empty where nothing that was measured points to one."""
    site: str | None
    """Where to make the change: file:line, or module+offset without debug information."""
    call: str | None
    seconds: float | None
    """An estimate of the time at stake, on the average PE. None if no time was sampled."""
    share: float | None
    """`seconds` as a share of the selected time."""
    evidence: dict[str, int | float | str | None] = field(default_factory=dict)
    """The figures behind `message`, by name. A stall also has its `why`."""
    pes: tuple[int, ...] = ()
    """The PEs that it singles out, if any."""
    related_sites: tuple[str, ...] = ()
    """Other sites that the change concerns."""
    path: tuple[str, ...] = ()
    """The functions that led to its call, outermost first. Of several paths, it is the one with the most time."""
    cause: Cause | None = None
    groups: tuple[Group, ...] = ()
    """Of `stalled` and `died`: where the PEs were last seen, the smallest group first."""
