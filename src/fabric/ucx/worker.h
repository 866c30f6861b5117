/* The tap's record of a worker. One that can read, write or do atomics is an account. */
#ifndef PCNTR_UCX_WORKER_H
#define PCNTR_UCX_WORKER_H

#include <sched.h>

#include "fabric/account.h"
#include "fabric/sends.h"

#define PCNTR_UCX_UNARMED UINTPTR_MAX

/* An endpoint that a thread keeps to is its share's favourite, and counts its reads and writes by itself. They then
 * need no look-up by an address that the runtime has only just found, and no epoch, since every flush visits it. */
struct pcntr_ucx_favour {
    uintptr_t armed_for; /* the endpoint's address, or PCNTR_UCX_UNARMED */
    struct pcntr_sums_part transfers;
    uint64_t offered[PCNTR_DIRECTIONS]; /* the bytes in `transfers`, and those of a call that is under way */
    uint64_t claimed;
};

/* What one thread at a time counts into with plain stores. The runtime lets only one into a worker that is not shared,
 * so that has a single share. A shared worker has a further one for each living thread that has used it. */
struct pcntr_ucx_share {
    struct pcntr_sums_part transfers;
    /* It rises when a flush of the whole worker claims every route's writes, so that the flush need not visit them. A
     * route catches up when it is next used. */
    uint64_t epoch;
    uint64_t first_epoch;  /* of the account's present name. A route that is behind it catches up on the slow path */
    uint64_t other_writes; /* those that `transfers` leaves out */
    uint64_t claimed;      /* the writes that a flush has set out to deliver */
    struct pcntr_ucx_favour *favourite; /* or NULL */
    struct pcntr_ucx_worker *worker;
    struct pcntr_ucx_share *next;
    struct pcntr_sums_part sends;
    bool has_sent;    /* `sends` is attached */
    uintptr_t thread; /* 0 for the worker's own */
    size_t routes;    /* of that thread's */
};

struct pcntr_ucx_worker {
    struct pcntr_fabric_account account;
    struct pcntr_ucx_share share; /* the first. On a shared worker it takes over the writes of threads that exit */
    bool is_held;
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

/* The calling thread's share of a shared worker, made if need be. NULL if memory ran out. The lock and the worker are
 * held, as for the next. */
struct pcntr_ucx_share *pcntr_ucx_share_open(struct pcntr_ucx_worker *worker);
void pcntr_ucx_share_close(struct pcntr_ucx_share *share);

PCNTR_INLINE uint64_t pcntr_ucx_share_writes(const struct pcntr_ucx_share *share)
{
    return PCNTR_LOAD(share->transfers.at_once[PCNTR_WRITE].operations) + PCNTR_LOAD(share->other_writes);
}

/* After its `transfers` have started from zero. */
static inline void pcntr_ucx_favour_restart(struct pcntr_ucx_favour *favour)
{
    favour->offered[PCNTR_WRITE] = favour->offered[PCNTR_READ] = favour->claimed = 0;
}

PCNTR_INLINE uint64_t pcntr_ucx_favour_claim(struct pcntr_ucx_favour *favour)
{
    uint64_t writes = PCNTR_LOAD(favour->transfers.at_once[PCNTR_WRITE].operations) - favour->claimed;
    favour->claimed += writes;
    return writes;
}

/* Holding a shared worker guards its lists of shares and routes, their claims, epochs and favourites. It is brief and
 * every flush does it, so it takes one atomic instruction where a mutex takes two. */
PCNTR_INLINE void pcntr_ucx_worker_hold(struct pcntr_ucx_worker *worker)
{
    while (PCNTR_UNLIKELY(__atomic_exchange_n(&worker->is_held, true, __ATOMIC_ACQUIRE)))
        sched_yield();
}

PCNTR_INLINE void pcntr_ucx_worker_release(struct pcntr_ucx_worker *worker)
{
    PCNTR_STORE(worker->is_held, false);
}

/* Takes the lock. */
void pcntr_ucx_worker_name(struct pcntr_ucx_worker *worker);

/* For what no share counts. */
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
