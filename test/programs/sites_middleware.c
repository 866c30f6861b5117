/* A middleware, built as a shared library: every put of its callers comes from one line. */
#include "sites_middleware.h"

static int puts_made;

__attribute__((noinline)) static void layer_issue(const long *values, int count, int rank, MPI_Win window)
{
    MPI_Put(values, count, MPI_LONG, rank, 0, count, MPI_LONG, window); /* site: issue */
    puts_made++;
}

int layer_put(const long *values, int count, int rank, MPI_Win window)
{
    layer_issue(values, count, rank, window); /* site: layer */
    return puts_made;
}
