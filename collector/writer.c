#include "collector/writer.h"

#include "collector/directory.h"
#include "collector/profile.h"
#include "collector/sampler.h"
#include "core/log.h"
#include "core/site.h"

enum { LAST_ROW_BYTES = 256 };

/* The texts are kept and reused, so that a long run allocates nothing more. */
static struct stream {
    const char *suffix;
    const char *header;
    struct pcntr_growing_file file;
    struct pcntr_text rows;
    struct pcntr_text provisional;
} streams[PCNTR_STREAMS] = {
    [PCNTR_SAMPLES].suffix = "samples.csv", [PCNTR_PHASES].suffix = "phases.csv", [PCNTR_CALLS].suffix = "calls.csv"};

static struct pcntr_text peers, sites, metadata;
static enum { UNTRIED, OPEN, UNUSABLE } directory;

static void take_rows(void)
{
    for (int at = 0; at < PCNTR_OWN_STREAMS; at++)
        streams[at].header = pcntr_stream_header(at);
    int place = PCNTR_OWN_STREAMS;
    PCNTR_EACH (extension, pcntr_extensions) {
        streams[place].suffix = extension->suffix;
        streams[place].header = extension->header;
        place++;
    }
    for (int at = 0; at < PCNTR_STREAMS; at++)
        pcntr_text_swap(&pcntr_sampler.rows[at], &streams[at].rows);
    pcntr_sampler.buffered_rows = pcntr_sampler.charged_bytes = 0;
}

/* An extension that came after take_rows has no stream yet. */
static void drain_extensions(void)
{
    struct stream *stream = &streams[PCNTR_OWN_STREAMS];
    for (const struct pcntr_extension *extension = PCNTR_LOAD(pcntr_extensions); extension;
         extension = PCNTR_LOAD(extension->next), stream++)
        if (extension->drain && stream->suffix)
            extension->drain(&stream->rows);
}

static void take_snapshot(const struct pcntr_progress *progress, uint64_t now)
{
    struct stream *calls = &streams[PCNTR_CALLS];
    pcntr_text_clear(&streams[PCNTR_SAMPLES].provisional);
    pcntr_sampler_provisional_samples(&streams[PCNTR_SAMPLES].provisional, now);
    pcntr_text_clear(&calls->provisional);
    /* A run that ends well within its first second gets no calls file. */
    bool wants_calls = progress->ended_by ? !progress->finished : now >= PCNTR_SECOND / 2;
    if (!calls->rows.size && (calls->file.made || wants_calls))
        pcntr_sampler_provisional_calls(&calls->provisional, now);
    pcntr_text_clear(&peers);
    pcntr_format_peers(&peers);
    pcntr_text_clear(&sites);
    if (PCNTR_LOAD(pcntr_sites) || progress->ended_by)
        pcntr_format_phase_times(&sites, pcntr_sampler.ended_ns ? pcntr_sampler.ended_ns : now);
}

static void write_metadata(const struct pcntr_progress *progress, bool even_if_unchanged)
{
    static uint64_t written_revision = UINT64_MAX;
    static const struct pcntr_warning *written_warnings;
    uint64_t revision = PCNTR_LOAD(pcntr_process.revision);
    const struct pcntr_warning *warnings = PCNTR_LOAD(pcntr_warnings);
    if (!even_if_unchanged && revision == written_revision && warnings == written_warnings)
        return;
    pcntr_text_clear(&metadata);
    pcntr_format_metadata(&metadata, progress);
    if (pcntr_file_replace("json", &metadata)) {
        written_revision = revision;
        written_warnings = warnings;
    }
}

/* Returns whether all was written. */
static bool write_data(bool has_snapshot, bool has_new_traffic)
{
    bool written = true;
    for (struct stream *stream = streams; stream < streams + PCNTR_STREAMS; stream++)
        if (stream->suffix && (has_snapshot || stream->rows.size))
            written &=
                pcntr_file_append(&stream->file, stream->suffix, stream->header, &stream->rows, &stream->provisional);
    if (has_new_traffic && peers.size)
        written &= pcntr_file_replace("peers.csv", &peers);
    if (has_snapshot && sites.size)
        written &= pcntr_file_replace("sites.json", &sites);
    return written;
}

static void set_aside_space(void)
{
    uint64_t bytes = peers.size + sites.size + metadata.size;
    PCNTR_EACH (series, pcntr_sampled_series)
        bytes += LAST_ROW_BYTES;
    pcntr_sampler.budget.set_aside = bytes;
}

void pcntr_write_run(const struct pcntr_progress *progress, uint64_t now, bool everything)
{
    static uint64_t written_activity;
    static uint64_t written_moved_ns;
    static bool last_write_failed;
    if (pcntr_sampler.on)
        pcntr_sampler_catch_up(now);
    take_rows();
    uint64_t activity = pcntr_activity();
    bool moved = everything || last_write_failed || pcntr_sampler.moved_ns != written_moved_ns;
    bool has_snapshot =
        moved || activity != written_activity || pcntr_sampler.has_heartbeat || streams[PCNTR_SAMPLES].rows.size;
    written_activity = activity;
    written_moved_ns = pcntr_sampler.moved_ns;
    pcntr_sampler.has_heartbeat = false;
    if (has_snapshot)
        take_snapshot(progress, now);
    pcntr_unlock();

    drain_extensions();
    if (directory == UNTRIED)
        directory = pcntr_directory_open() ? OPEN : UNUSABLE;
    if (directory == OPEN) {
        if (has_snapshot && sites.size)
            pcntr_format_sites(&sites);
        /* The metadata names what the other files refer to, so it comes first; but it says "finished" only last. */
        if (!progress->ended_by)
            write_metadata(progress, false);
        last_write_failed = !write_data(has_snapshot, moved);
        struct pcntr_progress outcome = *progress;
        outcome.finished = progress->finished && !last_write_failed;
        write_metadata(&outcome, everything && progress->ended_by);
    }
    pcntr_announce_warnings(pcntr_directory_claim_warning);

    pcntr_lock();
    pcntr_sampler.dropped_samples += last_write_failed;
    set_aside_space();
}
