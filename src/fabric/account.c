#include "fabric/account.h"

#include "fabric/sources.h"

#define ISSUED_COUNTERS                                                                                                \
    (PCNTR_KNOWN_ISSUED_WRITE | PCNTR_KNOWN_ISSUED_READ | PCNTR_KNOWN_BYTES_WRITTEN | PCNTR_KNOWN_BYTES_READ)

static const enum pcntr_counter issued[] = {PCNTR_ISSUED_WRITE, PCNTR_ISSUED_READ};
static const enum pcntr_counter completed[] = {PCNTR_COMPLETED_WRITE, PCNTR_COMPLETED_READ};
static const enum pcntr_counter bytes[] = {PCNTR_BYTES_WRITTEN, PCNTR_BYTES_READ};

static struct pcntr_account *accounts;
static struct pcntr_sample ended_endpoints = {.known = UINT64_MAX};
static struct pcntr_account *default_account; /* from the end of init until the default context takes it */

static struct pcntr_account *account_of(struct pcntr_series *series)
{
    return (struct pcntr_account *)((char *)series - offsetof(struct pcntr_account, series));
}

static bool has_one_counter(const struct pcntr_account *account)
{
    return account->counters[PCNTR_WRITE] && account->counters[PCNTR_WRITE] == account->counters[PCNTR_READ];
}

static enum pcntr_completion_source source_of(const struct pcntr_account *account, enum pcntr_direction direction)
{
    const struct pcntr_event_counter *counter = account->counters[direction];
    if (account->is_tangled || (counter && counter->events & ~PCNTR_LOCAL_EVENTS))
        return PCNTR_FROM_NOWHERE;
    if (!counter)
        return account->hears_queue ? PCNTR_FROM_QUEUE : PCNTR_FROM_NOWHERE;
    if (has_one_counter(account))
        return PCNTR_FROM_JOINT_COUNTER;
    return pcntr_sources_of_counter(counter);
}

/* They are taken for the fetches first, which a runtime mostly waits for at once. When none is pending it is exact. */
static uint64_t blurred_atomics(const struct pcntr_account *account, enum pcntr_direction direction)
{
    uint64_t ended = pcntr_sums_get(&account->sums, PCNTR_SUM_ATOMICS_DONE) +
                     pcntr_sums_get(&account->sums, PCNTR_SUM_ATOMICS_FAILED);
    uint64_t fetches = pcntr_min(ended, pcntr_sums_get(&account->sums, PCNTR_SUM_FETCHES));
    return direction == PCNTR_READ ? fetches : ended - fetches;
}

static void read_completions(struct pcntr_account *account, enum pcntr_direction direction, struct pcntr_sample *sample)
{
    struct pcntr_event_counter *counter = account->counters[direction];
    /* A provider reports an error to the counter, to the queue or to both. */
    uint64_t failed = pcntr_sums_get(&account->sums, PCNTR_SUM_FAILED + direction);
    uint64_t ended;
    if (!counter) {
        ended = pcntr_sums_get(&account->sums, PCNTR_SUM_DONE + direction) + failed;
        pcntr_raise(&account->from_queue[direction], ended + blurred_atomics(account, direction));
        ended = account->from_queue[direction];
        failed += direction == PCNTR_WRITE ? pcntr_sums_get(&account->sums, PCNTR_SUM_ATOMICS_FAILED) : 0;
    } else if (has_one_counter(account)) {
        ended = pcntr_counter_share(counter, direction);
    } else {
        failed = pcntr_max(failed, pcntr_counter_failed(counter));
        ended = pcntr_counter_done(counter) + failed;
    }
    sample->counters[completed[direction]] = ended;
    sample->counters[PCNTR_ERRORS] += failed;
    sample->known |= 1U << completed[direction];
}

static void read_account(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    (void)take_peaks;
    struct pcntr_account *account = account_of(series);
    sample->known = ISSUED_COUNTERS;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        sample->counters[issued[direction]] = pcntr_sums_get(&account->sums, PCNTR_SUM_ISSUED + direction);
        sample->counters[bytes[direction]] = pcntr_sums_get(&account->sums, PCNTR_SUM_BYTES + direction);
    }
    bool is_used = sample->counters[PCNTR_ISSUED_WRITE] || sample->counters[PCNTR_ISSUED_READ];
    bool knows_errors = true;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        enum pcntr_completion_source source = source_of(account, direction);
        if (account->counters[direction] && is_used && (direction == PCNTR_WRITE || !has_one_counter(account)))
            pcntr_counter_poll(account->counters[direction]);
        if (source != PCNTR_FROM_NOWHERE)
            read_completions(account, direction, sample);
        knows_errors = knows_errors && source != PCNTR_FROM_NOWHERE;
        pcntr_sources_note_completions(direction, source, is_used);
    }
    if (has_one_counter(account))
        sample->counters[PCNTR_ERRORS] =
            pcntr_max(sample->counters[PCNTR_ERRORS], pcntr_counter_failed(account->counters[PCNTR_WRITE]));
    if (sample->counters[PCNTR_ERRORS])
        pcntr_sources_note_errors();
    if (knows_errors)
        sample->known |= PCNTR_KNOWN_ERRORS;
}

static void add_to(struct pcntr_sample *sum, struct pcntr_account *account)
{
    struct pcntr_sample sample;
    pcntr_series_read(&account->series, &sample, false);
    sum->known &= sample.known;
    for (int counter = 0; counter < PCNTR_COUNTERS; counter++)
        sum->counters[counter] += sample.counters[counter];
}

static bool is_named_as_endpoint(const struct pcntr_account *account)
{
    return account->is_named && account->series.name.scope == PCNTR_EP;
}

static void read_shared(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    (void)series;
    (void)take_peaks;
    *sample = ended_endpoints;
    PCNTR_EACH (account, accounts)
        if (is_named_as_endpoint(account))
            add_to(sample, account);
}

static void name(struct pcntr_account *account, struct pcntr_name name)
{
    account->is_named = true;
    account->maker = 0;
    account->series.name = name;
    /* The first reading records where its counters come from. */
    struct pcntr_sample sample;
    pcntr_series_read(&account->series, &sample, false);
}

static void name_as_endpoint(struct pcntr_account *account)
{
    static struct pcntr_series shared = {.layer = PCNTR_LAYER_FABRIC, .read = read_shared};
    name(account, pcntr_next_name(PCNTR_EP));
    pcntr_series_start(&account->series);
    pcntr_shared_series = &shared;
}

static bool is_making_a_context(void)
{
    const struct pcntr_site *site = pcntr_self->current;
    return site && site->call && strcmp(site->call->kind, "create") == 0;
}

void pcntr_account_add_counter(struct pcntr_account *account, struct pcntr_event_counter *counter,
                               enum pcntr_direction direction)
{
    if (counter->account && counter->account != account) {
        account->is_tangled = counter->account->is_tangled = true;
        return;
    }
    if (account->counters[direction] || account->endpoints > 1 ||
        pcntr_sums_get(&account->sums, PCNTR_SUM_ISSUED + direction)) {
        account->is_tangled = account->is_tangled || account->counters[direction] != counter;
        return;
    }
    account->counters[direction] = counter;
    account->references += !counter->account;
    PCNTR_STORE(counter->account, account);
}

static void add_queue(struct pcntr_account *account, struct pcntr_queue *queue)
{
    if (queue->account) {
        PCNTR_STORE(queue->is_shared, true);
        queue->account->hears_queue = false;
        return;
    }
    account->references++;
    account->hears_queue = queue->entry_size > 0;
    PCNTR_STORE(queue->account, account);
    PCNTR_STORE(queue->counts_completions,
                account->hears_queue && !(account->counters[PCNTR_WRITE] && account->counters[PCNTR_READ]));
}

static struct pcntr_account *account_with(struct pcntr_route_back route)
{
    struct pcntr_event_counter *counter = route.counters[route.counters[PCNTR_WRITE] ? PCNTR_WRITE : PCNTR_READ];
    struct pcntr_account *of_queue = route.queue ? route.queue->account : NULL;
    struct pcntr_account *account = counter ? counter->account : of_queue;
    if (!account || memcmp(account->counters, route.counters, sizeof route.counters) != 0)
        return NULL;
    return (route.counters[PCNTR_WRITE] && route.counters[PCNTR_READ]) || account == of_queue ? account : NULL;
}

struct pcntr_account *pcntr_account_join(struct pcntr_route_back route)
{
    struct pcntr_account *account = account_with(route);
    if (account) {
        account->endpoints++;
        account->references++;
        /* It can have outlived its context, together with the queue or the counters. */
        if (account->is_named && !is_named_as_endpoint(account))
            account->is_tangled = true;
        return account;
    }
    account = pcntr_fabric_allocate(sizeof *account);
    if (!account)
        return NULL;
    account->series = (struct pcntr_series){.layer = PCNTR_LAYER_FABRIC, .read = read_account};
    account->endpoints = account->references = 1;
    account->next = accounts;
    account->link = &accounts;
    if (accounts)
        accounts->link = &account->next;
    accounts = account;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
        if (route.counters[direction])
            pcntr_account_add_counter(account, route.counters[direction], direction);
    if (route.queue)
        add_queue(account, route.queue);
    if (is_making_a_context())
        account->maker = pcntr_sums_thread();
    return account;
}

void pcntr_account_in_use(struct pcntr_account *account)
{
    /* During init it may yet become the default context's. */
    bool is_in_init = pcntr_is_nested() && pcntr_self->current == &pcntr_no_site;
    if (!account->is_named && pcntr_is_active() && !is_in_init && account != default_account)
        name_as_endpoint(account);
}

void pcntr_account_release(struct pcntr_account *account)
{
    if (--account->references > 0)
        return;
    if (is_named_as_endpoint(account))
        add_to(&ended_endpoints, account);
    pcntr_series_end(&account->series);
    *account->link = account->next;
    if (account->next)
        account->next->link = account->link;
    if (account == default_account)
        default_account = NULL;
    if (!has_one_counter(account))
        free(account->counters[PCNTR_READ]);
    free(account->counters[PCNTR_WRITE]);
    free(account);
}

void pcntr_account_leave(struct pcntr_account *account)
{
    account->endpoints--;
    pcntr_account_release(account);
}

/* A runtime keeps a context apart by giving it an endpoint with counters that no other endpoint has. */
static bool is_kept_apart(const struct pcntr_account *account)
{
    const struct pcntr_event_counter *counter = account->counters[PCNTR_WRITE];
    return !account->is_named && account->endpoints == 1 && counter && !counter->is_own && !account->is_tangled;
}

/* An MPI library that starts underneath an OpenSHMEM has one counter for both directions, or none. */
static bool looks_like_default_context(const struct pcntr_account *account)
{
    const struct pcntr_event_counter *reads = account->counters[PCNTR_READ];
    return is_kept_apart(account) && reads && !reads->is_own && !has_one_counter(account);
}

void pcntr_accounts_runtime_started(const struct pcntr_runtime *runtime)
{
    int candidates = 0;
    PCNTR_EACH (account, accounts) {
        if (strcmp(runtime->api, "shmem") == 0 && looks_like_default_context(account))
            default_account = candidates++ ? NULL : account;
    }
    PCNTR_EACH (account, accounts)
        if (account->endpoints > 0 && !account->is_named && account != default_account)
            name_as_endpoint(account);
}

static struct pcntr_account *account_made_for(const struct pcntr_context *context)
{
    struct pcntr_account *found = NULL;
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
        if (is_kept_apart(account))
            found = candidates++ ? NULL : account;
    }
    return found;
}

void pcntr_accounts_context_opened(struct pcntr_context *context)
{
    struct pcntr_account *account = account_made_for(context);
    if (!account)
        return;
    name(account, context->series.name);
    account->references++;
    context->fabric = &account->series;
}

void pcntr_accounts_context_closing(struct pcntr_context *context)
{
    if (!context->fabric || context->fabric->read != read_account)
        return;
    struct pcntr_account *account = account_of(context->fabric);
    /* A team's contexts go before the runtime completes their operations. A sum cannot take a series twice. */
    if (account->endpoints > 0 && account->series.name.number != 0 && pcntr_process.automatic)
        pcntr_series_start(&account->series);
    context->fabric = NULL;
    pcntr_account_release(account);
}
