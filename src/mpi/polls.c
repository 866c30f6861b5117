#include "mpi/polls.h"

#include "base/memory.h"
#include "mpi/handlers.h"

/* Another thread can set a handler meanwhile. If that has closed the shortcuts too early, it has set the flag. */
static bool open_shortcut(struct pcntr_site *site)
{
    if (!pcntr_shortcut_open(site))
        return false;
    if (PCNTR_LOAD(pcntr_mpi_has_own_handlers))
        pcntr_close_shortcuts();
    return true;
}

static void list_probe_needs(const struct pcntr_site *site, struct pcntr_needs *needs)
{
    const struct pcntr_tally *tally = PCNTR_LOAD(site->shortcut.state);
    uint64_t key = PCNTR_LOAD(site->shortcut.words[PCNTR_PROBE_KEY]);
    int tag = (int)PCNTR_LOAD(site->shortcut.words[PCNTR_PROBE_TAG]);
    if (tally)
        pcntr_needs_add(needs, pcntr_message_need(key, tally->pe, PCNTR_RECEIVE,
                                                  PCNTR_LOAD(tally->steps[PCNTR_RECEIVE]->count) + 1, tag));
    else
        pcntr_needs_add(needs, pcntr_wildcard_need(key, tag));
}

/* NULL unless it is this communicator's and this rank's alone. */
static struct pcntr_tally *tally_of_source(struct pcntr_thread *thread, struct pcntr_mpi_communicator *communicator,
                                           int source)
{
    int pe = communicator->key ? pcntr_mpi_pe_of(communicator, source) : PCNTR_NO_PE;
    uint32_t number = pe == PCNTR_NO_PE ? 0 : pcntr_mpi_communicator_number(communicator);
    struct pcntr_tally *tally = number ? pcntr_tally_of(thread, number, pe) : NULL;
    return tally && pcntr_tally_steps(tally, communicator->key, PCNTR_RECEIVE) ? tally : NULL;
}

void pcntr_offer_probe_shortcut(struct pcntr_site *site, MPI_Comm handle, int source)
{
    if (PCNTR_LOAD(pcntr_mpi_has_own_handlers))
        return;
    /* A site that probes several sources in turn would gain nothing from being aimed at each. */
    bool repeats = site->source_cache[0] == PCNTR_HANDLE(handle) && site->source_cache[1] == (uintptr_t)source;
    site->source_cache[0] = PCNTR_HANDLE(handle);
    site->source_cache[1] = (uintptr_t)source;
    struct pcntr_mpi_communicator *communicator = repeats ? pcntr_mpi_communicator(handle) : NULL;
    struct pcntr_tally *tally = communicator ? tally_of_source(site->thread, communicator, source) : NULL;
    if (communicator && (tally || source == MPI_ANY_SOURCE) && open_shortcut(site)) {
        site->shortcut.words[PCNTR_PROBE_COMMUNICATOR] = PCNTR_HANDLE(handle);
        site->shortcut.words[PCNTR_PROBE_SOURCE] = (uintptr_t)source;
        PCNTR_STORE(site->shortcut.words[PCNTR_PROBE_KEY], communicator->key);
        PCNTR_STORE(site->shortcut.state, tally);
    }
    if (PCNTR_LOAD(site->shortcut.open_for))
        pcntr_shortcut_lists_needs(site, list_probe_needs);
}

static void copy_needs(struct pcntr_needs *to, const struct pcntr_needs *from)
{
    for (uint32_t at = 0, count = PCNTR_LOAD(from->count); at < count; at++)
        pcntr_needs_add(to, pcntr_need_at(from, at));
}

static void list_test_needs(const struct pcntr_site *site, struct pcntr_needs *needs)
{
    const struct pcntr_poll *poll = site->shortcut.state;
    copy_needs(needs, &poll->needs);
}

void pcntr_offer_test_shortcut(struct pcntr_site *site, const struct pcntr_request_watch *watch, int count,
                               enum pcntr_statuses form)
{
    if (watch->changes != PCNTR_LOAD(pcntr_mpi_request_changes) || count > PCNTR_MOST_REQUESTS_POLLED ||
        !pcntr_mpi_supplies_statuses(form) || PCNTR_LOAD(pcntr_mpi_has_own_handlers))
        return;
    /* Without memory the site keeps to the general path, and nothing is lost. */
    if (!site->shortcut.state)
        site->shortcut.state = pcntr_allocate(sizeof(struct pcntr_poll));
    struct pcntr_poll *poll = site->shortcut.state;
    if (!poll || !open_shortcut(site))
        return;
    site->shortcut.words[PCNTR_TEST_REQUESTS] = (uintptr_t)watch->requests;
    site->shortcut.words[PCNTR_TEST_FIRST_HANDLE] = PCNTR_HANDLE(watch->before[0]);
    site->shortcut.words[PCNTR_TEST_CHANGES] = watch->changes;
    poll->count = count;
    memcpy(poll->before, watch->before, (size_t)count * sizeof(MPI_Request));
    pcntr_needs_clear(&poll->needs, site);
    copy_needs(&poll->needs, &site->thread->needs);
    pcntr_shortcut_lists_needs(site, list_test_needs);
}

int pcntr_test_settle(struct pcntr_site *site, enum pcntr_test test, int result)
{
    const struct pcntr_poll *poll = site->shortcut.state;
    enum pcntr_statuses form = test == PCNTR_TEST_ONE ? PCNTR_STATUSES_ONE : PCNTR_STATUSES_MANY;
    int count = 0;
    /* A call that has refused its arguments has set nothing. */
    if (result == MPI_SUCCESS || pcntr_mpi_operation_failed(result, form))
        count = test == PCNTR_TEST_ALL ? poll->count : test == PCNTR_TEST_SOME ? *poll->found : *poll->found != 0;
    pcntr_site_polled(site, result == MPI_SUCCESS);
    struct pcntr_request_watch *watch =
        pcntr_mpi_watch_late(site->thread, poll->count, (MPI_Request *)site->shortcut.words[PCNTR_TEST_REQUESTS],
                             poll->before, poll->statuses);
    if (watch && result == MPI_SUCCESS)
        pcntr_mpi_watch_settle(site->thread, watch, count, poll->indices, PCNTR_COMPLETED);
    else if (watch)
        pcntr_mpi_watch_settle_error(site->thread, watch, count, poll->indices, form, PCNTR_COMPLETED);
    return result;
}
