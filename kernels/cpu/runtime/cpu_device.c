// The backend interface on the host's cores.
#include "cpu/runtime/cpu_device.h"

#include "cpu/runtime/lanes.h"
#include "cpu/runtime/memory.h"

#include <sched.h>
#include <stdlib.h>

typedef struct {
    Backend operations; // first, so that a Backend * is a Cpu *
    Stencil stencil;
    Workshop shop;
    Lanes *lanes;
} Cpu;

static Lanes *lanes_of(Backend *backend) {
    return ((Cpu *)backend)->lanes;
}

static const Workshop *shop_of(Backend *backend) {
    return &((Cpu *)backend)->shop;
}

static void *cpu_allocate(Backend *backend, Memory memory, size_t bytes) {
    (void)memory;
    return fields_allocate(shop_of(backend)->team, bytes);
}

static void cpu_release(Backend *backend, Memory memory, void *pointer) {
    (void)backend, (void)memory;
    fields_release(pointer);
}

// A fused tile computes a margin around itself, a whole cache line of it along x.
static bool cpu_fuses(Backend *backend, int steps, int64_t thickness[AXES]) {
    thickness[AXIS_X] = 4L * CACHE_LINE / shop_of(backend)->value_bytes;
    thickness[AXIS_Y] = thickness[AXIS_Z] = 4L * steps;
    return stencil_fuses(((Cpu *)backend)->stencil) && steps <= MAX_FUSE;
}

static void cpu_sweep(Backend *backend, Lane lane, const Sweep *sweep, const void *from, void *to) {
    int64_t thickness[AXES];
    if (sweep->steps != 1 &&
        (sweep->layout->edge_copies || !cpu_fuses(backend, sweep->steps, thickness)))
        fatal("the CPU backend cannot take these %d steps in one pass", sweep->steps);
    for (int box = 0; box < sweep->box_count; box++) {
        if (!box_cells(sweep->box[box]))
            continue;
        const Task task = task_sweep(shop_of(backend), sweep, sweep->box[box], from, to);
        lanes_add(lanes_of(backend), lane, &task);
    }
    lanes_launch(lanes_of(backend));
}

static void cpu_move(Backend *backend, Lane lane, const Piece *pieces, int count,
                     void *const buffers[BUFFERS]) {
    for (int piece = 0; piece < count; piece++) {
        if (!box_cells(box_of_size(pieces[piece].size)))
            continue;
        const Task task = task_move(shop_of(backend), &pieces[piece], buffers);
        lanes_add(lanes_of(backend), lane, &task);
    }
    lanes_launch(lanes_of(backend));
}

static void launch_one(Backend *backend, Lane lane, Task task) {
    lanes_add(lanes_of(backend), lane, &task);
    lanes_launch(lanes_of(backend));
}

static void cpu_copy(Backend *backend, Lane lane, void *to, const void *from, size_t bytes) {
    launch_one(backend, lane, task_copy(to, from, bytes, false));
}

static void cpu_copy_kernel(Backend *backend, Lane lane, void *to, const void *from, size_t bytes) {
    launch_one(backend, lane, task_copy(to, from, bytes, true));
}

static Event *cpu_event_create(Backend *backend, bool timed) {
    (void)backend;
    return lanes_event_create(timed);
}

static void cpu_event_free(Backend *backend, Event *event) {
    lanes_event_free(lanes_of(backend), event);
}

static void cpu_record(Backend *backend, Lane lane, Event *event) {
    lanes_record(lanes_of(backend), lane, event);
}

static void cpu_wait(Backend *backend, Lane lane, Event *event) {
    lanes_wait(lanes_of(backend), lane, event);
}

static bool cpu_reached(Backend *backend, Event *event) {
    return lanes_reached(lanes_of(backend), event);
}

static double cpu_seconds_between(Backend *backend, Event *begin, Event *end) {
    return lanes_seconds_between(lanes_of(backend), begin, end);
}

static void cpu_progress(Backend *backend) {
    if (!lanes_run_slice(lanes_of(backend)) && shop_of(backend)->team.shares_cores)
        sched_yield();
}

static void cpu_fill(Backend *backend, const Layout *layout, void *field, const Formula *formula) {
    fields_fill(shop_of(backend), layout, field, formula);
}

static Survey cpu_survey(Backend *backend, const Layout *layout, const void *field,
                         const Formula *formula) {
    return fields_survey(shop_of(backend), layout, field, formula);
}

static void cpu_poison(Backend *backend, void *memory, size_t bytes) {
    fields_set_bytes(shop_of(backend)->team, memory, 0xFF, bytes);
}

// No profiler listens on the CPU.
static void cpu_range_push(Backend *backend, const char *name) {
    (void)backend, (void)name;
}

static void cpu_range_pop(Backend *backend) {
    (void)backend;
}

static void cpu_free(Backend *backend) {
    lanes_free(lanes_of(backend));
    free(backend);
}

Backend *cpu_backend_create(const BackendOptions *options) {
    Cpu *cpu = allocate(1, sizeof *cpu);
    cpu->operations = (Backend){
        .allocate = cpu_allocate,
        .release = cpu_release,
        .sweep = cpu_sweep,
        .move = cpu_move,
        .copy = cpu_copy,
        .copy_kernel = cpu_copy_kernel,
        .event_create = cpu_event_create,
        .event_free = cpu_event_free,
        .record = cpu_record,
        .wait = cpu_wait,
        .reached = cpu_reached,
        .seconds_between = cpu_seconds_between,
        .progress = cpu_progress,
        .fill = cpu_fill,
        .survey = cpu_survey,
        .poison = cpu_poison,
        .fuses = cpu_fuses,
        .range_push = cpu_range_push,
        .range_pop = cpu_range_pop,
        .free = cpu_free,
    };
    cpu->stencil = options->stencil;
    cpu->shop = workshop_create(options);
    cpu->lanes = lanes_create(&cpu->shop, options->priority);
    return &cpu->operations;
}

void cpu_backend_scramble(Backend *backend, uint64_t seed) {
    lanes_scramble(lanes_of(backend), seed);
}
