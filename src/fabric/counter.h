/* An event counter (fi_cntr), the runtime's or the tap's own. Its value is learnt in one of three ways: a hook sees
 * the provider add to it, the tap reads it, or the tap sees the runtime read it. */
#ifndef PCNTR_FABRIC_COUNTER_H
#define PCNTR_FABRIC_COUNTER_H

#include "fabric/domain.h"
#include "fabric/sums.h"

#pragma GCC visibility push(hidden)

#define PCNTR_LOCAL_EVENTS (FI_READ | FI_WRITE)
#define PCNTR_REMOTE_EVENTS (FI_REMOTE_READ | FI_REMOTE_WRITE)

struct pcntr_event_counter {
    struct pcntr_sums hooked;
    PCNTR_TABLE(fi_ops_cntr) calls;
    PCNTR_TABLE(fi_ops) base;
    struct fid_cntr *fid;
    struct pcntr_domain *domain;
    struct fid_cntr *forward; /* the runtime's counter, where ours has taken its place on an endpoint */
    bool is_hooked;
    bool is_own;
    bool may_split;
    uint64_t seen;
    uint64_t seen_failed;
    uint64_t offset;                  /* what the runtime took off by setting it */
    uint64_t addend_start;            /* where `reads` stood then */
    uint64_t least[PCNTR_DIRECTIONS]; /* of one that counts both directions, what each must have */

    /* Written with the lock held. */
    uint64_t events; /* all that it was bound to */
    bool is_closed;
    bool is_target;
    struct pcntr_account *account;
    struct pcntr_event_counter *reads; /* ours, which took the reads off this one */
    struct pcntr_event_counter *next_target;
    struct pcntr_event_counter *next_follower;
};

void pcntr_counter_tap(struct pcntr_domain *domain, struct fid_cntr *fid, enum fi_wait_obj wait_object);

/* Opens one of the tap's own; NULL if the provider has none to give. */
struct pcntr_event_counter *pcntr_counter_open(struct pcntr_domain *domain);

/* NULL for anything but a tapped counter. */
struct pcntr_event_counter *pcntr_counter_of(struct fid *fid);

/* Reads it in the calling thread, which must be one that may drive the domain's progress. */
void pcntr_counter_look(struct pcntr_event_counter *counter);

/* The rest need the lock. */

void pcntr_counter_note_bound(struct pcntr_event_counter *counter, uint64_t events);

/* Reads it if its domain allows any thread to. */
void pcntr_counter_poll(struct pcntr_event_counter *counter);

uint64_t pcntr_counter_done(const struct pcntr_event_counter *counter);
uint64_t pcntr_counter_failed(const struct pcntr_event_counter *counter);

/* Of a counter of both directions, the completions that cannot belong to the other one. */
uint64_t pcntr_counter_share(struct pcntr_event_counter *counter, enum pcntr_direction direction);

/* Whether its value is up to date in every sample. */
bool pcntr_counter_is_exact(const struct pcntr_event_counter *counter);

#pragma GCC visibility pop

#endif
