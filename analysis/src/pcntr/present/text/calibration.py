"""A calibration as tables for a terminal."""

from collections.abc import Iterator

from pcntr.calibration.fit import Fit
from pcntr.calibration.model import Calibration, Model, Transfer
from pcntr.present.text.columns import aligned
from pcntr.units import format_bytes, format_seconds, plural, printable

API_NAMES = {"mpi": "MPI", "shmem": "OpenSHMEM"}

# What each synchronization measures, and what its cost grows with.
STEPS = {
    "window": ("make and free a window", "PE"),
    "fence": ("fence", "PE"),
    "pscw": ("post, start, complete, wait", "neighbour"),
    "lock_shared": ("shared lock and unlock", None),
    "lock_exclusive": ("exclusive lock and unlock", None),
    "flush": ("flush, nothing pending", None),
    "quiet": ("quiet, nothing pending", None),
    "barrier": ("barrier", "PE"),
    "allocate": ("allocate and free", "PE"),
}


def describe(calibration: Calibration) -> str:
    return "\n".join(printable(line) for line in _lines(calibration))


def _lines(calibration: Calibration) -> Iterator[str]:
    for api in dict.fromkeys(model.api for model in calibration.models):
        for same_host, place in ((True, "within a host"), (False, "between hosts")):
            title = f"{API_NAMES.get(api, api)} {place}"
            if model := calibration.model(api, same_host=same_host):
                yield f"{title}: {model.runtime}, {model.pes} PEs"
                yield from _model_lines(model)
            else:
                needs = "the first host had only one PE" if same_host else "all PEs were on one host"
                yield f"{title}: not measured, because {needs}"
            yield ""


def _model_lines(model: Model) -> Iterator[str]:
    header = ["transfer", "latency", "per MB", "messages/s", "overlap", "fit (median, worst error)"]
    yield from _table([header, *(_transfer_row(kind, cost) for kind, cost in model.transfers.items())])
    yield ""
    rows = [_synchronization_row(name, fit) for name, fit in model.synchronization.items()]
    yield from _table([["synchronization", "time", "fit"], *rows])
    fits = [*(cost.fit for cost in model.transfers.values()), *model.synchronization.values()]
    if any(fit.quality == "poor" for fit in fits):
        yield "  A poor fit comes from PEs that share a core, a busy machine, or a change of protocol at some size."


def _transfer_row(kind: str, cost: Transfer) -> list[str]:
    return [
        kind.replace("_", " "),
        format_seconds(cost.latency),
        "-" if cost.per_byte is None else format_seconds(cost.per_byte * 1e6),
        f"{float(f'{cost.message_rate:.3g}'):,.0f}",
        "-" if cost.overlap is None else f"{cost.overlap:.0%}",
        _quality(cost.fit) + "".join(f", {size}" for size in _size_range(cost.fit)),
    ]


def _size_range(fit: Fit) -> list[str]:
    sizes = [format_bytes(size) for size, _ in fit.points]
    return [f"{sizes[0]} to {sizes[-1]}"] if len(sizes) > 1 else sizes


def _synchronization_row(name: str, fit: Fit) -> list[str]:
    label, unit = STEPS.get(name, (name, None))
    time = format_seconds(fit.intercept)
    if unit and fit.slope is not None:
        time += f" + {format_seconds(fit.slope)} per {unit}"
    elif unit and fit.points:
        count = fit.points[0][0]
        time += f" with {plural(count, unit)}"
    return [label, time, _quality(fit)]


def _quality(fit: Fit) -> str:
    if fit.quality is None:
        return "one point" if fit.slope is None else "two points"
    return f"{fit.quality} ({fit.median_error:.0%}, {fit.worst_error:.0%})"


def _table(rows: list[list[str]]) -> Iterator[str]:
    return (f"  {line}" for line in aligned(rows, left=range(len(rows[0]))))
