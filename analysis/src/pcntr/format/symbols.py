"""The file in which a run keeps the source lines of its addresses."""

import contextlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pcntr.errors import PcntrError
from pcntr.format.binary import Binary
from pcntr.format.recorded import read_json
from pcntr.format.values import text
from pcntr.output import own_file, replacing

FILE_NAME = "symbols.json"
_FORMAT = 1


class Location(NamedTuple):
    """A place in the source. What the binary does not say is None."""

    function: str | None = None
    file: str | None = None
    line: int | None = None


Chain = tuple[Location, ...]
"""A call's line, then the lines that it was inlined into."""


def has_line(chain: Chain) -> bool:
    return any(level.file for level in chain)


@dataclass
class Resolved:
    """What is known of one binary's return addresses."""

    chains: dict[int, Chain] = field(default_factory=dict)
    line_tables: bool | None = None
    """Whether the binary has any; None if nobody has looked."""
    uncovered: set[int] = field(default_factory=set)
    """The addresses that its line tables are known to leave out. Any other without a line may yet get one."""

    def is_final(self, offset: int) -> bool:
        return offset in self.chains and (offset in self.uncovered or has_line(self.chains[offset]))

    def merged(self, newer: "Resolved") -> "Resolved":
        """Both together. A line or a function's name never gives way to its absence."""
        chains = dict(self.chains)
        for offset, chain in newer.chains.items():
            chains[offset] = max(chain, chains.get(offset, ()), key=lambda of: (has_line(of), any(map(any, of))))
        tables = self.line_tables if newer.line_tables is None else self.line_tables or newer.line_tables
        # Its tables may be in a separate file.
        tables = any(map(has_line, chains.values())) or tables
        return Resolved(chains, tables, self.uncovered | newer.uncovered)


Known = dict[Binary, Resolved]


def symbols_file(run: Path) -> Path:
    return own_file(run / FILE_NAME, _is_ours)


def write_symbols(run: Path, known: Known) -> None:
    """Replaces the file, or leaves it as it is if the run is read-only."""
    modules = [
        binary._asdict()
        | {"line_tables": of.line_tables, "uncovered": sorted(of.uncovered)}
        | {"addresses": {str(at): [level._asdict() for level in chain] for at, chain in sorted(of.chains.items())}}
        for binary, of in known.items()
    ]
    with contextlib.suppress(OSError, PcntrError), replacing(symbols_file(run)) as file:
        file.write(json.dumps({"format": _FORMAT, "modules": modules}).encode() + b"\n")


def read_symbols(run: Path) -> Known:
    """Empty if the file is missing or damaged."""
    known: Known = {}
    with contextlib.suppress(OSError):
        for module in read_json(symbols_file(run)).get("modules", ()):
            if binary := Binary.of(module):
                with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError, OverflowError):
                    chains = {int(at): tuple(map(_location, chain)) for at, chain in module["addresses"].items()}
                    tables = module["line_tables"] if isinstance(module.get("line_tables"), bool) else None
                    known[binary] = Resolved(chains, tables, set(map(int, module.get("uncovered", ()))))
    return known


def _is_ours(file: Path) -> bool:
    content = read_json(file)
    return (
        content.keys() == {"format", "modules"}
        and isinstance(content["modules"], list)
        and any(isinstance(module, dict) and module.keys() >= {"path", "addresses"} for module in content["modules"])
    )


def _location(level: dict[str, Any]) -> Location:
    function, file = (text(level.get(key)) for key in ("function", "file"))
    return Location(function, file, level["line"]) if file and type(level["line"]) is int else Location(function)
