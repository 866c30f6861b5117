/* Performance counters of an MPI one-sided program, and sampling them into a run directory. Every call is thread safe
 * and local to its rank, and returns PCNTR_SUCCESS or a PCNTR_E* code without raising an MPI error. */
#ifndef SHMEMX_MPI_PCNTR_H
#define SHMEMX_MPI_PCNTR_H

#include <mpi.h>
#include <shmemx/pcntr_collect.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Operations on one window, at the call layer. */
int MPIX_Pcntr_get_issued_write(MPI_Win win, uint64_t *value);
int MPIX_Pcntr_get_completed_write(MPI_Win win, uint64_t *value);
int MPIX_Pcntr_get_issued_read(MPI_Win win, uint64_t *value);
int MPIX_Pcntr_get_completed_read(MPI_Win win, uint64_t *value);

/* Operations that completed in this rank's memory. PCNTR_EUNKNOWN where the fabric has no such counter. */
int MPIX_Pcntr_get_completed_target(uint64_t *value);

/* The call layer's counters, and the target counter where it is known. */
int MPIX_Pcntr_get_all(MPI_Win win, pcntr_counters_t *counters);

/* One layer's counters, with the known ones marked. PCNTR_EUNKNOWN if the layer has none for this window. */
int MPIX_Pcntr_read(MPI_Win win, pcntr_layer_t layer, pcntr_counters_t *counters);

/* Adds a window to those that are sampled, before or after start_collect(). Its counters run from its creation. */
int pcntr_register_window(MPI_Win win);

/* Writes the window's last row and stops sampling it; MPI_Win_free does so too. PCNTR_ESTATE if it is not registered.
 * Under `pcntr run` every window is sampled until it is freed, and this does nothing. */
int pcntr_remove_window(MPI_Win win);

static inline int register_window(MPI_Win win)
{
    return pcntr_register_window(win);
}

static inline int remove_window(MPI_Win win)
{
    return pcntr_remove_window(win);
}

#ifdef __cplusplus
}
#endif

#endif
