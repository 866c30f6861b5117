/* What is known of each communicator. It hangs on an attribute, so the library says when it goes. */
#ifndef PCNTR_MPI_COMMUNICATORS_H
#define PCNTR_MPI_COMMUNICATORS_H

#include "core/group.h"
#include "core/thread.h"
#include "mpi/compat.h"

#pragma GCC visibility push(hidden)

/* The collective calls on a communicator come in the same order on every rank. So its n-th child, window or barrier
 * has the same identity on all of them, and no message is needed to agree on it. */
struct pcntr_mpi_communicator {
    struct pcntr_group *peers; /* what ranks refer to: of an intercommunicator, the remote group */
    uint64_t key;              /* the same on every rank; 0 if pcntr did not see it made */
    uint32_t number;           /* in its name, once `named` */
    bool named;
    bool is_inter;
    uint64_t children; /* communicators and windows */
    uint64_t collectives;

    const char *kind;
    uint64_t origin; /* the key without the members */
    uint32_t site;
    uint64_t references;

    /* Those that have their peers form a list. */
    MPI_Comm handle;
    struct pcntr_mpi_communicator *next;
    struct pcntr_mpi_communicator **link;
    uint64_t depths[2]; /* of its queues, as last recorded */
};

/* NULL for MPI_COMM_NULL, and where its members cannot be had. */
struct pcntr_mpi_communicator *pcntr_mpi_communicator(MPI_Comm handle);

uint32_t pcntr_mpi_communicator_number(struct pcntr_mpi_communicator *communicator);

/* A receive from any source needs the peers even after the communicator is freed. */
void pcntr_mpi_communicator_hold(struct pcntr_mpi_communicator *communicator);
void pcntr_mpi_communicator_release(struct pcntr_mpi_communicator *communicator);

/* The identity of what a call that is collective over `parent` has made; 0 if unknown. */
uint64_t pcntr_mpi_next_child(MPI_Comm parent);

/* After a call that is collective over the parent. `child` can be MPI_COMM_NULL. */
void pcntr_mpi_communicator_made(struct pcntr_thread *thread, MPI_Comm parent, MPI_Comm child);

/* After one that is collective only over the new communicator. */
void pcntr_mpi_communicator_founded(struct pcntr_thread *thread, MPI_Comm handle, int tag);

/* Around MPI_Comm_idup, whose result must not be touched until it is complete. */
void pcntr_mpi_duplicate_begins(MPI_Comm parent);
void pcntr_mpi_duplicate_ends(void);

/* None is freed meanwhile. `visit` must not look one up. */
void pcntr_mpi_visit_communicators(void (*visit)(struct pcntr_mpi_communicator *communicator));

/* When the library ends, and with it the attribute. */
void pcntr_mpi_forget_communicators(void);

#pragma GCC visibility pop

#endif
