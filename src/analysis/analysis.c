// Times the step's parts and its links, and draws the conclusions.
#include "analysis/benchmark.h"
#include "analysis/findings.h"
#include "analysis/statistics.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const double PARTS_BUDGET_SECONDS = 0.3, LINKS_BUDGET_SECONDS = 0.05;
enum { LEAST_EXCHANGES = 2, MOST_EXCHANGES = 512, LEAST_ROUNDS = 3, MOST_ROUNDS = 7 };

Results *analysis_start(const Engine *engine) {
    const EngineInfo *info = engine_info(engine);
    const Machine *machine = info->options.machine;
    const HaloPlan *plan = info->options.plan;
    Results *results = results_create();
    results->box = plan->box;
    results->own.info = machine->own;
    results->own.host = machine->host_of_rank[info->comm.rank];
    results->own.cells = box_cells(plan->box);

    int64_t direct = 0;
    FOR_EACH_DIRECTION(direction, plan->messages) {
        direct += transport_has(info->path[direction], TRANSPORT_IS_DIRECT);
    }
    Summary *summary = &results->summary;
    summary->direct_messages = comm_sum_count(&info->comm, direct);
    summary->mpi_messages =
        comm_sum_count(&info->comm, __builtin_popcount(plan->messages) - direct);
    summary->message_bytes = comm_max_count(&info->comm, (int64_t)plan->message_bytes);
    summary->ranks = info->comm.ranks;
    summary->emulated =
        info->options.settings.link_latency_us > 0 || info->options.settings.link_bandwidth_gbs > 0;
    summary->one_pass = info->one_pass;
    summary->hosts = machine->hosts;
    summary->gpus = machine->gpus;
    summary->ranks_per_gpu = machine->ranks_per_gpu;
    summary->mps = machine->mps;
    summary->shares_cores = machine->shares_cores;
    return results;
}

static void queue_batches(const Benchmark *benchmark) {
    engine_advance_as(benchmark->engine, benchmark->mode,
                      benchmark->repeats * engine_info(benchmark->engine)->batch_steps);
}

// The modes take turns, so that a drifting clock or a passing job affects them all alike.
static void time_parts(Engine *engine, Results *results) {
    enum { COMPUTE, EXCHANGE, SERIAL, STEP, MODES };
    const EngineInfo *info = engine_info(engine);
    const Schedule own = info->options.settings.schedule;
    const StepMode modes[MODES] = {{PARTS_BULK, own, NULL},
                                   {PARTS_EXCHANGE, own, NULL},
                                   {PARTS_ALL, SCHEDULE_SERIAL, NULL},
                                   {PARTS_ALL, own, NULL}};
    const int64_t exchanges = info->batch_steps / info->options.settings.fuse;
    Benchmark benchmarks[MODES];
    for (int i = 0; i < MODES; i++)
        benchmarks[i] = benchmark_calibrated((Benchmark){
            engine, queue_batches, modes[i], .least = divide_up(LEAST_EXCHANGES, exchanges),
            .most = divide_up(MOST_EXCHANGES, exchanges)});

    double seconds[MODES][MOST_ROUNDS], own_compute[MOST_ROUNDS], spent = 0;
    int done = 0;
    for (int rounds = 1; done < rounds;) {
        for (int i = 0; i < MODES; i++) {
            const Timing time = benchmark_time(&benchmarks[i]);
            spent += time.spent;
            seconds[i][done] = time.all / (double)info->batch_steps;
            if (i == COMPUTE)
                own_compute[done] = time.own / (double)info->batch_steps;
        }
        rounds = benchmark_rounds(PARTS_BUDGET_SECONDS, spent / ++done, LEAST_ROUNDS, MOST_ROUNDS);
    }

    results->parts = (PartTimes){statistics_estimate(seconds[COMPUTE], done),
                                 statistics_estimate(seconds[EXCHANGE], done),
                                 statistics_estimate(seconds[STEP], done)};
    results->summary.compute_seconds = results->parts.compute.value;
    results->summary.exchange_seconds = results->parts.exchange.value;
    results->summary.serial_seconds = statistics_estimate(seconds[SERIAL], done).value;
    results->own.compute_seconds = statistics_estimate(own_compute, done).value;
    results->own.best_compute_seconds = own_compute[0]; // sorted by now
}

static void time_links(Engine *engine, RankEvidence *own) {
    const EngineInfo *info = engine_info(engine);
    const HaloPlan *plan = info->options.plan;
    Directions anywhere = plan->messages;
    MPI_CHECK(MPI_Allreduce(MPI_IN_PLACE, &anywhere, 1, MPI_UINT32_T, MPI_BOR, info->comm.mpi));

    double best[DIRECTIONS];
    for (int direction = 0; direction < DIRECTIONS; direction++)
        best[direction] = NAN;
    const double start = clock_now();
    for (int round = 1, rounds = 1; round <= rounds; round++) {
        FOR_EACH_DIRECTION(direction, anywhere) {
            best[direction] = fmin(best[direction], engine_time_link(engine, direction));
        }
        rounds = benchmark_rounds(LINKS_BUDGET_SECONDS,
                                  comm_max(&info->comm, clock_now() - start) / round, LEAST_ROUNDS,
                                  MOST_ROUNDS);
    }

    own->link_count = 0;
    FOR_EACH_DIRECTION(from, plan->messages) {
        Link *link = &own->links[own->link_count++];
        *link = (Link){.source = plan->neighbour[from].peer,
                       .destination = info->comm.rank,
                       .direction = direction_opposite(from),
                       .bytes = (int64_t)plan->neighbour[from].bytes,
                       .seconds = best[direction_opposite(from)]};
        snprintf(link->path, sizeof link->path, "%s", TRANSPORT_NAMES[info->path[from]]);
    }
}

void analysis_measure(Engine *engine, Results *results) {
    time_parts(engine, results);
    analysis_trace(engine, results);
    time_links(engine, &results->own);
    analysis_time_launch(engine, results);
}

void analysis_conclude(const Engine *engine, Results *results, bool for_library) {
    const EngineInfo *info = engine_info(engine);
    const EngineSettings *settings = &info->options.settings;
    const DeviceOptions *device = &info->options.device->options;
    statistics_overlap(&results->summary, &results->parts, settings->schedule == SCHEDULE_OVERLAP);

    RankEvidence *ranks =
        info->comm.rank == 0 ? allocate((size_t)info->comm.ranks, sizeof *ranks) : NULL;
    MPI_CHECK(MPI_Gather(&results->own, sizeof *ranks, MPI_BYTE, ranks, sizeof *ranks, MPI_BYTE, 0,
                         info->comm.mpi));
    const RunSetup setup = {
        device->backend,        device->priority, info->transport, settings->schedule,
        settings->launch_first, settings->fuse,   info->graphs,    for_library};
    if (ranks)
        findings_draw(&(Evidence){&setup, &results->summary, ranks, results->parts.compute,
                                  results->parts.exchange, results->parts.step},
                      results);
    free(ranks);
}
