/* A series is what the collector samples: one context's counters at one layer. Everything here needs the lock. */
#ifndef PCNTR_SERIES_H
#define PCNTR_SERIES_H

#include "base/table.h"
#include "core/process.h"

enum pcntr_direction { PCNTR_WRITE, PCNTR_READ, PCNTR_DIRECTIONS };

enum { PCNTR_QUARTERS = 4 };

struct pcntr_traffic {
    uint64_t operations;
    uint64_t bytes;
};

struct pcntr_sample {
    uint64_t known; /* a bit per counter */
    uint64_t counters[PCNTR_COUNTERS];
    struct pcntr_traffic quarters[PCNTR_QUARTERS];
    uint64_t peak[PCNTR_DIRECTIONS]; /* since the peaks were last taken, where the source tracks them */
    uint64_t blocked;                /* pending operations whose call has not returned */
};

enum pcntr_scope { PCNTR_DEFAULT, PCNTR_CTX, PCNTR_WIN, PCNTR_EP, PCNTR_PE, PCNTR_SCOPES };

/* `default`, `ctx:N`, `win:N`, `ep:N` or `pe`. All series of a scope and layer with number 0 are added up into one. */
struct pcntr_name {
    enum pcntr_scope scope;
    uint32_t number;
};

enum { PCNTR_MOST_NAMES = 1 << 20 };

/* What the collector remembers of a series; see collector/tracks.h. */
struct pcntr_track {
    struct pcntr_sample latest; /* its peaks are the highest since the last row */
    uint64_t pending_ns;
    uint64_t overlap_ns;
    struct pcntr_track *next;  /* among the unwritten */
    struct pcntr_track **link; /* what points to this one there; NULL if its last row is up to date */
};

/* A source zeroes what it does not set. */
struct pcntr_series {
    /* Set by the source. `read` fills a zeroed sample, reading what was issued before what completed. */
    struct pcntr_name name;
    pcntr_layer_t layer;
    void (*read)(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks);

    uintptr_t handle; /* of the context that it belongs to, or 0 */
    struct pcntr_series *next;
    struct pcntr_series **link; /* what points to this one; NULL while it is not sampled */
    union {
        struct pcntr_track track;
        struct pcntr_sample in_fold; /* if its number is 0: what it has added to the sum of all such series */
    };
};

/* Those without a context come first. */
extern struct pcntr_series *pcntr_sampled_series;

static inline bool pcntr_series_has_context(const struct pcntr_series *series)
{
    return series->name.scope != PCNTR_EP && series->name.scope != PCNTR_PE;
}

/* The series that holds `target`, or NULL. Its source sets this. */
extern struct pcntr_series *pcntr_target_series;

/* The fabric traffic that belongs to no single context, or NULL. It is for the getters, and is never sampled. */
extern struct pcntr_series *pcntr_shared_series;

/* Set by the collector once it has run. */
extern void (*pcntr_on_series_end)(struct pcntr_series *series);

/* The next name in a scope; its number is 0 once the output budget can name no more. */
struct pcntr_name pcntr_next_name(enum pcntr_scope scope);

/* For a table's column of type PCNTR_NAME. */
extern const char *const pcntr_scope_names[PCNTR_SCOPES];

static inline uint64_t pcntr_name_as_cell(struct pcntr_name name)
{
    return pcntr_name_cell(name.scope, name.number);
}

enum { PCNTR_NAME_SIZE = 16 };
const char *pcntr_name_text(struct pcntr_name name, char text[PCNTR_NAME_SIZE]);

void pcntr_series_start(struct pcntr_series *series);

/* Writes its last row, after which it may be freed. Does nothing to a series that is not sampled. */
void pcntr_series_end(struct pcntr_series *series);

/* Call before reading a series for the samples table. Returns the one to read: itself, or if its number is 0 the sum of
 * such series, in which this one's share, or if it is that sum every share, is now up to date. */
struct pcntr_series *pcntr_series_update(struct pcntr_series *series);

/* Reads it such that pending is neither below zero nor above what was pending at some instant. */
void pcntr_series_read(struct pcntr_series *series, struct pcntr_sample *sample, bool take_peaks);

/* 0 where it is unknown. */
uint64_t pcntr_sample_pending(const struct pcntr_sample *sample, enum pcntr_direction direction);

/* Copies the known counters, and adds their bits to those that `counters` has. */
void pcntr_sample_export(const struct pcntr_sample *sample, pcntr_counters_t *counters);

#endif
