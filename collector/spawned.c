#include "collector/spawned.h"

#include "base/log.h"
#include "collector/identity.h"
#include "core/process.h"

/* From the return of the spawn. A parent that ends sooner waits out the rest, unless their run appears. */
#define TIME_TO_START PCNTR_SECOND

static uint64_t first_spawn_ns;
static bool is_reported;

void pcntr_note_spawn(void)
{
    if (!PCNTR_LOAD(first_spawn_ns))
        PCNTR_STORE(first_spawn_ns, pcntr_now());
}

bool pcntr_spawn_is_unreported(void)
{
    return PCNTR_LOAD(first_spawn_ns) && !PCNTR_LOAD(is_reported);
}

void pcntr_report_spawned(bool last_chance)
{
    char path[PCNTR_PATH_SIZE];
    if (!pcntr_spawn_is_unreported())
        return;
    bool found;
    bool is_overdue;
    for (;; nanosleep(&(struct timespec){.tv_nsec = (long)(10 * PCNTR_MILLISECOND)}, NULL)) {
        is_overdue = pcntr_now() - PCNTR_LOAD(first_spawn_ns) >= TIME_TO_START;
        found = pcntr_directory_find_spawned(pcntr_identity.launcher, path);
        if (found || is_overdue || !last_chance)
            break;
    }
    if (found)
        pcntr_warn("spawned",
                   "the program spawned processes, which are not part of this run. Each spawn is a run of its own in a "
                   "subdirectory, such as %.400s",
                   path);
    else if (is_overdue)
        pcntr_warn(
            "spawned",
            "the program spawned processes, which are not part of this run, and no run of theirs has appeared in "
            "%.300s. The launcher starts them with its own environment, which pcntr-exec after the launcher does "
            "not change; to record them, use `pcntr run -- LAUNCHER ...`, or spawn `pcntr-exec PROGRAM`",
            pcntr_identity.destination.output);
    else
        return;
    PCNTR_STORE(is_reported, true);
}
