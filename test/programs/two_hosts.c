/* Preloaded, this puts the even ranks of a job on one host and the odd ranks on another, by name alone. */
#include <stdio.h>
#include <stdlib.h>

int gethostname(char *name, size_t size);

int gethostname(char *name, size_t size)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ? getenv("OMPI_COMM_WORLD_RANK") : getenv("PMI_RANK");
    snprintf(name, size, "%s", rank && strtol(rank, NULL, 10) % 2 ? "127.0.0.1" : "localhost");
    return 0;
}
