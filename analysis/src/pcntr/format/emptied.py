"""Finds a column that has lost all its cells. An empty cell has a meaning of its own, so other cells must show it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pcntr.format import schema
from pcntr.format.table import Table

if TYPE_CHECKING:
    from pcntr.format.pe import PEFiles

Mask = NDArray[np.bool_]
Witness = Callable[["PEFiles", Table], bool]
"""Whether pcntr would have written a value in some row."""


def _among(table: Table, column: str, *labels: str) -> Mask:
    return np.asarray(np.array([label in labels for label in table.labels[column]], bool)[table.codes[column]])


def _always(_files: "PEFiles", _table: Table) -> bool:
    return True


def _times_trips(files: "PEFiles", _table: Table) -> bool:
    return files.metadata.times_trips


def _beside(*columns: str) -> Witness:
    return lambda _, table: not all(map(table.is_blank, columns))


def _in_events(*events: str) -> Witness:
    return lambda _, table: not set(events).isdisjoint(table.labels["event"])


def _sampled(column: str) -> Witness:
    def witness(files: "PEFiles", table: Table) -> bool:
        if column not in schema.COUNTERS:
            return "call" in table.labels["layer"]
        layers = (of.layer for of in files.metadata.sources if of.counter == column and of.fidelity != "unknown")
        own = [layer for layer in layers if layer == "fabric" or column not in ("target", "errors")]
        if set(own).isdisjoint(table.labels["layer"]):
            return False
        holds = _among(table, "context", schema.TARGET_CONTEXT) == (column == "target")
        return bool((holds & _among(table, "layer", *own)).any())

    return witness


def _at_call_layer(_files: "PEFiles", table: Table) -> bool:
    return "call" in table.labels["layer"]


def _has_transfers(_files: "PEFiles", table: Table) -> bool:
    issued = table.numbers["issued_write"] + table.numbers["issued_read"]
    return bool(issued[_among(table, "layer", "call")].any())


def _in_windows_of_the_world(files: "PEFiles", table: Table) -> bool:
    return any(min(files.metadata.members(name) or [-1]) >= 0 for name in table.labels["context"])


def _sends_in_the_world(files: "PEFiles", table: Table) -> bool:
    names = (name for name, (kind, _) in files.metadata.communicators.items() if name and kind in ("world", "self"))
    return bool(table.numbers["issued_send"][_among(table, "communicator", *names)].any())


def _has_no_outside_peer(files: "PEFiles") -> bool:
    messages = files.table(schema.MESSAGES)
    moved = messages.numbers["issued_send"] + messages.numbers["completed_receive"]
    return not moved[messages.is_empty("peer")].any()


def _needs_one_peer(files: "PEFiles", table: Table) -> bool:
    """A PE counts steps under a key that it shares with all, so any other key that it needs is a single peer's."""
    if "progress" in table.labels["need"]:
        return True
    keys = table.numbers["key"][_among(table, "need", "step", "posted", "maybe_step") & ~table.is_empty("key")]
    steps = files.table(schema.STEPS)
    # One snapshot may come between a need and the PE's own step.
    repeats = _repeats(keys[~np.isin(keys, steps.numbers["key"])])
    return repeats and _has_every_key(files, steps) and _has_no_outside_peer(files)


def _has_every_key(files: "PEFiles", steps: Table) -> bool:
    _, endings = np.unique(steps.numbers["time_ns"][steps.is_empty("steps")], return_counts=True)
    has_room = bool((endings < schema.MOST_UNVISITED_ENDINGS).all())
    return has_room and steps.rows == files.metadata.expected_rows(schema.STEPS)


def _repeats(values: NDArray[np.uint64]) -> bool:
    return len(np.unique(values)) < len(values)


_MEETINGS = ("barrier", "allreduce", "collective", "fence")
_EPOCHS = ("post", "wait", "start", "complete", "unlock", "flush")
_TRANSFERS = ("fence_transfers", "start_transfers", "lock_transfers")
_TIMED = ("create", "free", "lock", *_MEETINGS, *_EPOCHS, *_TRANSFERS)

_WITNESSES: dict[schema.TableSchema, dict[str, Witness]] = {
    schema.SAMPLES: {name: _sampled(name) for name in schema.SAMPLE_VALUES},
    schema.CLOSEUPS: {
        **dict.fromkeys(
            set(schema.SAMPLE_VALUES) & set(schema.CLOSEUPS.columns) - {"target", "errors"}, _at_call_layer
        ),
        "site": _has_transfers,
    },
    schema.PEERS: {"peer": _in_windows_of_the_world},
    schema.PHASES: {"sampling": _always},
    schema.CALLS: {
        "call": _beside("site"),
        "site": _beside("call"),
        "since_ns": _beside("moved_ns"),
        "moved_ns": _beside("since_ns"),
    },
    schema.MESSAGES: {"peer": _sends_in_the_world},
    schema.SENDS: {"bytes_sent": _beside("unsized_sends"), "unsized_sends": _beside("bytes_sent")},
    schema.STATES: {
        "site": lambda _, table: bool(table.numbers["inside"].any() or table.numbers["calls"].any()),
        "need": _beside("key", "peer"),
        "peer": _needs_one_peer,
        "key": _beside("step"),
        "step": _beside("key"),
        "instant": _times_trips,
    },
    schema.CODE: {"thread": _beside("site"), "instant": _times_trips},
    schema.STEPS: {"steps": lambda _, table: _repeats(table.numbers["key"])},  # A counter ends only once.
    schema.EXCHANGES: {
        "closing_site": _beside("closing_call"),
        "closing_call": _beside("closing_site"),
        **dict.fromkeys(("new_sites", "stretch_ns"), _always),
    },
    schema.TRIPS: {"end_ns": lambda _, table: set(table.labels["trip"]) != {"send"}},
    schema.WAITS: {
        "thread": _always,
        "site": lambda files, table: bool(files.sites.sites) and _in_events(*_TIMED, "signal", "send")(files, table),
        "ns": _in_events(*_TIMED, "signal", "outside", "receive"),
        "key": _in_events(*_TIMED, "send", "receive"),
        "sequence": _in_events(*_MEETINGS, *_EPOCHS, "receive"),
        "peer": lambda files, table: (
            _in_events(*_TRANSFERS)(files, table)
            or (_in_events("send", "receive")(files, table) and _has_no_outside_peer(files))
        ),
        "detail": _in_events("create", *_MEETINGS, "post", "start", "lock", "send", "receive"),
        "longest_time_ns": _beside("longest_ns"),
        "longest_ns": _beside("longest_time_ns"),
        "longest_site": _beside("longest_ns"),
    },
}


def emptied_columns(files: "PEFiles", kind: schema.TableSchema, table: Table) -> list[str]:
    """Those that were emptied or deleted. The reader has refused the table if one of them is required."""
    witnesses = _WITNESSES.get(kind, {}) if table.rows else {}
    blank = [name for name in (*table.empty, *kind.text) if name in witnesses and table.is_blank(name)]
    return sorted(name for name in blank if witnesses[name](files, table))
