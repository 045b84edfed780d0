#include "app/loop.h"

#include "analysis/tails.h"
#include "app/watchdog.h"
#include "util/wait.h"

#include <math.h>
#include <stdlib.h>

// Progress lines come further and further apart, so that a day's run logs a few hundred.
static const double SHORTEST_GAP = 2, LONGEST_GAP = 300, GAP_SHARE = 0.25;

// Tells standard error how far a long run has come, in whole lines that suit a log file.
typedef struct {
    const char *name; // of a step
    bool silent;
    int64_t first_step, last_step;
    double started_at, last_line; // the second is in seconds after the first
    const Solver *solve;          // if its tolerance can end the run
    double last_residual;
} Progress;

static Phrase duration(double seconds) {
    const long long whole = llround(seconds);
    return text_format("%lld:%02lld:%02lld", whole / 3600, whole / 60 % 60, whole % 60);
}

// If the residual goes on falling as it has since the last line, unless `steps` ends the solve
// first.
static Phrase solve_eta(Progress *progress, double since_last, double until_last_step) {
    const Config *config = progress->solve->config;
    const double residual = solver_own_residual(progress->solve);
    const double fallen = log(progress->last_residual / residual),
                 to_fall = fmax(0, log(residual / config->tolerance));
    const double seconds = fmin(fallen > 0 ? since_last * to_fall / fallen : INFINITY,
                                config_is_unlimited(config) ? INFINITY : until_last_step);
    progress->last_residual = residual;
    return text_format("relative residual %.1e, ETA %s", residual,
                       seconds < 1e9 ? duration(seconds).text : "unknown");
}

static void progress_update(Progress *progress, int64_t step) {
    if (progress->silent || step <= progress->first_step || step >= progress->last_step)
        return;
    const double elapsed = clock_now() - progress->started_at, last = progress->last_line;
    if (elapsed - last < fmax(SHORTEST_GAP, fmin(GAP_SHARE * last, LONGEST_GAP)))
        return;
    const double per_step = elapsed / (double)(step - progress->first_step);
    const double left = per_step * (double)(progress->last_step - step);
    if (progress->solve)
        fprintf(stderr, "haloapp: %s %lld, elapsed %s, %s\n", progress->name, (long long)step,
                duration(elapsed).text, solve_eta(progress, elapsed - last, left).text);
    else
        fprintf(stderr, "haloapp: %s %lld of %lld (%.0f%%), elapsed %s, ETA %s\n", progress->name,
                (long long)step, (long long)progress->last_step,
                floor(100 * (double)step / (double)progress->last_step), duration(elapsed).text,
                duration(left).text);
    progress->last_line = elapsed;
}

// More events than batches in flight, so that reading the oldest never holds the host back.
enum { EVENTS = BATCHES_AHEAD + 3 };

// Between two events, so that they cost little however short a step is.
static const double SHORTEST_SPAN_SECONDS = 1e-3;

struct Loop {
    Watcher watcher;
    double polled_at; // a long gap between two polls shows that this rank held the others up
    Tails tails;

    Solver *solver;
    Device *device;
    GpuMeter *meter;
    Results *results;
    Progress progress;
    double seconds; // on this rank

    Event *event[EVENTS];
    int64_t event_step[EVENTS]; // counted from the samples' origin
    int64_t events_recorded, events_read;
    double sample_seconds[MAX_SAMPLES];
};

static void note_absence(Watcher *watcher, double now, double waited) {
    (void)waited;
    Loop *loop = (Loop *)watcher;
    Stall *stall = &loop->results->own.stall;
    if (now - loop->polled_at > stall->absent_seconds)
        stall->absent_seconds = now - loop->polled_at;
    loop->polled_at = now;
}

// Each sample ends with an event, which on a GPU costs several microseconds. So a small box's steps
// share a sample, as far as that leaves enough of them to show the run's scatter.
static int64_t fewest_steps_per_sample(const Solver *solver, int64_t foreseen) {
    enum { UPDATES = 1 << 26, MOST_STEPS = 128, LEAST_SAMPLES = 10 }; // UPDATES take an H100 0.4 ms
    const Config *config = solver->config;
    const double updates = config_global_values(config) / solver->comm->ranks * config->work;
    const int64_t steps =
        smaller((int64_t)fmin(UPDATES / updates, MOST_STEPS), foreseen / LEAST_SAMPLES);
    const int64_t batch = engine_info(solver->engine)->batch_steps;
    return config->backend == BACKEND_CUDA ? larger(1, steps / batch * batch) : 1;
}

Loop *loop_create(Solver *solver, GpuMeter *meter, Results *results, bool silent) {
    const Config *config = solver->config;
    const int64_t first = results->summary.step, last = config->steps;
    Loop *loop = allocate(1, sizeof *loop);
    loop->watcher.turn = note_absence;
    loop->solver = solver;
    loop->device = solver->level.device;
    loop->meter = meter;
    loop->results = results;
    loop->progress = (Progress){"step", silent, first, last, .started_at = clock_now()};
    if (config_traits(config)->converges) {
        loop->progress.solve = solver;
        loop->progress.last_residual = solver_own_residual(solver);
    }
    for (int i = 0; i < EVENTS; i++)
        loop->event[i] = loop->device->event_create(loop->device, true);
    results->summary.first_step = first;
    // Reductions on the device fall on multiples of the step, and the graphs are recorded for that.
    const EngineInfo *info = engine_info(solver->engine);
    results->sample_origin = first - (info->reduces_on_device ? first % info->batch_steps : 0);
    const int64_t foreseen = config_traits(config)->converges ? 0 : last - results->sample_origin;
    const int64_t fewest = fewest_steps_per_sample(solver, foreseen);
    results->steps_per_sample =
        round_up(larger(fewest, divide_up(foreseen, MAX_SAMPLES)), info->batch_steps);
    return loop;
}

void loop_free(Loop *loop) {
    for (int i = 0; i < EVENTS; i++)
        loop->device->event_free(loop->device, loop->event[i]);
    free(loop);
}

void loop_warm_up(Solver *solver, bool silent, Stop *stop) {
    Engine *engine = solver->engine;
    const int64_t steps = solver->config->warmup, batch = engine_info(engine)->batch_steps;
    Progress progress = {"warm-up step", silent, .last_step = steps, .started_at = clock_now()};
    stop_begin_steps(stop, steps);
    for (int64_t done = 0;
         done < steps && stop_may_reach(stop, engine, smaller(done + batch, steps));
         done += batch) {
        solver_advance(solver, smaller(batch, steps - done));
        progress_update(&progress, done + batch);
    }
    engine_drain(engine);
    stop_end_steps(stop);
}

// For a solve, whose length nobody knows. All the samples are full.
static void merge_samples(Loop *loop) {
    Results *results = loop->results;
    results->steps_per_sample *= 2;
    for (int i = 0; i < MAX_SAMPLES; i++) {
        const double *pair = &loop->sample_seconds[2 * (i % (MAX_SAMPLES / 2))];
        loop->sample_seconds[i] = i < MAX_SAMPLES / 2 ? pair[0] + pair[1] : 0;
        results->step_seconds[i] =
            loop->sample_seconds[i] /
            (double)results_steps_between(results, i * results->steps_per_sample,
                                          (i + 1) * results->steps_per_sample);
    }
}

// Adds the time between the two oldest events to its sample, and to the tails.
static void read_event(Loop *loop) {
    Results *results = loop->results;
    const int64_t begin = loop->events_read % EVENTS, end = ++loop->events_read % EVENTS;
    if (loop->event_step[begin] == MAX_SAMPLES * results->steps_per_sample)
        merge_samples(loop);
    const int64_t sample = loop->event_step[begin] / results->steps_per_sample;
    engine_wait(loop->solver->engine, loop->event[end]);
    const double seconds =
        loop->device->seconds_between(loop->device, loop->event[begin], loop->event[end]);
    const int64_t steps = loop->event_step[end] - loop->event_step[begin];
    tails_add(&loop->tails, seconds, steps);
    Stall *stall = &results->own.stall;
    stall->spans = loop->tails.spans;
    if (seconds > stall->seconds) {
        stall->seconds = seconds;
        stall->steps = steps;
        stall->step = results->sample_origin + loop->event_step[end];
    }
    loop->sample_seconds[sample] += seconds;
    results->step_seconds[sample] =
        loop->sample_seconds[sample] /
        (double)results_steps_between(results, sample * results->steps_per_sample,
                                      loop->event_step[end]);
    results->step_samples = (int)sample + 1;
}

static void record_event(Loop *loop, int64_t step) {
    if (loop->events_recorded - loop->events_read == EVENTS)
        read_event(loop);
    const int64_t index = loop->events_recorded++ % EVENTS;
    loop->device->record(loop->device, LANE_BULK, loop->event[index]);
    loop->event_step[index] = step;
}

void loop_run(Loop *loop, int64_t step, Stop *stop) {
    Engine *engine = loop->solver->engine;
    Summary *summary = &loop->results->summary;
    const int64_t first = loop->results->sample_origin, goal = step - first,
                  batch = engine_info(engine)->batch_steps;
    int64_t done = summary->step - first;
    if (done >= goal)
        return;

    gpu_meter_start(loop->meter);
    const double start = loop->polled_at = engine_start_timing(engine, PARTS_ALL);
    double recorded_at = start;
    int64_t recorded = done;
    loop->events_read = loop->events_recorded;
    record_event(loop, done);
    stop_begin_steps(stop, goal);
    wait_add_watcher(&loop->watcher);
    while (done < goal && !solver_finished(loop->solver)) {
        const int64_t steps = smaller(batch - done % batch, goal - done);
        if (!stop_may_reach(stop, engine, done + steps))
            break;
        const int64_t taken = solver_advance(loop->solver, steps);
        if (!taken)
            break;
        done += taken;
        loop->results->exchanges += divide_up(taken, loop->solver->config->fuse);
        if (done % loop->results->steps_per_sample == 0 ||
            loop->polled_at - recorded_at >= SHORTEST_SPAN_SECONDS) {
            record_event(loop, recorded = done);
            recorded_at = loop->polled_at;
        }
        progress_update(&loop->progress, first + done);
    }
    if (done > recorded)
        record_event(loop, done);
    engine_drain(engine);
    const double seconds = clock_now() - start;
    loop->seconds += seconds;
    wait_remove_watcher(&loop->watcher);
    gpu_meter_stop(loop->meter, seconds);
    stop_end_steps(stop);

    while (loop->events_read + 1 < loop->events_recorded)
        read_event(loop);
    const Comm *comm = &engine_info(engine)->comm;
    summary->step = first + done;
    const double made = (double)(summary->step - summary->first_step);
    if (made > 0) {
        summary->seconds_per_step = comm_max(comm, loop->seconds) / made;
        summary->joules_per_step = gpu_meter_joules(loop->meter) / made;
    }
    loop->results->own.gpu = gpu_meter_state(loop->meter);
    tails_summarise(&loop->tails, comm, summary);
    loop->results->own.stall.cut_off_seconds = watchdog_cut_off_seconds();
}
