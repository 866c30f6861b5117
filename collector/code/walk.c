#include "collector/code/walk.h"

#include <string.h>

#include "arch/callees.h"
#include "base/map.h"
#include "base/symbols.h"
#include "base/table.h"

enum { CALL_BITS = 10, FRAMES_BEFORE_MAIN = 2, POINTER_CALLS = 256, LARGEST_FRAME_SEARCHED = 16384, ADDRESS_BITS = 48 };

static const char *const c_libraries[] = {"libc.so", "libc-2.", "libpthread", NULL};
static const char *const file_libraries[] = {"libc.so",   "libc-2.",   "libpthread", "libgfortran",
                                             "libifcore", "libstdc++", NULL};

/* Formatting counts with the file that it is for. */
static const char *const file_function_names[] = {"read",
                                                  "write",
                                                  "pread64",
                                                  "pwrite64",
                                                  "readv",
                                                  "writev",
                                                  "preadv64",
                                                  "pwritev64",
                                                  "fsync",
                                                  "fdatasync",
                                                  "msync",
                                                  "open64",
                                                  "openat64",
                                                  "close",
                                                  "unlink",
                                                  "rename",
                                                  "mkdir",
                                                  "ftruncate64",
                                                  "posix_fallocate64",
                                                  "sendfile64",
                                                  "fopen64",
                                                  "fclose",
                                                  "fflush",
                                                  "fread",
                                                  "fwrite",
                                                  "fputs",
                                                  "fgets",
                                                  "fputc",
                                                  "getline",
                                                  "puts",
                                                  "printf",
                                                  "fprintf",
                                                  "vfprintf",
                                                  "__printf_chk",
                                                  "__fprintf_chk",
                                                  "__vfprintf_chk",
                                                  "fscanf",
                                                  "__isoc99_fscanf",
                                                  "__isoc23_fscanf",
                                                  "_gfortran_st_open",
                                                  "_gfortran_st_close",
                                                  "_gfortran_st_flush",
                                                  "_gfortran_st_read",
                                                  "_gfortran_st_read_done",
                                                  "_gfortran_st_write",
                                                  "_gfortran_st_write_done",
                                                  "_gfortran_transfer_array",
                                                  "_gfortran_transfer_array_write",
                                                  "_gfortran_transfer_real",
                                                  "_gfortran_transfer_real_write",
                                                  "_gfortran_transfer_integer",
                                                  "_gfortran_transfer_integer_write",
                                                  "for_write_seq",
                                                  "for_write_seq_xmit",
                                                  "for_read_seq",
                                                  "for_read_seq_xmit",
                                                  "_ZNSt13basic_filebufIcSt11char_traitsIcEE6xsputnEPKcl",
                                                  "_ZNSt13basic_filebufIcSt11char_traitsIcEE6xsgetnEPcl"};

static struct pcntr_walker walker;

static struct pcntr_map file_functions;

/* It also makes their modules known. */
static void list_file_functions(void)
{
    static bool are_listed;
    for (size_t at = 0; !are_listed && at < PCNTR_COUNT_OF(file_function_names); at++) {
        void *found = pcntr_find_in(file_libraries, file_function_names[at]);
        if (found && pcntr_module_at((uintptr_t)found))
            pcntr_map_put(&file_functions, (uintptr_t)found, found);
    }
    are_listed = true;
}

/* 0 if the word is no return address, or the call goes through a pointer. */
static uintptr_t callee_before(uintptr_t word)
{
    static struct {
        uintptr_t word, callee;
        uint64_t unloads;
    } calls[1 << CALL_BITS];
    if (word < PCNTR_SMALLEST_PAGE || (uint64_t)word >> ADDRESS_BITS)
        return 0;
    __auto_type call = &calls[word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CALL_BITS)];
    if (call->word == word && call->unloads == PCNTR_LOAD(pcntr_unloads))
        return call->callee;
    if (!pcntr_known_module_at(word))
        return 0;
    call->word = word;
    call->unloads = PCNTR_LOAD(pcntr_unloads);
    return call->callee = pcntr_callee_before(word);
}

/* Calls through a pointer, such as that of main, that an earlier walk has been through. */
static struct pointer_call {
    uintptr_t callee, return_address;
} pointer_calls[POINTER_CALLS];

static struct pointer_call *pointer_call_of(uintptr_t callee)
{
    return &pointer_calls[pcntr_hash(0, callee) % POINTER_CALLS];
}

/* A frame pointer points just below its function's return address, which is the first that follows a call of that
 * function. */
static void find_frame_pointer(struct pcntr_frame *frame)
{
    uintptr_t function = pcntr_frame_function(frame);
    const struct pointer_call *seen = pointer_call_of(function);
    uintptr_t word;
    for (uintptr_t place = frame->stack_pointer;
         place < frame->stack_pointer + LARGEST_FRAME_SEARCHED && pcntr_copied_word(frame->copy, place, &word);
         place += sizeof word) {
        if (callee_before(word) == function || (seen->callee == function && seen->return_address == word)) {
            frame->frame_pointer = place - sizeof word;
            return;
        }
    }
}

/* A library's function can end by jumping to another. */
static bool could_reach(uintptr_t callee, uintptr_t function)
{
    const struct pcntr_module *module = pcntr_known_module_at(function);
    return !callee || callee == function || (module != pcntr_executable() && pcntr_module_holds(module, callee));
}

/* With `is_checked`, it stops at a return address whose call is of another function than the one that it leaves. */
static void add_frames(struct pcntr_path *path, struct pcntr_frame *frame, bool is_checked)
{
    path->is_whole = false;
    while (path->depth < PCNTR_PATH_DEPTH) {
        const struct pcntr_module *module = pcntr_module_at(frame->address);
        if (!module)
            return;
        path->places[path->depth++] = (struct pcntr_place){module, frame->address};
        uintptr_t function = pcntr_frame_function(frame);
        if (pcntr_frame_lacks_pointer(frame))
            find_frame_pointer(frame);
        if (!pcntr_frame_step(frame)) {
            path->is_whole = frame->is_outermost;
            return;
        }
        uintptr_t callee = pcntr_module_at(frame->address) ? callee_before(frame->address) : 0;
        if (is_checked && !could_reach(callee, function))
            return;
        if (!is_checked && callee != function)
            *pointer_call_of(function) = (struct pointer_call){function, frame->address};
    }
}

static void begin_at_return_address(struct pcntr_frame *frame, uintptr_t place, uintptr_t address,
                                    struct pcntr_registers registers, struct pcntr_stack_copy *copy)
{
    registers.program_counter = address - 1;
    registers.stack_pointer = place + sizeof place;
    pcntr_frame_begin_in_copy(frame, &walker, registers, copy);
}

void pcntr_walk_copy(struct pcntr_path *path, struct pcntr_registers registers, struct pcntr_stack_copy *copy)
{
    struct pcntr_frame frame;
    uintptr_t caller;
    path->depth = 0;
    pcntr_frame_begin_in_copy(&frame, &walker, registers, copy);
    add_frames(path, &frame, false);
    if (path->depth == 1 && pcntr_target_of_stub(registers.program_counter) &&
        pcntr_copied_word(copy, registers.stack_pointer, &caller)) {
        path->depth = 0;
        begin_at_return_address(&frame, registers.stack_pointer, caller, registers, copy);
        add_frames(path, &frame, false);
    }
}

bool pcntr_path_uses_file(const struct pcntr_path *path)
{
    list_file_functions();
    for (int at = 1; at < path->depth; at++)
        if (pcntr_map_get(&file_functions, callee_before(path->places[at].address)))
            return true;
    return false;
}

static bool is_c_library(const struct pcntr_module *module)
{
    return module && pcntr_is_named(module->path, c_libraries);
}

/* A call that has returned leaves its frames behind, but then the next call overwrites one of their return addresses
 * with one that does not fit. */
uintptr_t pcntr_search_for_system_call(struct pcntr_path *path, struct pcntr_stack_copy *copy)
{
    list_file_functions();
    for (size_t at = copy->size / sizeof *copy->words; at-- > 0;) {
        uintptr_t callee = callee_before(copy->words[at]);
        const struct pcntr_module *module = callee ? pcntr_known_module_at(callee) : NULL;
        if (!is_c_library(module) || is_c_library(pcntr_known_module_at(copy->words[at])))
            continue;
        struct pcntr_frame frame;
        uintptr_t place = copy->start + at * sizeof place;
        path->places[0] = (struct pcntr_place){module, callee + 1};
        path->depth = 1;
        begin_at_return_address(&frame, place, copy->words[at], (struct pcntr_registers){0}, copy);
        add_frames(path, &frame, true);
        if (path->is_whole ? path->depth > FRAMES_BEFORE_MAIN : path->depth == PCNTR_PATH_DEPTH)
            return place;
    }
    path->depth = 0;
    return 0;
}
