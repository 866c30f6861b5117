"""Reads lines from a binary's DWARF in Python. That is slower than addr2line, and needs no tool of any version."""

import bisect
import contextlib
import itertools
import os
import time
from collections.abc import Iterator, Mapping
from typing import Any

from elftools.dwarf.descriptions import describe_form_class
from elftools.elf.elffile import ELFFile

from pcntr.format.symbols import Chain, Location, Resolved

_FUNCTIONS = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")


def locate(path: str, functions: Mapping[int, str | None], deadline: float) -> Resolved:
    """The lines of the return addresses in `functions`, which also gives the symbol that each lies in, if known."""
    found = Resolved()
    # pyelftools raises all kinds of errors on what it cannot parse. The addresses that are left then stay open.
    with contextlib.suppress(Exception), ELFFile.load_from_path(path) as elf:
        found.line_tables = any(map(elf.get_section_by_name, (".debug_line", ".zdebug_line")))
        # A return address can belong to the next line, or to the next function.
        calls = sorted(offset - 1 for offset in functions)
        for unit in elf.get_dwarf_info().iter_CUs() if calls and (found.line_tables or elf.has_dwarf_link()) else ():
            if time.monotonic() > deadline:
                return found
            if any(_within(calls, *span) for span in _spans(unit.get_top_DIE())):
                for call, chain in _chains(unit, calls):
                    # Unlike DWARF's names, a symbol has its namespace and class.
                    outermost = chain[-1]._replace(function=functions[call + 1] or chain[-1].function)
                    found.chains[call + 1] = (*chain[:-1], outermost)
        if found.line_tables:
            found.uncovered = functions.keys() - found.chains.keys()
    return found


def _within(calls: list[int], start: int, end: int) -> list[int]:
    # The linker leaves code that it discarded at address 0.
    return [] if not start else calls[bisect.bisect_left(calls, start) : bisect.bisect_left(calls, end)]


def _chains(unit: Any, calls: list[int]) -> Iterator[tuple[int, Chain]]:
    if (program := unit.dwarfinfo.line_program_for_CU(unit)) is None:
        return
    files = _files(unit, program)
    nested: dict[int, list[Any]] = {}
    for entry in unit.iter_DIEs():
        for span in _spans(entry) if entry.tag in _FUNCTIONS else ():
            for call in _within(calls, *span):
                nested[call] = [entry, *nested.get(call, ())] if entry.tag != "DW_TAG_subprogram" else [entry]
    for row, end in _rows(program):
        for call in _within(calls, row.address, end):
            chain, file, line = [], row.file, row.line
            for entry in nested.get(call, ()):
                name = _name(entry)
                chain.append(Location(name, files[file], line) if file in files and line else Location(name))
                file, line = _value(entry, "DW_AT_call_file"), _value(entry, "DW_AT_call_line")
            yield call, tuple(chain) or (Location(None, files[file], line),)


def _rows(program: Any) -> Iterator[tuple[Any, int]]:
    """Each row of a line table that has a line, and the address at which it ends."""
    sequence = []
    for row in (entry.state for entry in program.get_entries() if entry.state):
        sequence.append(row)
        if row.end_sequence:
            if sequence[0].address:
                yield from ((one, after.address) for one, after in itertools.pairwise(sequence) if one.line)
            sequence = []


def _files(unit: Any, program: Any) -> dict[int, str]:
    """DWARF 5 counts files and directories from 0. Before it, directory 0 was the compiler's own, and not listed."""
    first = int(program["version"] < 5)
    folders = [b""] * first + list(program["include_directory"])
    compiled_in = _value(unit.get_top_DIE(), "DW_AT_comp_dir") or b""
    paths = (os.path.join(compiled_in, folders[file.dir_index], file.name) for file in program["file_entry"])
    return {number: os.path.normpath(path).decode(errors="replace") for number, path in enumerate(paths, first)}


def _spans(entry: Any) -> Iterator[tuple[int, int]]:
    """The ranges of addresses that a unit's or function's code has."""
    if high := entry.attributes.get("DW_AT_high_pc"):
        low = _value(entry, "DW_AT_low_pc")
        yield low, high.value + (low if describe_form_class(high.form) == "constant" else 0)
    elif (place := _value(entry, "DW_AT_ranges")) is not None:
        base = _value(entry.cu.get_top_DIE(), "DW_AT_low_pc") or 0
        for span in entry.dwarfinfo.range_lists().get_range_list_at_offset(place, entry.cu):
            if hasattr(span, "base_address"):
                base = span.base_address
            else:
                start = 0 if span.is_absolute else base
                yield start + span.begin_offset, start + span.end_offset


def _name(entry: Any) -> str | None:
    if name := _value(entry, "DW_AT_name"):
        return bytes(name).decode(errors="replace")
    origin = next((key for key in ("DW_AT_abstract_origin", "DW_AT_specification") if key in entry.attributes), None)
    return _name(entry.get_DIE_from_attribute(origin)) if origin else None


def _value(entry: Any, attribute: str) -> Any:
    return entry.attributes[attribute].value if attribute in entry.attributes else None
