// Shares none of the plan's pieces and no transport, since it checks their work. It goes one axis
// at a time: a face against the neighbour's cells, an edge against the neighbour's face ghosts, and
// a corner against its edge ghosts, so that each ghost is tied to its owner by a chain of checks.
#include "halo/engine_private.h"

#include <stdio.h>
#include <stdlib.h>

// One ghost region, and the cells next to it along `axis` that it must equal.
typedef struct {
    Box ghosts;
    int direction, axis, step;
    int owner, reader; // whose cells these ghosts copy, and whose ghosts copy this rank's cells
    char *expected, *held;
    void *const *arrays;
} Region;

static Box layer_inside(const HaloPlan *plan, const Region *region, int step) {
    const int64_t depth = plan->domain.depth[region->axis];
    Box box = region->ghosts;
    box.low[region->axis] = step < 0 ? 0 : box_size(plan->box, region->axis) - depth;
    box.high[region->axis] = box.low[region->axis] + depth;
    return box;
}

static void fetch_expected(Engine *engine, Region *region, int variable) {
    const HaloPlan *plan = engine->plan;
    if (region->reader != NO_RANK)
        engine_transfer(engine, region->arrays, TO_HOST, STORE_MAIN, variable,
                        layer_inside(plan, region, -region->step), region->held);
    comm_swap(&engine->info.comm, region->held, region->reader, region->expected, region->owner,
              (size_t)(box_cells(region->ghosts) * plan->layout->value_bytes),
              SWAP_TAG + region->direction);
    if (region->owner == NO_RANK)
        engine_transfer(engine, region->arrays, TO_HOST, STORE_MAIN, variable,
                        layer_inside(plan, region, region->step), region->expected);
}

static uint64_t bits_at(const char *values, int64_t index, int value_bytes) {
    return value_bytes == sizeof(uint64_t) ? ((const uint64_t *)values)[index]
                                           : ((const uint32_t *)values)[index];
}

// A negated ghost that is updated along with its owner cancels to +0 where the owner does.
static bool is_copy(uint64_t ghost, uint64_t owner, uint64_t sign) {
    return ghost == (owner ^ sign) || !((ghost | owner) & ~sign);
}

static void compare_store(Engine *engine, const Region *region, int variable, int store,
                          GhostCheck *check) {
    const HaloPlan *plan = engine->plan;
    const int bytes = plan->layout->value_bytes;
    const Box box = box_intersect(region->ghosts, plan->layout->store[store].cells);
    if (!box_cells(box))
        return;
    engine_transfer(engine, region->arrays, TO_HOST, store, variable, box, region->held);

    View expected = view_packed(region->ghosts, false);
    uint64_t sign = 0;
    if (region->owner == NO_RANK) {
        const int axis = region->axis;
        expected.origin +=
            (region->ghosts.low[axis] + region->ghosts.high[axis] - 1) * expected.stride[axis];
        expected.stride[axis] *= -1;
        if (plan->domain.boundary[axis] == BOUNDARY_DIRICHLET)
            sign = (uint64_t)1 << (8 * bytes - 1);
    }
    int64_t index = 0;
    for (int64_t z = box.low[AXIS_Z]; z < box.high[AXIS_Z]; z++)
        for (int64_t y = box.low[AXIS_Y]; y < box.high[AXIS_Y]; y++)
            for (int64_t x = box.low[AXIS_X]; x < box.high[AXIS_X]; x++) {
                const uint64_t owners =
                    bits_at(region->expected, view_index(&expected, x, y, z), bytes);
                if (!is_copy(bits_at(region->held, index++, bytes), owners, sign) &&
                    !check->wrong++)
                    snprintf(check->first_wrong, sizeof check->first_wrong,
                             "u%d at (%lld, %lld, %lld) on rank %d (%s)", variable,
                             (long long)plan->box.low[AXIS_X] + x,
                             (long long)plan->box.low[AXIS_Y] + y,
                             (long long)plan->box.low[AXIS_Z] + z, engine->info.comm.rank,
                             engine->info.comm.host);
            }
}

static int across(const Engine *engine, int axis, int step) {
    return decomposition_neighbour(engine->info.options.split, engine->info.comm.rank,
                                   direction_of_face(axis, step));
}

static bool beyond_open_wall(const Engine *engine, int direction) {
    bool beyond = false;
    for (int axis = 0; axis < AXES; axis++)
        beyond |= engine->plan->domain.boundary[axis] == BOUNDARY_OPEN &&
                  across(engine, axis, direction_step(direction, axis)) == NO_RANK;
    return beyond;
}

static void check_region(Engine *engine, void *const arrays[], int direction, GhostCheck *check) {
    const HaloPlan *plan = engine->plan;
    // Taking x first leaves only owned columns to compare with, which the main store always has.
    const int axis = direction_first_axis(direction), step = direction_step(direction, axis);
    const Box ghosts =
        box_outer_layer(box_of_size(plan->layout->size), direction, plan->domain.depth);
    Region region = {ghosts,
                     direction,
                     axis,
                     step,
                     across(engine, axis, step),
                     across(engine, axis, -step),
                     allocate((size_t)box_cells(ghosts), (size_t)plan->layout->value_bytes),
                     allocate((size_t)box_cells(ghosts), (size_t)plan->layout->value_bytes),
                     arrays};
    for (int variable = 0; variable < plan->variables; variable++) {
        fetch_expected(engine, &region, variable);
        if (beyond_open_wall(engine, direction))
            continue;
        for (int store = 0; store < plan_stores_with(plan, direction); store++)
            compare_store(engine, &region, variable, store, check);
        check->checked += box_cells(ghosts);
    }
    free(region.expected);
    free(region.held);
}

GhostCheck engine_check_ghosts(Engine *engine, void *const arrays[]) {
    const Comm *comm = &engine->info.comm;
    GhostCheck check = {0};
    for (int direction = 0; direction < DIRECTIONS; direction++)
        if (domain_has_ghosts(&engine->plan->domain, direction))
            check_region(engine, arrays, direction, &check);
    comm_broadcast(comm, comm_first(comm, check.wrong) % comm->ranks, check.first_wrong,
                   sizeof check.first_wrong);
    check.checked = comm_sum_count(comm, check.checked);
    check.wrong = comm_sum_count(comm, check.wrong);
    return check;
}
