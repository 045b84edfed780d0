// A decomposition from the boxes that a caller of the library brings.
#include "grid/decomposition.h"
#include "util/text.h"

#include <stdlib.h>

// An axis is cut at 0 and wherever a box ends.
static void find_cuts(Decomposition *split, const Box *boxes, int axis) {
    int64_t *cuts = split->cuts[axis] = allocate((size_t)split->ranks + 1, sizeof *cuts);
    for (int rank = 0; rank < split->ranks; rank++)
        cuts[rank + 1] = boxes[rank].high[axis];
    qsort(cuts, (size_t)split->ranks + 1, sizeof *cuts, ascending);
    int parts = 0;
    for (int i = 1; i <= split->ranks; i++)
        if (cuts[i] != cuts[parts])
            cuts[++parts] = cuts[i];
    split->process_grid[axis] = parts;
}

static bool refuse_box(const Box *boxes, int rank, const char *problem, Error *error) {
    return error_set(error, STATUS_BAD_INPUT, "the box of rank %d, from %s to %s, %s", rank,
                     text_triple(boxes[rank].low).text, text_triple(boxes[rank].high).text,
                     problem);
}

static bool check_inside(const Domain *domain, const Box *boxes, int ranks, Error *error) {
    for (int rank = 0; rank < ranks; rank++)
        for (int axis = 0; axis < AXES; axis++) {
            const int64_t low = boxes[rank].low[axis], high = boxes[rank].high[axis];
            if (low < 0 || low >= high || high > domain->grid[axis])
                return refuse_box(boxes, rank, "is empty or reaches outside the grid", error);
        }
    return true;
}

static bool place(Decomposition *split, const Box *boxes, int rank, Error *error) {
    int64_t position = 0;
    for (int axis = AXES - 1; axis >= 0; axis--) {
        const int64_t *cuts = split->cuts[axis], parts = split->process_grid[axis];
        const int64_t *end =
            bsearch(&boxes[rank].high[axis], cuts + 1, (size_t)parts, sizeof *cuts, ascending);
        if (end[-1] != boxes[rank].low[axis])
            return refuse_box(boxes, rank, "does not line up with the other boxes", error);
        position = position * parts + (end - 1 - cuts);
    }
    const int other = split->rank_at[position];
    if (other != NO_RANK)
        return refuse_box(boxes, rank, text_format("is also rank %d's", other).text, error);
    split->rank_at[position] = rank;
    split->position_of[rank] = (int)position;
    return true;
}

static bool check_tiling(Decomposition *split, const Box *boxes, Error *error) {
    int64_t parts[AXES], ends[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        parts[axis] = split->process_grid[axis];
        ends[axis] = split->cuts[axis][parts[axis]];
    }
    if (box_cells(box_of_size(ends)) != box_cells(box_of_size(split->domain.grid)))
        return error_set(error, STATUS_BAD_INPUT, "the boxes end at %s, but the grid is %s",
                         text_triple(ends).text, text_triple(split->domain.grid).text);
    if (box_cells(box_of_size(parts)) != split->ranks)
        return error_set(error, STATUS_BAD_INPUT,
                         "the boxes' faces cut the grid into %s parts, but there are %d boxes; "
                         "each part must be one rank's box",
                         text_triple(parts).text, split->ranks);
    bool ok = true;
    for (int rank = 0; ok && rank < split->ranks; rank++)
        ok = place(split, boxes, rank, error);
    return ok;
}

bool decomposition_from_boxes(Decomposition *split, const Domain *domain, const Box *boxes,
                              int ranks, Error *error) {
    *split = (Decomposition){.domain = *domain, .ranks = ranks};
    if (!check_inside(domain, boxes, ranks, error))
        return false;
    split->rank_at = allocate((size_t)ranks, sizeof(int));
    split->position_of = allocate((size_t)ranks, sizeof(int));
    for (int position = 0; position < ranks; position++)
        split->rank_at[position] = NO_RANK;
    for (int axis = 0; axis < AXES; axis++)
        find_cuts(split, boxes, axis);
    if (check_tiling(split, boxes, error))
        return true;
    decomposition_free(split);
    return false;
}
