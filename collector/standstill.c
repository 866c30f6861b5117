#include "collector/standstill.h"

#include "base/memory.h"
#include "collector/code/code.h"
#include "collector/profile.h"
#include "collector/sampler.h"
#include "collector/states.h"
#include "collector/tracks.h"
#include "core/meetings.h"
#include "core/phase.h"
#include "core/python.h"

/* A write that begins so long before a heartbeat may yet take it. */
#define NEARLY_DUE (10 * PCNTR_MILLISECOND)

enum { MOST_THREADS = 64, MOST_NEEDS = 256, MOST_COUNTS = 256 };

static const char *const need_names[] = {
    [PCNTR_NEEDS_STEP] = "step",    [PCNTR_NEEDS_POSTED] = "step",        [PCNTR_MAY_NEED_STEP] = "maybe_step",
    [PCNTR_NEEDS_SEND] = "send",    [PCNTR_MAY_NEED_RECEIVE] = "receive", [PCNTR_NEEDS_LOCK] = "lock",
    [PCNTR_MAY_NEED_LOCK] = "lock", [PCNTR_NEEDS_ANYONE] = "send",        [PCNTR_NEEDS_UNKNOWN] = "unknown"};

static struct pcntr_sampler *const sampler = &pcntr_sampler;
static struct pcntr_document description; /* empty unless the PE stands */
static uint64_t described_still_ns;
static bool is_prepared;

static struct pcntr_code_sample *samples; /* allocated at the first standstill */
static int sample_count;

/* The time in the library at a write during the standstill. */
static struct {
    uint64_t still_ns, time_ns, library_ns;
} mark;

/* Many jobs pause often, and each description replaces files. A pause far longer than any before is always described.
 */
static bool may_begin(uint64_t now)
{
    static struct pcntr_replacements past;
    static uint64_t unheard_of_ns;
    uint64_t stood_ns = now - sampler->still_ns;
    bool is_longest = stood_ns >= unheard_of_ns;
    unheard_of_ns = is_longest ? 2 * stood_ns : unheard_of_ns;
    struct pcntr_job job = {(uint64_t)pcntr_process.pes, pcntr_process.start.realtime_ns};
    return pcntr_take_replacement(&past, job, now, true) || is_longest;
}

void pcntr_standstill_prepare(void)
{
    uint64_t now = pcntr_now();
    is_prepared = false;
    if (!sampler->on || now + NEARLY_DUE < pcntr_sampler_heartbeat_time())
        return;
    pcntr_sampler_look(now);
    if (now + NEARLY_DUE < pcntr_sampler_heartbeat_time() ||
        (described_still_ns != sampler->still_ns + 1 && !may_begin(now)))
        return;
    is_prepared = true;
    samples = samples ? samples : pcntr_allocate(PCNTR_MOST_PROBES * sizeof *samples);
    sample_count = samples ? pcntr_code_sample_now(samples) : 0;
}

static void add_needs(const struct pcntr_site *site, const struct pcntr_thread *thread)
{
    static struct pcntr_needs room;
    const struct pcntr_needs *needs = pcntr_needs_at(site, &thread->needs, &room);
    uint32_t count = PCNTR_LOAD(needs->count);
    pcntr_doc_list(&description, "needs");
    for (uint32_t at = 0; at < pcntr_min(count, MOST_NEEDS + 1); at++) {
        struct pcntr_need need = pcntr_need_at(needs, at);
        bool is_message =
            need.kind == PCNTR_NEEDS_SEND || need.kind == PCNTR_MAY_NEED_RECEIVE || need.kind == PCNTR_NEEDS_ANYONE;
        pcntr_doc_list(&description, NULL);
        pcntr_doc_text(&description, NULL, need_names[at < MOST_NEEDS ? need.kind : PCNTR_NEEDS_UNKNOWN]);
        pcntr_doc_optional(&description, NULL, need.peer != PCNTR_NO_PE, (uint64_t)need.peer);
        pcntr_doc_optional(&description, NULL, need.key, need.key & PCNTR_KEY_MASK);
        pcntr_doc_number(&description, NULL, need.step);
        pcntr_doc_optional(&description, NULL, is_message && need.tag >= 0, (uint64_t)need.tag);
        pcntr_doc_end(&description);
    }
    pcntr_doc_end(&description);
}

static void add_call(const struct pcntr_sighting *seen, const struct pcntr_thread *thread, uint64_t now)
{
    /* A loop that polls can be in another of its calls, such as a flush. */
    bool polls = seen->poll && now < pcntr_min(seen->polled_ns, seen->changed_ns) + PCNTR_WRITE_PERIOD;
    const struct pcntr_site *site = polls ? seen->poll : seen->site;
    pcntr_doc_text(&description, "call", site->call->name);
    pcntr_describe_traits(&description, site->call);
    pcntr_doc_number(&description, "site", site->id);
    pcntr_doc_optional(&description, "module", site->module, site->module ? (uint64_t)site->module->index : 0);
    pcntr_doc_optional(&description, "offset", site->module, site->module ? site->address - site->module->bias : 0);
    pcntr_doc_flag(&description, "polls", polls);
    if (!seen->is_inside && !polls)
        return;
    int target = pcntr_target_of(site);
    pcntr_doc_optional(&description, "target", target != PCNTR_NO_PE, (uint64_t)target);
    add_needs(site, thread);
    if (PCNTR_LOAD(thread->flag.site) == site)
        pcntr_describe_flags(&description, &thread->flag);
}

static void add_threads(uint64_t now)
{
    int count = 0;
    pcntr_doc_list(&description, "threads");
    PCNTR_EACH_LIVE_THREAD (thread) {
        const struct pcntr_sighting *seen = pcntr_sighting_of(thread->id);
        if (!seen || (++count > MOST_THREADS && thread->id))
            continue;
        pcntr_doc_object(&description, NULL);
        pcntr_doc_number(&description, "thread", thread->id);
        pcntr_doc_flag(&description, "inside", seen->is_inside);
        pcntr_doc_number(&description, "since_ns", seen->since_ns);
        if (seen->site)
            add_call(seen, thread, now);
        pcntr_doc_end(&description);
    }
    pcntr_doc_end(&description);
}

/* The locks that are held, and the counts of epochs. Returns whether it has them all. */
static bool add_counts(const char *key, enum pcntr_counted counted)
{
    int count = 0;
    pcntr_doc_list(&description, key);
    PCNTR_EACH (steps, pcntr_step_counters) {
        uint64_t taken = PCNTR_LOAD(steps->count);
        bool is_lock = counted == PCNTR_COUNTS_LOCKING;
        if (steps->counted != counted || (is_lock && taken % 2 == 0) || ++count > MOST_COUNTS)
            continue;
        pcntr_doc_list(&description, NULL);
        pcntr_doc_number(&description, NULL, steps->key & PCNTR_KEY_MASK);
        pcntr_doc_number(&description, NULL, is_lock ? PCNTR_LOAD(steps->site) : taken);
        pcntr_doc_end(&description);
    }
    pcntr_doc_end(&description);
    return count <= MOST_COUNTS;
}

static void describe(uint64_t now)
{
    pcntr_text_clear(&description.values);
    pcntr_doc_number(&description, "time_ns", now);
    pcntr_doc_number(&description, "since_ns", sampler->still_ns);
    pcntr_doc_number(&description, "moved_ns", sampler->moved_ns);
    pcntr_doc_number(&description, "phase", pcntr_current_phase);
    bool is_timed = mark.still_ns == sampler->still_ns && now > mark.time_ns && !sampler->paused;
    pcntr_doc_optional(&description, "library_percent", is_timed,
                       is_timed ? 100 * (pcntr_library_ns() - mark.library_ns) / (now - mark.time_ns) : 0);
    pcntr_doc_object(&description, "totals");
    for (int counter = 0; counter < PCNTR_COUNTERS; counter++)
        if (pcntr_call_totals.counters[counter])
            pcntr_doc_number(&description, pcntr_counter_names[counter], pcntr_call_totals.counters[counter]);
    pcntr_doc_end(&description);
    add_threads(now);
    bool is_whole = pcntr_describe_meetings(&description);
    is_whole &= add_counts("locks", PCNTR_COUNTS_LOCKING);
    is_whole &= add_counts("epochs", PCNTR_COUNTS_EPOCHS);
    pcntr_doc_flag(&description, "whole", is_whole);
    PCNTR_EACH_EXTENSION (extension)
        if (extension->add_standstill)
            extension->add_standstill(&description);
}

enum pcntr_standstill_change pcntr_standstill_update(uint64_t now, bool has_finished)
{
    /* One more, so that 0 is none. */
    uint64_t still_ns = sampler->still_ns + 1;
    bool goes_on = described_still_ns == still_ns && !has_finished;
    enum pcntr_standstill_change change = PCNTR_STANDS_AS_BEFORE;
    bool ends_early = !sampler->on && !has_finished && !goes_on;
    if (ends_early) {
        pcntr_states_sample(now, 0);
        sample_count = 0;
    }
    if (ends_early || (is_prepared && sampler->has_heartbeat && !has_finished)) {
        describe(now);
        described_still_ns = still_ns;
        change = goes_on ? PCNTR_STANDS_OTHERWISE : PCNTR_BEGINS_TO_STAND;
    } else if (described_still_ns && !goes_on) {
        pcntr_text_clear(&description.values);
        described_still_ns = 0;
        change = PCNTR_STANDS_OTHERWISE;
    }
    if (mark.still_ns != sampler->still_ns) {
        mark.still_ns = sampler->still_ns;
        mark.time_ns = now;
        mark.library_ns = pcntr_library_ns();
    }
    if (change != PCNTR_STANDS_AS_BEFORE)
        pcntr_metadata_changed();
    return change;
}

static void add_frame(struct pcntr_document *metadata, struct pcntr_place place)
{
    pcntr_doc_list(metadata, NULL);
    pcntr_describe_place(metadata, place);
    PCNTR_EACH (function, pcntr_python_functions) {
        if (place.module)
            break;
        if (function->index == (uint64_t)place.address >> PCNTR_PYTHON_LINE_BITS) {
            pcntr_doc_text(metadata, NULL, function->file);
            pcntr_doc_text(metadata, NULL, function->name);
        }
    }
    pcntr_doc_end(metadata);
}

static void add_sample(struct pcntr_document *metadata, const struct pcntr_code_sample *sample)
{
    pcntr_doc_object(metadata, NULL);
    pcntr_doc_optional(metadata, "thread", sample->thread, sample->thread ? sample->thread->id : 0);
    pcntr_doc_text(metadata, "doing", sample->doing);
    pcntr_doc_list(metadata, "frames");
    for (int at = 0; at < sample->path.depth; at++)
        add_frame(metadata, sample->path.places[at]);
    pcntr_doc_end(metadata);
    pcntr_doc_end(metadata);
}

void pcntr_describe_standstill(struct pcntr_document *metadata)
{
    pcntr_doc_break(metadata);
    if (!description.values.size || description.values.failed) {
        pcntr_doc_optional(metadata, "standstill", false, 0);
        return;
    }
    pcntr_doc_object(metadata, "standstill");
    pcntr_text_bytes(&metadata->values, description.values.data, description.values.size);
    pcntr_doc_list(metadata, "stacks");
    for (int at = 0; at < sample_count; at++)
        if (samples[at].doing)
            add_sample(metadata, &samples[at]);
    pcntr_doc_end(metadata);
    pcntr_doc_end(metadata);
}
