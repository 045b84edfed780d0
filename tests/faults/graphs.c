#include "device.h"
#include "record.h"

#include <stdlib.h>

enum { MOST_EVENTS = 1024 };

typedef struct {
    OpList ops;
    int64_t exchanges;
    Graph *real; // NULL on the emulator
} Recording;

// Per lane, how many of its captured kernels, copies and signals come before some point.
typedef struct {
    int work[LANES];
} Clock;

// An event whose latest record was captured. CUDA lets only that capture wait for it.
typedef struct {
    const Event *event;
    int capture;
    Clock clock;
} CapturedEvent;

static Recording *recording;
static int captures;
static bool joined[LANES];
static Clock lane_clock[LANES];
static CapturedEvent captured[MOST_EVENTS];
static int captured_count;

static CapturedEvent *find_captured(const Event *event) {
    for (int i = 0; i < captured_count; i++)
        if (captured[i].event == event)
            return &captured[i];
    return NULL;
}

void graphs_forget_event(const Event *event) {
    CapturedEvent *entry = find_captured(event);
    if (entry)
        *entry = captured[--captured_count];
}

void graphs_check_event(const Event *event, const char *use) {
    if (find_captured(event))
        fatal("capture rule: %s an event that was last recorded in a capture", use);
}

bool graphs_capturing(void) {
    return recording != NULL;
}

static void capture_wait(const Op *op) {
    const CapturedEvent *entry = find_captured(op->event);
    if (!entry || entry->capture != captures)
        fatal("capture rule: lane %d waits for an event from outside the capture", op->lane);
    joined[op->lane] = true;
    for (int lane = 0; lane < LANES; lane++)
        lane_clock[op->lane].work[lane] =
            (int)larger(lane_clock[op->lane].work[lane], entry->clock.work[lane]);
}

static void capture(const Op *op) {
    if (op->kind == OP_WAIT) {
        capture_wait(op);
    } else if (!joined[op->lane]) {
        fatal("capture rule: lane %d is used before it has joined the capture", op->lane);
    } else if (op->kind == OP_RECORD) {
        graphs_forget_event(op->event);
        if (captured_count == MOST_EVENTS)
            fatal("more than %d captured events", MOST_EVENTS);
        captured[captured_count++] = (CapturedEvent){op->event, captures, lane_clock[op->lane]};
    } else {
        lane_clock[op->lane].work[op->lane]++;
    }
    op_list_append(&recording->ops, op);
    recording->exchanges += op->ends_exchange;
}

void graphs_capture(const Op *op) {
    if (recording)
        capture(op);
    else if (op->kind == OP_RECORD)
        graphs_forget_event(op->event);
    else if (op->kind == OP_WAIT)
        graphs_check_event(op->event, "a lane waits for");
    if (!recording || !tested.emulated)
        inject(op);
}

static void begin(Device *device) {
    recording = allocate(1, sizeof *recording);
    captures++;
    for (int lane = 0; lane < LANES; lane++) {
        joined[lane] = lane == LANE_BULK;
        lane_clock[lane] = (Clock){0};
    }
    if (!tested.emulated)
        tested.inner.graph->begin(device);
}

static Graph *end(Device *device) {
    for (int lane = 0; lane < LANES; lane++)
        if (lane_clock[LANE_BULK].work[lane] != lane_clock[lane].work[lane])
            fatal("capture rule: the bulk lane never waits for the end of lane %d", lane);
    Recording *whole = recording;
    recording = NULL;
    if (!tested.emulated)
        whole->real = tested.inner.graph->end(device);
    return (Graph *)whole;
}

static void launch(Device *device, Lane lane, Graph *graph) {
    const Recording *whole = (const Recording *)graph;
    if (whole->real && !inject_claims(whole->exchanges)) {
        tested.inner.graph->launch(device, lane, whole->real);
        return;
    }
    record_note("launch", graph, 0);
    for (const Op *op = whole->ops.first; op; op = op->next) {
        Op node = *op;
        node.lane = op->lane == LANE_BULK ? (int)lane : op->lane + LANES;
        inject(&node);
    }
}

static void graph_free(Device *device, Graph *graph) {
    Recording *whole = (Recording *)graph;
    if (!whole)
        return;
    if (whole->real)
        tested.inner.graph->free(device, whole->real);
    while (whole->ops.first)
        op_list_drop_first(&whole->ops);
    free(whole);
}

const GraphOps graphs_ops = {begin, end, launch, graph_free};
