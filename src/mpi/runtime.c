/* The wrappers that begin and end an MPI program. */
#include "mpi/runtime.h"

#include "arch/forward.h"
#include "base/log.h"
#include "base/memory.h"
#include "collector/lifecycle.h"
#include "core/shortcut.h"
#include "mpi/blocks.h"
#include "mpi/callbacks.h"
#include "mpi/communicators.h"
#include "mpi/components.h"
#include "mpi/handlers.h"
#include "mpi/library.h"
#include "mpi/queues.h"
#include "mpi/requests.h"
#include "mpi/statuses.h"
#include "mpi/watch.h"

PCNTR_THREAD_LOCAL uintptr_t pcntr_mpi_fortran_caller;
PCNTR_THREAD_LOCAL struct pcntr_mpi_miss pcntr_mpi_miss;

static enum state { DORMANT, NO_MPI_YET, COUNTING, FORWARDING } state;
static bool owns_world; /* the program initialized it, not an OpenSHMEM on its behalf */
static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;

/* Open MPI's shmem_finalize ends MPI too, without calling MPI_Finalize. */
static bool has_ended(void)
{
    int finalized = 0;
    REAL(Finalized)(&finalized);
    return finalized && pcntr_mpi_session_count == 0;
}

static struct pcntr_runtime runtime = {.api = "mpi", .has_ended = has_ended};

/* A serial program can have stubs of MPI, which lack these. It is left alone without a word. */
static bool is_real_mpi(void)
{
#ifdef PIC
    return pcntr_find_next("PMPI_Get_library_version") && pcntr_find_next("PMPI_Win_flush");
#else
    return true;
#endif
}

static void take_thread_level(int level)
{
    if (level == MPI_THREAD_MULTIPLE && !pcntr_mpi_threads_run_at_once)
        pcntr_close_shortcuts();
    PCNTR_STORE(pcntr_mpi_threads_run_at_once, level == MPI_THREAD_MULTIPLE);
    PCNTR_STORE(runtime.thread_level,
                pcntr_thread_levels[(level >= MPI_THREAD_FUNNELED) + (level >= MPI_THREAD_SERIALIZED) +
                                    (level >= MPI_THREAD_MULTIPLE)]);
    pcntr_metadata_changed();
}

static void describe_runtime(void)
{
    pcntr_mpi_identify(runtime.name, sizeof runtime.name);
    /* Each session has a level of its own, so with them the highest is assumed. */
    int level = MPI_THREAD_MULTIPLE;
    if (pcntr_mpi_session_count == 0)
        REAL(Query_thread)(&level);
    take_thread_level(level);
}

/* With state_lock held, once the world or a session is up. */
static void start(void)
{
    if (state == COUNTING || state == FORWARDING)
        return;
    if (!pcntr_mpi_has_our_abi()) {
        pcntr_runtime_is_foreign("MPI", PCNTR_MPI_BUILT_FOR, "MPICC");
        PCNTR_STORE(state, FORWARDING);
        return;
    }
    MPI_Group world;
    int rank = 0;
    int size = 1;
    if (!pcntr_mpi_world_group(&world))
        return;
    REAL(Group_rank)(world, &rank);
    REAL(Group_size)(world, &size);
    REAL(Group_free)(&world);
    describe_runtime();
    pcntr_mpi_components_note_pml();
    pcntr_mpi_watch_start();
    pcntr_mpi_statuses_start();
    pcntr_mpi_callbacks_start();
    runtime.is_guest = !owns_world && pcntr_mpi_session_count == 0 && pcntr_is_active();
    PCNTR_STORE(state, pcntr_runtime_started(&runtime, rank, size) ? COUNTING : FORWARDING);
}

/* With state_lock held. Even after MPI_Init the library may be down: a stub in front of it may have taken the call. */
static void start_with_world(bool is_own)
{
    int initialized = 0;
    int finalized = 0;
    if (!is_real_mpi()) {
        PCNTR_STORE(state, NO_MPI_YET);
        return;
    }
    REAL(Initialized)(&initialized);
    REAL(Finalized)(&finalized);
    if (initialized && !finalized) {
        pcntr_mpi_has_world = true;
        owns_world = is_own;
        start();
        /* This starts its step counter, without which a rank that is late for the first collective is not missed. */
        if (state == COUNTING)
            pcntr_mpi_communicator(MPI_COMM_WORLD);
    }
}

/* For an MPI that was initialized without MPI_Init, as Open MPI's shmem_init does it. */
static void start_unseen(void)
{
    pthread_mutex_lock(&state_lock);
    start_with_world(owns_world);
    pthread_mutex_unlock(&state_lock);
}

struct pcntr_thread *pcntr_mpi_enter_slowly(const struct pcntr_call *call, uintptr_t caller)
{
    if (pcntr_mpi_fortran_caller) {
        caller = pcntr_mpi_fortran_caller;
        pcntr_mpi_fortran_caller = 0;
    }
    if (PCNTR_UNLIKELY(PCNTR_LOAD(state) != COUNTING)) {
        if (PCNTR_LOAD(state) == DORMANT && !pcntr_is_nested())
            start_unseen();
        if (PCNTR_LOAD(state) != COUNTING)
            return NULL;
    }
    struct pcntr_thread *thread = pcntr_enter(call, caller);
    if (thread && PCNTR_UNLIKELY(pcntr_mpi_of(thread)->watching))
        pcntr_mpi_abandon_watch(thread);
    if (PCNTR_LIKELY(thread) || call->id < PCNTR_FIRST_MPI_CALL + PCNTR_HANDWRITTEN_CALLS)
        return thread;
    return pcntr_mpi_enter_from_callback(call, caller);
}

struct pcntr_site *pcntr_mpi_site_entered(const struct pcntr_thread *thread, void *next)
{
    struct pcntr_site *site = pcntr_marked_site(thread->marker);
    if (!pcntr_notes_of(site)->next && pcntr_call_has(site->call, PCNTR_CALL_MESSAGES)) {
        pcntr_usual_site_begins(site);
        pcntr_notes_of(site)->free_berth = PCNTR_FREE_BERTH;
    }
    /* Subscribing sends every site's next call this way. */
    if (pcntr_is_wanted(PCNTR_EVENT_REQUEST_BEGIN | PCNTR_EVENT_REQUEST_END))
        pcntr_tallies_end_readiness();
    pcntr_notes_of(site)->next = next;
    return site;
}

typedef int type_MPI_Init(pcntr_word, pcntr_word);
typedef int type_MPI_Init_thread(pcntr_word, pcntr_word, pcntr_word, pcntr_word);
typedef int type_MPI_Finalize(void);
typedef int type_MPI_Abort(pcntr_word, pcntr_word);
typedef int type_MPI_Pcontrol(int, ...);
typedef int type_MPI_Comm_set_errhandler(pcntr_word, pcntr_word);
typedef int type_MPI_Comm_create_errhandler(pcntr_word, pcntr_word);
typedef int type_MPI_Win_create_errhandler(pcntr_word, pcntr_word);
typedef int type_MPI_T_init_thread(pcntr_word, pcntr_word);
typedef int type_MPI_T_finalize(void);
typedef int type_MPI_Session_init(pcntr_word, pcntr_word, pcntr_word);
typedef int type_MPI_Session_finalize(pcntr_word);

static struct pcntr_init begin_init(const char *call)
{
    return pcntr_begin_init(&runtime, is_real_mpi() ? call : NULL);
}

static int end_world_init(struct pcntr_init init, int result)
{
    if (result == MPI_SUCCESS && !init.nested) {
        pthread_mutex_lock(&state_lock);
        start_with_world(true);
        pthread_mutex_unlock(&state_lock);
    }
    pcntr_end_init(init);
    return result;
}

static int init(type_MPI_Init *real, pcntr_word argc, pcntr_word argv)
{
    struct pcntr_init init = begin_init("MPI_Init");
    return end_world_init(init, real(argc, argv));
}

static int init_thread(type_MPI_Init_thread *real, pcntr_word argc, pcntr_word argv, pcntr_word required,
                       pcntr_word provided)
{
    struct pcntr_init init = begin_init("MPI_Init_thread");
    return end_world_init(init, real(argc, argv, required, provided));
}

static void begin_stop(const char *call)
{
    PCNTR_STORE(pcntr_mpi_is_ending, true);
    pcntr_mpi_release_communicators();
    pcntr_mpi_forget_blocks();
    pcntr_runtime_stopping(&runtime, call);
}

static void end_stop(struct pcntr_thread *thread, bool last)
{
    pcntr_leave(thread);
    if (last) {
        pcntr_mpi_forget_communicators();
        PCNTR_STORE(pcntr_mpi_is_ending, false);
        PCNTR_STORE(state, DORMANT);
        pcntr_runtime_stopped(&runtime);
    }
}

static int finalize(type_MPI_Finalize *real, uintptr_t caller)
{
    static const struct pcntr_call call = {"MPI_Finalize", "other", PCNTR_FIRST_MPI_CALL,
                                           PCNTR_CALL_MPI | PCNTR_CALL_ENDS};
    struct pcntr_thread *thread = pcntr_mpi_enter_slowly(&call, caller);
    if (!thread)
        return real();
    bool last = pcntr_mpi_session_count == 0;
    if (last)
        begin_stop(call.name);
    int result = real();
    pcntr_mpi_has_world = owns_world = false;
    end_stop(thread, last);
    return result;
}

static int abort_job(type_MPI_Abort *real, pcntr_word communicator, pcntr_word code)
{
    pcntr_runtime_aborting();
    return real(communicator, code);
}

static int set_handler(type_MPI_Comm_set_errhandler *real, pcntr_word communicator, pcntr_word handler)
{
    int result = real(communicator, handler);
    pcntr_mpi_handlers_changed();
    return result;
}

#if PCNTR_MPI_MAY_SWALLOW_ERRORS
static int create_handler(type_MPI_Comm_create_errhandler *real, pcntr_word function, pcntr_word handler)
{
    return real(pcntr_mpi_observe_handler(function), handler);
}
#endif

#ifdef OPEN_MPI

static int init_tools(type_MPI_T_init_thread *real, pcntr_word required, pcntr_word provided)
{
    pthread_rwlock_rdlock(&pcntr_mpi_tool_lock);
    int result = real(required, provided);
    pthread_rwlock_unlock(&pcntr_mpi_tool_lock);
    return result;
}

static int finalize_tools(type_MPI_T_finalize *real, int unused)
{
    (void)unused;
    pthread_rwlock_rdlock(&pcntr_mpi_tool_lock);
    int result = real();
    pthread_rwlock_unlock(&pcntr_mpi_tool_lock);
    return result;
}

#endif

#if MPI_VERSION >= 4

static int session_init(type_MPI_Session_init *real, pcntr_word info, pcntr_word handler, pcntr_word session)
{
    if (PCNTR_LOAD(state) == COUNTING) {
        pthread_mutex_lock(&state_lock);
        take_thread_level(MPI_THREAD_MULTIPLE);
        pthread_mutex_unlock(&state_lock);
    }
    struct pcntr_init init = begin_init("MPI_Session_init");
    int result = real(info, handler, session);
    if (result == MPI_SUCCESS && !init.nested && is_real_mpi()) {
        pthread_mutex_lock(&state_lock);
        pcntr_mpi_add_session(*(MPI_Session *)session);
        start();
        pthread_mutex_unlock(&state_lock);
    }
    pcntr_end_init(init);
    return result;
}

/* Returns whether it was the last thing that kept MPI up. */
static bool forget_session(MPI_Session session)
{
    pthread_mutex_lock(&state_lock);
    bool last = pcntr_mpi_remove_session(session) && pcntr_mpi_session_count == 0 && !pcntr_mpi_has_world;
    pthread_mutex_unlock(&state_lock);
    return last;
}

static int session_finalize(type_MPI_Session_finalize *real, pcntr_word session, uintptr_t caller)
{
    static const struct pcntr_call call = {"MPI_Session_finalize", "other", PCNTR_FIRST_MPI_CALL + 1,
                                           PCNTR_CALL_MPI | PCNTR_CALL_ENDS};
    struct pcntr_thread *thread = session ? pcntr_mpi_enter_slowly(&call, caller) : NULL;
    if (!thread)
        return real(session);
    bool last = forget_session(*(MPI_Session *)session);
    if (last)
        begin_stop(call.name);
    int result = real(session);
    end_stop(thread, last);
    return result;
}

#endif

#define ENTRY(symbol, name, parameters, handler, ...)                                                                  \
    PCNTR_DECLARE_NEXT(symbol);                                                                                        \
    PCNTR_EXPORT int wrap_##symbol parameters __asm__(#symbol);                                                        \
    int wrap_##symbol parameters                                                                                       \
    {                                                                                                                  \
        return handler(PCNTR_NEXT(symbol, name), __VA_ARGS__);                                                         \
    }

#ifdef PIC
#define WRAP(name, ...) ENTRY(name, name, __VA_ARGS__) ENTRY(P##name, name, __VA_ARGS__)
#else
#define WRAP(name, ...) ENTRY(name, name, __VA_ARGS__)
#endif

WRAP(MPI_Init, (pcntr_word a1, pcntr_word a2), init, a1, a2)
WRAP(MPI_Init_thread, (pcntr_word a1, pcntr_word a2, pcntr_word a3, pcntr_word a4), init_thread, a1, a2, a3, a4)
WRAP(MPI_Finalize, (void), finalize, PCNTR_CALLER())
WRAP(MPI_Abort, (pcntr_word a1, pcntr_word a2), abort_job, a1, a2)
WRAP(MPI_Comm_set_errhandler, (pcntr_word a1, pcntr_word a2), set_handler, a1, a2)
#if PCNTR_MPI_MAY_SWALLOW_ERRORS
WRAP(MPI_Comm_create_errhandler, (pcntr_word a1, pcntr_word a2), create_handler, a1, a2)
WRAP(MPI_Win_create_errhandler, (pcntr_word a1, pcntr_word a2), create_handler, a1, a2)
#endif
#ifdef OPEN_MPI
WRAP(MPI_T_init_thread, (pcntr_word a1, pcntr_word a2), init_tools, a1, a2)
WRAP(MPI_T_finalize, (void), finalize_tools, 0)
#endif
#if MPI_VERSION >= 4
WRAP(MPI_Session_init, (pcntr_word a1, pcntr_word a2, pcntr_word a3), session_init, a1, a2, a3)
WRAP(MPI_Session_finalize, (pcntr_word a1), session_finalize, a1, PCNTR_CALLER())
#endif

/* Its further arguments are for other tools. */
#define WRAP_PCONTROL(symbol)                                                                                          \
    PCNTR_DECLARE_NEXT(symbol);                                                                                        \
    __attribute__((used)) static void *control_##symbol(uintptr_t level, uintptr_t second)                             \
    {                                                                                                                  \
        (void)second;                                                                                                  \
        pcntr_control((int)level);                                                                                     \
        return PCNTR_NEXT(symbol, MPI_Pcontrol);                                                                       \
    }                                                                                                                  \
    PCNTR_FORWARDING_ENTRY(symbol, control_##symbol)

WRAP_PCONTROL(MPI_Pcontrol);
#ifdef PIC
WRAP_PCONTROL(PMPI_Pcontrol);
#endif
