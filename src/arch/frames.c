#include "arch/frames.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/modules.h"

enum { PAGES_PER_QUESTION = 256 };
enum { LAYOUT_BITS = 7, MOST_FRAMES_SOUGHT = 32, MOST_BYTES_SCANNED = 256 * 1024 };

struct pcntr_known_layout {
    uintptr_t address;
    struct pcntr_frame_layout layout;
};

void pcntr_walker_adopt(struct pcntr_walker *walker)
{
    /* For the first thread, pthread_getattr_np would open a file. The kernel's random bytes lie above its frames. */
    walker->grows = syscall(SYS_gettid) == getpid();
    walker->bottom = walker->top = walker->grows ? getauxval(AT_RANDOM) : 0;
    pthread_attr_t attributes;
    if (walker->grows || pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    void *bottom;
    size_t size;
    if (pthread_attr_getstack(&attributes, &bottom, &size) == 0) {
        walker->bottom = (uintptr_t)bottom;
        walker->top = walker->bottom + size;
    }
    pthread_attr_destroy(&attributes);
}

/* The kernel keeps a gap below the first thread's stack, so whatever is mapped all the way up is part of it. */
static void extend_stack_to(struct pcntr_walker *walker, uintptr_t stack_pointer)
{
    int program_errno = errno;
    unsigned char residence[PAGES_PER_QUESTION];
    uintptr_t page_size = getauxval(AT_PAGESZ);
    while (walker->bottom > stack_pointer) {
        uintptr_t next = pcntr_max(stack_pointer, walker->bottom - (PAGES_PER_QUESTION - 1) * page_size) & -page_size;
        /* It fails if a page is not mapped. So does msync, but Valgrind takes that to read the pages. */
        if (syscall(SYS_mincore, next, walker->bottom - next, residence) != 0)
            break;
        walker->bottom = next;
    }
    errno = program_errno;
}

static bool read_word(struct pcntr_frame *frame, uintptr_t place, uintptr_t *word)
{
    if (!place || place % sizeof *word || place < frame->stack_pointer)
        return false;
    if (frame->copy)
        return pcntr_copied_word(frame->copy, place, word);
    bool in_own_stack = frame->stack_pointer >= frame->walker->bottom && place < frame->walker->top;
    if (!in_own_stack && place / PCNTR_SMALLEST_PAGE != frame->readable_page) {
        if (!pcntr_copy_all(&(char){0}, place, 1))
            return false;
        frame->readable_page = place / PCNTR_SMALLEST_PAGE;
    }
    *word = pcntr_peek(place);
    return true;
}

static void forget_unloaded_layouts(struct pcntr_walker *walker)
{
    uint64_t unloads = PCNTR_LOAD(pcntr_unloads);
    if (!walker->layouts || walker->unloads != unloads) {
        pcntr_free(walker->layouts);
        walker->layouts = pcntr_allocate((1 << LAYOUT_BITS) * sizeof *walker->layouts);
        walker->unloads = unloads;
    }
}

__attribute__((noinline)) void pcntr_frame_begin_in_caller(struct pcntr_frame *frame, struct pcntr_walker *walker,
                                                           uintptr_t base_pointer)
{
    *frame = (struct pcntr_frame){.walker = walker,
                                  .address = PCNTR_CALLER(),
                                  .stack_pointer = (uintptr_t)__builtin_dwarf_cfa(),
                                  .frame_pointer = pcntr_peek((uintptr_t)__builtin_frame_address(0)),
                                  .base_pointer = base_pointer};
    if (walker->grows && frame->stack_pointer < walker->bottom)
        extend_stack_to(walker, frame->stack_pointer);
    forget_unloaded_layouts(walker);
}

void pcntr_frame_begin_in_copy(struct pcntr_frame *frame, struct pcntr_walker *walker, struct pcntr_registers registers,
                               struct pcntr_stack_copy *copy)
{
    *frame = (struct pcntr_frame){.walker = walker,
                                  .copy = copy,
                                  .address = registers.program_counter + 1,
                                  .stack_pointer = registers.stack_pointer,
                                  .frame_pointer = registers.frame_pointer,
                                  .base_pointer = registers.base_pointer,
                                  .link = registers.link};
    forget_unloaded_layouts(walker);
}

static void read_layout(void *argument)
{
    struct pcntr_known_layout *known = argument;
    known->layout = pcntr_frame_layout_at(known->address);
}

static const struct pcntr_frame_layout *layout_of(const struct pcntr_frame *frame)
{
    static const struct pcntr_frame_layout unknown;
    if (!frame->walker->layouts)
        return &unknown;
    uint64_t hash = frame->address * UINT64_C(0x9e3779b97f4a7c15);
    struct pcntr_known_layout *known = &frame->walker->layouts[hash >> (64 - LAYOUT_BITS)];
    if (known->address == frame->address)
        return &known->layout;
    *known = (struct pcntr_known_layout){.address = frame->address};
    /* Another thread can have left a library since its stack was copied, and be unloading it. */
    if (!frame->copy)
        read_layout(known);
    else if (pcntr_module_at(frame->address))
        pcntr_while_libraries_stay(read_layout, known);
    return &known->layout;
}

/* 0 if it cannot be worked out. */
static uintptr_t locate(struct pcntr_frame *frame, struct pcntr_frame_place place, uintptr_t cfa)
{
    uintptr_t offset = (uintptr_t)(intptr_t)place.offset;
    uintptr_t stored = 0;
    switch (place.base) {
    case PCNTR_FROM_CFA:
        return cfa + offset;
    case PCNTR_FROM_STACK_POINTER:
        return frame->stack_pointer + offset;
    case PCNTR_FROM_FRAME_POINTER:
        return frame->frame_pointer ? frame->frame_pointer + offset : 0;
    case PCNTR_FROM_BASE_POINTER:
        return frame->base_pointer ? frame->base_pointer + offset : 0;
    case PCNTR_THROUGH_FRAME_POINTER:
        read_word(frame, frame->frame_pointer + offset, &stored);
        return stored;
    default:
        return 0;
    }
}

/* A place below the stack pointer is one that an epilogue has already taken the register back from. */
static uintptr_t callers_register(struct pcntr_frame *frame, struct pcntr_frame_place saved, uintptr_t cfa,
                                  uintptr_t own)
{
    uintptr_t place = locate(frame, saved, cfa);
    uintptr_t value;
    if (saved.base == PCNTR_NOT_SAVED || (place && place < frame->stack_pointer))
        return own;
    return read_word(frame, place, &value) ? value : 0;
}

bool pcntr_frame_step(struct pcntr_frame *frame)
{
    const struct pcntr_frame_layout *layout = layout_of(frame);
    uintptr_t cfa = locate(frame, layout->cfa, 0);
    uintptr_t address = callers_register(frame, layout->return_address, cfa, frame->link);
    frame->is_outermost = layout->return_address.base == PCNTR_NO_CALLER;
    /* Only a function that has its return address in a register can do without a frame. */
    if (cfa < frame->stack_pointer + !frame->link || !address)
        return false;
    uintptr_t frame_pointer = callers_register(frame, layout->frame_pointer, cfa, frame->frame_pointer);
    frame->base_pointer = callers_register(frame, layout->base_pointer, cfa, frame->base_pointer);
    frame->stored_at = locate(frame, layout->return_address, cfa);
    frame->frame_pointer = frame_pointer;
    frame->address = pcntr_code_address(address);
    frame->stack_pointer = cfa;
    frame->link = 0;
    return true;
}

bool pcntr_frame_lacks_pointer(struct pcntr_frame *frame)
{
    enum pcntr_frame_base base = layout_of(frame)->cfa.base;
    return !frame->frame_pointer && (base == PCNTR_FROM_FRAME_POINTER || base == PCNTR_THROUGH_FRAME_POINTER);
}

bool pcntr_frame_seek(struct pcntr_frame *frame, uintptr_t address)
{
    for (int step = 0; step < MOST_FRAMES_SOUGHT && pcntr_frame_step(frame); step++)
        if (frame->address == address)
            return true;
    return false;
}

uintptr_t pcntr_frame_function(struct pcntr_frame *frame)
{
    return layout_of(frame)->function;
}

bool pcntr_stack_returns_to(struct pcntr_walker *walker, uintptr_t address, int times)
{
    struct pcntr_frame frame;
    pcntr_frame_begin(&frame, walker);
    while (times > 0 && pcntr_frame_step(&frame))
        times -= frame.address == address;
    if (times == 0 || frame.is_outermost)
        return times == 0;
    uintptr_t word;
    uintptr_t place = frame.stack_pointer;
    for (; times > 0 && place < frame.stack_pointer + MOST_BYTES_SCANNED && read_word(&frame, place, &word);
         place += sizeof word)
        times -= pcntr_code_address(word) == address;
    /* A stack that cannot be read at all may hold anything. */
    return times == 0 || (place == frame.stack_pointer && !frame.stored_at);
}
