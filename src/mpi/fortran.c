/* What the Fortran module calls: the C interface, with windows as Fortran handles. */
#include "core/context.h"
#include "mpi/compat.h"

static uintptr_t handle_of(MPI_Fint window)
{
    /* Converting before init is a fatal MPI error. */
    if (!pcntr_is_active())
        return PCNTR_NO_HANDLE;
#ifdef MPI_Win_f2c
    return PCNTR_HANDLE(MPI_Win_f2c(window));
#else
    return PCNTR_HANDLE(REAL(Win_f2c)(window));
#endif
}

int pcntr_fortran_read(MPI_Fint window, int layer, pcntr_counters_t *counters)
{
    return pcntr_context_read(handle_of(window), (pcntr_layer_t)layer, counters);
}

int pcntr_fortran_register_window(MPI_Fint window)
{
    return pcntr_context_register(handle_of(window));
}

int pcntr_fortran_remove_window(MPI_Fint window)
{
    return pcntr_context_unregister(handle_of(window));
}
