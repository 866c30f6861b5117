/* Communicators' and groups' members as world ranks. NULL where they cannot be had. */
#ifndef PCNTR_MPI_GROUPS_H
#define PCNTR_MPI_GROUPS_H

#include "core/group.h"
#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

struct pcntr_group *pcntr_mpi_group_members(MPI_Group group);

/* Of an intracommunicator. Worked out once for each. */
struct pcntr_group *pcntr_mpi_members(MPI_Comm communicator);

/* When the library ends, and with it the attribute that holds the above. */
void pcntr_mpi_forget_members(void);

#pragma GCC visibility pop

#endif
