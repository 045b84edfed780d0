// The V-cycle. Each level solves A e = R roughly, starting from 0, and keeps e in NEW. Passes and
// prolongation cover the ghosts too, so only the operator's results and a new R are exchanged.
// Residuals are averaged over 2 x 2 x 2 cells, and corrections are constant there.
#include "solve/multigrid.h"

#include <math.h>

// The eigenvalues of -L that a coarser level cannot hold.
static const double LEAST_ROUGH = 2, MOST_ROUGH = 12;
enum { SMOOTHING_SWEEPS = 2 };

// Below this many cells, a box has no interior worth a second lane.
enum { SMALL_BOX = 32 * 32 * 32 };

static bool is_coarsest(const Multigrid *multigrid, int level) {
    return level == multigrid->count - 1;
}

static double least_damped(const Multigrid *multigrid, int level) {
    return multigrid->stage[level].shift +
           (is_coarsest(multigrid, level) ? multigrid->least_eigenvalue : LEAST_ROUGH);
}

// The coarsest level damps all its eigenvalues, to about a tenth.
int multigrid_sweeps(const Multigrid *multigrid, int level) {
    const double spread =
        (multigrid->stage[level].shift + MOST_ROUGH) / least_damped(multigrid, level);
    int sweeps = SMOOTHING_SWEEPS;
    while (is_coarsest(multigrid, level) && sweeps < 1.5 * sqrt(spread))
        sweeps *= 2;
    return sweeps;
}

// Jacobi sweeps with these weights make a Chebyshev polynomial. In Lebedev and Finogenov's order of
// its roots, no sweep on the way amplifies rounding errors.
static double weight(const Multigrid *multigrid, int level, int sweep) {
    const int sweeps = multigrid_sweeps(multigrid, level);
    int root = 0;
    for (int count = 2; count <= sweeps; count *= 2)
        root = sweep & sweeps / count ? count - 1 - root : root;
    const double least = least_damped(multigrid, level),
                 most = multigrid->stage[level].shift + MOST_ROUGH;
    return 2 / (most + least + (most - least) * cos(M_PI * (root + 0.5) / sweeps));
}

// All levels share the finest one's kernels, so the passes make up the rest of their shift.
static double further_shift(const Multigrid *multigrid, int level) {
    return multigrid->stage[level].shift - multigrid->stage->shift;
}

// A rank that has the whole level needs no other, so its exchange counts as computing.
static StepMode mode_on(const Multigrid *multigrid, int level, StepMode mode) {
    if (level >= multigrid->split_count)
        mode.parts = mode.parts & PARTS_BULK ? PARTS_ALL : 0;
    return mode;
}

static void apply(Multigrid *multigrid, int level, StepMode mode) {
    Level *own = multigrid->stage[level].level;
    if (level)
        engine_sweep_whole(own->engine,
                           engine_info(multigrid->stage->level->engine)->sweeps_whole ||
                               box_cells(own->plan->box) <= SMALL_BOX);
    engine_follow_bulk(own->engine, mode);
    level_apply(own, mode);
}

// From a given sweep on. The finest level's last also makes the sums.
static void smooth(Multigrid *multigrid, int level, StepMode mode, int first, bool ends) {
    for (int sweep = first, sweeps = multigrid_sweeps(multigrid, level); sweep < sweeps; sweep++) {
        apply(multigrid, level, mode);
        level_pass(multigrid->stage[level].level, mode,
                   ends && !level && sweep + 1 == sweeps ? PASS_LAST_SMOOTH : PASS_SMOOTH,
                   weight(multigrid, level, sweep), further_shift(multigrid, level));
    }
}

// A coarse level finds its R in NEW, or in the gather's shares. From 0, a sweep only scales R.
static void start(Multigrid *multigrid, int level, StepMode mode) {
    Level *own = multigrid->stage[level].level;
    if (level == multigrid->split_count && mode.parts & PARTS_EXCHANGE)
        gather_run(&multigrid->gather, multigrid->stage->level->engine);
    mode = mode_on(multigrid, level, mode);
    if (level && mode.parts & PARTS_EXCHANGE) {
        engine_exchange_begin(own->engine, LANE_BULK);
        engine_exchange_end(own->engine);
    }
    level_pass(own, mode, level ? PASS_COARSE_START : PASS_FINE_START, weight(multigrid, level, 0),
               0);
}

static void descend(Multigrid *multigrid, int level, StepMode mode) {
    start(multigrid, level, mode);
    mode = mode_on(multigrid, level, mode);
    smooth(multigrid, level, mode, 1, is_coarsest(multigrid, level));
    if (is_coarsest(multigrid, level))
        return;
    Level *own = multigrid->stage[level].level, *next = multigrid->stage[level + 1].level;
    const Gather *gather = level + 1 == multigrid->split_count ? &multigrid->gather : NULL;
    apply(multigrid, level, mode);
    level_restrict(own, mode, further_shift(multigrid, level),
                   gather ? &gather->layout : next->plan->layout,
                   gather ? gather->share : level_vector(next, VECTOR_NEW));
    engine_swap_levels(own->engine); // NEW is e again
}

static void ascend(Multigrid *multigrid, int level, StepMode mode) {
    if (is_coarsest(multigrid, level))
        return;
    Level *own = multigrid->stage[level].level;
    const Stage *next = &multigrid->stage[level + 1];
    void *buffers[BUFFERS] = {[BUFFER_STAGING] = level_vector(next->level, VECTOR_NEW),
                              [BUFFER_ARRAY] = level_vector(own, VECTOR_NEW)};
    if (mode.parts & PARTS_BULK)
        own->device->move(own->device, LANE_BULK, next->prolongation.piece,
                          next->prolongation.count, buffers);
    smooth(multigrid, level, mode_on(multigrid, level, mode), 0, true);
}

void multigrid_cycle(Multigrid *multigrid, StepMode mode) {
    for (int level = 0; level < multigrid->count; level++)
        descend(multigrid, level, mode);
    for (int level = multigrid->count - 1; level >= 0; level--)
        ascend(multigrid, level, mode);
}

void multigrid_visit(Multigrid *multigrid, int level, StepMode mode) {
    descend(multigrid, level, mode);
    ascend(multigrid, level, mode);
}
