// Times the step's parts and its links, and draws the conclusions.
#include "analysis/benchmark.h"
#include "analysis/findings.h"
#include "analysis/statistics.h"
#include "device/contention.h"

#include <math.h>
#include <stdlib.h>

static const double PARTS_BUDGET_SECONDS = 0.3, GPU_WATCH_SECONDS = 0.02;
enum { LEAST_EXCHANGES = 2, MOST_EXCHANGES = 512, LEAST_ROUNDS = 3, MOST_ROUNDS = 7 };
enum { CONFIRMATIONS = 3 };

Results *analysis_start(const Engine *engine) {
    const EngineInfo *info = engine_info(engine);
    const Machine *machine = info->options.machine;
    const HaloPlan *plan = info->options.plan;
    Results *results = results_create();
    results->box = plan->box;
    results->own.info = machine->own;
    results->own.host = machine->host_of_rank[info->comm.rank];
    results->own.failed_links = __builtin_popcount(info->failed);
    results->own.mpi_sends = info->mpi_sends;
    results->own.no_interior = info->no_interior;
    results->own.cells = box_cells(plan->box);

    int64_t direct = 0, to_other_hosts = 0;
    FOR_EACH_DIRECTION(direction, plan->messages) {
        const Neighbour *neighbour = &plan->neighbour[direction];
        if (machine->host_of_rank[neighbour->peer] != results->own.host)
            to_other_hosts += (int64_t)neighbour->send_bytes;
        direct += transport_has(info->path[direction], TRANSPORT_IS_DIRECT);
    }
    Summary *summary = &results->summary;
    summary->direct_messages = comm_sum_count(&info->comm, direct);
    summary->mpi_messages =
        comm_sum_count(&info->comm, __builtin_popcount(plan->messages) - direct);
    summary->mpi_sends = comm_sum_count(&info->comm, info->mpi_sends);
    summary->message_bytes = comm_max_count(&info->comm, (int64_t)plan->message_bytes);
    summary->network_bytes =
        comm_max_count(&info->comm, comm_sum_count(&machine->host_comm, to_other_hosts));
    summary->ranks = info->comm.ranks;
    summary->emulated =
        info->options.settings.link_latency_us > 0 || info->options.settings.link_bandwidth_gbs > 0;
    summary->reductions_on_device = info->reduces_on_device;
    summary->one_pass = info->one_pass;
    summary->one_piece = comm_any(&info->comm, info->one_piece);
    summary->reserved_sms = (int)comm_min_count(&info->comm, info->options.device->reserved_sms);
    summary->hosts = machine->hosts;
    summary->gpus = machine->gpus;
    summary->ranks_per_gpu = machine->ranks_per_gpu;
    summary->mps = machine->mps ? ANSWER_YES : machine->mps_unknown ? ANSWER_UNKNOWN : ANSWER_NO;
    summary->shares_cores = machine->shares_cores;
    return results;
}

static Benchmark steps_benchmark(Engine *engine, StepMode mode, Permit *permit) {
    const EngineInfo *info = engine_info(engine);
    const int64_t exchanges = info->batch_steps / info->options.settings.fuse;
    Benchmark batches = benchmark_of_steps(engine, mode, info->batch_steps);
    batches.least = divide_up(LEAST_EXCHANGES, exchanges);
    batches.most = divide_up(MOST_EXCHANGES, exchanges);
    batches.permit = permit;
    return benchmark_calibrated(batches);
}

static bool has_levels(const EngineInfo *info) {
    return info->options.stepper && info->options.stepper->has_levels;
}

// The modes take turns, so that a drifting clock or a passing job affects them all alike.
// False if `permit` cut it short: fewer rounds would say nothing of the noise.
static bool time_parts(Engine *engine, Results *results, Permit *permit) {
    enum { COMPUTE, EXCHANGE, OTHER_SCHEDULE, STEP, REDUCING, REDUCTIONS, MODES };
    const EngineInfo *info = engine_info(engine);
    const Schedule own = info->options.settings.schedule;
    const bool serial = own == SCHEDULE_SERIAL;
    const StepMode modes[MODES] = {
        {.parts = PARTS_BULK, .schedule = own},
        {.parts = PARTS_EXCHANGE, .schedule = own},
        {.parts = PARTS_ALL, .schedule = serial ? SCHEDULE_OVERLAP : SCHEDULE_SERIAL},
        {.parts = PARTS_ALL, .schedule = own},
        {.parts = PARTS_BULK | PARTS_REDUCTIONS, .schedule = own},
        {.parts = PARTS_REDUCTIONS, .schedule = own}};
    const int count = info->options.stepper ? MODES : REDUCING;
    Benchmark benchmarks[MODES];
    for (int i = 0; i < count; i++)
        benchmarks[i] = steps_benchmark(engine, modes[i], permit);

    double seconds[MODES][MOST_ROUNDS], own_compute[MOST_ROUNDS], spent = 0;
    int done = 0;
    for (int rounds = 1; done < rounds;) {
        for (int i = 0; i < count; i++) {
            const Timing time = benchmark_time(&benchmarks[i]);
            spent += time.spent;
            seconds[i][done] = time.all;
            if (i == COMPUTE)
                own_compute[done] = time.own;
        }
        rounds = benchmark_rounds(PARTS_BUDGET_SECONDS, spent / ++done, LEAST_ROUNDS, MOST_ROUNDS);
    }

    if (isnan(spent))
        return false;

    const int reduced = count == MODES ? done : 0;
    if (reduced)
        results->summary.reduction_seconds = statistics_estimate(seconds[REDUCTIONS], done).value *
                                             info->options.settings.fuse /
                                             (double)info->options.stepper->period;
    results->parts = (PartTimes){statistics_estimate(seconds[COMPUTE], done),
                                 statistics_estimate(seconds[EXCHANGE], done),
                                 statistics_estimate(seconds[STEP], done),
                                 statistics_estimate(seconds[REDUCING], reduced),
                                 NAN,
                                 statistics_estimate(seconds[OTHER_SCHEDULE], done)};
    results->summary.compute_seconds = results->parts.compute.value;
    results->summary.exchange_seconds = results->parts.exchange.value;
    results->summary.serial_seconds =
        (serial ? results->parts.step : results->parts.other_schedule).value;
    results->own.compute_seconds = statistics_estimate(own_compute, done).value;
    results->own.best_compute_seconds = own_compute[0]; // sorted by now
    if (results->summary.network_bytes && !has_levels(info))
        results->summary.network_gbs =
            1e-9 * (double)results->summary.network_bytes /
            (results->summary.exchange_seconds * info->options.settings.fuse);
    return true;
}

static bool time_computing_again(Engine *engine, Results *results, Permit *permit) {
    StepMode mode = engine_mode(engine);
    mode.parts = PARTS_BULK;
    Benchmark computing = steps_benchmark(engine, mode, permit);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const double seconds = benchmark_time(&computing).own;
        if (isnan(seconds))
            return false;
        results->own.best_compute_seconds = fmin(results->own.best_compute_seconds, seconds);
    }
    return true;
}

// Where the job's own ranks take turns on the GPU, they would be the other work.
static void watch_gpu(Engine *engine, RankEvidence *own) {
    Device *device = engine_info(engine)->options.device;
    if (!device->contention || device->options.time_sliced)
        return;
    engine_drain(engine);
    const Contention seen = device->contention(device, GPU_WATCH_SECONDS);
    own->gpu_taken_share = fmax(own->gpu_taken_share, contention_share(seen));
    own->gpu_turn_seconds = fmax(own->gpu_turn_seconds, seen.queued / fmax(1, seen.switches));
}

// Collective. A halo is `fuse` radii deep, and no box may be thinner than that.
static int most_fuse(const EngineInfo *info) {
    const int64_t *size = info->options.plan->layout->size;
    const int64_t thinnest =
        comm_min_count(&info->comm, smaller(size[AXIS_X], smaller(size[AXIS_Y], size[AXIS_Z])));
    return (int)smaller(info->options.settings.most_fuse,
                        thinnest / larger(1, info->options.settings.radius));
}

static void draw_findings(const Engine *engine, Results *results, bool for_library,
                          const char *resident) {
    const EngineInfo *info = engine_info(engine);
    const EngineSettings *settings = &info->options.settings;
    const DeviceOptions *device = &info->options.device->options;
    RankEvidence *ranks =
        info->comm.rank == 0 ? allocate((size_t)info->comm.ranks, sizeof *ranks) : NULL;
    MPI_WAIT(MPI_Igather, &results->own, sizeof *ranks, MPI_BYTE, ranks, sizeof *ranks, MPI_BYTE, 0,
             info->comm.mpi);
    const RunSetup setup = {device->backend,
                            device->priority,
                            info->transport,
                            settings->schedule,
                            settings->launch_first,
                            settings->fuse,
                            most_fuse(info),
                            info->graphs,
                            info->sweeps_whole,
                            for_library,
                            resident,
                            info->options.stepper ? info->options.stepper->advice : NULL};
    if (ranks)
        findings_draw(&setup, ranks, results);
    free(ranks);
}

static bool found(const Engine *engine, const Results *results, const char *code) {
    return comm_any(&engine_info(engine)->comm, results_have_finding(results, code));
}

// Blame needs evidence that repeats. Best times only improve, so one good timing clears a suspect.
static bool confirm_suspects(Engine *engine, Results *results, LinkTimes *links, Permit *permit) {
    for (int again = 0; again < CONFIRMATIONS; again++) {
        draw_findings(engine, results, false, "");
        const bool slow_ranks = found(engine, results, "slow_ranks"),
                   slow_links = found(engine, results, "slow_links");
        if (!slow_ranks && !slow_links)
            break;
        watch_gpu(engine, &results->own);
        if ((slow_ranks && !time_computing_again(engine, results, permit)) ||
            (slow_links && !analysis_time_links(engine, results, links, permit)))
            return again > 0;
    }
    return true;
}

// The vector passes wait for the exchange, so they hide none of it.
static void find_cover(const EngineInfo *info, Results *results) {
    const double bulk = results->phases[PHASE_BULK].mean,
                 vectors = fmax(0, results->phases[PHASE_VECTORS].mean);
    const double stencil = results->parts.compute.value * bulk / (bulk + vectors);
    results->parts.cover = info->options.stepper->pipelined && !info->reduces_on_device
                               ? fmax(stencil, results->summary.reduction_seconds)
                               : stencil;
}

void analysis_measure(Engine *engine, Results *results, Permit *permit) {
    const Contention before = contention_now();
    if (!time_parts(engine, results, permit))
        return;
    results->own.queued_share = contention_share(contention_since(before));
    watch_gpu(engine, &results->own);
    // One resident kernel has no phases to trace.
    if (engine_mode(engine).schedule != SCHEDULE_RESIDENT && !has_levels(engine_info(engine)))
        analysis_trace(engine, results, permit);
    if (engine_info(engine)->options.stepper)
        find_cover(engine_info(engine), results);
    analysis_time_launch(engine, results, permit);
    LinkTimes links;
    for (int direction = 0; direction < DIRECTIONS; direction++)
        links.best[direction] = (RoundTrips){NAN, NAN, NAN};
    results->unconfirmed = !analysis_time_links(engine, results, &links, permit) ||
                           !confirm_suspects(engine, results, &links, permit);
}

void analysis_conclude(const Engine *engine, Results *results, bool for_library,
                       const char *resident) {
    const EngineSettings *settings = &engine_info(engine)->options.settings;
    // The parts were timed in whole groups of fused steps.
    const bool comparable = !results_fuse_cut_short(results, settings->fuse);
    // In one piece, all that would seem hidden is the separate pack of the exchange alone.
    const bool only_packs = results->summary.one_piece && engine_info(engine)->sweep_packs;
    statistics_overlap(&results->summary, &results->parts,
                       comparable && settings->schedule == SCHEDULE_OVERLAP && !only_packs);
    // The library's step also pays for splitting the caller's kernel, which may cost any amount.
    if (comparable && !for_library && statistics_contradict(&results->summary))
        statistics_call_noise(&results->summary);
    statistics_drop_hidden_in_noise(&results->summary, &results->parts);
    draw_findings(engine, results, for_library, resident);
}
