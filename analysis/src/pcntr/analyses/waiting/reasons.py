"""Why time is spent in a call, and why that can be unknown. Arrays hold them as indexes into `REASONS`."""

from pcntr.engine.instants import NONE as NONE

NEVER = 1 << 62
"""An instant that does not come. Also the count of a counter that has ended: its PE has done all it ever will."""

WAITS = LATE, PROGRESS, LOCK, SIGNAL = ("late", "progress", "lock", "signal")
OWN, NETWORK, UNKNOWN = "own", "network", "unknown"
DOUBTS = {
    "untracked": "pcntr does not follow what those calls wait for. A barrier before one shows whether PEs are late",
    "absent": "the PEs that those calls may wait for left no snapshots. Watch all PEs, without PCNTR_PES",
    "clocks": (
        "nothing shows that the hosts were sampled at one instant. "
        "That needs a CPU for each PE, and a collective of all PEs about once a second"
    ),
    "unseen": "too few snapshots fell in those calls. Run for longer, or with --waits",
}
REASONS = (*WAITS, OWN, *DOUBTS, "aside")
"""The last is for the calls of a thread that only polls beside a working one, whose time is not the program's."""
CODE = {name: code for code, name in enumerate(REASONS)}

TOGETHER_NS = 100_000
"""Two PEs' wake-ups make one snapshot if they lie this close, or close compared with the length of the call."""
BRIEF_NS = 40_000
"""A wake-up stops its PE for about this long, so in a shorter call the other PEs can seem to wait for that one."""
ROUND_TRIP_NS = 5_000
"""An operation that needs no help is back within this, and `COPY_NS_PER_BYTE` of its data."""
COPY_NS_PER_BYTE = 2
