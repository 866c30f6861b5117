#include "arch/callees.h"

#include <string.h>

#include "base/copies.h"

#if defined(__x86_64__)

#define LANDING_PAD "\xf3\x0f\x1e\xfa"
#define BOUNDS_PREFIX '\xf2'
#define DIRECT_CALL '\xe8'
#define CALL_THROUGH_TABLE "\xff\x15"
#define JUMP_THROUGH_TABLE "\xff\x25"

enum { THROUGH_TABLE_SIZE = 6 };

/* An instruction's last four bytes are a distance from its end. */
static uintptr_t operand(const char *copied_end, uintptr_t end)
{
    int32_t distance;
    memcpy(&distance, copied_end - sizeof distance, sizeof distance);
    return end + (uintptr_t)(intptr_t)distance;
}

static uintptr_t table_entry(uintptr_t place)
{
    uintptr_t entry;
    return pcntr_copy_all(&entry, place, sizeof entry) ? entry : 0;
}

uintptr_t pcntr_target_of_stub(uintptr_t address)
{
    char code[sizeof LANDING_PAD + THROUGH_TABLE_SIZE] = {0};
    pcntr_copy_bytes(code, address, sizeof code);
    size_t jump = memcmp(code, LANDING_PAD, strlen(LANDING_PAD)) == 0 ? strlen(LANDING_PAD) : 0;
    jump += code[jump] == BOUNDS_PREFIX;
    size_t end = jump + THROUGH_TABLE_SIZE;
    return memcmp(code + jump, JUMP_THROUGH_TABLE, 2) == 0 ? table_entry(operand(code + end, address + end)) : 0;
}

uintptr_t pcntr_callee_before(uintptr_t return_address)
{
    char code[THROUGH_TABLE_SIZE];
    if (!pcntr_copy_all(code, return_address - sizeof code, sizeof code))
        return 0;
    uintptr_t named = operand(code + sizeof code, return_address);
    if (code[1] != DIRECT_CALL)
        return memcmp(code, CALL_THROUGH_TABLE, 2) == 0 ? table_entry(named) : 0;
    uintptr_t behind_stub = pcntr_target_of_stub(named);
    return behind_stub ? behind_stub : named;
}

#else

uintptr_t pcntr_target_of_stub(uintptr_t address)
{
    (void)address;
    return 0;
}

uintptr_t pcntr_callee_before(uintptr_t return_address)
{
    (void)return_address;
    return 0;
}

#endif
