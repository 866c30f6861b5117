"""Selects by function: which recorded addresses lie in it, and which calls were made under it."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pcntr.callsites.lines import Charges
from pcntr.callsites.source import Source
from pcntr.callsites.usage import stack_shares
from pcntr.engine.selection import Frames, Selection
from pcntr.engine.view import PEView
from pcntr.errors import SelectionError
from pcntr.format.sites import Site

_CLONE = re.compile(r"( \[clone .*|\.(constprop|isra|part|cold|lto_priv|llvm|_omp_fn|omp_outlined)\b.*)")
_INNERMOST_BRACKETS = re.compile(r"\([^()]*\)( const)?|<[^<>]*>|\[abi:\w+\]")
_FORTRAN_MODULE = re.compile(r"__(\w+)_MOD_(\w+)")
_LISTED = 8


def plain_name(symbol: str) -> str:
    """A function's name as its source has it: without types, and without the marks that a compiler adds to copies."""
    name, removed = _CLONE.sub("", symbol), 1
    while removed:
        name, removed = _INNERMOST_BRACKETS.subn("", name)
    if in_module := _FORTRAN_MODULE.fullmatch(name):
        return "::".join(in_module.groups())
    return symbol if "operator" in name else name.rpartition(" ")[2].removeprefix("::") or symbol


def _goes_by(symbol: str, wanted: str) -> bool:
    """A name may leave out namespaces, classes and modules, and the underscore that Fortran compilers append."""
    name = f"::{plain_name(symbol)}"
    return wanted == symbol or name.endswith((f"::{wanted}", f"::{wanted.lower()}_"))


def find_frames(source: Source, names: Sequence[str]) -> tuple[Frames, ...]:
    """For each of `names`, the return addresses in that function, or in code that was inlined into it."""
    addresses = defaultdict(set)
    for address, chain in source.with_selection(Selection()).derived(Charges).places.locations.items():
        for location in chain:
            if location.function:
                addresses[location.function].add(address)
    found = []
    for name in names:
        symbols = [symbol for symbol in addresses if _goes_by(symbol, name)]
        if not symbols:
            raise SelectionError(_unknown(name, sorted(set(map(plain_name, addresses)) - {"_start"})))
        found.append(tuple(sorted(set().union(*map(addresses.__getitem__, symbols)))))
    return tuple(found)


def _unknown(name: str, known: list[str]) -> str:
    if not known:
        return f"the run has no names of functions, so none is {name!r}: its binaries are stripped, or not at hand"
    if close := difflib.get_close_matches(name, known, n=1):
        return f"no call was seen in or under a function {name!r}; did you mean {close[0]}?"
    listed = ", ".join(known[:_LISTED]) + (", …" if len(known) > _LISTED else "")
    return f"no call was seen in or under a function {name!r}; there were calls under {listed}"


def own_sites(pe: PEView) -> list[Site]:
    """`pe.sites`, each with only the calls, bytes and time that its sampled stacks put under the selected functions."""
    if not pe.selection.functions:
        return pe.sites
    paths = {index: path for index, *_ in pe.metadata.binaries() if (path := pe.metadata.module_path(index))}

    def own_part(site: Site) -> Site:
        kept = [of for of in stack_shares(site, paths) if pe.selection.includes_stack(site.key, of[0])]
        calls, size = sum(of[1] for of in kept), sum(of[2] for of in kept)
        return replace(site, calls=round(site.calls * calls), bytes=round(site.bytes * size), ns=round(site.ns * calls))

    return list(map(own_part, pe.sites))
