// Which rank gets which position in the process grid.
#include "grid/process_grid.h"

#include <math.h>
#include <stdlib.h>

// The ranks host by host. Returns the most that one host has.
static int order_by_host(int ranks, const int *host_of_rank, int *order) {
    int *next = allocate((size_t)ranks + 1, sizeof *next), most = 1;
    for (int rank = 0; rank < ranks; rank++)
        most = (int)larger(most, ++next[host_of_rank[rank] + 1]);
    for (int host = 0; host < ranks; host++)
        next[host + 1] += next[host];
    for (int rank = 0; rank < ranks; rank++)
        order[next[host_of_rank[rank]]++] = rank;
    free(next);
    return most;
}

// The cells on faces between tiles of this shape; infinite if such tiles do not fit.
static double cells_between_tiles(const Decomposition *split, const int64_t tile[AXES]) {
    double cells = 0;
    for (int axis = 0; axis < AXES; axis++) {
        if (split->process_grid[axis] % tile[axis])
            return INFINITY;
        const int64_t tiles = split->process_grid[axis] / tile[axis];
        const int64_t cuts =
            tiles - (tiles == 1 || split->domain.boundary[axis] != BOUNDARY_PERIODIC);
        cells += (double)cuts * (double)split->domain.grid[(axis + 1) % AXES] *
                 (double)split->domain.grid[(axis + 2) % AXES];
    }
    return cells;
}

// The block of positions for one host that sends the least over the network. If a host's rank count
// does not divide the job's, the block is the next smaller one that does.
static ProcessGrid best_tile(const Decomposition *split, int ranks_on_host) {
    while (ranks_on_host > 1 && split->ranks % ranks_on_host)
        ranks_on_host--;
    int count = 0;
    ProcessGrid *shapes = process_grids(ranks_on_host, &count);
    ProcessGrid best = {.parts = {1, 1, 1}, .cost = INFINITY};
    for (int i = 0; i < count; i++) {
        shapes[i].cost = cells_between_tiles(split, shapes[i].parts);
        if (shapes[i].cost < best.cost)
            best = shapes[i];
    }
    free(shapes);
    return best;
}

// The position that comes `index`-th when the process grid is walked tile by tile.
static int position_in_tiles(const Decomposition *split, const int64_t tile[AXES], int index) {
    const int64_t volume = tile[AXIS_X] * tile[AXIS_Y] * tile[AXIS_Z];
    int64_t which = index / volume, within = index % volume, position = 0, stride = 1;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t tiles = split->process_grid[axis] / tile[axis];
        position += stride * (which % tiles * tile[axis] + within % tile[axis]);
        stride *= split->process_grid[axis];
        which /= tiles;
        within /= tile[axis];
    }
    return (int)position;
}

static void place(Decomposition *split, int rank, int position) {
    split->rank_at[position] = rank;
    split->position_of[rank] = position;
}

void place_in_blocks(Decomposition *split, const int *host_of_rank) {
    int *order = allocate((size_t)split->ranks, sizeof *order);
    const ProcessGrid tile = best_tile(split, order_by_host(split->ranks, host_of_rank, order));
    for (int index = 0; index < split->ranks; index++)
        place(split, order[index], position_in_tiles(split, tile.parts, index));
    free(order);
}

// POSIX fixes erand48's sequence, so every rank on every system draws the same shuffle.
void place_at_random(Decomposition *split, int64_t seed) {
    const uint64_t spread = (uint64_t)seed * 0x9E3779B97F4A7C15U;
    unsigned short state[3] = {(unsigned short)(spread >> 16), (unsigned short)(spread >> 32),
                               (unsigned short)(spread >> 48)};
    for (int last = split->ranks - 1; last > 0; last--) {
        const int other = (int)(erand48(state) * (last + 1)), rank = split->rank_at[other];
        place(split, split->rank_at[last], other);
        place(split, rank, last);
    }
}
