/* The sixth rule: whatever goes beyond forwarding a call and counting it is done only where safe_list.def lists it. */
#ifndef PCNTR_SAFE_LIST_H
#define PCNTR_SAFE_LIST_H

#include <stdbool.h>

enum pcntr_action {
#define PCNTR_ACTION(ACTION, ...) PCNTR_SAFE_##ACTION,
#include "base/safe_actions.def"
#undef PCNTR_ACTION
};

/* A library, or a provider of libfabric, as safe_list.def names it. */
struct pcntr_subject {
    const char *name;
    int major;
    int minor;
};

bool pcntr_is_safe(enum pcntr_action action, struct pcntr_subject subject);

/* Notes for the metadata that an action was left out because the subject is not listed. Thread safe. */
void pcntr_leave_out(enum pcntr_action action, struct pcntr_subject subject);

/* Whether the action is safe. If not, it is noted as left out. */
bool pcntr_may(enum pcntr_action action, struct pcntr_subject subject);

struct pcntr_omission {
    struct pcntr_omission *next;
    const char *action;
    const char *lacks;
    char subject[96]; /* with its version */
};

extern struct pcntr_omission *pcntr_omissions; /* newest first */

#endif
