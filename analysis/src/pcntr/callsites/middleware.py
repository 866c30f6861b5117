"""Libraries on top of MPI whose frames are skipped without being asked, so that a site is the user's own line."""

import os
import re
from collections.abc import Sequence

ARMCI, GLOBAL_ARRAYS, COARRAYS = "ARMCI", "Global Arrays", "OpenCoarrays"

# By the names of its shared library, or else by those of its functions.
_LAYERS = (
    (GLOBAL_ARRAYS, re.compile(r"libga(-\w+|\+\+)?\.so"), re.compile(r"[pw]nga_")),
    (ARMCI, re.compile(r"lib(armci|comex)[-\w]*\.so"), re.compile(r"P?ARMCI[IX]?_|p?armci_msg_|comex_")),
    (COARRAYS, re.compile(r"libcaf_\w+(-\d+)?\.so"), re.compile(r"_gfortran_caf_")),
)
# A program can have such names of its own, so they count only in a direct caller of a layer.
_GLOBAL_ARRAYS_ENTRY = re.compile(r"N?GA_[A-Z]|n?ga_\w+_$")


def middleware_frames(frames: Sequence[tuple[str, str | None]]) -> tuple[int, str | None]:
    """How many of the innermost frames belong to a middleware, and which the program called.

    Each frame is a module and a function. Whatever lies inside a middleware's frame is its own, named or not.
    """
    count, layer = 0, None
    for depth, (module, function) in enumerate(frames):
        for name, library, functions in _LAYERS:
            if library.match(os.path.basename(module)) or functions.match(function or ""):
                count, layer = depth + 1, name
        if layer in (ARMCI, GLOBAL_ARRAYS) and depth == count and _GLOBAL_ARRAYS_ENTRY.match(function or ""):
            count, layer = depth + 1, GLOBAL_ARRAYS
    return count, layer
