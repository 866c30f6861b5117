#include "collector/writer.h"

#include <errno.h>

#include "base/log.h"
#include "base/safe_list.h"
#include "base/settings.h"
#include "collector/closeup_rows.h"
#include "collector/code/code.h"
#include "collector/cpus.h"
#include "collector/identity.h"
#include "collector/output/output.h"
#include "collector/profile.h"
#include "collector/sampler.h"
#include "collector/snapshots.h"
#include "collector/spawned.h"
#include "collector/standstill.h"
#include "collector/states.h"
#include "collector/tracks.h"
#include "core/site.h"

enum { LAST_ROW_BYTES = 256, MOST_PES_WITH_OWN_FILES = 1024, PIECE_BYTES = 30 * 1024 };

_Static_assert(PCNTR_STREAMS + 1 <= PCNTR_MAX_TABLES, "every stream and the peers table have a file");

/* What is copied with the lock held, to be formatted without it. The buffers are reused. */
static struct pcntr_rows taken[PCNTR_STREAMS];
static struct pcntr_rows provisional[PCNTR_STREAMS];
static struct pcntr_packed_rows backlog[PCNTR_STREAMS];
static struct pcntr_packed_rows peers;
static struct pcntr_document sites, metadata;

/* The write that is under way. */
static struct {
    struct pcntr_progress progress;
    bool is_last;
    bool replaces;
    bool has_urgent_metadata;
    bool has_provisional_rows;
    bool has_peers;
    bool has_lost_rows;
} task;

static enum { UNTRIED, OPEN, UNUSABLE } directory;
static bool last_write_failed;
static bool has_calls;

/* Whether they have changed since they were last taken. */
static bool sites_are_stale, peers_are_stale;

/* What the metadata shows has changed if any of these has. */
struct revision {
    uint64_t number;
    const struct pcntr_warning *warnings;
    const struct pcntr_omission *omissions;
};

static struct revision written_revision = {.number = UINT64_MAX};

static struct revision present_revision(void)
{
    return (struct revision){PCNTR_LOAD(pcntr_process.revision), PCNTR_LOAD(pcntr_warnings),
                             PCNTR_LOAD(pcntr_omissions)};
}

static bool metadata_is_stale(void)
{
    struct revision revision = present_revision();
    return memcmp(&revision, &written_revision, sizeof revision) != 0;
}

static bool has_taken_rows(int stream)
{
    return taken[stream].cells.size || backlog[stream].bytes.size;
}

static struct pcntr_rows *renew_provisional_rows(int stream, const struct pcntr_table *table)
{
    provisional[stream].table = table;
    pcntr_text_clear(&provisional[stream].cells);
    return &provisional[stream];
}

static void take_provisional_rows(const struct pcntr_progress *progress, uint64_t now)
{
    struct pcntr_rows *samples = renew_provisional_rows(PCNTR_SAMPLES, pcntr_samples_table);
    PCNTR_EACH (track, pcntr_unwritten_tracks)
        pcntr_track_add_row(samples, track, now, pcntr_library_ns());

    /* A run that ends well within its first second gets no calls table. */
    has_calls |= has_taken_rows(PCNTR_CALLS) || (progress->ended_by ? !progress->finished : now >= PCNTR_SECOND / 2);
    struct pcntr_rows *calls = renew_provisional_rows(PCNTR_CALLS, pcntr_calls_table);
    if (has_calls && !has_taken_rows(PCNTR_CALLS))
        pcntr_states_add_rows(calls, now, pcntr_sampler.moved_ns);
}

/* Their counters move also while no sample is kept. */
static void take_provisional_rows_of_extensions(uint64_t now)
{
    int stream = PCNTR_OWN_STREAMS;
    PCNTR_EACH_EXTENSION (extension) {
        if (extension->add_provisional_rows &&
            extension->add_provisional_rows(renew_provisional_rows(stream, extension->table), now))
            pcntr_sampler_note_movement(now);
        stream++;
    }
}

/* Whether this write replaces the documents that have changed. A reader needs news soon: what the rows name must be
 * found in the documents, and a job that has just stopped moving must show where. */
static bool replaces_documents(const struct pcntr_progress *progress, uint64_t now, bool everything)
{
    static struct pcntr_replacements past;
    static const struct pcntr_site *newest_site;
    if (!sites_are_stale && !metadata_is_stale() && !progress->ended_by)
        return false;
    struct pcntr_job job = {(uint64_t)pcntr_process.pes, pcntr_process.start.realtime_ns};
    bool has_news = metadata_is_stale() || newest_site != pcntr_sites || pcntr_sampler.has_heartbeat;
    if (!everything && !progress->ended_by && directory != UNTRIED &&
        !pcntr_take_replacement(&past, job, now, has_news))
        return false;
    newest_site = pcntr_sites;
    return true;
}

/* The peers, and the start of the sites. Returns whether it took the peers. */
static bool take_documents(const struct pcntr_progress *progress, uint64_t now)
{
    bool takes_peers = peers_are_stale;
    if (takes_peers)
        pcntr_list_peers(&peers);
    if (sites_are_stale && (PCNTR_LOAD(pcntr_sites) || progress->ended_by || has_calls)) {
        pcntr_describe_phase_times(&sites, pcntr_sampler.ended_ns ? pcntr_sampler.ended_ns : now);
        pcntr_cpus_describe(&sites);
    }
    sites_are_stale = peers_are_stale = false;
    return takes_peers;
}

static void expect_tables(void)
{
    const struct pcntr_table *tables[] = {pcntr_samples_table, pcntr_peers_table,    pcntr_states_table,
                                          pcntr_steps_table,   pcntr_closeups_table, pcntr_code_table};
    for (size_t at = 0; at < PCNTR_COUNT_OF(tables); at++)
        pcntr_output_expect(tables[at]);
    PCNTR_EACH_EXTENSION (extension)
        if (extension->table)
            pcntr_output_expect(extension->table);
}

/* It is no warning, since it costs no data. */
static void recommend_layout(void)
{
    static bool has_said;
    if (!has_said && pcntr_process.pe == 0 && pcntr_process.pes > MOST_PES_WITH_OWN_FILES &&
        pcntr_settings()->layout == PCNTR_LAYOUT_PE)
        pcntr_print("pcntr: each of these %d PEs writes about 10 files, which is hard on a shared file system; with "
                    "PCNTR_LAYOUT=host, the PEs of a host share as many\n",
                    pcntr_process.pes);
    has_said = true;
}

static void drain_extensions(void)
{
    static struct pcntr_rows rows;
    PCNTR_EACH_EXTENSION (extension) {
        rows.table = extension->table;
        for (bool has_more = extension->drain; has_more; pcntr_text_clear(&rows.cells)) {
            has_more = extension->drain(&rows);
            pcntr_output_add_rows(&rows);
        }
    }
}

static void write_metadata(const struct pcntr_progress *progress)
{
    struct revision revision = present_revision();
    pcntr_text_clear(&metadata.values);
    pcntr_describe_run(&metadata, progress);
    if (pcntr_output_write_metadata(&metadata, progress->ended_by))
        written_revision = revision;
}

/* A warning never waits, nor does a change of the standstill. There are few. */
static bool metadata_is_due(void)
{
    return task.replaces || task.has_urgent_metadata ? metadata_is_stale()
                                                     : PCNTR_LOAD(pcntr_warnings) != written_revision.warnings;
}

/* A disk that is full at the start may have room later. */
static bool has_directory(void)
{
    if (directory == OPEN)
        return pcntr_directory_keep();
    expect_tables();
    if (pcntr_output_open(pcntr_find_destination(&pcntr_identity)))
        directory = OPEN;
    else if (!pcntr_is_lack_of_space(errno))
        directory = UNUSABLE;
    return directory == OPEN;
}

static void begin_with_metadata(void)
{
    /* The final metadata counts the rows, so it changes with them. */
    if (pcntr_output_recover() || (task.progress.ended_by && pcntr_output_has_news())) {
        pcntr_metadata_changed();
        task.replaces = true;
    }
    /* The metadata names what the other files refer to, so it comes first; but it says "finished" only last. */
    if (!task.progress.ended_by && metadata_is_due())
        write_metadata(&task.progress);
}

static void write_piece(void)
{
    bool is_usable = directory != UNUSABLE && has_directory();
    if (is_usable)
        begin_with_metadata();
    task.has_lost_rows |= !is_usable || !pcntr_output_write_data(false, false);
    pcntr_output_carry_over();
}

/* Unpacked and formatted, a backlog would take ten times its memory. So all but its last piece is written at once. */
static void add_backlog(struct pcntr_packed_rows *rows)
{
    static struct pcntr_rows piece;
    for (size_t offset = 0; offset < rows->bytes.size;) {
        if (offset)
            write_piece();
        pcntr_unpack_rows(rows, &offset, &piece, PIECE_BYTES);
        pcntr_output_add_rows(&piece);
    }
    pcntr_text_release(&rows->bytes);
}

/* Returns whether all the data was written. */
static bool write_to_directory(void)
{
    struct pcntr_progress *progress = &task.progress;
    pcntr_report_spawned(task.is_last);
    if (sites.values.size) {
        pcntr_describe_sites(&sites);
        pcntr_output_set_sites(&sites);
        pcntr_text_release(&sites.values);
    }
    begin_with_metadata();
    bool written = pcntr_output_write_data(progress->ended_by, task.replaces) && !task.has_lost_rows;
    progress->finished = progress->finished && written;
    if (metadata_is_due())
        write_metadata(progress);
    pcntr_output_remove_init_note();
    return written;
}

void pcntr_write_files(void)
{
    for (int stream = 0; stream < PCNTR_STREAMS; stream++) {
        if (task.has_provisional_rows && provisional[stream].table)
            pcntr_output_set_provisional_rows(&provisional[stream]);
        add_backlog(&backlog[stream]);
        pcntr_output_add_rows(&taken[stream]);
    }
    drain_extensions();
    if (task.has_peers)
        pcntr_output_set_table(&peers);
    if (directory != UNUSABLE && (task.is_last || pcntr_output_has_news() || sites.values.size || metadata_is_due() ||
                                  pcntr_spawn_is_unreported()))
        last_write_failed = !has_directory() || !write_to_directory();
    pcntr_output_carry_over();
    pcntr_claim_warnings(pcntr_output_claim_warning);
}

static void set_aside_space(void)
{
    uint64_t bytes = pcntr_output_replaced_bytes();
    PCNTR_EACH (series, pcntr_sampled_series)
        bytes += LAST_ROW_BYTES;
    pcntr_sampler.budget.set_aside = bytes;
}

void pcntr_begin_write(const struct pcntr_progress *progress, uint64_t now, bool everything)
{
    static uint64_t written_activity;
    static uint64_t written_moved_ns;
    take_provisional_rows_of_extensions(now);
    if (pcntr_sampler.on)
        pcntr_sampler_catch_up(now);
    else
        pcntr_states_advance(now);
    pcntr_sampler_take_rows(taken, backlog);
    enum pcntr_standstill_change standstill = pcntr_standstill_update(now, progress->finished && !pcntr_sampler.on);
    uint64_t activity = pcntr_activity();
    bool moved = everything || last_write_failed || pcntr_sampler.moved_ns != written_moved_ns;
    /* A reader knows a PE that has died by the write that it missed. */
    bool shows_life = !progress->ended_by && pcntr_sampler_was_lately_busy(now);
    task.has_provisional_rows = moved || activity != written_activity || pcntr_sampler.has_heartbeat ||
                                has_taken_rows(PCNTR_SAMPLES) || shows_life;
    written_activity = activity;
    written_moved_ns = pcntr_sampler.moved_ns;
    sites_are_stale |= task.has_provisional_rows;
    peers_are_stale |= moved;
    if (task.has_provisional_rows)
        take_provisional_rows(progress, now);
    task.progress = *progress;
    task.has_lost_rows = false;
    task.is_last = !pcntr_sampler.on;
    task.replaces = replaces_documents(progress, now, everything || standstill == PCNTR_BEGINS_TO_STAND);
    task.has_urgent_metadata = standstill != PCNTR_STANDS_AS_BEFORE || (task.has_urgent_metadata && last_write_failed);
    pcntr_text_clear(&sites.values);
    task.has_peers = task.replaces && take_documents(progress, now);
    pcntr_sampler.has_heartbeat = false;
}

void pcntr_end_write(void)
{
    pcntr_unlock();
    recommend_layout();
    pcntr_print_warnings();
    pcntr_lock();
    pcntr_sampler.dropped_samples += last_write_failed;
    set_aside_space();
}
