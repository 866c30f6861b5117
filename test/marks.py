"""The lines that test programs mark with a comment `site: NAME`."""

import re

from harness import PROGRAMS


def site(source, mark):
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if re.search(rf"site: {mark}( \*/)?$", line)]
    return f"{source}:{number}"
