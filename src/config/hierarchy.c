#include "config/hierarchy.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Halving ends at an odd axis, or once the longest has SHORT cells. The smoother alone solves that
// level, in sweeps that grow with its longest axis. A level of FEW cells is too small to split.
enum { SHORT = 4, LONGEST_COARSEST = 32, FEW = 16 * 16 * 16 };

// A cell that is gathered and solved on every rank costs about this many that a rank owns.
static const double GATHERED_COST = 4;

static double cells_on(const int64_t grid[AXES], int level) {
    return ldexp((double)grid[AXIS_X] * (double)grid[AXIS_Y] * (double)grid[AXIS_Z], -AXES * level);
}

static int halvings(const int64_t size[AXES]) {
    return __builtin_ctzll((uint64_t)(size[AXIS_X] | size[AXIS_Y] | size[AXIS_Z]));
}

int hierarchy_levels(const int64_t grid[AXES]) {
    int level = 0;
    while (level < halvings(grid) && longest_edge(grid) >> level > SHORT)
        level++;
    return level + 1;
}

bool hierarchy_halves_often_enough(const int64_t grid[AXES]) {
    const int last = hierarchy_levels(grid) - 1;
    return longest_edge(grid) >> last <= LONGEST_COARSEST && cells_on(grid, last) <= FEW;
}

void hierarchy_nearest(const Config *config, const int64_t size[AXES], int64_t nearest[AXES]) {
    const bool weak = config_grid_key(config) == KEY_GRID_PER_RANK;
    for (int64_t unit = 2, least = INT64_MAX; unit <= 2 * longest_edge(size); unit *= 2) {
        int64_t rounded[AXES], grid[AXES], distance = 0;
        for (int axis = 0; axis < AXES; axis++) {
            rounded[axis] = larger(unit, (size[axis] + unit / 2) / unit * unit);
            grid[axis] = rounded[axis] * (weak ? config->process_grid[axis] : 1);
            distance += llabs(rounded[axis] - size[axis]);
        }
        if (distance < least && hierarchy_halves_often_enough(grid)) {
            least = distance;
            memcpy(nearest, rounded, sizeof rounded);
        }
    }
}

bool hierarchy_check_grid(const Config *config, Error *error) {
    if (hierarchy_halves_often_enough(config->grid))
        return true;
    const Key key = config_grid_key(config);
    const int last = hierarchy_levels(config->grid) - 1;
    int64_t nearest[AXES] = {0}, coarsest[AXES];
    hierarchy_nearest(config, key == KEY_GRID_PER_RANK ? config->grid_per_rank : config->grid,
                      nearest);
    for (int axis = 0; axis < AXES; axis++)
        coarsest[axis] = config->grid[axis] >> last;
    return config_refuse(config, key, error,
                         "multigrid halves every axis until at most %d cells are left, and %d "
                         "along any axis, but %s stops at %s; %s",
                         FEW, LONGEST_COARSEST, text_triple(config->grid).text,
                         text_triple(coarsest).text,
                         *nearest ? text_format("the nearest that works is %s=%s",
                                                config_key_name(key), text_triple(nearest).text)
                                        .text
                                  : "use a process_grid with more factors of 2");
}

// The first level after the finest that is too small to split; 0 if there is only one.
static int first_small(const int64_t grid[AXES]) {
    int level = hierarchy_levels(grid) > 1;
    while (level + 1 < hierarchy_levels(grid) && cells_on(grid, level) > FEW)
        level++;
    return level;
}

static Domain domain_on(Domain domain, int level) {
    for (int axis = 0; axis < AXES; axis++)
        domain.grid[axis] >>= level;
    return domain;
}

// Cuts that lie on a coarser level let more levels be split, but make the boxes less equal.
static double cost_of_cuts_on(const Config *config, int level) {
    const int64_t *grid = config->grid, *parts = config->process_grid;
    double largest_box = 1;
    for (int axis = 0; axis < AXES; axis++) {
        if (grid[axis] >> level < parts[axis] ||
            (config->grid_per_rank[axis] && (grid[axis] >> level) % parts[axis]))
            return INFINITY;
        largest_box *= (double)(divide_up(grid[axis] >> level, parts[axis]) << level);
    }
    return largest_box + GATHERED_COST * cells_on(grid, level);
}

Layout hierarchy_share_layout(const Decomposition *shares, int rank, int value_bytes) {
    const Box box = decomposition_box(shares, rank);
    const int64_t size[] = {box_size(box, AXIS_X), box_size(box, AXIS_Y), box_size(box, AXIS_Z)};
    return layout_create(size, 0, 0, 1, value_bytes, ROWS_OF_LINES);
}

size_t hierarchy_gathered_bytes(const Decomposition *shares, int value_bytes) {
    size_t bytes = 0;
    for (int rank = 0; rank < shares->ranks; rank++) {
        const Layout layout = hierarchy_share_layout(shares, rank, value_bytes);
        bytes += layout_bytes(&layout);
    }
    return bytes;
}

// MPI counts a gather's bytes in an int.
static bool check_gathered(const Config *config, const Decomposition *split, Error *error) {
    const int level = hierarchy_split_levels(split);
    if (level == hierarchy_levels(split->domain.grid))
        return true;
    Decomposition shares = hierarchy_shares(split, level);
    const size_t bytes = hierarchy_gathered_bytes(&shares, (int)precision_bytes(config->precision));
    decomposition_free(&shares);
    return bytes <= INT_MAX ||
           config_refuse(config, config_grid_key(config), error,
                         "multigrid would gather a level of %s on every rank; use a grid and a "
                         "process_grid whose boxes can be halved more often",
                         text_bytes((double)bytes).text);
}

bool hierarchy_split(const Config *config, const Domain *domain, Decomposition *split,
                     Error *error) {
    int best = first_small(domain->grid) > 0;
    for (int level = 2; level <= first_small(domain->grid); level++)
        if (cost_of_cuts_on(config, level) < cost_of_cuts_on(config, best))
            best = level;
    if (isinf(cost_of_cuts_on(config, best)))
        return config_refuse(config, config_grid_key(config), error,
                             "multigrid needs an even number of cells along each axis of every "
                             "rank's box, which the split %s of %s cannot give; use %s",
                             text_triple(config->process_grid).text, text_triple(domain->grid).text,
                             config->grid_per_rank[AXIS_X]
                                 ? "even numbers"
                                 : "fewer ranks, another process_grid or a larger grid");
    const Domain coarse = domain_on(*domain, best);
    *split = decomposition_even(&coarse, config->process_grid);
    split->domain = *domain;
    for (int axis = 0; axis < AXES; axis++)
        for (int part = 0; part <= split->process_grid[axis]; part++)
            split->cuts[axis][part] <<= best;
    if (check_gathered(config, split, error))
        return true;
    decomposition_free(split);
    return false;
}

int hierarchy_split_levels(const Decomposition *finest) {
    int64_t levels = first_small(finest->domain.grid);
    if (finest->ranks == 1 || !levels)
        return hierarchy_levels(finest->domain.grid);
    for (int axis = 0; axis < AXES; axis++)
        for (int part = 1; part < finest->process_grid[axis]; part++)
            levels = smaller(levels, __builtin_ctzll((uint64_t)finest->cuts[axis][part]));
    return (int)levels;
}

Decomposition hierarchy_shares(const Decomposition *finest, int level) {
    const Domain domain = domain_on(finest->domain, level);
    const int *parts = finest->process_grid;
    Decomposition split =
        decomposition_even(&domain, (int64_t[]){parts[AXIS_X], parts[AXIS_Y], parts[AXIS_Z]});
    for (int axis = 0; axis < AXES; axis++)
        for (int part = 0; part <= parts[axis]; part++)
            split.cuts[axis][part] = finest->cuts[axis][part] >> level;
    memcpy(split.rank_at, finest->rank_at, (size_t)split.ranks * sizeof *split.rank_at);
    memcpy(split.position_of, finest->position_of, (size_t)split.ranks * sizeof *split.position_of);
    return split;
}

Decomposition hierarchy_whole(const Decomposition *finest, int level) {
    Domain domain = domain_on(finest->domain, level);
    domain.loopback = false;
    return decomposition_even(&domain, (int64_t[]){1, 1, 1});
}
