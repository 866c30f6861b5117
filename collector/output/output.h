/* This PE's part of the run, in the layout that PCNTR_LAYOUT names. For the file thread. Rows and documents
 * are formatted as they are handed over, so the lock must not be held. */
#ifndef PCNTR_OUTPUT_H
#define PCNTR_OUTPUT_H

#include "collector/output/layout.h"

/* The version of the format that the layout has. */
unsigned pcntr_output_format(void);

/* How many bytes the rows will take, leaving out those that were there when `rows->cells.size` was `from`. Any thread
 * may ask, with the lock or without. */
uint64_t pcntr_output_size(const struct pcntr_rows *rows, size_t from);

/* Before the first write: a table that may get rows. The host layout makes its file at once. */
void pcntr_output_expect(const struct pcntr_table *table);

/* Rows to append to their table. */
void pcntr_output_add_rows(const struct pcntr_rows *rows);

/* Rows that end their table until the next ones take their place. */
void pcntr_output_set_provisional_rows(const struct pcntr_rows *rows);

/* The whole of a table that is replaced. The rows must stay as they are until the next call. */
void pcntr_output_set_table(const struct pcntr_packed_rows *rows);

void pcntr_output_set_sites(const struct pcntr_document *document);

/* Whether any of those waits to be written. */
bool pcntr_output_has_news(void);

/* After trying to write. Rows that could not be written are dropped, but what they add up to waits for the next write.
 */
void pcntr_output_carry_over(void);

/* Finds or makes the run's directory, and takes this PE's place in it. Warns, sets errno and returns false if there is
 * nowhere to write. */
bool pcntr_output_open(const struct pcntr_destination *destination);

/* The same for a PE that is still in init, but it takes no place and gives no warning. */
bool pcntr_output_open_in_init(const struct pcntr_destination *destination);

/* Before writing: arranges for deleted files to be made again, and warns of them. Returns whether there were any; the
 * caller must then write the metadata. */
bool pcntr_output_recover(void);

/* These return whether all was written. Files are closed with `then_close` or `has_ended`, because a network file
 * system may report a full disk only then. */
bool pcntr_output_write_data(bool has_ended, bool then_close);
bool pcntr_output_write_metadata(const struct pcntr_document *document, bool has_ended);

/* What stands for the metadata while the PE is in init. */
void pcntr_output_write_init_note(const struct pcntr_document *document);
void pcntr_output_remove_init_note(void);

/* Whether this PE is the first of its job to have the warning. */
bool pcntr_output_claim_warning(const char *id);

/* Adds an object with the number of rows that each table should have. */
void pcntr_output_describe(struct pcntr_document *metadata, const char *key);

/* The room that is taken by what is replaced, not appended. */
uint64_t pcntr_output_replaced_bytes(void);

#endif
