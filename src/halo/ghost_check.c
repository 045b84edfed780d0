// Shares none of the plan's pieces and no transport, since it checks their work. It goes one axis
// at a time: a face against the neighbour's cells, an edge against the neighbour's face ghosts, and
// a corner against its edge ghosts, so that each ghost is tied to its owner by a chain of checks.
#include "halo/engine_private.h"

#include <stdio.h>
#include <stdlib.h>

// One ghost region of one array, and the points along `axis` that it must equal.
typedef struct {
    void *const *arrays;
    const Layout *layout;
    int variable; // numbered through all arrays
    int direction, axis;
    int owner, reader; // whose points these ghosts copy, and whose ghosts copy this rank's
    Box ghosts, sources;
    char *expected, *held;
} Region;

typedef struct {
    int64_t point;
    bool negated, open;
} Source;

static Boundary wall_of(const Engine *engine, const Layout *layout, int axis, int step) {
    return layout_wall(layout, &engine->plan->domain, axis, step > 0);
}

// The other rank on that side. NO_RANK at a wall, and on an axis that is not split.
static int across(const Engine *engine, const Layout *layout, int axis, int step) {
    const Decomposition *split = engine->info.options.split;
    const Box *box = &engine->plan->box;
    const bool at_end = step < 0 ? !box->low[axis] : box->high[axis] == split->domain.grid[axis];
    if (split->process_grid[axis] == 1 ||
        (at_end && wall_of(engine, layout, axis, step) != BOUNDARY_PERIODIC))
        return NO_RANK;
    return decomposition_neighbour(split, engine->info.comm.rank, direction_of_face(axis, step));
}

static int64_t owned_points(const Engine *engine, const Layout *layout, int axis) {
    return layout->size[axis] + (layout->staggered[axis] &&
                                 across(engine, layout, axis, 1) == NO_RANK &&
                                 wall_of(engine, layout, axis, 1) != BOUNDARY_PERIODIC);
}

// Follows a point through the walls and periods of this rank's own box.
static Source source_of(const Engine *engine, const Layout *layout, int axis, int64_t point) {
    const int64_t cells = layout->size[axis], owned = owned_points(engine, layout, axis);
    const int step = point < 0 ? -1 : point >= owned;
    if (!step || across(engine, layout, axis, step) != NO_RANK)
        return (Source){.point = point};
    const Boundary wall = wall_of(engine, layout, axis, step);
    if (wall == BOUNDARY_OPEN)
        return (Source){.open = true};
    if (wall == BOUNDARY_PERIODIC)
        return (Source){.point = (point % cells + cells) % cells};
    const int64_t twice_wall = (step + 1) * cells - (layout->staggered[axis] ? 0 : 1);
    Source image = source_of(engine, layout, axis, twice_wall - point);
    image.negated ^= wall == BOUNDARY_DIRICHLET;
    return image;
}

static Box ghosts_towards(const Engine *engine, const Layout *layout, int direction) {
    Box box;
    for (int axis = 0; axis < AXES; axis++) {
        const int step = direction_step(direction, axis);
        const int64_t owned = owned_points(engine, layout, axis),
                      end = layout->size[axis] + layout->staggered[axis] + layout->width[axis][1];
        box.low[axis] = step < 0 ? -layout->width[axis][0] : step * owned;
        box.high[axis] = step < 0 ? 0 : step ? end : owned;
    }
    return box;
}

// The ghosts themselves if a neighbour sends what they must equal, and else points of this rank.
static Box sources_of(const Engine *engine, const Region *region) {
    const int axis = region->axis;
    Box box = region->ghosts;
    box.low[axis] = INT64_MAX;
    box.high[axis] = INT64_MIN;
    for (int64_t point = region->ghosts.low[axis]; point < region->ghosts.high[axis]; point++) {
        const Source source = source_of(engine, region->layout, axis, point);
        box.low[axis] = smaller(box.low[axis], source.point);
        box.high[axis] = larger(box.high[axis], source.point + 1);
    }
    return box_cells(region->ghosts) ? box : region->ghosts;
}

// The points that the reader's ghosts copy.
static Box lent_by(const Region *region) {
    const Layout *layout = region->layout;
    const int axis = region->axis;
    Box box = region->ghosts;
    const bool low = direction_step(region->direction, axis) < 0;
    box.low[axis] = low ? layout->size[axis] - layout->width[axis][0] : 0;
    box.high[axis] = low ? layout->size[axis] : layout->width[axis][1] + layout->staggered[axis];
    return box;
}

static size_t bytes_of(const Region *region, Box box) {
    return (size_t)(box_cells(box) * region->layout->value_bytes);
}

static void fetch_expected(Engine *engine, const Region *region) {
    const Box lent = lent_by(region);
    if (region->reader != NO_RANK)
        engine_transfer(engine, region->arrays, TO_HOST, STORE_MAIN, region->variable, lent,
                        region->held);
    comm_swap(&engine->info.comm, region->held, region->reader, region->expected, region->owner,
              bytes_of(region, lent), SWAP_TAG + region->direction);
    if (region->owner == NO_RANK)
        engine_transfer(engine, region->arrays, TO_HOST, STORE_MAIN, region->variable,
                        region->sources, region->expected);
}

// A negated ghost that is updated along with its owner cancels to +0 where the owner does.
static inline bool is_negative(Number number, size_t bytes, const char *ghost, const char *owner) {
    uint64_t found = 0, wanted = 0;
    memcpy(&found, ghost, bytes);
    memcpy(&wanted, owner, bytes);
    const bool zeros = found == wanted && !(found << (65 - 8 * bytes));
    return zeros || !((found ^ number_negated(number, wanted)) << (64 - 8 * bytes));
}

// A solver checks within its timed loop, so the usual sizes are constants that the compiler sees.
static bool is_copy(const Layout *layout, const char *ghost, const char *owner, bool negated) {
    if (!negated)
        return !memcmp(ghost, owner, (size_t)layout->value_bytes);
    const size_t bytes = (size_t)number_bytes(layout->number);
    bool same = true;
    for (size_t at = 0; at < (size_t)layout->value_bytes; at += bytes)
        same &= bytes == 8   ? is_negative(layout->number, 8, ghost + at, owner + at)
                : bytes == 4 ? is_negative(layout->number, 4, ghost + at, owner + at)
                             : is_negative(layout->number, bytes, ghost + at, owner + at);
    return same;
}

static void note_wrong(const Engine *engine, const Region *region, const int64_t at[AXES],
                       GhostCheck *check) {
    const int64_t *corner = engine->plan->box.low;
    if (check->wrong++)
        return;
    check->first.array = (int)(region->layout - engine->plan->layout);
    check->first.variable = region->variable;
    for (const Layout *earlier = engine->plan->layout; earlier < region->layout; earlier++)
        check->first.variable -= earlier->variables;
    snprintf(check->first.place, sizeof check->first.place, "(%lld, %lld, %lld) on rank %d (%s)",
             (long long)corner[AXIS_X] + at[AXIS_X], (long long)corner[AXIS_Y] + at[AXIS_Y],
             (long long)corner[AXIS_Z] + at[AXIS_Z], engine->info.comm.rank,
             engine->info.comm.host);
}

// `source` has each ghost layer of each axis.
static void compare_store(Engine *engine, const Region *region, Source *const source[AXES],
                          int store, GhostCheck *check) {
    const Layout *layout = region->layout;
    const Box box = box_intersect(region->ghosts, layout->store[store].cells);
    if (!box_cells(box))
        return;
    engine_transfer(engine, region->arrays, TO_HOST, store, region->variable, box, region->held);

    const View expected = view_packed(region->sources);
    const int64_t *first = region->ghosts.low;
    const char *ghost = region->held;
    for (int64_t z = box.low[AXIS_Z]; z < box.high[AXIS_Z]; z++)
        for (int64_t y = box.low[AXIS_Y]; y < box.high[AXIS_Y]; y++)
            for (int64_t x = box.low[AXIS_X]; x < box.high[AXIS_X];
                 x++, ghost += layout->value_bytes) {
                int64_t at[AXES] = {x, y, z};
                if (source[AXIS_X][x - first[AXIS_X]].open ||
                    source[AXIS_Y][y - first[AXIS_Y]].open ||
                    source[AXIS_Z][z - first[AXIS_Z]].open)
                    continue;
                const Source own = source[region->axis][at[region->axis] - first[region->axis]];
                at[region->axis] = own.point;
                const int64_t index = view_index(&expected, at[AXIS_X], at[AXIS_Y], at[AXIS_Z]);
                if (!is_copy(layout, ghost, region->expected + index * layout->value_bytes,
                             own.negated))
                    note_wrong(engine, region, (int64_t[]){x, y, z}, check);
            }
}

// Of all the variables of the region's array, from its `variable` on.
static void check_region(Engine *engine, Region region, GhostCheck *check) {
    const Layout *layout = region.layout;
    // Taking x first leaves only owned columns to compare with, which the main store always has.
    region.axis = direction_first_axis(region.direction);
    const int step = direction_step(region.direction, region.axis);
    region.owner = across(engine, layout, region.axis, step);
    region.reader = across(engine, layout, region.axis, -step);
    region.ghosts = ghosts_towards(engine, layout, region.direction);
    region.sources = sources_of(engine, &region);

    Source *source[AXES];
    int64_t filled = 1; // the ghosts that are not beyond an open wall
    for (int axis = 0; axis < AXES; axis++) {
        int64_t layers = 0;
        source[axis] = allocate((size_t)box_size(region.ghosts, axis) + 1, sizeof(Source));
        for (int64_t i = 0; i < box_size(region.ghosts, axis); i++) {
            source[axis][i] = source_of(engine, layout, axis, region.ghosts.low[axis] + i);
            layers += !source[axis][i].open;
        }
        filled *= layers;
    }
    region.expected = allocate(bytes_of(&region, region.sources) + 1, 1);
    region.held =
        allocate(bytes_of(&region, region.ghosts) + bytes_of(&region, lent_by(&region)) + 1, 1);
    for (int left = layout->variables; left; left--, region.variable++) {
        fetch_expected(engine, &region);
        for (int store = 0; filled && store < plan_stores_with(engine->plan, region.direction);
             store++)
            compare_store(engine, &region, source, store, check);
        check->checked += filled;
    }
    free(region.expected);
    free(region.held);
    for (int axis = 0; axis < AXES; axis++)
        free(source[axis]);
}

GhostCheck engine_check_ghosts(Engine *engine, void *const arrays[]) {
    const Comm *comm = &engine->info.comm;
    GhostCheck check = {0};
    Region region = {arrays, .layout = engine->plan->layout};
    for (; region.variable < engine->plan->variables; region.variable += region.layout++->variables)
        for (region.direction = 0; region.direction < DIRECTIONS; region.direction++)
            if (domain_has_ghosts(&engine->plan->domain, region.direction))
                check_region(engine, region, &check);
    comm_broadcast(comm, comm_first(comm, check.wrong) % comm->ranks, &check.first,
                   sizeof check.first);
    check.checked = comm_sum_count(comm, check.checked);
    check.wrong = comm_sum_count(comm, check.wrong);
    return check;
}
