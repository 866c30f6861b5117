#include "core/context.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/settings.h"
#include "core/completion.h"
#include "core/extension.h"
#include "core/ledger.h"

/* With the heap's header, 512 would take the next size of block. */
enum { RECORDS_PER_BLOCK = 511 };

size_t pcntr_context_records;
uint64_t pcntr_contexts_folded;

/* Records never move. */
static struct pcntr_context_record *record_blocks[PCNTR_MOST_NAMES / RECORDS_PER_BLOCK + 1];

const struct pcntr_context_record *pcntr_context_record_at(size_t index)
{
    return &record_blocks[index / RECORDS_PER_BLOCK][index % RECORDS_PER_BLOCK];
}

static struct pcntr_context_record *new_record(void)
{
    size_t block = pcntr_context_records / RECORDS_PER_BLOCK;
    if (block == PCNTR_COUNT_OF(record_blocks))
        return NULL;
    if (!record_blocks[block])
        record_blocks[block] = pcntr_allocate(RECORDS_PER_BLOCK * sizeof **record_blocks);
    return record_blocks[block] ? &record_blocks[block][pcntr_context_records++ % RECORDS_PER_BLOCK] : NULL;
}

static void start_sampling(struct pcntr_context *context)
{
    pcntr_context_wake(context);
    context->series.handle = context->handle;
    pcntr_series_start(&context->series);
    if (context->fabric) {
        context->fabric->handle = context->handle;
        pcntr_series_start(context->fabric);
    }
}

static void end_sampling(struct pcntr_context *context)
{
    pcntr_ledger_book_leaving(context);
    pcntr_series_end(&context->series);
    if (context->fabric)
        pcntr_series_end(context->fabric);
}

static void keep_record(struct pcntr_context *context, const char *kind)
{
    struct pcntr_name name = context->series.name;
    if (name.scope != PCNTR_DEFAULT && name.number == 0) {
        pcntr_contexts_folded++;
        return;
    }
    context->record = new_record();
    if (!context->record)
        return;
    const struct pcntr_site *site = pcntr_current_site(pcntr_self);
    *context->record = (struct pcntr_context_record){.scope = (uint8_t)name.scope,
                                                     .number = name.number,
                                                     .kind = kind,
                                                     .group = context->group->index,
                                                     .key = context->key,
                                                     .created_ns = pcntr_now(),
                                                     .site = site ? site->id : 0};
    pcntr_metadata_changed();
}

static void close_context(struct pcntr_context *context)
{
    if (context->series.name.scope == PCNTR_WIN)
        pcntr_complete_window(context, PCNTR_AT_TARGET);
    else
        pcntr_complete_quiet(context);
    end_sampling(context);
    pcntr_ledger_close(context);
    PCNTR_EACH_EXTENSION (extension)
        if (extension->context_closing)
            extension->context_closing(context);
    if (context->record) {
        PCNTR_STORE(context->record->removed_ns, pcntr_now());
        pcntr_metadata_changed();
    }
    pcntr_add(&pcntr_contexts_closed, 1);
    pcntr_context_sleep(context);
    /* Shards go back to their threads and are never freed, since sites still point to them. */
    while (context->shards) {
        struct pcntr_shard *shard = context->shards;
        context->shards = shard->next;
        pcntr_shard_reset(shard);
        shard->next = shard->thread->spare_shards;
        shard->thread->spare_shards = shard;
    }
    *context->link = context->next;
    if (context->next)
        context->next->link = context->link;
    pcntr_map_remove(&pcntr_contexts_by_handle, context->handle);
    pcntr_free(context);
}

static void open_context(const struct pcntr_context_plan *plan)
{
    static uint64_t serial;
    /* Even a window past the limit gets a key, so that later keys still agree with those of the other ranks. */
    uint64_t key = plan->key;
    if (plan->scope == PCNTR_WIN && !key)
        key = pcntr_hash(plan->group->hash, ++plan->group->windows_made);
    if (pcntr_contexts_by_handle.size >= pcntr_settings()->max_contexts) {
        pcntr_warn("max-contexts",
                   "more than %" PRIu64 " contexts or windows are live, and the further ones are not counted; raise "
                   "PCNTR_MAX_CONTEXTS",
                   pcntr_settings()->max_contexts);
        pcntr_counts_are_partial("more contexts were live than PCNTR_MAX_CONTEXTS allows");
        return;
    }
    struct pcntr_context *context = pcntr_allocate(sizeof *context);
    if (!context || !pcntr_map_put(&pcntr_contexts_by_handle, plan->handle, context)) {
        pcntr_free(context);
        pcntr_warn_out_of_memory();
        return;
    }
    *context = (struct pcntr_context){
        .series = {.name = pcntr_next_name(plan->scope), .layer = PCNTR_LAYER_CALL, .read = pcntr_read_call_layer},
        .next = pcntr_contexts,
        .link = &pcntr_contexts,
        .handle = plan->handle,
        .serial = ++serial,
        .key = key,
        .group = plan->group,
        .parent = plan->parent,
        .concurrent = plan->concurrent,
        .careful = plan->careful,
        .asleep = true,
    };
    if (context->next)
        context->next->link = &context->next;
    pcntr_contexts = context;
    pcntr_context_wake(context);
    keep_record(context, plan->kind);
    PCNTR_EACH_EXTENSION (extension)
        if (extension->context_opened)
            extension->context_opened(context);
    if (pcntr_process.automatic || plan->scope == PCNTR_DEFAULT)
        start_sampling(context);
}

void pcntr_context_open(const struct pcntr_context_plan *plan)
{
    if (!plan->group)
        return;
    pcntr_lock();
    /* The runtime has reused a handle whose destruction another thread has yet to report. */
    struct pcntr_context *stale = pcntr_context_find(plan->handle);
    if (stale)
        close_context(stale);
    open_context(plan);
    pcntr_unlock();
}

uint64_t pcntr_context_serial(uintptr_t handle)
{
    pcntr_lock();
    const struct pcntr_context *context = pcntr_context_find(handle);
    uint64_t serial = context ? context->serial : 0;
    pcntr_unlock();
    return serial;
}

void pcntr_context_close(uintptr_t handle, uint64_t serial)
{
    pcntr_lock();
    struct pcntr_context *context = pcntr_context_find(handle);
    if (context && context->serial == serial)
        close_context(context);
    pcntr_unlock();
}

void pcntr_context_set_careful(uintptr_t handle, bool careful)
{
    pcntr_lock();
    struct pcntr_context *context = pcntr_context_find(handle);
    if (context && context->careful != careful) {
        context->careful = careful;
        PCNTR_EACH (shard, context->shards)
            pcntr_shard_set_detour(shard, PCNTR_DETOUR_CAREFUL, careful);
    }
    pcntr_unlock();
}

static struct pcntr_shard *take_spare_shard(struct pcntr_thread *thread)
{
    struct pcntr_shard *shard = thread->spare_shards;
    if (shard) {
        thread->spare_shards = shard->next;
        if (pcntr_map_get(&thread->shards, shard->filed_under) == shard)
            pcntr_map_remove(&thread->shards, shard->filed_under);
        return shard;
    }
    /* It is whole cache lines, so no two threads count in one. */
    shard = pcntr_allocate_lines(sizeof *shard);
    if (shard) {
        *shard = pcntr_no_shard;
        shard->thread = thread;
    }
    return shard;
}

struct pcntr_shard *pcntr_shard_make(struct pcntr_thread *thread, uintptr_t handle)
{
    pcntr_lock();
    struct pcntr_context *context = pcntr_context_find(handle);
    struct pcntr_shard *shard = context ? take_spare_shard(thread) : NULL;
    if (shard && pcntr_map_put(&thread->shards, handle, shard)) {
        shard->context = context;
        shard->handle = shard->filed_under = handle;
        shard->name = context->series.name;
        shard->group = context->group;
        shard->concurrent = context->concurrent;
        pcntr_shard_set_detour(shard, PCNTR_DETOUR_CAREFUL, context->careful);
        for (int reach = 0; reach < PCNTR_REACHES; reach++)
            pcntr_shard_employ(shard, reach);
        pcntr_context_wake(context);
        shard->next = context->shards;
        PCNTR_STORE(context->shards, shard);
    } else if (context) {
        if (shard) {
            shard->next = thread->spare_shards;
            thread->spare_shards = shard;
        }
        shard = NULL;
        pcntr_warn_out_of_memory();
    }
    pcntr_unlock();
    return shard;
}

static int set_registered(uintptr_t handle, bool registered)
{
    if (!pcntr_is_active())
        return PCNTR_ESTATE;
    int result = PCNTR_SUCCESS;
    pcntr_lock();
    struct pcntr_context *context = pcntr_context_find(handle);
    if (!context)
        result = PCNTR_ECONTEXT;
    else if (registered)
        start_sampling(context);
    else if (!context->series.link)
        result = PCNTR_ESTATE;
    else if (!pcntr_process.automatic)
        end_sampling(context);
    pcntr_unlock();
    return result;
}

int pcntr_context_register(uintptr_t handle)
{
    return set_registered(handle, true);
}

int pcntr_context_unregister(uintptr_t handle)
{
    return set_registered(handle, false);
}

static void read_into(struct pcntr_series *series, pcntr_counters_t *counters)
{
    if (!series)
        return;
    struct pcntr_sample sample;
    pcntr_series_read(series, &sample, false);
    pcntr_sample_export(&sample, counters);
}

int pcntr_context_read(uintptr_t handle, pcntr_layer_t layer, pcntr_counters_t *counters)
{
    if (!counters || (layer != PCNTR_LAYER_CALL && layer != PCNTR_LAYER_FABRIC))
        return PCNTR_EINVAL;
    if (!pcntr_is_active())
        return PCNTR_ESTATE;
    pcntr_counters_t result = {0};
    pcntr_lock();
    struct pcntr_context *context = pcntr_context_find(handle);
    if (context && layer == PCNTR_LAYER_CALL) {
        read_into(&context->series, &result);
    } else if (context) {
        read_into(context->fabric ? context->fabric : pcntr_shared_series, &result);
        result.shared = !context->fabric && result.known;
        read_into(pcntr_target_series, &result);
    }
    pcntr_unlock();
    if (!context)
        return PCNTR_ECONTEXT;
    if (!result.known)
        return PCNTR_EUNKNOWN;
    *counters = result;
    return PCNTR_SUCCESS;
}

int pcntr_target_read(uint64_t *value)
{
    if (!value)
        return PCNTR_EINVAL;
    if (!pcntr_is_active())
        return PCNTR_ESTATE;
    pcntr_counters_t result = {0};
    pcntr_lock();
    /* The caller gets a bare number, and could not tell a part of the count from the whole. */
    if (strcmp(pcntr_provenance_of(PCNTR_LAYER_FABRIC, PCNTR_TARGET).fidelity, "lower bound") != 0)
        read_into(pcntr_target_series, &result);
    pcntr_unlock();
    if (!(result.known & PCNTR_KNOWN_TARGET))
        return PCNTR_EUNKNOWN;
    *value = result.target;
    return PCNTR_SUCCESS;
}
