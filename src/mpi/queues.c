#include "mpi/queues.h"

#include <stdlib.h>
#include <string.h>

#include "core/extension.h"
#include "core/process.h"
#include "mpi/communicators.h"

enum { UNEXPECTED, POSTED, QUEUES };
enum { PAUSE_PER_COST = 200, NOT_FOUND = -1 };

#define SHORTEST_PAUSE_NS PCNTR_MILLISECOND

static const char *const variable_names[QUEUES][2] = {
    [UNEXPECTED] = {"pml_ob1_unexpected_msgq_length", "unexpected_recvq_length"},
    [POSTED] = {"pml_ob1_posted_recvq_length", "posted_recvq_length"},
};

bool pcntr_mpi_queues_due = true;

/* The reader's. Only the thread that clears the flag above reads, and it is set again only after that has ended. */
static struct variable {
    int index;
    size_t size; /* of a value */
    bool per_communicator;
} variables[QUEUES];
static MPI_T_pvar_session session;
static struct pcntr_text fresh_rows;
static uint64_t reading_ns;

/* Lock held. */
static enum { UNTRIED, PRESENT, ABSENT } state;
static uint64_t due_ns = UINT64_MAX;

#ifdef OPEN_MPI
#ifndef PIC
extern uint32_t ompi_mpit_init_count __attribute__((weak));
#endif

/* MPI_T_init_thread would load every component, which takes 0.2 s, and would overwrite the thread level. The variables
 * of the running components are there without it, and the other MPI_T calls check only this count. */
static uint32_t *tool_count(void)
{
#ifdef PIC
    static void *count;
    return pcntr_mpi_variable(&count, "ompi_mpit_init_count");
#else
    return &ompi_mpit_init_count;
#endif
}

static bool open_tools(void)
{
    if (tool_count())
        __atomic_fetch_add(tool_count(), 1, __ATOMIC_RELAXED);
    return tool_count();
}

static void close_tools(void)
{
    __atomic_fetch_sub(tool_count(), 1, __ATOMIC_RELAXED);
}
#else
static bool open_tools(void)
{
    int provided;
    return REAL(T_init_thread)(MPI_THREAD_MULTIPLE, &provided) == MPI_SUCCESS;
}

static void close_tools(void)
{
    REAL(T_finalize)();
}
#endif

static struct variable find_variable(const char *name)
{
    int index;
    int verbosity, class, binding, readonly, continuous, atomic;
    int name_size = 0;
    int description_size = 0;
    MPI_Datatype type;
    MPI_T_enum values;
    if ((REAL(T_pvar_get_index)(name, MPI_T_PVAR_CLASS_SIZE, &index) != MPI_SUCCESS &&
         REAL(T_pvar_get_index)(name, MPI_T_PVAR_CLASS_LEVEL, &index) != MPI_SUCCESS) ||
        REAL(T_pvar_get_info)(index, NULL, &name_size, &verbosity, &class, &type, &values, NULL, &description_size,
                              &binding, &readonly, &continuous, &atomic) != MPI_SUCCESS)
        return (struct variable){.index = NOT_FOUND};
    size_t size = type == MPI_UNSIGNED ? sizeof(uint32_t) : type == MPI_UNSIGNED_LONG_LONG ? sizeof(uint64_t) : 0;
    bool usable = size && continuous && (binding == MPI_T_BIND_MPI_COMM || binding == MPI_T_BIND_NO_OBJECT);
    return (struct variable){usable ? index : NOT_FOUND, size, binding == MPI_T_BIND_MPI_COMM};
}

static bool find_variables(void)
{
    for (int queue = 0; queue < QUEUES; queue++) {
        variables[queue] = find_variable(variable_names[queue][0]);
        if (variables[queue].index == NOT_FOUND)
            variables[queue] = find_variable(variable_names[queue][1]);
        if (variables[queue].index == NOT_FOUND)
            return false;
    }
    return variables[UNEXPECTED].per_communicator == variables[POSTED].per_communicator;
}

/* Adds up its values, of which there can be one for each peer. */
static bool read_variable(const struct variable *variable, MPI_Comm *communicator, uint64_t *depth)
{
    MPI_T_pvar_handle handle;
    int count = 0;
    if (REAL(T_pvar_handle_alloc)(session, variable->index, communicator, &handle, &count) != MPI_SUCCESS)
        return false;
    void *values = count > 0 ? calloc((size_t)count, variable->size) : NULL;
    bool known = values && REAL(T_pvar_read)(session, handle, values) == MPI_SUCCESS;
    for (int at = 0; known && at < count; at++)
        *depth += variable->size == sizeof(uint32_t) ? ((uint32_t *)values)[at] : ((uint64_t *)values)[at];
    free(values);
    REAL(T_pvar_handle_free)(session, &handle);
    return known;
}

/* NULL stands for the whole process. */
static void read_queues_of(struct pcntr_mpi_communicator *communicator)
{
    static uint64_t process_depths[QUEUES];
    uint64_t *recorded = communicator ? communicator->depths : process_depths;
    uint64_t depths[QUEUES] = {0, 0};
    /* Open MPI would take the local group's size for the remote one's. */
    if (communicator && communicator->is_inter)
        return;
    for (int queue = 0; queue < QUEUES; queue++)
        if (!read_variable(&variables[queue], communicator ? &communicator->handle : NULL, &depths[queue]))
            return;
    if (memcmp(depths, recorded, sizeof depths) == 0)
        return;
    memcpy(recorded, depths, sizeof depths);
    pcntr_text_number(&fresh_rows, "", reading_ns);
    pcntr_text_number(&fresh_rows, ",", (uint64_t)pcntr_process.pe);
    if (communicator)
        pcntr_text_number(&fresh_rows, ",comm:", pcntr_mpi_communicator_number(communicator));
    else
        pcntr_text_add(&fresh_rows, ",all");
    pcntr_text_number(&fresh_rows, ",", depths[UNEXPECTED]);
    pcntr_text_number(&fresh_rows, ",", depths[POSTED]);
    pcntr_text_add(&fresh_rows, "\n");
}

/* Returns whether the library has the variables. */
static bool take_reading(bool first)
{
    if (!open_tools())
        return false;
    bool present = (!first || find_variables()) && REAL(T_pvar_session_create)(&session) == MPI_SUCCESS;
    if (present) {
        if (variables[UNEXPECTED].per_communicator)
            pcntr_mpi_visit_communicators(read_queues_of);
        else
            read_queues_of(NULL);
        REAL(T_pvar_session_free)(&session);
    }
    close_tools();
    return present;
}

static bool sample(struct pcntr_text *rows, uint64_t now, bool last)
{
    if (due_ns == UINT64_MAX || (now < due_ns && !last))
        return false;
    pcntr_text_bytes(rows, fresh_rows.data, fresh_rows.size);
    pcntr_text_clear(&fresh_rows);
    due_ns = UINT64_MAX;
    PCNTR_STORE(pcntr_mpi_queues_due, true);
    return false;
}

static void describe(struct pcntr_text *json)
{
    pcntr_text_bool(json, ",\n\"queues\":", state == PRESENT);
}

void pcntr_mpi_read_queues(void)
{
    static struct pcntr_extension extension = {
        .describe = describe,
        .suffix = "queues.csv",
        .header = "time_ns,pe,communicator,unexpected,posted\n",
        .sample = sample,
    };
    if (!__atomic_exchange_n(&pcntr_mpi_queues_due, false, __ATOMIC_ACQ_REL))
        return;
    bool first = state == UNTRIED;
    reading_ns = pcntr_now();
    uint64_t cpu_ns = pcntr_clock(CLOCK_THREAD_CPUTIME_ID);
    bool present = take_reading(first);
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
