/* The PCNTR_* variables. A wrong value gets a warning, and the default applies. */
#ifndef PCNTR_SETTINGS_H
#define PCNTR_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "core/text.h"

enum pcntr_fabric_mode { PCNTR_FABRIC_AUTO, PCNTR_FABRIC_PASSIVE, PCNTR_FABRIC_DIRECT, PCNTR_FABRIC_OFF };

struct pcntr_settings {
    bool enable;
    const char *output;
    uint64_t interval_ns; /* 0 for auto */
    uint64_t max_output;
    const char *pes; /* a list, or NULL for all */
    uint64_t max_contexts;
    uint64_t buffer_rows;
    const char *collector_cpus; /* a list, or NULL to inherit */
    enum pcntr_fabric_mode fabric;
    bool waits;
    uint64_t max_waits;
    const char *run_id;
    bool help;
};

/* Reads the environment on the first call. Thread safe. */
const struct pcntr_settings *pcntr_settings(void);

/* The values in force, as the members of a JSON object. */
void pcntr_settings_describe(struct pcntr_text *json);

void pcntr_settings_print_help(void);

#endif
