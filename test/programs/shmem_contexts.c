/* shmem_contexts shared|own OPERATIONS: four threads put and get, on the default context or on a context each.
 * shmem_contexts churn CONTEXTS: makes, uses and destroys them one after another, and prints what each leaks. */
#include <pthread.h>
#include <shmem.h>

#include "check.h"

enum { THREADS = 4 };

static long remote[THREADS], local[THREADS], operations;
static int own_contexts, next;

static void *work(void *argument)
{
    long thread = (long *)argument - local;
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
    if (own_contexts)
        CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx), 0);
    for (long operation = 1; operation <= operations; operation++) {
        shmem_ctx_long_put_nbi(ctx, &remote[thread], &local[thread], 1, next);
        if (operation % 10 == 0)
            shmem_ctx_quiet(ctx);
        if (operation % 100 == 0)
            shmem_ctx_long_g(ctx, &remote[thread], next);
    }
    if (own_contexts)
        shmem_ctx_destroy(ctx);
    return NULL;
}

static void use_a_new_context(void)
{
    shmem_ctx_t ctx;
    /* Open MPI 4.1 never frees a context, and uses one again only if it has an option. */
    CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_SERIALIZED, &ctx), 0);
    shmem_ctx_long_put_nbi(ctx, remote, local, 1, next);
    shmem_ctx_destroy(ctx);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int provided;
    shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
    CHECK_EQUAL(provided, SHMEM_THREAD_MULTIPLE);
    own_contexts = is(argv[1], "own");
    operations = number(argv[2]);
    next = (shmem_my_pe() + 1) % shmem_n_pes();
    if (is(argv[1], "churn")) {
        printf("%ld\n", leak_per_turn(use_a_new_context, operations));
    } else {
        pthread_t threads[THREADS];
        for (int thread = 0; thread < THREADS; thread++)
            CHECK_EQUAL(pthread_create(&threads[thread], NULL, work, &local[thread]), 0);
        for (int thread = 0; thread < THREADS; thread++)
            pthread_join(threads[thread], NULL);
    }
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}
