"""Close-ups: exchanges that were sampled at every call. docs/reference/closeups.md says what they show."""

from pcntr.analyses.closeups.catalogue import Closeup, closeups, found, narrow_to_closeup, typical, why_none
from pcntr.analyses.closeups.matching import ExchangesDigest

__all__ = ["Closeup", "ExchangesDigest", "closeups", "found", "narrow_to_closeup", "typical", "why_none"]
