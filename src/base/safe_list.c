#include "base/safe_list.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/cell.h"
#include "base/memory.h"

#define VERSION_ORDER(major, minor) ((major)*1000L + (minor))

static const struct {
    const char *id;
    const char *lacks;
} actions[] = {
#define PCNTR_ACTION(ACTION, id, does, lacks) {id, lacks},
#include "base/safe_actions.def"
#undef PCNTR_ACTION
};

static const struct row {
    enum pcntr_action action;
    const char *subject;
    long oldest;
    long newest;
} rows[] = {
#define PCNTR_SAFE(ACTION, subject, major, minor, newest_major, newest_minor, evidence)                                \
    {PCNTR_SAFE_##ACTION, subject, VERSION_ORDER(major, minor), VERSION_ORDER(newest_major, newest_minor)},
#include "base/safe_list.def"
#undef PCNTR_SAFE
};

struct pcntr_omission *pcntr_omissions;

bool pcntr_is_safe(enum pcntr_action action, struct pcntr_subject subject)
{
    long version = VERSION_ORDER(subject.major, subject.minor);
    for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++)
        if (row->action == action && strcmp(row->subject, subject.name) == 0 && version >= row->oldest &&
            version <= row->newest)
            return true;
    return false;
}

void pcntr_leave_out(enum pcntr_action action, struct pcntr_subject subject)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct pcntr_omission omission = {.action = actions[action].id, .lacks = actions[action].lacks};
    snprintf(omission.subject, sizeof omission.subject, "%.64s %d.%d", subject.name, subject.major, subject.minor);
    pthread_mutex_lock(&lock);
    bool is_known = false;
    PCNTR_EACH (other, pcntr_omissions)
        is_known = is_known || (other->action == omission.action && strcmp(other->subject, omission.subject) == 0);
    struct pcntr_omission *kept = is_known ? NULL : pcntr_allocate(sizeof *kept);
    if (kept) {
        omission.next = pcntr_omissions;
        *kept = omission;
        PCNTR_STORE(pcntr_omissions, kept);
    }
    pthread_mutex_unlock(&lock);
}

bool pcntr_may(enum pcntr_action action, struct pcntr_subject subject)
{
    bool is_safe = pcntr_is_safe(action, subject);
    if (!is_safe)
        pcntr_leave_out(action, subject);
    return is_safe;
}
