"""Advice for a line that reaches MPI or OpenSHMEM through another library."""

from pcntr.analyses.thresholds import FLAG_BYTES, SEVERAL
from pcntr.callsites.lines import Line
from pcntr.callsites.middleware import ARMCI, COARRAYS, GLOBAL_ARRAYS

_READ_ONCE = "fetch what is needed once and read the local copy"
_IN_BULK = {
    ARMCI: "Move a whole block with one ARMCI_Put, ARMCI_Get or ARMCI_Acc, or scattered elements with one ARMCI_PutV, "
    "ARMCI_GetV or ARMCI_AccV.",
    GLOBAL_ARRAYS: "Move a whole patch with one NGA_Put, NGA_Get or NGA_Acc, or scattered elements with one "
    "NGA_Scatter, NGA_Gather or NGA_Scatter_acc.",
    COARRAYS: "Assign a whole contiguous section at once, as a(1:n)[p] = b(1:n). A section that is not contiguous can "
    "be moved element by element: copy it a column at a time.",
}
_FEWER_ATOMICS = {
    layer: f"If {call} hands out work, add more than 1 and share out the range locally. If its result is not used, "
    f"add up locally and {then}."
    for layer, call, then in (
        (ARMCI, "ARMCI_Rmw", "send the sums with ARMCI_Acc"),
        (GLOBAL_ARRAYS, "NGA_Read_inc", "send the sums with NGA_Acc"),
        (COARRAYS, "the atomic", "combine the sums with co_sum"),
    )
}
_FEWER_BARRIERS = {
    ARMCI: "Call ARMCI_Barrier or ARMCI_AllFence once for a batch of transfers, or ARMCI_Fence for the one target.",
    GLOBAL_ARRAYS: "Call GA_Sync once for a batch of transfers. Collective GA operations synchronize by themselves, "
    "and GA_Mask_sync can turn that off.",
    COARRAYS: "Synchronize once for a batch of assignments. If this is a sync all and only neighbours exchange data, "
    "use sync images or events.",
}
_OVERLAPPED = {
    ARMCI: "Use ARMCI_NbPut or ARMCI_NbGet with a buffer for each peer, and wait for them after the loop.",
    GLOBAL_ARRAYS: "Use NGA_NbPut or NGA_NbGet with a buffer for each patch, and call NGA_NbWait after the loop.",
    COARRAYS: "Each coindexed access blocks, so make fewer and larger ones, or use co_broadcast or co_sum if one fits.",
}
_ONE_ALLOCATION = {
    ARMCI: "Each ARMCI_Malloc makes a window. Allocate once, at the largest size needed, and divide that memory.",
    GLOBAL_ARRAYS: "Each global array is a window. Keep and reuse arrays, or hold several as patches of one.",
    COARRAYS: "Each allocated coarray is a window. Allocate once, outside the loop, or hold several in one coarray.",
}
_ADVICE = {
    "small-messages": _IN_BULK,
    "frequent-sync": _IN_BULK,
    "blocking-exchange": _OVERLAPPED,
    "no-read-write-overlap": _OVERLAPPED,
    "window-churn": _ONE_ALLOCATION,
    "window-setup": _ONE_ALLOCATION,
    "noncontiguous": {
        ARMCI: "Pack the elements and use ARMCI_Put or ARMCI_Get, or lay the array out so that the blocks are longer.",
        GLOBAL_ARRAYS: "Choose patches that are long in the array's contiguous dimension, or transpose the array.",
        COARRAYS: "Copy the section into a contiguous coarray and assign that, or exchange the array's dimensions.",
    },
    "self-traffic": {
        ARMCI: "Where the target is this PE, copy between ARMCI_Access_begin and ARMCI_Access_end.",
        GLOBAL_ARRAYS: "Reach this PE's own patch through NGA_Access and NGA_Release_update.",
        COARRAYS: "Leave out the square brackets where the image is this_image().",
    },
    "lock-contention": {
        ARMCI: "Hold ARMCI_Lock for less time, spread the data over more PEs, or use ARMCI_Acc or ARMCI_Rmw.",
        GLOBAL_ARRAYS: "Hold GA_Lock for less time, spread the data over more PEs, or use NGA_Acc or NGA_Read_inc.",
        COARRAYS: "Shorten the critical or lock block, give separate data separate locks, or use atomic_add.",
    },
    "wait-for-progress": dict.fromkeys(
        (ARMCI, GLOBAL_ARRAYS, COARRAYS),
        "Turn on the MPI library's asynchronous progress, choose a one-sided component that needs no help from the "
        "target, or have the target call MPI_Iprobe during its work.",
    ),
    "costly-call": dict.fromkeys(
        (ARMCI, GLOBAL_ARRAYS, COARRAYS),
        f"Make this call less often or with less data. If it reads the same data again, {_READ_ONCE}.",
    ),
}
"""Advice that is not here names no call of MPI, and holds in any layer."""


def advice_through(line: Line, id: str, advice: str) -> str:
    place = line.place
    if not place.layer:
        return (
            f"This line reaches {line.call} through {place.through}, at {place.made_at}. "
            f"Make the change there, or with that library's own calls. {advice}"
        ).strip()
    texts = _ADVICE.get(id, {})
    # OpenCoarrays makes `sync images` of messages.
    meets = line.traits.barrier or (place.layer == COARRAYS and (line.traits.messages or line.traits.requests))
    if meets and id in ("frequent-sync", "costly-call"):
        texts = _FEWER_BARRIERS if line.calls >= SEVERAL * len(line.pes) else {}
    elif texts is _IN_BULK and line.traits.atomic and line.traits.reads and line.bytes <= FLAG_BYTES * line.calls:
        texts = _FEWER_ATOMICS
    return f"This line reaches {line.call} through {place.layer}. {texts.get(place.layer, advice)}".strip()
