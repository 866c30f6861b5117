/* A 2-D stencil in OpenSHMEM. Each PE puts an edge to each neighbour, so corner, edge and inner PEs stand as 2:3:4. */
#include "common/job_shmem.h"
#include "common/options.h"
#include "common/tile.h"

#include <shmemx/collector.h>
#include <stdio.h>
#include <stdlib.h>

static void exchange_edges(struct tile *tile, double *outbox, double *inbox)
{
    size_t length = tile->width;
    for (int side = 0; side < SIDES; side++) {
        if (tile->neighbour[side] == NO_NEIGHBOUR)
            continue;
        tile_pack(tile, side, outbox + side * length);
        shmem_double_put_nbi(inbox + opposite(side) * length, outbox + side * length, length, tile->neighbour[side]);
    }
    shmem_barrier_all();
    for (int side = 0; side < SIDES; side++)
        if (tile->neighbour[side] != NO_NEIGHBOUR)
            tile_unpack(tile, side, inbox + side * length);
}

int main(int argc, char **argv)
{
    int size = 256, steps = 100, columns, rows;
    options_parse(
        argc, argv,
        (struct option_spec[]){{"--tile", &size, 1, 16384, NULL}, {"--steps", &steps, 1, 1 << 30, NULL}, {0}});
    job_start(false);

    struct tile tile;
    tile_grid(&columns, &rows);
    tile_open(&tile, columns * size, rows * size);
    size_t edges = (size_t)SIDES * size;
    double *outbox = job_allocate(edges, sizeof *outbox);
    /* Two inboxes take turns, because a neighbour can be one step ahead. */
    double *inboxes = job_symmetric(2 * edges, sizeof *inboxes);

    pcntr_phase_begin("steps");
    long long start = job_now_ns();
    while (tile.step < steps) {
        exchange_edges(&tile, outbox, inboxes + tile.step % 2 * edges);
        tile_relax(&tile);
    }
    long long step_ns = (job_now_ns() - start) / steps;
    pcntr_phase_end();

    shmem_free(inboxes);
    free(outbox);
    tile_close(&tile);
    if (job_pe() == 0)
        printf("stencil rows=%d columns=%d tile=%d steps=%d", rows, columns, size, steps);
    job_print_time("step", step_ns);
    return job_verdict(tile.errors);
}
