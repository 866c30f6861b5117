#include "core/call_layer.h"

#include <string.h>

#include "core/ledger.h"
#include "core/thread.h"

static uint64_t take(uint64_t *peak)
{
    /* Looking first leaves the cache line with its thread when there is nothing to take. */
    return PCNTR_LOAD(*peak) ? __atomic_exchange_n(peak, 0, __ATOMIC_ACQ_REL) : 0;
}

/* Returns whether the shard has issued anything. */
static bool read_issued(const struct pcntr_shard *shard, struct pcntr_sample *sample)
{
    uint64_t operations = 0;
    for (int quarter = 0; quarter <= PCNTR_QUARTERS; quarter++) {
        const struct pcntr_traffic *traffic = shard->quarters[quarter];
        struct pcntr_traffic writes = {PCNTR_LOAD(traffic[PCNTR_WRITE].operations),
                                       PCNTR_LOAD(traffic[PCNTR_WRITE].bytes)};
        struct pcntr_traffic reads = {PCNTR_LOAD(traffic[PCNTR_READ].operations),
                                      PCNTR_LOAD(traffic[PCNTR_READ].bytes)};
        sample->counters[PCNTR_ISSUED_WRITE] += writes.operations;
        sample->counters[PCNTR_BYTES_WRITTEN] += writes.bytes;
        sample->counters[PCNTR_ISSUED_READ] += reads.operations;
        sample->counters[PCNTR_BYTES_READ] += reads.bytes;
        operations |= writes.operations | reads.operations;
        if (quarter < PCNTR_QUARTERS) {
            sample->quarters[quarter].operations += writes.operations + reads.operations;
            sample->quarters[quarter].bytes += writes.bytes + reads.bytes;
        }
    }
    return operations;
}

static void read_completed(struct pcntr_shard *shard, struct pcntr_sample *sample, bool take_peaks)
{
    static const enum pcntr_counter columns[] = {PCNTR_COMPLETED_WRITE, PCNTR_COMPLETED_READ};
    bool can_block = shard->name.scope != PCNTR_WIN;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++) {
        uint64_t issued = pcntr_shard_issued(shard, direction);
        uint64_t returned = PCNTR_LOAD(shard->returned[direction]);
        uint64_t completed = returned + PCNTR_LOAD(shard->completed[direction]);
        sample->counters[columns[direction]] += completed;
        if (can_block)
            sample->blocked += pcntr_ahead(issued, returned + PCNTR_LOAD(shard->deferred[direction]));
        /* The sum of the threads' peaks: exact for one thread, a bound for several. */
        if (take_peaks) {
            uint64_t peak = pcntr_max(take(&shard->peak[direction]), take(&shard->blocking_peak[direction]));
            if (PCNTR_LOAD(shard->deferred_at_block[direction]) != PCNTR_NO_BLOCK)
                PCNTR_STORE(shard->deferred_at_block[direction], PCNTR_NO_BLOCK);
            sample->peak[direction] += pcntr_max(peak, pcntr_ahead(issued, completed));
        }
    }
    sample->counters[PCNTR_DELIVERED_WRITE] += PCNTR_LOAD(shard->delivered);
}

void pcntr_read_call_layer(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks)
{
    struct pcntr_context *context = (struct pcntr_context *)series;
    int issuing_threads = context->retired_issuers;
    *sample = context->retired;
    if (take_peaks)
        memset(context->retired.peak, 0, sizeof context->retired.peak);
    sample->known = PCNTR_CALL_COUNTERS;
    PCNTR_EACH_WORKING (shard, context, PCNTR_AT_TARGET)
        issuing_threads += read_issued(shard, sample);
    PCNTR_EACH_WORKING (shard, context, PCNTR_AT_TARGET)
        read_completed(shard, sample, take_peaks);
    if (issuing_threads > 1 && context->record && !context->record->shared) {
        PCNTR_STORE(context->record->shared, true);
        pcntr_metadata_changed();
    }
}

/* Adds the shard's counters to the context's retired sum, or with a `sign` of -1 takes them out again. */
static void count_as_retired(struct pcntr_shard *shard, int sign)
{
    struct pcntr_sample own = {0};
    struct pcntr_sample *sum = &shard->context->retired;
    shard->context->retired_issuers += sign * read_issued(shard, &own);
    read_completed(shard, &own, sign > 0);
    for (int counter = 0; counter < PCNTR_COUNTERS; counter++)
        sum->counters[counter] += (uint64_t)sign * own.counters[counter];
    for (int quarter = 0; quarter < PCNTR_QUARTERS; quarter++) {
        sum->quarters[quarter].operations += (uint64_t)sign * own.quarters[quarter].operations;
        sum->quarters[quarter].bytes += (uint64_t)sign * own.quarters[quarter].bytes;
    }
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
        sum->peak[direction] += own.peak[direction];
}

void pcntr_shard_retire(struct pcntr_shard *shard)
{
    for (int reach = 0; reach < PCNTR_REACHES; reach++) {
        if (!shard->thread->gone || !shard->working_link[reach] || !pcntr_shard_is_settled(shard, reach))
            continue;
        pcntr_shard_dismiss(shard, reach);
        if (reach == PCNTR_AT_TARGET) {
            pcntr_ledger_book_shard(shard);
            count_as_retired(shard, 1);
        }
    }
}

void pcntr_shard_resume(struct pcntr_shard *shard)
{
    if (PCNTR_LOAD(shard->detours) & PCNTR_DETOUR_PRUNE)
        pcntr_shard_prune(shard);
    if (!(PCNTR_LOAD(shard->detours) & PCNTR_DETOUR_WAKE))
        return;
    pcntr_lock();
    pcntr_context_wake(shard->context);
    if (!shard->working_link[PCNTR_AT_TARGET])
        count_as_retired(shard, -1);
    for (int reach = 0; reach < PCNTR_REACHES; reach++)
        if (!shard->working_link[reach])
            pcntr_shard_employ(shard, reach);
    pcntr_shard_set_detour(shard, PCNTR_DETOUR_WAKE, false);
    pcntr_unlock();
}
