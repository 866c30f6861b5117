#include "shmem/contexts.h"

#include "base/log.h"
#include "base/memory.h"
#include "core/completion.h"
#include "shmem/steps.h"

bool pcntr_shmem_counts;
uintptr_t pcntr_shmem_default_handle;

static bool thread_level_is_multiple;
static struct pcntr_group *world;

static struct pcntr_group *group_of(void *team)
{
#if PCNTR_HAS_TEAMS
    if (team) {
        shmem_team_t world_team = *PCNTR_PREDEFINED(shmem_team_t, SHMEM_TEAM_WORLD);
        int size = REAL(shmem_team_n_pes)(team);
        int *members = size > 0 ? pcntr_allocate((size_t)size * sizeof *members) : NULL;
        if (!members) {
            pcntr_warn_out_of_memory();
            return NULL;
        }
        for (int rank = 0; rank < size; rank++)
            members[rank] = REAL(shmem_team_translate_pe)(team, rank, world_team);
        struct pcntr_group *group = pcntr_group_of(members, size);
        pcntr_free(members);
        return group;
    }
#endif
    (void)team;
    return world;
}

void pcntr_shmem_context_made(shmem_ctx_t context, long options, void *team)
{
    struct pcntr_context_plan plan = {.handle = (uintptr_t)context, .scope = PCNTR_CTX, .group = group_of(team)};
    if (options & SHMEM_CTX_PRIVATE) {
        plan.kind = "private";
    } else if (options & SHMEM_CTX_SERIALIZED) {
        plan.kind = "serialized";
    } else {
        plan.kind = "plain";
        plan.concurrent = thread_level_is_multiple;
    }
    plan.parent = team;
    pcntr_context_open(&plan);
}

uint64_t pcntr_shmem_context_going(uintptr_t context)
{
    return pcntr_context_serial(context);
}

/* The handle and serial of a live context that `matches`; a serial of 0 if there is none. */
static uint64_t find_context(bool (*matches)(const struct pcntr_context *, const void *), const void *team,
                             uintptr_t *handle)
{
    uint64_t serial = 0;
    pcntr_lock();
    for (const struct pcntr_context *context = pcntr_contexts; context && !serial; context = context->next) {
        if (matches(context, team)) {
            serial = context->serial;
            *handle = context->handle;
        }
    }
    pcntr_unlock();
    return serial;
}

static bool is_of_team(const struct pcntr_context *context, const void *team)
{
    return team && context->parent == team;
}

static bool is_of_shmem(const struct pcntr_context *context, const void *unused)
{
    (void)unused;
    return context->series.name.scope == PCNTR_CTX;
}

static void close_all(bool (*matches)(const struct pcntr_context *, const void *), const void *team)
{
    uintptr_t handle = 0;
    for (uint64_t serial; (serial = find_context(matches, team, &handle));)
        pcntr_context_close(handle, serial);
}

void pcntr_shmem_team_going(void *team)
{
    close_all(is_of_team, team);
}

void pcntr_shmem_contexts_start(bool threads_run_at_once)
{
    thread_level_is_multiple = threads_run_at_once;
    world = pcntr_group_of(NULL, pcntr_process.pes);
    pcntr_shmem_steps_start();
    /* After a finalize and a second init, the default context goes on from its earlier counts. */
    if (pcntr_context_serial(pcntr_shmem_default_handle))
        return;
    pcntr_context_open(&(struct pcntr_context_plan){.handle = pcntr_shmem_default_handle,
                                                    .scope = PCNTR_DEFAULT,
                                                    .kind = "default",
                                                    .group = world,
                                                    .concurrent = threads_run_at_once});
}

void pcntr_shmem_contexts_complete(void)
{
    pcntr_lock();
    PCNTR_EACH (context, pcntr_contexts)
        if (context->series.name.scope != PCNTR_WIN)
            pcntr_complete_quiet(context);
    pcntr_unlock();
}

void pcntr_shmem_contexts_end(void)
{
    close_all(is_of_shmem, NULL);
}
