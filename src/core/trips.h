/* In a job on several hosts, a few calls are timed whose two ends lie on different PEs. From them the analysis measures
 * the hosts' clocks and the latency. The exits from meetings also keep the PEs' wake-ups together. Nothing is sent. */
#ifndef PCNTR_TRIPS_H
#define PCNTR_TRIPS_H

#include "core/thread.h"

/* False only where the launcher says that all PEs are on one host. Nothing is timed then. */
extern bool pcntr_may_span_hosts;

/* At init, for a job that may. Lock held. */
void pcntr_trips_start(void);

/* An instant at which all PEs left one meeting, and the number by which they all know it. */
struct pcntr_shared_exit {
    uint64_t id; /* 0 before the first */
    uint64_t time_ns;
};

/* Lock held. */
struct pcntr_shared_exit pcntr_latest_shared_exit(void);

/* Notes when the present call began. */
void pcntr_trip_begins(struct pcntr_thread *thread);

/* On the slow path. Messages and transfers are counted when their call has returned, which is too late to time them. */
PCNTR_INLINE void pcntr_trip_may_begin(struct pcntr_thread *thread, const struct pcntr_site *site)
{
    enum { FIRST_CALLS = 256 };
    if (pcntr_may_span_hosts && pcntr_call_has(site->call, PCNTR_CALL_MESSAGES | PCNTR_CALL_TRANSFERS) &&
        pcntr_site_calls(site) <= FIRST_CALLS)
        pcntr_trip_begins(thread);
}

/* That instant, or 0 if it was not noted. */
uint64_t pcntr_trip_began_ns(const struct pcntr_thread *thread);

/* A PE's part in a collective. One that needs cannot leave before those that give have entered. */
enum pcntr_role { PCNTR_GIVES = 1, PCNTR_NEEDS = 2, PCNTR_MEETS = PCNTR_GIVES | PCNTR_NEEDS };

/* After any call that meets others, once its payload has been counted. That is `alike` if all PEs have the same. */
__attribute__((cold)) void pcntr_meeting_has_ended(struct pcntr_thread *thread, bool alike);

PCNTR_INLINE void pcntr_meeting_ends(struct pcntr_thread *thread, bool alike)
{
    if (PCNTR_UNLIKELY(thread->trips.meeting))
        pcntr_meeting_has_ended(thread, alike);
}

/* Both ends know a message or a collective by its step. The first ones show the latency, and four at each doubling the
 * drift. */
PCNTR_INLINE bool pcntr_times_step(uint64_t step)
{
    return PCNTR_UNLIKELY(pcntr_may_span_hosts) && step && (step < 32 || !(step / 4 & (step / 4 - 1)));
}

/* Raised by the collector. */
extern uintptr_t pcntr_wake_ups;

__attribute__((cold)) void pcntr_time_meeting(struct pcntr_thread *thread, uint64_t id, bool is_of_all,
                                              enum pcntr_role part);

/* Before a blocking collective of so many PEs, in a job on several hosts. */
PCNTR_INLINE void pcntr_meeting_begins(struct pcntr_thread *thread, const struct pcntr_site *site, uint64_t key,
                                       uint64_t step, int size, enum pcntr_role part)
{
    uint64_t id = pcntr_hash(pcntr_hash(key, 0), step) >> 16;
    if (part == PCNTR_MEETS && PCNTR_LIKELY(size == pcntr_process.pes)) {
        if (PCNTR_UNLIKELY(!(id & site->pace.low_ranks) || pcntr_differs(&pcntr_wake_ups, site->pace.wake_up)) &&
            size > 1)
            pcntr_time_meeting(thread, id, true, part);
    } else if (pcntr_times_step(step) && size > 1) {
        pcntr_time_meeting(thread, id, false, part);
    }
}

/* The first that is timed after so many have been taken. */
static inline uint64_t pcntr_next_timed_step(uint64_t taken)
{
    if (!pcntr_may_span_hosts)
        return UINT64_MAX;
    return pcntr_times_step(taken + 1) ? taken + 1 : UINT64_C(2) << (63 - __builtin_clzll(taken + 1));
}

void pcntr_note_send(uint64_t id, uint64_t began_ns);
void pcntr_note_receive(const struct pcntr_thread *thread, uint64_t id, uint64_t bytes);

/* Before a transfer is counted. A small one, among a site's first, is followed until it has been to its target. */
void pcntr_follow_transfer(struct pcntr_thread *thread, const struct pcntr_shard *shard, int rank,
                           enum pcntr_direction direction, uint64_t bytes);
void pcntr_look_at_transfer(struct pcntr_thread *thread);

/* After a call that may have completed it. */
PCNTR_INLINE void pcntr_transfer_may_end(struct pcntr_thread *thread)
{
    if (PCNTR_UNLIKELY(thread->trips.shard))
        pcntr_look_at_transfer(thread);
}

#endif
