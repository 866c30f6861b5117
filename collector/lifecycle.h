/* What a source tells pcntr about its runtime's life. The lock is not held. */
#ifndef PCNTR_LIFECYCLE_H
#define PCNTR_LIFECYCLE_H

#include "core/process.h"

struct pcntr_init {
    bool nested; /* one runtime is starting another */
    bool is_first;
    struct pcntr_thread *saved;
};

/* Before the runtime's init, whose name is `call`, or NULL if the library is only a stub. The thread's calls only
 * forward until pcntr_end_init, which comes after pcntr_runtime_started, and also if the init failed. */
struct pcntr_init pcntr_begin_init(const struct pcntr_runtime *runtime, const char *call);
void pcntr_end_init(struct pcntr_init init);

/* Whether what this thread does now belongs to a run: it is inside a runtime's init, or one has been started. */
bool pcntr_is_starting_or_active(void);

/* After the runtime's init. The first one starts the PE's clock and, when preloaded, the collector. Returns whether
 * the source is to count. */
bool pcntr_runtime_started(struct pcntr_runtime *runtime, int pe, int pes);

/* Before the runtime's finalize. Writes the totals now, since the launcher may kill this PE once another has exited. */
void pcntr_runtime_stopping(struct pcntr_runtime *runtime, const char *call);

/* After it. The last one ends collection. */
void pcntr_runtime_stopped(struct pcntr_runtime *runtime);

/* After it, if the runtime may still be up because its inits nest. */
void pcntr_runtime_stays(void);

/* Before a call that kills the job. */
void pcntr_runtime_aborting(void);

/* After a call that has started further processes, such as MPI_Comm_spawn. */
void pcntr_runtime_spawned(void);

/* The runtime is not the one that the source was built for, so the source only forwards. */
void pcntr_runtime_is_foreign(const char *api, const char *built_for, const char *compiler_variable);

/* For a program that the standard allows to end without calling finalize, as one that began with start_pes. */
void pcntr_finalize_is_implicit(void);

/* Makes this copy of pcntr only forward, because the process has another. */
void pcntr_stand_down(void);

/* MPI_Pcontrol and shmem_pcontrol: 0 pauses sampling, more resumes it. */
void pcntr_control(int level);

#endif
