"""A few PEs that issue, or are the target of, far more than the rest. What a PE aims at itself is left out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pcntr.analyses.findings.cost import Cost, network_seconds
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.imbalance import imbalance
from pcntr.analyses.matrix import MatrixDigest
from pcntr.analyses.thresholds import FRACTION, MUCH_BYTES, VERY_MANY
from pcntr.callsites.lines import NEARLY_ALL, Floats, Line
from pcntr.units import format_bytes, format_pes

# A PE stands out if its operations or bytes exceed both of these. The inner PEs of a stencil on an open grid reach
# 1.5 times the mean and twice the median, and must not be reported.
OVER_MEAN = 1.55
OVER_MEDIAN = 2.0
_LEAST_EXCESS = {"operations": VERY_MANY, "bytes": MUCH_BYTES}
"""The busiest PE must exceed the mean by this much, or the difference is too small to matter."""
_PES_PER_OUTLIER = 3
"""If over one PE in this many stands out, they have a role of their own, as the senders in a pairwise benchmark."""
_ROW_VALUE = {"operations": "calls", "bytes": "bytes"}


@dataclass(frozen=True)
class _Skew:
    metric: str
    values: Floats
    pes: list[int]

    @property
    def top(self) -> int:
        return int(self.values.argmax())

    @property
    def excess(self) -> float:
        return float(self.values.max() - self.values.mean())

    @property
    def on_a_network(self) -> float:
        return network_seconds(self.excess) if self.metric == "operations" else network_seconds(0, self.excess)

    def describe(self, verb: str) -> str:
        most = float(self.values.max())
        amount = format_bytes(most) if self.metric == "bytes" else f"{most:,.0f} operations"
        others = f" Far above the mean: {format_pes(self.pes)}." if len(self.pes) > 1 else ""
        return f"PE {self.top} {verb} {amount}, {most / self.values.mean():.1f} times the mean.{others}"

    def evidence(self) -> dict[str, int | float]:
        most, mean = float(self.values.max()), float(self.values.mean())
        return {"pe": self.top, self.metric: round(most), f"mean_{self.metric}": mean, "max_over_mean": most / mean}


def find(facts: Facts) -> Iterator[Finding]:
    source = facts.source
    if source.selection.pes is not None or not facts.transfers:
        return
    digest = source.digest(MatrixDigest)
    if (received := digest.received(source.pes)) is None:
        return
    table = imbalance(source, "call").table.sort_values("pe")
    to_self = np.array([digest.to_self[pe] for pe in range(source.pes)], float).T
    issued = table[list(_ROW_VALUE)].to_numpy(float, na_value=np.nan).T
    if len(table) == source.pes and not np.isnan(issued).any() and (skew := _skew(issued - to_self)):
        yield from _load_imbalance(facts, skew)
    if skew := _skew(received - to_self):
        yield from _hot_target(facts, skew)


def _skew(operations_and_bytes: Floats) -> _Skew | None:
    """Of the two metrics, the one in which the excess would cost more."""
    found = []
    for metric, values in zip(_ROW_VALUE, operations_and_bytes, strict=True):
        high = np.flatnonzero((values > OVER_MEAN * values.mean()) & (values >= OVER_MEDIAN * np.median(values)))
        if 0 < _PES_PER_OUTLIER * len(high) <= len(values) and values.max() - values.mean() >= _LEAST_EXCESS[metric]:
            found.append(_Skew(metric, values, high.tolist()))
    return max(found, key=lambda skew: skew.on_a_network, default=None)


def _load_imbalance(facts: Facts, skew: _Skew) -> Iterator[Finding]:
    def excess(line: Line, value: str) -> float:
        values = line.per_pe(value)
        return float(values[line.pes == skew.top].sum() - values.sum() / facts.pes)

    value = _ROW_VALUE[skew.metric]
    main = max(facts.transfers, key=lambda line: excess(line, value) * line.remote_share)
    # The others wait for the busiest PE, so its extra time is everybody's, whether or not that waiting was seen.
    times = (
        _without_waiters(facts.transfer_time(line)) * (excess(line, value) * facts.pes / total)
        for line in facts.transfers
        if (total := line.total(value))
    )
    cost = sum(times, Cost())
    seen = sum((facts.transfer_time(line) for line in facts.transfers if excess(line, value) > 0), Cost())
    claims = (seen * min(cost.seconds / (seen.seconds or 1), 1)).claims
    cost = Cost(cost.seconds, cost.variance * facts.pes, claims)
    if facts.matters(cost, skew.on_a_network):
        yield facts.finding(
            "load-imbalance",
            main,
            cost,
            skew.describe("issues"),
            f"Spread the transfers that {format_pes(skew.pes)} make{'s' if len(skew.pes) == 1 else ''} here "
            "over all PEs: divide the data more evenly, or let each peer issue its own part.",
            skew.evidence(),
            pes=skew.pes,
        )


def _without_waiters(cost: Cost) -> Cost:
    own = sum(part for pool, part in cost.claims.items() if pool[:2] == pool[2:4])
    return Cost(own, cost.variance * own / cost.seconds) if own else Cost()


def _hot_target(facts: Facts, skew: _Skew) -> Iterator[Finding]:
    origins = {int(pe) for line in facts.transfers for pe in line.pes} - {skew.top}
    if len(origins) < 2:
        return
    share = float((skew.values[skew.pes] - skew.values.mean()).sum() / skew.values.sum())
    main = _line_aimed_at(facts, skew)
    cost = sum(map(facts.transfer_time, facts.transfers), Cost()) * share
    if facts.matters(cost, skew.on_a_network):
        yield facts.finding(
            "hot-target",
            main,
            cost,
            skew.describe("is the target of"),
            f"Spread the data that lives on {format_pes(skew.pes)} over all PEs, or combine the updates locally and "
            "send the result once. If all PEs read the same data, broadcast it.",
            skew.evidence(),
            pes=skew.pes,
        )


def _line_aimed_at(facts: Facts, skew: _Skew) -> Line | None:
    """Peers are not kept per site. A line is named if it has one peer, or moves more than the other PEs receive."""
    hot = float(skew.values[skew.pes].sum())

    def surely_hot(line: Line) -> float:
        moved = line.total(_ROW_VALUE[skew.metric]) * line.remote_share
        calls = sum(part.usage.only_peers[pe] for part in line.parts if part.share >= NEARLY_ALL for pe in skew.pes)
        return max(moved * min(calls / max(line.calls, 1), 1), moved - (float(skew.values.sum()) - hot))

    best = max(facts.transfers, key=surely_hot)
    return best if surely_hot(best) >= FRACTION * hot else None
