#include "collector/writer.h"

#include "base/file_thread.h"
#include "base/log.h"
#include "base/safe_list.h"
#include "base/settings.h"
#include "collector/closeup_rows.h"
#include "collector/cpus.h"
#include "collector/identity.h"
#include "collector/output/output.h"
#include "collector/profile.h"
#include "collector/sampler.h"
#include "collector/snapshots.h"
#include "collector/spawned.h"
#include "collector/states.h"
#include "collector/tracks.h"
#include "core/site.h"

enum { LAST_ROW_BYTES = 256, MOST_PES_WITH_OWN_FILES = 1024 };

_Static_assert(PCNTR_STREAMS + 1 <= PCNTR_MAX_TABLES, "every stream and the peers table have a file");

/* What is copied with the lock held, to be formatted without it. The buffers are reused. */
static struct pcntr_rows taken[PCNTR_STREAMS];
static struct pcntr_rows latest_samples, latest_calls, peers;
static struct pcntr_document sites, metadata;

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

static void take_provisional_rows(const struct pcntr_progress *progress, uint64_t now)
{
    latest_samples.table = pcntr_samples_table;
    pcntr_text_clear(&latest_samples.cells);
    PCNTR_EACH (track, pcntr_unwritten_tracks)
        pcntr_track_add_row(&latest_samples, track, now, pcntr_library_ns());

    /* A run that ends well within its first second gets no calls table. */
    has_calls |= taken[PCNTR_CALLS].cells.size || (progress->ended_by ? !progress->finished : now >= PCNTR_SECOND / 2);
    latest_calls.table = pcntr_calls_table;
    pcntr_text_clear(&latest_calls.cells);
    if (has_calls && !taken[PCNTR_CALLS].cells.size)
        pcntr_states_add_rows(&latest_calls, now, pcntr_sampler.moved_ns);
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
    if (sites_are_stale && (PCNTR_LOAD(pcntr_sites) || progress->ended_by || has_calls))
        pcntr_describe_phase_times(&sites, pcntr_sampler.ended_ns ? pcntr_sampler.ended_ns : now);
    sites_are_stale = peers_are_stale = false;
    return takes_peers;
}

static void expect_tables(void)
{
    const struct pcntr_table *tables[] = {pcntr_samples_table, pcntr_peers_table, pcntr_states_table, pcntr_steps_table,
                                          pcntr_closeups_table};
    for (size_t at = 0; at < PCNTR_COUNT_OF(tables); at++)
        pcntr_output_expect(tables[at]);
    PCNTR_EACH_EXTENSION (extension)
        if (extension->table)
            pcntr_output_expect(extension->table);
}

/* It is no warning, since it costs no data. */
static void recommend_layout(void)
{
    if (pcntr_process.pe == 0 && pcntr_process.pes > MOST_PES_WITH_OWN_FILES &&
        pcntr_settings()->layout == PCNTR_LAYOUT_PE)
        pcntr_print("pcntr: each of these %d PEs writes about 10 files, which is hard on a shared file system; with "
                    "PCNTR_LAYOUT=host, the PEs of a host share as many\n",
                    pcntr_process.pes);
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

struct task {
    struct pcntr_progress progress;
    bool is_last;
    bool replaces;
};

/* A warning never waits. There are few. */
static bool metadata_is_due(const struct task *task)
{
    return task->replaces ? metadata_is_stale() : PCNTR_LOAD(pcntr_warnings) != written_revision.warnings;
}

/* In the file thread. */
static void write_files(void *argument)
{
    struct task *task = argument;
    struct pcntr_progress *progress = &task->progress;
    if (directory == UNTRIED) {
        expect_tables();
        directory = pcntr_output_open(pcntr_find_destination(&pcntr_identity)) ? OPEN : UNUSABLE;
    } else if (!pcntr_directory_keep()) {
        last_write_failed = true;
        return;
    }
    if (directory != OPEN)
        return;
    pcntr_cpus_read(progress->ended_by);
    pcntr_report_spawned(task->is_last);
    if (sites.values.size) {
        pcntr_describe_sites(&sites);
        pcntr_cpus_describe(&sites);
        pcntr_output_set_sites(&sites);
    }
    /* The final metadata counts the rows, so it changes with them. */
    if (pcntr_output_recover() || (progress->ended_by && pcntr_output_has_news())) {
        pcntr_metadata_changed();
        task->replaces = true;
    }
    /* The metadata names what the other files refer to, so it comes first; but it says "finished" only last. */
    if (!progress->ended_by && metadata_is_due(task))
        write_metadata(progress);
    last_write_failed = !pcntr_output_write_data(progress->ended_by, task->replaces);
    progress->finished = progress->finished && !last_write_failed;
    if (metadata_is_due(task))
        write_metadata(progress);
    pcntr_output_remove_init_note();
}

struct turn {
    const char *warning;
    bool is_ours;
};

static void claim_turn(void *argument)
{
    struct turn *turn = argument;
    turn->is_ours = pcntr_output_claim_warning(turn->warning);
}

/* The file thread has no standard error, so it only decides who prints. */
static bool is_our_turn(const char *warning)
{
    struct turn turn = {.warning = warning};
    pcntr_in_file_thread(claim_turn, &turn);
    return turn.is_ours;
}

static void set_aside_space(void)
{
    uint64_t bytes = pcntr_output_replaced_bytes();
    PCNTR_EACH (series, pcntr_sampled_series)
        bytes += LAST_ROW_BYTES;
    pcntr_sampler.budget.set_aside = bytes;
}

void pcntr_write_run(const struct pcntr_progress *progress, uint64_t now, bool everything)
{
    static uint64_t written_activity;
    static uint64_t written_moved_ns;
    if (pcntr_sampler.on)
        pcntr_sampler_catch_up(now);
    pcntr_sampler_take_rows(taken);
    uint64_t activity = pcntr_activity();
    bool moved = everything || last_write_failed || pcntr_sampler.moved_ns != written_moved_ns;
    bool has_snapshot =
        moved || activity != written_activity || pcntr_sampler.has_heartbeat || taken[PCNTR_SAMPLES].cells.size;
    bool is_last = !pcntr_sampler.on;
    written_activity = activity;
    written_moved_ns = pcntr_sampler.moved_ns;
    sites_are_stale |= has_snapshot;
    peers_are_stale |= moved;
    if (has_snapshot)
        take_provisional_rows(progress, now);
    struct task task = {*progress, is_last, replaces_documents(progress, now, everything)};
    pcntr_text_clear(&sites.values);
    bool has_peers = task.replaces && take_documents(progress, now);
    pcntr_sampler.has_heartbeat = false;
    pcntr_unlock();

    for (int stream = 0; stream < PCNTR_STREAMS; stream++)
        pcntr_output_add_rows(&taken[stream]);
    drain_extensions();
    if (has_snapshot) {
        pcntr_output_set_provisional_rows(&latest_samples);
        pcntr_output_set_provisional_rows(&latest_calls);
    }
    if (has_peers)
        pcntr_output_set_table(&peers);
    if (directory == UNTRIED)
        recommend_layout();
    if (directory != UNUSABLE && (is_last || pcntr_output_has_news() || sites.values.size || metadata_is_due(&task) ||
                                  pcntr_spawn_is_unreported()))
        pcntr_in_file_thread(write_files, &task);
    pcntr_output_discard();
    pcntr_announce_warnings(is_our_turn);

    pcntr_lock();
    pcntr_sampler.dropped_samples += last_write_failed;
    set_aside_space();
}
