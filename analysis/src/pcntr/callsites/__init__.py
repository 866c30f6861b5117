"""From recorded addresses to lines, functions and callers.

What this module exports needs only the standard library, since `pcntr run` uses it.
"""

from pcntr.callsites.patterns import FramePattern
from pcntr.callsites.store import Symbols
from pcntr.format.binary import Binary
from pcntr.format.symbols import FILE_NAME, Location

__all__ = ["FILE_NAME", "Binary", "FramePattern", "Location", "Symbols"]
