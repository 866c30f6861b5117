/* What the collector remembers of each series, and the rows of the samples table that it makes of that. Lock held. */
#ifndef PCNTR_TRACKS_H
#define PCNTR_TRACKS_H

#include "base/table.h"
#include "core/series.h"

extern const struct pcntr_table *const pcntr_samples_table;

/* The tracks whose counters have moved since their last row, in the order in which they moved. */
extern struct pcntr_track *pcntr_unwritten_tracks;

/* The sums of the call layer's counters as last read, with those of the series that are gone. */
extern struct pcntr_sample pcntr_call_totals;

/* Reads the series, and returns whether a counter has moved. */
bool pcntr_track_refresh(struct pcntr_series *series);

void pcntr_track_add_row(struct pcntr_rows *rows, const struct pcntr_track *track, uint64_t now, uint64_t library_ns);

/* After a row that is not provisional. */
void pcntr_track_mark_written(struct pcntr_track *track);

#endif
