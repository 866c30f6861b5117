#include "waits/wait_log.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/settings.h"
#include "core/extension.h"

enum { SLOTS_PER_CHUNK = 1024, CHUNKS_PER_DRAIN = 16, LARGEST_GRANT = 256 };

static const char *const event_names[] = {
#define PCNTR_ROW(ID, name) #name,
    PCNTR_WAIT_EVENTS(PCNTR_ROW)
#undef PCNTR_ROW
};

PCNTR_DECLARE_TABLE(waits, {.name = "time_ns"}, {.name = "pe"}, {.name = "thread"},
                    {"event", PCNTR_NAME, .names = event_names}, {.name = "site"}, {.name = "ns"}, {.name = "key"},
                    {.name = "sequence"}, {.name = "peer"}, {.name = "detail"}, {.name = "longest_time_ns"},
                    {.name = "longest_ns"}, {.name = "longest_site"});

_Static_assert(PCNTR_COUNT_OF(waits_columns) == PCNTR_WAIT_COLUMNS, "the formatter is fastest at this width");

struct slot {
    uint64_t from_ns;
    uint64_t until_ns;
    uint64_t key;
    uint64_t sequence;
    uint32_t site;
    int peer;
    int detail;
    uint8_t event;
    bool has_longest; /* in the next slot */
};

/* The thread appends to its newest chunk, and uses again those that the collector has drained. */
struct chunk {
    struct chunk *next;
    uint32_t size;
    struct slot slots[SLOTS_PER_CHUNK];
};

/* A queue of chunks that one thread fills and the collector thread drains. */
struct log {
    struct pcntr_wait_log calls;
    struct chunk *first; /* the chunks from here up to `draining` can be used again */
    struct chunk *newest;
    uint32_t chunks_filled;
    uint32_t granted; /* records that the thread may add before it checks the cap again */

    struct chunk *draining;
    uint32_t drained; /* slots of that chunk */
    uint32_t thread;
    struct log *next;
};

static struct log *logs;
static uint64_t records_granted;
static uint64_t stopped_ns; /* for all threads at once, so that no record before this time is missing */

static struct chunk *take_chunk(struct log *log)
{
    struct chunk *chunk = log->first;
    if (chunk && chunk != PCNTR_LOAD(log->draining))
        log->first = chunk->next;
    else
        chunk = pcntr_allocate(sizeof *chunk);
    if (!chunk) {
        pcntr_warn_out_of_memory();
        return NULL;
    }
    chunk->next = NULL;
    chunk->size = 0;
    return chunk;
}

static bool stop_recording(void)
{
    PCNTR_STORE(stopped_ns, pcntr_now());
    pcntr_metadata_changed();
    return false;
}

bool pcntr_waits_have_stopped(void)
{
    return PCNTR_LOAD(stopped_ns);
}

/* A thread reserves records in batches, which shrink near the cap so that few stay unused in other threads. */
static bool reserve_records(struct log *log)
{
    uint64_t cap = pcntr_settings()->max_waits;
    uint64_t wanted = pcntr_min(pcntr_ahead(cap, PCNTR_LOAD(records_granted)) / 64 + 1, LARGEST_GRANT);
    uint64_t before = __atomic_fetch_add(&records_granted, wanted, __ATOMIC_RELAXED);
    log->granted = (uint32_t)pcntr_min(wanted, pcntr_ahead(cap, before));
    if (log->granted)
        return true;
    pcntr_warn("max-waits",
               "reached the cap of %" PRIu64 " wait-state records, so later waits are missing; raise PCNTR_MAX_WAITS",
               cap);
    return stop_recording();
}

static bool has_room(const struct log *log)
{
    return log->granted && log->newest->size + 2 <= SLOTS_PER_CHUNK;
}

static __attribute__((noinline)) bool make_room(struct log *log)
{
    if (!log->granted && !reserve_records(log))
        return false;
    if (has_room(log))
        return true;
    struct chunk *chunk = take_chunk(log);
    if (!chunk)
        return stop_recording();
    PCNTR_STORE(log->newest->next, chunk);
    log->newest = chunk;
    /* Otherwise a burst would keep taking fresh memory, whose page faults cost as much as the records. */
    if (++log->chunks_filled % CHUNKS_PER_DRAIN == 0)
        pcntr_ask_for_drain();
    return true;
}

void pcntr_waits_note_span(struct pcntr_thread *thread, const struct pcntr_wait_record *record, struct pcntr_span span,
                           const struct pcntr_span *longest)
{
    struct log *log = (struct log *)thread->waits;
    if (PCNTR_LOAD(stopped_ns) || !(has_room(log) || make_room(log)))
        return;
    struct chunk *chunk = log->newest;
    uint32_t size = chunk->size;
    chunk->slots[size++] = (struct slot){.from_ns = span.from_ns,
                                         .until_ns = span.until_ns,
                                         .key = record->key & PCNTR_KEY_MASK,
                                         .sequence = record->sequence,
                                         .site = span.site,
                                         .peer = record->peer,
                                         .detail = record->detail,
                                         .event = (uint8_t)record->event,
                                         .has_longest = longest != NULL};
    if (longest)
        chunk->slots[size++] =
            (struct slot){.from_ns = longest->from_ns, .until_ns = longest->until_ns, .site = longest->site};
    log->granted--;
    PCNTR_STORE(chunk->size, size);
}

static void add_row(struct pcntr_rows *rows, const struct slot *slot, uint32_t thread)
{
    const struct slot *longest = slot + slot->has_longest;
    PCNTR_ADD_ROW(rows, waits, slot->from_ns, (uint64_t)pcntr_process.pe, thread, slot->event,
                  pcntr_if_known(slot->site, slot->site),
                  pcntr_if_known(slot->until_ns, slot->until_ns - slot->from_ns), pcntr_if_known(slot->key, slot->key),
                  pcntr_if_known(slot->sequence, slot->sequence), pcntr_if_known(slot->peer >= 0, (uint64_t)slot->peer),
                  pcntr_if_known(slot->detail >= 0, (uint64_t)slot->detail),
                  pcntr_if_known(slot->has_longest, longest->from_ns),
                  pcntr_if_known(slot->has_longest, longest->until_ns - longest->from_ns),
                  pcntr_if_known(slot->has_longest, longest->site));
}

/* Returns whether the log has another. */
static bool drain_chunk(struct pcntr_rows *rows, struct log *log)
{
    struct chunk *chunk = log->draining;
    /* In this order the size is final if there is a next chunk. */
    struct chunk *next = PCNTR_LOAD(chunk->next);
    uint32_t size = PCNTR_LOAD(chunk->size);
    for (uint32_t at = log->drained; at < size; at += 1 + chunk->slots[at].has_longest)
        add_row(rows, &chunk->slots[at], log->thread);
    log->drained = next ? 0 : size;
    if (next)
        PCNTR_STORE(log->draining, next);
    return next;
}

/* A chunk at a time, so that the rows are still in the cache when they are formatted. */
static bool drain(struct pcntr_rows *rows)
{
    static struct log *log;
    if (!log)
        log = PCNTR_LOAD(logs);
    if (log && !drain_chunk(rows, log))
        log = log->next;
    return log;
}

static void add_metadata(struct pcntr_document *metadata)
{
    uint64_t stopped = PCNTR_LOAD(stopped_ns);
    pcntr_doc_object(metadata, "waits");
    pcntr_doc_optional(metadata, "stopped_ns", stopped, stopped);
    pcntr_doc_end(metadata);
}

static void start_log(struct pcntr_thread *thread)
{
    struct log *log = pcntr_allocate(sizeof *log);
    struct chunk *chunk = log ? take_chunk(log) : NULL;
    if (!chunk) {
        pcntr_free(log);
        pcntr_warn_out_of_memory();
        stop_recording();
        return;
    }
    *log = (struct log){.first = chunk, .newest = chunk, .draining = chunk, .thread = thread->id, .next = logs};
    PCNTR_STORE(logs, log);
    thread->waits = &log->calls;
    thread->untimed_flushes = 0;
}

void pcntr_waits_start(void)
{
    static struct pcntr_extension extension = {
        .thread_started = start_log, .add_metadata = add_metadata, .table = &waits_table, .drain = drain};
    if (pcntr_settings()->waits)
        pcntr_extend(&extension);
}
