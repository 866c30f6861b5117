#include "core/wait_log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/digits.h"
#include "core/extension.h"
#include "core/log.h"
#include "core/settings.h"

enum { SLOTS_PER_CHUNK = 1024, CHUNKS_PER_DRAIN = 16, LARGEST_GRANT = 256, NAME_ROOM = 24 };
enum { LONGEST_ROW = 12 * (1 + PCNTR_NUMBER_ROOM) + NAME_ROOM };

/* Keys are cut to the 15 digits that a spreadsheet keeps. */
#define KEY_MASK ((UINT64_C(1) << 48) - 1)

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
struct pcntr_wait_chunk {
    struct pcntr_wait_chunk *next;
    uint32_t size;
    struct slot slots[SLOTS_PER_CHUNK];
};

static uint64_t records_granted;
static uint64_t stopped_ns; /* for all threads at once, so that the records are all of those up to an instant */

static struct pcntr_wait_chunk *take_chunk(struct pcntr_wait_log *log)
{
    struct pcntr_wait_chunk *chunk = log->first;
    if (chunk && chunk != PCNTR_LOAD(log->draining))
        log->first = chunk->next;
    else
        chunk = malloc(sizeof *chunk);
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

/* Grants shrink towards the cap, so that few are left unused in other threads. */
static bool ask_cap(struct pcntr_wait_log *log)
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

static bool has_room(const struct pcntr_wait_log *log)
{
    return log->granted && log->newest->size + 2 <= SLOTS_PER_CHUNK;
}

static __attribute__((noinline)) bool make_room(struct pcntr_wait_log *log)
{
    if (!log->granted && !ask_cap(log))
        return false;
    if (has_room(log))
        return true;
    struct pcntr_wait_chunk *chunk = take_chunk(log);
    if (!chunk)
        return stop_recording();
    PCNTR_STORE(log->newest->next, chunk);
    log->newest = chunk;
    /* Or a burst would take fresh memory until the next write, and the page faults cost as much as the records. */
    if (++log->chunks_filled % CHUNKS_PER_DRAIN == 0)
        pcntr_ask_for_drain();
    return true;
}

void pcntr_waits_note_span(struct pcntr_thread *thread, const struct pcntr_wait_record *record, struct pcntr_span span,
                           const struct pcntr_span *longest)
{
    struct pcntr_wait_log *log = thread->waits;
    if (PCNTR_LOAD(stopped_ns) || !(has_room(log) || make_room(log)))
        return;
    struct pcntr_wait_chunk *chunk = log->newest;
    uint32_t size = chunk->size;
    chunk->slots[size++] = (struct slot){.from_ns = span.from_ns,
                                         .until_ns = span.until_ns,
                                         .key = record->key & KEY_MASK,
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

/* Each of these returns the row's new end. */
PCNTR_INLINE char *put_cell(char *at, bool known, uint64_t number)
{
    *at++ = ',';
    return known ? pcntr_put_number(at, number) : at;
}

static char *put_event(char *at, uint8_t event)
{
    static const struct {
        char text[NAME_ROOM];
        size_t size;
    } names[] = {
#define PCNTR_ROW(ID, name) {"," #name, sizeof #name},
        PCNTR_WAIT_EVENTS(PCNTR_ROW)
#undef PCNTR_ROW
    };
    memcpy(at, names[event].text, NAME_ROOM);
    return at + names[event].size;
}

static void format_row(struct pcntr_text *rows, const struct slot *slot, uint32_t thread)
{
    const struct slot *longest = slot + slot->has_longest;
    char *row = pcntr_text_room(rows, LONGEST_ROW);
    if (!row)
        return;
    char *at = pcntr_put_number(row, slot->from_ns);
    at = put_cell(at, true, (uint64_t)pcntr_process.pe);
    at = put_cell(at, true, thread);
    at = put_event(at, slot->event);
    at = put_cell(at, slot->site, slot->site);
    at = put_cell(at, slot->until_ns, slot->until_ns - slot->from_ns);
    at = put_cell(at, slot->key, slot->key);
    at = put_cell(at, slot->sequence, slot->sequence);
    at = put_cell(at, slot->peer >= 0, (uint64_t)slot->peer);
    at = put_cell(at, slot->detail >= 0, (uint64_t)slot->detail);
    at = put_cell(at, slot->has_longest, longest->from_ns);
    at = put_cell(at, slot->has_longest, longest->until_ns - longest->from_ns);
    at = put_cell(at, slot->has_longest, longest->site);
    *at++ = '\n';
    rows->size += (size_t)(at - row);
}

static void drain_log(struct pcntr_text *rows, struct pcntr_wait_log *log, uint32_t thread)
{
    for (;;) {
        struct pcntr_wait_chunk *chunk = log->draining;
        /* In this order the size is final if there is a next chunk. */
        struct pcntr_wait_chunk *next = PCNTR_LOAD(chunk->next);
        uint32_t size = PCNTR_LOAD(chunk->size);
        for (uint32_t at = log->drained; at < size; at += 1 + chunk->slots[at].has_longest)
            format_row(rows, &chunk->slots[at], thread);
        log->drained = next ? 0 : size;
        if (!next)
            return;
        PCNTR_STORE(log->draining, next);
    }
}

static void drain(struct pcntr_text *rows)
{
    PCNTR_EACH (thread, pcntr_threads)
        if (thread->waits)
            drain_log(rows, thread->waits, thread->id);
}

static void describe(struct pcntr_text *json)
{
    uint64_t stopped = PCNTR_LOAD(stopped_ns);
    pcntr_text_optional(json, ",\n\"waits\":{\"stopped_ns\":", stopped, stopped, "null");
    pcntr_text_add(json, "}");
}

struct pcntr_wait_log *pcntr_waits_attach(void)
{
    static struct pcntr_extension extension = {
        .describe = describe,
        .suffix = "waits.csv",
        .header = "time_ns,pe,thread,event,site,ns,key,sequence,peer,detail,longest_time_ns,longest_ns,longest_site\n",
        .drain = drain,
    };
    if (!pcntr_settings()->waits)
        return NULL;
    pcntr_extend(&extension);
    struct pcntr_wait_log *log = calloc(1, sizeof *log);
    struct pcntr_wait_chunk *chunk = log ? take_chunk(log) : NULL;
    if (!chunk) {
        free(log);
        pcntr_warn_out_of_memory();
        stop_recording();
        return NULL;
    }
    log->first = log->draining = log->newest = chunk;
    return log;
}
