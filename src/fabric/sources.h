/* What the metadata says about the fabric layer. Everything here needs the lock unless it says so. */
#ifndef PCNTR_FABRIC_SOURCES_H
#define PCNTR_FABRIC_SOURCES_H

#include "core/text.h"
#include "fabric/counter.h"

#pragma GCC visibility push(hidden)

/* From the best to the worst. A PE with several reports the worst that carried traffic. */
enum pcntr_completion_source {
    PCNTR_FROM_HOOKED_COUNTER,
    PCNTR_FROM_POLLED_COUNTER,
    PCNTR_FROM_FOLLOWED_COUNTER,
    PCNTR_FROM_MIRRORED_COUNTER,
    PCNTR_FROM_QUEUE,
    PCNTR_FROM_JOINT_COUNTER,
    PCNTR_FROM_NOWHERE
};

enum pcntr_completion_source pcntr_sources_of_counter(const struct pcntr_event_counter *counter);

void pcntr_sources_note_domain(const struct pcntr_domain *domain, const struct fi_info *info,
                               struct pcntr_library library);
void pcntr_sources_note_completions(enum pcntr_direction direction, enum pcntr_completion_source source, bool is_used);

/* `gap` says why a domain has no such counter, or is NULL. */
void pcntr_sources_note_target(enum pcntr_completion_source source, bool leaves_out_reads, const char *gap);

void pcntr_sources_note_errors(void);

/* Warns that something goes untapped, for a static reason. Takes the lock. */
void pcntr_sources_give_up(const char *reason, const char *remedy);

void pcntr_sources_describe(struct pcntr_text *json);

#pragma GCC visibility pop

#endif
