/* One 2-D halo exchange in several forms, timed along each axis. docs/reference/study.md compares them. */
#include "../common/job.h"
#include "../common/options.h"
#include "../common/tile.h"
#include "form.h"

#include <shmemx/pcntr_collect.h>
#include <stdio.h>
#include <stdlib.h>

struct halo {
    const struct form *form;
    struct tile tile;
    size_t longest_edge;
    double *inbox, *outbox;
    long long axis_ns[2];
};

/* Even and odd steps have slots of their own, because a neighbour can be one step ahead. */
static size_t slot(const struct halo *halo, int side)
{
    return (halo->tile.step % 2 * SIDES + side) * halo->longest_edge;
}

static void exchange_along(struct halo *halo, int axis)
{
    struct tile *tile = &halo->tile;
    struct exchange exchange = {.axis = axis, .step = tile->step};
    for (int side = 2 * axis; side < 2 * axis + 2; side++) {
        if (tile->neighbour[side] == NO_NEIGHBOUR)
            continue;
        double *edge = halo->outbox + side * halo->longest_edge;
        tile_pack(tile, side, edge);
        exchange.link[exchange.links++] = (struct link){.side = side,
                                                        .peer = tile->neighbour[side],
                                                        .length = tile_edge_length(tile, side),
                                                        .edge = edge,
                                                        .own_slot = slot(halo, side),
                                                        .peer_slot = slot(halo, opposite(side))};
    }
    long long start = job_now_ns();
    halo->form->exchange(&exchange);
    halo->axis_ns[axis] += job_now_ns() - start;
    for (int i = 0; i < exchange.links; i++)
        tile_unpack(tile, exchange.link[i].side, halo->inbox + exchange.link[i].own_slot);
}

static void run_phase(struct halo *halo, const char *name, int steps)
{
    halo->axis_ns[0] = halo->axis_ns[1] = 0;
    job_barrier();
    pcntr_phase_begin(name);
    for (int i = 0; i < steps; i++) {
        exchange_along(halo, 0);
        exchange_along(halo, 1);
        tile_relax(&halo->tile);
    }
    pcntr_phase_end();
}

int main(int argc, char **argv)
{
    int form = 0, size = 512, warmup = 2, steps = 100, columns, rows;
    options_parse(argc, argv,
                  (struct option_spec[]){{"--form", &form, .choices = form_names},
                                         {"--size", &size, 1, 1 << 20, NULL},
                                         {"--warmup", &warmup, 0, 1000000, NULL},
                                         {"--steps", &steps, 1, 1 << 30, NULL},
                                         {0}});
    job_start(false);

    tile_grid(&columns, &rows);
    struct halo halo = {.form = &forms[form], .longest_edge = (size + rows - 1) / rows};
    tile_open(&halo.tile, size, size);
    halo.outbox = job_allocate(SIDES * halo.longest_edge, sizeof *halo.outbox);
    halo.inbox = halo.form->open(halo.longest_edge * SIDES * 2, halo.tile.neighbour);

    run_phase(&halo, "warm-up", warmup);
    run_phase(&halo, "trial", steps);

    halo.form->close();
    free(halo.outbox);
    tile_close(&halo.tile);
    if (job_pe() == 0)
        printf("halo form=%s rows=%d columns=%d size=%d steps=%d", form_names[form], rows, columns, size, steps);
    job_print_time("x", halo.axis_ns[0] / steps);
    job_print_time("y", halo.axis_ns[1] / steps);
    job_print_time("both", (halo.axis_ns[0] + halo.axis_ns[1]) / steps);
    return job_verdict(halo.tile.errors);
}
