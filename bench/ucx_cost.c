/* ucx_cost time|count: 8-byte puts over UCX's shared memory, through the tap and straight to UCX in turn, in one
 * process. `time` prints the least time of many rounds. `count` calls counted_puts eight times, for callgrind: bare and
 * tapped ucp_put_nbx, then bare and tapped ucp_put_nbi, on one endpoint and then on two in turn. */
#include <dlfcn.h>
#include <mpi.h>
#include <ucp/api/ucp.h>

#include "check.h"

enum { PUTS = 4096, ROUNDS = 2000 };

struct form {
    __typeof__(&ucp_put_nbx) nbx;
    __typeof__(&ucp_put_nbi) nbi;
    int alternates;
};

static ucp_ep_h eps[2];
static ucp_rkey_h keys[2];
static uint64_t there;

static void put_often(const struct form *form)
{
    static const ucp_request_param_t none;
    uint64_t word = 0;
    for (int done = 0; form->nbx && done < PUTS; done++)
        CHECK(
            !form->nbx(eps[done & form->alternates], &word, sizeof word, there, keys[done & form->alternates], &none));
    for (int done = 0; form->nbi && done < PUTS; done++)
        CHECK(!form->nbi(eps[done & form->alternates], &word, sizeof word, there, keys[done & form->alternates]));
}

void counted_puts(const struct form *form);
__attribute__((noinline)) void counted_puts(const struct form *form)
{
    put_often(form);
    __asm__ volatile("");
}

static void connect_to_own_memory(void)
{
    ucp_context_h context;
    ucp_worker_h origin, target;
    ucp_address_t *address;
    ucp_mem_h memory;
    void *packed;
    size_t size;
    CHECK(!ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_RMA}, NULL,
                    &context));
    CHECK(!ucp_worker_create(context, &(ucp_worker_params_t){0}, &origin));
    CHECK(!ucp_worker_create(context, &(ucp_worker_params_t){0}, &target));
    CHECK(!ucp_worker_get_address(target, &address, &size));
    ucp_mem_map_params_t region = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .length = 4096,
                                   .flags = UCP_MEM_MAP_ALLOCATE};
    ucp_mem_attr_t allocated = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    CHECK(!ucp_mem_map(context, &region, &memory) && !ucp_mem_query(memory, &allocated));
    CHECK(!ucp_rkey_pack(context, memory, &packed, &size));
    ucp_ep_params_t peer = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    for (int at = 0; at < 2; at++)
        CHECK(!ucp_ep_create(origin, &peer, &eps[at]) && !ucp_ep_rkey_unpack(eps[at], packed, &keys[at]));
    there = (uintptr_t)allocated.address;
}

static void print_times(const char *name, const struct form pair[2])
{
    double least[2] = {1, 1};
    for (int round = 0; round < 2 * ROUNDS; round++) {
        double start = seconds_now();
        put_often(&pair[round % 2]);
        double each = (seconds_now() - start) / PUTS;
        least[round % 2] = each < least[round % 2] ? each : least[round % 2];
    }
    printf("%s  endpoints %d  bare %5.1f ns  added %5.1f\n", name, 1 + pair->alternates, 1e9 * least[0],
           1e9 * (least[1] - least[0]));
}

/* UCX's ucp_put_nbi calls ucp_put_nbx through the tap, so the bare one is written out as UCX has it. */
static __typeof__(&ucp_put_nbx) real_put;

static __attribute__((noinline)) ucs_status_t bare_put_nbi(ucp_ep_h to, const void *buffer, size_t count,
                                                           uint64_t address, ucp_rkey_h remote_key)
{
    static const ucp_request_param_t none;
    ucs_status_ptr_t result = real_put(to, buffer, count, address, remote_key, &none);
    return UCS_PTR_IS_PTR(result) ? UCS_INPROGRESS : UCS_PTR_STATUS(result);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    MPI_Init(&argc, &argv);
    connect_to_own_memory();
    real_put = (__typeof__(real_put))dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_put_nbx");
    CHECK(real_put && real_put != ucp_put_nbx);
    for (int alternates = 0; alternates < 2; alternates++) {
        const struct form forms[] = {{real_put, NULL, alternates},
                                     {ucp_put_nbx, NULL, alternates},
                                     {NULL, bare_put_nbi, alternates},
                                     {NULL, ucp_put_nbi, alternates}};
        for (int index = 0; index < 4; index++) {
            put_often(&forms[index]);
            counted_puts(&forms[index]);
        }
        if (is(argv[1], "time")) {
            print_times("ucp_put_nbx", &forms[0]);
            print_times("ucp_put_nbi", &forms[2]);
        }
    }
    MPI_Finalize();
    return 0;
}
