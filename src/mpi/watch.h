/* Finds out which requests a wait or test has completed, also when it fails. */
#ifndef PCNTR_MPI_WATCH_H
#define PCNTR_MPI_WATCH_H

#include "mpi/requests.h"

#pragma GCC visibility push(hidden)

/* Whether a call takes a status or an array of them. MPI_Waitall's array has quirks of its own. */
enum pcntr_statuses { PCNTR_STATUSES_ONE, PCNTR_STATUSES_MANY, PCNTR_STATUSES_WAITALL };

/* Once the library is identified. */
void pcntr_mpi_watch_start(void);

PCNTR_INLINE MPI_Status *pcntr_mpi_ignored(enum pcntr_statuses form)
{
    /* NOLINTNEXTLINE(bugprone-branch-clone,misc-redundant-expression): the standard lets them differ. */
    return form == PCNTR_STATUSES_ONE ? MPI_STATUS_IGNORE : MPI_STATUSES_IGNORE;
}

/* Whether it is safe to pass statuses where the program ignores them. */
bool pcntr_mpi_supplies_statuses(enum pcntr_statuses form);

/* Before the call. Only a status says who sent how much, so ignored `statuses` are replaced where that is safe. NULL
 * if there is nothing to watch. */
struct pcntr_request_watch *pcntr_mpi_watch(struct pcntr_thread *thread, int count, const MPI_Request *requests,
                                            MPI_Status *statuses, enum pcntr_statuses form);

/* After a call that took a shortcut, and has more to settle than that can. `statuses` is NULL if it had none. */
struct pcntr_request_watch *pcntr_mpi_watch_late(struct pcntr_thread *thread, int count, MPI_Request *requests,
                                                 const MPI_Request *before, MPI_Status *statuses);

/* After success. The call has completed the first `count` requests, or those at `indices`. MPI_UNDEFINED is none. */
void pcntr_mpi_watch_settle(struct pcntr_thread *thread, struct pcntr_request_watch *watch, int count,
                            const int *indices, enum pcntr_request_outcome outcome);

/* Whether the error is that of an operation, and not of an argument, so that the call has set its outputs. */
bool pcntr_mpi_operation_failed(int error, enum pcntr_statuses form);

void pcntr_mpi_watch_settle_error(struct pcntr_thread *thread, struct pcntr_request_watch *watch, int count,
                                  const int *indices, enum pcntr_statuses form, enum pcntr_request_outcome outcome);

#define PCNTR_WATCH(how_many, requests, argument, form)                                                                \
    struct pcntr_request_watch *watch = NULL;                                                                          \
    if (PCNTR_LOAD(pcntr_mpi_requests_open))                                                                           \
        watch = pcntr_mpi_watch(thread, how_many, requests, (MPI_Status *)(argument), PCNTR_STATUSES_##form);          \
    if (!watch) {                                                                                                      \
        pcntr_begin_needs(thread);                                                                                     \
        pcntr_needs_add_unknown(&thread->needs);                                                                       \
    }                                                                                                                  \
    if (watch && watch->statuses)                                                                                      \
    (argument) = (uintptr_t)watch->statuses

#define PCNTR_SETTLE(how_many, indices, form, outcome)                                                                 \
    if (watch && result == MPI_SUCCESS)                                                                                \
        pcntr_mpi_watch_settle(thread, watch, how_many, indices, PCNTR_##outcome);                                     \
    else if (watch)                                                                                                    \
    pcntr_mpi_watch_settle_error(thread, watch,                                                                        \
                                 pcntr_mpi_operation_failed(result, PCNTR_STATUSES_##form) ? (how_many) : 0, indices,  \
                                 PCNTR_STATUSES_##form, PCNTR_##outcome)

/* After MPI_Waitall: does what the library would have done besides, had it been given no statuses. See compat.h. */
#ifdef PCNTR_MPI_RAISE_REQUEST_ERROR
int pcntr_mpi_raise_hidden_error(const struct pcntr_request_watch *watch);

#define PCNTR_UNDO_SUPPLIED_STATUSES()                                                                                 \
    if (watch && watch->statuses == watch->own_statuses && result == MPI_SUCCESS)                                      \
    returned = result = pcntr_mpi_raise_hidden_error(watch)
#else
void pcntr_mpi_free_remaining(struct pcntr_request_watch *watch, int error);

#define PCNTR_UNDO_SUPPLIED_STATUSES()                                                                                 \
    if (result != MPI_SUCCESS && watch && watch->statuses == watch->own_statuses)                                      \
    pcntr_mpi_free_remaining(watch, result)
#endif

#pragma GCC visibility pop

#endif
