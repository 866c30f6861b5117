#include "../common/job_shmem.h"
#include "../common/tile.h"
#include "form.h"

static double *inbox;
static uint64_t *arrivals; /* by side: how many edges have come from there */

static double *open_inbox(size_t slots, const int *neighbours)
{
    (void)neighbours;
    arrivals = job_symmetric(SIDES, sizeof *arrivals);
    inbox = job_symmetric(slots, sizeof *inbox);
    return inbox;
}

static void close_inbox(void)
{
    shmem_free(inbox);
    shmem_free(arrivals);
}

static void await_edges(const struct exchange *exchange)
{
    for (const struct link *l = exchange->link; l < exchange->link + exchange->links; l++)
        shmem_uint64_wait_until(&arrivals[l->side], SHMEM_CMP_GT, exchange->step);
}

/* What put-with-signal replaces; every OpenSHMEM 1.4 library has it. */
static void exchange_flag(const struct exchange *exchange)
{
    const struct link *end = exchange->link + exchange->links;
    for (const struct link *l = exchange->link; l < end; l++)
        shmem_double_put(inbox + l->peer_slot, l->edge, l->length, l->peer);
    shmem_fence();
    for (const struct link *l = exchange->link; l < end; l++)
        shmem_ulong_atomic_inc(&arrivals[opposite(l->side)], l->peer);
    await_edges(exchange);
}

#ifdef SHMEM_SIGNAL_SET
static void exchange_signal(const struct exchange *exchange)
{
    for (const struct link *l = exchange->link; l < exchange->link + exchange->links; l++)
        shmem_putmem_signal(inbox + l->peer_slot, l->edge, l->length * sizeof *inbox, &arrivals[opposite(l->side)],
                            exchange->step + 1, SHMEM_SIGNAL_SET, l->peer);
    await_edges(exchange);
}
#define SIGNAL_FORM open_inbox, exchange_signal, close_inbox
#else
static double *refuse_signal(size_t slots, const int *neighbours)
{
    (void)slots;
    (void)neighbours;
    job_refuse("this form needs the put-with-signal of OpenSHMEM 1.5, which this library lacks; use --form put-flag");
}
#define SIGNAL_FORM refuse_signal, NULL, NULL
#endif

const char *const form_names[] = {"put-flag", "put-signal", NULL};
const struct form forms[] = {{open_inbox, exchange_flag, close_inbox}, {SIGNAL_FORM}};
