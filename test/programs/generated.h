/* For the programs that test/generated_waits.py scripts. Each argument is a step:
 * KIND,GROUP,WAITER,LATE,IN_THREAD,DELAY_MS. The two PEs are ranks in the group, and LATE sleeps for the delay. */
#ifndef TEST_GENERATED_H
#define TEST_GENERATED_H

#include "check.h"

struct step {
    char kind[32];
    int group;
    int waiter;
    int late;
    int in_thread;
    int delay_ms;
};

struct kind {
    const char *name;
    void (*play)(void);
};

/* clang-format off */
#define KIND(name) {#name, name}
/* clang-format on */

static struct step step;

/* Sets `step`, and returns its kind. */
static inline const struct kind *read_step(const char *text, const struct kind *kinds, size_t count)
{
    char copy[128];
    snprintf(copy, sizeof copy, "%s", text);
    snprintf(step.kind, sizeof step.kind, "%s", strtok(copy, ","));
    int *fields[] = {&step.group, &step.waiter, &step.late, &step.in_thread, &step.delay_ms};
    for (size_t at = 0; at < sizeof fields / sizeof *fields; at++)
        *fields[at] = (int)number(strtok(NULL, ","));
    while (count && !is(kinds[count - 1].name, step.kind))
        count--;
    CHECK(count > 0);
    return &kinds[count - 1];
}

#endif
