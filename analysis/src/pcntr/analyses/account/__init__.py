"""The account of time: where a run's time went, how much of it was waiting, and for whom. See docs/account.md."""

from pcntr.analyses.account.result import Account, Efficiency, account, states
from pcntr.analyses.account.snapshots import SnapshotsDigest

__all__ = ["Account", "Efficiency", "SnapshotsDigest", "account", "states"]
