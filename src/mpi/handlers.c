#include "mpi/handlers.h"

#include "core/thread.h"
#include "mpi/library.h"

#if PCNTR_MPI_MAY_SWALLOW_ERRORS

typedef void handler(void *object, int *code, ...);

PCNTR_THREAD_LOCAL int pcntr_mpi_handled_error;
PCNTR_THREAD_LOCAL bool pcntr_mpi_hides_errors;

/* A handler is told nothing of itself, so each of the program's functions needs an observer of its own. */
#define EACH_OBSERVER(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)
enum { OBSERVERS = 12 };

static pcntr_word functions[OBSERVERS];

static void observe(int index, void *object, int *code)
{
    int error = *code;
    if (pcntr_mpi_hides_errors) {
        pcntr_mpi_handled_error = error;
        return;
    }
    /* MPICH's one further argument is always 0. */
    ((handler *)PCNTR_LOAD(functions[index]))(object, code, 0);
    if (pcntr_is_nested() && !pcntr_is_muted())
        pcntr_mpi_handled_error = error;
}

#define DEFINE(index)                                                                                                  \
    static void observer_##index(void *object, int *code, ...)                                                         \
    {                                                                                                                  \
        observe(index, object, code);                                                                                  \
    }
EACH_OBSERVER(DEFINE)

pcntr_word pcntr_mpi_observe_handler(pcntr_word function)
{
#define NAME(index) observer_##index,
    static handler *const observers[OBSERVERS] = {EACH_OBSERVER(NAME)};
    if (!function || !pcntr_mpi_library.name || !pcntr_is_safe(PCNTR_SAFE_OBSERVE_HANDLERS, pcntr_mpi_library))
        return function;
    for (int at = 0; at < OBSERVERS; at++) {
        pcntr_word taken = 0;
        /* A tool that comes next can pass an observer on to pcntr's PMPI_ wrapper. */
        if (function == (pcntr_word)observers[at] ||
            __atomic_compare_exchange_n(&functions[at], &taken, function, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ||
            taken == function)
            return (pcntr_word)observers[at];
    }
    pcntr_leave_out(PCNTR_SAFE_OBSERVE_HANDLERS, pcntr_mpi_library);
    return function;
}

#endif
