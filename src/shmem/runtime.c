/* The wrappers that begin and end an OpenSHMEM program. */
#include <stdio.h>
#include <stdlib.h>

#include "arch/forward.h"
#include "collector/lifecycle.h"
#include "shmem/native.h"
#include "shmem/wrapper.h"

#define CALL_IF_DEFINED(function, ...)                                                                                 \
    do {                                                                                                               \
        __auto_type real = REAL(function);                                                                             \
        if (real)                                                                                                      \
            real(__VA_ARGS__);                                                                                         \
    } while (0)

static struct pcntr_runtime runtime = {.api = "shmem"};
static int inits; /* OpenSHMEM 1.6 lets them nest */

static void describe_runtime(int level)
{
    static char vendor[SHMEM_MAX_NAME_LEN + 1] = "";
    int major = 0;
    int minor = 0;
    REAL(shmem_info_get_name)(vendor);
    REAL(shmem_info_get_version)(&major, &minor);
    const char *name = pcntr_shmem_vendor_name(vendor);
    pcntr_native_start((struct pcntr_subject){name, major, minor});
    snprintf(runtime.name, sizeof runtime.name, "%.90s (OpenSHMEM %d.%d)", name, major, minor);
    runtime.thread_level = pcntr_thread_levels[(level >= SHMEM_THREAD_FUNNELED) + (level >= SHMEM_THREAD_SERIALIZED) +
                                               (level >= SHMEM_THREAD_MULTIPLE)];
}

/* A serial program can have stubs of OpenSHMEM, which lack these. It is left alone without a word. */
static bool is_real_shmem(void)
{
    return pcntr_find_next("shmem_info_get_name") && pcntr_find_next("shmem_info_get_version") &&
           pcntr_find_next("shmem_query_thread") && pcntr_find_next("shmem_ctx_quiet") &&
           pcntr_find_next("shmem_my_pe") && pcntr_find_next("shmem_n_pes");
}

static void start(void)
{
    if (!is_real_shmem() || inits++ > 0)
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
    pcntr_shmem_contexts_start(level == SHMEM_THREAD_MULTIPLE);
    PCNTR_STORE(pcntr_shmem_counts, true);
}

/* The library's init can register an exit handler that finalizes, and Open MPI's then calls MPI. Exit handlers run in
 * reverse order, so these two, registered around init, keep those calls from passing for the program's. */
static struct pcntr_thread *exiting_thread;

static void before_exit_handlers(void)
{
    exiting_thread = pcntr_mute();
}

static void after_exit_handlers(void)
{
    if (exiting_thread)
        pcntr_unmute(exiting_thread);
    exiting_thread = NULL;
}

static struct pcntr_init begin_init(const char *call)
{
    struct pcntr_init init = pcntr_begin_init(&runtime, is_real_shmem() ? call : NULL);
    if (inits == 0 && !init.nested)
        atexit(after_exit_handlers);
    return init;
}

static void end_init(struct pcntr_init init, bool succeeded)
{
    if (inits == 0 && !init.nested)
        atexit(before_exit_handlers);
    if (succeeded && !init.nested)
        start();
    pcntr_end_init(init);
}

PCNTR_EXPORT void wrap_init(void) __asm__("shmem_init");
void wrap_init(void)
{
    struct pcntr_init init = begin_init("shmem_init");
    CALL_IF_DEFINED(shmem_init);
    end_init(init, true);
}

PCNTR_EXPORT int wrap_init_thread(int requested, int *provided) __asm__("shmem_init_thread");
int wrap_init_thread(int requested, int *provided)
{
    struct pcntr_init init = begin_init("shmem_init_thread");
    __auto_type real = REAL(shmem_init_thread);
    int result = real ? real(requested, provided) : -1;
    end_init(init, result == 0);
    return result;
}

PCNTR_EXPORT void wrap_start_pes(int pes) __asm__("start_pes");
void wrap_start_pes(int pes)
{
    static void *real;
    struct pcntr_init init = begin_init("start_pes");
    if (pcntr_resolve(&real, "start_pes"))
        ((void (*)(int))real)(pes);
    pcntr_finalize_is_implicit();
    end_init(init, true);
}

PCNTR_EXPORT void wrap_finalize(void) __asm__("shmem_finalize");
void wrap_finalize(void)
{
    static const struct pcntr_call call = {"shmem_finalize", "other", PCNTR_MAX_CALLS - 1, PCNTR_CALL_ENDS};
    bool last = !pcntr_is_nested() && inits > 0 && --inits == 0;
    struct pcntr_thread *thread = pcntr_shmem_enter(&call, PCNTR_CALLER());
    if (thread) {
        /* A library that does not count its inits ends at the first finalize. */
        pcntr_native_stop();
        pcntr_shmem_contexts_complete();
        pcntr_runtime_stopping(&runtime, call.name);
        if (!last)
            pcntr_finalize_is_implicit();
    }
    CALL_IF_DEFINED(shmem_finalize);
    if (!thread)
        return;
    pcntr_leave(thread);
    if (last) {
        PCNTR_STORE(pcntr_shmem_counts, false);
        pcntr_shmem_contexts_end();
        pcntr_runtime_stopped(&runtime);
    } else {
        pcntr_runtime_stays();
    }
}

PCNTR_EXPORT void wrap_global_exit(int status) __asm__("shmem_global_exit");
void wrap_global_exit(int status)
{
    pcntr_runtime_aborting();
    CALL_IF_DEFINED(shmem_global_exit, status);
}

static void do_nothing(void)
{
}

/* Its further arguments are for other tools. OpenSHMEM 1.4 has no such call, so there may be nothing to forward to. */
__attribute__((used)) static void *control(uintptr_t level, uintptr_t second)
{
    static void *next;
    (void)second;
    if (!PCNTR_LOAD(next)) {
        void *real = pcntr_find_next("shmem_pcontrol");
        PCNTR_STORE(next, real ? real : (void *)do_nothing);
    }
    pcntr_control((int)level);
    return PCNTR_LOAD(next);
}

PCNTR_FORWARDING_ENTRY(shmem_pcontrol, control);
