/* What the collector remembers of each series, and the rows of the samples table that it makes of that. Lock held. */
#ifndef PCNTR_TRACKS_H
#define PCNTR_TRACKS_H

#include "base/table.h"
#include "core/series.h"

struct pcntr_track {
    const struct pcntr_series *series;
    struct pcntr_sample latest; /* its peaks are the highest since the last row */
    uint64_t pending_ns;
    uint64_t overlap_ns;
    struct pcntr_track *next;  /* among the unwritten */
    struct pcntr_track **link; /* what points to this one there; NULL if its last row is up to date */
};

extern const struct pcntr_table *const pcntr_samples_table;

/* The tracks whose counters have moved since their last row, in the order in which they moved. */
extern struct pcntr_track *pcntr_unwritten_tracks;

/* The sums of the call layer's counters as last read, with those of the series that are gone. */
extern struct pcntr_sample pcntr_call_totals;

/* Makes one if the series has none. NULL if memory ran out. */
struct pcntr_track *pcntr_track_of(const struct pcntr_series *series);

/* For a series that will not be sampled again. Its last row must have been written. */
void pcntr_track_free(struct pcntr_track *track);

/* Reads the series, and returns whether a counter has moved. */
bool pcntr_track_refresh(struct pcntr_track *track, struct pcntr_series *series);

void pcntr_track_add_row(struct pcntr_rows *rows, const struct pcntr_track *track, uint64_t now, uint64_t library_ns);

/* After a row that is not provisional. */
void pcntr_track_mark_written(struct pcntr_track *track);

#endif
