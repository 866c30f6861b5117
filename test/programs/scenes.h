/* For programs that play scenes, each in a phase of its name: PROGRAM DELAY_MS [SCENE...]. Of three PEs, the last is
 * late by the delay and the first waits for it. */
#ifndef TEST_SCENES_H
#define TEST_SCENES_H

#include <shmemx/pcntr_collect.h>

#include "check.h"

struct scene {
    const char *name;
    void (*play)(void);
};

/* clang-format off */
#define SCENE(name) {#name, name}
/* clang-format on */

static inline void play_scenes(const struct scene *scenes, size_t count, char **names, void (*line_up)(void))
{
    for (size_t scene = 0; scene < count; scene++) {
        int chosen = !*names;
        for (char **name = names; *name; name++)
            chosen |= is(*name, scenes[scene].name);
        if (!chosen)
            continue;
        line_up();
        pcntr_phase_begin(scenes[scene].name);
        scenes[scene].play();
        pcntr_phase_end();
    }
    line_up();
}

#endif
