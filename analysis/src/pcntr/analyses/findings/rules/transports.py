"""Traffic that went over TCP where something faster exists, and one-sided operations that UCX served in software.

`slow-transport` needs PEs that had only TCP between them, within a host or between hosts that have an RDMA device.
`emulated-rma` needs a `FRACTION` of the one-sided traffic to be emulated. Both need the traffic to be `is_much`.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pcntr.analyses.findings import wording
from pcntr.analyses.findings.cost import Cost
from pcntr.analyses.findings.facts import Facts
from pcntr.analyses.findings.finding import Finding
from pcntr.analyses.thresholds import FRACTION, MANY, MUCH_BYTES
from pcntr.analyses.totals import layers, totals
from pcntr.analyses.transports import Network, Route, network
from pcntr.callsites.lines import Line
from pcntr.engine.selection import Selection
from pcntr.units import format_bytes, plural

_SETTINGS = {
    ("UCX", True): "Unset UCX_TLS, or add sm to it.",
    ("UCX", False): "Unset UCX_TLS and UCX_NET_DEVICES, and check that `ucx_info -d` lists the device.",
    ("libfabric", True): "Let the runtime use its own shared memory within a host.",
    ("libfabric", False): "Set FI_PROVIDER to the device's provider, such as verbs, cxi or opx; `fi_info` lists them.",
}
_ON_ONE_HOST = {
    "Sandia": "Make fewer and larger transfers. Sandia OpenSHMEM uses shared memory only if built with XPMEM or CMA.",
    "MPICH": "Unset MPIR_CVAR_NOLOCAL, or set FI_PROVIDER=shm.",
    "Intel": "Set I_MPI_FABRICS=shm:ofi.",
}
"""For these runtimes, in place of the setting for libfabric within a host."""
_LEAST_PART = 0.01
"""Of the emulated requests or bytes. A line with less can be the slowest because it queues behind the others."""


class _Amount(NamedTuple):
    operations: int
    bytes: int

    def less(self, other: "_Amount") -> "_Amount":
        return _Amount(max(self.operations - other.operations, 0), max(self.bytes - other.bytes, 0))

    def is_much(self, pes: int) -> bool:
        return self.operations >= MANY * pes or self.bytes >= MUCH_BYTES * pes

    def may_be_from(self, line: Line) -> bool:
        return line.calls >= _LEAST_PART * self.operations or line.bytes >= _LEAST_PART * self.bytes > 0


def find(facts: Facts) -> Iterator[Finding]:
    used = facts.source.derived(network)
    slow = [route for route in used.routes if route.is_tcp and (route.within_host or used.fast_device)]
    if slow:
        yield from _slow_transport(facts, used, min(slow, key=lambda route: (route.within_host, -route.pairs)))
    elif used.emulated_operations:
        yield from _emulated_rma(facts, used, _Amount(used.emulated_operations, used.emulated_bytes or 0))


def _one_sided(facts: Facts, layer: str) -> _Amount:
    whole = facts.source.with_selection(Selection())
    if layer not in layers(whole):
        return _Amount(0, 0)
    frame = totals(whole, layer)
    columns = (("issued_write", "issued_read"), ("bytes_written", "bytes_read"))
    return _Amount(*(sum(int(frame[name].sum()) for name in names) for names in columns))


def _dearest(facts: Facts, lines: list[Line]) -> Line | None:
    return max(lines, key=lambda line: (facts.own_time(line).seconds, line.calls), default=None)


def _slow_transport(facts: Facts, used: Network, route: Route) -> Iterator[Finding]:
    transfers = _one_sided(facts, "fabric")
    moved = _Amount(
        transfers.operations + int(used.sends["issued_send"].sum()),
        transfers.bytes + int(used.sends["bytes_sent"].sum()),
    )
    lines = [
        line for line in facts.lines if not line.traits.sets_up and (not line.traits.transfers or line.remote_share)
    ]
    if not lines or not moved.is_much(facts.source.pes):
        return
    devices = wording.listed(dict.fromkeys(lane.device for lane in route.lanes if lane.device))
    where = (
        "within a host, where shared memory is many times faster"
        if route.within_host
        else f"between hosts that have a faster device ({used.fast_device})"
    )
    message = (
        f"{route.library} had only TCP{f' (on {devices})' if devices else ''} for {plural(route.pairs, 'pair')} of "
        f"PEs {where}. In all it carried {moved.operations:,} operations and {format_bytes(moved.bytes)}."
    )
    advice = _SETTINGS[route.library, route.within_host]
    if route.within_host and route.library == "libfabric":
        runtimes = " ".join(facts.source.overview.runtimes)
        advice = next((text for name, text in _ON_ONE_HOST.items() if name in runtimes), advice)
    # Nothing says how the time divides among the routes, so the pairs do.
    share = route.pairs / sum(other.pairs for other in used.routes if other.library == route.library)
    evidence = {"pairs": route.pairs, "operations": moved.operations, "bytes": moved.bytes}
    cost = facts.own_time(*lines) * share
    yield facts.finding("slow-transport", _dearest(facts, lines), cost, message, advice, evidence, pes=route.pes)


def _emulated_costs(facts: Facts, share: float, amount_of: Callable[[Line], int], most_bytes: int) -> dict[Line, Cost]:
    """Software is the slower way, so the emulated share of the traffic goes to the lines slowest for what they move.

    Together they get no more than the `most_bytes` that were emulated, if that is known.
    """
    costs = {line: facts.transfer_time(line, to_self=True) for line in facts.transfers if amount_of(line)}
    left, bytes_left = share * sum(map(amount_of, costs)), most_bytes or math.inf
    emulated = {}
    for line in sorted(costs, key=lambda line: -costs[line].seconds / amount_of(line)):
        # One call that is larger than all that was emulated cannot have been.
        fits = line.bytes <= (most_bytes or math.inf) * line.calls
        part = max(min(left / amount_of(line), bytes_left / max(line.bytes, 1), 1), 0) if fits else 0
        emulated[line] = costs[line] * part
        left, bytes_left = left - part * amount_of(line), bytes_left - part * line.bytes
    return emulated


def _emulated_rma(facts: Facts, used: Network, emulated: _Amount) -> Iterator[Finding]:
    program, fabric = _one_sided(facts, "call"), _one_sided(facts, "fabric")
    # The runtime's own traffic, as for barriers, is often emulated too. All of it is taken to be.
    surely = emulated.less(fabric.less(program))
    if not facts.transfers or not surely.is_much(facts.source.pes):
        return
    by_bytes = min(surely.bytes / max(program.bytes, 1), 1)
    # A long put counts once for each fragment, so only short ones can be judged by their number.
    are_short = emulated.bytes < 1024 * emulated.operations
    share = max(by_bytes, min(surely.operations / max(program.operations, 1), 1) if are_short else 0)
    if share < FRACTION:
        return
    costs = _emulated_costs(facts, share, lambda line: line.bytes if share == by_bytes else line.calls, emulated.bytes)
    if not costs:
        return
    busy = [line for line, cost in costs.items() if cost.seconds and emulated.may_be_from(line)]
    line = max(busy or costs, key=lambda line: (costs[line].seconds, line.calls))
    message = (
        f"UCX served {wording.about(100 * share)}% of the one-sided traffic in software, at the target: "
        f"{emulated.operations:,} requests with {format_bytes(emulated.bytes)}. Each needs its target to be in a "
        f"call of {facts.source.api_name}. pcntr cannot tell which lines they came from, and names the likeliest."
    )
    if all(route.is_tcp for route in used.routes) and used.routes:
        advice = "TCP cannot reach another host's memory. Make fewer and larger transfers, or use a network with RDMA."
    elif not line.traits.mpi:
        advice = "If the data is in global or static variables, move it to the symmetric heap with shmem_malloc."
    elif wording.has_created_windows(facts.lines):
        advice = "If the window is from MPI_Win_create, make it with MPI_Win_allocate."
    else:
        advice = (
            "Make fewer and larger transfers. Within a host, use MPI_Win_allocate_shared or a build of MPI with shared "
            "memory."
        )
    evidence = {"emulated_operations": emulated.operations, "emulated_bytes": emulated.bytes, "emulated_share": share}
    yield facts.finding("emulated-rma", line, sum(costs.values(), Cost()), message, advice, evidence)
