#include "app/loop.h"

#include "report/progress.h"

#include <stdlib.h>

// More marks than batches in flight, so that reading the oldest never holds the host back.
enum { MARKS = BATCHES_AHEAD + 3 };

struct Loop {
    Engine *engine;
    Device *device;
    Results *results;
    Progress progress;
    double seconds; // on this rank

    Event *mark[MARKS];
    int64_t mark_step[MARKS]; // counted from the first step
    int64_t marks_made, marks_read;
    double sample_seconds[MAX_SAMPLES];
};

Loop *loop_create(Engine *engine, Results *results, int64_t last, bool quiet) {
    const EngineInfo *info = engine_info(engine);
    const int64_t first = results->summary.step;
    Loop *loop = allocate(1, sizeof *loop);
    loop->engine = engine;
    loop->device = info->options.device;
    loop->results = results;
    loop->progress = progress_create("step", first, last, quiet || info->comm.rank != 0);
    for (int i = 0; i < MARKS; i++)
        loop->mark[i] = loop->device->event_create(loop->device, true);
    results->summary.first_step = first;
    results->steps_per_sample =
        round_up(larger(1, divide_up(last - first, MAX_SAMPLES)), info->batch_steps);
    return loop;
}

void loop_free(Loop *loop) {
    for (int i = 0; i < MARKS; i++)
        loop->device->event_free(loop->device, loop->mark[i]);
    free(loop);
}

void loop_warm_up(Engine *engine, int64_t steps, bool quiet, Stop *stop) {
    const EngineInfo *info = engine_info(engine);
    const int64_t batch = info->batch_steps;
    Progress progress = progress_create("warm-up step", 0, steps, quiet || info->comm.rank != 0);
    for (int64_t done = 0; done < steps && !stop->reason; done += batch) {
        engine_advance(engine, smaller(batch, steps - done));
        progress_update(&progress, done + batch);
        stop_requested(stop);
    }
}

// Credits the time between the two oldest marks to its sample.
static void read_mark(Loop *loop) {
    Results *results = loop->results;
    const int64_t begin = loop->marks_read % MARKS, end = ++loop->marks_read % MARKS;
    const int64_t sample = loop->mark_step[begin] / results->steps_per_sample;
    engine_wait(loop->engine, loop->mark[end]);
    loop->sample_seconds[sample] +=
        loop->device->seconds_between(loop->device, loop->mark[begin], loop->mark[end]);
    results->step_seconds[sample] =
        loop->sample_seconds[sample] /
        (double)(loop->mark_step[end] - sample * results->steps_per_sample);
    results->step_samples = (int)sample + 1;
}

static void make_mark(Loop *loop, int64_t step) {
    if (loop->marks_made - loop->marks_read == MARKS)
        read_mark(loop);
    const int64_t index = loop->marks_made++ % MARKS;
    loop->device->record(loop->device, LANE_BULK, loop->mark[index]);
    loop->mark_step[index] = step;
}

void loop_run(Loop *loop, int64_t step, Stop *stop) {
    Engine *engine = loop->engine;
    Summary *summary = &loop->results->summary;
    const int64_t first = summary->first_step, goal = step - first,
                  batch = engine_info(engine)->batch_steps;
    int64_t done = summary->step - first;
    if (done >= goal)
        return;

    const double start = engine_start_together(engine);
    loop->marks_read = loop->marks_made;
    make_mark(loop, done);
    for (bool last = false; !last;) {
        const int64_t steps = smaller(batch - done % batch, goal - done);
        engine_advance(engine, steps);
        done += steps;
        last = done == goal || stop_requested(stop);
        if (last || done % loop->results->steps_per_sample == 0)
            make_mark(loop, done);
        progress_update(&loop->progress, first + done);
    }
    engine_drain(engine);
    loop->seconds += clock_now() - start;

    while (loop->marks_read + 1 < loop->marks_made)
        read_mark(loop);
    summary->step = first + done;
    summary->seconds_per_step = comm_max(&engine_info(engine)->comm, loop->seconds) / (double)done;
}
