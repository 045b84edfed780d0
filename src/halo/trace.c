#include "halo/trace.h"

#include "util/clock.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// Enough to pack, copy out, copy in and unpack every message on its own. More are made if needed.
enum { SPANS_PER_EXCHANGE = 4 * DIRECTIONS + 4 };

enum { CLOCK_READINGS = 8 };

typedef struct {
    Span span; // with NAN for times that are still in the events
    Event *begin, *end;
} TimedSpan;

struct Trace {
    Device *device;
    int count, capacity;
    TimedSpan *entries;
    int open[PHASES]; // the entry of each phase's latest span
    int step;
    Event *anchor, *spare_anchor;
    double anchor_time; // when the device reached the anchor, on the host's clock
};

static void reserve(Trace *trace, int capacity) {
    trace->entries = grow(trace->entries, (size_t)capacity, sizeof *trace->entries);
    for (; trace->capacity < capacity; trace->capacity++)
        trace->entries[trace->capacity] =
            (TimedSpan){.begin = trace->device->event_create(trace->device, true),
                        .end = trace->device->event_create(trace->device, true)};
}

Trace *trace_create(Device *device, int exchanges) {
    Trace *trace = allocate(1, sizeof *trace);
    trace->device = device;
    trace->anchor = device->event_create(device, true);
    trace->spare_anchor = device->event_create(device, true);
    reserve(trace, exchanges * SPANS_PER_EXCHANGE);
    return trace;
}

void trace_free(Trace *trace) {
    Device *device = trace->device;
    for (int i = 0; i < trace->capacity; i++) {
        device->event_free(device, trace->entries[i].begin);
        device->event_free(device, trace->entries[i].end);
    }
    device->event_free(device, trace->anchor);
    device->event_free(device, trace->spare_anchor);
    free(trace->entries);
    free(trace);
}

static void await(Device *device, Event *event) {
    while (!device->reached(device, event))
        device->progress(device);
}

// Ties the device's clock to the host's: an idle lane reaches an event between two readings of the
// host's clock. We keep the try whose readings are closest.
void trace_start(Trace *trace) {
    Device *device = trace->device;
    double closest = INFINITY;
    for (int reading = 0; reading < CLOCK_READINGS; reading++) {
        Event *event = trace->spare_anchor;
        const double before = clock_now();
        device->record(device, LANE_BULK, event);
        await(device, event);
        const double gap = clock_now() - before;
        if (gap < closest) {
            closest = gap;
            trace->spare_anchor = trace->anchor;
            trace->anchor = event;
            trace->anchor_time = before + gap / 2;
        }
    }
    trace->count = 0;
    trace->step = -1;
}

static TimedSpan *add_span(Trace *trace, Phase phase, const char *lane, double begin, double end) {
    if (trace->count == trace->capacity)
        reserve(trace, trace->capacity + SPANS_PER_EXCHANGE);
    TimedSpan *entry = &trace->entries[trace->count++];
    entry->span =
        (Span){.step = trace->step, .phase = phase, .begin = begin, .end = end, .alone = NAN};
    snprintf(entry->span.lane, sizeof entry->span.lane, "%s", lane);
    return entry;
}

void trace_begin(Trace *trace, Lane lane, Phase phase) {
    static const char *const lane_names[LANES] = {"bulk", "boundary", "copy_out", "copy_in"};
    if (!trace)
        return;
    trace->open[phase] = trace->count;
    const TimedSpan *entry = add_span(trace, phase, lane_names[lane], NAN, NAN);
    trace->device->record(trace->device, lane, entry->begin);
}

void trace_end(Trace *trace, Lane lane, Phase phase) {
    if (trace)
        trace->device->record(trace->device, lane, trace->entries[trace->open[phase]].end);
}

void trace_on_host(Trace *trace, Phase phase, double begin, double end) {
    if (trace)
        add_span(trace, phase, phase == PHASE_REDUCTION ? "reduction" : "mpi", begin, end);
}

void trace_next_step(Trace *trace) {
    if (trace)
        trace->step++;
}

static double host_time_of(const Trace *trace, Event *event) {
    Device *device = trace->device;
    await(device, event);
    return trace->anchor_time + device->seconds_between(device, trace->anchor, event);
}

Span *trace_collect(Trace *trace, int *count) {
    Span *spans = allocate((size_t)trace->count, sizeof *spans);
    for (int i = 0; i < trace->count; i++) {
        const TimedSpan *entry = &trace->entries[i];
        spans[i] = entry->span;
        if (isnan(spans[i].begin)) {
            spans[i].begin = host_time_of(trace, entry->begin);
            spans[i].end = host_time_of(trace, entry->end);
        }
    }
    *count = trace->count;
    return spans;
}
