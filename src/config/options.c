#include "config/options.h"

#include <string.h>

Domain config_domain(const Config *config) {
    const int64_t depth = config_halo_depth(config);
    // A star reaches edge and corner ghosts only from its second fused step on.
    Domain domain = {.depth = {depth, depth, depth},
                     .corners =
                         stencil_spec(config->stencil).shape == SHAPE_BOX || config->fuse > 1,
                     .loopback = config->loopback,
                     .routing = config->exchange};
    memcpy(domain.grid, config->grid, sizeof domain.grid);
    memcpy(domain.boundary, config->boundary, sizeof domain.boundary);
    return domain;
}

Problem config_problem(const Config *config) {
    return (Problem){{config->equation, config->stencil},
                     config->precision,
                     config_value(config, config_parameter_key(config)).real,
                     config_domain(config),
                     config->seed};
}

EngineSettings config_engine_settings(const Config *config) {
    return (EngineSettings){.schedule = config->schedule,
                            .launch_first = config->launch_first,
                            .fuse = config->fuse,
                            .most_fuse = config_most_fuse(config),
                            .radius = stencil_radius(config->stencil),
                            .work = config->work,
                            .mpi_reads_device = mpi_reads_device(config_needs(config)),
                            .link_latency_us = config->link_latency_us,
                            .link_bandwidth_gbs = config->link_bandwidth_gbs,
                            .ipc_ranks = config->ipc_ranks,
                            .grace_seconds = 3};
}

// A speed that varies is one more value to read.
int config_bytes_per_cell(const Config *config) {
    const int values = config_traits(config)->values_moved + (config->speed != SPEED_UNIFORM);
    return values * (int)precision_bytes(config->precision);
}

// Fused steps read the ghosts of every time level.
static int exchanged_arrays(const Config *config) {
    return config->fuse > 1 ? config_traits(config)->levels : 1;
}

void config_record_pattern(const Config *config, Summary *summary) {
    summary->stencil_radius = stencil_radius(config->stencil);
    summary->corners = config_domain(config).corners;
    summary->exchanged_arrays = exchanged_arrays(config);
    summary->reductions_overlap = config_traits(config)->pipelined;
    summary->reductions_per_step = config->reduce_every ? 1.0 / (double)config->reduce_every
                                                        : config_traits(config)->reductions;
}

// Fused halos are deep enough to fill a memory transaction, and resident ones stay on the chip, so
// they need no edge stores. To compute its outermost `depth` columns, the boundary kernel reads one
// radius further in.
HaloPlan *config_plan(const Config *config, const Decomposition *split, int rank) {
    const Box box = decomposition_box(split, rank);
    const int64_t size[AXES] = {box_size(box, AXIS_X), box_size(box, AXIS_Y),
                                box_size(box, AXIS_Z)};
    const int depth = config_halo_depth(config), radius = stencil_radius(config->stencil);
    const bool on_gpu = config->backend == BACKEND_CUDA;
    const bool single_steps = config->fuse == 1 && config->schedule != SCHEDULE_RESIDENT;
    const bool edge_stores =
        single_steps && (on_gpu ? gpu_has_edge_stores(config->equation, config->stencil)
                                : equation_has_edge_stores(config->equation));
    const int copies = edge_stores ? depth + (decomposition_sends(split) ? radius : 0) : 0;
    const Rows rows = !on_gpu                        ? ROWS_OF_LINES
                      : single_steps && !edge_stores ? ROWS_OF_SECTORS
                                                     : ROWS_SHARING_SECTORS;
    const Layout layout = layout_create(size, depth, copies, config->variables,
                                        (int)precision_bytes(config->precision), rows);
    return plan_create(split, rank, (const Layout[]){layout, layout}, exchanged_arrays(config));
}

Phrase config_resident_advice(const Config *request, const Decomposition *split,
                              TileLimits limits) {
    Config config = *request;
    const Phrase changes = config_make_resident(&config);
    memcpy(config.grid, split->domain.grid, sizeof config.grid);
    Decomposition unfused = *split;
    unfused.domain = config_domain(&config);
    Tiling tiling;
    const bool possible = (!config.ipc_ranks || config.ipc_ranks >= split->ranks) &&
                          tiling_choose(&tiling, &unfused, config.variables,
                                        (int)precision_bytes(config.precision), limits);
    return possible ? changes : (Phrase){""};
}
