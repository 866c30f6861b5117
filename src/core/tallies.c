#include "core/tallies.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/extension.h"
#include "core/log.h"
#include "core/phase.h"

enum { MOST_COMMUNICATORS = 512, MOST_NAMED_TALLIES = 65536 };

/* The pause after a look at the tallies grows with its cost, so that many peers crowd out neither the program nor the
 * one-sided samples. */
#define SHORTEST_PAUSE_NS PCNTR_MILLISECOND
#define LONGEST_PAUSE_NS (500 * PCNTR_MILLISECOND)
#define PAUSE_PER_TALLY_NS (10 * PCNTR_MICROSECOND)
#define PAUSE_PER_ROW_NS PCNTR_MILLISECOND

static struct pcntr_tally *tallies;
static uint64_t tally_count;
static struct pcntr_communicator_record communicators[MOST_COMMUNICATORS];
static uint32_t communicator_count;

/* Returns whether the tally has moved. */
static bool add_row(struct pcntr_text *rows, struct pcntr_tally *tally, uint64_t now)
{
    struct pcntr_message_counts counts[PCNTR_SIDES];
    for (int side = 0; side < PCNTR_SIDES; side++) {
        /* In this order nothing is seen completed before it is issued. */
        counts[side].bytes = PCNTR_LOAD(tally->counts[side].bytes);
        counts[side].completed = PCNTR_LOAD(tally->counts[side].completed);
        counts[side].issued = PCNTR_LOAD(tally->counts[side].issued);
    }
    if (memcmp(counts, tally->written, sizeof counts) == 0)
        return false;
    pcntr_text_number(rows, "", now);
    pcntr_text_number(rows, ",", (uint64_t)pcntr_process.pe);
    pcntr_text_number(rows, ",comm:", tally->communicator);
    pcntr_text_optional(rows, ",", tally->pe >= 0, (uint64_t)tally->pe, "");
    for (int side = 0; side < PCNTR_SIDES; side++) {
        pcntr_text_number(rows, ",", counts[side].issued - tally->written[side].issued);
        pcntr_text_number(rows, ",", counts[side].completed - tally->written[side].completed);
        pcntr_text_number(rows, ",", counts[side].bytes - tally->written[side].bytes);
    }
    pcntr_text_add(rows, "\n");
    memcpy(tally->written, counts, sizeof counts);
    return true;
}

static bool sample(struct pcntr_text *rows, uint64_t now, bool last)
{
    static uint64_t due_ns;
    static uint64_t phase_since_ns;
    if (now < due_ns && !last && phase_since_ns == pcntr_phase_since_ns)
        return false;
    uint64_t added = 0;
    PCNTR_EACH (tally, tallies)
        added += add_row(rows, tally, now);
    uint64_t pause_ns = tally_count * PAUSE_PER_TALLY_NS + added * PAUSE_PER_ROW_NS;
    due_ns = now + pcntr_min(pcntr_max(pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
    phase_since_ns = pcntr_phase_since_ns;
    return added > 0;
}

static void describe(struct pcntr_text *json)
{
    pcntr_text_add(json, ",\n\"communicators\":[");
    for (uint32_t at = 0; at < communicator_count; at++) {
        const struct pcntr_communicator_record *record = &communicators[at];
        char key[sizeof "0123456789abcdef"];
        snprintf(key, sizeof key, "%016" PRIx64, record->key);
        pcntr_text_comma(json);
        pcntr_text_number(json, "{\"name\":\"comm:", at + 1);
        pcntr_text_json(json, "\",\"kind\":", record->kind);
        pcntr_text_json(json, ",\"key\":", record->key ? key : NULL);
        pcntr_text_number(json, ",\"size\":", (uint64_t)record->size);
        pcntr_text_optional(json, ",\"site\":", record->site, record->site, "null");
        pcntr_text_add(json, "}");
    }
    pcntr_text_add(json, "]");
}

uint32_t pcntr_name_communicator(struct pcntr_communicator_record record)
{
    static struct pcntr_extension extension = {
        .describe = describe,
        .suffix = "messages.csv",
        .header = "time_ns,pe,communicator,peer,issued_send,completed_send,bytes_sent,"
                  "issued_receive,completed_receive,bytes_received\n",
        .sample = sample,
    };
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
        struct pcntr_tally *shared = pcntr_map_get(&thread->tallies, pcntr_tally_key(0, pe));
        if (shared)
            return shared;
    }
    struct pcntr_tally *tally = malloc(sizeof *tally);
    if (!tally || !pcntr_map_put(&thread->tallies, pcntr_tally_key(communicator, pe), tally)) {
        free(tally);
        pcntr_warn_out_of_memory();
        return NULL;
    }
    pcntr_lock();
    *tally = (struct pcntr_tally){.next = tallies, .communicator = communicator, .pe = pe};
    tallies = tally;
    pcntr_add(&tally_count, 1);
    pcntr_unlock();
    return tally;
}
