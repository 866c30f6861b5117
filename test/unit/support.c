#include "support.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/lifecycle.h"

static char directory[] = "unit-run-XXXXXX";
static struct pcntr_runtime runtime = {.api = "test"};
static const struct pcntr_call put = {.name = "put", .kind = "write", .id = 1, .traits = PCNTR_CALL_WRITES};
static const struct pcntr_call flush = {.name = "flush", .kind = "complete", .id = 2};

void begin_pe(void)
{
    assert_non_null(mkdtemp(directory));
    setenv("PCNTR_OUTPUT", directory, 1);
    assert_true(pcntr_runtime_started(&runtime, 0, PES));
}

static glob_t list_output(const char *pattern)
{
    char path[PATH_MAX];
    glob_t files = {0};
    snprintf(path, sizeof path, "%s/%s", directory, pattern);
    glob(path, GLOB_BRACE, NULL, &files);
    return files;
}

void end_pe(void)
{
    pcntr_runtime_stopped(&runtime);
    glob_t files = list_output("{*,.warned*}");
    for (size_t at = 0; at < files.gl_pathc; at++)
        unlink(files.gl_pathv[at]);
    globfree(&files);
    rmdir(directory);
}

uint64_t output_bytes(void)
{
    uint64_t bytes = 0;
    glob_t files = list_output("{pe,host}-*");
    for (size_t at = 0; at < files.gl_pathc; at++) {
        struct stat status;
        assert_int_equal(stat(files.gl_pathv[at], &status), 0);
        bytes += (uint64_t)status.st_size;
    }
    globfree(&files);
    return bytes;
}

FILE *open_output(const char *pattern)
{
    glob_t files = list_output(pattern);
    assert_int_equal(files.gl_pathc, 1);
    FILE *file = fopen(files.gl_pathv[0], "r");
    globfree(&files);
    assert_non_null(file);
    return file;
}

FILE *open_samples(void)
{
    char line[PATH_MAX];
    FILE *samples = open_output("*.samples.csv");
    assert_non_null(fgets(line, sizeof line, samples));
    return samples;
}

uint64_t cell(const char *row, int index)
{
    while (index-- > 0)
        row += strcspn(row, ",") + 1;
    return strtoull(row, NULL, 10);
}

void open_context(uintptr_t handle, enum pcntr_scope scope, bool concurrent)
{
    pcntr_context_open(&(struct pcntr_context_plan){.handle = handle,
                                                    .scope = scope,
                                                    .kind = "test",
                                                    .group = pcntr_group_of(NULL, PES),
                                                    .concurrent = concurrent});
    assert_int_equal(pcntr_context_register(handle), PCNTR_SUCCESS);
}

void close_context(uintptr_t handle)
{
    pcntr_context_close(handle, pcntr_context_serial(handle));
}

__attribute__((noinline)) struct pcntr_route issue(uintptr_t handle, int rank, enum pcntr_direction direction,
                                                   uint64_t bytes)
{
    struct pcntr_thread *thread = pcntr_self;
    struct pcntr_transfer transfer = {handle, rank, direction, bytes, .switches_contexts = true};
    struct pcntr_route route;
    struct pcntr_site *site = pcntr_cached_site(thread, put.id, PCNTR_CALLER());
    if (!pcntr_site_is_armed(site, PCNTR_CALLER()) || !pcntr_count_fast(thread, site, transfer, &route)) {
        thread = pcntr_enter(&put, PCNTR_CALLER());
        route = pcntr_count_transfer(thread, handle, rank, direction, bytes);
    }
    pcntr_leave(thread);
    return route;
}

struct pcntr_context *context_of(uintptr_t handle)
{
    struct pcntr_thread *thread = pcntr_enter(&flush, PCNTR_CALLER());
    pcntr_leave(thread);
    return pcntr_shard_of(thread, handle)->context;
}

pcntr_counters_t counters_of(uintptr_t handle)
{
    pcntr_counters_t counters = {0};
    assert_int_equal(pcntr_context_read(handle, PCNTR_LAYER_CALL, &counters), PCNTR_SUCCESS);
    return counters;
}

uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state += UINT64_C(0x632be59bd9b4e019);
    return (pcntr_hash(pcntr_hash(*state, 0), 0) >> 16) % limit;
}
