"""How call sites are named to the user, and found again from what the user types."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pcntr.callsites.functions import find_frames
from pcntr.callsites.lines import Charges, is_named
from pcntr.callsites.places import Place
from pcntr.callsites.source import Source
from pcntr.engine.selection import Selection
from pcntr.engine.view import original
from pcntr.errors import SelectionError
from pcntr.format.sites import SiteKey


def site_places(source: Source, keys: Iterable[SiteKey]) -> dict[SiteKey, Place]:
    """The source line of each site. If several lines reach one through skipped frames, it is the site's own line."""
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


def why_no_lines(source: Source) -> str:
    """Why some of the selection's sites have no source line, as a clause."""
    charges = source.derived(Charges)
    return charges.places.why_no_lines(part.place for part in charges.parts)


def narrow_to_site(source: Source, chosen: Selection, name: str) -> Selection:
    """`chosen`, kept to the sites that also go by `name`. Its `site_keys` are empty if there are none."""
    chosen = replace(chosen, site=name, earlier_sites=tuple(of for of in chosen.sites if of != name))
    chosen = replace(chosen, frames=find_frames(source, chosen.functions))
    usages = source.with_selection(Selection()).derived(Charges).digest.usage
    reached = {key for (key, _), of in usages.items() if any(chosen.includes_stack(key, stack) for stack in of.stacks)}
    return replace(chosen, site_keys=tuple(key for key in find_sites(source, chosen.sites) if key in reached))


def find_sites(source: Source, names: Sequence[str]) -> tuple[SiteKey, ...]:
    """The sites that go by all of these names, each a call, a module+offset or a file:line."""
    parts = source.with_selection(Selection()).derived(Charges).parts
    if not any(is_named(part.key, part.place, names[-1]) for part in parts):
        known = sorted({f"{part.place.name} ({part.key.call})" for part in parts})
        listed = ", ".join(known[:6]) + (", …" if len(known) > 6 else "")
        raise SelectionError(f"the run has no call site {names[-1]!r}; it has {listed or 'none'}")
    return tuple(sorted({part.key for part in parts if all(is_named(part.key, part.place, name) for name in names)}))
