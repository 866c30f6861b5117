/* What pcntr knows of each communicator. It is cached there as an attribute, whose delete callback ends it. */
#ifndef PCNTR_MPI_COMMUNICATORS_H
#define PCNTR_MPI_COMMUNICATORS_H

#include "core/group.h"
#include "core/meetings.h"
#include "mpi/notes.h"

#pragma GCC visibility push(hidden)

/* The collective calls on a communicator come in the same order on every rank. So its n-th child, window or barrier
 * has the same identity on all of them, and no message is needed to agree on it. */
struct pcntr_mpi_communicator {
    struct pcntr_group *peers; /* what ranks refer to: of an intercommunicator, the remote group */
    uint64_t key;              /* the same on every rank; 0 if pcntr did not see it made */
    uint32_t number;           /* the N of comm:N, once `named` */
    bool named;
    bool is_inter;
    bool is_plain; /* it has a key, and is no intercommunicator */
    bool errors_are_fatal;
    bool has_usual_wildcards;       /* which hold no reference */
    uint64_t children;              /* communicators and windows */
    struct pcntr_meetings meetings; /* all the collective calls that this rank has entered */
    int rank;
    struct pcntr_mpi_neighbours *neighbours; /* NULL before its first neighbourhood collective */

    const char *kind;
    uint64_t origin; /* the hash of how it was made; with that of its members, this gives the key */
    uint64_t members_hash;
    uint32_t site;
    uint64_t references;

    /* Those whose `peers` are known form a list. */
    MPI_Comm handle;
    struct pcntr_mpi_communicator *next;
    struct pcntr_mpi_communicator **link;
    uint64_t depths[2]; /* of its queues, as last recorded */
};

/* Raised when a handle is freed and so can come back, or a handler changes. */
extern uintptr_t pcntr_mpi_communicator_generation;

/* For a handle that the library has just accepted. NULL for MPI_COMM_NULL, and where its members cannot be had. */
struct pcntr_mpi_communicator *pcntr_mpi_communicator(MPI_Comm handle);

/* For any handle. NULL unless the thread has looked it up. */
PCNTR_INLINE struct pcntr_mpi_communicator *pcntr_mpi_recall_communicator(const struct pcntr_thread *thread,
                                                                          MPI_Comm handle)
{
    return pcntr_memo_get(&pcntr_mpi_of(thread)->communicators, &pcntr_mpi_communicator_generation,
                          PCNTR_HANDLE(handle));
}

/* For any handle. NULL also for one that pcntr has not seen before, since asking the library about a bad handle would
 * call an error handler. */
struct pcntr_mpi_communicator *pcntr_mpi_known_communicator(MPI_Comm handle);

/* For a handle that the library has just accepted. Whether errors end the job there, on the world and on self: an
 * MPI_Mrecv names no communicator, and libraries differ in whose handler they call. */
bool pcntr_mpi_errors_are_fatal(MPI_Comm handle);

/* After MPI_Comm_set_errhandler. */
void pcntr_mpi_handlers_changed(void);

/* The PE that a rank refers to, or PCNTR_NO_PE. */
PCNTR_INLINE int pcntr_mpi_pe_of(const struct pcntr_mpi_communicator *communicator, int rank)
{
    return rank >= 0 && rank < communicator->peers->size ? pcntr_group_pe(communicator->peers, rank) : PCNTR_NO_PE;
}

uint32_t pcntr_mpi_communicator_number(struct pcntr_mpi_communicator *communicator);

/* Reference counting: a receive from any source needs `peers` even after the communicator is freed. */
void pcntr_mpi_communicator_hold(struct pcntr_mpi_communicator *communicator);
void pcntr_mpi_communicator_release(struct pcntr_mpi_communicator *communicator);

/* The identity of what a call that is collective over `parent` has made; 0 if unknown. */
uint64_t pcntr_mpi_next_child(MPI_Comm parent);

/* After a call that is collective over the parent. `child` can be MPI_COMM_NULL. */
void pcntr_mpi_communicator_made(struct pcntr_thread *thread, MPI_Comm parent, MPI_Comm child, bool is_duplicate);

/* After one that is collective only over the new communicator. */
void pcntr_mpi_communicator_founded(struct pcntr_thread *thread, MPI_Comm handle, int tag);

/* Around MPI_Comm_idup, whose result must not be touched until it is complete. `child` is NULL after an error. */
void pcntr_mpi_duplicate_begins(MPI_Comm parent);
void pcntr_mpi_duplicate_ends(const MPI_Comm *child);

/* Around MPI_Comm_free, whose destructors may still use the communicator. It is NULL if pcntr does not know it. */
struct pcntr_mpi_freeing {
    bool is_under_way;
    MPI_Comm handle;
    struct pcntr_mpi_communicator *communicator;
};

/* Returns what to pass on to the second. */
struct pcntr_mpi_freeing pcntr_mpi_freeing_begins(MPI_Comm handle, struct pcntr_mpi_communicator *communicator);
void pcntr_mpi_freeing_ends(struct pcntr_mpi_freeing outer);

/* Whether this thread is in MPI_Comm_free, or MPI is being finalized. */
bool pcntr_mpi_runs_destructors(void);

/* Holds a lock that keeps them from being freed, so `visit` must not look one up. */
void pcntr_mpi_visit_communicators(void (*visit)(struct pcntr_mpi_communicator *communicator));

/* Before MPI is finalized, and after. */
void pcntr_mpi_release_communicators(void);
void pcntr_mpi_forget_communicators(void);

#pragma GCC visibility pop

#endif
