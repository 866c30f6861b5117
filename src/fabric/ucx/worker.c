#include "fabric/ucx/worker.h"

#include "base/log.h"
#include "base/memory.h"
#include "fabric/ucx/library.h"

#define WORKER_OF(account) ((struct pcntr_ucx_worker *)(account))
#define ENDS (PCNTR_KNOWN_COMPLETED_WRITE | PCNTR_KNOWN_COMPLETED_READ | PCNTR_KNOWN_ERRORS)

struct pcntr_sends pcntr_ucx_sends;

static void read_completions(struct pcntr_fabric_account *account, struct pcntr_sample *sample, bool is_used)
{
    static const struct pcntr_fabric_source callbacks = {"UCX's results and callbacks", PCNTR_EXACT, NULL};
    static const struct pcntr_fabric_source flushes = {"UCX's flushes", PCNTR_EXACT, NULL};
    static const struct pcntr_fabric_source none[] = {
        {NULL, PCNTR_NOT_COUNTED, "adding a callback is not known to be safe on this version of UCX"},
        {NULL, PCNTR_NOT_COUNTED, "the runtime gave UCX an operation to which pcntr cannot add a callback"}};
    const struct pcntr_ucx_worker *worker = WORKER_OF(account);
    if (!worker->takes_callbacks || PCNTR_LOAD(worker->misses_completions)) {
        pcntr_provenance_note(ENDS | PCNTR_KNOWN_DELIVERED_WRITE, &none[worker->takes_callbacks], is_used);
        return;
    }
    /* Delivered before completed, so that a sample cannot have more of the first. */
    sample->counters[PCNTR_DELIVERED_WRITE] = pcntr_sums_total(&account->sums, PCNTR_SUM_DELIVERED);
    static const enum pcntr_counter completed[] = {PCNTR_COMPLETED_WRITE, PCNTR_COMPLETED_READ};
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        uint64_t failed = pcntr_sums_total(&account->sums, PCNTR_SUM_FAILED + direction);
        sample->counters[completed[direction]] = pcntr_sums_total(&account->sums, PCNTR_SUM_DONE + direction) + failed;
        sample->counters[PCNTR_ERRORS] += failed;
    }
    sample->known |= ENDS | PCNTR_KNOWN_DELIVERED_WRITE;
    pcntr_provenance_note(ENDS, &callbacks, is_used);
    pcntr_provenance_note(PCNTR_KNOWN_DELIVERED_WRITE, &flushes, is_used);
    if (sample->counters[PCNTR_ERRORS])
        pcntr_warn("fabric-errors", "UCX completed some reads or writes with an error; `errors` counts them, and "
                                    "UCX_LOG_LEVEL=diag makes UCX say why");
}

/* MPI's windows share a worker, even one that was made for the first of them. */
static bool suits_context(const struct pcntr_fabric_account *account, bool is_default)
{
    return is_default || WORKER_OF(account)->is_for_openshmem;
}

/* Open MPI keeps the worker of a destroyed context for a later one. */
static void context_closed(struct pcntr_fabric_account *account)
{
    struct pcntr_ucx_worker *worker = WORKER_OF(account);
    if (account->series.name.scope != PCNTR_CTX)
        return;
    PCNTR_STORE(worker->needs_name, true);
    pcntr_ucx_worker_hold(worker);
    for (struct pcntr_ucx_share *share = &worker->share; share; share = share->next) {
        PCNTR_STORE(share->first_epoch, share->epoch + 1);
        pcntr_add(&share->epoch, 1);
        if (share->favourite)
            PCNTR_STORE(share->favourite->armed_for, PCNTR_UCX_UNARMED);
    }
    pcntr_ucx_worker_release(worker);
}

static void destroy(struct pcntr_fabric_account *account)
{
    pcntr_free(account);
}

static void start_share(struct pcntr_ucx_share *share, struct pcntr_ucx_worker *worker)
{
    share->epoch = share->first_epoch = 1;
    share->worker = worker;
    pcntr_sums_attach(&worker->account.sums, &share->transfers);
}

struct pcntr_ucx_share *pcntr_ucx_share_open(struct pcntr_ucx_worker *worker)
{
    struct pcntr_ucx_share *share = worker->share.next;
    while (share && share->thread != pcntr_sums_thread())
        share = share->next;
    if (share || !(share = pcntr_fabric_allocate(sizeof *share)))
        return share;
    start_share(share, worker);
    share->thread = pcntr_sums_thread();
    share->next = worker->share.next;
    worker->share.next = share;
    return share;
}

void pcntr_ucx_share_close(struct pcntr_ucx_share *share)
{
    struct pcntr_ucx_worker *worker = share->worker;
    worker->share.other_writes += pcntr_ucx_share_writes(share) - share->claimed;
    pcntr_sums_detach(&worker->account.sums, &share->transfers);
    pcntr_sums_detach(&pcntr_ucx_sends.sums, &share->sends);
    struct pcntr_ucx_share *before = &worker->share;
    while (before->next != share)
        before = before->next;
    before->next = share->next;
    pcntr_free(share);
}

struct pcntr_ucx_worker *pcntr_ucx_worker_open(bool has_account, bool is_shared)
{
    static const struct pcntr_account_kind kind = {
        {"UCX calls", PCNTR_EXACT, NULL}, read_completions, suits_context, destroy, context_closed};
    struct pcntr_ucx_worker *worker = pcntr_fabric_allocate(sizeof *worker);
    if (!worker)
        return NULL;
    const struct pcntr_site *site = pcntr_current_site(pcntr_self);
    worker->has_account = worker->needs_name = has_account;
    worker->is_shared = is_shared;
    worker->takes_callbacks = pcntr_ucx_may(PCNTR_SAFE_ADD_CALLBACKS);
    worker->is_for_openshmem = site && site->call && !pcntr_call_has(site->call, PCNTR_CALL_MPI);
    if (has_account)
        pcntr_account_open(&worker->account, &kind);
    start_share(&worker->share, worker);
    return worker;
}

void pcntr_ucx_worker_close(struct pcntr_ucx_worker *worker)
{
    pcntr_sums_detach(&pcntr_ucx_sends.sums, &worker->share.sends);
    if (!worker->has_account) {
        pcntr_free(worker);
        return;
    }
    worker->account.endpoints = 0;
    pcntr_account_release(&worker->account);
}

void pcntr_ucx_worker_name(struct pcntr_ucx_worker *worker)
{
    pcntr_lock();
    if (worker->needs_name && worker->account.is_vacant) {
        pcntr_ucx_worker_hold(worker);
        pcntr_account_reuse(&worker->account);
        for (struct pcntr_ucx_share *share = &worker->share; share; share = share->next) {
            share->other_writes = share->claimed = 0;
            if (share->favourite)
                pcntr_ucx_favour_restart(share->favourite);
        }
        pcntr_ucx_worker_release(worker);
    }
    pcntr_account_in_use(&worker->account);
    PCNTR_STORE(worker->needs_name, false);
    pcntr_unlock();
}

void pcntr_ucx_count_end(struct pcntr_ucx_worker *worker, enum pcntr_ucx_kind kind, uint64_t claimed, bool failed)
{
    if (kind == PCNTR_UCX_SEND)
        pcntr_sends_completed(&pcntr_ucx_sends, 1);
    else if (kind != PCNTR_UCX_FLUSH)
        pcntr_ucx_count(worker, (failed ? PCNTR_SUM_FAILED : PCNTR_SUM_DONE) + kind, 1);
    else if (!failed)
        pcntr_ucx_count(worker, PCNTR_SUM_DELIVERED, claimed);
}
