/* The PCNTR_* variables. A wrong value gets a warning, and the default applies. */
#ifndef PCNTR_SETTINGS_H
#define PCNTR_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/values.h"

struct pcntr_settings {
    bool enable;
    const char *output;
    enum pcntr_layout_kind layout;
    uint64_t interval_ns; /* 0 for auto */
    uint64_t max_output;
    const char *pes; /* a list, or NULL for all */
    uint64_t max_contexts;
    uint64_t buffer_rows;
    const char *collector_cpus; /* a list, or NULL to inherit */
    enum pcntr_fabric_mode fabric;
    bool waits;
    uint64_t max_waits;
    bool stacks;
    enum pcntr_code_mode code;
    bool closeups;
    const char *run_id;
    bool help;
};

/* Reads the environment on the first call. Thread safe. */
const struct pcntr_settings *pcntr_settings(void);

/* The name of a setting and its value in force, as text. False past the last. */
bool pcntr_setting_at(size_t index, const char **name, const char **in_force);

void pcntr_settings_print_help(void);

#endif
