"""A module for each rule, with a function `find(facts)`. Add a new one to `RULES`."""

from pcntr.analyses.findings.rules import (
    blocking_exchange,
    costly_call,
    frequent_poll,
    frequent_sync,
    imbalance,
    incast,
    lock_contention,
    noncontiguous,
    read_write_overlap,
    reading_accumulates,
    self_traffic,
    shared_cpu,
    small_messages,
    stalled,
    transports,
    uneven_work,
    unexpected_queue,
    unneeded_sync,
    wait_for_progress,
    wait_for_signal,
    window_churn,
)

RULES = (
    (stalled.find,),
    (shared_cpu.find,),
    (self_traffic.find,),
    (wait_for_progress.find,),
    (lock_contention.find,),
    (wait_for_signal.find, uneven_work.find),
    (noncontiguous.find,),
    (window_churn.find, unexpected_queue.find),
    (imbalance.find,),
    (blocking_exchange.find, incast.find, read_write_overlap.find),
    (unneeded_sync.find,),
    (frequent_sync.find, frequent_poll.find),
    (small_messages.find, transports.find),
    (reading_accumulates.find,),
    (costly_call.find,),
)
"""In tiers, by precedence: where several signs explain the same time, the earliest tier has it."""
