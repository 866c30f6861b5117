/* Performance counters of an OpenSHMEM program. Every call is thread safe and local to its PE, and returns
 * PCNTR_SUCCESS or a PCNTR_E* code. */
#ifndef SHMEMX_PCNTR_H
#define SHMEMX_PCNTR_H

#include <shmem.h>
#include <shmemx/pcntr_types.h>
#include <shmemx/pcntr_vendor.h>

#if PCNTR_RUNTIME_HAS_GETTERS
/* Declared first, so that the renaming below cannot reach the runtime's own declarations. */
#include <shmemx.h>
#else
/* Sandia OpenSHMEM's layout. Despite their names, pending_put and pending_get hold the totals *issued*. */
typedef struct {
    uint64_t pending_put;
    uint64_t pending_get;
    uint64_t completed_put;
    uint64_t completed_get;
    uint64_t target;
} shmemx_pcntr_t;
#endif

/* Sandia OpenSHMEM has functions of these names that return void. The symbols are pcntr's own, so a program that
 * includes only Sandia's header keeps Sandia's functions. */
#define shmemx_pcntr_get_issued_write pcntr_shmem_get_issued_write
#define shmemx_pcntr_get_completed_write pcntr_shmem_get_completed_write
#define shmemx_pcntr_get_issued_read pcntr_shmem_get_issued_read
#define shmemx_pcntr_get_completed_read pcntr_shmem_get_completed_read
#define shmemx_pcntr_get_completed_target pcntr_shmem_get_completed_target
#define shmemx_pcntr_get_all pcntr_shmem_get_all

#ifdef __cplusplus
extern "C" {
#endif

/* Operations on one context: the runtime's own fabric counters where it has working ones, else the call layer. */
int shmemx_pcntr_get_issued_write(shmem_ctx_t ctx, uint64_t *value);
int shmemx_pcntr_get_completed_write(shmem_ctx_t ctx, uint64_t *value);
int shmemx_pcntr_get_issued_read(shmem_ctx_t ctx, uint64_t *value);
int shmemx_pcntr_get_completed_read(shmem_ctx_t ctx, uint64_t *value);

/* Operations that completed in this PE's memory. PCNTR_EUNKNOWN where the fabric has no such counter. */
int shmemx_pcntr_get_completed_target(uint64_t *value);

/* All five. Where the target counter is unknown, `target` is PCNTR_TARGET_UNKNOWN and the call still succeeds. */
#define PCNTR_TARGET_UNKNOWN UINT64_MAX
int shmemx_pcntr_get_all(shmem_ctx_t ctx, shmemx_pcntr_t *counters);

/* One layer's counters, with the known ones marked. PCNTR_EUNKNOWN if the layer has none for this context. */
int shmemx_pcntr_read(shmem_ctx_t ctx, pcntr_layer_t layer, pcntr_counters_t *counters);

#ifdef __cplusplus
}
#endif

#endif
