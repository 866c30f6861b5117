#include "core/python.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/copies.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/safe_list.h"
#include "base/symbols.h"
#include "core/python_lines.h"

/* What all listed releases share: offsets in any object, in bytes and in a string, and the bits of a string's state. */
enum { TYPE_AT = 8, LENGTH_AT = 16, BYTES_AT = 32, STRING_STATE_AT = 32, IS_COMPACT = 0x20, IS_ASCII = 0x40 };
enum { FRAME_SIZE = 104, CODE_SIZE = 144, POINTER_TAGS = 3, OWNED_BY_INTERPRETER = 3, OLDEST_MINOR = 10 };
enum { MOST_FUNCTIONS = 4096, MOST_LINES_KEPT = 8192, LONGEST_TEXT = 1024, LARGEST_TABLE = 1 << 20 };

/* Offsets in PyThreadState, _PyCFrame, a frame and PyCodeObject, and the sizes of the two headers of a string. */
static const struct layout {
    int frame, frame_in_cframe;                      /* -1: there is no _PyCFrame */
    int previous, code, instruction, owner;          /* 0: every frame is the program's */
    int first_line, file, name, lines, instructions; /* 0: a frame has the instruction's index, not its address */
    int ascii_header, header;
} layouts[] = {
    {24, -1, 24, 32, 96, 0, 40, 104, 112, 120, 0, 48, 72},  {56, 8, 48, 32, 56, 0, 72, 112, 128, 136, 184, 48, 72},
    {56, 0, 8, 0, 56, 70, 68, 112, 128, 136, 192, 40, 56},  {72, -1, 8, 0, 56, 70, 68, 112, 128, 136, 200, 40, 56},
    {72, -1, 8, 0, 56, 74, 68, 112, 128, 136, 208, 40, 56},
};

struct pcntr_python_function *pcntr_python_functions;

static const struct layout *layout;
static const struct pcntr_module *interpreter;
static uintptr_t code_type;
static void *(*state_of_this_thread)(void);

static pthread_mutex_t python_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pcntr_map functions; /* by file and name */
static struct pcntr_map addresses; /* by code object and instruction */
static struct pcntr_python_function **last_link = &pcntr_python_functions;

void pcntr_python_start(void)
{
    const char *(*version_text)(void) = (const char *(*)(void))pcntr_find_first("Py_GetVersion");
    if (!version_text)
        return;
    char *rest;
    const char *version = version_text();
    struct pcntr_subject subject = {strstr(version, "free-thread") ? "free-threaded CPython" : "CPython",
                                    (int)strtol(version, &rest, 10), 0};
    subject.minor = (int)strtol(rest + 1, NULL, 10);
    code_type = (uintptr_t)pcntr_find_first("PyCode_Type");
    interpreter = pcntr_module_at((uintptr_t)version_text);
    if (pcntr_may(PCNTR_SAFE_PYTHON_FRAMES, subject) && sizeof(void *) == sizeof(uint64_t)) {
        layout = &layouts[subject.minor - OLDEST_MINOR];
        /* It only reads a thread-specific key, which needs neither the interpreter's lock nor that it has started. */
        state_of_this_thread = (void *(*)(void))pcntr_find_first("PyGILState_GetThisThreadState");
    }
}

uintptr_t pcntr_python_state(void)
{
    return state_of_this_thread ? (uintptr_t)state_of_this_thread() : 0;
}

static uintptr_t word_at(uintptr_t place)
{
    uintptr_t word;
    return pcntr_copy_all(&word, place, sizeof word) ? word : 0;
}

static uintptr_t word_in(const char *copy, int offset)
{
    uintptr_t word;
    memcpy(&word, copy + offset, sizeof word);
    return word;
}

static int32_t int_in(const char *copy, int offset)
{
    int32_t number;
    memcpy(&number, copy + offset, sizeof number);
    return number;
}

/* Python keeps a byte of a file's name that is no UTF-8 as a lone surrogate. */
static char *put_utf8(char *text, uint32_t letter)
{
    if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff)) {
        *text++ = (char)letter;
        return text;
    }
    int more = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
    *text++ = (char)(0xff80 >> more | letter >> 6 * more);
    while (more--)
        *text++ = (char)(0x80 | (letter >> 6 * more & 0x3f));
    return text;
}

/* Lock held, as for the next three. The result must be freed. */
static char *copy_string(uintptr_t string)
{
    static uint8_t letters[LONGEST_TEXT * sizeof(uint32_t)];
    char header[STRING_STATE_AT + sizeof(int32_t)];
    if (!pcntr_copy_all(header, string, sizeof header))
        return NULL;
    int32_t state = int_in(header, STRING_STATE_AT);
    size_t length = pcntr_min(word_in(header, LENGTH_AT), LONGEST_TEXT);
    size_t width = (size_t)state >> 2 & 7;
    uintptr_t content = string + (uintptr_t)(state & IS_ASCII ? layout->ascii_header : layout->header);
    if (!(state & IS_COMPACT) || width > sizeof(uint32_t) || !pcntr_copy_all(letters, content, length * width))
        return NULL;
    char *text = pcntr_allocate(length * sizeof(uint32_t) + 1);
    char *end = text;
    for (size_t at = 0; text && at < length; at++) {
        uint32_t letter = 0;
        memcpy(&letter, letters + at * width, width);
        end = put_utf8(end, letter);
    }
    return text;
}

static const struct pcntr_python_function *find_or_add(const char *file, const char *name)
{
    uint64_t key = pcntr_hash_text(pcntr_hash(pcntr_hash_text(0, file), 0), name);
    struct pcntr_python_function *function = pcntr_map_get(&functions, key);
    if (function || functions.size >= MOST_FUNCTIONS)
        return function;
    size_t size = strlen(file) + strlen(name) + 2;
    function = pcntr_allocate(sizeof *function + size);
    if (!function || !pcntr_map_put(&functions, key, function)) {
        pcntr_free(function);
        return NULL;
    }
    snprintf(function->file, size, "%s%c%s", file, '\0', name);
    function->name = function->file + strlen(file) + 1;
    function->index = (uint32_t)functions.size - 1;
    PCNTR_STORE(*last_link, function);
    last_link = &function->next;
    return function;
}

/* 0 if unknown. */
static int64_t line_of(const char *code, int64_t instruction)
{
    uintptr_t lines = word_in(code, layout->lines);
    size_t size = pcntr_min(word_at(lines + LENGTH_AT), LARGEST_TABLE);
    uint8_t *table = pcntr_allocate(size + 1);
    int64_t line = 0;
    if (table && pcntr_copy_all(table, lines + BYTES_AT, size))
        line = int_in(code, layout->first_line) +
               (layout->instructions ? pcntr_line_in_python_3_11 : pcntr_line_in_python_3_10)(table, size, instruction);
    pcntr_free(table);
    return line;
}

/* A code object can be freed and another made in its place, so the key has what it points to. */
static uintptr_t address_of(const char *code, int64_t instruction)
{
    const int parts[] = {layout->file, layout->name, layout->lines};
    uint64_t key = pcntr_hash(pcntr_hash(0, (uint64_t)instruction), (uint64_t)int_in(code, layout->first_line));
    for (size_t at = 0; at < sizeof parts / sizeof *parts; at++)
        key = pcntr_hash(key, word_in(code, parts[at]));
    uint64_t address = (uintptr_t)pcntr_map_get(&addresses, key);
    if (address)
        return address;
    int64_t line = line_of(code, instruction);
    char *file = copy_string(word_in(code, layout->file));
    char *name = copy_string(word_in(code, layout->name));
    const struct pcntr_python_function *function =
        file && name && line > 0 && line <= INT_MAX ? find_or_add(file, name) : NULL;
    pcntr_free(file);
    pcntr_free(name);
    address = function ? (uint64_t)function->index << PCNTR_PYTHON_LINE_BITS | (uint64_t)line : 0;
    if (address && addresses.size < MOST_LINES_KEPT)
        pcntr_map_put(&addresses, key, (void *)address);
    return address;
}

/* False if the frame is not what it should be. `address` is 0 for one that has no line. */
static bool read_frame(const char *frame, uintptr_t *address)
{
    char code[CODE_SIZE];
    uintptr_t object = word_in(frame, layout->code) & ~(uintptr_t)POINTER_TAGS;
    *address = 0;
    if (layout->owner && frame[layout->owner] >= OWNED_BY_INTERPRETER)
        return true;
    if (!pcntr_copy_all(code, object, sizeof code) || word_in(code, TYPE_AT) != code_type)
        return false;
    int64_t instruction =
        layout->instructions
            ? (int64_t)(word_in(frame, layout->instruction) - object - (uintptr_t)layout->instructions) / 2
            : int_in(frame, layout->instruction);
    pthread_mutex_lock(&python_lock);
    *address = address_of(code, instruction % INT_MAX);
    pthread_mutex_unlock(&python_lock);
    return true;
}

int pcntr_python_frames(uintptr_t state, struct pcntr_place *places, int capacity)
{
    uintptr_t next = state ? word_at(state + (uintptr_t)layout->frame) : 0;
    if (next && layout->frame_in_cframe >= 0)
        next = word_at(next + (uintptr_t)layout->frame_in_cframe);
    int count = 0;
    for (int visited = 0; next && count < capacity && visited < 2 * capacity; visited++) {
        char frame[FRAME_SIZE] = {0};
        uintptr_t address;
        if (!pcntr_copy_bytes(frame, next, sizeof frame) || !read_frame(frame, &address))
            break;
        if (address)
            places[count++] = (struct pcntr_place){NULL, address};
        next = word_in(frame, layout->previous);
    }
    return count;
}

int pcntr_frames_under_python(const struct pcntr_place *places, int depth)
{
    int under = 0;
    while (under < depth && places[under].module && places[under].module != interpreter)
        under++;
    return under;
}
