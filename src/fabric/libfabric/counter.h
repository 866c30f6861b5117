/* An event counter (fi_cntr), the runtime's or the tap's own. The tap learns its value in one of three ways: it hooks
 * the function with which the provider adds to it, it reads it, or it sees the runtime read it. */
#ifndef PCNTR_LIBFABRIC_COUNTER_H
#define PCNTR_LIBFABRIC_COUNTER_H

#include "fabric/account.h"
#include "fabric/libfabric/sources.h"

#define PCNTR_LOCAL_EVENTS (FI_READ | FI_WRITE)
#define PCNTR_REMOTE_EVENTS (FI_REMOTE_READ | FI_REMOTE_WRITE)

struct pcntr_event_counter {
    struct pcntr_sums hooked; /* what the hook saw */
    PCNTR_TABLE(fi_ops_cntr) calls;
    PCNTR_TABLE(fi_ops) base;
    struct fid_cntr *fid;
    struct pcntr_domain *domain;
    struct fid_cntr *forward; /* of one of the tap's: the runtime's counter, to which it passes each addition on */
    bool is_hooked;
    bool is_own; /* the tap opened it */
    bool may_split;
    bool is_bypassed; /* the runtime can read it without a call, as cxi's extension allows */
    uint64_t seen;    /* the highest value read, plus `offset` */
    uint64_t seen_failed;
    uint64_t failed_told;             /* what the runtime's last read of the errors gave */
    uint64_t offset;                  /* what the runtime took off with fi_cntr_set */
    uint64_t addend_start;            /* the value of `reads` at the last fi_cntr_set */
    uint64_t least[PCNTR_DIRECTIONS]; /* where it counts both directions, a lower bound for each */

    /* Written with the lock held. */
    uint64_t events; /* the flags of all its bindings */
    bool is_closed;
    bool is_target;
    struct pcntr_fabric_account *account;
    struct pcntr_event_counter *reads; /* the tap's counter that was bound to reads in place of this one */
    struct pcntr_event_counter *next_target;
    struct pcntr_event_counter *next_follower;
};

/* The open counters that are bound to remote events, and the sum of those that were closed. Lock held. */
extern struct pcntr_event_counter *pcntr_target_counters;
extern uint64_t pcntr_closed_target_count;

void pcntr_counter_tap(struct pcntr_domain *domain, struct fid_cntr *fid, enum fi_wait_obj wait_object);

/* Opens a counter for the tap itself; NULL if the provider has none to give. */
struct pcntr_event_counter *pcntr_counter_open(struct pcntr_domain *domain);

/* NULL for anything but a tapped counter. */
struct pcntr_event_counter *pcntr_counter_of(struct fid *fid);

/* Reads it in the calling thread, which must be one that may drive the domain's progress. The errors
 * are never read: on sockets, psm2 and psm3 that clears the flag which ends the runtime's wait. */
void pcntr_counter_look(struct pcntr_event_counter *counter);

/* The rest need the lock. */

void pcntr_counter_note_bound(struct pcntr_event_counter *counter, uint64_t events);

/* Reads it if its domain allows any thread to. */
void pcntr_counter_poll(struct pcntr_event_counter *counter);

uint64_t pcntr_counter_done(const struct pcntr_event_counter *counter);
uint64_t pcntr_counter_failed(const struct pcntr_event_counter *counter);

/* For a counter of both directions: the completions in excess of all that was issued in the other direction. */
uint64_t pcntr_counter_share(struct pcntr_event_counter *counter, enum pcntr_direction direction);

enum pcntr_completion_source pcntr_counter_source(const struct pcntr_event_counter *counter);

/* For a remote-event counter: false if it is the tap's, and the runtime has one that counts the same operations. */
static inline bool pcntr_counter_adds_to_target(const struct pcntr_event_counter *counter)
{
    return !counter->is_own || !counter->domain->has_runtime_target || counter->forward;
}

#endif
