#include "core/flushes.h"

/* Going idle and ending that cost about what so many flushes save. */
enum { EMPTY_FLUSHES_PER_CHECK = 64 };

enum { DETOURS_OF_TRANSFERS = PCNTR_DETOUR_CAREFUL | PCNTR_DETOUR_IDLE };

/* A thread that joins the list takes this shard's lock afterwards, so under that lock the answer can be acted on. */
static bool is_alone(const struct pcntr_shard *shard)
{
    return PCNTR_LOAD(shard->context->working[PCNTR_AT_TARGET]) == shard &&
           !PCNTR_LOAD(shard->next_working[PCNTR_AT_TARGET]);
}

static void go_idle(struct pcntr_shard *shard)
{
    if (!is_alone(shard) || !pcntr_shard_is_settled(shard, PCNTR_AT_ORIGIN))
        return;
    pthread_mutex_lock(&shard->lock);
    if (is_alone(shard) && !(shard->detours & ~(unsigned)DETOURS_OF_TRANSFERS)) {
        PCNTR_STORE(shard->detours, shard->detours | PCNTR_DETOUR_IDLE);
        PCNTR_STORE(shard->fast_handle, PCNTR_NO_HANDLE);
        PCNTR_STORE(shard->sole_handle, PCNTR_NO_HANDLE);
        PCNTR_STORE(shard->idle_handle[PCNTR_AT_ORIGIN], shard->handle);
        if (pcntr_shard_is_settled(shard, PCNTR_AT_TARGET))
            PCNTR_STORE(shard->idle_handle[PCNTR_AT_TARGET], shard->handle);
    }
    pthread_mutex_unlock(&shard->lock);
}

void pcntr_shard_check_idleness(struct pcntr_shard *shard)
{
    uint64_t issued = pcntr_shard_issued(shard, PCNTR_WRITE) + pcntr_shard_issued(shard, PCNTR_READ);
    if (issued == shard->issued_at_check)
        go_idle(shard);
    shard->issued_at_check = issued;
    shard->flushes_until_check = EMPTY_FLUSHES_PER_CHECK;
}

static bool can_be_sole(const struct pcntr_shard *shard)
{
    return !shard->concurrent && !PCNTR_LOAD(shard->detours) && is_alone(shard);
}

void pcntr_offer_flush_shortcut(struct pcntr_site *site, bool was_empty)
{
    struct pcntr_shard *shard = site->shard;
    if (!is_alone(shard) || !pcntr_shortcut_open(site))
        return;
    if (PCNTR_LOAD(shard->sole_handle) == PCNTR_NO_HANDLE && can_be_sole(shard)) {
        pthread_mutex_lock(&shard->lock);
        if (can_be_sole(shard))
            PCNTR_STORE(shard->sole_handle, shard->handle);
        pthread_mutex_unlock(&shard->lock);
    }
    /* Where transfers take the slow path in any case, going idle costs them little. */
    if (was_empty && PCNTR_LOAD(shard->detours) & DETOURS_OF_TRANSFERS)
        go_idle(shard);
    else if (was_empty)
        pcntr_note_empty_flush(shard);
}

void pcntr_flush_other_rank(struct pcntr_shard *shard, int rank, enum pcntr_reach reach)
{
    if (rank < 0 || !pcntr_complete_rank(shard->context, rank, reach))
        pcntr_note_empty_flush(shard);
}

void pcntr_flush_sole_window(struct pcntr_shard *shard, enum pcntr_reach reach)
{
    if (!pcntr_complete_sole_shard(shard, reach))
        pcntr_note_empty_flush(shard);
}
