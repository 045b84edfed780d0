// Splits the grid over the ranks, or explains why it cannot be split.
#include "config/hierarchy.h"
#include "config/options.h"
#include "grid/process_grid.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool weak_scaling(const Config *config) {
    return config->grid_per_rank[AXIS_X] > 0;
}

static void refuse_rank_count(const Config *config, int ranks, const int64_t *workable,
                              Error *error) {
    double product = 1;
    bool complete = true;
    for (int axis = 0; axis < AXES; axis++) {
        product *= (double)larger(config->process_grid[axis], 1);
        complete = complete && config->process_grid[axis];
    }
    // Here the dataset's shape has set the process grid, and no other one would do.
    if (weak_scaling(config) && (config->initial == INITIAL_FILE || config->speed == SPEED_FILE)) {
        config_refuse(config, KEY_GRID_PER_RANK, error,
                      "the %s dataset makes %.0f of these boxes, but the job has %d rank%s; "
                      "start one for each, or leave grid_per_rank unset",
                      config->initial == INITIAL_FILE ? "initial" : "speed", product, ranks,
                      ranks == 1 ? "" : "s");
        return;
    }
    config_refuse(config, KEY_PROCESS_GRID, error,
                  "%s needs %s%.0f rank%s, but the job has %d; start that many, or use "
                  "process_grid = %s",
                  text_triple(config->process_grid).text, complete ? "" : "a multiple of ", product,
                  product == 1 ? "" : "s", ranks, workable ? text_triple(workable).text : "auto");
}

static void refuse_thin_box(const Config *config, const ProcessGrid *grid, const int64_t *workable,
                            Error *error) {
    const int axis = grid->thinnest_axis, depth = config_halo_depth(config);
    const int radius = stencil_radius(config->stencil);
    const bool cut = !weak_scaling(config) && config->grid[axis] >= depth;
    const int64_t enough = weak_scaling(config) ? depth : depth * grid->parts[axis];
    Phrase other = {""};
    if (workable)
        other = text_format("process_grid = %s, ", text_triple(workable).text);
    else if (cut)
        other = (Phrase){"fewer ranks, "};
    config_refuse(
        config, cut && config->process_grid[axis] ? KEY_PROCESS_GRID : config_grid_key(config),
        error,
        "the halo is deeper than a rank's box: depth %d, but split %s leaves a box %" PRId64
        " thick along %c; use %s%s%s%s of at least %" PRId64 " along %c",
        depth, text_triple(grid->parts).text, grid->thinnest, "xyz"[axis], other.text,
        depth > config->fuse * radius ? "a smaller halo_depth, "
        : config->fuse > 1            ? "a smaller fuse, "
                                      : "",
        other.text[0] || depth > radius ? "or a " : "a ", config_key_name(config_grid_key(config)),
        enough, "xyz"[axis]);
}

// Multigrid halves every box, and the whole grid, whose shape a weak study takes from the split.
static bool can_be_halved(const Config *config, const ProcessGrid *grid) {
    if (!config_has_multigrid(config))
        return true;
    if (grid->thinnest < 2)
        return false;
    if (!weak_scaling(config))
        return true;
    int64_t whole[AXES];
    for (int axis = 0; axis < AXES; axis++)
        whole[axis] = config->grid_per_rank[axis] * grid->parts[axis];
    return hierarchy_halves_often_enough(whole);
}

int config_process_grids(const Config *config, int ranks, int64_t (*found)[AXES], int most,
                         Error *error) {
    Domain domain = config_domain(config);
    if (weak_scaling(config))
        memcpy(domain.grid, config->grid_per_rank, sizeof domain.grid);
    int count = 0, chosen = 0;
    ProcessGrid *list =
        process_grids_rated(&domain, weak_scaling(config), config->process_grid, ranks, &count);

    const int64_t *workable = NULL; // the best that fits, even if another was asked for
    for (const ProcessGrid *grid = list; grid < list + count && chosen < most; grid++) {
        if (grid->fits && !workable)
            workable = grid->parts;
        if (grid->asked && grid->fits && can_be_halved(config, grid))
            memcpy(found[chosen++], grid->parts, sizeof *found);
    }
    if (!chosen && list->asked && list->fits) // multigrid will say what is wrong with it
        memcpy(found[chosen++], list->parts, sizeof *found);
    if (!list->asked)
        refuse_rank_count(config, ranks, workable, error);
    else if (!list->fits)
        refuse_thin_box(config, list, workable, error);
    free(list);
    return chosen;
}

static bool check_grid(const Config *config, const int64_t grid[AXES], Error *error) {
    for (int axis = 0; axis < AXES; axis++)
        if (grid[axis] > MAX_AXIS_CELLS)
            return config_refuse(config, config_grid_key(config), error,
                                 "the grid would have %s cells along %c, above the limit of %s; "
                                 "use a smaller one",
                                 text_count(grid[axis]).text, "xyz"[axis],
                                 text_count(MAX_AXIS_CELLS).text);
    return config_check_size(config, grid, error);
}

static bool check_messages(const Decomposition *split, const Config *config, Error *error) {
    const bool sends = decomposition_sends(split);
    if (config_emulates_link(config) && !sends)
        return config_refuse(config, config_link_key(config), error,
                             "one rank alone sends no message, so there is no link to emulate; "
                             "use more ranks, or loopback = on with a periodic axis");
    if (config->graph == CHOICE_ON && config->transport == TRANSPORT_AUTO && sends)
        return config_refuse(config, KEY_GRAPH, error,
                             "transport = auto takes mpi or staged, which need the host in every "
                             "step; use transport = ipc, nccl or nvshmem, or graph = auto");
    return true;
}

bool config_split(Config *config, int ranks, const int *host_of_rank, Decomposition *split,
                  Error *error) {
    Domain domain = config_domain(config);
    *split = (Decomposition){0};
    config->halo_depth = config_halo_depth(config);
    if (!config_process_grids(config, ranks, &config->process_grid, 1, error))
        return false;
    for (int axis = 0; weak_scaling(config) && axis < AXES; axis++)
        domain.grid[axis] = config->grid[axis] =
            config->grid_per_rank[axis] * config->process_grid[axis];
    if (!check_grid(config, domain.grid, error))
        return false;
    if (!config_has_multigrid(config))
        *split = decomposition_even(&domain, config->process_grid);
    else if (!hierarchy_check_grid(config, error) ||
             !hierarchy_split(config, &domain, split, error))
        return false;
    if (config->placement == PLACEMENT_SHUFFLE)
        place_at_random(split, config->seed);
    else if (host_of_rank)
        place_in_blocks(split, host_of_rank);
    if (check_messages(split, config, error))
        return true;
    decomposition_free(split);
    return false;
}
