/* The members of MPI groups as world ranks. */
#ifndef PCNTR_MPI_GROUPS_H
#define PCNTR_MPI_GROUPS_H

#include "core/group.h"
#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

/* Raised when a handle is freed, and so can come back. */
extern uintptr_t pcntr_mpi_group_generation;

/* For the caller to free. NULL where they cannot be had. */
struct pcntr_group *pcntr_mpi_group_members(MPI_Group group);

/* Its members, until the group is freed. Unless the library has just `accepted` the handle, NULL for one that pcntr
 * has not seen before. */
const struct pcntr_group *pcntr_mpi_known_group(MPI_Group group, bool accepted);

/* After a call that has made one. */
void pcntr_mpi_group_made(MPI_Group group);

/* Its index among the metadata's groups, or PCNTR_NONE. A group is translated once, not in every epoch. */
int pcntr_mpi_group_index(MPI_Group group);

/* Before MPI_Group_free, after which the library can reuse the handle. */
void pcntr_mpi_group_going(MPI_Group group);

#pragma GCC visibility pop

#endif
