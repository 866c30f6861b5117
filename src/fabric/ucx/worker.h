/* The tap's record of a worker. One that can read, write or do atomics is an account. */
#ifndef PCNTR_UCX_WORKER_H
#define PCNTR_UCX_WORKER_H

#include "fabric/account.h"
#include "fabric/sends.h"
#include "fabric/ucx/handles.h"

struct pcntr_ucx_worker {
    struct pcntr_fabric_account account;
    /* It rises when a flush of the whole worker claims every endpoint's writes, so that the flush need not visit them.
     * An endpoint catches up when it is next used. */
    uint64_t epoch;
    uint64_t claimed; /* the writes that a flush has set out to deliver */
    bool has_account;
    bool is_shared;          /* threads may use it at once */
    bool takes_callbacks;    /* the safe list allows the tap's */
    bool misses_completions; /* an operation did not get one */
    bool is_for_openshmem;   /* a call that makes a context made it */
    bool needs_name;         /* before its next read or write is counted */
};

/* What an operation is counted as. */
enum pcntr_ucx_kind { PCNTR_UCX_WRITE = PCNTR_WRITE, PCNTR_UCX_READ = PCNTR_READ, PCNTR_UCX_SEND, PCNTR_UCX_FLUSH };

extern struct pcntr_sends pcntr_ucx_sends;

/* NULL if memory ran out. Lock held, as for the next. */
struct pcntr_ucx_worker *pcntr_ucx_worker_open(bool has_account, bool is_shared);
void pcntr_ucx_worker_close(struct pcntr_ucx_worker *worker);

/* Takes the lock. */
void pcntr_ucx_worker_name(struct pcntr_ucx_worker *worker);

/* The runtime lets one thread at a time into a worker that is not shared, so all of them can add with plain stores. */
PCNTR_INLINE void pcntr_ucx_count(struct pcntr_ucx_worker *worker, unsigned cell, uint64_t amount)
{
    if (worker->is_shared)
        pcntr_sums_add(&worker->account.sums, cell, amount);
    else
        pcntr_add(&worker->account.sums.owners[cell], amount);
}

/* An operation has ended. For a flush, `claimed` is how many writes it set out to deliver. */
void pcntr_ucx_count_end(struct pcntr_ucx_worker *worker, enum pcntr_ucx_kind kind, uint64_t claimed, bool failed);

#endif
