/* Starting and stopping the collector, and phases: the part of the interface that OpenSHMEM and MPI programs share.
 * Include <shmemx/collector.h> or <shmemx/mpi_pcntr.h>. Every call is thread safe and local to its PE. */
#ifndef SHMEMX_PCNTR_COLLECT_H
#define SHMEMX_PCNTR_COLLECT_H

#include <shmemx/pcntr_events.h>
#include <shmemx/pcntr_types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Starts sampling the default context and whatever is registered. Call it after init. PCNTR_ESTATE if it is already
 * started. Under `pcntr run` collection spans init to finalize, and this call and the next do nothing and succeed. */
int pcntr_start_collect(void);

/* Takes the last sample and writes everything out. Finalize does it too. Collection can be started again. */
int pcntr_stop_collect(void);

/* Names what the whole PE does from now on. Phases nest, and those of one name and parent add up. The name is copied.
 */
int pcntr_phase_begin(const char *name);

/* Ends the innermost phase; PCNTR_ESTATE if there is none. */
int pcntr_phase_end(void);

static inline int start_collect(void)
{
    return pcntr_start_collect();
}

static inline int stop_collect(void)
{
    return pcntr_stop_collect();
}

#ifdef __cplusplus
}
#endif

#endif
