/* The functions of <shmemx/mpi_pcntr.h>. */
#include "core/context.h"
#include "mpi/compat.h"

#include <shmemx/mpi_pcntr.h>

int MPIX_Pcntr_read(MPI_Win win, pcntr_layer_t layer, pcntr_counters_t *counters)
{
    return pcntr_context_read(PCNTR_HANDLE(win), layer, counters);
}

#define GETTER(counter)                                                                                                \
    int MPIX_Pcntr_get_##counter(MPI_Win win, uint64_t *value)                                                         \
    {                                                                                                                  \
        pcntr_counters_t counters;                                                                                     \
        int result = value ? MPIX_Pcntr_read(win, PCNTR_LAYER_CALL, &counters) : PCNTR_EINVAL;                         \
        if (result == PCNTR_SUCCESS)                                                                                   \
            *value = counters.counter;                                                                                 \
        return result;                                                                                                 \
    }

GETTER(issued_write)
GETTER(completed_write)
GETTER(issued_read)
GETTER(completed_read)

int MPIX_Pcntr_get_completed_target(uint64_t *value)
{
    return pcntr_target_read(value);
}

int MPIX_Pcntr_get_all(MPI_Win win, pcntr_counters_t *counters)
{
    int result = MPIX_Pcntr_read(win, PCNTR_LAYER_CALL, counters);
    if (result == PCNTR_SUCCESS && pcntr_target_read(&counters->target) == PCNTR_SUCCESS)
        counters->known |= PCNTR_KNOWN_TARGET;
    return result;
}

int pcntr_register_window(MPI_Win win)
{
    return pcntr_context_register(PCNTR_HANDLE(win));
}

int pcntr_remove_window(MPI_Win win)
{
    return pcntr_context_unregister(PCNTR_HANDLE(win));
}
