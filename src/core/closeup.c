#include "core/closeup.h"

const struct pcntr_closeup_hooks *pcntr_closeup_hooks;
