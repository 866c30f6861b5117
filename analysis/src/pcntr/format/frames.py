"""The call paths that one PE's samples of its code refer to."""

from typing import Any, NamedTuple

from pcntr.format.metadata import Metadata
from pcntr.format.modules import python_module
from pcntr.format.places import Address as Address
from pcntr.format.places import Stack as Stack
from pcntr.format.values import sequence, text

_DEEPEST = 256


class Path(NamedTuple):
    stack: Stack = ()
    is_whole: bool = False
    """Whether it goes on to where its thread began."""


def module_paths(metadata: Metadata, python: Any) -> dict[int, str]:
    """By the index that frames have for them. Python's functions count down from -1."""
    paths = metadata.module_paths.copy()
    for index, entry in enumerate(sequence(python), 1):
        if len(names := [text(name) or "" for name in sequence(entry)]) == 2:
            paths[-index] = python_module(*names)
    return paths


class Frames:
    def __init__(self, listed: Any = None, modules: dict[int, str] | None = None) -> None:
        self._listed, self.modules = sequence(listed), modules or {}
        self.starts: dict[Address, int] = {}
        """For each address of the paths so far, the offset at which its function begins."""

    def path(self, frame: int) -> Path | None:
        """From the frame with that id outwards. None if the file lacks it, as when the job was killed soon after."""
        stack: list[Address] = []
        caller: int | None = frame
        try:
            while caller and len(stack) < _DEEPEST:
                module, offset, caller, into_function = self._listed[range(len(self._listed)).index(caller - 1)][:4]
                stack.append((self.modules[module], int(offset)))
                if into_function is not None:
                    self.starts[stack[-1]] = int(offset) - int(into_function)
        except (LookupError, TypeError, ValueError, OverflowError):
            return None
        return Path(tuple(stack), caller == 0)
