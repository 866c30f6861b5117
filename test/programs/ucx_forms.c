/* ucx_forms MODE: drives UCX itself, between two workers of one process. MPI only starts and ends the run.
 *
 *   forms    every form of put, get, atomic, send and flush, N times each
 *   threads  four threads put, get and flush on one shared worker, and free their requests while those are pending
 *   streams  long runs of operations on two endpoints: on each alone, in turn, and from threads that exit before the
 * flush shared-streams  the same on a shared worker failure  gets fail, because their endpoint is closed by force
 */
#include <mpi.h>
#include <pthread.h>
#include <ucp/api/ucp.h>

#include "check.h"

enum { N = 10, LARGE = 1 << 18, THREADS = 4, ROUNDS = 500, STREAM = 4000 };

static ucp_context_h context;
static ucp_worker_h origin, target;
static ucp_ep_h ep, second_ep;
static ucp_rkey_h key, second_key;
static _Alignas(8) char remote[LARGE], local[LARGE];
static uint64_t there;
static long callbacks;
static int is_over;

static void progress(void)
{
    ucp_worker_progress(origin);
}

static void *serve(void *unused)
{
    while (!__atomic_load_n(&is_over, __ATOMIC_ACQUIRE))
        if (!ucp_worker_progress(target))
            sched_yield();
    return unused;
}

static ucs_status_t finish(ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request))
        return UCS_PTR_STATUS(request);
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
        progress(), sched_yield();
    ucp_request_free(request);
    return status;
}

static void older_callback(void *request, ucs_status_t status)
{
    CHECK(request && status == UCS_OK);
    callbacks++;
}

static void newer_callback(void *request, ucs_status_t status, void *user_data)
{
    CHECK(user_data == &callbacks);
    older_callback(request, status);
}

static const ucp_request_param_t none,
    with_callback = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                     .cb.send = newer_callback,
                     .user_data = &callbacks};

/* The program's callback runs once for each request, as it does unwatched. */
static void finish_with_callback(ucs_status_ptr_t request)
{
    long expected = callbacks + (UCS_PTR_IS_PTR(request) ? 1 : 0);
    CHECK_EQUAL(finish(request), UCS_OK);
    CHECK_EQUAL(callbacks, expected);
}

static void let_go(ucs_status_ptr_t request)
{
    CHECK(!UCS_PTR_IS_ERR(request));
    if (request)
        ucp_request_free(request);
}

static void puts_and_gets(size_t size)
{
    CHECK_EQUAL(finish(ucp_put_nbx(ep, local, size, there, key, &none)), UCS_OK);
    finish_with_callback(ucp_put_nbx(ep, local, size, there, key, &with_callback));
    finish_with_callback(ucp_put_nb(ep, local, size, there, key, older_callback));
    CHECK(ucp_put_nbi(ep, local, size, there, key) >= 0);
    CHECK_EQUAL(ucp_put(ep, local, size, there, key), UCS_OK);
    CHECK_EQUAL(finish(ucp_get_nbx(ep, local, size, there, key, &none)), UCS_OK);
    finish_with_callback(ucp_get_nbx(ep, local, size, there, key, &with_callback));
    finish_with_callback(ucp_get_nb(ep, local, size, there, key, older_callback));
    CHECK(ucp_get_nbi(ep, local, size, there, key) >= 0);
    CHECK_EQUAL(ucp_get(ep, local, size, there, key), UCS_OK);

    /* Freeing a request cancels the program's callback, and the get completes all the same. */
    long before = callbacks;
    let_go(ucp_get_nbx(ep, local, size, there, key, &with_callback));
    CHECK_EQUAL(ucp_worker_flush(origin), UCS_OK);
    CHECK_EQUAL(callbacks, before);
}

static void atomics(void)
{
    uint64_t one = 1, wide;
    uint32_t narrow;
    ucp_request_param_t adding = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE, .datatype = ucp_dt_make_contig(8)};
    CHECK_EQUAL(finish(ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, &one, 1, there, key, &adding)), UCS_OK);
    CHECK_EQUAL(ucp_atomic_post(ep, UCP_ATOMIC_POST_OP_ADD, 1, 8, there, key), UCS_OK);
    CHECK_EQUAL(ucp_atomic_add32(ep, 1, there, key) | ucp_atomic_add64(ep, 1, there, key), UCS_OK);
    adding.op_attr_mask |= UCP_OP_ATTR_FIELD_REPLY_BUFFER;
    adding.reply_buffer = &wide;
    CHECK_EQUAL(finish(ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, &one, 1, there, key, &adding)), UCS_OK);
    finish_with_callback(ucp_atomic_fetch_nb(ep, UCP_ATOMIC_FETCH_OP_FADD, 1, &wide, 8, there, key, older_callback));
    CHECK_EQUAL(ucp_atomic_fadd32(ep, 1, there, key, &narrow) | ucp_atomic_fadd64(ep, 1, there, key, &wide), UCS_OK);
    CHECK_EQUAL(ucp_atomic_swap32(ep, 1, there, key, &narrow) | ucp_atomic_swap64(ep, 7, there, key, &wide), UCS_OK);
    CHECK_EQUAL(ucp_atomic_cswap32(ep, 0, 1, there, key, &narrow), UCS_OK);
    CHECK_EQUAL(ucp_atomic_cswap64(ep, 7, 0, there, key, &wide), UCS_OK);
    CHECK_EQUAL(wide, 7);
}

static ucs_status_t drop(void *argument, void *data, size_t size, ucp_ep_h reply, unsigned flags)
{
    (void)argument, (void)data, (void)size, (void)reply, (void)flags;
    return UCS_OK;
}

static void sends(void)
{
    static _Alignas(64) char own_request[4096];
    const ucp_datatype_t bytes = ucp_dt_make_contig(1);
    for (int posted = 0; posted < 6; posted++)
        let_go(ucp_tag_recv_nbx(target, remote, LARGE, 0, 0, &none));
    finish_with_callback(ucp_tag_send_nbx(ep, local, LARGE, 0, &with_callback));
    finish_with_callback(ucp_tag_send_nb(ep, local, 4, ucp_dt_make_contig(2), 0, older_callback));
    finish_with_callback(ucp_tag_send_sync_nbx(ep, local, 8, 0, &with_callback));
    finish_with_callback(ucp_tag_send_sync_nb(ep, local, 8, bytes, 0, older_callback));
    ucp_dt_iov_t parts[] = {{local, 3}, {local + 8, 5}};
    finish_with_callback(ucp_tag_send_nb(ep, parts, 2, ucp_dt_make_iov(), 0, older_callback));
    void *request = own_request + 2048;
    ucs_status_t status = ucp_tag_send_nbr(ep, local, LARGE, bytes, 0, request);
    while (status == UCS_INPROGRESS)
        progress(), sched_yield(), status = ucp_request_check_status(request);
    CHECK_EQUAL(status, UCS_OK);
    finish_with_callback(ucp_am_send_nb(ep, 0, local, 8, bytes, older_callback, 0));
    finish_with_callback(ucp_am_send_nbx(ep, 0, NULL, 0, local, 8, &with_callback));
    finish_with_callback(ucp_stream_send_nb(ep, local, 8, bytes, older_callback, 0));
    finish_with_callback(ucp_stream_send_nbx(ep, local, 8, &with_callback));
}

static void put_a_word(void)
{
    CHECK(ucp_put_nbi(ep, local, 8, there, key) >= 0);
}

static void forms(void)
{
    for (int round = 0; round < N; round++) {
        puts_and_gets(round % 2 ? 8 : LARGE);
        atomics();
        sends();
    }
    /* Each form of flush delivers a put, and the last put has no flush. */
    put_a_word(), CHECK_EQUAL(ucp_worker_flush(origin), UCS_OK);
    put_a_word(), finish_with_callback(ucp_worker_flush_nb(origin, 0, older_callback));
    put_a_word(), finish_with_callback(ucp_worker_flush_nbx(origin, &with_callback));
    put_a_word(), CHECK_EQUAL(ucp_ep_flush(ep), UCS_OK);
    put_a_word(), finish_with_callback(ucp_ep_flush_nb(ep, 0, older_callback));
    put_a_word(), CHECK_EQUAL(finish(ucp_ep_flush_nbx(ep, &none)), UCS_OK);
    CHECK_EQUAL(ucp_put(ep, local, 8, there, key), UCS_OK);
}

static void *work(void *unused)
{
    uint64_t words[2] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        let_go(ucp_put_nbx(ep, &words[0], 8, there, key, &none));
        let_go(ucp_get_nbx(ep, &words[1], 8, there, key, &none));
        if (round % 50 == 49)
            CHECK_EQUAL(finish(ucp_ep_flush_nbx(ep, &none)), UCS_OK);
        progress();
    }
    return unused;
}

static void threads(void)
{
    pthread_t each[THREADS];
    for (int index = 0; index < THREADS; index++)
        CHECK_EQUAL(pthread_create(&each[index], NULL, work, NULL), 0);
    for (int index = 0; index < THREADS; index++)
        pthread_join(each[index], NULL);
}

static void put_on(int is_second, size_t size)
{
    let_go(ucp_put_nbx(is_second ? second_ep : ep, local, size, there, is_second ? second_key : key, &none));
    progress();
}

/* Long enough to make the endpoint the thread's favourite. The large puts do not complete at once. */
static void *stream(void *is_second)
{
    for (int round = 1; round <= STREAM; round++)
        put_on(is_second != NULL, round % 1000 ? 8 : LARGE);
    return NULL;
}

static void streams(int is_shared)
{
    stream(NULL);
    CHECK_EQUAL(ucp_worker_flush(origin), UCS_OK);
    /* A call that UCX refuses counts nothing. */
    uint64_t word = 1;
    ucp_request_param_t odd = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE, .datatype = ucp_dt_make_contig(3)};
    CHECK(UCS_PTR_IS_ERR(ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, &word, 1, there, key, &odd)));
    for (int round = 0; round < STREAM; round++)
        CHECK_EQUAL(finish(ucp_get_nbx(ep, &word, 4, there, key, &none)), UCS_OK);
    stream(NULL);
    stream(&second_ep);
    for (int round = 0; round < STREAM; round++)
        put_on(round % 2, 8);
    pthread_t each[THREADS];
    for (int index = 0; index < THREADS; index++) {
        CHECK_EQUAL(pthread_create(&each[index], NULL, stream, index % 2 ? &second_ep : NULL), 0);
        if (!is_shared)
            pthread_join(each[index], NULL);
    }
    for (int index = 0; is_shared && index < THREADS; index++)
        pthread_join(each[index], NULL);
    /* Only the first endpoint's writes are delivered. A get waits for those of the second to complete. */
    CHECK_EQUAL(ucp_ep_flush(ep), UCS_OK);
    CHECK_EQUAL(ucp_get(second_ep, &word, 4, there, second_key), UCS_OK);
}

/* The target no longer answers. */
static void failure(void)
{
    ucs_status_ptr_t gets[N];
    for (int index = 0; index < N; index++)
        gets[index] = ucp_get_nbx(ep, local, 8, there, key, &none);
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
    finish(ucp_ep_close_nbx(ep, &force));
    for (int index = 0; index < N; index++)
        CHECK(finish(gets[index]) != UCS_OK);
}

static ucp_worker_h make_worker(ucs_thread_mode_t mode)
{
    ucp_worker_h worker;
    ucp_worker_params_t parameters = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE, .thread_mode = mode};
    CHECK_EQUAL(ucp_worker_create(context, &parameters, &worker), UCS_OK);
    return worker;
}

static void connect_workers(const char *mode)
{
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                             .features = UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 | UCP_FEATURE_TAG |
                                         UCP_FEATURE_AM | UCP_FEATURE_STREAM};
    features.field_mask |= UCP_PARAM_FIELD_MT_WORKERS_SHARED;
    features.mt_workers_shared = 1;
    CHECK_EQUAL(ucp_init(&features, NULL, &context), UCS_OK);
    ucs_thread_mode_t unshared = is(mode, "streams") ? UCS_THREAD_MODE_SERIALIZED : UCS_THREAD_MODE_SINGLE;
    origin = make_worker(is(mode, "threads") || is(mode, "shared-streams") ? UCS_THREAD_MODE_MULTI : unshared);
    target = make_worker(UCS_THREAD_MODE_MULTI);
    CHECK_EQUAL(ucp_worker_set_am_handler(target, 0, drop, NULL, UCP_AM_FLAG_WHOLE_MSG), UCS_OK);

    ucp_address_t *address;
    size_t size;
    CHECK_EQUAL(ucp_worker_get_address(target, &address, &size), UCS_OK);
    ucp_ep_params_t peer = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
                            .address = address,
                            .err_mode = is(mode, "failure") ? UCP_ERR_HANDLING_MODE_PEER : UCP_ERR_HANDLING_MODE_NONE};
    CHECK_EQUAL(ucp_ep_create(origin, &peer, &ep), UCS_OK);
    if (strstr(mode, "streams"))
        CHECK_EQUAL(ucp_ep_create(origin, &peer, &second_ep), UCS_OK);
    ucp_worker_release_address(target, address);
}

static void share_memory(void)
{
    ucp_mem_h memory;
    void *packed;
    size_t size;
    ucp_mem_map_params_t region = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                   .address = remote,
                                   .length = sizeof remote};
    CHECK_EQUAL(ucp_mem_map(context, &region, &memory), UCS_OK);
    CHECK_EQUAL(ucp_rkey_pack(context, memory, &packed, &size), UCS_OK);
    CHECK_EQUAL(ucp_ep_rkey_unpack(ep, packed, &key), UCS_OK);
    if (second_ep)
        CHECK_EQUAL(ucp_ep_rkey_unpack(second_ep, packed, &second_key), UCS_OK);
    ucp_rkey_buffer_release(packed);
    there = (uintptr_t)remote;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    MPI_Init(&argc, &argv);
    connect_workers(argv[1]);
    share_memory();
    pthread_t server;
    CHECK_EQUAL(pthread_create(&server, NULL, serve, NULL), 0);
    CHECK_EQUAL(ucp_ep_flush(ep), UCS_OK);
    if (is(argv[1], "forms"))
        forms();
    else if (is(argv[1], "threads"))
        threads();
    else if (second_ep)
        streams(is(argv[1], "shared-streams"));
    else
        CHECK_EQUAL(ucp_get(ep, local, 8, there, key), UCS_OK);
    __atomic_store_n(&is_over, 1, __ATOMIC_RELEASE);
    pthread_join(server, NULL);
    if (is(argv[1], "failure"))
        failure();
    MPI_Finalize();
    return 0;
}
