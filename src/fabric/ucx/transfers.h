/* The wrappers of every form of put, get and atomic. */
#ifndef PCNTR_UCX_TRANSFERS_H
#define PCNTR_UCX_TRANSFERS_H

/* Finds the functions that the fast path calls. Call it once, before any endpoint is quick. */
void pcntr_ucx_transfers_prepare(void);

#endif
