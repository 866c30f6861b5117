/* The tap's entry point: fi_fabric, from whose result every other libfabric object is made. */
#ifndef PCNTR_LIBFABRIC_FABRIC_H
#define PCNTR_LIBFABRIC_FABRIC_H

#include "base/cell.h"

/* For a runtime that has looked a function up by name: the tap's wrapper if that forwards to the same function, and
 * else the function. The wrapper of dlsym, which is in another library, finds this one by its name. */
PCNTR_EXPORT void *pcntr_fabric_substitute(const char *name, void *function);

#endif
