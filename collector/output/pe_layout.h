/* The default layout, format 1: each table and document of a PE has a file of its own. */
#ifndef PCNTR_PE_LAYOUT_H
#define PCNTR_PE_LAYOUT_H

#include "collector/output/layout.h"

extern const struct pcntr_layout pcntr_pe_layout;

#endif
