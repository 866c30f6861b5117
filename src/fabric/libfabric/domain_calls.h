/* The wrappers of a domain's functions, which tap the objects that are opened in it. */
#ifndef PCNTR_LIBFABRIC_DOMAIN_CALLS_H
#define PCNTR_LIBFABRIC_DOMAIN_CALLS_H

#include "fabric/libfabric/table.h"

typedef int pcntr_domain_opener(void *arguments);

/* Opens a domain with `open`, and taps it. `provider_code` is the address of any function of the provider. */
int pcntr_domain_open(uint32_t version, uintptr_t provider_code, struct fi_info *info, struct fid_domain **result,
                      pcntr_domain_opener *open, void *arguments);

#endif
