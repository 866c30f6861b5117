"""Asks addr2line where return addresses lie."""

import os
import re
import subprocess
from collections.abc import Container, Sequence

from pcntr.format.binary import inside_functions
from pcntr.format.symbols import Chain, Location, has_line

TOOLS = ("addr2line", "llvm-addr2line")
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_PLACE = re.compile(r"(.*?):([0-9]+)(?: \(discriminator [0-9]+\))?")


def locate(
    tool: str, path: str, offsets: Sequence[int], seconds: float, named: Container[int] = ()
) -> dict[int, Chain]:
    """Each call's line, then the lines that its function was inlined into. Empty if the tool fails or is absent.

    Of the offsets that are `named` already, it gives only those that have a line. Checking a name takes long.
    """
    try:
        answer = subprocess.run(
            [tool, "-a", "-f", "-i", "-C", "-e", path],
            # A return address can belong to the next line, or to the next function.
            input="".join(f"{max(offset - 1, 0):#x}\n" for offset in offsets).encode(),
            env=os.environ | {"DEBUGINFOD_URLS": "", "LC_ALL": "C"},
            capture_output=True,
            timeout=seconds,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return {}
    chains = _parse(answer.stdout.decode(errors="replace").split("\n")[:-1])
    found = dict(zip(offsets, chains, strict=True)) if len(chains) == len(offsets) else {}
    # After link-time optimization, GNU's gives the name of the compiler's unit in place of the file's.
    found = {offset: chain for offset, chain in found.items() if not any(map(_is_artificial, chain))}
    found = {offset: chain for offset, chain in found.items() if has_line(chain) or offset not in named}
    # GNU's gives an inlined static function of C++ the name of the one that it ended up in.
    misnamed = [offset for offset, chain in found.items() if chain[1:] and chain[0].function == chain[-1].function]
    if misnamed and tool == TOOLS[0]:
        found |= locate(TOOLS[1], path, misnamed, seconds, misnamed)
    # Without debug information addr2line names the nearest symbol before the address, even one that ended long before.
    if guessed := {offset - 1 for offset, chain in found.items() if not has_line(chain)}:
        found |= {address + 1: (Location(),) for address in guessed - inside_functions(path, guessed)}
    return found


def _is_artificial(level: Location) -> bool:
    return os.path.basename(level.file or "") == "<artificial>"


def _parse(lines: list[str]) -> list[Chain]:
    chains: list[Chain] = []
    remaining = iter(lines)
    for line in remaining:
        if _ADDRESS.fullmatch(line):
            chains.append(())
        elif chains:
            function = None if line == "??" else line
            place = _PLACE.fullmatch(next(remaining, ""))
            if place and place[1] not in ("", "??") and int(place[2]):
                chains[-1] += (Location(function, os.path.normpath(place[1]), int(place[2])),)
            else:
                chains[-1] += (Location(function),)
    return chains
