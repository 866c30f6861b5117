#include "fabric/libfabric/completions.h"

#include "base/log.h"
#include "base/memory.h"
#include "fabric/libfabric/arrivals.h"

#define ACCOUNT_OF(common) ((struct pcntr_libfabric_account *)(common))

static const enum pcntr_counter completed[] = {PCNTR_COMPLETED_WRITE, PCNTR_COMPLETED_READ};

static bool has_one_counter(const struct pcntr_libfabric_account *account)
{
    return account->counters[PCNTR_WRITE] && account->counters[PCNTR_WRITE] == account->counters[PCNTR_READ];
}

static enum pcntr_completion_source source_of(const struct pcntr_libfabric_account *account,
                                              enum pcntr_direction direction)
{
    const struct pcntr_event_counter *counter = account->counters[direction];
    if (account->is_mixed || (counter && counter->events & ~PCNTR_LOCAL_EVENTS))
        return PCNTR_FROM_NOWHERE;
    if (!counter && account->has_narrow_queue)
        return PCNTR_FROM_NARROW_QUEUE;
    if (!counter)
        return account->hears_queue ? PCNTR_FROM_QUEUE : PCNTR_FROM_NOWHERE;
    return pcntr_max(pcntr_counter_source(counter), has_one_counter(account) ? PCNTR_FROM_JOINT_COUNTER : 0);
}

/* How many of the completed atomics count in this direction, where entries do not say. Fetches are taken to complete
 * first, since a runtime mostly waits for them at once. The result is exact whenever no atomic is pending. */
static uint64_t blurred_atomics(const struct pcntr_libfabric_account *account, enum pcntr_direction direction)
{
    uint64_t ended = pcntr_sums_get(&account->common.sums, PCNTR_SUM_ATOMICS_DONE) +
                     pcntr_sums_get(&account->common.sums, PCNTR_SUM_ATOMICS_FAILED);
    uint64_t fetches = pcntr_min(ended, pcntr_sums_get(&account->common.sums, PCNTR_SUM_FETCHES));
    return direction == PCNTR_READ ? fetches : ended - fetches;
}

static void read_direction(struct pcntr_libfabric_account *account, enum pcntr_direction direction,
                           struct pcntr_sample *sample)
{
    struct pcntr_event_counter *counter = account->counters[direction];
    /* A provider reports an error to the counter, to the queue or to both. */
    uint64_t failed = pcntr_sums_get(&account->common.sums, PCNTR_SUM_FAILED + direction);
    uint64_t ended;
    if (!counter) {
        ended = pcntr_sums_get(&account->common.sums, PCNTR_SUM_DONE + direction) + failed;
        pcntr_raise(&account->from_queue[direction], ended + blurred_atomics(account, direction));
        ended = account->from_queue[direction];
        failed += direction == PCNTR_WRITE ? pcntr_sums_get(&account->common.sums, PCNTR_SUM_ATOMICS_FAILED) : 0;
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

static void read_completions(struct pcntr_fabric_account *common, struct pcntr_sample *sample, bool is_used)
{
    static const struct pcntr_fabric_source undelivered = {NULL, PCNTR_NOT_COUNTED,
                                                           "libfabric reports one completion for a write"};
    struct pcntr_libfabric_account *account = ACCOUNT_OF(common);
    PCNTR_EACH (endpoint, account->members)
        if (!endpoint->domain->unsettled && !PCNTR_LOAD(pcntr_fabric_exiting))
            pcntr_endpoint_check_tables(endpoint);
    sample->known |= PCNTR_KNOWN_ERRORS;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        struct pcntr_event_counter *counter = account->counters[direction];
        enum pcntr_completion_source source = source_of(account, direction);
        if (counter && is_used && (direction == PCNTR_WRITE || !has_one_counter(account)))
            pcntr_counter_poll(counter);
        if (source < PCNTR_FROM_NOWHERE)
            read_direction(account, direction, sample);
        else
            sample->known &= ~(uint64_t)PCNTR_KNOWN_ERRORS;
        pcntr_provenance_note(1U << completed[direction] | PCNTR_KNOWN_ERRORS, &pcntr_completion_sources[source],
                              is_used);
        /* Polling leaves out the errors, which are then known only as the runtime reads them. */
        if (counter && is_used && source == PCNTR_FROM_POLLED_COUNTER && !counter->domain->provider.adds_errors)
            pcntr_provenance_note(PCNTR_KNOWN_ERRORS, &pcntr_completion_sources[PCNTR_FROM_MIRRORED_COUNTER], true);
    }
    pcntr_provenance_note(PCNTR_KNOWN_DELIVERED_WRITE, &undelivered, is_used);
    if (has_one_counter(account))
        sample->counters[PCNTR_ERRORS] =
            pcntr_max(sample->counters[PCNTR_ERRORS], pcntr_counter_failed(account->counters[PCNTR_WRITE]));
    if (sample->counters[PCNTR_ERRORS])
        pcntr_warn("fabric-errors", "libfabric completed some reads or writes with an error; `errors` counts them, and "
                                    "FI_LOG_LEVEL=warn makes libfabric say why");
}

/* A runtime that gives a context an endpoint also gives it counters. OpenSHMEM's default context has one for each
 * direction, which tells it from the endpoint of an MPI library that the OpenSHMEM started. */
static bool suits_context(const struct pcntr_fabric_account *common, bool is_default)
{
    const struct pcntr_libfabric_account *account = ACCOUNT_OF(common);
    const struct pcntr_event_counter *writes = account->counters[PCNTR_WRITE], *reads = account->counters[PCNTR_READ];
    return writes && !writes->is_own && !account->is_mixed &&
           (!is_default || (reads && !reads->is_own && reads != writes));
}

static void destroy(struct pcntr_fabric_account *common)
{
    struct pcntr_libfabric_account *account = ACCOUNT_OF(common);
    if (!has_one_counter(account))
        pcntr_free(account->counters[PCNTR_READ]);
    pcntr_free(account->counters[PCNTR_WRITE]);
    pcntr_free(account);
}

void pcntr_completions_add_counter(struct pcntr_libfabric_account *account, struct pcntr_event_counter *counter,
                                   enum pcntr_direction direction)
{
    if (counter->account && counter->account != &account->common) {
        account->is_mixed = ACCOUNT_OF(counter->account)->is_mixed = true;
        return;
    }
    if (account->counters[direction] || account->common.endpoints > 1 ||
        pcntr_sums_get(&account->common.sums, PCNTR_SUM_ISSUED + direction)) {
        account->is_mixed = account->is_mixed || account->counters[direction] != counter;
        return;
    }
    account->counters[direction] = counter;
    account->common.references += !counter->account;
    PCNTR_STORE(counter->account, &account->common);
}

static void add_queue(struct pcntr_libfabric_account *account, struct pcntr_queue *queue)
{
    if (queue->account) {
        PCNTR_STORE(queue->is_shared, true);
        ACCOUNT_OF(queue->account)->hears_queue = false;
        return;
    }
    account->common.references++;
    account->hears_queue = queue->entry_size > 0;
    account->has_narrow_queue = queue->is_left_narrow;
    PCNTR_STORE(queue->account, &account->common);
    PCNTR_STORE(queue->counts_completions,
                account->hears_queue && !(account->counters[PCNTR_WRITE] && account->counters[PCNTR_READ]));
}

/* The account whose endpoints report their completions where this one does, or NULL. */
static struct pcntr_libfabric_account *account_with(const struct pcntr_endpoint *endpoint)
{
    struct pcntr_event_counter *counter =
        endpoint->counters[endpoint->counters[PCNTR_WRITE] ? PCNTR_WRITE : PCNTR_READ];
    struct pcntr_libfabric_account *of_queue = endpoint->queue ? ACCOUNT_OF(endpoint->queue->account) : NULL;
    struct pcntr_libfabric_account *account = counter ? ACCOUNT_OF(counter->account) : of_queue;
    if (!account || memcmp(account->counters, endpoint->counters, sizeof endpoint->counters) != 0)
        return NULL;
    return (endpoint->counters[PCNTR_WRITE] && endpoint->counters[PCNTR_READ]) || account == of_queue ? account : NULL;
}

static struct pcntr_libfabric_account *find_or_open(const struct pcntr_endpoint *endpoint)
{
    static const struct pcntr_account_kind kind = {
        {"libfabric calls", PCNTR_EXACT, NULL}, read_completions, suits_context, destroy, NULL};
    struct pcntr_libfabric_account *account = account_with(endpoint);
    if (account) {
        account->common.endpoints++;
        account->common.references++;
        /* The account is named after a context, to which the new endpoint does not belong. */
        if (account->common.is_named && !pcntr_account_is_endpoint(&account->common))
            account->is_mixed = true;
        return account;
    }
    account = pcntr_fabric_allocate(sizeof *account);
    if (!account)
        return NULL;
    pcntr_account_open(&account->common, &kind);
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
        if (endpoint->counters[direction])
            pcntr_completions_add_counter(account, endpoint->counters[direction], direction);
    if (endpoint->queue)
        add_queue(account, endpoint->queue);
    return account;
}

void pcntr_completions_join(struct pcntr_endpoint *endpoint)
{
    if (!endpoint->account && (endpoint->account = find_or_open(endpoint))) {
        endpoint->next = endpoint->account->members;
        endpoint->account->members = endpoint;
    }
    endpoint->domain->has_rma = true;
    pcntr_arrivals_review();
}

void pcntr_completions_leave(struct pcntr_endpoint *endpoint)
{
    struct pcntr_endpoint **link = &endpoint->account->members;
    while (*link != endpoint)
        link = &(*link)->next;
    *link = endpoint->next;
    endpoint->account->common.endpoints--;
    pcntr_account_release(&endpoint->account->common);
}

void pcntr_endpoint_first_use(struct pcntr_endpoint *endpoint)
{
    static struct pcntr_sums lost;
    pcntr_lock();
    if (!endpoint->sums) {
        pcntr_completions_join(endpoint);
        if (endpoint->account)
            pcntr_account_in_use(&endpoint->account->common);
        PCNTR_STORE(endpoint->sums, endpoint->account ? &endpoint->account->common.sums : &lost);
        /* fi_connect and fi_accept enable an endpoint without a call that the tap sees. */
        endpoint->domain->unsettled -= endpoint->is_unsettled;
        endpoint->is_unsettled = false;
        endpoint->is_enabled = true;
    }
    pcntr_unlock();
}
