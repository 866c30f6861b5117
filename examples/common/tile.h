/* One PE's part of a 2-D Jacobi iteration whose exact result is known at every step. */
#ifndef TILE_H
#define TILE_H

enum side { WEST, EAST, NORTH, SOUTH, SIDES };
enum { NO_NEIGHBOUR = -1 };

struct tile {
    int x, y, width, height; /* its place in the whole field */
    int neighbour[SIDES];
    int step;
    long long errors;
    double *cells, *next; /* with a rim of ghost cells */
};

static inline int opposite(int side)
{
    return side ^ 1;
}

/* The squarest process grid with no more rows than columns. PEs are numbered along the rows. */
void tile_grid(int *columns, int *rows);

/* This PE's share of a field of the given size. */
void tile_open(struct tile *tile, int field_width, int field_height);
void tile_close(struct tile *tile);

int tile_edge_length(const struct tile *tile, int side);
void tile_pack(const struct tile *tile, int side, double *edge);
void tile_unpack(struct tile *tile, int side, const double *edge);

/* One step, once the neighbours' edges are unpacked. Cells that differ from the exact result add to `errors`. */
void tile_relax(struct tile *tile);

#endif
