#include "collector/tracks.h"

static const struct pcntr_column samples_columns[] = {
    {.name = "time_ns"},
    {.name = "pe"},
    {"context", PCNTR_NAME, PCNTR_KEY, pcntr_scope_names},
    {"layer", PCNTR_NAME, PCNTR_KEY, pcntr_layer_names},
#define PCNTR_COUNTER(ID, column) {.name = #column},
#include "core/counters.def"
#undef PCNTR_COUNTER
    {"peak_pending_write", .role = PCNTR_PEAK},
    {"peak_pending_read", .role = PCNTR_PEAK},
    {.name = "ops_q0"},
    {.name = "ops_q1"},
    {.name = "ops_q2"},
    {.name = "ops_q3"},
    {.name = "bytes_q0"},
    {.name = "bytes_q1"},
    {.name = "bytes_q2"},
    {.name = "bytes_q3"},
    {.name = "pending_ns"},
    {.name = "overlap_ns"},
    {.name = "library_ns"},
};

_Static_assert(PCNTR_COUNT_OF(samples_columns) <= PCNTR_MAX_COLUMNS, "too many columns");

/* PCNTR_DECLARE_TABLE cannot take an #include among its arguments. */
const struct pcntr_table *const pcntr_samples_table = &(const struct pcntr_table){
    .name = "samples", .columns = samples_columns, .width = PCNTR_COUNT_OF(samples_columns)};

struct pcntr_track *pcntr_unwritten_tracks;
struct pcntr_sample pcntr_call_totals;

static struct pcntr_track **unwritten_end = &pcntr_unwritten_tracks;

static const struct pcntr_series *series_of(const struct pcntr_track *track)
{
    return (const struct pcntr_series *)((const char *)track - offsetof(struct pcntr_series, track));
}

bool pcntr_track_refresh(struct pcntr_series *series)
{
    struct pcntr_track *track = &series->track;
    struct pcntr_sample sample;
    pcntr_series_read(series, &sample, true);
    bool moved = memcmp(sample.counters, track->latest.counters, sizeof sample.counters) != 0;
    for (int direction = 0; direction < PCNTR_DIRECTIONS; direction++)
        sample.peak[direction] = pcntr_max(sample.peak[direction], track->latest.peak[direction]);
    for (int counter = 0; moved && series->layer == PCNTR_LAYER_CALL && counter < PCNTR_COUNTERS; counter++)
        pcntr_call_totals.counters[counter] += sample.counters[counter] - track->latest.counters[counter];
    track->latest = sample;
    if (moved && !track->link) {
        track->link = unwritten_end;
        *unwritten_end = track;
        unwritten_end = &track->next;
    }
    return moved;
}

void pcntr_track_mark_written(struct pcntr_track *track)
{
    memset(track->latest.peak, 0, sizeof track->latest.peak);
    if (!track->link)
        return;
    *track->link = track->next;
    if (track->next)
        track->next->link = track->link;
    else
        unwritten_end = track->link;
    track->link = NULL;
    track->next = NULL;
}

void pcntr_track_add_row(struct pcntr_rows *rows, const struct pcntr_track *track, uint64_t now, uint64_t library_ns)
{
    const struct pcntr_series *series = series_of(track);
    const struct pcntr_sample *sample = &track->latest;
    const uint64_t writes = PCNTR_KNOWN_ISSUED_WRITE | PCNTR_KNOWN_COMPLETED_WRITE;
    const uint64_t reads = PCNTR_KNOWN_ISSUED_READ | PCNTR_KNOWN_COMPLETED_READ;
    bool knows_writes = (sample->known & writes) == writes;
    bool knows_reads = (sample->known & reads) == reads;
    bool knows_peers = series->layer == PCNTR_LAYER_CALL;

    uint64_t row[PCNTR_COUNT_OF(samples_columns)] = {now, (uint64_t)pcntr_process.pe, pcntr_name_as_cell(series->name),
                                                     series->layer};
    uint64_t *cell = row + 4;
    for (int counter = 0; counter < PCNTR_COUNTERS; counter++)
        *cell++ = pcntr_if_known(sample->known >> counter & 1, sample->counters[counter]);
    *cell++ = pcntr_if_known(knows_writes, sample->peak[PCNTR_WRITE]);
    *cell++ = pcntr_if_known(knows_reads, sample->peak[PCNTR_READ]);
    for (int quarter = 0; quarter < PCNTR_QUARTERS; quarter++)
        *cell++ = pcntr_if_known(knows_peers, sample->quarters[quarter].operations);
    for (int quarter = 0; quarter < PCNTR_QUARTERS; quarter++)
        *cell++ = pcntr_if_known(knows_peers, sample->quarters[quarter].bytes);
    *cell++ = pcntr_if_known(knows_writes || knows_reads, track->pending_ns);
    *cell++ = pcntr_if_known(knows_writes || knows_reads, track->overlap_ns);
    *cell = library_ns;
    pcntr_add_cells(rows, row, PCNTR_COUNT_OF(row));
}
