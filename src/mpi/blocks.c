#include "mpi/blocks.h"

#include "base/memory.h"
#include "mpi/library.h"

enum { DEEPEST_NESTING = 16 };

/* A type's blocks are kept on it as an attribute, since counting them takes as long as making the type did. */
static int keyval = MPI_KEYVAL_INVALID;
static pthread_mutex_t keyval_lock = PTHREAD_MUTEX_INITIALIZER;

struct envelope {
    int integers;
    int addresses;
    int datatypes;
    int combiner;
    bool has_large_counts;
};

/* The arguments that a type was made with. */
struct contents {
    int combiner;
    int *integers;
    MPI_Aint *addresses;
    MPI_Datatype *datatypes;
};

struct shape {
    uint64_t blocks; /* of one element; 0 if unknown */
    MPI_Count size;
    MPI_Count extent;
    MPI_Count start; /* of its data */
};

static struct envelope envelope_of(MPI_Datatype datatype)
{
    int combiner = MPI_COMBINER_NAMED;
#if MPI_VERSION >= 4
    /* The int form is an error for a type made with large counts. */
    MPI_Count integers = 0, addresses = 0, counts = 0, datatypes = 0;
    REAL(Type_get_envelope_c)(datatype, &integers, &addresses, &counts, &datatypes, &combiner);
#else
    int integers = 0, addresses = 0, counts = 0, datatypes = 0;
    REAL(Type_get_envelope)(datatype, &integers, &addresses, &datatypes, &combiner);
#endif
    return (struct envelope){(int)integers, (int)addresses, (int)datatypes, combiner, counts > 0};
}

bool pcntr_mpi_is_predefined(MPI_Datatype datatype)
{
    return envelope_of(datatype).combiner == MPI_COMBINER_NAMED;
}

/* Fortran's parameterized types are predefined too, and must not be freed. */
static bool is_derived(int combiner)
{
    return combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_REAL &&
           combiner != MPI_COMBINER_F90_COMPLEX && combiner != MPI_COMBINER_F90_INTEGER;
}

static uint64_t blocks_in(int64_t count, struct shape shape)
{
    return shape.blocks == 1 && shape.size == shape.extent ? count > 0 : (uint64_t)count * shape.blocks;
}

static struct shape shape_of(MPI_Datatype datatype, int depth);

/* An indexed type or a struct. An entry that begins where the one before ended goes on with its block. */
static uint64_t blocks_of_list(struct contents made, int depth) /* NOLINT(misc-no-recursion) */
{
    bool one_length = made.combiner == MPI_COMBINER_INDEXED_BLOCK || made.combiner == MPI_COMBINER_HINDEXED_BLOCK;
    bool in_elements = made.combiner == MPI_COMBINER_INDEXED || made.combiner == MPI_COMBINER_INDEXED_BLOCK;
    int count = made.integers[0];
    const int *displacements = made.integers + 1 + (one_length ? 1 : count);
    struct shape part = {0};
    uint64_t blocks = 0;
    MPI_Count end = 0;
    bool can_go_on = false;
    for (int at = 0; at < count; at++) {
        if (at == 0 || (made.combiner == MPI_COMBINER_STRUCT && made.datatypes[at] != made.datatypes[at - 1]))
            part = shape_of(made.datatypes[at], depth);
        int length = made.integers[one_length ? 1 : 1 + at];
        if (!length || !part.size)
            continue;
        if (!part.blocks)
            return 0;
        MPI_Count start = part.start + (in_elements ? displacements[at] * part.extent : made.addresses[at]);
        uint64_t own = blocks_in(length, part);
        blocks += own - (can_go_on && start == end);
        can_go_on = own == 1;
        end = start + length * part.size;
    }
    return blocks;
}

/* The fastest dimension makes a row, and so do the next ones as long as those before are taken whole. */
static uint64_t blocks_of_subarray(const int *integers, struct shape element)
{
    int dimensions = integers[0];
    const int *sizes = integers + 1;
    const int *taken = sizes + dimensions;
    bool is_c_order = integers[1 + 3 * dimensions] == MPI_ORDER_C;
    int64_t row = 1;
    uint64_t rows = 1;
    bool is_whole = true;
    for (int step = 0; step < dimensions; step++) {
        int at = is_c_order ? dimensions - 1 - step : step;
        if (is_whole)
            row *= taken[at];
        else
            rows *= (uint64_t)taken[at];
        is_whole = is_whole && taken[at] == sizes[at];
    }
    return rows * blocks_in(row, element);
}

static uint64_t blocks_of_contents(struct contents made, int depth) /* NOLINT(misc-no-recursion) */
{
    switch (made.combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return shape_of(made.datatypes[0], depth).blocks;
    case MPI_COMBINER_CONTIGUOUS:
        return blocks_in(made.integers[0], shape_of(made.datatypes[0], depth));
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        return (uint64_t)made.integers[0] * blocks_in(made.integers[1], shape_of(made.datatypes[0], depth));
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
        return blocks_of_list(made, depth);
    case MPI_COMBINER_SUBARRAY:
        return blocks_of_subarray(made.integers, shape_of(made.datatypes[0], depth));
    default:
        return 0;
    }
}

static uint64_t take_apart(MPI_Datatype datatype, struct envelope envelope, int depth) /* NOLINT(misc-no-recursion) */
{
    struct contents made = {envelope.combiner, pcntr_allocate(((size_t)envelope.integers + 1) * sizeof(int)),
                            pcntr_allocate(((size_t)envelope.addresses + 1) * sizeof(MPI_Aint)),
                            pcntr_allocate(((size_t)envelope.datatypes + 1) * sizeof(MPI_Datatype))};
    uint64_t blocks = 0;
    if (made.integers && made.addresses && made.datatypes &&
        REAL(Type_get_contents)(datatype, envelope.integers, envelope.addresses, envelope.datatypes, made.integers,
                                made.addresses, made.datatypes) == MPI_SUCCESS) {
        blocks = blocks_of_contents(made, depth + 1);
        for (int at = 0; at < envelope.datatypes; at++)
            if (is_derived(envelope_of(made.datatypes[at]).combiner))
                REAL(Type_free)(&made.datatypes[at]);
    }
    pcntr_free(made.integers);
    pcntr_free(made.addresses);
    pcntr_free(made.datatypes);
    return blocks;
}

static int copy_nothing(MPI_Datatype datatype, int key, void *state, void *original, void *copy, int *copied)
{
    (void)datatype, (void)key, (void)state, (void)original, (void)copy;
    *copied = 0;
    return MPI_SUCCESS;
}

static int delete_nothing(MPI_Datatype datatype, int key, void *attribute, void *state)
{
    (void)datatype, (void)key, (void)attribute, (void)state;
    return MPI_SUCCESS;
}

static uint64_t remembered_blocks(MPI_Datatype datatype, struct envelope envelope) /* NOLINT(misc-no-recursion) */
{
    void *blocks = NULL;
    int found = 0;
    pcntr_mpi_lock(&keyval_lock);
    if ((keyval != MPI_KEYVAL_INVALID ||
         REAL(Type_create_keyval)(copy_nothing, delete_nothing, &keyval, NULL) == MPI_SUCCESS) &&
        REAL(Type_get_attr)(datatype, keyval, &blocks, &found) == MPI_SUCCESS && !found) {
        blocks = (void *)(uintptr_t)take_apart(datatype, envelope, 0);
        REAL(Type_set_attr)(datatype, keyval, blocks);
    }
    pcntr_mpi_unlock(&keyval_lock);
    return (uintptr_t)blocks;
}

static struct shape shape_of(MPI_Datatype datatype, int depth) /* NOLINT(misc-no-recursion) */
{
    struct shape shape = {.blocks = 1};
    MPI_Count lower_bound = 0;
    MPI_Count span = 0;
    REAL(Type_size_x)(datatype, &shape.size);
    REAL(Type_get_extent_x)(datatype, &lower_bound, &shape.extent);
    REAL(Type_get_true_extent_x)(datatype, &shape.start, &span);
    struct envelope envelope = envelope_of(datatype);
    if (span == shape.size || !is_derived(envelope.combiner))
        return shape;
    if (envelope.has_large_counts || depth == DEEPEST_NESTING)
        shape.blocks = 0;
    else
        shape.blocks = depth || pcntr_mpi_is_ending ? take_apart(datatype, envelope, depth)
                                                    : remembered_blocks(datatype, envelope);
    return shape;
}

uint64_t pcntr_mpi_count_blocks(int64_t count, MPI_Datatype datatype)
{
    if (count <= 0 || !datatype || datatype == MPI_DATATYPE_NULL)
        return 0;
    return pcntr_mpi_is_predefined(datatype) ? 1 : blocks_in(count, shape_of(datatype, 0));
}

void pcntr_mpi_forget_blocks(void)
{
    if (keyval != MPI_KEYVAL_INVALID)
        REAL(Type_free_keyval)(&keyval);
    keyval = MPI_KEYVAL_INVALID;
}
