/* An account is one series of the fabric layer: the counts of one or more endpoints whose completions cannot be told
 * apart. It is named after a context of the program if it carries that context's traffic alone, and `ep:N` otherwise.
 * Everything here needs the lock. */
#ifndef PCNTR_FABRIC_ACCOUNT_H
#define PCNTR_FABRIC_ACCOUNT_H

#include "core/context.h"
#include "fabric/provenance.h"
#include "fabric/sums.h"

struct pcntr_fabric_account;

/* What a tap supplies for its accounts. */
struct pcntr_account_kind {
    struct pcntr_fabric_source issued;
    /* Adds the other counters to a sample that has the operations and bytes issued, and notes their provenance. */
    void (*read_completions)(struct pcntr_fabric_account *account, struct pcntr_sample *sample, bool is_used);
    /* Whether the runtime set it up as it would for a single context, or for OpenSHMEM's default context. */
    bool (*suits_context)(const struct pcntr_fabric_account *account, bool is_default);
    void (*destroy)(struct pcntr_fabric_account *account);
    /* The account has become vacant. May be NULL. */
    void (*context_closed)(struct pcntr_fabric_account *account);
};

struct pcntr_fabric_account {
    struct pcntr_sums sums;
    struct pcntr_series series;
    const struct pcntr_account_kind *kind;
    struct pcntr_fabric_account *next;
    struct pcntr_fabric_account **link;
    int endpoints;
    int references;  /* from its endpoints, its context, and whatever else the tap lets point to it */
    uintptr_t maker; /* the thread that opened it while making a context, until that context is made */
    bool is_named;
    bool is_vacant; /* the context that it is named after has closed */
};

/* Sets up zeroed memory as an account with one endpoint, which holds the one reference. */
void pcntr_account_open(struct pcntr_fabric_account *account, const struct pcntr_account_kind *kind);

/* Names it `ep:N` and starts sampling it, unless it has a name or may yet become the default context's. */
void pcntr_account_in_use(struct pcntr_fabric_account *account);

/* For a vacant account that the runtime uses again: ends its series, and starts one from zero. That belongs to the
 * OpenSHMEM context of the call that this thread is in, if it has no account, and is an `ep:N` otherwise. */
void pcntr_account_reuse(struct pcntr_fabric_account *account);

bool pcntr_account_is_endpoint(const struct pcntr_fabric_account *account);

/* Drops a reference. With the last, the account's final row is written and it is destroyed. */
void pcntr_account_release(struct pcntr_fabric_account *account);

void pcntr_accounts_runtime_started(const struct pcntr_runtime *runtime);
void pcntr_accounts_context_opened(struct pcntr_context *context);
void pcntr_accounts_context_closing(struct pcntr_context *context);

#endif
