/* The host layout, format 2: the PEs of a host share a few files, which are all made at the start. */
#ifndef PCNTR_HOST_LAYOUT_H
#define PCNTR_HOST_LAYOUT_H

#include "collector/output/layout.h"

extern const struct pcntr_layout pcntr_host_layout;

#endif
