/* fabric_habits PROVIDER STYLE ACTION: 5 writes and 3 fetching atomics of 8 bytes on fabric_standin.c, with ACTION
 * between the first write and the rest.
 *
 * STYLE is how completions are learnt: `contexts` or `flags`, a queue of such entries; `counters`, one for each
 * direction; `joint`, one for both; `selective`, a queue that gets only the entries that are asked for.
 *
 *   plain      nothing
 *   second     another endpoint, for messages alone, is enabled on the same queue, with a counter
 *   scalable   all goes through a scalable endpoint's context, which is closed and opened again
 *   connected  the endpoint is never enabled, as after fi_connect
 *   alias      the rest goes through an alias that asks for entries
 *   error      a write fails, and 50 ms later a wait must still end on it
 *   trigger    a write is queued as deferred work; with `tick`, only an addition to a counter is
 *   mapped     the counter's address is asked for
 *   unread     a counter is bound to remote writes, and never read
 *   gpu        the queues' addresses are asked for
 */
#include <mpi.h>
#include <rdma/fi_trigger.h>

#include "fabric_link.h"

static struct link l;
static struct fi_fabric_attr fabric_attributes;
static struct fi_domain_attr domain_attributes = {.threading = FI_THREAD_DOMAIN, .data_progress = FI_PROGRESS_AUTO};
static struct fi_info info = {
    .caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT, .domain_attr = &domain_attributes, .fabric_attr = &fabric_attributes};
static const long one = 1;

static void bind_sender(const char *action)
{
    if (l.named) {
        OK(fi_rx_context(l.named, 0, NULL, &l.receiver, NULL));
        OK(fi_tx_context(l.named, 0, NULL, &l.sender, NULL));
    }
    uint64_t selective = l.writes || is(l.style, "selective") ? FI_SELECTIVE_COMPLETION : 0;
    OK(fi_ep_bind(l.sender, &l.queue->fid, FI_TRANSMIT | FI_RECV | selective));
    if (l.writes)
        OK(fi_ep_bind(l.sender, &l.writes->fid, l.reads ? FI_WRITE : FI_WRITE | FI_READ));
    if (l.reads)
        OK(fi_ep_bind(l.sender, &l.reads->fid, FI_READ));
    if (!is(action, "connected"))
        OK(fi_enable(l.sender));
}

static void open_all(const char *action)
{
    OK(fi_fabric(&fabric_attributes, &l.fabric, NULL));
    OK(fi_domain(l.fabric, &info, &l.domain, NULL));
    enum fi_cq_format format = is(l.style, "contexts") ? FI_CQ_FORMAT_CONTEXT : FI_CQ_FORMAT_MSG;
    OK(fi_cq_open(l.domain, &(struct fi_cq_attr){.format = format}, &l.queue, NULL));
    l.writes = is(l.style, "counters") || is(l.style, "joint") ? open_counter(&l) : NULL;
    l.reads = is(l.style, "counters") ? open_counter(&l) : NULL;
    if (is(action, "scalable"))
        OK(fi_scalable_ep(l.domain, &info, &l.named, NULL));
    else
        OK(fi_endpoint(l.domain, &info, &l.sender, NULL));
    bind_sender(action);
}

static void write_one(struct fid_ep *sender, uint64_t key)
{
    OK(fi_write(sender, &one, sizeof one, NULL, 0, (uintptr_t)l.memory, key, NULL));
}

/* One entry at a time, so that one written too wide would spoil the guard. */
static long drain(void)
{
    long count = 0;
    struct fi_cq_msg_entry entry = {.len = 7};
    for (; fi_cq_read(l.queue, &entry, 1) == 1; count++)
        CHECK_EQUAL(entry.len, is(l.style, "contexts") ? 7 : 0);
    return count + (long)(l.writes ? fi_cntr_read(l.writes) : 0) + (long)(l.reads ? fi_cntr_read(l.reads) : 0);
}

static void enable_second(void)
{
    struct fi_info messages = info;
    messages.caps = FI_MSG;
    struct fid_ep *second;
    OK(fi_endpoint(l.domain, &messages, &second, NULL));
    OK(fi_ep_bind(second, &l.queue->fid, FI_TRANSMIT));
    OK(fi_ep_bind(second, &open_counter(&l)->fid, FI_SEND | FI_WRITE));
    OK(fi_enable(second));
    OK(fi_close(&second->fid));
}

/* Returns the endpoint to go on with. */
static struct fid_ep *act(const char *action)
{
    struct fid_ep *sender = l.sender;
    void *extension;
    if (is(action, "second")) {
        enable_second();
    } else if (is(action, "scalable")) {
        OK(fi_close(&l.receiver->fid));
        OK(fi_close(&l.sender->fid));
        bind_sender(action);
    } else if (is(action, "alias")) {
        OK(fi_ep_alias(l.sender, &sender, FI_TRANSMIT | FI_COMPLETION));
    } else if (is(action, "error")) {
        write_one(l.sender, 99);
        sleep_ms(50);
        CHECK_EQUAL(fi_cntr_wait(l.writes, 2, -1), -FI_EAVAIL);
        CHECK_EQUAL(fi_cntr_readerr(l.writes), 1);
    } else if (is(action, "trigger") || is(action, "tick")) {
        struct fi_deferred_work work = {.op_type = is(action, "tick") ? FI_OP_CNTR_ADD : FI_OP_WRITE,
                                        .op.rma = &(struct fi_op_rma){.ep = l.sender}};
        OK(fi_control(&l.domain->fid, FI_QUEUE_WORK, &work));
    } else if (is(action, "mapped")) {
        OK(fi_open_ops(&l.writes->fid, "cxi_counter_ops", 0, &extension, NULL));
    } else if (is(action, "unread")) {
        OK(fi_ep_bind(l.sender, &open_counter(&l)->fid, FI_REMOTE_WRITE));
    } else if (is(action, "gpu")) {
        OK(fi_open_ops(&l.domain->fid, "efa gda ops", 0, &extension, NULL));
    }
    return sender;
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    MPI_Init(&argc, &argv);
    fabric_attributes.prov_name = argv[1];
    l.style = argv[2];
    open_all(argv[3]);
    write_one(l.sender, 0);
    struct fid_ep *sender = act(argv[3]);
    for (int index = 0; index < 4; index++)
        write_one(sender, 0);
    long fetched = 0;
    for (int index = 0; index < 3; index++)
        OK(fi_fetch_atomic(sender, &one, 1, NULL, &fetched, NULL, 0, (uintptr_t)l.memory, 0, FI_INT64, FI_SUM, NULL));
    sleep_ms(20);
    printf("fetched %ld, completed %ld\n", fetched, drain());

    if (sender != l.sender)
        OK(fi_close(&sender->fid));
    struct fid *all[] = {(struct fid *)l.receiver, &l.sender->fid, (struct fid *)l.named, (struct fid *)l.writes,
                         (struct fid *)l.reads,    &l.queue->fid,  &l.domain->fid,        &l.fabric->fid};
    for (size_t index = 0; index < sizeof all / sizeof(void *); index++)
        if (all[index])
            OK(fi_close(all[index]));
    return MPI_Finalize();
}
