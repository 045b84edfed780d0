#include "app/solver.h"

#include "app/footprint.h"
#include "app/job.h"
#include "app/transport_choice.h"
#include "halo/graphs.h"
#include "halo/step.h"
#include "halo/transport/transport.h"
#include "util/clock.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    // A launch of its own lets a message leave sooner, but only a large one repays the launch.
    BATCH_BYTES = 4 << 20,
    // A stride is about this many cell updates, a tenth of a millisecond on a current GPU.
    STRIDE_CELLS = 1 << 24,
    // A pass is up to a dozen launches, and a stream takes about a thousand before the host blocks.
    MAX_STRIDE_PASSES = 16,
};

static Backend *create_backend(const Config *config, const Machine *machine, const HaloPlan *plan) {
    const BackendOptions options = {.stencil = config->stencil,
                                    .precision = config->precision,
                                    .alpha = config->alpha,
                                    .variables = config->variables,
                                    .priority = config->priority,
                                    .threads = machine->seat.threads,
                                    .shares_cores = machine->seat.shares_cores,
                                    .without_messages = !plan->messages,
                                    .time_sliced =
                                        machine->seat.gpu_ranks > 1 && !machine->seat.gpu.under_mps,
                                    .peer_timeout = config->peer_timeout};
    return config->backend == BACKEND_CUDA ? cuda_backend_create(&options)
                                           : cpu_backend_create(&options);
}

static bool allocate_fields(Solver *solver, Error *error) {
    Backend *backend = solver->backend;
    const size_t bytes = (size_t)solver->plan->layout.elements * solver->plan->value_bytes;
    solver->staging_bytes = (size_t)smaller((int64_t)bytes, STAGING_BYTES);
    solver->memory_bytes = 2 * bytes + solver->staging_bytes;
    solver->field[0] = backend->allocate(backend, MEMORY_DEVICE, bytes);
    solver->field[1] = backend->allocate(backend, MEMORY_DEVICE, bytes);
    solver->staging = backend->allocate(backend, MEMORY_DEVICE, solver->staging_bytes);
    return (solver->field[0] && solver->field[1] && solver->staging) ||
           error_set(error, STATUS_FAILURE,
                     "cannot allocate %.2f GiB for the field; use a smaller grid or more devices",
                     (double)solver->memory_bytes / (1 << 30));
}

static void plan_sweeps(Solver *solver) {
    const Config *config = solver->config;
    for (int steps = 1; steps <= config->fuse; steps++) {
        int64_t thickness[AXES];
        solver->one_pass = steps > 1 && solver->backend->fuses(solver->backend, steps, thickness);
        Passes *passes = &solver->passes[steps];
        *passes = plan_passes(solver->plan, stencil_radius(config->stencil), steps,
                              solver->one_pass ? thickness : NULL);
        for (int pass = 0; pass < passes->count; pass++)
            passes->boundary[pass].extra_runs = passes->bulk[pass].extra_runs = config->work - 1;
    }
}

// Without the host in the exchange, all messages leave together, so one launch packs them.
static void plan_batches(Solver *solver) {
    const HaloPlan *plan = solver->plan;
    const bool one_launch = transport_is_direct(solver->config->transport);
    size_t batch_bytes = 0;
    FOR_EACH_DIRECTION(direction, plan->messages) {
        if (!solver->batch_count || (batch_bytes >= BATCH_BYTES && !one_launch)) {
            solver->batch[solver->batch_count++].packed =
                solver->backend->event_create(solver->backend, false);
            batch_bytes = 0;
        }
        PackBatch *batch = &solver->batch[solver->batch_count - 1];
        pieces_append(&batch->pieces, plan->layout.edge_copies ? &plan->update_and_pack[direction]
                                                               : &plan->pack[direction]);
        solver->packed[direction] = batch->packed;
        batch_bytes += plan->neighbour[direction].bytes;
    }
}

static void create_events(Solver *solver) {
    Backend *backend = solver->backend;
    solver->boundary_done = backend->event_create(backend, false);
    solver->bulk_done = backend->event_create(backend, false);
    solver->ghosts_filled = backend->event_create(backend, false);
    solver->drained = backend->event_create(backend, false);
    for (int i = 0; i < STRIDES_AHEAD; i++)
        solver->stride_done[i] = backend->event_create(backend, false);
}

// Where the host takes part in every exchange it cannot run ahead, and a stride is one exchange.
static int choose_stride(const Solver *solver) {
    const Config *config = solver->config;
    if (config->backend == BACKEND_CPU || job_any(solver->transport->needs_host))
        return 1;
    const int64_t cells = job_max_count(box_cells(solver->plan->box));
    const int64_t exchanges =
        STRIDE_CELLS / config->fuse / config->variables / config->work / cells;
    const int passes = solver->passes[config->fuse].count;
    return (int)larger(1, smaller(exchanges, MAX_STRIDE_PASSES / passes));
}

Solver *solver_create(Config *config, const Decomposition *split, const Machine *machine,
                      Error *error) {
    HaloPlan *plan = plan_create(config, split, job_rank());
    if (!footprint_fits(config, machine, plan, error)) {
        plan_free(plan);
        return NULL;
    }
    Solver *solver = allocate(1, sizeof *solver);
    *solver = (Solver){.config = config,
                       .split = split,
                       .machine = machine,
                       .backend = create_backend(config, machine, plan),
                       .plan = plan,
                       .schedule = config->schedule,
                       .parts = PARTS_ALL,
                       .stride_exchanges = 1,
                       .trial_mpi_seconds = NAN,
                       .trial_staged_seconds = NAN};
    create_events(solver);
    plan_sweeps(solver);
    plan_batches(solver);
    if (!job_agree(allocate_fields(solver, error), error) ||
        !transport_choose(solver, config, error)) {
        solver_free(solver);
        return NULL;
    }
    solver->memory_bytes += solver->transport->device_bytes;
    solver->stride_exchanges = choose_stride(solver);
    if (config->graph == CHOICE_ON)
        solver->replay = replay_create(solver);
    return solver;
}

void solver_free(Solver *solver) {
    if (!solver)
        return;
    Backend *backend = solver->backend;
    solver_start_together(solver);
    replay_free(solver->replay, backend);
    if (solver->transport)
        solver->transport->free(solver->transport);
    for (int i = 0; i < solver->batch_count; i++) {
        backend->event_free(backend, solver->batch[i].packed);
        free(solver->batch[i].pieces.piece);
    }
    for (int i = 0; i < STRIDES_AHEAD; i++)
        backend->event_free(backend, solver->stride_done[i]);
    backend->event_free(backend, solver->boundary_done);
    backend->event_free(backend, solver->bulk_done);
    backend->event_free(backend, solver->ghosts_filled);
    backend->event_free(backend, solver->drained);
    void *arrays[] = {solver->field[0], solver->field[1], solver->staging};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        if (arrays[i])
            backend->release(backend, MEMORY_DEVICE, arrays[i]);
    backend->free(backend);
    plan_free(solver->plan);
    free(solver);
}

int64_t solver_stride(const Solver *solver) {
    return (int64_t)solver->stride_exchanges * solver->config->fuse;
}

static void advance_stride(Solver *solver, int64_t steps) {
    if (solver->replay && steps == solver_stride(solver) && !solver->trace) {
        replay_stride(solver->replay, solver);
        return;
    }
    for (const int fuse = solver->config->fuse; steps > 0; steps -= fuse)
        step_advance(solver, (int)smaller(steps, fuse));
}

void solver_advance(Solver *solver, int64_t steps) {
    const bool runs_ahead = !solver->transport->needs_host || solver->parts == PARTS_BULK;
    for (const int64_t stride = solver_stride(solver); steps > 0; steps -= stride) {
        Event *oldest = solver->stride_done[solver->strides_queued++ % STRIDES_AHEAD];
        if (runs_ahead)
            solver_wait(solver, oldest);
        advance_stride(solver, smaller(steps, stride));
        if (runs_ahead)
            solver->backend->record(solver->backend, LANE_BULK, oldest);
    }
}

static bool device_is_stuck(Solver *solver) {
    Backend *backend = solver->backend;
    const double deadline = clock_now() + 0.1;
    backend->record(backend, LANE_BULK, solver->drained);
    while (!backend->reached(backend, solver->drained) && clock_now() < deadline)
        backend->progress(backend);
    return !backend->reached(backend, solver->drained);
}

// The device's flags point to the culprit only if it is the device that waits.
static void give_up(Solver *solver) {
    const bool stuck = device_is_stuck(solver);
    const Directions silent = solver->transport->abandon(solver->transport);
    char suspects[DIRECTIONS * 20] = "";
    FOR_EACH_DIRECTION(direction, stuck && silent ? silent : solver->transport->awaited) {
        char name[20];
        snprintf(name, sizeof name, " rank %d,", solver->plan->neighbour[direction].peer);
        if (!strstr(suspects, name))
            strncat(suspects, name, sizeof suspects - strlen(suspects) - 1);
    }
    fatal("no halo from%s which has stalled or died, within peer_timeout = %g s; raise that if a "
          "step can take so long",
          suspects[0] ? suspects : " another rank,", solver->config->peer_timeout);
}

void solver_idle(Solver *solver, double *since) {
    solver->backend->progress(solver->backend);
    if (!solver->transport || !solver->transport->abandon || !solver->plan->messages)
        return;
    const double now = clock_now();
    *since = fmin(*since, now);
    if (now - *since > solver->config->peer_timeout)
        give_up(solver);
}

void solver_wait(Solver *solver, Event *event) {
    for (double since = NAN; !solver->backend->reached(solver->backend, event);)
        solver_idle(solver, &since);
}

// The copy lanes need no wait: the host or a compute lane has waited for all of their work.
void solver_drain(Solver *solver) {
    for (Lane lane = LANE_BULK; lane <= LANE_BOUNDARY; lane++) {
        solver->backend->record(solver->backend, lane, solver->drained);
        solver_wait(solver, solver->drained);
    }
}

double solver_start_together(Solver *solver) {
    solver_drain(solver);
    job_barrier();
    return clock_now();
}

double solver_time(Solver *solver, int64_t steps) {
    const double start = solver_start_together(solver);
    solver_advance(solver, steps);
    solver_drain(solver);
    return (clock_now() - start) / (double)steps;
}

const char *solver_path(const Solver *solver, int direction) {
    return config_word(KEY_TRANSPORT, (int)solver->transport->path[direction]);
}
