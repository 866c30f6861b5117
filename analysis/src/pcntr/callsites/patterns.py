"""The patterns of `--skip-frames`."""

import fnmatch
import os
import re

from pcntr.errors import SelectionError
from pcntr.format.modules import python_source
from pcntr.format.symbols import Location

_ONLY_IN_REGEX = re.compile(r"[|^$\\(]|\.[*+]")


class FramePattern:
    """Part of a name, a glob for all of it, or a regular expression. Directories count only if it has a slash."""

    def __init__(self, text: str) -> None:
        self.text = text
        if not text:
            raise SelectionError("an empty pattern would skip every frame; give a file, function or module")
        if _ONLY_IN_REGEX.search(text):
            expression = text
        elif set(text) & set("*?["):
            expression = "(^|/)" + fnmatch.translate(text)
        else:
            expression = re.escape(text)
        try:
            self._search = re.compile(expression).search
        except re.error as error:
            raise SelectionError(f"cannot skip frames by {text!r}: as a regular expression, {error}") from None

    def matches(self, module: str, location: Location) -> bool:
        paths = [path for path in (None if python_source(module) else module, location.file) if path]
        names = [*map(os.path.basename, paths), location.function, *(paths if "/" in self.text else ())]
        return any(self._search(name) for name in names if name)
