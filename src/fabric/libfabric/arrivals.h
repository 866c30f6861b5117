/* libfabric's part of the target counter: the sum of this PE's remote-event counters. Everything here needs the lock.
 */
#ifndef PCNTR_LIBFABRIC_ARRIVALS_H
#define PCNTR_LIBFABRIC_ARRIVALS_H

#include "fabric/libfabric/counter.h"

/* For a counter that was bound to remote events. It is left out where the provider would not count them. */
void pcntr_arrivals_add(struct pcntr_event_counter *counter);

void pcntr_arrivals_domain_opened(struct pcntr_domain *domain);
void pcntr_arrivals_domain_closed(struct pcntr_domain *domain);

/* Works out again where the target counter comes from, or why there is none. */
void pcntr_arrivals_review(void);

#endif
