"""The start of some origins' orders of peers, which shows a schedule however short its exchange was."""

from collections import Counter

import pandas as pd

from pcntr.analyses.schedule import ScheduleDigest
from pcntr.callsites.names import site_names
from pcntr.callsites.source import Source
from pcntr.format.sites import SiteKey

MOST_ORIGINS = 32
_MOST_VISITS = 64
_ROUNDS_SHOWN = 3
_MOST_PES_TRIED = 256


def first_visits(source: Source) -> tuple[str | None, pd.DataFrame]:
    """The site that moves the most bytes, and the peers that its first origins visited: a row for each origin."""
    moved: Counter[SiteKey] = Counter()
    for (key, _), traffic in source.digest(ScheduleDigest).sites.items():
        moved[key] += traffic.bytes
    if not moved:
        return None, pd.DataFrame()
    top = moved.most_common(1)[0][0]
    orders: dict[int, list[int]] = {}
    for pe in source.present[:_MOST_PES_TRIED]:
        sites = [site for site in source.view(pe).sites if site.key == top and site.order]
        if sites:
            orders[pe] = [peer for peer in max(sites, key=lambda site: site.bytes).order if peer < source.pes]
        if len(orders) == MOST_ORIGINS:
            break
    shown = min(_ROUNDS_SHOWN * max((len(set(order)) for order in orders.values()), default=0), _MOST_VISITS)
    table = pd.DataFrame([order[:shown] for order in orders.values()], index=list(orders), dtype="Int64")
    return site_names(source, [top])[top], table
