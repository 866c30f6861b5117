#include "collector/sampler.h"

#include "base/log.h"
#include "base/settings.h"
#include "base/values.h"
#include "collector/closeups.h"
#include "collector/code/code.h"
#include "collector/outbox.h"
#include "collector/output/output.h"
#include "collector/snapshots.h"
#include "collector/states.h"
#include "collector/tracks.h"
#include "core/context_state.h"
#include "core/phase.h"

/* While a write is held up, so many rows more than PCNTR_BUFFER wait in memory. They take about 2 MB. */
enum { SPARE_ROWS = 32768 };

enum { MOST_UNPACKED_BYTES = 4096 };

#define DOUBLING_FROM (8 * PCNTR_SECOND)

PCNTR_DECLARE_TABLE(phases, {.name = "time_ns"}, {"pe", .role = PCNTR_KEY}, {.name = "phase"}, {.name = "sampling"});

struct pcntr_sampler pcntr_sampler;

static struct pcntr_sampler *const sampler = &pcntr_sampler;
static uint64_t last_tick_ns;
static uint64_t last_allowed_ns;
static bool budget_held_back;
static bool has_snapshots;
static uint64_t heartbeat_after_ns = PCNTR_SECOND;
static uint32_t written_phase;
static bool written_paused;
static bool missed_boundaries;              /* so a context may have moved and then gone to sleep unseen */
static size_t charged_sizes[PCNTR_STREAMS]; /* how much of each stream's cells the budget has paid for */

static void note_advance(uint64_t now)
{
    sampler->still_ns = pcntr_max(sampler->still_ns, now);
    heartbeat_after_ns = PCNTR_SECOND;
}

void pcntr_sampler_note_movement(uint64_t now)
{
    sampler->moved_ns = now;
    note_advance(now);
}

static struct pcntr_track *refresh(struct pcntr_series *series, uint64_t now)
{
    series = pcntr_series_update(series);
    if (pcntr_track_refresh(series)) {
        pcntr_sampler_note_movement(now);
        pcntr_outbox_add(series, &series->track.latest, now);
    }
    return &series->track;
}

static void refresh_all(uint64_t now)
{
    PCNTR_EACH (series, pcntr_sampled_series)
        refresh(series, now);
}

/* Passes over idle contexts, of which there can be thousands. */
static void refresh_awake(uint64_t now)
{
    for (struct pcntr_series *series = pcntr_sampled_series; series && !pcntr_series_has_context(series);
         series = series->next)
        refresh(series, now);
    for (struct pcntr_context *context = pcntr_awake_contexts; context; context = context->next_awake) {
        if (context->series.link)
            refresh(&context->series, now);
        if (context->fabric && context->fabric->link)
            refresh(context->fabric, now);
    }
}

static void keep_row(struct pcntr_track *track, uint64_t now)
{
    pcntr_track_add_row(&sampler->rows[PCNTR_SAMPLES], track, now, pcntr_library_ns());
    pcntr_track_mark_written(track);
    sampler->buffered_rows++;
    sampler->total_rows++;
}

static void move_to_backlog(struct pcntr_packed_rows *backlog, struct pcntr_rows *rows)
{
    backlog->table = rows->table;
    if (pcntr_pack(&backlog->bytes, (const uint64_t *)rows->cells.data, rows->cells.size / sizeof(uint64_t)))
        rows->cells.size = 0;
}

/* For the rows that were kept since the last charge. */
static void charge_rows(enum pcntr_budget_account account)
{
    for (int stream = 0; stream < PCNTR_STREAMS; stream++) {
        struct pcntr_rows *rows = &sampler->rows[stream];
        sampler->budget.spent[account] += pcntr_output_size(rows, charged_sizes[stream]);
        /* A state is completed in its place, once the thread's next call is known. */
        if (rows->cells.size > MOST_UNPACKED_BYTES && stream != PCNTR_STATES)
            move_to_backlog(&sampler->backlog[stream], rows);
        charged_sizes[stream] = rows->cells.size;
    }
}

static void keep_phase_row(uint64_t now)
{
    if (!sampler->keeps_time_series || (written_phase == pcntr_current_phase && written_paused == sampler->paused))
        return;
    written_phase = pcntr_current_phase;
    written_paused = sampler->paused;
    PCNTR_ADD_ROW(&sampler->rows[PCNTR_PHASES], phases, now, (uint64_t)pcntr_process.pe, written_phase,
                  !written_paused);
    sampler->buffered_rows++;
}

/* Keeps the rows of what has changed. */
static void keep_sample(uint64_t now, enum pcntr_budget_account account, bool last)
{
    while (pcntr_unwritten_tracks)
        keep_row(pcntr_unwritten_tracks, now);
    struct pcntr_rows *rows = &sampler->rows[PCNTR_OWN_STREAMS];
    PCNTR_EACH_EXTENSION (extension) {
        rows->table = extension->table;
        if (extension->add_rows && extension->add_rows(rows, now, last)) {
            pcntr_sampler_note_movement(now);
            sampler->buffered_rows++;
        }
        rows++;
    }
    keep_phase_row(now);
    charge_rows(account);
}

/* A series gets a last row even if it has not moved, but not a second one after the program has entered finalize. */
static void keep_last_row(struct pcntr_series *series, uint64_t now)
{
    struct pcntr_track *track = refresh(series, now);
    if (track->link || (track->latest.known && !sampler->ended_ns))
        keep_row(track, now);
}

/* Its track may be freed with it, and so must not stay among the unwritten. */
static void end_series(struct pcntr_series *series)
{
    if (sampler->on) {
        keep_last_row(series, pcntr_now());
        charge_rows(PCNTR_FOR_SAMPLES);
    }
    pcntr_track_mark_written(&series->track);
}

static bool has_room_for_rows(void)
{
    if (sampler->buffered_rows < pcntr_settings()->buffer_rows + SPARE_ROWS)
        return true;
    pcntr_warn("slow-output", "the file system takes rows more slowly than they come, so the time line has gaps; the "
                              "totals are whole. Set PCNTR_OUTPUT to a faster one, or PCNTR_INTERVAL longer");
    return false;
}

static bool may_sample(uint64_t now)
{
    if (!pcntr_settings()->interval_ns && !pcntr_budget_allows(&sampler->budget, PCNTR_FOR_SAMPLES, now))
        return false;
    bool has_room = has_room_for_rows();
    sampler->dropped_samples += !has_room;
    return has_room;
}

static void allow_closeups(uint64_t now)
{
    if (sampler->on && sampler->keeps_time_series && !sampler->paused)
        pcntr_closeups_start(&sampler->budget);
    else
        pcntr_closeups_stop(now);
}

void pcntr_sampler_start(uint64_t now)
{
    const char *pes = pcntr_settings()->pes;
    sampler->on = true;
    sampler->rows[PCNTR_SAMPLES].table = pcntr_samples_table;
    sampler->rows[PCNTR_PHASES].table = &phases_table;
    sampler->rows[PCNTR_CALLS].table = pcntr_calls_table;
    sampler->rows[PCNTR_STATES].table = pcntr_states_table;
    sampler->rows[PCNTR_STEPS].table = pcntr_steps_table;
    sampler->rows[PCNTR_CODE].table = pcntr_code_table;
    uint64_t given = pcntr_settings()->interval_ns;
    sampler->slots = (struct pcntr_slots){given ? given : PCNTR_FINEST_INTERVAL, given ? 0 : PCNTR_FINEST_INTERVAL,
                                          pcntr_process.start.realtime_ns};
    sampler->keeps_time_series = !pes || pcntr_list_has(pes, (uint64_t)pcntr_process.pe);
    sampler->budget.limit = pcntr_settings()->max_output;
    last_tick_ns = last_allowed_ns = now;
    pcntr_sampler_note_movement(now);
    pcntr_on_series_end = end_series;
    missed_boundaries = true;
    pcntr_sampler_mark_boundary(now);
    allow_closeups(now);
}

void pcntr_sampler_wind_down(uint64_t now)
{
    pcntr_closeups_stop(now);
    PCNTR_EACH (series, pcntr_sampled_series)
        keep_last_row(series, now);
    if (has_snapshots && !sampler->ended_ns) {
        pcntr_record_steps(&sampler->rows[PCNTR_STEPS], now);
        pcntr_record_next_calls(&sampler->rows[PCNTR_STATES]);
        pcntr_code_take_rows(&sampler->rows[PCNTR_CODE]);
    }
    keep_sample(now, PCNTR_FOR_SAMPLES, !sampler->ended_ns);
    if (!sampler->ended_ns)
        sampler->ended_ns = now;
}

void pcntr_sampler_stop(uint64_t now)
{
    pcntr_sampler_wind_down(now);
    sampler->on = false;
}

static void add_pending_time(struct pcntr_track *track, uint64_t elapsed, bool in_library)
{
    const struct pcntr_sample *sample = &track->latest;
    if (!pcntr_sample_pending(sample, PCNTR_WRITE) && !pcntr_sample_pending(sample, PCNTR_READ))
        return;
    track->pending_ns += elapsed;
    /* The threads were read an instant before the counters. An operation whose call has not returned shows that one has
     * entered the library since. */
    if (!in_library && !sample->blocked)
        track->overlap_ns += elapsed;
}

/* A PE that is over its budget keeps every second snapshot, or every fourth, so those are still ones that others keep.
 */
static void take_snapshot_if_due(uint64_t deadline, uint64_t now)
{
    static unsigned doublings;
    uint64_t interval = pcntr_snapshot_interval(sampler->slots, deadline) << doublings;
    if (pcntr_next_sample(sampler->slots, deadline - 1, interval) != deadline)
        return;
    if (!pcntr_budget_allows(&sampler->budget, PCNTR_FOR_SNAPSHOTS, now)) {
        doublings += interval < now / 4;
        return;
    }
    if (doublings && pcntr_budget_allows(&sampler->budget, PCNTR_FOR_SNAPSHOTS, now - now / 16))
        doublings--;
    uint64_t id = pcntr_if_known(pcntr_may_span_hosts, pcntr_instant_id(sampler->slots, deadline));
    pcntr_take_snapshot(&sampler->rows[PCNTR_STATES], &sampler->rows[PCNTR_STEPS], deadline, id, now);
    pcntr_code_take_rows(&sampler->rows[PCNTR_CODE]);
    pcntr_code_note_snapshot(sampler->slots, deadline, id, now - deadline);
    has_snapshots = true;
    charge_rows(PCNTR_FOR_SNAPSHOTS);
}

uint64_t pcntr_sampler_plan(uint64_t now, uint64_t interval)
{
    if (pcntr_may_span_hosts)
        sampler->slots.start_ns =
            pcntr_start_across_hosts(pcntr_latest_shared_exit(), pcntr_process.start.realtime_ns, now);
    return pcntr_next_sample(sampler->slots, now, interval);
}

void pcntr_sampler_tick(uint64_t deadline, uint64_t now)
{
    uint64_t elapsed = now - last_tick_ns;
    last_tick_ns = now;
    if (sampler->paused || sampler->ended_ns)
        return;
    sampler->wakeups++;
    pcntr_gaps_add(&sampler->gaps, elapsed);
    bool in_library = pcntr_states_sample(now, elapsed);
    if (sampler->keeps_time_series)
        take_snapshot_if_due(deadline, now);
    PCNTR_EACH (series, pcntr_sampled_series)
        add_pending_time(refresh(series, now), elapsed, in_library);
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
    bool is_within_budget = pcntr_budget_allows(&sampler->budget, PCNTR_FOR_BOUNDARIES, now);
    if (!is_within_budget || !has_room_for_rows()) {
        sampler->dropped_samples++;
        pcntr_warn("phases-thinned",
                   "phases change too often for every boundary to be written, so the time line has gaps; totals per "
                   "phase are whole. %s",
                   is_within_budget ? "Use longer phases" : "Raise PCNTR_MAX_OUTPUT or use longer phases");
    } else if (sampler->paused && written_paused) {
        keep_phase_row(now);
        charge_rows(PCNTR_FOR_BOUNDARIES);
        missed_boundaries = true;
    } else {
        if (missed_boundaries)
            refresh_all(now);
        else
            refresh_awake(now);
        missed_boundaries = false;
        keep_sample(now, PCNTR_FOR_BOUNDARIES, false);
    }
}

void pcntr_sampler_pause(bool paused, uint64_t now)
{
    if (sampler->paused == paused)
        return;
    sampler->paused = paused;
    if (!sampler->ended_ns)
        allow_closeups(now);
    last_tick_ns = now;
    if (sampler->on)
        pcntr_sampler_mark_boundary(now);
}

uint64_t pcntr_sampler_heartbeat_time(void)
{
    return sampler->still_ns + heartbeat_after_ns;
}

bool pcntr_sampler_was_lately_busy(uint64_t now)
{
    return now < sampler->still_ns + DOUBLING_FROM;
}

void pcntr_sampler_look(uint64_t now)
{
    pcntr_states_sample(now, 0);
    refresh_all(now);
    uint64_t advanced_ns = pcntr_states_advance(now);
    if (advanced_ns)
        note_advance(advanced_ns);
}

void pcntr_sampler_catch_up(uint64_t now)
{
    pcntr_sampler_look(now);
    if (now < pcntr_sampler_heartbeat_time())
        return;
    while (now >= pcntr_sampler_heartbeat_time())
        heartbeat_after_ns += heartbeat_after_ns < DOUBLING_FROM ? PCNTR_SECOND : heartbeat_after_ns;
    sampler->has_heartbeat = true;
    /* Samples can use up their share of the budget for good, so the few heartbeats are paid from the other share. */
    if (!sampler->paused && pcntr_budget_allows(&sampler->budget, PCNTR_FOR_BOUNDARIES, now)) {
        pcntr_states_add_rows(&sampler->rows[PCNTR_CALLS], now, sampler->moved_ns);
        charge_rows(PCNTR_FOR_BOUNDARIES);
    }
}

void pcntr_sampler_take_rows(struct pcntr_rows taken[PCNTR_STREAMS], struct pcntr_packed_rows backlog[PCNTR_STREAMS])
{
    pcntr_record_next_calls(&sampler->rows[PCNTR_STATES]);
    charge_rows(PCNTR_FOR_SNAPSHOTS);
    pcntr_snapshot_rows_taken();
    for (int stream = 0; stream < PCNTR_STREAMS; stream++) {
        taken[stream].table = backlog[stream].table = sampler->rows[stream].table;
        pcntr_text_swap(&sampler->rows[stream].cells, &taken[stream].cells);
        pcntr_text_swap(&sampler->backlog[stream].bytes, &backlog[stream].bytes);
        charged_sizes[stream] = 0;
    }
    sampler->buffered_rows = 0;
}
