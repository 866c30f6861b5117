"""From recorded addresses to source lines. It needs only the standard library, since `pcntr run` uses it."""

from pcntr.symbols.addr2line import Location
from pcntr.symbols.binary import Binary
from pcntr.symbols.patterns import FramePattern
from pcntr.symbols.store import FILE_NAME, Symbols

__all__ = ["FILE_NAME", "Binary", "FramePattern", "Location", "Symbols"]
