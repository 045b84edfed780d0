// Sets up multigrid's levels, and measures them. The cycle itself is in v_cycle.c.
#include "solve/multigrid.h"

#include "analysis/benchmark.h"
#include "analysis/statistics.h"
#include "config/hierarchy.h"

#include <math.h>
#include <stdlib.h>

enum { COARSE_VECTORS = WITH_R | WITH_NEW | WITH_OLD };

// The cells of one parity in a fine store, from one of the coarse level's. `offset` is where the
// fine box begins in the coarse one.
static Piece prolongation_of(const Layout *fine, const Store *to, Store from,
                             const int64_t offset[AXES], int parity) {
    View view = to->view;
    Box cells;
    for (int axis = 0; axis < AXES; axis++) {
        const int odd = parity >> axis & 1;
        // Fine cells begin at -1, so these are rounded up.
        cells.low[axis] = (to->cells.low[axis] - odd + 3) / 2 - 1 + offset[axis];
        cells.high[axis] = (to->cells.high[axis] - odd + 3) / 2 - 1 + offset[axis];
        view.origin += (odd - 2 * offset[axis]) * view.stride[axis];
        view.stride[axis] *= 2;
    }
    Piece piece = piece_between(fine, box_intersect(cells, from.cells), BUFFER_STAGING, from.view,
                                BUFFER_ARRAY, view);
    piece.adds = true;
    return piece;
}

// Each fine cell or ghost, in every store that has it, gains the coarse one that it lies in.
static Pieces plan_prolongation(const HaloPlan *fine, const HaloPlan *coarse) {
    Pieces pieces = {0};
    Store from[STORES];
    int64_t offset[AXES];
    for (int axis = 0; axis < AXES; axis++)
        offset[axis] = fine->box.low[axis] / 2 - coarse->box.low[axis];
    for (int store = 0; store < STORES; store++)
        from[store] = coarse->layout->store[store];
    from[STORE_LOW_EDGE].cells.high[AXIS_X] = 0; // the main store has their other columns
    from[STORE_HIGH_EDGE].cells.low[AXIS_X] = coarse->layout->size[AXIS_X];
    for (const Store *to = fine->layout->store; to < fine->layout->store + STORES; to++)
        for (int store = 0; store < STORES; store++)
            for (int parity = 0; parity < 1 << AXES; parity++)
                add_piece(&pieces, prolongation_of(fine->layout, to, from[store], offset, parity));
    return pieces;
}

// Each axis adds its own lowest. Where those are all 0, the constant is left to the shift.
static double least_eigenvalue(const Domain *domain) {
    double sum = 0, next = 4;
    for (int axis = 0; axis < AXES; axis++) {
        const double half_wave = 4 * pow(sin(M_PI / 2 / (double)domain->grid[axis]), 2);
        sum += domain->boundary[axis] == BOUNDARY_DIRICHLET ? half_wave : 0;
        next = fmin(next, half_wave);
    }
    return sum > 0 ? sum : next;
}

static Decomposition split_of(const Decomposition *finest, int level) {
    return (level < hierarchy_split_levels(finest) ? hierarchy_shares : hierarchy_whole)(finest,
                                                                                         level);
}

static bool add_stage(Multigrid *multigrid, const Config *config, Error *error) {
    const int level = multigrid->count++;
    Level *finest = multigrid->stage->level, *own = &multigrid->coarse[level];
    const EngineOptions *options = &engine_info(finest->engine)->options;
    Stage *stage = &multigrid->stage[level];
    *stage = (Stage){own, split_of(options->split, level), .shift = 4 * stage[-1].shift};
    const Machine *machine = level < multigrid->split_count ? options->machine : &multigrid->alone;
    bool ok =
        level_create_coarse(own, finest, config, machine, &stage->split, COARSE_VECTORS, error);
    if (ok)
        stage->prolongation = plan_prolongation(stage[-1].level->plan, own->plan);
    if (ok && level == multigrid->split_count) {
        Decomposition shares = hierarchy_shares(options->split, level);
        ok = gather_create(&multigrid->gather, finest, own, &shares, error);
        decomposition_free(&shares);
    }
    return comm_agree(&options->machine->comm, ok, error);
}

Multigrid *multigrid_create(const Config *config, Level *finest, Error *error) {
    const EngineOptions *options = &engine_info(finest->engine)->options;
    Multigrid *multigrid = allocate(1, sizeof *multigrid);
    multigrid->count = 1;
    multigrid->split_count = hierarchy_split_levels(options->split);
    *multigrid->stage = (Stage){finest, .shift = config->shift};
    multigrid->alone = *options->machine;
    multigrid->alone.comm = comm_duplicate(MPI_COMM_SELF);
    while (multigrid->count < hierarchy_levels(config->grid))
        if (!add_stage(multigrid, config, error)) {
            multigrid_free(multigrid);
            return NULL;
        }
    multigrid->least_eigenvalue =
        least_eigenvalue(&multigrid->stage[multigrid->count - 1].level->plan->domain);
    return multigrid;
}

void multigrid_free(Multigrid *multigrid) {
    if (!multigrid)
        return;
    engine_drain(multigrid->stage->level->engine);
    gather_free(&multigrid->gather);
    for (Stage *stage = multigrid->stage + multigrid->count - 1; stage > multigrid->stage;
         stage--) {
        level_free_coarse(stage->level);
        decomposition_free(&stage->split);
        free(stage->prolongation.piece);
    }
    comm_free(&multigrid->alone.comm);
    free(multigrid);
}

bool multigrid_connect(Multigrid *multigrid, TransportKind transport, Error *error) {
    const Comm *comm = &engine_info(multigrid->stage->level->engine)->comm;
    for (int level = 1; level < multigrid->count; level++) {
        const TransportKind kind = level < multigrid->split_count ? transport : TRANSPORT_MPI;
        if (!comm_agree(comm, engine_connect(multigrid->stage[level].level->engine, kind, error),
                        error))
            return false;
    }
    return true;
}

size_t multigrid_bytes(const Config *config, const Decomposition *split, int rank) {
    size_t bytes = 0;
    for (int level = 1; level < hierarchy_levels(split->domain.grid); level++) {
        Decomposition own = split_of(split, level);
        HaloPlan *plan = config_plan(config, &own, own.ranks > 1 ? rank : 0);
        bytes += (size_t)__builtin_popcount(COARSE_VECTORS) * layout_bytes(plan->layout);
        if (level == hierarchy_split_levels(split)) {
            Decomposition shares = hierarchy_shares(split, level);
            bytes += 2 * hierarchy_gathered_bytes(&shares, plan->layout->value_bytes);
            decomposition_free(&shares);
        }
        plan_free(plan);
        decomposition_free(&own);
    }
    return bytes;
}

void multigrid_describe(const Multigrid *multigrid, Results *results) {
    const Comm *comm = &engine_info(multigrid->stage->level->engine)->comm;
    results->level_count = multigrid->count;
    Directions failed = 0;
    for (int level = 0; level < multigrid->count; level++)
        failed |= engine_info(multigrid->stage[level].level->engine)->failed;
    results->own.failed_links = __builtin_popcount(failed);
    for (int level = 0; level < multigrid->count; level++) {
        const HaloPlan *plan = multigrid->stage[level].level->plan;
        const int sweeps = multigrid_sweeps(multigrid, level);
        // The first sweep needs no exchange, but a coarse R does, and so does the residual.
        const int exchanges =
            (level + 1 < multigrid->count ? 2 * sweeps : sweeps - 1) + (level > 0);
        LevelFigures *figures = &results->levels[level];
        *figures = (LevelFigures){
            .level = level,
            .whole = level >= multigrid->split_count,
            .messages =
                comm_max_count(comm, (int64_t)exchanges * __builtin_popcount(plan->messages)),
            .message_bytes = comm_max_count(comm, exchanges * (int64_t)plan->message_bytes),
            .gathered_bytes =
                level == multigrid->split_count ? (int64_t)multigrid->gather.bytes : 0,
            .compute_seconds = NAN,
            .exchange_seconds = NAN};
        for (int axis = 0; axis < AXES; axis++) {
            figures->grid[axis] = plan->domain.grid[axis];
            figures->box[axis] = comm_max_count(comm, plan->layout->size[axis]);
        }
    }
}

typedef struct {
    Multigrid *multigrid;
    int level;
} Visit;

static void queue_visits(const Benchmark *benchmark) {
    const Visit *visit = benchmark->context;
    for (int64_t i = 0; i < benchmark->repeats; i++)
        multigrid_visit(visit->multigrid, visit->level, benchmark->mode);
}

static double time_part(Multigrid *multigrid, int level, Parts parts, Permit *permit) {
    enum { TIMINGS = 5, MOST_VISITS = 100 };
    static const double TIMING_SECONDS = 0.002, BUDGET_SECONDS = 0.05;
    Engine *engine = multigrid->stage->level->engine;
    const Visit visit = {multigrid, level};
    const Benchmark visits = {engine,
                              queue_visits,
                              {parts, .schedule = engine_mode(engine).schedule},
                              1,
                              MOST_VISITS,
                              .permit = permit,
                              .context = &visit};
    const Series series = {TIMINGS, TIMING_SECONDS, BUDGET_SECONDS, ceil};
    double seconds[TIMINGS];
    const int taken = benchmark_series(visits, series, TIMING_SECONDS, seconds);
    return taken ? statistics_median(seconds, taken) : NAN;
}

void multigrid_time(Multigrid *multigrid, Results *results, Permit *permit) {
    Level *finest = multigrid->stage->level;
    for (int level = 0; level < multigrid->count; level++) {
        LevelFigures *figures = &results->levels[level];
        figures->compute_seconds = time_part(multigrid, level, PARTS_BULK, permit);
        figures->exchange_seconds = level > multigrid->split_count
                                        ? 0
                                        : time_part(multigrid, level, PARTS_EXCHANGE, permit);
    }
    level_sums(finest, PASS_NORM); // clears what the visits have added to the sums
}
