/* Does what its arguments say, in order, inside a lock_all epoch on one window. Puts go to the next rank.
 *   put N | flush | sleep MS | begin NAME | end | control LEVEL | start | stop | register | remove | barrier
 *   window N (a second one, which gets N puts and is freed) | send N | limit FILE_SIZE | shell COMMAND (rank 0)
 *   trickle N (a put and a send every 3 ms) | copies N (a send to itself on each of N communicators)
 *   phases N (each with a put) | unexpected MS (leaves a message waiting for that long, and probes meanwhile)
 *   chdir PATH | fork | system | locale NAME | signal | print TEXT
 *   exit STATUS | abort | crash | kill SIGNAL | hang    rank 0 does it, and the others wait in a barrier */
#include <glob.h>
#include <locale.h>
#include <shmemx/mpi_pcntr.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static MPI_Win window;
static int rank, size;

static void put(long times)
{
    static long value;
    while (times-- > 0)
        MPI_Put(&value, 1, MPI_LONG, (rank + 1) % size, 0, 1, MPI_LONG, window);
}

static void use_second_window(long puts)
{
    long *memory;
    MPI_Win first = window;
    MPI_Win_allocate(sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    put(puts);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    window = first;
}

static void send_messages(long times)
{
    long sent = 0, received;
    while (times-- > 0)
        MPI_Sendrecv(&sent, 1, MPI_LONG, (rank + 1) % size, 0, &received, 1, MPI_LONG, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send_on_copies(long copies)
{
    long value = 0;
    for (MPI_Comm copy; copies > 0; copies--, MPI_Comm_free(&copy)) {
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
        MPI_Sendrecv_replace(&value, 1, MPI_LONG, 0, 0, 0, 0, copy, MPI_STATUS_IGNORE);
    }
}

static void put_in_phases(long times)
{
    while (times-- > 0) {
        CHECK_EQUAL(pcntr_phase_begin("step"), PCNTR_SUCCESS);
        put(1);
        CHECK_EQUAL(pcntr_phase_end(), PCNTR_SUCCESS);
    }
}

static void trickle(long times)
{
    for (; times > 0; times--, sleep_ms(3)) {
        put(1);
        send_messages(1);
    }
}

static void leave_message_waiting(long ms)
{
    int found;
    MPI_Request request;
    MPI_Isend(NULL, 0, MPI_INT, (rank + 1) % size, 1, MPI_COMM_WORLD, &request);
    for (long waited = 0; waited < ms; waited += 10) {
        sleep_ms(10);
        MPI_Iprobe(MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        send_messages(1);
    }
    MPI_Recv(NULL, 0, MPI_INT, (rank + size - 1) % size, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void fork_child(void)
{
    int status;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        exit(pcntr_phase_begin("child") == PCNTR_ESTATE ? 7 : 1);
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

/* Finds pcntr's among the threads, and checks their masks. */
static void check_signals_blocked(void)
{
    char line[128];
    unsigned long long blocked = 0;
    int found = 0;
    glob_t threads;
    CHECK_EQUAL(glob("/proc/self/task/*/status", 0, NULL, &threads), 0);
    for (size_t thread = 0; thread < threads.gl_pathc; thread++) {
        FILE *status = fopen(threads.gl_pathv[thread], "r");
        int ours = status && fgets(line, sizeof line, status) && strstr(line, "pcntr");
        while (ours && fgets(line, sizeof line, status))
            if (strncmp(line, "SigBlk:", 7) == 0)
                blocked = (found++ ? blocked : ~0ULL) & strtoull(line + 7, NULL, 16);
        if (status)
            fclose(status);
    }
    globfree(&threads);
    CHECK(blocked >> (SIGTERM - 1) & blocked >> (SIGUSR1 - 1) & blocked >> (SIGPROF - 1) & 1);
}

static void end_badly(const char *how, const char *argument)
{
    if (rank != 0)
        MPI_Barrier(MPI_COMM_WORLD);
    else if (is(how, "exit"))
        exit((int)number(argument));
    else if (is(how, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 3);
    else if (is(how, "crash"))
        raise(SIGSEGV);
    else if (is(how, "kill"))
        raise((int)number(argument));
    for (;;)
        pause();
}

/* Returns how many words it took. */
static int step(const char *word, const char *argument)
{
    if (is(word, "put"))
        return put(number(argument)), 2;
    if (is(word, "window"))
        return use_second_window(number(argument)), 2;
    if (is(word, "send"))
        return send_messages(number(argument)), 2;
    if (is(word, "copies"))
        return send_on_copies(number(argument)), 2;
    if (is(word, "phases"))
        return put_in_phases(number(argument)), 2;
    if (is(word, "trickle"))
        return trickle(number(argument)), 2;
    if (is(word, "unexpected"))
        return leave_message_waiting(number(argument)), 2;
    if (is(word, "limit"))
        return CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){number(argument), number(argument)}), 0), 2;
    if (is(word, "shell"))
        return CHECK(rank != 0 || system(argument) == 0), 2;
    if (is(word, "sleep"))
        return sleep_ms(number(argument)), 2;
    if (is(word, "begin"))
        return CHECK_EQUAL(pcntr_phase_begin(argument), PCNTR_SUCCESS), 2;
    if (is(word, "control"))
        return MPI_Pcontrol((int)number(argument)), 2;
    if (is(word, "chdir"))
        return CHECK_EQUAL(chdir(argument), 0), 2;
    if (is(word, "locale"))
        return CHECK(setlocale(LC_ALL, argument)), 2;
    if (is(word, "print"))
        return print_line(argument), 2;

    if (is(word, "flush"))
        MPI_Win_flush_all(window);
    else if (is(word, "barrier"))
        MPI_Barrier(MPI_COMM_WORLD);
    else if (is(word, "end"))
        CHECK_EQUAL(pcntr_phase_end(), PCNTR_SUCCESS);
    else if (is(word, "start"))
        CHECK_EQUAL(start_collect(), PCNTR_SUCCESS);
    else if (is(word, "stop"))
        CHECK_EQUAL(stop_collect(), PCNTR_SUCCESS);
    else if (is(word, "register"))
        CHECK_EQUAL(register_window(window), PCNTR_SUCCESS);
    else if (is(word, "remove"))
        CHECK_EQUAL(remove_window(window), PCNTR_SUCCESS);
    else if (is(word, "fork"))
        fork_child();
    else if (is(word, "system"))
        CHECK_EQUAL(system("true | cat"), 0);
    else if (is(word, "signal"))
        check_signals_blocked();
    else
        end_badly(word, argument);
    return 1;
}

int main(int argc, char **argv)
{
    int first = 1;
    /* These can also come before pcntr reads its settings. */
    if (argc > 2 && (is(argv[1], "locale") || is(argv[1], "chdir")))
        first += step(argv[1], argv[2]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long *memory;
    MPI_Win_allocate(sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    for (int at = first; at < argc;)
        at += step(argv[at], at + 1 < argc ? argv[at + 1] : "");
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
