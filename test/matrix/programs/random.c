#include "random.h"

int this_pe;
uint64_t together, alone;

static char **arguments;
static uint64_t hash;
static long comparisons;
static struct traffic to_peer[MOST_PES];
static struct {
    const char *name;
    long count;
} calls[MOST_NAMES];

int read_arguments(int argc, char **argv)
{
    CHECK(argc >= 4);
    arguments = argv;
    return (int)number(argv[2]);
}

int exit_status(int pes)
{
    return this_pe == pes - 1 ? (int)number(arguments[3]) : 0;
}

int avoids(const char *feature)
{
    for (char **word = arguments + 4; *word; word++)
        if (is(*word, feature))
            return 1;
    return 0;
}

static uint64_t mix(uint64_t state, uint64_t value)
{
    state = (state ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return state ^ (state >> 29);
}

/* Halves of a communicator draw different amounts, so each round starts the streams anew. */
void begin_round(int round)
{
    together = mix(mix(0, (uint64_t)number(arguments[1])), (uint64_t)round);
    alone = mix(together, (uint64_t)this_pe + 1);
}

int draw(uint64_t *stream, int bound)
{
    *stream = mix(*stream, 0);
    return (int)((*stream >> 32) % (uint64_t)bound);
}

int draw_count(uint64_t *stream, int most)
{
    return 1 + draw(stream, draw(stream, 5) && most > 4 ? 4 : most);
}

void fill(long *values, int count)
{
    long first = draw(&alone, 1000);
    for (int index = 0; index < count; index++)
        values[index] = first + index;
}

void digest(const void *data, size_t bytes)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= bytes; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)data + at, sizeof word);
        hash = mix(hash, word);
    }
}

void count_call(const char *name)
{
    int index = 0;
    while (calls[index].name && !is(calls[index].name, name))
        CHECK(++index < MOST_NAMES - 1);
    calls[index].name = name;
    calls[index].count++;
}

void count_transfer(struct traffic *of_context, int target, enum direction direction, size_t bytes)
{
    of_context->operations[direction]++;
    of_context->bytes[direction] += bytes;
    to_peer[target].operations[direction]++;
    to_peer[target].bytes[direction] += bytes;
}

void compare_live(const pcntr_counters_t *live, const struct traffic *issued, const uint64_t completed[2],
                  uint64_t delivered)
{
    CHECK_EQUAL(live->issued_write, issued->operations[WRITE]);
    CHECK_EQUAL(live->issued_read, issued->operations[READ]);
    CHECK_EQUAL(live->bytes_written, issued->bytes[WRITE]);
    CHECK_EQUAL(live->bytes_read, issued->bytes[READ]);
    CHECK_EQUAL(live->completed_write, completed[WRITE]);
    CHECK_EQUAL(live->completed_read, completed[READ]);
    CHECK_EQUAL(live->delivered_write, delivered);
    comparisons++;
}

void print_counts(void)
{
    for (int peer = 0; peer < MOST_PES; peer++) {
        const struct traffic *to = &to_peer[peer];
        if (to->operations[WRITE] + to->operations[READ])
            dprintf(STDOUT_FILENO, "transfers %d %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", this_pe, peer,
                    to->operations[WRITE], to->operations[READ], to->bytes[WRITE], to->bytes[READ]);
    }
    for (int index = 0; calls[index].name; index++)
        dprintf(STDOUT_FILENO, "calls %d %ld %s\n", this_pe, calls[index].count, calls[index].name);
    dprintf(STDOUT_FILENO, "digest %d %" PRIu64 "\n", this_pe, hash);
    if (comparisons)
        dprintf(STDERR_FILENO, "PE %d compared live counters %ld times\n", this_pe, comparisons);
}
