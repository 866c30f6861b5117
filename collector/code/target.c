#include "collector/code/target.h"

#include <string.h>

#include "base/table.h"
#include "collector/code/walk.h"
#include "core/python.h"

enum { SUSPICIOUS_SAMPLES = 32, REGIONS_PER_CENSUS = 8 };

static const char *const openmp_libraries[] = {"libgomp",  "libomp.",   "libomp-", "libiomp",
                                               "libnvomp", "libcraymp", NULL};
static const char *const own_libraries[] = {"libpcntr", NULL};

static uintptr_t marker_of(const struct pcntr_target *target)
{
    return target->thread ? PCNTR_LOAD(target->thread->marker) : PCNTR_HAS_LEFT;
}

static bool is_in_call(uintptr_t marker)
{
    return !(marker & PCNTR_HAS_LEFT);
}

static bool goes_through(const struct pcntr_path *path, const char *const *libraries)
{
    for (int at = 0; at < path->depth; at++)
        if (pcntr_is_named(path->places[at].module->path, libraries))
            return true;
    return false;
}

/* Python's own frames take the place of the interpreter's. */
static void add_python(struct pcntr_target *target)
{
    struct pcntr_place python[PCNTR_PATH_DEPTH / 2];
    struct pcntr_path *path = &target->path;
    int count = pcntr_python_frames(target->identity.python_state, python, PCNTR_COUNT_OF(python));
    if (!count)
        return;
    int under = pcntr_frames_under_python(path->places, path->depth);
    path->depth = under < PCNTR_PATH_DEPTH - count ? under : PCNTR_PATH_DEPTH - count;
    memcpy(path->places + path->depth, python, (size_t)count * sizeof *python);
    path->depth += count;
    path->is_whole = count < (int)PCNTR_COUNT_OF(python);
}

/* A call's callers stand still, so its stack can be told from those that the site knows without stopping the thread. */
static bool recognize_call(struct pcntr_target *target, uintptr_t marker)
{
    const struct pcntr_site *site = pcntr_marked_site(marker);
    const struct pcntr_stack *stack = pcntr_stack_in_use(&site->stacks, &target->caught.stack);
    if (!stack)
        return false;
    target->identity.stack_pointer = PCNTR_LOAD(stack->slots[0]);
    target->path.depth = stack->depth;
    memcpy(target->path.places, stack->places, (size_t)stack->depth * sizeof *stack->places);
    add_python(target);
    return true;
}

/* Keeps the frames from the site outwards. */
static void leave_library(struct pcntr_path *path, const struct pcntr_site *site)
{
    int inside = 0;
    while (inside < path->depth && path->places[inside].address != site->address)
        inside++;
    path->depth -= inside;
    memmove(path->places, path->places + inside, (size_t)path->depth * sizeof *path->places);
}

static void count_other_threads(struct pcntr_target *target)
{
    if (target->doing == PCNTR_DOING_SLEEPING) {
        target->other_threads = pcntr_count_busy_threads(target->identity.id, 1);
    } else if (goes_through(&target->path, openmp_libraries)) {
        uint64_t number = target->samples_in_regions++;
        if (number < REGIONS_PER_CENSUS || number % REGIONS_PER_CENSUS == 0)
            target->other_threads = pcntr_count_busy_threads(target->identity.id, UINT64_MAX);
    }
}

/* After the native frames have been walked. */
static void conclude(struct pcntr_target *target, enum pcntr_doing doing)
{
    struct pcntr_path *path = &target->path;
    target->site = pcntr_marked_site(target->caught.seen);
    if (is_in_call(target->caught.seen)) {
        target->doing = PCNTR_DOING_CALL;
        leave_library(path, target->site);
        /* A call that was over too soon says nothing about whether its callers can be known. */
        if (!path->depth &&
            (marker_of(target) != target->caught.seen || pcntr_site_calls(target->site) != target->calls))
            target->site = NULL;
        if (!path->depth)
            return;
    } else if (goes_through(path, own_libraries)) {
        /* It has entered a call since the marker was read. */
        target->doing = PCNTR_DOING_CALL;
        target->site = NULL;
        path->depth = 0;
        return;
    } else {
        target->doing = doing == PCNTR_DOING_COMPUTING && pcntr_path_uses_file(path) ? PCNTR_DOING_FILE : doing;
        count_other_threads(target);
    }
    add_python(target);
}

static void walk_caught(struct pcntr_target *target)
{
    target->identity.stack_pointer = target->caught.registers.stack_pointer;
    pcntr_walk_copy(&target->path, target->caught.registers, &target->caught.stack);
}

static void copy_around_stack_pointer(struct pcntr_target *target, struct pcntr_stack_copy *copy)
{
    uintptr_t middle = target->identity.stack_pointer;
    pcntr_copy_stack(copy, middle - PCNTR_LARGEST_COPY / 2, middle + PCNTR_LARGEST_COPY / 2);
}

void pcntr_begin_sample(struct pcntr_target *target, const struct pcntr_method *method, bool is_overdue)
{
    struct pcntr_catch *caught = &target->caught;
    bool has_probe = target->probe_state == PCNTR_PROBE_OPEN;
    target->is_armed = false;
    target->other_threads = PCNTR_UNKNOWN;
    target->path.depth = 0;
    target->path.is_whole = false;
    caught->watched = target->thread ? &target->thread->marker : NULL;
    caught->seen = marker_of(target);
    target->calls = is_in_call(caught->seen) ? pcntr_site_calls(pcntr_marked_site(caught->seen)) : 0;
    /* A catch that comes much later is fair only if it is made whatever the thread is doing now. */
    if (is_in_call(caught->seen) && (method->is_prompt || !has_probe) && recognize_call(target, caught->seen)) {
        target->doing = PCNTR_DOING_CALL;
        target->site = pcntr_marked_site(caught->seen);
        return;
    }
    enum pcntr_doing doing = pcntr_activity_of(target->identity.id, target->activity_file, &caught->registers);
    if (doing == PCNTR_DOING_NOTHING) {
        target->doing = doing;
    } else if (doing != PCNTR_DOING_RUNNING) {
        uintptr_t start = caught->registers.stack_pointer;
        pcntr_copy_stack(&caught->stack, start, start + PCNTR_SMALLEST_PAGE);
        walk_caught(target);
        conclude(target, doing);
    } else if (has_probe) {
        target->earlier_stack.size = 0;
        target->is_overdue = is_overdue && method->is_prompt;
        if ((target->kernel_suspicion && target->kernel_suspicion--) || target->is_overdue)
            copy_around_stack_pointer(target, &target->earlier_stack);
        target->is_armed = true;
        method->arm(target->probe, caught);
    } else {
        conclude(target, doing);
    }
}

static bool is_in_system_call(struct pcntr_target *target)
{
    copy_around_stack_pointer(target, &target->caught.stack);
    uintptr_t place = pcntr_search_for_system_call(&target->path, &target->caught.stack);
    target->identity.stack_pointer = place ? place : target->identity.stack_pointer;
    return place;
}

/* Whether it was in one when the probe was armed. If that call's frames are still there after the thread has been back
 * in the program, the call may have returned long before. */
static bool has_left_system_call(struct pcntr_target *target)
{
    struct pcntr_path *then = &target->path;
    struct pcntr_path now;
    if (!pcntr_search_for_system_call(then, &target->earlier_stack))
        return false;
    copy_around_stack_pointer(target, &target->earlier_stack);
    pcntr_search_for_system_call(&now, &target->earlier_stack);
    if (now.depth == then->depth && memcmp(now.places, then->places, (size_t)now.depth * sizeof *now.places) == 0)
        then->depth = 0;
    return then->depth;
}

void pcntr_end_sample(struct pcntr_target *target, const struct pcntr_method *method)
{
    if (!target->is_armed)
        return;
    enum pcntr_outcome outcome = method->await(target->probe);
    if (outcome == PCNTR_WAS_IN_KERNEL || outcome == PCNTR_STAYS_IN_KERNEL) {
        target->kernel_suspicion = SUSPICIOUS_SAMPLES;
        bool is_placed =
            (outcome == PCNTR_STAYS_IN_KERNEL && is_in_system_call(target)) || has_left_system_call(target);
        conclude(target, is_placed ? PCNTR_DOING_COMPUTING : PCNTR_DOING_KERNEL);
    } else if (outcome == PCNTR_CAUGHT) {
        /* A kernel that does not pre-empt itself lets the collector run only when a system call ends. The probe then
         * catches whatever comes next. */
        if (!target->is_overdue || !has_left_system_call(target))
            walk_caught(target);
        conclude(target, PCNTR_DOING_COMPUTING);
    } else {
        conclude(target, outcome == PCNTR_IN_PAGE_FAULTS ? PCNTR_DOING_KERNEL : PCNTR_DOING_RUNNING);
    }
}
