"""How call sites are named to the user, and found again from what the user types."""

import os
from collections.abc import Iterable

from pcntr.analyses.digest import Digest
from pcntr.analyses.source import Source
from pcntr.analyses.view import PEView
from pcntr.errors import SelectionError
from pcntr.reader.sites import SiteKey
from pcntr.selection import Selection


class SiteKeysDigest(Digest):
    in_first_pass = False

    def __init__(self) -> None:
        self.keys: set[SiteKey] = set()

    def add(self, pe: PEView) -> None:
        self.keys.update(site.key for site in pe.files.sites.sites)

    def merge(self, other: "SiteKeysDigest") -> None:
        self.keys |= other.keys


def site_names(source: Source, keys: Iterable[SiteKey]) -> dict[SiteKey, str]:
    return {key: key.address for key in keys}


def find_sites(source: Source, wanted: str) -> tuple[SiteKey, ...]:
    """The sites that have this call, this module+offset or this file:line."""
    whole = source.with_selection(Selection())
    names = site_names(whole, whole.digest(SiteKeysDigest).keys)
    found = [
        key
        for key, name in names.items()
        if wanted in (key.call, key.address, name)
        or f"/{name}".endswith(f"/{wanted}")
        or os.path.basename(wanted) == name
    ]
    if not found:
        known = sorted({f"{name} ({key.call})" for key, name in names.items()})
        listed = ", ".join(known[:6]) + (", …" if len(known) > 6 else "")
        raise SelectionError(f"the run has no call site {wanted!r}; it has {listed or 'none'}")
    return tuple(sorted(found))
