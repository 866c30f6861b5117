#include "collector/snapshots.h"

#include "collector/states.h"
#include "core/thread.h"

enum { NEEDS_PROGRESS = PCNTR_NEED_KINDS };

static const char *const need_names[] = {
    [PCNTR_NEEDS_STEP] = "step",  [PCNTR_NEEDS_POSTED] = "posted",      [PCNTR_MAY_NEED_STEP] = "maybe_step",
    [PCNTR_NEEDS_LOCK] = "lock",  [PCNTR_MAY_NEED_LOCK] = "maybe_lock", [PCNTR_NEEDS_ANYONE] = "anyone",
    [NEEDS_PROGRESS] = "progress"};

PCNTR_DECLARE_TABLE(states, {.name = "time_ns"}, {.name = "pe"}, {.name = "late_ns"}, {.name = "thread"},
                    {.name = "inside"}, {.name = "site"}, {.name = "calls"}, {"need", PCNTR_NAME, .names = need_names},
                    {.name = "peer"}, {.name = "key"}, {.name = "step"});
PCNTR_DECLARE_TABLE(steps, {.name = "time_ns"}, {.name = "pe"}, {"key", .role = PCNTR_KEY},
                    {"steps", .role = PCNTR_SUM});

const struct pcntr_table *const pcntr_states_table = &states_table;
const struct pcntr_table *const pcntr_steps_table = &steps_table;

struct snapshot {
    struct pcntr_rows *rows;
    uint64_t deadline;
    uint64_t late_ns;
};

static void add_state(const struct snapshot *snapshot, uint32_t thread, const struct pcntr_sighting *seen,
                      uint64_t kind, struct pcntr_need need)
{
    PCNTR_ADD_ROW(snapshot->rows, states, snapshot->deadline, (uint64_t)pcntr_process.pe, snapshot->late_ns, thread,
                  seen->is_inside, seen->site ? seen->site->id : PCNTR_UNKNOWN, seen->calls, kind,
                  pcntr_if_known(need.peer != PCNTR_NO_PE, (uint64_t)need.peer),
                  pcntr_if_known(need.key, need.key & PCNTR_KEY_MASK), pcntr_if_known(need.key, need.step));
}

static int target_of(const struct pcntr_site *site)
{
    const struct pcntr_group *group = __atomic_load_n(&site->shard, __ATOMIC_RELAXED)->group;
    int rank = PCNTR_LOAD(site->target);
    return group && rank >= 0 && rank < group->size ? pcntr_group_pe(group, rank) : PCNTR_NO_PE;
}

/* A row for each thing that the thread's call needs, or one without a need. */
static void add_thread(const struct snapshot *snapshot, const struct pcntr_thread *thread,
                       const struct pcntr_sighting *seen)
{
    struct pcntr_needs room;
    const struct pcntr_needs *needs = seen->is_inside ? pcntr_needs_at(seen->site, &thread->needs, &room) : &room;
    uint32_t count = seen->is_inside ? PCNTR_LOAD(needs->count) : 0;
    for (const struct pcntr_need *need = needs->list; need < needs->list + count; need++)
        add_state(snapshot, thread->id, seen, PCNTR_LOAD(need->kind),
                  (struct pcntr_need){
                      .key = PCNTR_LOAD(need->key), .step = PCNTR_LOAD(need->step), .peer = PCNTR_LOAD(need->peer)});
    struct pcntr_need target = {.peer = seen->is_inside ? target_of(seen->site) : PCNTR_NO_PE};
    if (!count || target.peer != PCNTR_NO_PE)
        add_state(snapshot, thread->id, seen, pcntr_if_known(target.peer != PCNTR_NO_PE, NEEDS_PROGRESS), target);
}

static void add_steps(uint64_t key, uint64_t gain, bool has_ended, void *argument)
{
    const struct snapshot *snapshot = argument;
    PCNTR_ADD_ROW(snapshot->rows, steps, snapshot->deadline, (uint64_t)pcntr_process.pe, key & PCNTR_KEY_MASK,
                  pcntr_if_known(!has_ended, gain));
}

void pcntr_take_snapshot(struct pcntr_rows *states, struct pcntr_rows *steps, uint64_t deadline, uint64_t now)
{
    static const struct pcntr_sighting before_first_call;
    struct snapshot snapshot = {states, deadline, now - deadline};
    if (!pcntr_threads)
        add_state(&snapshot, 0, &before_first_call, PCNTR_UNKNOWN, (struct pcntr_need){.peer = PCNTR_NO_PE});
    PCNTR_EACH_LIVE_THREAD (thread) {
        const struct pcntr_sighting *seen = pcntr_sighting_of(thread->id);
        if (seen)
            add_thread(&snapshot, thread, seen);
    }
    snapshot.rows = steps;
    pcntr_visit_new_steps(add_steps, &snapshot);
}
