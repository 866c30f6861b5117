#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cell.h"

/* A block is a whole number of cache lines. Small ones are cut from chunks and used again; others are mapped alone,
 * and so go back to the system when they are freed. A full block of peers is still small. */
enum { MOST_SMALL_LINES = 288, CHUNK_BYTES = 256 * 1024 };

/* It stands just before what the caller gets, `offset` bytes into the block. */
struct header {
    uint32_t lines;
    uint32_t offset;
};

static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t lines_in_use;

void pcntr_memory_hold(void)
{
    pthread_mutex_lock(&heap_lock);
}

void pcntr_memory_release(void)
{
    pthread_mutex_unlock(&heap_lock);
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

/* A build with a sanitizer uses the heap that the sanitizer checks. */
static char *take_block(size_t lines)
{
    char *block = aligned_alloc(PCNTR_CACHE_LINE, lines * PCNTR_CACHE_LINE);
    return block ? memset(block, 0, lines * PCNTR_CACHE_LINE) : NULL;
}

static void give_back(char *block, size_t lines)
{
    (void)lines;
    free(block);
}

static char *stretch(const char *block, size_t lines, size_t more_lines)
{
    (void)block, (void)lines, (void)more_lines;
    return NULL;
}

#else

static void *spare[MOST_SMALL_LINES + 1]; /* by size; each holds the address of the next */
static char *chunk;
static size_t left_in_chunk;

/* By system call, since runtimes hook the C library's functions to follow the program's buffers. */
static char *map(size_t size)
{
    void *pages = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    return pages == MAP_FAILED ? NULL : pages;
}

static char *cut_from_chunk(size_t size)
{
    if (size > left_in_chunk)
        left_in_chunk = (chunk = map(CHUNK_BYTES)) ? CHUNK_BYTES : 0;
    if (size > left_in_chunk)
        return NULL;
    left_in_chunk -= size;
    return chunk + left_in_chunk;
}

static char *take_block(size_t lines)
{
    size_t size = lines * PCNTR_CACHE_LINE;
    if (lines > MOST_SMALL_LINES)
        return map(size);
    pcntr_memory_hold();
    char *used = spare[lines];
    char *block = used ? used : cut_from_chunk(size);
    if (used)
        spare[lines] = *(void **)used;
    pcntr_memory_release();
    return used ? memset(used, 0, size) : block;
}

static void give_back(char *block, size_t lines)
{
    if (lines > MOST_SMALL_LINES) {
        syscall(SYS_munmap, block, lines * PCNTR_CACHE_LINE);
        return;
    }
    pcntr_memory_hold();
    *(void **)block = spare[lines];
    spare[lines] = block;
    pcntr_memory_release();
}

/* Enlarges a block that is mapped alone. A copy would take its memory twice for a moment. NULL for any other. */
static char *stretch(const char *block, size_t lines, size_t more_lines)
{
    if (lines <= MOST_SMALL_LINES || more_lines < lines)
        return NULL;
    long pages = syscall(SYS_mremap, block, lines * PCNTR_CACHE_LINE, more_lines * PCNTR_CACHE_LINE, MREMAP_MAYMOVE);
    return pages == -1 ? NULL : (char *)pages;
}

#endif

/* There are eight sizes to a doubling, so that a freed block soon fits another use. */
static size_t lines_for(size_t size)
{
    size_t lines = (size + PCNTR_CACHE_LINE - 1) / PCNTR_CACHE_LINE;
    size_t step = pcntr_max((UINT64_C(1) << (63 - __builtin_clzll(lines))) / 8, 1);
    return (lines + step - 1) / step * step;
}

static struct header *header_of(void *block)
{
    return (struct header *)block - 1;
}

static void *hand_out(char *block, size_t lines, uint32_t offset)
{
    __atomic_fetch_add(&lines_in_use, lines, __ATOMIC_RELAXED);
    *header_of(block + offset) = (struct header){(uint32_t)lines, offset};
    return block + offset;
}

static void *allocate(size_t size, uint32_t offset)
{
    size_t lines = size <= UINT32_MAX ? lines_for(offset + size) : 0;
    char *block = lines ? take_block(lines) : NULL;
    return block ? hand_out(block, lines, offset) : NULL;
}

void *pcntr_allocate(size_t size)
{
    return allocate(size, sizeof(struct header));
}

void *pcntr_allocate_lines(size_t size)
{
    return allocate(size, PCNTR_CACHE_LINE);
}

void *pcntr_reallocate(void *block, size_t size)
{
    if (!block)
        return pcntr_allocate(size);
    struct header header = *header_of(block);
    size_t lines = size <= UINT32_MAX ? lines_for(header.offset + size) : 0;
    char *stretched = stretch((char *)block - header.offset, header.lines, lines);
    if (stretched) {
        __atomic_fetch_sub(&lines_in_use, header.lines, __ATOMIC_RELAXED);
        return hand_out(stretched, lines, header.offset);
    }
    void *larger = pcntr_allocate(size);
    if (!larger)
        return NULL;
    memcpy(larger, block, pcntr_min(size, (size_t)header.lines * PCNTR_CACHE_LINE - header.offset));
    pcntr_free(block);
    return larger;
}

void pcntr_free(void *block)
{
    if (!block)
        return;
    struct header header = *header_of(block);
    __atomic_fetch_sub(&lines_in_use, header.lines, __ATOMIC_RELAXED);
    give_back((char *)block - header.offset, header.lines);
}

char *pcntr_copy_string(const char *string)
{
    char *copy = pcntr_allocate(strlen(string) + 1);
    return copy ? memcpy(copy, string, strlen(string) + 1) : NULL;
}

size_t pcntr_memory_in_use(void)
{
    return PCNTR_LOAD(lines_in_use) * PCNTR_CACHE_LINE;
}
