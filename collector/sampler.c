#include "collector/sampler.h"

#include <string.h>

#include "collector/outbox.h"
#include "core/log.h"
#include "core/phase.h"
#include "core/settings.h"
#include "core/thread.h"
#include "core/values.h"

/* Only a stalled writer lets the program's own threads fill the buffer this far beyond its size. */
enum { SPARE_ROWS = 8192 };

struct pcntr_sampler pcntr_sampler;

static struct pcntr_sampler *const sampler = &pcntr_sampler;
static uint64_t last_tick_ns;
static uint64_t last_allowed_ns;
static bool budget_held_back;
static uint64_t heartbeat_after_ns = PCNTR_SECOND;
static uint32_t written_phase;
static bool written_paused;

const char *pcntr_stream_header(int stream)
{
    static const char *const headers[PCNTR_OWN_STREAMS] = {
        [PCNTR_SAMPLES] = "time_ns,pe,context,layer"
#define PCNTR_COUNTER(ID, column) "," #column
#include "core/counters.def"
#undef PCNTR_COUNTER
                          ",peak_pending_write,peak_pending_read,ops_q0,ops_q1,ops_q2,ops_q3"
                          ",bytes_q0,bytes_q1,bytes_q2,bytes_q3,pending_ns,overlap_ns,library_ns\n",
        [PCNTR_PHASES] = "time_ns,pe,phase,sampling\n",
        [PCNTR_CALLS] = "time_ns,pe,thread,call,site,since_ns,moved_ns\n",
    };
    return headers[stream];
}

static void begin_row(struct pcntr_text *rows, uint64_t now)
{
    pcntr_text_number(rows, "", now);
    pcntr_text_number(rows, ",", (uint64_t)pcntr_process.pe);
}

static void add_cell(struct pcntr_text *rows, bool known, uint64_t value)
{
    pcntr_text_optional(rows, ",", known, value, "");
}

static void format_sample(struct pcntr_text *rows, const struct pcntr_series *series, uint64_t now)
{
    const struct pcntr_sample *sample = &series->latest;
    const uint64_t writes = PCNTR_KNOWN_ISSUED_WRITE | PCNTR_KNOWN_COMPLETED_WRITE;
    const uint64_t reads = PCNTR_KNOWN_ISSUED_READ | PCNTR_KNOWN_COMPLETED_READ;
    bool knows_writes = (sample->known & writes) == writes;
    bool knows_reads = (sample->known & reads) == reads;
    char name[PCNTR_NAME_SIZE];

    begin_row(rows, now);
    pcntr_text_add(rows, ",");
    pcntr_text_add(rows, pcntr_name_text(series->name, name));
    pcntr_text_add(rows, ",");
    pcntr_text_add(rows, pcntr_layer_names[series->layer]);
    for (int counter = 0; counter < PCNTR_COUNTERS; counter++)
        add_cell(rows, sample->known >> counter & 1, sample->counters[counter]);
    add_cell(rows, knows_writes, sample->peak[PCNTR_WRITE]);
    add_cell(rows, knows_reads, sample->peak[PCNTR_READ]);
    for (int quarter = 0; quarter < PCNTR_QUARTERS; quarter++)
        add_cell(rows, series->layer == PCNTR_LAYER_CALL, sample->quarters[quarter].operations);
    for (int quarter = 0; quarter < PCNTR_QUARTERS; quarter++)
        add_cell(rows, series->layer == PCNTR_LAYER_CALL, sample->quarters[quarter].bytes);
    add_cell(rows, knows_writes || knows_reads, series->pending_ns);
    add_cell(rows, knows_writes || knows_reads, series->overlap_ns);
    add_cell(rows, true, sampler->library_ns);
    pcntr_text_add(rows, "\n");
}

static void note_movement(uint64_t now)
{
    sampler->moved_ns = now;
    heartbeat_after_ns = PCNTR_SECOND;
}

static void refresh(struct pcntr_series *series, uint64_t now)
{
    struct pcntr_sample sample;
    pcntr_series_read(series, &sample, true);
    bool moved = memcmp(sample.counters, series->latest.counters, sizeof sample.counters) != 0;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
        sample.peak[direction] = pcntr_max(sample.peak[direction], series->latest.peak[direction]);
    series->latest = sample;
    if (moved) {
        series->unwritten = true;
        note_movement(now);
        pcntr_outbox_add(series, now);
    }
}

static void refresh_all(uint64_t now)
{
    PCNTR_EACH (series, pcntr_sampled_series)
        refresh(series, now);
}

static void count_row(void)
{
    sampler->buffered_rows++;
    sampler->total_rows++;
}

static void keep_row(struct pcntr_series *series, uint64_t now)
{
    format_sample(&sampler->rows[PCNTR_SAMPLES], series, now);
    count_row();
    series->unwritten = false;
    memset(series->latest.peak, 0, sizeof series->latest.peak);
}

/* For the rows that were kept since the last charge. */
static void charge_rows(enum pcntr_account account)
{
    uint64_t bytes = 0;
    for (int stream = 0; stream < PCNTR_STREAMS; stream++)
        bytes += sampler->rows[stream].size;
    sampler->budget.spent[account] += bytes - sampler->charged_bytes;
    sampler->charged_bytes = bytes;
}

static void keep_phase_row(uint64_t now)
{
    if (!sampler->keeps_time_series || (written_phase == pcntr_current_phase && written_paused == sampler->paused))
        return;
    struct pcntr_text *rows = &sampler->rows[PCNTR_PHASES];
    written_phase = pcntr_current_phase;
    written_paused = sampler->paused;
    begin_row(rows, now);
    add_cell(rows, true, written_phase);
    add_cell(rows, true, !written_paused);
    pcntr_text_add(rows, "\n");
    sampler->buffered_rows++;
}

/* Keeps the rows of what has changed, or with `last` of everything. */
static void keep_sample(uint64_t now, enum pcntr_account account, bool last)
{
    PCNTR_EACH (series, pcntr_sampled_series)
        if (series->unwritten || (last && series->latest.known))
            keep_row(series, now);
    int stream = PCNTR_OWN_STREAMS;
    PCNTR_EACH (extension, pcntr_extensions) {
        if (extension->sample && extension->sample(&sampler->rows[stream], now, last)) {
            note_movement(now);
            sampler->buffered_rows++;
        }
        stream++;
    }
    keep_phase_row(now);
    charge_rows(account);
}

static void keep_last_row(struct pcntr_series *series)
{
    uint64_t now = pcntr_now();
    refresh(series, now);
    if (series->unwritten || (series->latest.known && !sampler->ended_ns))
        keep_row(series, now);
    charge_rows(PCNTR_FOR_SAMPLES);
}

static bool may_sample(uint64_t now)
{
    return pcntr_settings()->interval_ns || pcntr_budget_allows(&sampler->budget, PCNTR_FOR_SAMPLES, now);
}

void pcntr_sampler_start(uint64_t now)
{
    const char *pes = pcntr_settings()->pes;
    sampler->on = true;
    sampler->keeps_time_series = !pes || pcntr_list_has(pes, (uint64_t)pcntr_process.pe);
    sampler->budget.limit = pcntr_settings()->max_output;
    last_tick_ns = last_allowed_ns = now;
    note_movement(now);
    pcntr_on_series_end = keep_last_row;
    pcntr_sampler_mark_boundary(now);
}

void pcntr_sampler_wind_down(uint64_t now)
{
    refresh_all(now);
    keep_sample(now, PCNTR_FOR_SAMPLES, !sampler->ended_ns);
    if (!sampler->ended_ns)
        sampler->ended_ns = now;
}

void pcntr_sampler_stop(uint64_t now)
{
    pcntr_sampler_wind_down(now);
    pcntr_on_series_end = NULL;
    sampler->on = false;
}

/* Returns whether any thread is in the library. */
static bool watch_threads(uint64_t now, uint64_t elapsed)
{
    bool in_library = false;
    PCNTR_EACH (thread, pcntr_threads) {
        struct pcntr_site *site = PCNTR_LOAD(thread->current);
        uint64_t calls = site ? pcntr_site_calls(site) : 0;
        if (site != thread->seen_site || calls != thread->seen_calls)
            thread->seen_since_ns = now;
        thread->seen_site = site;
        thread->seen_calls = calls;
        if (site && elapsed)
            pcntr_add(&site->ns, elapsed);
        in_library = in_library || site;
    }
    return in_library;
}

static void charge_time(uint64_t elapsed, bool in_library)
{
    if (in_library) {
        sampler->library_ns += elapsed;
        pcntr_phases[pcntr_current_phase].library_ns += elapsed;
    }
    PCNTR_EACH (series, pcntr_sampled_series) {
        const struct pcntr_sample *sample = &series->latest;
        if (!pcntr_sample_pending(sample, PCNTR_WRITE) && !pcntr_sample_pending(sample, PCNTR_READ))
            continue;
        series->pending_ns += elapsed;
        /* The threads were read an instant apart from the counters; a blocked operation proves one was inside. */
        if (!in_library && !sample->blocked)
            series->overlap_ns += elapsed;
    }
}

void pcntr_sampler_tick(uint64_t now)
{
    uint64_t elapsed = now - last_tick_ns;
    last_tick_ns = now;
    if (sampler->paused || sampler->ended_ns)
        return;
    sampler->wakeups++;
    pcntr_gaps_add(&sampler->gaps, elapsed);
    bool in_library = watch_threads(now, elapsed);
    refresh_all(now);
    charge_time(elapsed, in_library);
    if (!sampler->keeps_time_series)
        return;
    if (!may_sample(now)) {
        budget_held_back = true;
        return;
    }
    keep_sample(now, PCNTR_FOR_SAMPLES, false);
    sampler->forced_gap_ns = budget_held_back ? now - last_allowed_ns : 0;
    last_allowed_ns = now;
    budget_held_back = false;
}

void pcntr_sampler_mark_boundary(uint64_t now)
{
    if (!sampler->keeps_time_series)
        return;
    if (!pcntr_budget_allows(&sampler->budget, PCNTR_FOR_BOUNDARIES, now) ||
        sampler->buffered_rows >= pcntr_settings()->buffer_rows + SPARE_ROWS) {
        sampler->dropped_samples++;
        pcntr_warn("phases-thinned", "phases change too often for every boundary to be written, so the time line has "
                                     "gaps; totals per phase are whole. Raise PCNTR_MAX_OUTPUT or use longer phases");
    } else if (sampler->paused && written_paused) {
        keep_phase_row(now);
        charge_rows(PCNTR_FOR_BOUNDARIES);
    } else {
        refresh_all(now);
        keep_sample(now, PCNTR_FOR_BOUNDARIES, false);
    }
}

void pcntr_sampler_pause(bool paused, uint64_t now)
{
    if (sampler->paused == paused)
        return;
    sampler->paused = paused;
    last_tick_ns = now;
    if (sampler->on)
        pcntr_sampler_mark_boundary(now);
}

uint64_t pcntr_sampler_heartbeat_time(void)
{
    return sampler->moved_ns + heartbeat_after_ns;
}

void pcntr_sampler_provisional_calls(struct pcntr_text *rows, uint64_t now)
{
    PCNTR_EACH (thread, pcntr_threads) {
        const struct pcntr_site *site = thread->seen_site;
        if (PCNTR_LOAD(thread->gone))
            continue;
        begin_row(rows, now);
        add_cell(rows, true, thread->id);
        pcntr_text_add(rows, ",");
        pcntr_text_add(rows, site ? site->call->name : "");
        add_cell(rows, site, site ? site->id : 0);
        add_cell(rows, true, thread->seen_since_ns);
        add_cell(rows, true, sampler->moved_ns);
        pcntr_text_add(rows, "\n");
    }
}

void pcntr_sampler_catch_up(uint64_t now)
{
    watch_threads(now, 0);
    refresh_all(now);
    if (now < pcntr_sampler_heartbeat_time())
        return;
    while (now >= pcntr_sampler_heartbeat_time())
        heartbeat_after_ns *= 2;
    sampler->has_heartbeat = true;
    /* Samples can keep the account empty for good, and heartbeats are far fewer, so they go with the boundaries. */
    if (!sampler->paused && pcntr_budget_allows(&sampler->budget, PCNTR_FOR_BOUNDARIES, now)) {
        pcntr_sampler_provisional_calls(&sampler->rows[PCNTR_CALLS], now);
        charge_rows(PCNTR_FOR_BOUNDARIES);
    }
}

void pcntr_sampler_provisional_samples(struct pcntr_text *rows, uint64_t now)
{
    PCNTR_EACH (series, pcntr_sampled_series)
        if (series->unwritten)
            format_sample(rows, series, now);
}
