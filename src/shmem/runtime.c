/* The wrappers that begin and end an OpenSHMEM program. */
#include <stdio.h>
#include <string.h>

#include "core/lifecycle.h"
#include "shmem/native.h"
#include "shmem/wrapper.h"

bool pcntr_shmem_counts;
uintptr_t pcntr_shmem_default_handle;

static struct pcntr_runtime runtime = {.api = "shmem"};
static int inits; /* OpenSHMEM 1.6 lets them nest */

static void describe_runtime(int level)
{
    char vendor[SHMEM_MAX_NAME_LEN + 1] = "";
    int major = 0;
    int minor = 0;
    REAL(shmem_info_get_name)(vendor);
    REAL(shmem_info_get_version)(&major, &minor);
    /* Open MPI gives its web address. */
    const char *name = strstr(vendor, "open-mpi") ? "Open MPI" : vendor;
    snprintf(runtime.name, sizeof runtime.name, "%.90s (OpenSHMEM %d.%d)", name, major, minor);
    runtime.thread_level = pcntr_thread_levels[(level >= SHMEM_THREAD_FUNNELED) + (level >= SHMEM_THREAD_SERIALIZED) +
                                               (level >= SHMEM_THREAD_MULTIPLE)];
}

static void start(void)
{
    if (inits++ > 0)
        return;
    const shmem_ctx_t *default_context = PCNTR_PREDEFINED(shmem_ctx_t, SHMEM_CTX_DEFAULT);
    if (!default_context) {
        pcntr_runtime_is_foreign("OpenSHMEM", SHMEM_VENDOR_STRING, "OSHCC");
        return;
    }
    int level = SHMEM_THREAD_MULTIPLE;
    REAL(shmem_query_thread)(&level);
    describe_runtime(level);
    if (!pcntr_runtime_started(&runtime, REAL(shmem_my_pe)(), REAL(shmem_n_pes)()))
        return;
    pcntr_shmem_default_handle = (uintptr_t)*default_context;
    pcntr_native_start();
    pcntr_shmem_contexts_start(level == SHMEM_THREAD_MULTIPLE);
    PCNTR_STORE(pcntr_shmem_counts, true);
}

static void end_init(struct pcntr_init init, bool succeeded)
{
    if (succeeded && !init.nested)
        start();
    pcntr_unmute(init.saved);
}

PCNTR_EXPORT void wrap_init(void) __asm__("shmem_init");
void wrap_init(void)
{
    struct pcntr_init init = pcntr_begin_init();
    REAL(shmem_init)();
    end_init(init, true);
}

PCNTR_EXPORT int wrap_init_thread(int requested, int *provided) __asm__("shmem_init_thread");
int wrap_init_thread(int requested, int *provided)
{
    struct pcntr_init init = pcntr_begin_init();
    int result = REAL(shmem_init_thread)(requested, provided);
    end_init(init, result == 0);
    return result;
}

PCNTR_EXPORT void wrap_start_pes(int pes) __asm__("start_pes");
void wrap_start_pes(int pes)
{
    static void *real;
    struct pcntr_init init = pcntr_begin_init();
    ((void (*)(int))pcntr_resolve(&real, "start_pes"))(pes);
    pcntr_finalize_is_implicit();
    end_init(init, true);
}

PCNTR_EXPORT void wrap_finalize(void) __asm__("shmem_finalize");
void wrap_finalize(void)
{
    static const struct pcntr_call call = {.name = "shmem_finalize", .kind = "other", .id = PCNTR_MAX_CALLS - 1};
    bool last = !pcntr_is_nested() && inits > 0 && --inits == 0;
    struct pcntr_thread *thread = pcntr_shmem_enter(&call, PCNTR_CALLER());
    if (thread) {
        /* A library that does not count its inits ends at the first finalize. */
        pcntr_native_stop();
        pcntr_shmem_contexts_complete();
        pcntr_runtime_stopping(&runtime);
        if (!last)
            pcntr_finalize_is_implicit();
    }
    REAL(shmem_finalize)();
    if (!thread)
        return;
    pcntr_leave(thread);
    if (last) {
        PCNTR_STORE(pcntr_shmem_counts, false);
        pcntr_shmem_contexts_end();
        pcntr_runtime_stopped(&runtime);
    }
}

PCNTR_EXPORT void wrap_global_exit(int status) __asm__("shmem_global_exit");
void wrap_global_exit(int status)
{
    pcntr_runtime_aborting();
    REAL(shmem_global_exit)(status);
}

/* OpenSHMEM 1.4 has no such call, so there may be nothing to forward to. */
PCNTR_EXPORT void wrap_pcontrol(int level, ...) __asm__("shmem_pcontrol");
void wrap_pcontrol(int level, ...)
{
    static void *real;
    static bool looked;
    if (!PCNTR_LOAD(looked)) {
        PCNTR_STORE(real, pcntr_find_next("shmem_pcontrol"));
        PCNTR_STORE(looked, true);
    }
    pcntr_control(level);
    if (PCNTR_LOAD(real))
        ((void (*)(int, ...))PCNTR_LOAD(real))(level);
}
