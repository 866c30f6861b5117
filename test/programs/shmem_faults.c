/* shmem_faults CASE faulty|repaired: a program with one fault, and its twin without it. */
#include <shmem.h>
#include <signal.h>

#include "check.h"

enum { MOST_PES = 16, BLOCK = 8192, ROUNDS = 20, UPDATES = 40000, SLOTS = 1024 };

static long source[BLOCK], flag;
/* On the heap, since UCX emulates operations on static memory, which is a fault of its own. */
static long (*inbox)[BLOCK], *offset;
static int me, pes, faulty;

static int peer(int step)
{
    return (me + step) % pes;
}

static void exchange(void)
{
    for (int step = 1; step < pes; step++) {
        if (faulty)
            shmem_long_put(inbox[me], source, BLOCK, peer(step)); /* site: exchange */
        else
            shmem_long_put_nbi(inbox[me], source, BLOCK, peer(step));
    }
}

static void reserve(void)
{
    for (int step = 1; step < pes; step++)
        shmem_long_atomic_fetch_add(offset, 1, peer(step)); /* site: reserve */
}

static void incast(void)
{
    for (int step = 0; step < pes; step++)
        shmem_long_put_nbi(inbox[me], source, BLOCK, faulty ? step : peer(step)); /* site: incast */
}

static void overlap(void)
{
    static shmem_ctx_t contexts[2];
    static int made;
    for (; made < 2; made++)
        CHECK_EQUAL(shmem_ctx_create(0, &contexts[made]), 0);
    long offsets[MOST_PES];
    int ahead = faulty ? pes : 2;
    for (int step = 1, asked = 1; step < pes; step++) {
        for (; asked < pes && asked < step + ahead; asked++)
            shmem_ctx_long_get_nbi(contexts[!faulty && asked % 2], &offsets[asked], offset, 1, peer(asked));
        if (!faulty || step == 1)
            shmem_ctx_quiet(contexts[!faulty && step % 2]);
        shmem_long_put_nbi(inbox[me] + offsets[step], source, BLOCK, peer(step)); /* site: overlap */
    }
}

static void random_updates(void)
{
    static long batches[MOST_PES][SLOTS];
    static unsigned long long state;
    state += (unsigned)me;
    for (int update = 0; update < UPDATES; update++) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        int target = (int)((state >> 40) % (unsigned)pes), slot = (int)((state >> 24) % SLOTS);
        if (faulty)
            shmem_long_atomic_add(&inbox[0][slot], 1, target); /* site: small */
        else
            batches[target][slot]++;
    }
    for (int step = 1; step < pes && !faulty; step++)
        shmem_long_put_nbi(inbox[me], batches[peer(step)], SLOTS, peer(step));
}

static void poll_self(void)
{
    for (int update = 0; update < (me == 0 ? 4 * UPDATES : 0); update++)
        shmem_long_atomic_fetch_add(offset, 0, me);
}

static void imbalance(void)
{
    int blocks = !faulty ? 200 : me == 1 ? 740 : 20;
    for (int block = 0; block < blocks; block++) {
        int target = peer(1 + rand() % (pes - 1));
        shmem_long_put_nbi(inbox[me], source, BLOCK, target); /* site: imbalance */
    }
}

static void hot_target(void)
{
    for (int block = 0; block < 200; block++)
        shmem_long_put_nbi(inbox[me], source, BLOCK, faulty ? 2 : peer(1)); /* site: hot */
}

static void signal_late(void)
{
    if (me == 1 && faulty)
        sleep_ms(500);
    for (int step = 1; step < pes && me == 1; step++)
        shmem_long_p(&flag, 1, peer(step));
    if (!faulty)
        shmem_barrier_all();
    if (me != 1)
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1); /* site: signal */
    else if (!faulty)
        sleep_ms(500);
}

/* The job is killed while the others wait for PE 1, which in the twin is still at work. */
static void stall(void)
{
    shmem_long_put_nbi(inbox[me], source, 1, peer(1));
    if (me != 1)
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1); /* site: stall */
    for (int step = 0; step < 340; step++) {
        sleep_ms(10);
        if (!faulty)
            shmem_long_p(offset, step, 0);
    }
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
        int rounds;
    } cases[] = {{"exchange", exchange, ROUNDS}, {"reserve", reserve, ROUNDS},
                 {"incast", incast, ROUNDS},     {"overlap", overlap, ROUNDS},
                 {"small", random_updates, 2},   {"self", poll_self, 1},
                 {"imbalance", imbalance, 2},    {"hot", hot_target, 4},
                 {"signal", signal_late, 1},     {"stall", stall, 1}};
    CHECK_EQUAL(argc, 3);
    shmem_init();
    me = shmem_my_pe();
    pes = shmem_n_pes();
    faulty = is(argv[2], "faulty");
    inbox = shmem_calloc(MOST_PES, sizeof *inbox);
    offset = shmem_calloc(1, sizeof *offset);
    shmem_barrier_all();
    size_t chosen = 0;
    while (!is(argv[1], cases[chosen].name))
        CHECK(++chosen < sizeof cases / sizeof *cases);
    for (int round = 0; round < cases[chosen].rounds; round++) {
        cases[chosen].run();
        shmem_barrier_all();
    }
    shmem_finalize();
    return 0;
}
