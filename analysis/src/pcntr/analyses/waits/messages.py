"""Waits for the sender of a message, for its receiver, and for either's progress."""

import numpy as np
import pandas as pd

from pcntr.analyses.waits.charges import CALL, CALL_ID, FoundWaits, as_cause, latest
from pcntr.analyses.waits.passive import charge_progress, nearest
from pcntr.analyses.waits.records import Records

_CHANNEL = ["key", "pe", "peer", "detail"]
_MESSAGE = [*_CHANNEL, "turn"]
_NOTABLE_NS = 50_000


def charge_messages(records: Records, charges: FoundWaits) -> None:
    """Messages with one communicator, sender, receiver and tag arrive in order, at receives in the order of posting."""
    sends = records["send"].sort_values("start", kind="stable")
    sends = sends.assign(turn=sends.groupby(_CHANNEL, sort=False).cumcount())
    receives = records["receive"].assign(takes=1)
    probes = records["probe"].assign(takes=0).reindex(columns=receives.columns, fill_value=0)
    calls = pd.concat([receives, probes], ignore_index=True).sort_values("sequence", kind="stable")
    calls["turn"] = calls.groupby(_CHANNEL, sort=False)["takes"].cumsum() - calls["takes"]
    arrivals = calls.merge(_seen_from_peer(as_cause(sends, "start", *_MESSAGE)), on=_MESSAGE)
    charges.unmatched += len(calls) - len(arrivals)
    late = latest(charges.in_progress(arrivals), CALL_ID, "awaited")
    charges.charge("late_sender", _without_transit(late, arrivals))

    # The calls that completed sends; only those of sends that took some time are recorded.
    began = sends[[*_MESSAGE, "start"]].rename(columns={"start": "longest_start"})
    departures = records["sent"].merge(began, on=[*_CHANNEL, "longest_start"])
    taken = arrivals[arrivals["takes"] == 1]
    posts = taken[_MESSAGE].assign(
        awaited=taken["longest_start"], cause_pe=taken["pe"], cause_site=taken["longest_site"]
    )
    departures = departures.merge(_seen_from_peer(posts), on=_MESSAGE)
    late_receivers = _charge_late_receivers(charges, departures, late)

    held = pd.concat([_awaiting_progress(taken, departures), _awaiting_progress(departures, taken)])
    charged = pd.concat([late.assign(end=late["awaited"]), late_receivers])[[*CALL_ID, "end"]]
    charge_progress(records, charges, held, latest(charged, CALL_ID, "end"))


def _seen_from_peer(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.rename(columns={"pe": "peer", "peer": "pe"})


def _without_transit(late: pd.DataFrame, arrivals: pd.DataFrame) -> pd.DataFrame:
    """A sender is not late for as long as its own last receive was taking a message that had been sent."""
    last = latest(arrivals, CALL_ID, "awaited")
    transits = pd.DataFrame(
        {"cause_pe": last["pe"], "sent": np.maximum(last["start"], last["awaited"]), "arrived": last["end"]}
    )
    late = late.reset_index(drop=True)
    found = nearest(
        late[["cause_pe", "awaited", "start"]].assign(row=late.index), transits, "awaited", "arrived", ["cause_pe"]
    )
    starts = late["start"].to_numpy().copy()
    starts[found["row"]] += (found["arrived"] - np.maximum(found["sent"], found["start"])).clip(lower=0).to_numpy()
    return late.assign(start=starts)


def _charge_late_receivers(charges: FoundWaits, departures: pd.DataFrame, late_senders: pd.DataFrame) -> pd.DataFrame:
    """What a call waited for a sender is not counted again. Returns the calls, with `end` at the end of the wait."""
    late = latest(charges.in_progress(departures), CALL_ID, "awaited")
    sent = late_senders[CALL_ID].assign(sent=late_senders["awaited"].astype("Int64"))
    late = late.merge(sent, on=CALL_ID, how="left")
    rest = late.assign(start=late["sent"].fillna(late["start"]).astype("int64"))
    charges.charge("late_receiver", rest[rest["awaited"] - rest["start"] >= _NOTABLE_NS])
    return late.assign(end=late["awaited"])


def _awaiting_progress(calls: pd.DataFrame, counterparts: pd.DataFrame) -> pd.DataFrame:
    """The calls that lasted until the peer had entered a later call, in which it completed its side."""
    later = counterparts[counterparts["start"] - counterparts["longest_start"] >= _NOTABLE_NS]
    pairs = calls.merge(_seen_from_peer(later[_MESSAGE].assign(resumed=later["start"])), on=_MESSAGE)
    return pairs.loc[pairs["resumed"].between(pairs["start"], pairs["end"]), [*CALL, "peer"]]
