/* Marks the counts of messages that are only bounds. Each function takes the lock the first time. */
#ifndef PCNTR_MPI_BOUNDS_H
#define PCNTR_MPI_BOUNDS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

enum pcntr_unknown_size { PCNTR_SIZE_IS_KNOWN, PCNTR_WAS_FREED, PCNTR_STATUS_IS_UNSET, PCNTR_STATUS_IS_IGNORED };

extern bool pcntr_mpi_has_unknown_sizes[]; /* by reason */

/* A receive has counted the size of its buffer, for that reason. */
void pcntr_mpi_note_unknown_size(enum pcntr_unknown_size reason);

/* A transfer or a message that may have been the program's was not counted. */
void pcntr_mpi_note_missed_call(bool transfers);

#pragma GCC visibility pop

#endif
