// Shares nothing with the halo plan or the transports, whose work it checks. It goes one axis at a
// time: a face against the neighbour's cells, an edge against the neighbour's face ghosts, and a
// corner against its edge ghosts, so that each ghost is tied to its owner by a chain of checks.
#include "halo/ghost_check.h"

#include "app/field.h"
#include "app/job.h"
#include "halo/transport/messages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// One ghost region, and the cells next to it along `axis` that it must equal.
typedef struct {
    Box ghosts;
    int axis, step;
    int owner, client; // whose cells these ghosts are, and whose ghosts this rank has cells for
    char *expected, *held;
} Region;

static Box layer_inside(const Solver *solver, const Region *region, int step) {
    const Layout *layout = &solver->plan->layout;
    Box box = region->ghosts;
    box.low[region->axis] = step < 0 ? 0 : layout->size[region->axis] - layout->depth;
    box.high[region->axis] = box.low[region->axis] + layout->depth;
    return box;
}

static void fetch_expected(Solver *solver, Region *region, int variable, int direction) {
    const size_t bytes = (size_t)box_cells(region->ghosts) * solver->plan->value_bytes;
    if (region->client != NO_RANK)
        field_download(solver, STORE_MAIN, variable, layer_inside(solver, region, -region->step),
                       region->held);
    messages_swap(region->held, region->client, region->expected, region->owner, bytes, direction);
    if (region->owner == NO_RANK)
        field_download(solver, STORE_MAIN, variable, layer_inside(solver, region, region->step),
                       region->expected);
}

static uint64_t bits_at(const char *values, int64_t index, size_t value_bytes) {
    return value_bytes == sizeof(uint64_t) ? ((const uint64_t *)values)[index]
                                           : ((const uint32_t *)values)[index];
}

static void compare_store(Solver *solver, const Region *region, int variable, int store,
                          GhostCheck *check) {
    const HaloPlan *plan = solver->plan;
    const Box box = box_intersect(region->ghosts, plan->layout.store[store].cells);
    if (!box_cells(box))
        return;
    field_download(solver, store, variable, box, region->held);

    View expected = view_packed(region->ghosts, false);
    uint64_t sign = 0;
    if (region->owner == NO_RANK) {
        const int axis = region->axis;
        expected.origin +=
            (region->ghosts.low[axis] + region->ghosts.high[axis] - 1) * expected.stride[axis];
        expected.stride[axis] *= -1;
        if (solver->config->boundary[axis] == BOUNDARY_DIRICHLET)
            sign = (uint64_t)1 << (8 * plan->value_bytes - 1);
    }
    int64_t index = 0;
    for (int64_t z = box.low[AXIS_Z]; z < box.high[AXIS_Z]; z++)
        for (int64_t y = box.low[AXIS_Y]; y < box.high[AXIS_Y]; y++)
            for (int64_t x = box.low[AXIS_X]; x < box.high[AXIS_X]; x++) {
                const uint64_t owners =
                    bits_at(region->expected, view_index(&expected, x, y, z), plan->value_bytes);
                if (bits_at(region->held, index++, plan->value_bytes) != (owners ^ sign) &&
                    !check->wrong++)
                    snprintf(check->first_wrong, sizeof check->first_wrong,
                             "u%d at (%lld, %lld, %lld) on rank %d (%s)", variable,
                             (long long)plan->box.low[AXIS_X] + x,
                             (long long)plan->box.low[AXIS_Y] + y,
                             (long long)plan->box.low[AXIS_Z] + z, job_rank(), job_host());
            }
}

static void check_region(Solver *solver, int direction, GhostCheck *check) {
    const Layout *layout = &solver->plan->layout;
    Region region = {.ghosts =
                         box_outer_layer(box_of_size(layout->size), direction, layout->depth)};
    // Taking x first leaves only owned columns to compare with, which the main store always has.
    while (!direction_step(direction, region.axis))
        region.axis++;
    region.step = direction_step(direction, region.axis);
    const int face = direction_of_face(region.axis, region.step);
    region.owner = decomposition_neighbour(solver->split, job_rank(), face);
    region.client = decomposition_neighbour(solver->split, job_rank(), direction_opposite(face));
    region.expected = allocate((size_t)box_cells(region.ghosts), solver->plan->value_bytes);
    region.held = allocate((size_t)box_cells(region.ghosts), solver->plan->value_bytes);

    for (int variable = 0; variable < solver->config->variables; variable++) {
        fetch_expected(solver, &region, variable, direction);
        for (int store = 0; store < STORES; store++)
            compare_store(solver, &region, variable, store, check);
        check->checked += box_cells(region.ghosts);
    }
    free(region.expected);
    free(region.held);
}

GhostCheck ghost_check(Solver *solver) {
    GhostCheck check = {0};
    for (int direction = 0; direction < DIRECTIONS; direction++)
        if (direction_axes(direction) == 1 ||
            (direction != DIRECTION_SELF && config_needs_corners(solver->config)))
            check_region(solver, direction, &check);

    const int first = (int)-job_max_count(check.wrong ? -job_rank() : -(job_ranks() - 1));
    MPI_CHECK(
        MPI_Bcast(check.first_wrong, sizeof check.first_wrong, MPI_CHAR, first, MPI_COMM_WORLD));
    check.checked = job_sum_count(check.checked);
    check.wrong = job_sum_count(check.wrong);
    return check;
}
