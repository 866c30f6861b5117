"""Splits the time in calls into waiting, own cost and unknown. docs/reference/account.md has the method."""

from pcntr.analyses.waiting.reasons import LATE, LOCK, NETWORK, NONE, OWN, PROGRESS, SIGNAL, UNKNOWN, WAITS
from pcntr.analyses.waiting.snapshots import SnapshotsDigest
from pcntr.analyses.waiting.table import Waiting

__all__ = [
    "LATE",
    "LOCK",
    "NETWORK",
    "NONE",
    "OWN",
    "PROGRESS",
    "SIGNAL",
    "UNKNOWN",
    "WAITS",
    "SnapshotsDigest",
    "Waiting",
]
