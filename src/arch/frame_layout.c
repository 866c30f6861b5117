/* Follows "Call Frame Information" in the DWARF standard, and the Linux Standard Base on .eh_frame. It tracks only the
 * three registers that compilers base frames on. Whatever else it meets gives an unknown place, which ends a walk. */
#include "arch/frame_layout.h"

#include <stdbool.h>
#include <string.h>

#include "arch/registers.h"

/* The unwinder's own search of the tables. */
struct bases {
    void *text;
    void *data;
    void *function;
};
extern const uint8_t *_Unwind_Find_FDE(void *address, struct bases *bases);

enum {
    CFA_NOP = 0x00,
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2 = 0x03,
    CFA_ADVANCE_4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_DEFINE_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_SIGNED = 0x11,
    CFA_NEGATE_SIGNATURE = 0x2d,
    CFA_ARGUMENTS_SIZE = 0x2e,
    /* These three have an operand in their low six bits. */
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    OP_DEREFERENCE = 0x06,
    OP_BASE_REGISTER_0 = 0x70,
};

enum { MOST_REMEMBERED = 4 };

struct machine {
    const uint8_t *at;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column;
    uint64_t location; /* from the start of the function */
    struct pcntr_frame_layout now;
    struct pcntr_frame_layout initial;
    struct pcntr_frame_layout remembered[MOST_REMEMBERED];
    int depth;
};

static uint64_t take_fixed(struct machine *machine, size_t size)
{
    uint64_t value = 0;
    for (size_t byte = 0; byte < size; byte++)
        value |= (uint64_t)*machine->at++ << 8 * byte;
    return value;
}

static uint64_t take_leb128(struct machine *machine, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *machine->at++;
        value |= (uint64_t)(byte & 0x7f) << shift % 64;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t take_number(struct machine *machine)
{
    return take_leb128(machine, false);
}

/* The low three bits of a pointer's encoding give its size. */
static void skip_pointer(struct machine *machine, uint8_t encoding)
{
    static const uint8_t sizes[8] = {sizeof(void *), 0, 2, 4, 8};
    if (sizes[encoding & 7])
        machine->at += sizes[encoding & 7];
    else
        take_number(machine);
}

static enum pcntr_frame_base base_of(uint64_t column)
{
    if (column == (uint64_t)PCNTR_STACK_POINTER)
        return PCNTR_FROM_STACK_POINTER;
    if (column == (uint64_t)PCNTR_BASE_POINTER)
        return PCNTR_FROM_BASE_POINTER;
    return column == (uint64_t)PCNTR_FRAME_POINTER ? PCNTR_FROM_FRAME_POINTER : PCNTR_UNKNOWN_BASE;
}

/* NULL for a register that is not tracked. */
static struct pcntr_frame_place *place_of(const struct machine *machine, struct pcntr_frame_layout *layout,
                                          uint64_t column)
{
    if (column == machine->return_column)
        return &layout->return_address;
    if (column == (uint64_t)PCNTR_FRAME_POINTER)
        return &layout->frame_pointer;
    return column == (uint64_t)PCNTR_BASE_POINTER ? &layout->base_pointer : NULL;
}

static void save(struct machine *machine, uint64_t column, struct pcntr_frame_place place)
{
    struct pcntr_frame_place *tracked = place_of(machine, &machine->now, column);
    if (tracked)
        *tracked = place;
}

static void save_in_frame(struct machine *machine, uint64_t column, bool is_signed)
{
    int32_t offset = (int32_t)(take_leb128(machine, is_signed) * (uint64_t)machine->data_factor);
    save(machine, column, (struct pcntr_frame_place){PCNTR_FROM_CFA, offset});
}

static void restore(struct machine *machine, uint64_t column)
{
    const struct pcntr_frame_place *initial = place_of(machine, &machine->initial, column);
    if (initial)
        save(machine, column, *initial);
}

/* Only the two expressions that compilers give a function which realigns its stack. */
static struct pcntr_frame_place take_expression(struct machine *machine)
{
    struct pcntr_frame_place place = {PCNTR_UNKNOWN_BASE, 0};
    uint64_t size = take_number(machine);
    const uint8_t *end = machine->at + size;
    if (size >= 2 && *machine->at++ == OP_BASE_REGISTER_0 + PCNTR_FRAME_POINTER) {
        place.offset = (int32_t)take_leb128(machine, true);
        if (machine->at == end)
            place.base = PCNTR_FROM_FRAME_POINTER;
        else if (machine->at + 1 == end && *machine->at == OP_DEREFERENCE)
            place.base = PCNTR_THROUGH_FRAME_POINTER;
    }
    machine->at = end;
    return place;
}

/* The instructions whose first operand is a register. */
static void describe_register(struct machine *machine, uint8_t instruction)
{
    uint64_t column = take_number(machine);
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
        save_in_frame(machine, column, instruction == CFA_OFFSET_SIGNED);
        break;
    case CFA_RESTORE_EXTENDED:
        restore(machine, column);
        break;
    case CFA_UNDEFINED:
        save(machine, column, (struct pcntr_frame_place){PCNTR_NO_CALLER, 0});
        break;
    case CFA_SAME_VALUE:
        save(machine, column, (struct pcntr_frame_place){PCNTR_NOT_SAVED, 0});
        break;
    case CFA_REGISTER:
        take_number(machine);
        save(machine, column, (struct pcntr_frame_place){PCNTR_UNKNOWN_BASE, 0});
        break;
    case CFA_EXPRESSION:
        save(machine, column, take_expression(machine));
        break;
    case CFA_DEFINE:
        machine->now.cfa = (struct pcntr_frame_place){base_of(column), (int32_t)take_number(machine)};
        break;
    default:
        machine->now.cfa.base = base_of(column);
    }
}

/* False for an instruction that is not understood. */
static bool execute(struct machine *machine)
{
    uint8_t instruction = *machine->at++;
    uint8_t operand = instruction & 0x3f;
    switch (instruction & 0xc0 ? instruction & 0xc0 : instruction) {
    case CFA_NOP:
    case CFA_NEGATE_SIGNATURE:
        return true;
    case CFA_ADVANCE:
        machine->location += operand * machine->code_factor;
        return true;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        machine->location += take_fixed(machine, (size_t)1 << (instruction - CFA_ADVANCE_1)) * machine->code_factor;
        return true;
    case CFA_OFFSET:
        save_in_frame(machine, operand, false);
        return true;
    case CFA_RESTORE:
        restore(machine, operand);
        return true;
    case CFA_REMEMBER_STATE:
        if (machine->depth == MOST_REMEMBERED)
            return false;
        machine->remembered[machine->depth++] = machine->now;
        return true;
    case CFA_RESTORE_STATE:
        if (machine->depth == 0)
            return false;
        machine->now = machine->remembered[--machine->depth];
        return true;
    case CFA_DEFINE_OFFSET:
        machine->now.cfa.offset = (int32_t)take_number(machine);
        return true;
    case CFA_DEFINE_EXPRESSION:
        machine->now.cfa = take_expression(machine);
        return true;
    case CFA_ARGUMENTS_SIZE:
        take_number(machine);
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
    case CFA_RESTORE_EXTENDED:
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
    case CFA_REGISTER:
    case CFA_EXPRESSION:
    case CFA_DEFINE:
    case CFA_DEFINE_REGISTER:
        describe_register(machine, instruction);
        return true;
    default:
        return false;
    }
}

static bool run(struct machine *machine, const uint8_t *end, uint64_t until_location)
{
    while (machine->at < end && machine->location < until_location)
        if (!execute(machine))
            return false;
    return true;
}

/* Steps into an entry of the table, and returns its end. */
static const uint8_t *open_entry(struct machine *machine, const uint8_t *entry)
{
    machine->at = entry;
    uint64_t size = take_fixed(machine, 4);
    return machine->at + size;
}

/* Runs the entry that functions share (the CIE). Sets how their own entries encode addresses. */
static bool run_common_entry(struct machine *machine, const uint8_t *entry, uint8_t *encoding)
{
    const uint8_t *end = open_entry(machine, entry);
    machine->at += 4;
    uint8_t version = *machine->at++;
    const char *augmentation = (const char *)machine->at;
    if ((version != 1 && version != 3) || *augmentation != 'z')
        return false;
    machine->at += strlen(augmentation) + 1;
    machine->code_factor = take_number(machine);
    machine->data_factor = (int64_t)take_leb128(machine, true);
    machine->return_column = version == 1 ? *machine->at++ : take_number(machine);
    uint64_t size = take_number(machine);
    const uint8_t *instructions = machine->at + size;
    for (const char *letter = augmentation + 1; *letter == 'P' || *letter == 'L' || *letter == 'R'; letter++) {
        uint8_t its_encoding = *machine->at++;
        if (*letter == 'P')
            skip_pointer(machine, its_encoding);
        else if (*letter == 'R')
            *encoding = its_encoding;
    }
    machine->at = instructions;
    return run(machine, end, UINT64_MAX);
}

struct pcntr_frame_layout pcntr_frame_layout_at(uintptr_t return_address)
{
    const struct pcntr_frame_layout unknown = {0};
    struct bases bases;
    /* One byte back is inside the call, which can be a function's last instruction. */
    const uint8_t *entry = PCNTR_KNOWS_FRAMES ? _Unwind_Find_FDE((void *)(return_address - 1), &bases) : NULL;
    if (!entry)
        return unknown;
    struct machine machine = {.now.function = (uintptr_t)bases.function};
    machine.now.return_address.base = machine.now.frame_pointer.base = machine.now.base_pointer.base = PCNTR_NOT_SAVED;
    const uint8_t *end = open_entry(&machine, entry);
    const uint8_t *common = entry + 4 - take_fixed(&machine, 4);
    uint8_t encoding = 0;
    if (!run_common_entry(&machine, common, &encoding))
        return unknown;
    machine.initial = machine.now;
    machine.at = entry + 8;
    skip_pointer(&machine, encoding);
    skip_pointer(&machine, encoding);
    uint64_t augmentation_size = take_number(&machine);
    machine.at += augmentation_size;
    return run(&machine, end, return_address - machine.now.function) ? machine.now : unknown;
}
