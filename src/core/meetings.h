/* The collective calls of one communicator, window, file or set of PEs: their count, and which the latest were. */
#ifndef PCNTR_MEETINGS_H
#define PCNTR_MEETINGS_H

#include "base/document.h"
#include "core/awaiting.h"

enum { PCNTR_RECENT_MEETINGS = 8, PCNTR_NO_ROOT = -1 };

/* All zeros is one that has not been started. */
struct pcntr_meetings {
    struct pcntr_steps steps;
    const char *kind;
    struct pcntr_group members; /* of size 0 if unknown. Its list is borrowed until the end */
    struct pcntr_meeting {
        const struct pcntr_site *site;
        int root;                    /* as a rank among the members */
    } recent[PCNTR_RECENT_MEETINGS]; /* by the number of the step */
};

/* These take the lock. The first may be called again once `members`, which can be NULL, are known. `site` is the id of
 * the one that made the group, or 0. */
void pcntr_meetings_start(struct pcntr_meetings *meetings, uint64_t key, const char *kind, uint32_t site,
                          const struct pcntr_group *members);
void pcntr_meetings_end(struct pcntr_meetings *meetings);

/* For the step that has just been taken. Returns its number. */
PCNTR_INLINE uint64_t pcntr_note_meeting(struct pcntr_meetings *meetings, uint64_t step, const struct pcntr_site *site,
                                         int root)
{
    struct pcntr_meeting *meeting = &meetings->recent[step % PCNTR_RECENT_MEETINGS];
    __atomic_store_n(&meeting->site, site, __ATOMIC_RELAXED);
    __atomic_store_n(&meeting->root, root, __ATOMIC_RELAXED);
    return step;
}

/* Adds the list `meetings` to a standstill. Returns whether it has all that are live. Lock held. */
bool pcntr_describe_meetings(struct pcntr_document *standstill);

#endif
