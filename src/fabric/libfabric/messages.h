/* The wrappers that count sends, plain and tagged, in every form. A send counts once the provider accepts it. */
#ifndef PCNTR_LIBFABRIC_MESSAGES_H
#define PCNTR_LIBFABRIC_MESSAGES_H

#include "fabric/libfabric/endpoint.h"

/* verbs writes into an endpoint's table of sends while it enables the endpoint, and frees the table when it closes it.
 * So the first of these comes only after the one, and the second before the other. */
void pcntr_messages_tap(struct pcntr_endpoint *endpoint);
void pcntr_messages_untap(struct pcntr_endpoint *endpoint);

#endif
