#include "grid/decomposition.h"

#include "util/text.h"

#include <stdlib.h>

static bool check_grid(const Decomposition *split, const Config *config, Error *error) {
    for (int axis = 0; axis < AXES; axis++)
        if (split->grid[axis] > MAX_AXIS_CELLS)
            return config_refuse(config, config_grid_key(config), error,
                                 "the grid would have %s cells along %c, above the limit of %s; "
                                 "use a smaller one",
                                 text_count(split->grid[axis]).text, "xyz"[axis],
                                 text_count(MAX_AXIS_CELLS).text);
    return config_check_size(config, split->grid, error);
}

static bool check_messages(const Decomposition *split, const Config *config, Error *error) {
    const bool sends = decomposition_sends(split, config);
    if (config_emulates_link(config) && !sends)
        return config_refuse(config, config_link_key(config), error,
                             "one rank alone sends no message, so there is no link to emulate; "
                             "use more ranks, or loopback = on with a periodic axis");
    if (config->graph == CHOICE_ON && config->transport == TRANSPORT_AUTO && sends)
        return config_refuse(config, KEY_GRAPH, error,
                             "transport = auto takes mpi or staged, which need the host in every "
                             "step; use transport = ipc or nccl, or graph = auto");
    return true;
}

bool decomposition_create(Decomposition *split, Config *config, int ranks, const int *host_of_rank,
                          Error *error) {
    *split = (Decomposition){.ranks = ranks};
    int64_t parts[AXES];
    if (!decomposition_choices(config, ranks, &parts, 1, error))
        return false;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t per_rank = config->grid_per_rank[axis];
        split->process_grid[axis] = (int)parts[axis];
        split->grid[axis] = per_rank ? per_rank * parts[axis] : config->grid[axis];
        split->periodic[axis] = config->boundary[axis] == BOUNDARY_PERIODIC;
    }
    if (!check_grid(split, config, error) || !check_messages(split, config, error))
        return false;
    for (int axis = 0; axis < AXES; axis++) {
        config->grid[axis] = split->grid[axis];
        config->process_grid[axis] = parts[axis];
    }
    config->halo_depth = config_halo_depth(config);
    decomposition_place(split, config, host_of_rank);
    return true;
}

void decomposition_free(Decomposition *split) {
    free(split->rank_at);
    free(split->position_of);
    split->rank_at = split->position_of = NULL;
}

void decomposition_coordinates(const Decomposition *split, int rank, int coordinates[AXES]) {
    int position = split->position_of[rank];
    for (int axis = 0; axis < AXES; axis++) {
        coordinates[axis] = position % split->process_grid[axis];
        position /= split->process_grid[axis];
    }
}

Box decomposition_box(const Decomposition *split, int rank) {
    int at[AXES];
    decomposition_coordinates(split, rank, at);
    Box box;
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t least = split->grid[axis] / split->process_grid[axis];
        const int64_t larger_boxes = split->grid[axis] % split->process_grid[axis];
        box.low[axis] = at[axis] * least + smaller(at[axis], larger_boxes);
        box.high[axis] = box.low[axis] + least + (at[axis] < larger_boxes);
    }
    return box;
}

int decomposition_neighbour(const Decomposition *split, int rank, int direction) {
    int at[AXES], position = 0;
    decomposition_coordinates(split, rank, at);
    for (int axis = AXES - 1; axis >= 0; axis--) {
        const int parts = split->process_grid[axis];
        const int next = at[axis] + direction_step(direction, axis);
        if ((next < 0 || next >= parts) && !split->periodic[axis])
            return NO_RANK;
        position = position * parts + (next + parts) % parts;
    }
    return split->rank_at[position];
}

bool decomposition_sends_along(const Decomposition *split, const Config *config, int axis) {
    return split->process_grid[axis] > 1 || (split->periodic[axis] && config->loopback);
}

bool decomposition_sends(const Decomposition *split, const Config *config) {
    for (int axis = 0; axis < AXES; axis++)
        if (decomposition_sends_along(split, config, axis))
            return true;
    return false;
}
