#include "fabric/libfabric/table.h"

#include "fabric/provenance.h"

bool pcntr_fabric_copy_table(void **copy, const void *original, size_t least)
{
    if (!original)
        return false;
    size_t size = pcntr_max(*(const size_t *)original, least);
    if (size > PCNTR_TABLE_WORDS * sizeof *copy) {
        pcntr_provenance_give_up("this libfabric's function tables are larger than pcntr expects",
                                 "upgrade pcntr, or set PCNTR_FABRIC=off");
        return false;
    }
    memcpy(copy, original, size);
    return true;
}
