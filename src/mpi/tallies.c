#include "mpi/tallies.h"

#include <limits.h>
#include <stdio.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "core/extension.h"
#include "core/phase.h"

enum { MOST_COMMUNICATORS = 512, MOST_NAMED_TALLIES = 65536, LOOKS_BEFORE_SLEEP = 16, MOST_PROVISIONAL_ROWS = 256 };
enum { MOST_IN_A_STANDSTILL = 256 };

/* The pause after a look at the tallies grows with its cost, so that many peers crowd out neither the program nor the
 * one-sided samples. */
#define SHORTEST_PAUSE_NS PCNTR_MILLISECOND
#define LONGEST_PAUSE_NS (500 * PCNTR_MILLISECOND)
#define PAUSE_PER_TALLY_NS (10 * PCNTR_MICROSECOND)
#define PAUSE_PER_ROW_NS PCNTR_MILLISECOND

static const char *const prefix[] = {"comm:"};
PCNTR_DECLARE_TABLE(messages, {.name = "time_ns"}, {.name = "pe"}, {"communicator", PCNTR_NAME, PCNTR_KEY, prefix},
                    {"peer", .role = PCNTR_KEY}, {"issued_send", .role = PCNTR_SUM},
                    {"completed_send", .role = PCNTR_SUM}, {"bytes_sent", .role = PCNTR_SUM},
                    {"issued_receive", .role = PCNTR_SUM}, {"completed_receive", .role = PCNTR_SUM},
                    {"bytes_received", .role = PCNTR_SUM});

static struct pcntr_tally *woken;  /* since the last look */
static struct pcntr_tally *listed; /* those that a look reads; lock held */
static struct pcntr_tally *ready;  /* those that may be; lock held */
static struct pcntr_tally *made;
static uint64_t provisional_ns;
static uint64_t tally_count;
static struct pcntr_communicator_record communicators[MOST_COMMUNICATORS];
static uint32_t communicator_count;

struct pcntr_steps pcntr_no_steps;
struct pcntr_tally pcntr_awake_tally = {.awake = true};
struct pcntr_tally pcntr_no_tally = {PCNTR_NEW_TALLY, .rank = INT_MIN};

static void end_readiness(struct pcntr_tally *tally)
{
    for (int side = 0; side < PCNTR_SIDES; side++)
        PCNTR_STORE(tally->ready_until[side], 0);
}

void pcntr_tally_make_ready(struct pcntr_tally *tally, enum pcntr_side side, uint64_t messages)
{
    pcntr_lock();
    pcntr_tally_moved(tally);
    PCNTR_STORE(tally->ready_until[side], tally->counts[side].issued + pcntr_min(messages, INT64_MAX));
    if (!tally->is_listed_as_ready) {
        tally->is_listed_as_ready = true;
        tally->next_ready = ready;
        ready = tally;
    }
    pcntr_unlock();
}

void pcntr_tallies_end_readiness(void)
{
    pcntr_lock();
    for (; ready; ready = ready->next_ready) {
        end_readiness(ready);
        ready->is_listed_as_ready = false;
    }
    pcntr_unlock();
}

void pcntr_tally_wake(struct pcntr_tally *tally)
{
    PCNTR_STORE(tally->awake, true);
    tally->next_woken = PCNTR_LOAD(woken);
    while (!__atomic_compare_exchange_n(&woken, &tally->next_woken, tally, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
}

static void list_woken(void)
{
    struct pcntr_tally *tally = PCNTR_LOAD(woken) ? __atomic_exchange_n(&woken, NULL, __ATOMIC_ACQUIRE) : NULL;
    for (; tally; tally = tally->next_woken) {
        if (!tally->is_listed) {
            tally->next = listed;
            listed = tally;
        }
        tally->is_listed = true;
        tally->idle_looks = 0;
    }
}

/* After a look that found nothing new. A sleeping tally stays listed for a while, because its thread may have counted
 * just as it fell asleep, in a store that this processor cannot see yet. */
static bool stays_listed(struct pcntr_tally *tally, uint64_t now)
{
    if (++tally->idle_looks == LOOKS_BEFORE_SLEEP) {
        PCNTR_STORE(tally->awake, false);
        end_readiness(tally);
        tally->asleep_since_ns = now;
    }
    return tally->idle_looks <= LOOKS_BEFORE_SLEEP || now < tally->asleep_since_ns + SHORTEST_PAUSE_NS;
}

static void add_counts(struct pcntr_message_counts *sum, struct pcntr_message_counts counts)
{
    sum->issued += counts.issued;
    sum->completed += counts.completed;
    sum->bytes += counts.bytes;
}

/* What the tally has counted since its last row. Returns how much that is, in no unit. */
static uint64_t read_gain(struct pcntr_message_counts gain[PCNTR_SIDES], const struct pcntr_tally *tally)
{
    uint64_t moved = 0;
    for (int side = 0; side < PCNTR_SIDES; side++) {
        /* In this order nothing is seen completed before it is issued. */
        uint64_t bytes = PCNTR_LOAD(tally->counts[side].bytes) - tally->written[side].bytes;
        uint64_t completed = PCNTR_LOAD(tally->counts[side].completed) - tally->written[side].completed;
        uint64_t issued = PCNTR_LOAD(tally->counts[side].issued) - tally->written[side].issued;
        gain[side] = (struct pcntr_message_counts){issued, completed, bytes};
        moved += bytes + completed + issued;
    }
    return moved;
}

static void add_cells(struct pcntr_rows *rows, uint64_t now, uint32_t communicator, int pe,
                      const struct pcntr_message_counts gain[PCNTR_SIDES])
{
    PCNTR_ADD_ROW(rows, messages, now, (uint64_t)pcntr_process.pe, pcntr_name_cell(0, communicator),
                  pcntr_if_known(pe >= 0, (uint64_t)pe), gain[PCNTR_SEND].issued, gain[PCNTR_SEND].completed,
                  gain[PCNTR_SEND].bytes, gain[PCNTR_RECEIVE].issued, gain[PCNTR_RECEIVE].completed,
                  gain[PCNTR_RECEIVE].bytes);
}

/* Returns whether the tally has moved. */
static bool add_row(struct pcntr_rows *rows, struct pcntr_tally *tally, uint64_t now)
{
    struct pcntr_message_counts gain[PCNTR_SIDES];
    if (!read_gain(gain, tally))
        return false;
    for (int side = 0; side < PCNTR_SIDES; side++)
        add_counts(&tally->written[side], gain[side]);
    /* A reader knows by this that the row includes the provisional ones. */
    add_cells(rows, pcntr_max(now, provisional_ns + 1), tally->communicator, tally->pe, gain);
    return true;
}

/* They are written again and again, so where there would be many, one row without a peer adds them up. */
static bool add_provisional_rows(struct pcntr_rows *rows, uint64_t now)
{
    static uint64_t moved_before;
    struct pcntr_message_counts sum[PCNTR_SIDES] = {0};
    uint64_t moved = 0;
    uint64_t count = 0;
    provisional_ns = now;
    list_woken();
    PCNTR_EACH (tally, listed) {
        struct pcntr_message_counts gain[PCNTR_SIDES];
        uint64_t own = read_gain(gain, tally);
        if (own && ++count <= MOST_PROVISIONAL_ROWS)
            add_cells(rows, now, tally->communicator, tally->pe, gain);
        for (int side = 0; side < PCNTR_SIDES; side++)
            add_counts(&sum[side], gain[side]);
        moved += own;
    }
    if (count > MOST_PROVISIONAL_ROWS) {
        pcntr_text_clear(&rows->cells);
        add_cells(rows, now, 0, PCNTR_NO_PE, sum);
    }
    bool is_new = moved && moved != moved_before;
    moved_before = moved;
    return is_new;
}

static bool add_rows(struct pcntr_rows *rows, uint64_t now, bool last)
{
    static uint64_t due_ns;
    static uint64_t phase_since_ns;
    if (now < due_ns && !last && phase_since_ns == pcntr_phase_since_ns)
        return false;
    uint64_t pause_ns = 0;
    bool moved = false;
    list_woken();
    for (struct pcntr_tally **link = &listed, *tally; (tally = *link); pause_ns += PAUSE_PER_TALLY_NS) {
        if (add_row(rows, tally, now)) {
            moved = true;
            pause_ns += PAUSE_PER_ROW_NS;
            /* One that is asleep stays so until list_woken finds it. */
            tally->idle_looks = tally->idle_looks < LOOKS_BEFORE_SLEEP ? 0 : tally->idle_looks;
        } else if (!stays_listed(tally, now)) {
            tally->is_listed = false;
            *link = tally->next;
            continue;
        }
        link = &tally->next;
    }
    due_ns = now + pcntr_min(pcntr_max(pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    phase_since_ns = pcntr_phase_since_ns;
    return moved;
}

static void add_metadata(struct pcntr_document *metadata)
{
    pcntr_doc_break(metadata);
    pcntr_doc_list(metadata, "communicators");
    for (uint32_t at = 0; at < communicator_count; at++) {
        const struct pcntr_communicator_record *record = &communicators[at];
        char name[PCNTR_COMMUNICATOR_NAME_SIZE];
        pcntr_doc_object(metadata, NULL);
        pcntr_doc_text(metadata, "name", pcntr_communicator_name(name, at + 1));
        pcntr_doc_text(metadata, "kind", record->kind);
        pcntr_doc_hash(metadata, "key", record->key);
        pcntr_doc_number(metadata, "size", (uint64_t)record->size);
        pcntr_doc_optional(metadata, "site", record->site, record->site);
        pcntr_doc_end(metadata);
    }
    pcntr_doc_end(metadata);
}

static void add_channel(struct pcntr_document *standstill, const struct pcntr_tally *tally)
{
    uint64_t sent = PCNTR_LOAD(tally->counts[PCNTR_SEND].issued);
    uint64_t withdrawn = PCNTR_LOAD(tally->withdrawn);
    pcntr_doc_list(standstill, NULL);
    pcntr_doc_number(standstill, NULL, communicators[tally->communicator - 1].key & PCNTR_KEY_MASK);
    pcntr_doc_optional(standstill, NULL, tally->pe >= 0, (uint64_t)tally->pe);
    pcntr_doc_number(standstill, NULL, sent);
    pcntr_doc_number(standstill, NULL, PCNTR_LOAD(tally->tag_sums[PCNTR_SEND]));
    pcntr_doc_signed(standstill, NULL, (int64_t)(PCNTR_LOAD(tally->counts[PCNTR_RECEIVE].issued) - withdrawn));
    pcntr_doc_number(standstill, NULL, pcntr_ahead(PCNTR_LOAD(tally->counts[PCNTR_RECEIVE].completed), withdrawn));
    pcntr_doc_optional(standstill, NULL, !PCNTR_LOAD(tally->unknown_tags), PCNTR_LOAD(tally->tag_sums[PCNTR_RECEIVE]));
    const struct pcntr_steps *steps = PCNTR_LOAD(tally->steps[PCNTR_SEND]);
    for (uint64_t at = 1, last = PCNTR_LOAD(steps->count); at <= PCNTR_RECENT_SENDS; at++) {
        uint64_t place = (last + at) % PCNTR_RECENT_SENDS;
        if (PCNTR_LOAD(tally->recent_sites[place])) {
            pcntr_doc_number(standstill, NULL, PCNTR_LOAD(tally->recent_tags[place]));
            pcntr_doc_number(standstill, NULL, PCNTR_LOAD(tally->recent_sites[place]));
        }
    }
    pcntr_doc_end(standstill);
}

/* Past the limit, those that were used last. */
static void add_standstill(struct pcntr_document *standstill)
{
    static struct pcntr_text ranking;
    struct ranked {
        uint64_t age;
        const struct pcntr_tally *tally;
    };
    struct pcntr_message_counts sent = {0};
    bool is_whole = true;
    pcntr_text_clear(&ranking);
    for (const struct pcntr_tally *tally = PCNTR_LOAD(made); tally; tally = tally->next_made) {
        struct ranked ranked = {PCNTR_LOAD(tally->awake) ? 0 : ~tally->asleep_since_ns, tally};
        sent.issued += PCNTR_LOAD(tally->counts[PCNTR_SEND].issued);
        sent.bytes += PCNTR_LOAD(tally->counts[PCNTR_SEND].bytes);
        is_whole &= tally->communicator != 0;
        if (tally->communicator)
            pcntr_text_bytes(&ranking, (const char *)&ranked, sizeof ranked);
    }
    pcntr_sort(&ranking, sizeof(struct ranked));
    size_t count = ranking.size / sizeof(struct ranked);
    pcntr_doc_object(standstill, "messages");
    pcntr_doc_number(standstill, "issued_send", sent.issued);
    pcntr_doc_number(standstill, "bytes_sent", sent.bytes);
    pcntr_doc_flag(standstill, "whole", is_whole && !ranking.failed && count <= MOST_IN_A_STANDSTILL);
    pcntr_doc_list(standstill, "channels");
    for (size_t at = 0; at < pcntr_min(count, MOST_IN_A_STANDSTILL); at++)
        add_channel(standstill, ((const struct ranked *)ranking.data)[at].tally);
    pcntr_doc_end(standstill);
    pcntr_doc_end(standstill);
}

const char *pcntr_communicator_name(char name[PCNTR_COMMUNICATOR_NAME_SIZE], uint32_t number)
{
    snprintf(name, PCNTR_COMMUNICATOR_NAME_SIZE, "%s%u", prefix[0], (unsigned)number);
    return name;
}

uint32_t pcntr_name_communicator(struct pcntr_communicator_record record)
{
    static struct pcntr_extension extension = {.add_metadata = add_metadata,
                                               .add_standstill = add_standstill,
                                               .table = &messages_table,
                                               .add_rows = add_rows,
                                               .add_provisional_rows = add_provisional_rows};
    uint32_t number = 0;
    pcntr_lock();
    pcntr_extend(&extension);
    if (communicator_count < MOST_COMMUNICATORS) {
        communicators[communicator_count] = record;
        number = ++communicator_count;
        pcntr_metadata_changed();
    }
    pcntr_unlock();
    return number;
}

struct pcntr_tally *pcntr_tally_make(struct pcntr_thread *thread, uint32_t communicator, int pe)
{
    if (communicator && PCNTR_LOAD(tally_count) >= MOST_NAMED_TALLIES) {
        communicator = 0;
        struct pcntr_tally *shared = pcntr_map_get(&pcntr_mpi_of(thread)->tallies, pcntr_tally_key(0, pe));
        if (shared)
            return shared;
    }
    struct pcntr_tally *tally = pcntr_allocate(sizeof *tally);
    if (!tally || !pcntr_map_put(&pcntr_mpi_of(thread)->tallies, pcntr_tally_key(communicator, pe), tally)) {
        pcntr_free(tally);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    *tally = (struct pcntr_tally){PCNTR_NEW_TALLY, .thread = thread, .communicator = communicator, .pe = pe,
                                  .next_made = PCNTR_LOAD(made)};
    while (!__atomic_compare_exchange_n(&made, &tally->next_made, tally, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
    __atomic_fetch_add(&tally_count, 1, __ATOMIC_RELAXED);
    return tally;
}
