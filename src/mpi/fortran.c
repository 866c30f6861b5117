/* What the Fortran module calls: the C interface, with windows as Fortran handles. */
#include "core/context.h"
#include "mpi/compat.h"

static uintptr_t handle_of(int window)
{
    /* Converting before init is a fatal MPI error. */
    if (!pcntr_is_active())
        return PCNTR_NO_HANDLE;
    return PCNTR_HANDLE(PCNTR_WINDOW_FROM_FORTRAN(window));
}

int pcntr_fortran_read(int window, int layer, pcntr_counters_t *counters)
{
    return pcntr_context_read(handle_of(window), (pcntr_layer_t)layer, counters);
}

int pcntr_fortran_register_window(int window)
{
    return pcntr_context_register(handle_of(window));
}

int pcntr_fortran_remove_window(int window)
{
    return pcntr_context_unregister(handle_of(window));
}
