#include "collector/snapshots.h"

#include "collector/states.h"
#include "core/entry.h"

enum { NEEDS_PROGRESS = PCNTR_NEED_KINDS, NEEDS_RETRY, MOST_ROWS_OF_A_CALL = 256 };

static const char *const need_names[] = {[PCNTR_NEEDS_STEP] = "step",
                                         [PCNTR_NEEDS_POSTED] = "posted",
                                         [PCNTR_MAY_NEED_STEP] = "maybe_step",
                                         [PCNTR_NEEDS_LOCK] = "lock",
                                         [PCNTR_MAY_NEED_LOCK] = "maybe_lock",
                                         [PCNTR_NEEDS_ANYONE] = "anyone",
                                         [PCNTR_NEEDS_SEND] = "posted",
                                         [PCNTR_MAY_NEED_RECEIVE] = "maybe_step",
                                         [PCNTR_NEEDS_UNKNOWN] = "unknown",
                                         [NEEDS_PROGRESS] = "progress",
                                         [NEEDS_RETRY] = "retry"};

PCNTR_DECLARE_TABLE(states, {.name = "time_ns"}, {.name = "pe"}, {.name = "late_ns"}, {.name = "thread"},
                    {.name = "inside"}, {.name = "site"}, {.name = "calls"}, {"need", PCNTR_NAME, .names = need_names},
                    {.name = "peer"}, {.name = "key"}, {.name = "step"}, {.name = "next"}, {.name = "instant"});
PCNTR_DECLARE_TABLE(steps, {.name = "time_ns"}, {.name = "pe"}, {"key", .role = PCNTR_KEY},
                    {"steps", .role = PCNTR_SUM});

const struct pcntr_table *const pcntr_states_table = &states_table;
const struct pcntr_table *const pcntr_steps_table = &steps_table;

struct snapshot {
    struct pcntr_rows *rows;
    uint64_t deadline;
    uint64_t id;
    uint64_t late_ns;
};

enum { WIDTH = PCNTR_COUNT_OF(states_columns), NEXT = WIDTH - 2 };

/* The latest state of a thread outside the library, while its next call is not known. */
struct question {
    struct pcntr_thread *thread;
    struct pcntr_stretch stretch;
    bool is_taken;
    size_t offset; /* among the cells, until it is taken */
    uint64_t row[WIDTH];
};

static struct pcntr_text questions; /* an array */

static void ask(const struct pcntr_rows *rows, struct pcntr_thread *thread, const struct pcntr_sighting *seen)
{
    struct question question = {thread, {seen->site, NULL}, .offset = rows->cells.size - sizeof question.row};
    if (rows->cells.failed)
        return;
    memcpy(question.row, rows->cells.data + question.offset, sizeof question.row);
    pcntr_text_bytes(&questions, (const char *)&question, sizeof question);
    pcntr_ask_for_next_call(thread);
}

void pcntr_record_next_calls(struct pcntr_rows *states)
{
    for (size_t at = 0; at < questions.size / sizeof(struct question); at++) {
        struct question *question = (struct question *)questions.data + at;
        const struct pcntr_stretch *answer = &question->thread->answered;
        if (question->stretch.before || PCNTR_LOAD(question->thread->is_asked) ||
            answer->after != question->stretch.after)
            continue;
        question->stretch = *answer;
        question->row[NEXT] = answer->before->id;
        if (question->is_taken)
            pcntr_add_cells(states, question->row, WIDTH);
        else
            memcpy(states->cells.data + question->offset, question->row, sizeof question->row);
    }
}

void pcntr_snapshot_rows_taken(void)
{
    for (size_t at = 0; at < questions.size / sizeof(struct question); at++)
        ((struct question *)questions.data)[at].is_taken = true;
}

static void add_state(const struct snapshot *snapshot, uint32_t thread, const struct pcntr_sighting *seen,
                      uint64_t kind, struct pcntr_need need)
{
    PCNTR_ADD_ROW(snapshot->rows, states, snapshot->deadline, (uint64_t)pcntr_process.pe, snapshot->late_ns, thread,
                  seen->is_inside, seen->site ? seen->site->id : PCNTR_UNKNOWN, seen->calls, kind,
                  pcntr_if_known(need.peer != PCNTR_NO_PE, (uint64_t)need.peer),
                  pcntr_if_known(need.key, need.key & PCNTR_KEY_MASK), pcntr_if_known(need.key, need.step),
                  PCNTR_UNKNOWN, snapshot->id);
}

/* Of several steps of one counter, only the last matters. Returns how many needs are left. */
static uint32_t merge_needs(struct pcntr_need merged[MOST_ROWS_OF_A_CALL], const struct pcntr_site *site,
                            const struct pcntr_thread *thread)
{
    static struct pcntr_needs room;
    const struct pcntr_needs *needs = pcntr_needs_at(site, &thread->needs, &room);
    uint32_t kept = 0;
    for (uint32_t next = 0, count = PCNTR_LOAD(needs->count); next < count; next++) {
        struct pcntr_need need = pcntr_need_at(needs, next);
        uint32_t at = 0;
        while (at < kept &&
               (merged[at].peer != need.peer || merged[at].key != need.key || merged[at].kind != need.kind))
            at++;
        if (at == MOST_ROWS_OF_A_CALL) {
            merged[at - 1] = (struct pcntr_need){.peer = PCNTR_NO_PE, .kind = PCNTR_NEEDS_UNKNOWN};
            break;
        }
        if (at == kept || need.step > merged[at].step)
            merged[at] = need;
        kept += at == kept;
    }
    return kept;
}

/* A row for each thing that the thread's call needs, or one without a need. */
static void add_thread(const struct snapshot *snapshot, struct pcntr_thread *thread, const struct pcntr_sighting *seen)
{
    if (!seen->is_inside) {
        add_state(snapshot, thread->id, seen, pcntr_if_known(pcntr_is_empty_poll(seen->site, seen->calls), NEEDS_RETRY),
                  (struct pcntr_need){.peer = PCNTR_NO_PE});
        ask(snapshot->rows, thread, seen);
        return;
    }
    struct pcntr_need needs[MOST_ROWS_OF_A_CALL];
    uint32_t count = merge_needs(needs, seen->site, thread);
    for (uint32_t at = 0; at < count; at++)
        add_state(snapshot, thread->id, seen, needs[at].kind, needs[at]);
    struct pcntr_need target = {.peer = pcntr_target_of(seen->site)};
    if (!count || target.peer != PCNTR_NO_PE)
        add_state(snapshot, thread->id, seen, pcntr_if_known(target.peer != PCNTR_NO_PE, NEEDS_PROGRESS), target);
}

static void add_steps(uint64_t key, uint64_t gain, bool has_ended, void *argument)
{
    const struct snapshot *snapshot = argument;
    PCNTR_ADD_ROW(snapshot->rows, steps, snapshot->deadline, (uint64_t)pcntr_process.pe, key & PCNTR_KEY_MASK,
                  pcntr_if_known(!has_ended, gain));
}

void pcntr_record_steps(struct pcntr_rows *steps, uint64_t time_ns)
{
    pcntr_visit_new_steps(add_steps, &(struct snapshot){.rows = steps, .deadline = time_ns});
}

void pcntr_take_snapshot(struct pcntr_rows *states, struct pcntr_rows *steps, uint64_t deadline, uint64_t id,
                         uint64_t now)
{
    static const struct pcntr_sighting before_first_call;
    struct snapshot snapshot = {states, deadline, id, now - deadline};
    pcntr_record_next_calls(states);
    pcntr_text_clear(&questions);
    if (!pcntr_threads)
        add_state(&snapshot, 0, &before_first_call, PCNTR_UNKNOWN, (struct pcntr_need){.peer = PCNTR_NO_PE});
    PCNTR_EACH_LIVE_THREAD (thread) {
        const struct pcntr_sighting *seen = pcntr_sighting_of(thread->id);
        if (seen)
            add_thread(&snapshot, thread, seen);
    }
    pcntr_record_steps(steps, deadline);
}
