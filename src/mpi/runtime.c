/* The wrappers that begin and end an MPI program. */
#include "mpi/runtime.h"

#include <string.h>

#include "core/lifecycle.h"
#include "mpi/wrapper.h"

bool pcntr_mpi_threads_run_at_once;
PCNTR_THREAD_LOCAL uintptr_t pcntr_mpi_fortran_caller;

static enum state { DORMANT, COUNTING, FORWARDING } state;
static bool has_world;
static bool owns_world; /* the program initialized it, not an OpenSHMEM on its behalf */
static int session_count;
static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;

#if MPI_VERSION >= 4
enum { MOST_SESSIONS = 64 };
static MPI_Session sessions[MOST_SESSIONS];
#endif

/* Open MPI's shmem_finalize ends MPI too, past every wrapper. */
static bool has_ended(void)
{
    int finalized = 0;
    REAL(Finalized)(&finalized);
    return finalized && session_count == 0;
}

static struct pcntr_runtime runtime = {.api = "mpi", .has_ended = has_ended};

static bool is_the_library_built_for(void)
{
#ifdef PIC
    Dl_info library;
    bool has_standard_abi =
        dladdr(REAL(Comm_rank), &library) && library.dli_fname && strstr(library.dli_fname, "libmpi_abi");
    bool is_open_mpi = pcntr_find_variable("ompi_mpi_comm_world");
#ifdef OPEN_MPI
    return is_open_mpi && !has_standard_abi;
#else
    return !is_open_mpi && !has_standard_abi;
#endif
#else
    return true;
#endif
}

bool pcntr_mpi_world_group(MPI_Group *group)
{
#if MPI_VERSION >= 4
    if (!has_world)
        return session_count > 0 && REAL(Group_from_session_pset)(sessions[0], "mpi://WORLD", group) == MPI_SUCCESS;
#endif
    return REAL(Comm_group)(MPI_COMM_WORLD, group) == MPI_SUCCESS;
}

static void describe_runtime(void)
{
    /* Larger than any library's limit, which can change within one ABI. */
    static char version[16384];
    int length;
    REAL(Get_library_version)(version, &length);
    size_t size = 0;
    for (const char *at = version; *at && *at != ',' && *at != '\n' && size + 1 < sizeof runtime.name; at++)
        if (*at != '\t' && *at != ' ')
            runtime.name[size++] = *at;
        else if (size > 0 && runtime.name[size - 1] != ' ')
            runtime.name[size++] = ' ';
    runtime.name[size] = '\0';

    /* Each session has a level of its own, so with them the highest is assumed. */
    int level = MPI_THREAD_MULTIPLE;
    if (session_count == 0)
        REAL(Query_thread)(&level);
    pcntr_mpi_threads_run_at_once = level == MPI_THREAD_MULTIPLE;
    runtime.thread_level = pcntr_thread_levels[(level >= MPI_THREAD_FUNNELED) + (level >= MPI_THREAD_SERIALIZED) +
                                               (level >= MPI_THREAD_MULTIPLE)];
}

/* With state_lock held, once the world or a session is up. */
static void start(void)
{
    if (state != DORMANT)
        return;
    if (!is_the_library_built_for()) {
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
    runtime.is_guest = !owns_world && session_count == 0 && pcntr_is_active();
    PCNTR_STORE(state, pcntr_runtime_started(&runtime, rank, size) ? COUNTING : FORWARDING);
}

/* For an MPI that came up without passing a wrapper. */
static void start_if_initialized(void)
{
    int initialized = 0;
    int finalized = 0;
    pthread_mutex_lock(&state_lock);
    REAL(Initialized)(&initialized);
    REAL(Finalized)(&finalized);
    if (initialized && !finalized) {
        has_world = true;
        start();
    }
    pthread_mutex_unlock(&state_lock);
}

struct pcntr_thread *pcntr_mpi_enter_slowly(const struct pcntr_call *call, uintptr_t caller)
{
    if (PCNTR_UNLIKELY(PCNTR_LOAD(state) != COUNTING)) {
        if (PCNTR_LOAD(state) == DORMANT && !pcntr_is_nested())
            start_if_initialized();
        if (PCNTR_LOAD(state) != COUNTING)
            return NULL;
    }
    return pcntr_enter(call, pcntr_mpi_fortran_caller ? pcntr_mpi_fortran_caller : caller);
}

typedef int type_MPI_Init(pcntr_word, pcntr_word);
typedef int type_MPI_Init_thread(pcntr_word, pcntr_word, pcntr_word, pcntr_word);
typedef int type_MPI_Finalize(void);
typedef int type_MPI_Abort(pcntr_word, pcntr_word);
typedef int type_MPI_Pcontrol(int, ...);
typedef int type_MPI_Session_init(pcntr_word, pcntr_word, pcntr_word);
typedef int type_MPI_Session_finalize(pcntr_word);

static int end_world_init(struct pcntr_init init, int result)
{
    if (result == MPI_SUCCESS && !init.nested) {
        pthread_mutex_lock(&state_lock);
        has_world = owns_world = true;
        start();
        pthread_mutex_unlock(&state_lock);
    }
    pcntr_unmute(init.saved);
    return result;
}

static int init(type_MPI_Init *real, pcntr_word argc, pcntr_word argv)
{
    struct pcntr_init init = pcntr_begin_init();
    return end_world_init(init, real(argc, argv));
}

static int init_thread(type_MPI_Init_thread *real, pcntr_word argc, pcntr_word argv, pcntr_word required,
                       pcntr_word provided)
{
    struct pcntr_init init = pcntr_begin_init();
    return end_world_init(init, real(argc, argv, required, provided));
}

static void begin_stop(void)
{
    pcntr_mpi_forget_communicators();
    pcntr_runtime_stopping(&runtime);
}

static void end_stop(struct pcntr_thread *thread, bool last)
{
    pcntr_leave(thread);
    if (last) {
        PCNTR_STORE(state, DORMANT);
        pcntr_runtime_stopped(&runtime);
    }
}

static int finalize(type_MPI_Finalize *real, uintptr_t caller)
{
    static const struct pcntr_call call = {.name = "MPI_Finalize", .kind = "other", .id = PCNTR_FIRST_MPI_CALL};
    struct pcntr_thread *thread = pcntr_mpi_enter_slowly(&call, caller);
    if (!thread)
        return real();
    bool last = session_count == 0;
    if (last)
        begin_stop();
    int result = real();
    has_world = owns_world = false;
    end_stop(thread, last);
    return result;
}

static int abort_job(type_MPI_Abort *real, pcntr_word communicator, pcntr_word code)
{
    pcntr_runtime_aborting();
    return real(communicator, code);
}

static int control(type_MPI_Pcontrol *real, int level)
{
    pcntr_control(level);
    return real(level);
}

#if MPI_VERSION >= 4

static int session_init(type_MPI_Session_init *real, pcntr_word info, pcntr_word handler, pcntr_word session)
{
    struct pcntr_init init = pcntr_begin_init();
    int result = real(info, handler, session);
    if (result == MPI_SUCCESS && !init.nested) {
        pthread_mutex_lock(&state_lock);
        if (session_count < MOST_SESSIONS)
            sessions[session_count++] = *(MPI_Session *)session;
        start();
        pthread_mutex_unlock(&state_lock);
    }
    pcntr_unmute(init.saved);
    return result;
}

/* Returns whether it was the last thing that kept MPI up. */
static bool forget_session(MPI_Session session)
{
    bool found = false;
    pthread_mutex_lock(&state_lock);
    for (int at = 0; at < session_count && !found; at++) {
        found = sessions[at] == session;
        if (found)
            sessions[at] = sessions[--session_count];
    }
    bool last = found && session_count == 0 && !has_world;
    pthread_mutex_unlock(&state_lock);
    return last;
}

static int session_finalize(type_MPI_Session_finalize *real, pcntr_word session, uintptr_t caller)
{
    static const struct pcntr_call call = {
        .name = "MPI_Session_finalize", .kind = "other", .id = PCNTR_FIRST_MPI_CALL + 1};
    struct pcntr_thread *thread = session ? pcntr_mpi_enter_slowly(&call, caller) : NULL;
    if (!thread)
        return real(session);
    bool last = forget_session(*(MPI_Session *)session);
    if (last)
        begin_stop();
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
WRAP(MPI_Pcontrol, (int level, ...), control, level)
#if MPI_VERSION >= 4
WRAP(MPI_Session_init, (pcntr_word a1, pcntr_word a2, pcntr_word a3), session_init, a1, a2, a3)
WRAP(MPI_Session_finalize, (pcntr_word a1), session_finalize, a1, PCNTR_CALLER())
#endif
