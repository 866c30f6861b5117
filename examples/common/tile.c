#include "tile.h"

#include "job.h"

#include <stdlib.h>

/* x * y is the mean of its four neighbours, so each step adds just the source term, 1, with no rounding. */
static double exact(const struct tile *tile, int x, int y)
{
    return (double)(tile->x + x) * (tile->y + y) + tile->step;
}

static long at(const struct tile *tile, int x, int y)
{
    return (y + 1L) * (tile->width + 2) + x + 1;
}

struct point {
    int x, y;
};

/* Cell `i` along a side: the tile's own at depth 0, the ghost at depth -1. */
static struct point along(const struct tile *tile, int side, int i, int depth)
{
    if (side == WEST || side == EAST)
        return (struct point){side == WEST ? depth : tile->width - 1 - depth, i};
    return (struct point){i, side == NORTH ? depth : tile->height - 1 - depth};
}

void tile_grid(int *columns, int *rows)
{
    int pes = job_pes();
    *rows = 1;
    for (int n = 2; n * n <= pes; n++)
        if (pes % n == 0)
            *rows = n;
    *columns = pes / *rows;
}

void tile_open(struct tile *tile, int field_width, int field_height)
{
    int pe = job_pe(), columns, rows;
    tile_grid(&columns, &rows);
    if (field_width < columns || field_height < rows)
        job_refuse("a field of %d by %d cells is too small for %d by %d PEs", field_width, field_height, columns, rows);
    long column = pe % columns, row = pe / columns;
    *tile = (struct tile){.x = (int)(column * field_width / columns), .y = (int)(row * field_height / rows)};
    tile->width = (int)((column + 1) * field_width / columns) - tile->x;
    tile->height = (int)((row + 1) * field_height / rows) - tile->y;
    tile->neighbour[WEST] = column > 0 ? pe - 1 : NO_NEIGHBOUR;
    tile->neighbour[EAST] = column < columns - 1 ? pe + 1 : NO_NEIGHBOUR;
    tile->neighbour[NORTH] = row > 0 ? pe - columns : NO_NEIGHBOUR;
    tile->neighbour[SOUTH] = row < rows - 1 ? pe + columns : NO_NEIGHBOUR;
    tile->cells = job_allocate(at(tile, tile->width, tile->height) + 1, sizeof *tile->cells);
    tile->next = job_allocate(at(tile, tile->width, tile->height) + 1, sizeof *tile->next);
    for (int y = 0; y < tile->height; y++)
        for (int x = 0; x < tile->width; x++)
            tile->cells[at(tile, x, y)] = exact(tile, x, y);
}

void tile_close(struct tile *tile)
{
    free(tile->cells);
    free(tile->next);
}

int tile_edge_length(const struct tile *tile, int side)
{
    return side == WEST || side == EAST ? tile->height : tile->width;
}

void tile_pack(const struct tile *tile, int side, double *edge)
{
    for (int i = 0; i < tile_edge_length(tile, side); i++) {
        struct point own = along(tile, side, i, 0);
        edge[i] = tile->cells[at(tile, own.x, own.y)];
    }
}

void tile_unpack(struct tile *tile, int side, const double *edge)
{
    for (int i = 0; i < tile_edge_length(tile, side); i++) {
        struct point ghost = along(tile, side, i, -1);
        tile->cells[at(tile, ghost.x, ghost.y)] = edge[i];
    }
}

static void set_outer_boundary(struct tile *tile)
{
    for (int side = 0; side < SIDES; side++) {
        for (int i = 0; tile->neighbour[side] == NO_NEIGHBOUR && i < tile_edge_length(tile, side); i++) {
            struct point ghost = along(tile, side, i, -1);
            tile->cells[at(tile, ghost.x, ghost.y)] = exact(tile, ghost.x, ghost.y);
        }
    }
}

void tile_relax(struct tile *tile)
{
    double *old = tile->cells;
    long row = tile->width + 2;
    set_outer_boundary(tile);
    tile->step++;
    for (int y = 0; y < tile->height; y++) {
        for (int x = 0; x < tile->width; x++) {
            long i = at(tile, x, y);
            tile->next[i] = (old[i - 1] + old[i + 1] + old[i - row] + old[i + row]) / 4 + 1;
            tile->errors += tile->next[i] != exact(tile, x, y);
        }
    }
    tile->cells = tile->next;
    tile->next = old;
}
