/* fabric_forms STYLE auto|manual ACTION N: uses libfabric itself, with MPI only to start and to meet. fabric_link.h has
 * the styles. Each rank aims at the next.
 *
 *   forms N    N rounds of every form: 6 writes of 8 + 24 + 24 + 8 + 8 + 8 bytes, 3 reads of 8 + 24 + 24,
 *              4 atomics of 8 + 12 + 12 + 4, and 6 fetching ones of 8 + 12 + 12 + 8 + 4 + 4. A joint counter is
 *              waited on, and now and then set to 0
 *   errors N   a read, and then N reads with a key that the target does not have
 *   idle N     a write, and then N ms without a call to libfabric
 *   write N    N writes
 *   early N    N writes, before MPI is started
 *   child N    N writes, in a forked child, which fails if its endpoint is tapped
 *   exit N     N writes, and an exit with everything open
 */
#include <dlfcn.h>
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric_link.h"

static struct link the_link;
static struct link *const l = &the_link;
static long source[4], result[4], compared[4];

#define CONTEXT ((void *)7)
#define PLACE l->peer, l->address, l->key

static void transfer_forms(void)
{
    struct iovec parts[] = {{source, 8}, {source + 1, 16}}, into[] = {{result, 8}, {result + 1, 16}};
    struct fi_rma_iov place = {l->address, 24, l->key};
    void *descriptors[2] = {0};
    struct fi_msg_rma write = {parts, descriptors, 2, l->peer, &place, 1, CONTEXT, 0}, read = write;
    read.msg_iov = into;
    ISSUE(l, 0, fi_write(l->sender, source, 8, NULL, PLACE, CONTEXT));
    ISSUE(l, 0, fi_writev(l->sender, parts, descriptors, 2, PLACE, CONTEXT));
    ISSUE(l, 0, fi_writemsg(l->sender, &write, 0));
    ISSUE(l, 1, fi_inject_write(l->sender, source, 8, PLACE));
    ISSUE(l, 0, fi_writedata(l->sender, source, 8, NULL, 1, PLACE, CONTEXT));
    ISSUE(l, 1, fi_inject_writedata(l->sender, source, 8, 1, PLACE));
    ISSUE(l, 0, fi_read(l->sender, result, 8, NULL, PLACE, CONTEXT));
    ISSUE(l, 0, fi_readv(l->sender, into, descriptors, 2, PLACE, CONTEXT));
    ISSUE(l, 0, fi_readmsg(l->sender, &read, 0));
}

static void atomic_forms(void)
{
    struct fi_ioc three = {source, 3}, results = {result, 3};
    struct fi_ioc one = {source, 1}, one_result = {result, 1}, one_compared = {compared, 1};
    struct fi_rma_ioc place = {l->address, 3, l->key}, one_place = {l->address, 1, l->key};
    void *none[1] = {0};
    struct fi_msg_atomic sum = {&three, none, 1, l->peer, &place, 1, FI_INT32, FI_SUM, CONTEXT, 0};
    struct fi_msg_atomic swap = {&one, none, 1, l->peer, &one_place, 1, FI_INT32, FI_CSWAP, CONTEXT, 0};
    struct fid_ep *ep = l->sender;
    ISSUE(l, 0, fi_atomic(ep, source, 1, NULL, PLACE, FI_INT64, FI_SUM, CONTEXT));
    ISSUE(l, 0, fi_atomicv(ep, &three, none, 1, PLACE, FI_INT32, FI_SUM, CONTEXT));
    ISSUE(l, 0, fi_atomicmsg(ep, &sum, 0));
    ISSUE(l, 1, fi_inject_atomic(ep, source, 1, PLACE, FI_FLOAT, FI_SUM));
    ISSUE(l, 0, fi_fetch_atomic(ep, source, 1, NULL, result, NULL, PLACE, FI_DOUBLE, FI_SUM, CONTEXT));
    ISSUE(l, 0, fi_fetch_atomicv(ep, &three, none, 1, &results, none, 1, PLACE, FI_INT32, FI_SUM, CONTEXT));
    ISSUE(l, 0, fi_fetch_atomicmsg(ep, &sum, &results, none, 1, 0));
    ISSUE(l, 0,
          fi_compare_atomic(ep, source, 1, NULL, compared, NULL, result, NULL, PLACE, FI_INT64, FI_CSWAP, CONTEXT));
    ISSUE(l, 0,
          fi_compare_atomicv(ep, &one, none, 1, &one_compared, none, 1, &one_result, none, 1, PLACE, FI_INT32, FI_CSWAP,
                             CONTEXT));
    ISSUE(l, 0, fi_compare_atomicmsg(ep, &swap, &one_compared, none, 1, &one_result, none, 1, 0));
}

static void barrier(void)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; poll_link(l))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

/* A write with data leaves an entry with no context at the target, which must not be taken for one of this rank's
 * completions. */
static void wait_for_contexts(void)
{
    if (l->writes && !l->reads) {
        while (fi_cntr_wait(l->writes, (uint64_t)l->issued, 0) != 0)
            poll_link(l);
        CHECK_EQUAL(fi_cntr_read(l->writes), l->issued);
    }
    while (!l->writes && l->context_sum < (uintptr_t)CONTEXT * (uintptr_t)l->issued)
        poll_link(l);
    complete(l);
    CHECK(l->writes || l->context_sum == (uintptr_t)CONTEXT * (uintptr_t)l->issued);
}

static void write_and_complete(long count)
{
    for (; count > 0; count--)
        ISSUE(l, 0, fi_write(l->sender, source, 8, NULL, PLACE, CONTEXT));
    complete(l);
}

static void act(const char *action, long count)
{
    if (is(action, "forms")) {
        for (; count > 0; count--) {
            transfer_forms();
            atomic_forms();
            wait_for_contexts();
            if (is(l->style, "joint") && count % 2) {
                OK(fi_cntr_set(l->writes, 0));
                l->issued = 0;
                CHECK(fi_cntr_wait(l->writes, 1, 0) != 0);
            }
        }
    } else if (is(action, "errors")) {
        for (long done = 0; done <= count; done++) {
            ISSUE(l, 0, fi_read(l->sender, result, 8, NULL, l->peer, l->address, l->key + (done ? 99 : 0), CONTEXT));
            complete(l);
        }
        CHECK_EQUAL(l->failed, count);
        /* Some samples later, the error must still end a wait. */
        sleep_ms(20);
        if (l->writes)
            CHECK_EQUAL(fi_cntr_wait(l->reads ? l->reads : l->writes, (uint64_t)l->issued, 2000), -FI_EAVAIL);
    } else if (is(action, "idle")) {
        write_and_complete(1);
        barrier();
        ISSUE(l, 0, fi_write(l->sender, source, 8, NULL, PLACE, CONTEXT));
        sleep_ms(count);
        complete(l);
    } else {
        write_and_complete(count);
    }
}

static int is_tapped(void)
{
    Dl_info library;
    return dladdr((void *)l->sender->rma->write, &library) && strstr(library.dli_fname, "libpcntr");
}

static struct card open_as_told(char **argv)
{
    enum fi_threading threading = getenv("BY_COMPLETION") ? FI_THREAD_COMPLETION : FI_THREAD_DOMAIN;
    return open_link(l, argv[1], is(argv[2], "auto") ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL, threading,
                     FI_RMA | (is(argv[3], "forms") ? FI_ATOMIC : 0));
}

static void write_to_self(char **argv)
{
    struct card card = open_as_told(argv);
    meet(l, &card);
    write_and_complete(number(argv[4]));
    CHECK(!is_tapped());
    close_link(l);
}

static void write_to_next(char **argv)
{
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    struct card mine = open_as_told(argv), next;
    MPI_Sendrecv(&mine, sizeof mine, MPI_BYTE, (rank + size - 1) % size, 0, &next, sizeof next, MPI_BYTE,
                 (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    meet(l, &next);
    barrier();
    act(argv[3], number(argv[4]));
    barrier();
    if (rank == 0)
        print_line(is_tapped() ? "tapped" : "untapped");
    if (!is(argv[3], "exit"))
        close_link(l);
}

int main(int argc, char **argv)
{
    CHECK(argc == 5);
    if (is(argv[3], "early"))
        write_to_self(argv);
    MPI_Init(&argc, &argv);
    if (is(argv[3], "child")) {
        if (fork() == 0) {
            write_to_self(argv);
            _exit(0);
        }
        int status;
        CHECK(wait(&status) > 0);
        CHECK_EQUAL(status, 0);
    } else if (!is(argv[3], "early")) {
        write_to_next(argv);
    }
    if (!is(argv[3], "exit"))
        MPI_Finalize();
    return 0;
}
