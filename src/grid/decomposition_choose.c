// Which process grid a run gets, and why none will do.
#include "grid/decomposition.h"
#include "util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// The cost of a face's cell. A face across x takes one value from each row, so it is the dearest;
// a wall or a rank's own wrap-around is a copy in place, and far cheaper than a message.
static const double FACE_COST[AXES] = {1.5, 1, 1};
static const double IN_PLACE_SHARE = 0.2;

Factoring *decomposition_factorings(int number, int *count) {
    enum { MOST_DIVISORS = 1600 }; // of any int
    int divisor[MOST_DIVISORS], divisors = 0;
    for (int low = 1; low <= number / low; low++)
        if (number % low == 0) {
            divisor[divisors++] = low;
            if (low != number / low)
                divisor[divisors++] = number / low;
        }
    Factoring *list = allocate((size_t)divisors * (size_t)divisors, sizeof *list);
    *count = 0;
    for (int i = 0; i < divisors; i++)
        for (int j = 0; j < divisors; j++)
            if (number / divisor[i] % divisor[j] == 0)
                list[(*count)++] =
                    (Factoring){{divisor[i], divisor[j], number / divisor[i] / divisor[j]}, 0};
    return list;
}

static bool weak_scaling(const Config *config) {
    return config->grid_per_rank[AXIS_X] > 0;
}

// What the busiest rank's ghosts cost, per layer.
static double exchange_cost(const Config *config, const int64_t parts[AXES]) {
    double size[AXES], cost = 0;
    for (int axis = 0; axis < AXES; axis++)
        size[axis] = (double)divide_up(config->grid[axis], parts[axis]);
    for (int axis = 0; axis < AXES; axis++) {
        const bool periodic = config->boundary[axis] == BOUNDARY_PERIODIC;
        const double sent = periodic ? 2.0 * (parts[axis] > 1 || config->loopback)
                                     : (double)smaller(parts[axis] - 1, 2);
        cost += FACE_COST[axis] * size[(axis + 1) % AXES] * size[(axis + 2) % AXES] *
                (sent + IN_PLACE_SHARE * (2 - sent));
    }
    return cost;
}

// The most cubic split has the smallest sum, for a given product.
static double cost_of(const Config *config, const int64_t parts[AXES]) {
    return weak_scaling(config) ? (double)(parts[AXIS_X] + parts[AXIS_Y] + parts[AXIS_Z])
                                : exchange_cost(config, parts);
}

// Among equals, cut z before y before x: rows stay long, and boxes contiguous in the output.
static int cheaper_first(const void *first, const void *second) {
    const Factoring *a = first, *b = second;
    if (fabs(a->cost - b->cost) > 1e-12 * a->cost)
        return a->cost < b->cost ? -1 : 1;
    const int axis = a->factor[AXIS_X] != b->factor[AXIS_X] ? AXIS_X : AXIS_Y;
    return (int)(a->factor[axis] - b->factor[axis]);
}

static bool honours(const Config *config, const int64_t parts[AXES]) {
    for (int axis = 0; axis < AXES; axis++)
        if (config->process_grid[axis] && config->process_grid[axis] != parts[axis])
            return false;
    return true;
}

static int64_t thinnest_box(const Config *config, const int64_t parts[AXES], int axis) {
    return weak_scaling(config) ? config->grid_per_rank[axis] : config->grid[axis] / parts[axis];
}

static int thinnest_axis(const Config *config, const int64_t parts[AXES]) {
    int thinnest = AXIS_X;
    for (int axis = AXIS_Y; axis < AXES; axis++)
        if (thinnest_box(config, parts, axis) < thinnest_box(config, parts, thinnest))
            thinnest = axis;
    return thinnest;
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
    if (weak_scaling(config) && config->initial == INITIAL_FILE) {
        config_refuse(config, KEY_GRID_PER_RANK, error,
                      "the initial dataset makes %.0f of these boxes, but the job has %d rank%s; "
                      "start one for each, or leave grid_per_rank unset",
                      product, ranks, ranks == 1 ? "" : "s");
        return;
    }
    config_refuse(config, KEY_PROCESS_GRID, error,
                  "%s needs %s%.0f rank%s, but the job has %d; start that many, or use "
                  "process_grid = %s",
                  text_triple(config->process_grid).text, complete ? "" : "a multiple of ", product,
                  product == 1 ? "" : "s", ranks, workable ? text_triple(workable).text : "auto");
}

static void refuse_thin_box(const Config *config, const int64_t parts[AXES],
                            const int64_t *workable, Error *error) {
    const int axis = thinnest_axis(config, parts), depth = config_halo_depth(config);
    const int radius = stencil_radius(config->stencil);
    const bool cut = !weak_scaling(config) && config->grid[axis] >= depth;
    const int64_t enough = weak_scaling(config) ? depth : depth * parts[axis];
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
        depth, text_triple(parts).text, thinnest_box(config, parts, axis), "xyz"[axis], other.text,
        depth > config->fuse * radius ? "a smaller halo_depth, "
        : config->fuse > 1            ? "a smaller fuse, "
                                      : "",
        other.text[0] || depth > radius ? "or a " : "a ", config_key_name(config_grid_key(config)),
        enough, "xyz"[axis]);
}

int decomposition_choices(const Config *config, int ranks, int64_t (*choices)[AXES], int most,
                          Error *error) {
    int count = 0, chosen = 0;
    Factoring *list = decomposition_factorings(ranks, &count);
    for (int i = 0; i < count; i++)
        list[i].cost = cost_of(config, list[i].factor);
    qsort(list, (size_t)count, sizeof *list, cheaper_first);

    const int64_t *asked = NULL, *workable = NULL; // the cheapest of each
    for (int i = 0; i < count && chosen < most; i++) {
        const int64_t *parts = list[i].factor;
        const bool thick =
            thinnest_box(config, parts, thinnest_axis(config, parts)) >= config_halo_depth(config);
        if (thick && !workable)
            workable = parts;
        if (honours(config, parts) && !asked)
            asked = parts;
        if (honours(config, parts) && thick)
            memcpy(choices[chosen++], parts, sizeof *choices);
    }
    if (!asked)
        refuse_rank_count(config, ranks, workable, error);
    else if (!chosen)
        refuse_thin_box(config, asked, workable, error);
    free(list);
    return chosen;
}
