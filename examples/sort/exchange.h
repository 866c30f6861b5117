/* The bucket sort's key exchange: per peer, a fetch-and-add reserves room in its inbox and a put fills it. */
#ifndef EXCHANGE_H
#define EXCHANGE_H

#include <stdint.h>

enum { MAX_LANES = 4 };

enum method {
    BLOCKING,  /* each atomic and each put completes before the next begins */
    NB_PUT,    /* the puts complete together at the end */
    NB_ALL,    /* all atomics, one completion, all puts */
    PIPELINED, /* all atomics; each put goes as soon as its own atomic is back */
};

struct bucket {
    int peer;
    long count;
    uint32_t *keys;
};

struct inbox {
    long filled;
    uint32_t keys[];
};

/* A lane is one thread's context or window. Lane `peer % lanes` carries everything that goes to `peer`. */
struct inbox *exchange_open(enum method method, int lanes, long capacity);
void exchange_close(void);

/* Sends the buckets in their order. They are all at their targets when it returns. */
void exchange_send(enum method method, int lane, const struct bucket *buckets, int count);

/* Collective: orders the PEs' own loads and stores of their inboxes with the transfers. */
void exchange_barrier(void);

#endif
