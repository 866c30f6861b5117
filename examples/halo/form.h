/* The ways to exchange a halo. */
#ifndef FORM_H
#define FORM_H

#include <stddef.h>

/* What goes to one neighbour and comes from it. Slots count doubles from the start of an inbox. */
struct link {
    int side, peer, length;
    double *edge;
    size_t own_slot, peer_slot;
};

/* The exchange along one axis, with up to two neighbours. */
struct exchange {
    int axis, step, links;
    struct link link[2];
};

struct form {
    /* Collective; returns an inbox of `slots` doubles. `neighbours` is by side. */
    double *(*open)(size_t slots, const int *neighbours);
    /* When it returns, the neighbours' edges are in the inbox and this PE's edges may be overwritten. */
    void (*exchange)(const struct exchange *exchange);
    void (*close)(void);
};

/* Supplied by forms_mpi.c or forms_shmem.c. The names end with NULL. */
extern const char *const form_names[];
extern const struct form forms[];

#endif
