#include "collector/code/code.h"

#include "base/io.h"
#include "base/io_thread.h"
#include "base/memory.h"
#include "base/settings.h"
#include "collector/code/target.h"
#include "core/python.h"

/* The first perf_event_open on a host takes some milliseconds, after which the snapshot is past. */
#define LONGEST_OPENING PCNTR_MILLISECOND

/* About as long as a probe lets its thread run, plus the spread of undisturbed wake-ups. */
#define OVERDUE (35 * PCNTR_MICROSECOND)
#define LATENESS_STEP (PCNTR_MICROSECOND / 4)

enum { SAMPLES_IN_MEAN = 16, TRIES_FOR_A_STACK = 8 };

static const char *const doing_names[] = {
    [PCNTR_DOING_CALL] = "call",      [PCNTR_DOING_COMPUTING] = "computing", [PCNTR_DOING_KERNEL] = "kernel",
    [PCNTR_DOING_FILE] = "file",      [PCNTR_DOING_WAITING] = "waiting",     [PCNTR_DOING_SLEEPING] = "sleeping",
    [PCNTR_DOING_RUNNING] = "running"};

PCNTR_DECLARE_TABLE(code, {.name = "time_ns"}, {.name = "pe"}, {.name = "thread"}, {.name = "site"},
                    {"doing", PCNTR_NAME, .names = doing_names}, {.name = "frame"}, {.name = "others"},
                    {.name = "instant"});

const struct pcntr_table *const pcntr_code_table = &code_table;

static const struct pcntr_method *method; /* NULL if the code is not sampled */
static const char *refusal;
static struct pcntr_thread_identity init_thread;
static bool has_thread;
static uint64_t due_deadline; /* 0 if no sample is due */
static uint64_t due_id;

/* These belong to the code thread while `is_busy`, and else to the collector. */
static bool is_busy;
static uint64_t deadline, instant_id;
static bool is_overdue;
static struct choice {
    struct pcntr_thread_identity identity;
    struct pcntr_thread *thread;
} chosen[PCNTR_MOST_PROBES];
static int chosen_count;
static struct pcntr_rows ready = {.table = &code_table};
static uint64_t cpu_ns_per_sample;

static struct pcntr_target *targets[PCNTR_MOST_PROBES]; /* by probe */

static void release(int probe)
{
    if (targets[probe] && targets[probe]->probe_state == PCNTR_PROBE_OPEN)
        method->close(probe);
    if (targets[probe] && targets[probe]->activity_file >= 0)
        pcntr_close(targets[probe]->activity_file);
    pcntr_free(targets[probe]);
    targets[probe] = NULL;
}

static void release_all(void *unused)
{
    (void)unused;
    for (int probe = 0; probe < PCNTR_MOST_PROBES; probe++)
        release(probe);
}

static void open_probe(struct pcntr_target *target)
{
    const char *why = method->open(target->probe, target->identity.id);
    target->probe_state = why ? PCNTR_PROBE_REFUSED : PCNTR_PROBE_OPEN;
    if (why && !refusal && strcmp(why, "gone") != 0) {
        PCNTR_STORE(refusal, why);
        pcntr_metadata_changed();
    }
}

static void follow_choice(int probe)
{
    const struct choice *choice = probe < chosen_count ? &chosen[probe] : NULL;
    if (!choice || (targets[probe] && targets[probe]->identity.id != choice->identity.id))
        release(probe);
    if (choice && !targets[probe] && (targets[probe] = pcntr_allocate(sizeof **targets))) {
        targets[probe]->identity = choice->identity;
        targets[probe]->probe = probe;
        targets[probe]->activity_file = pcntr_may_keep_files_open() ? pcntr_open_activity(choice->identity.id) : -1;
        /* Its id may be another process's by now. */
        if (pcntr_activity_of(choice->identity.id, -1, &(struct pcntr_registers){0}) != PCNTR_DOING_NOTHING)
            open_probe(targets[probe]);
    }
    if (choice && targets[probe]) {
        targets[probe]->thread = choice->thread;
        targets[probe]->identity.python_state = choice->identity.python_state;
    }
}

static void add_row(const struct pcntr_target *target)
{
    if (target->doing != PCNTR_DOING_NOTHING)
        PCNTR_ADD_ROW(&ready, code, deadline, (uint64_t)pcntr_process.pe,
                      target->thread ? target->thread->id : PCNTR_UNKNOWN,
                      target->site ? target->site->id : PCNTR_UNKNOWN, target->doing, pcntr_path_id(&target->path),
                      target->other_threads, instant_id);
}

static void sample_targets(void)
{
    static uint64_t counted_cpu_ns;
    for (int probe = 0; probe < chosen_count; probe++)
        if (targets[probe])
            pcntr_begin_sample(targets[probe], method, is_overdue);
    for (int probe = 0; probe < chosen_count; probe++) {
        if (targets[probe]) {
            pcntr_end_sample(targets[probe], method);
            add_row(targets[probe]);
        }
    }
    uint64_t cpu_ns = pcntr_clock(CLOCK_THREAD_CPUTIME_ID);
    uint64_t latest = counted_cpu_ns ? pcntr_ahead(cpu_ns, counted_cpu_ns) : 0;
    cpu_ns_per_sample = (cpu_ns_per_sample * (SAMPLES_IN_MEAN - 1) + latest) / SAMPLES_IN_MEAN;
    counted_cpu_ns = cpu_ns;
}

static void sample(void *unused)
{
    (void)unused;
    uint64_t began_ns = pcntr_now();
    for (int probe = 0; probe < PCNTR_MOST_PROBES; probe++)
        follow_choice(probe);
    if (pcntr_now() < began_ns + LONGEST_OPENING)
        sample_targets();
    PCNTR_STORE(is_busy, false);
}

void pcntr_code_begin(void)
{
    if (!pcntr_settings()->stacks)
        return;
    pcntr_python_start();
    init_thread = pcntr_identify_thread();
    if (pcntr_settings()->code != PCNTR_CODE_OFF)
        method = pcntr_settings()->code == PCNTR_CODE_SIGNAL ? &pcntr_signal_method : &pcntr_perf_method;
}

void pcntr_code_start(void)
{
    const char *pes = pcntr_settings()->pes;
    has_thread = method && (!pes || pcntr_list_has(pes, (uint64_t)pcntr_process.pe)) &&
                 pcntr_io_thread_start(&pcntr_code_thread, NULL) == 0;
}

/* A task must have begun before the next is handed over. */
static void await_task(void)
{
    while (PCNTR_LOAD(is_busy))
        nanosleep(&(struct timespec){.tv_nsec = (long)PCNTR_FINEST_INTERVAL}, NULL);
}

void pcntr_code_stop(void)
{
    await_task();
    pcntr_io_thread_run(&pcntr_code_thread, release_all, NULL);
    pcntr_io_thread_end(&pcntr_code_thread);
    has_thread = false;
}

void pcntr_code_note_snapshot(struct pcntr_slots slots, uint64_t instant, uint64_t id, uint64_t late_ns)
{
    /* It settles where a tenth of the wake-ups are prompter. */
    static uint64_t usual_late_ns = OVERDUE;
    usual_late_ns += late_ns < usual_late_ns ? -pcntr_min(9 * LATENESS_STEP, usual_late_ns - late_ns) : LATENESS_STEP;
    if (!has_thread || PCNTR_LOAD(is_busy) ||
        pcntr_next_sample(slots, instant - 1, pcntr_code_interval(slots, cpu_ns_per_sample, instant)) != instant)
        return;
    due_deadline = instant;
    due_id = id;
    is_overdue = late_ns > usual_late_ns + OVERDUE;
}

/* The thread that called init, and then those that have made calls for longest. */
static void choose_threads(void)
{
    chosen[0] = (struct choice){init_thread, NULL};
    chosen_count = 1;
    PCNTR_EACH_LIVE_THREAD (thread) {
        struct choice choice = {
            {thread->identity.id, thread->identity.stack_pointer, PCNTR_LOAD(thread->identity.python_state)}, thread};
        if (choice.identity.id == init_thread.id) {
            chosen[0] = choice;
            continue;
        }
        /* The list has the newest first. */
        chosen_count += chosen_count < PCNTR_MOST_PROBES;
        memmove(chosen + 2, chosen + 1, (size_t)(chosen_count - 2) * sizeof *chosen);
        chosen[1] = choice;
    }
}

void pcntr_code_hand_over(void)
{
    if (!due_deadline)
        return;
    deadline = due_deadline;
    instant_id = due_id;
    due_deadline = 0;
    choose_threads();
    PCNTR_STORE(is_busy, true);
    pcntr_io_thread_hand(&pcntr_code_thread, sample, NULL);
}

static void sample_into(void *samples)
{
    for (int probe = 0; probe < PCNTR_MOST_PROBES; probe++) {
        follow_choice(probe);
        struct pcntr_target *target = targets[probe];
        struct pcntr_code_sample *sample = (struct pcntr_code_sample *)samples + probe;
        for (int tries = 0; target && tries < TRIES_FOR_A_STACK && (!tries || !target->path.depth); tries++) {
            pcntr_begin_sample(target, method, false);
            pcntr_end_sample(target, method);
        }
        sample->thread = target ? target->thread : NULL;
        sample->doing = target && target->doing != PCNTR_DOING_NOTHING ? doing_names[target->doing] : NULL;
        if (sample->doing) {
            sample->path = target->path;
            /* Among the frames, its lines are looked up before the program is rebuilt. */
            pcntr_path_id(&target->path);
        }
    }
}

int pcntr_code_sample_now(struct pcntr_code_sample samples[PCNTR_MOST_PROBES])
{
    if (!has_thread)
        return 0;
    pcntr_unlock();
    await_task();
    pcntr_lock();
    choose_threads();
    pcntr_unlock();
    pcntr_io_thread_run(&pcntr_code_thread, sample_into, samples);
    pcntr_lock();
    return chosen_count;
}

void pcntr_code_take_rows(struct pcntr_rows *rows)
{
    if (!PCNTR_LOAD(is_busy) && (ready.cells.size || ready.cells.failed))
        pcntr_move_rows(rows, &ready);
}

void pcntr_code_describe(struct pcntr_document *metadata)
{
    pcntr_doc_object(metadata, "code");
    pcntr_doc_text(metadata, "method", method ? method->name : NULL);
    pcntr_doc_text(metadata, "refusal", PCNTR_LOAD(refusal));
    pcntr_doc_end(metadata);
}
