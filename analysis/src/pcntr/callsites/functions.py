"""Selects by function: which recorded addresses lie in it, and which calls were made under it."""

import difflib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pcntr.callsites.lines import Charges
from pcntr.callsites.shares import StackShares
from pcntr.callsites.short_names import goes_by, plain_name
from pcntr.callsites.source import Source
from pcntr.engine.selection import Frames, Selection
from pcntr.engine.view import PEView
from pcntr.errors import SelectionError
from pcntr.format.sites import Site

_LISTED = 8


def find_frames(source: Source, names: Sequence[str]) -> tuple[Frames, ...]:
    """For each of `names`, the return addresses in that function, or in code that was inlined into it."""
    addresses = defaultdict(set)
    places = source.with_selection(Selection()).derived(Charges).places
    for address in places.of_calls:
        for location in places.locations.get(address, ()):
            if location.function:
                addresses[location.function].add(address)
    found = []
    for name in names:
        symbols = [symbol for symbol in addresses if goes_by(symbol, name)]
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
    shares = StackShares(pe)

    def own_part(site: Site) -> Site:
        kept = [of for stack, *of in shares.of(site) if pe.selection.includes_stack(site.key, stack)]
        calls, size, time = (sum(of[place] for of in kept) for place in range(3))
        return replace(site, calls=round(site.calls * calls), bytes=round(site.bytes * size), ns=round(site.ns * time))

    return list(map(own_part, pe.sites))
