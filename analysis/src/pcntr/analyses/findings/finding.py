"""One thing to change."""

from dataclasses import dataclass, field

MAJOR, NOTE = "major", "note"
MAJOR_SHARE = 0.05


@dataclass(frozen=True)
class Finding:
    id: str
    severity: str
    """`major` from 5% of the run; otherwise `note`."""
    message: str
    """What was seen, in numbers."""
    advice: str
    """The change to try."""
    site: str | None
    call: str | None
    seconds: float | None
    """An estimate of the time at stake, on the average PE. None if no time was sampled."""
    share: float | None
    """`seconds` as a share of the selected time."""
    evidence: dict[str, int | float] = field(default_factory=dict)
    pes: tuple[int, ...] = ()
    """The PEs that it singles out, if any."""
    related_sites: tuple[str, ...] = ()
    """Other sites that the change concerns."""
