#include "fabric/account.h"

#include "core/shard.h"

#define ISSUED_COUNTERS                                                                                                \
    (PCNTR_KNOWN_ISSUED_WRITE | PCNTR_KNOWN_ISSUED_READ | PCNTR_KNOWN_BYTES_WRITTEN | PCNTR_KNOWN_BYTES_READ)

static const enum pcntr_counter issued[] = {PCNTR_ISSUED_WRITE, PCNTR_ISSUED_READ};
static const enum pcntr_counter bytes[] = {PCNTR_BYTES_WRITTEN, PCNTR_BYTES_READ};

static struct pcntr_fabric_account *accounts;
static struct pcntr_sample ended_endpoints = {.known = UINT64_MAX};
static struct pcntr_fabric_account *default_account; /* from the end of init until the default context takes it */

static struct pcntr_fabric_account *account_of(struct pcntr_series *series)
{
    return (struct pcntr_fabric_account *)((char *)series - offsetof(struct pcntr_fabric_account, series));
}

static void read_account(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    (void)take_peaks;
    struct pcntr_fabric_account *account = account_of(series);
    sample->known = ISSUED_COUNTERS;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        sample->counters[issued[direction]] = pcntr_sums_total(&account->sums, PCNTR_SUM_ISSUED + direction);
        sample->counters[bytes[direction]] = pcntr_sums_total(&account->sums, PCNTR_SUM_BYTES + direction);
    }
    bool is_used = sample->counters[PCNTR_ISSUED_WRITE] || sample->counters[PCNTR_ISSUED_READ];
    pcntr_provenance_note(ISSUED_COUNTERS, &account->kind->issued, is_used);
    account->kind->read_completions(account, sample, is_used);
}

static void add_to(struct pcntr_sample *sum, struct pcntr_fabric_account *account)
{
    struct pcntr_sample sample;
    pcntr_series_read(&account->series, &sample, false);
    sum->known &= sample.known;
    for (int counter = 0; counter < PCNTR_COUNTERS; counter++)
        sum->counters[counter] += sample.counters[counter];
}

bool pcntr_account_is_endpoint(const struct pcntr_fabric_account *account)
{
    return account->is_named && account->series.name.scope == PCNTR_EP;
}

/* The sum of every `ep:N`, for the getters of a context that has no account of its own. */
static void read_shared(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    (void)series;
    (void)take_peaks;
    *sample = ended_endpoints;
    PCNTR_EACH (account, accounts)
        if (pcntr_account_is_endpoint(account))
            add_to(sample, account);
}

static void name(struct pcntr_fabric_account *account, struct pcntr_name name)
{
    account->is_named = true;
    account->maker = 0;
    account->series.name = name;
    /* Reading it notes its provenance, which the metadata may need before the first sample. */
    struct pcntr_sample sample;
    pcntr_series_read(&account->series, &sample, false);
}

static void name_as_endpoint(struct pcntr_fabric_account *account)
{
    static struct pcntr_series shared = {.layer = PCNTR_LAYER_FABRIC, .read = read_shared};
    name(account, pcntr_next_name(PCNTR_EP));
    pcntr_series_start(&account->series);
    pcntr_shared_series = &shared;
}

static bool is_making_a_context(void)
{
    const struct pcntr_site *site = pcntr_current_site(pcntr_self);
    return site && pcntr_call_has(site->call, PCNTR_CALL_CREATES);
}

void pcntr_account_open(struct pcntr_fabric_account *account, const struct pcntr_account_kind *kind)
{
    account->series = (struct pcntr_series){.layer = PCNTR_LAYER_FABRIC, .read = read_account};
    account->kind = kind;
    account->endpoints = account->references = 1;
    account->maker = is_making_a_context() ? pcntr_sums_thread() : 0;
    account->next = accounts;
    account->link = &accounts;
    if (accounts)
        accounts->link = &account->next;
    accounts = account;
}

void pcntr_account_in_use(struct pcntr_fabric_account *account)
{
    /* A thread is muted while it is in the runtime's init. */
    if (!account->is_named && pcntr_is_active() && !pcntr_is_muted() && account != default_account)
        name_as_endpoint(account);
}

void pcntr_account_release(struct pcntr_fabric_account *account)
{
    if (--account->references > 0)
        return;
    if (pcntr_account_is_endpoint(account))
        add_to(&ended_endpoints, account);
    pcntr_series_end(&account->series);
    *account->link = account->next;
    if (account->next)
        account->next->link = account->link;
    if (account == default_account)
        default_account = NULL;
    account->kind->destroy(account);
}

static bool suits_context(const struct pcntr_fabric_account *account, bool is_default)
{
    return !account->is_named && account->endpoints == 1 && account->kind->suits_context(account, is_default);
}

void pcntr_accounts_runtime_started(const struct pcntr_runtime *runtime)
{
    int candidates = 0;
    PCNTR_EACH (account, accounts) {
        if (strcmp(runtime->api, "shmem") == 0 && suits_context(account, true))
            default_account = candidates++ ? NULL : account;
    }
    PCNTR_EACH (account, accounts)
        if (account->endpoints > 0 && !account->is_named && account != default_account)
            name_as_endpoint(account);
}

/* NULL unless exactly one account that suits it was opened while it was being made. */
static struct pcntr_fabric_account *account_made_for(const struct pcntr_context *context)
{
    struct pcntr_fabric_account *found = NULL;
    if (context->series.name.scope == PCNTR_DEFAULT) {
        found = default_account;
        default_account = NULL;
        return found;
    }
    int candidates = 0;
    PCNTR_EACH (account, accounts) {
        if (account->maker != pcntr_sums_thread())
            continue;
        account->maker = 0;
        if (suits_context(account, false))
            found = candidates++ ? NULL : account;
    }
    return found;
}

static void give_to(struct pcntr_context *context, struct pcntr_fabric_account *account)
{
    name(account, context->series.name);
    account->references++;
    context->fabric = &account->series;
}

void pcntr_accounts_context_opened(struct pcntr_context *context)
{
    struct pcntr_fabric_account *account = account_made_for(context);
    if (account)
        give_to(context, account);
}

static struct pcntr_context *context_of_this_call(void)
{
    const struct pcntr_site *site = pcntr_current_site(pcntr_self);
    return site && pcntr_call_has(site->call, PCNTR_CALL_TRANSFERS) && site->shard ? site->shard->context : NULL;
}

void pcntr_account_reuse(struct pcntr_fabric_account *account)
{
    pcntr_series_end(&account->series);
    account->series = (struct pcntr_series){.layer = PCNTR_LAYER_FABRIC, .read = read_account};
    pcntr_sums_clear(&account->sums);
    account->is_named = account->is_vacant = false;
    struct pcntr_context *context = context_of_this_call();
    if (!context || context->series.name.scope != PCNTR_CTX || context->fabric)
        return;
    give_to(context, account);
    account->series.handle = context->handle;
    if (context->series.link)
        pcntr_series_start(&account->series);
}

void pcntr_accounts_context_closing(struct pcntr_context *context)
{
    if (!context->fabric || context->fabric->read != read_account)
        return;
    struct pcntr_fabric_account *account = account_of(context->fabric);
    /* Destroying a team closes its contexts before the runtime has completed their operations, so sampling goes on
     * while the endpoint lives. A series numbered 0 has already been added to its scope's total, and would count twice.
     */
    if (account->endpoints > 0 && account->series.name.number != 0 && pcntr_process.automatic)
        pcntr_series_start(&account->series);
    context->fabric = NULL;
    account->is_vacant = true;
    if (account->kind->context_closed)
        account->kind->context_closed(account);
    pcntr_account_release(account);
}
