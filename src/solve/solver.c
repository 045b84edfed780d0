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

size_t solver_bytes(const Config *config, const Layout *layout) {
    const Kind *kind = kind_of(config);
    return (size_t)__builtin_popcount(vectors_of(config)) * layout_bytes(layout) +
           (kind->weight_bytes ? kind->weight_bytes(config, layout) : 0);
}

Solver *solver_create(const Config *config, const Machine *machine, const Decomposition *split,
                      Error *error) {
    const Kind *kind = kind_of(config);
    const StepTraits *traits = config_traits(config);
    Solver *solver = allocate(1, sizeof *solver);
    *solver = (Solver){.stepper = {kind->advance, traits->reductions ? 1 : config->reduce_every,
                                   traits->pipelined, traits->advice},
                       .kind = kind,
                       .comm = &machine->comm,
                       .stored_fields = config_stored_fields(config),
                       .trial_mpi_seconds = NAN,
                       .trial_staged_seconds = NAN,
                       .cg = cg_create(config, &solver->level)};
    const bool ok = level_create(&solver->level, config, machine, split, vectors_of(config),
                                 config_reduces(config) ? &solver->stepper : NULL, error);
    solver->engine = solver->level.engine;
    if (ok && (!kind->load_weights || kind->load_weights(solver, config, false, error)))
        return solver;
    solver_free(solver);
    return NULL;
}

void solver_free(Solver *solver) {
    if (!solver)
        return;
    if (solver->engine)
        engine_drain(solver->engine);
    solver->level.device->release(solver->level.device, MEMORY_DEVICE, solver->weights);
    level_free(&solver->level);
    free(solver);
}

bool solver_load_weights(Solver *solver, const Config *config, Error *error) {
    return !solver->kind->load_weights || solver->kind->load_weights(solver, config, true, error);
}

void solver_load_trial(Solver *solver) {
    field_fill(solver, INITIAL_RANDOM);
    solver->kind->start(solver, NULL, NULL);
}

bool solver_load(Solver *solver, const Config *config, int64_t *step, Error *error) {
    const FieldAccess field = field_access(solver);
    field_fill(solver, config->initial);
    if (config->initial == INITIAL_FILE && !initial_file_load(config, &field, error))
        return false;
    solver->first_largest = field_stats_all(solver).difference;
    if (!solver->kind->start(solver, config, error) || !restart_load(config, &field, step, error))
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

bool solver_summarise(Solver *solver, const Config *config, Summary *summary) {
    Cg *cg = &solver->cg;
    if (config_traits(config)->converges) {
        summary->residual = cg_true_residual(cg);
        summary->converged = summary->residual <= config->tolerance ? ANSWER_YES : ANSWER_NO;
    }
    summary->checksum = field_stats_all(solver).checksum;
    return summary->converged != ANSWER_NO ||
           !(cg->state.stalled || (cg->out_of_reach && summary->step == config->steps));
}
