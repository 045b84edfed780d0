#include "halo/axis.h"

// A point that nobody brings copies another: a period away, or its image in a wall. Where the axis
// is thinner than the halo, that may be such a point again. Empty if it lies beyond an open wall.
static Stretch trace_point(const Axis *along, const Layout *layout, int axis,
                           const Boundary wall[2], int64_t point) {
    const int64_t cells = layout->size[axis];
    Stretch stretch = {point, point + 1, point, .side = point < 0 ? -1 : 1};
    while (stretch.source < -along->received[0] ||
           stretch.source >= along->owned + along->received[1]) {
        const bool high = stretch.source > 0;
        if (wall[high] == BOUNDARY_OPEN)
            return (Stretch){0};
        if (wall[high] == BOUNDARY_PERIODIC) {
            stretch.source += high ? -cells : cells;
        } else {
            stretch.source = (high ? 2 * cells : 0) - !layout->staggered[axis] - stretch.source;
            stretch.mirrored ^= true;
            stretch.negated ^= wall[high] == BOUNDARY_DIRICHLET;
        }
    }
    stretch.from_side = stretch.source < 0 ? -1 : stretch.source >= along->owned;
    return stretch;
}

static bool continues(const Stretch *last, const Stretch *next) {
    const int64_t source = last->source + (last->mirrored ? -1 : last->high - last->low);
    return last->high == next->low && source == next->source && last->side == next->side &&
           last->from_side == next->from_side && last->mirrored == next->mirrored &&
           last->negated == next->negated;
}

static void add_stretch(Axis *along, Stretch stretch) {
    if (stretch.low == stretch.high)
        return;
    Stretch *last = along->stretch_count ? &along->stretch[along->stretch_count - 1] : NULL;
    if (last && continues(last, &stretch)) {
        last->high = stretch.high;
        last->source = smaller(last->source, stretch.source);
    } else {
        along->stretch = grow(along->stretch, (size_t)along->stretch_count, sizeof stretch);
        along->stretch[along->stretch_count++] = stretch;
    }
}

Axis axis_create(const Decomposition *split, int rank, const Layout *layout, int axis) {
    const int64_t cells = layout->size[axis], extra = layout->staggered[axis];
    const int64_t layers[] = {layout->width[axis][0], layout->width[axis][1] + extra};
    const Boundary wall[] = {layout_wall(layout, &split->domain, axis, 0),
                             layout_wall(layout, &split->domain, axis, 1)};
    const int parts = split->process_grid[axis];
    int at[AXES];
    decomposition_coordinates(split, rank, at);
    const bool at_end[] = {at[axis] == 0, at[axis] == parts - 1};
    const bool periodic = wall[0] == BOUNDARY_PERIODIC;

    Axis along = {.owned = cells + (at_end[1] && !periodic ? extra : 0)};
    for (int side = 0; side < 2; side++)
        if (!at_end[side] || (periodic && (parts > 1 || split->domain.loopback))) {
            // A rank that is its own neighbour sends its box at most once.
            const int64_t most = parts > 1 ? INT64_MAX : cells;
            along.received[side] = smaller(layers[side], most);
            along.sent[side] = smaller(layers[1 - side], most);
        }
    const int64_t first = -along.received[0], end = along.owned + along.received[1];
    add_stretch(&along, (Stretch){0, along.owned, .source = 0});
    add_stretch(&along, (Stretch){first, 0, first, .side = -1, .from_side = -1});
    add_stretch(&along, (Stretch){along.owned, end, along.owned, .side = 1, .from_side = 1});
    for (int64_t point = -layers[0]; point < first; point++)
        add_stretch(&along, trace_point(&along, layout, axis, wall, point));
    for (int64_t point = end; point < cells + layers[1]; point++)
        add_stretch(&along, trace_point(&along, layout, axis, wall, point));
    return along;
}
