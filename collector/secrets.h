/* Keeps the secrets of a command line out of the run. */
#ifndef PCNTR_SECRETS_H
#define PCNTR_SECRETS_H

#include "base/text.h"

/* Returns the argument with *** for each value whose name is like a secret's, and for the credentials of each URL.
 * `before` is the argument before it, which may be that name. The result lasts until `room` is used again. */
const char *pcntr_mask_secrets(struct pcntr_text *room, const char *argument, const char *before);

#endif
