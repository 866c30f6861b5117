/* Types and error codes shared by pcntr's OpenSHMEM and MPI interfaces. */
#ifndef SHMEMX_PCNTR_TYPES_H
#define SHMEMX_PCNTR_TYPES_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every call returns PCNTR_SUCCESS or one of these. A call that fails leaves its output untouched. */
enum {
    PCNTR_SUCCESS = 0,
    PCNTR_EINVAL = 1,   /* a NULL pointer, an unknown layer or an empty name */
    PCNTR_ECONTEXT = 2, /* not a live context or window, or one beyond PCNTR_MAX_CONTEXTS */
    PCNTR_EUNKNOWN = 3, /* nothing supplies this counter here */
    PCNTR_ESTATE = 4,   /* before init, after finalize, disabled, or out of order */
    PCNTR_ENOMEM = 5    /* out of memory, or at one of pcntr's limits */
};

typedef enum {
    PCNTR_LAYER_CALL = 0,  /* what the program asked for */
    PCNTR_LAYER_FABRIC = 1 /* what the network did */
} pcntr_layer_t;

/* Bits of pcntr_counters_t.known. */
enum {
    PCNTR_KNOWN_ISSUED_WRITE = 1 << 0,
    PCNTR_KNOWN_COMPLETED_WRITE = 1 << 1,
    PCNTR_KNOWN_ISSUED_READ = 1 << 2,
    PCNTR_KNOWN_COMPLETED_READ = 1 << 3,
    PCNTR_KNOWN_TARGET = 1 << 4,
    PCNTR_KNOWN_BYTES_WRITTEN = 1 << 5,
    PCNTR_KNOWN_BYTES_READ = 1 << 6,
    PCNTR_KNOWN_DELIVERED_WRITE = 1 << 7,
    PCNTR_KNOWN_ERRORS = 1 << 8
};

/* Totals since the context was made. They never decrease, and wrap as unsigned integers do. Pending is issued minus
 * completed. A field whose bit is not in `known` is 0 and means nothing. */
typedef struct {
    uint64_t known;
    uint64_t issued_write;
    uint64_t completed_write;
    uint64_t issued_read;
    uint64_t completed_read;
    uint64_t target; /* of the whole PE */
    uint64_t bytes_written;
    uint64_t bytes_read;
    uint64_t delivered_write;
    uint64_t errors;
    uint64_t shared; /* 1 if these fabric counts are not the context's own, but of the endpoints that contexts share */
    uint64_t reserved[21];
} pcntr_counters_t;

/* A static sentence for an error code; never NULL. */
const char *pcntr_strerror(int code);

#ifdef __cplusplus
}
#endif

#endif
