/* What the generated MPI wrappers call. */
#ifndef PCNTR_MPI_WRAPPER_H
#define PCNTR_MPI_WRAPPER_H

#include "core/transfer.h"
#include "mpi/compat.h"
#include "mpi/fast_x86_64.h"
#include "mpi/queues.h"
#include "mpi/requests.h"
#include "mpi/waits.h"
#include "mpi/windows.h"

#pragma GCC visibility push(hidden)

typedef uintptr_t pcntr_word;

/* Call ids that runtime.c keeps for itself. */
enum { PCNTR_HANDWRITTEN_CALLS = 2 };

/* The return address of the Fortran call that this thread is in, or 0. */
extern PCNTR_THREAD_LOCAL uintptr_t pcntr_mpi_fortran_caller;

/* One binding can call another, and the outermost has the program's address. Returns what to restore. */
PCNTR_INLINE uintptr_t pcntr_mpi_begin_fortran(uintptr_t caller)
{
    uintptr_t outer = pcntr_mpi_fortran_caller;
    pcntr_mpi_fortran_caller = outer ? outer : caller;
    return outer;
}

/* NULL if the wrapper is only to forward. */
struct pcntr_thread *pcntr_mpi_enter_slowly(const struct pcntr_call *call, uintptr_t caller);

PCNTR_INLINE struct pcntr_thread *pcntr_mpi_enter(const struct pcntr_call *call, uintptr_t caller)
{
    struct pcntr_thread *thread = pcntr_enter_fast(call->id, caller);
    return PCNTR_LIKELY(thread) ? thread : pcntr_mpi_enter_slowly(call, caller);
}

PCNTR_INLINE int pcntr_mpi_leave(struct pcntr_thread *thread, int result)
{
    pcntr_leave(thread);
    return result;
}

struct pcntr_mpi_transfer {
    int64_t count;
    MPI_Datatype datatype;
    int rank;
    MPI_Win window;
    enum pcntr_direction direction;
};

/* Counts before the call is made. That is right because on a window that takes this path an error ends the job. */
PCNTR_INLINE bool pcntr_mpi_count_fast(struct pcntr_thread *thread, unsigned call, uintptr_t caller,
                                       struct pcntr_mpi_transfer transfer)
{
    struct pcntr_site *site;
    struct pcntr_route route;
    if (!pcntr_site_is_cached(thread, call, caller, &site) ||
        PCNTR_UNLIKELY(site->datatype != PCNTR_HANDLE(transfer.datatype)) ||
        !pcntr_context_is_cached(site, PCNTR_HANDLE(transfer.window), transfer.rank) ||
        !pcntr_route_is_cached(site, transfer.rank, &route))
        return false;
    pcntr_count_cached(thread, site, route, transfer.direction, (uint64_t)transfer.count * site->datatype_size);
    return true;
}

/* The size of a buffer that the library has accepted. */
uint64_t pcntr_mpi_bytes(struct pcntr_thread *thread, int64_t count, MPI_Datatype datatype);

/* The slow path, after the call has succeeded. `request` is NULL unless it made one, and `entered_ns` 0 unless
 * the thread has a wait log. */
void pcntr_mpi_count(struct pcntr_thread *thread, struct pcntr_mpi_transfer transfer, const MPI_Request *request,
                     uint64_t entered_ns);

PCNTR_INLINE void pcntr_mpi_complete_rank(struct pcntr_thread *thread, MPI_Win window, int rank, enum pcntr_reach reach)
{
    struct pcntr_shard *shard = pcntr_shard_at_site(thread, PCNTR_HANDLE(window));
    if (shard && rank >= 0)
        pcntr_complete_rank(shard->context, rank, reach);
}

PCNTR_INLINE void pcntr_mpi_complete_window(struct pcntr_thread *thread, MPI_Win window, enum pcntr_reach reach)
{
    struct pcntr_shard *shard = pcntr_shard_at_site(thread, PCNTR_HANDLE(window));
    if (shard)
        pcntr_complete_window(shard->context, reach);
}

#pragma GCC visibility pop

#endif
