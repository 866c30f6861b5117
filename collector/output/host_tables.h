/* Which of the host layout's CSV files a table goes to, and how its rows look there. */
#ifndef PCNTR_HOST_TABLES_H
#define PCNTR_HOST_TABLES_H

#include "base/table.h"

enum pcntr_host_csv {
    PCNTR_SAMPLES_CSV,
    PCNTR_PEERS_CSV,
    PCNTR_STATES_CSV,
    PCNTR_STEPS_CSV,
    PCNTR_CODE_CSV,
    PCNTR_CLOSEUPS_CSV,
    PCNTR_WAITS_CSV,
    PCNTR_MESSAGES_CSV,
    PCNTR_EVENTS_CSV,
    PCNTR_HOST_CSVS
};

enum pcntr_host_csv pcntr_host_csv_of(const struct pcntr_table *table);
const char *pcntr_host_csv_suffix(enum pcntr_host_csv csv);

/* Whether the file's columns are known without its table. Only such a file's header may be asked for with NULL. */
bool pcntr_host_csv_has_fixed_columns(enum pcntr_host_csv csv);
void pcntr_host_csv_header(struct pcntr_text *text, enum pcntr_host_csv csv, const struct pcntr_table *table);

/* Appends the rows, and returns how many they are. */
uint64_t pcntr_host_csv_rows(struct pcntr_text *text, const struct pcntr_rows *rows);

/* By how many bytes a row is longer than in the default layout. */
uint64_t pcntr_host_csv_added_bytes(const struct pcntr_table *table);

#endif
