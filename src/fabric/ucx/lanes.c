#include "fabric/ucx/lanes.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/map.h"

enum { MOST_SETS = 32, MOST_LANES = 16, MOST_PEERS = 4096, MOST_WORKERS = 256, NAME_SIZE = 32 };

struct lanes {
    int count;
    struct lane {
        char transport[NAME_SIZE];
        char device[NAME_SIZE];
    } each[MOST_LANES];
};

/* Each different set of lanes, with the ids of the workers that it has carried traffic to. */
static struct set {
    struct lanes lanes;
    struct pcntr_map peers;
} sets[MOST_SETS];
static int set_count, peer_count, worker_count;
static uint64_t workers[MOST_WORKERS];
static bool is_cut;

static void add_lane(struct lanes *lanes, const char *transport, const char *device)
{
    struct lane lane = {0};
    snprintf(lane.transport, sizeof lane.transport, "%s", transport);
    snprintf(lane.device, sizeof lane.device, "%s", device);
    for (int at = 0; at < lanes->count; at++)
        if (memcmp(&lanes->each[at], &lane, sizeof lane) == 0)
            return;
    if (lanes->count < MOST_LANES)
        lanes->each[lanes->count++] = lane;
}

/* From UCX 1.14. The struct is spelled out, since the headers of 1.13 end it early. */
static void query_lanes(ucp_ep_h ep, struct lanes *lanes)
{
    struct entry {
        const char *transport;
        const char *device;
    } entries[MOST_LANES];
    struct {
        uint64_t field_mask;
        char name[UCP_ENTITY_NAME_MAX];
        struct sockaddr_storage addresses[2];
        struct entry *entries;
        unsigned count;
        size_t entry_size;
    } query = {.field_mask = UCS_BIT(3), .entries = entries, .count = MOST_LANES, .entry_size = sizeof *entries};
    if (REAL(ucp_ep_query)(ep, (void *)&query) == UCS_OK)
        for (unsigned at = 0; at < query.count; at++)
            add_lane(lanes, entries[at].transport, entries[at].device);
}

/* UCX 1.13 only prints them, as in "lane[0]:  2:tcp/lo.0 md[1] ...", where the .0 numbers the path. */
static void read_lanes(ucp_ep_h ep, struct lanes *lanes)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return;
    REAL(ucp_ep_print_info)(ep, stream);
    fclose(stream);
    for (const char *line = text; line && (line = strstr(line, "lane[")); line++) {
        struct lane lane;
        char *path;
        if (sscanf(line, "lane[%*[0-9]]: %*[0-9]:%31[^/]/%31s", lane.transport, lane.device) == 2 &&
            (path = strrchr(lane.device, '.'))) {
            *path = '\0';
            add_lane(lanes, lane.transport, lane.device);
        }
    }
    free(text);
}

static uint64_t worker_id(const ucp_address_t *address)
{
    ucp_worker_address_attr_t attributes = {.field_mask = UCP_WORKER_ADDRESS_ATTR_FIELD_UID};
    return REAL(ucp_worker_address_query)((ucp_address_t *)address, &attributes) == UCS_OK ? attributes.worker_uid : 0;
}

void pcntr_ucx_lanes_note_worker(ucp_worker_h worker)
{
    ucp_address_t *address;
    size_t size;
    if (!pcntr_ucx_may(PCNTR_SAFE_QUERY_LANES) || REAL(ucp_worker_get_address)(worker, &address, &size) != UCS_OK)
        return;
    uint64_t id = worker_id(address);
    REAL(ucp_worker_release_address)(worker, address);
    pcntr_lock();
    if (worker_count < MOST_WORKERS) {
        workers[worker_count++] = id;
        pcntr_metadata_changed();
    }
    pcntr_unlock();
}

void pcntr_ucx_lanes_describe(struct pcntr_ucx_handle *record, ucp_ep_h ep, const ucp_address_t *peer)
{
    struct pcntr_subject ucx = pcntr_ucx_version();
    if (!pcntr_is_safe(PCNTR_SAFE_QUERY_LANES, ucx))
        return;
    struct lanes lanes = {0};
    (ucx.minor >= 14 ? query_lanes : read_lanes)(ep, &lanes);
    record->peer = worker_id(peer);
    pcntr_lock();
    int at = 0;
    while (at < set_count && memcmp(&sets[at].lanes, &lanes, sizeof lanes) != 0)
        at++;
    if (at == set_count && at < MOST_SETS)
        sets[set_count++].lanes = lanes;
    record->lanes = at < set_count ? at + 1 : 0;
    is_cut = is_cut || !record->lanes;
    pcntr_unlock();
}

void pcntr_ucx_lanes_used(struct pcntr_ucx_handle *endpoint)
{
    pcntr_lock();
    struct set *set = endpoint->lanes ? &sets[endpoint->lanes - 1] : NULL;
    if (set && !pcntr_map_get(&set->peers, endpoint->peer)) {
        bool is_kept = peer_count < MOST_PEERS && pcntr_map_put(&set->peers, endpoint->peer, set);
        if (is_kept || !is_cut)
            pcntr_metadata_changed();
        peer_count += is_kept;
        is_cut = is_cut || !is_kept;
    }
    PCNTR_STORE(endpoint->lanes, 0);
    pcntr_unlock();
}

static void add_set(struct pcntr_document *ucx, const struct set *set)
{
    pcntr_doc_break(ucx);
    pcntr_doc_object(ucx, NULL);
    pcntr_doc_list(ucx, "lanes");
    for (const struct lane *lane = set->lanes.each; lane < set->lanes.each + set->lanes.count; lane++) {
        pcntr_doc_object(ucx, NULL);
        pcntr_doc_text(ucx, "transport", lane->transport);
        pcntr_doc_text(ucx, "device", lane->device);
        pcntr_doc_end(ucx);
    }
    pcntr_doc_end(ucx);
    pcntr_doc_list(ucx, "peers");
    for (size_t at = 0; at <= set->peers.mask; at++)
        if (set->peers.cells[at].value)
            pcntr_doc_hash(ucx, NULL, set->peers.cells[at].key);
    pcntr_doc_end(ucx);
    pcntr_doc_end(ucx);
}

void pcntr_ucx_lanes_add_metadata(struct pcntr_document *ucx)
{
    pcntr_doc_list(ucx, "workers");
    for (int at = 0; at < worker_count; at++)
        pcntr_doc_hash(ucx, NULL, workers[at]);
    pcntr_doc_end(ucx);
    pcntr_doc_list(ucx, "links");
    for (const struct set *set = sets; set < sets + set_count; set++)
        if (set->peers.size)
            add_set(ucx, set);
    pcntr_doc_end(ucx);
    pcntr_doc_flag(ucx, "links_cut", is_cut);
}
