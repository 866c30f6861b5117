#include "mpi/queues.h"

#include <string.h>

#include "base/memory.h"
#include "core/extension.h"
#include "core/process.h"
#include "mpi/communicators.h"
#include "mpi/library.h"

enum { UNEXPECTED, POSTED, QUEUES };
enum { PAUSE_PER_COST = 200 };

#define SHORTEST_PAUSE_NS PCNTR_MILLISECOND

/* Open MPI's. MPICH's would need MPI_T_finalize, which frees variables that the library still uses. */
static const char *const variable_names[QUEUES] = {"pml_ob1_unexpected_msgq_length", "pml_ob1_posted_recvq_length"};

static const char *const prefix[] = {"comm:"};
PCNTR_DECLARE_TABLE(queues, {.name = "time_ns"}, {.name = "pe"}, {"communicator", PCNTR_NAME, PCNTR_KEY, prefix},
                    {.name = "unexpected"}, {.name = "posted"});

pthread_rwlock_t pcntr_mpi_tool_lock = PTHREAD_RWLOCK_INITIALIZER;
uintptr_t pcntr_mpi_queues_due = true;

/* Only the thread that clears the flag above uses these, and the flag is set again only after its reading. */
static int variables[QUEUES];
static uint32_t *tool_users;
static MPI_T_pvar_session session;
static struct pcntr_rows fresh_rows;
static uint64_t reading_ns;

/* Lock held. */
static enum { UNTRIED, PRESENT, ABSENT } state;
static uint64_t due_ns = UINT64_MAX;

static bool find_variables(void)
{
    for (int queue = 0; queue < QUEUES; queue++) {
        int verbosity, class, binding, readonly, continuous, atomic;
        int name_size = 0;
        int description_size = 0;
        MPI_Datatype type;
        MPI_T_enum values;
        if (REAL(T_pvar_get_index)(variable_names[queue], MPI_T_PVAR_CLASS_SIZE, &variables[queue]) != MPI_SUCCESS ||
            REAL(T_pvar_get_info)(variables[queue], NULL, &name_size, &verbosity, &class, &type, &values, NULL,
                                  &description_size, &binding, &readonly, &continuous, &atomic) != MPI_SUCCESS ||
            type != MPI_UNSIGNED || !continuous || binding != MPI_T_BIND_MPI_COMM)
            return false;
    }
    return true;
}

/* Adds up its values, of which there is one for each peer. */
static bool read_variable(int variable, MPI_Comm *communicator, uint64_t *depth)
{
    MPI_T_pvar_handle handle;
    int count = 0;
    if (REAL(T_pvar_handle_alloc)(session, variable, communicator, &handle, &count) != MPI_SUCCESS)
        return false;
    unsigned *values = count > 0 ? pcntr_allocate((size_t)count * sizeof *values) : NULL;
    bool known = values && REAL(T_pvar_read)(session, handle, values) == MPI_SUCCESS;
    for (int at = 0; known && at < count; at++)
        *depth += values[at];
    pcntr_free(values);
    REAL(T_pvar_handle_free)(session, &handle);
    return known;
}

static void read_queues_of(struct pcntr_mpi_communicator *communicator)
{
    uint64_t depths[QUEUES] = {0, 0};
    /* Open MPI would read as many peers as the local group has, though they are those of the remote one. */
    if (communicator->is_inter)
        return;
    for (int queue = 0; queue < QUEUES; queue++)
        if (!read_variable(variables[queue], &communicator->handle, &depths[queue]))
            return;
    if (memcmp(depths, communicator->depths, sizeof depths) == 0)
        return;
    memcpy(communicator->depths, depths, sizeof depths);
    PCNTR_ADD_ROW(&fresh_rows, queues, reading_ns, (uint64_t)pcntr_process.pe,
                  pcntr_name_cell(0, pcntr_mpi_communicator_number(communicator)), depths[UNEXPECTED], depths[POSTED]);
}

/* Returns whether the library has the variables.
 *
 * MPI_T_init_thread would load every component, which takes 0.2 s, and would overwrite the thread level. The variables
 * of the running components are there without it, and the other MPI_T calls check only the count of users. */
static bool take_reading(bool first)
{
    if (first && pcntr_mpi_may(PCNTR_SAFE_TOOL_INTERFACE))
        tool_users = PCNTR_MPI_TOOL_USERS;
    if (!tool_users)
        return false;
    ++*tool_users;
    bool present = (!first || find_variables()) && REAL(T_pvar_session_create)(&session) == MPI_SUCCESS;
    if (present) {
        pcntr_mpi_visit_communicators(read_queues_of);
        REAL(T_pvar_session_free)(&session);
    }
    --*tool_users;
    return present;
}

static bool add_rows(struct pcntr_rows *rows, uint64_t now, bool last)
{
    if (due_ns == UINT64_MAX || (now < due_ns && !last))
        return false;
    pcntr_move_rows(rows, &fresh_rows);
    due_ns = UINT64_MAX;
    PCNTR_STORE(pcntr_mpi_queues_due, true);
    return false;
}

static void add_metadata(struct pcntr_document *metadata)
{
    pcntr_doc_break(metadata);
    pcntr_doc_flag(metadata, "queues", state == PRESENT);
}

void pcntr_mpi_read_queues(void)
{
    static struct pcntr_extension extension = {
        .add_metadata = add_metadata, .table = &queues_table, .add_rows = add_rows};
    if (!__atomic_exchange_n(&pcntr_mpi_queues_due, false, __ATOMIC_ACQ_REL))
        return;
    if (pthread_rwlock_trywrlock(&pcntr_mpi_tool_lock) != 0) {
        PCNTR_STORE(pcntr_mpi_queues_due, true);
        return;
    }
    bool first = state == UNTRIED;
    reading_ns = pcntr_now();
    uint64_t cpu_ns = pcntr_clock(CLOCK_THREAD_CPUTIME_ID);
    bool present = take_reading(first);
    pthread_rwlock_unlock(&pcntr_mpi_tool_lock);
    uint64_t cost_ns = first ? 0 : pcntr_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    pcntr_lock();
    if (first) {
        state = present ? PRESENT : ABSENT;
        pcntr_extend(&extension);
    }
    if (state == PRESENT)
        due_ns = reading_ns + pcntr_max(cost_ns * PAUSE_PER_COST, SHORTEST_PAUSE_NS);
    pcntr_unlock();
}
