"""How call sites are named to the user, and found again from what the user types."""

from collections.abc import Iterable

from pcntr.analyses.site_lines import Charges, is_named
from pcntr.analyses.site_places import Place
from pcntr.analyses.source import Source
from pcntr.analyses.view import original
from pcntr.errors import SelectionError
from pcntr.reader.sites import SiteKey
from pcntr.selection import Selection


def site_places(source: Source, keys: Iterable[SiteKey]) -> dict[SiteKey, Place]:
    """An address that several lines reach through skipped frames keeps its own place."""
    keys = list(keys)
    places = _main_places(source) if keys else {}
    if not places.keys() >= set(keys):
        places = _main_places(source.with_selection(Selection())) | places
    return {key: places.get(key) or Place(key.address) for key in keys}


def _main_places(source: Source) -> dict[SiteKey, Place]:
    places = source.derived(Charges).main_places()
    return {original(key, source.copies): place for key, place in places.items()} | places


def site_names(source: Source, keys: Iterable[SiteKey]) -> dict[SiteKey, str]:
    return {key: place.name for key, place in site_places(source, keys).items()}


def find_sites(source: Source, wanted: str) -> tuple[SiteKey, ...]:
    """The sites that have this call, this module+offset or this file:line."""
    parts = source.with_selection(Selection()).derived(Charges).parts
    found = {part.key for part in parts if is_named(part.key, part.place, wanted)}
    if not found:
        known = sorted({f"{part.place.name} ({part.key.call})" for part in parts})
        listed = ", ".join(known[:6]) + (", …" if len(known) > 6 else "")
        raise SelectionError(f"the run has no call site {wanted!r}; it has {listed or 'none'}")
    return tuple(sorted(found))
