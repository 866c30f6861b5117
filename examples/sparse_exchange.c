/* A dynamic sparse data exchange in MPI. In every round each rank sends to a few others, which do not know who will.
 * One fence epoch reserves a place at each target, and the next fills it. */
#include "common/job_mpi.h"
#include "common/options.h"
#include "common/random.h"

#include <shmemx/mpi_pcntr.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORDS = 32 };

struct message {
    uint64_t sender, words[WORDS - 1];
};

struct inbox {
    long filled;
    struct message messages[];
};

static uint64_t word(uint64_t sender, int target, int round, int index)
{
    return scramble(scramble(sender << 32 | (uint64_t)target) + (uint64_t)round * WORDS + index);
}

static void send_round(MPI_Win window, int round, int targets)
{
    static const long one = 1;
    int rank = job_pe(), others = job_pes() - 1;
    int *peers = job_allocate(others, sizeof *peers);
    long *places = job_allocate(targets, sizeof *places);
    struct message *outbox = job_allocate(targets, sizeof *outbox);
    for (int i = 0; i < others; i++)
        peers[i] = i < rank ? i : i + 1;
    shuffle(peers, others, (uint64_t)round << 32 | (uint64_t)rank);

    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    for (int i = 0; i < targets; i++)
        MPI_Fetch_and_op(&one, &places[i], MPI_LONG, peers[i], offsetof(struct inbox, filled), MPI_SUM, window);
    MPI_Win_fence(0, window);
    for (int i = 0; i < targets; i++) {
        outbox[i].sender = rank;
        for (int w = 0; w < WORDS - 1; w++)
            outbox[i].words[w] = word(rank, peers[i], round, w);
        MPI_Aint place = (MPI_Aint)(offsetof(struct inbox, messages) + places[i] * sizeof *outbox);
        MPI_Put(&outbox[i], WORDS, MPI_UINT64_T, peers[i], place, WORDS, MPI_UINT64_T, window);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    free(outbox);
    free(places);
    free(peers);
}

int main(int argc, char **argv)
{
    int targets = 2, rounds = 100;
    options_parse(argc, argv,
                  (struct option_spec[]){
                      {"--targets", &targets, 1, 1 << 20, NULL}, {"--rounds", &rounds, 1, 1 << 30, NULL}, {0}});
    job_start(false);
    if (targets >= job_pes())
        job_refuse("%d targets need at least %d ranks", targets, targets + 1);
    MPI_Win window;
    struct inbox *inbox = job_window(sizeof *inbox + job_pes() * sizeof *inbox->messages, &window);
    long long errors = 0, received = 0;

    pcntr_phase_begin("exchange");
    for (int round = 0; round < rounds; round++) {
        inbox->filled = 0;
        send_round(window, round, targets);
        received += inbox->filled;
        for (const struct message *m = inbox->messages; m < inbox->messages + inbox->filled; m++)
            for (int w = 0; w < WORDS - 1; w++)
                errors += m->words[w] != word(m->sender, job_pe(), round, w);
    }
    pcntr_phase_end();

    MPI_Win_free(&window);
    errors += job_reduce(JOB_SUM, received) != (long long)job_pes() * targets * rounds;
    if (job_pe() == 0)
        printf("sparse-exchange targets=%d rounds=%d", targets, rounds);
    return job_verdict(errors);
}
