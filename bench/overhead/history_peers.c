/* pcntr's own part of a put and a completing call, after puts to 1 and to 10,000 peers. No job of that size fits on one
 * host, so this calls the core as the wrappers do. */
#include "collector/lifecycle.h"
#include "core/transfer.h"

#include "history.h"

enum { MANY_PEERS = 10000, FIRST_WINDOW = 1 };

static enum pcntr_reach reach;

static void put(int window, int rank)
{
    static const struct pcntr_call call = {.name = "put", .kind = "write", .id = 1, .traits = PCNTR_CALL_WRITES};
    struct pcntr_thread *thread = pcntr_enter(&call, (uintptr_t)put);
    pcntr_count_transfer(thread, FIRST_WINDOW + (uintptr_t)window, rank, PCNTR_WRITE, 8);
    pcntr_leave(thread);
}

static struct pcntr_context *context_of(int window)
{
    return pcntr_shard_of(pcntr_self, FIRST_WINDOW + (uintptr_t)window)->context;
}

static void put_and_complete_window(int window)
{
    put(window, 0);
    pcntr_complete_window(context_of(window), reach);
}

static void put_and_complete_rank(int window)
{
    put(window, 0);
    pcntr_complete_rank(context_of(window), 0, reach);
}

static void compare(const char *name, void (*round)(int), enum pcntr_reach its_reach, bool concurrent)
{
    reach = its_reach;
    for (int window = 0; window < 2; window++) {
        pcntr_context_open(&(struct pcntr_context_plan){.handle = FIRST_WINDOW + (uintptr_t)window,
                                                        .scope = PCNTR_WIN,
                                                        .kind = "created",
                                                        .group = pcntr_group_of(NULL, MANY_PEERS),
                                                        .concurrent = concurrent});
        for (int rank = 0; rank < (window ? MANY_PEERS : 1); rank++)
            put(window, rank);
    }
    compare_pasts(name, round);
}

int main(void)
{
    static struct pcntr_runtime runtime = {.api = "mpi"};
    pcntr_runtime_started(&runtime, 0, MANY_PEERS);
    compare("flush", put_and_complete_rank, PCNTR_AT_TARGET, false);
    compare("flush_all", put_and_complete_window, PCNTR_AT_TARGET, false);
    compare("flush_local_all", put_and_complete_window, PCNTR_AT_ORIGIN, false);
    compare("threaded", put_and_complete_window, PCNTR_AT_ORIGIN, true);
    pcntr_runtime_stopped(&runtime);
    return 0;
}
