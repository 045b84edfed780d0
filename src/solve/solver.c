#include "solve/solver.h"

#include "io/input.h"

#include <stdlib.h>

static const Kind *kind_of(const Config *config) {
    static const Kind *const KINDS[] = {[FIRST_ORDER] = &FIRST_ORDER_KIND,
                                        [SECOND_ORDER] = &SECOND_ORDER_KIND,
                                        [ITERATIVE] = &ITERATIVE_KIND};
    return KINDS[equation_stepping(config->equation)];
}

static int vectors_of(const Config *config) {
    return WITH_NEW | WITH_OLD | (kind_of(config)->vectors ? kind_of(config)->vectors(config) : 0);
}

size_t solver_bytes(const Config *config, const Decomposition *split, int rank,
                    const Layout *layout) {
    return (size_t)__builtin_popcount(vectors_of(config)) * layout_bytes(layout) +
           level_weight_bytes(config, layout) +
           (config_has_multigrid(config) ? multigrid_bytes(config, split, rank) : 0);
}

Solver *solver_create(const Config *config, const Machine *machine, const Decomposition *split,
                      Error *error) {
    const Kind *kind = kind_of(config);
    const StepTraits *traits = config_traits(config);
    Solver *solver = allocate(1, sizeof *solver);
    *solver = (Solver){.stepper = {kind->advance, kind->queue,
                                   traits->reductions ? 1 : config->reduce_every,
                                   config_has_multigrid(config), traits->pipelined, traits->advice},
                       .kind = kind,
                       .config = config,
                       .comm = &machine->comm,
                       .trial_mpi_seconds = NAN,
                       .trial_staged_seconds = NAN,
                       .trial_shell_seconds = NAN,
                       .trial_one_piece_seconds = NAN};
    solver->cg = cg_create(config, &solver->level);
    if (!level_create(&solver->level, config, machine, split, vectors_of(config),
                      config_reduces(config) ? &solver->stepper : NULL, error)) {
        solver_free(solver);
        return NULL;
    }
    solver->engine = solver->level.engine;
    if (config_has_multigrid(config) &&
        !(solver->cg.multigrid = multigrid_create(config, &solver->level, error))) {
        solver_free(solver);
        return NULL;
    }
    if (kind->lay_weights)
        kind->lay_weights(solver);
    return solver;
}

void solver_free(Solver *solver) {
    if (!solver)
        return;
    multigrid_free(solver->cg.multigrid);
    level_free(&solver->level);
    free(solver);
}

bool solver_connect(Solver *solver, TransportKind transport, Error *error) {
    return engine_connect(solver->engine, transport, error) &&
           (!solver->cg.multigrid || multigrid_connect(solver->cg.multigrid, transport, error));
}

void solver_describe_levels(Solver *solver, Results *results, bool times, Permit *permit) {
    if (!solver->cg.multigrid)
        return;
    multigrid_describe(solver->cg.multigrid, results);
    if (times)
        multigrid_time(solver->cg.multigrid, results, permit);
}

bool solver_load_weights(Solver *solver, Error *error) {
    return !solver->kind->load_weights || solver->kind->load_weights(solver, error);
}

void solver_load_trial(Solver *solver) {
    field_fill(solver, INITIAL_RANDOM);
    solver->kind->start(solver, false);
}

bool solver_load(Solver *solver, int64_t *step, Error *error) {
    const Config *config = solver->config;
    const FieldAccess field = field_access(solver);
    field_fill(solver, config->initial);
    if (config->initial == INITIAL_FILE && !initial_file_load(config, &field, error))
        return false;
    solver->first_largest = field_stats_all(solver).difference;
    if (solver->kind->accepts_initial && !solver->kind->accepts_initial(solver, error))
        return false;
    solver->kind->start(solver, true);
    if (!restart_load(config, &field, step, error))
        return false;
    if (*restart_source()) {
        field_complete(solver);
        solver->kind->resume(solver, *step);
    }
    return true;
}

int64_t solver_advance(Solver *solver, int64_t steps) {
    return solver->kind->advance(&solver->stepper, engine_mode(solver->engine), steps);
}

bool solver_summarise(Solver *solver, Summary *summary) {
    const bool can_converge = !solver->kind->summarise || solver->kind->summarise(solver, summary);
    summary->checksum = field_stats_all(solver).checksum;
    return can_converge;
}
