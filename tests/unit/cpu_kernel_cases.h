// The kernel tests for one precision. Includers define the type `real` first.
#pragma once

#include "cpu/runtime/lanes.h"
#include "cpu/sweeps/kernels.h"
#include "physics/formula.h"
#include "physics/update.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define FOR_EACH_CELL(box)                                                                         \
    for (int64_t z = (box).low[AXIS_Z]; z < (box).high[AXIS_Z]; z++)                               \
        for (int64_t y = (box).low[AXIS_Y]; y < (box).high[AXIS_Y]; y++)                           \
            for (int64_t x = (box).low[AXIS_X]; x < (box).high[AXIS_X]; x++)

static const double alpha = 0.05;
static const Precision precision =
    sizeof(real) == sizeof(float) ? PRECISION_SINGLE : PRECISION_DOUBLE;

typedef struct {
    Stencil stencil;
    int64_t size[AXES];
    int depth, edge_copies, variables, threads;
    bool shares_cores;
} Case;

// `from` is random and `to` poisoned. `expected` starts poisoned too, so stray writes show.
typedef struct {
    Case problem;
    Device *device;
    Layout layout;
    size_t bytes;
    real *from, *to, *expected;
    ProblemKernels *kernels;
} Bench;

static real random_cell(int variable, int64_t x, int64_t y, int64_t z) {
    const Formula formula = {.grid = {100003, 10007, 1009}, .variable = variable, .random = true};
    return (real)formula_value(&formula, formula.grid, x, y, z);
}

static real *cell_in(real *field, const View *view, int variable, int64_t x, int64_t y, int64_t z) {
    return field + variable * view->variable_stride + view_index(view, x, y, z);
}

static Device *device_for(Case problem) {
    return cpu_device_create(
        &(DeviceOptions){.threads = problem.threads, .shares_cores = problem.shares_cores});
}

static real *poisoned(const Bench *bench) {
    real *field = bench->device->allocate(bench->device, MEMORY_DEVICE, bench->bytes);
    assert_non_null(field);
    bench->device->set_bytes(bench->device, field, 0xFF, bench->bytes);
    return field;
}

static Bench bench_create(Case problem) {
    Bench bench = {problem, device_for(problem),
                   layout_create(problem.size, problem.depth, problem.edge_copies,
                                 problem.variables, sizeof(real), ROWS_OF_LINES),
                   .bytes = 0};
    bench.bytes = (size_t)bench.layout.elements * sizeof(real);
    bench.kernels = cpu_kernels_create(
        bench.device,
        &(Problem){{EQUATION_DIFFUSION, problem.stencil}, precision, .parameter = alpha});
    bench.from = poisoned(&bench);
    bench.to = poisoned(&bench);
    bench.expected = poisoned(&bench);
    for (int variable = 0; variable < problem.variables; variable++)
        for (const Store *store = bench.layout.store; store < bench.layout.store + STORES; store++)
            FOR_EACH_CELL(store->cells) {
                *cell_in(bench.from, &store->view, variable, x, y, z) =
                    random_cell(variable, x, y, z);
            }
    return bench;
}

static void drain(Device *device) {
    for (Lane lane = 0; lane < LANES; lane++) {
        Event *done = device->event_create(device, false);
        device->record(device, lane, done);
        while (!device->reached(device, done))
            device->progress(device);
        device->event_free(device, done);
    }
}

static void bench_finish(Bench *bench) {
    Device *device = bench->device;
    drain(device);
    const Case *problem = &bench->problem;
    if (memcmp((void *)bench->to, (void *)bench->expected, bench->bytes) != 0)
        fail_msg("%s differs on stencil %d, %ld x %ld x %ld, depth %d", simd_name(simd_chosen()),
                 problem->stencil, (long)problem->size[AXIS_X], (long)problem->size[AXIS_Y],
                 (long)problem->size[AXIS_Z], problem->depth);
    device->release(device, MEMORY_DEVICE, bench->from);
    device->release(device, MEMORY_DEVICE, bench->to);
    device->release(device, MEMORY_DEVICE, bench->expected);
    free(bench->kernels);
    device->free(device);
}

// The plain way: a packed array around the box, advanced one step and one cell at a time.
static void expect_sweep(Bench *bench, Box box, int steps, int variable) {
    const Stencil stencil = bench->problem.stencil;
    const int64_t radius = stencil_radius(stencil);
    const Box all = box_grow(box, steps * radius);
    const View view = view_packed(all);
    real *level[2] = {allocate((size_t)box_cells(all), sizeof(real)),
                      allocate((size_t)box_cells(all), sizeof(real))};
    FOR_EACH_CELL(all) {
        level[0][view_index(&view, x, y, z)] = random_cell(variable, x, y, z);
    }
    for (int step = 1; step <= steps; step++) {
        const Box valid = box_grow(box, (steps - step) * radius);
        FOR_EACH_CELL(valid) {
            const int64_t cell = view_index(&view, x, y, z);
            level[step % 2][cell] = update_at(
                (Scheme){EQUATION_DIFFUSION, stencil}, level[1 - step % 2] + cell, 1,
                view.stride[AXIS_Y], view.stride[AXIS_Z], (real)stencil_scale(stencil, alpha));
        }
    }
    for (const Store *store = bench->layout.store; store < bench->layout.store + STORES; store++) {
        const Box held = box_intersect(box, store->cells);
        FOR_EACH_CELL(held) {
            *cell_in(bench->expected, &store->view, variable, x, y, z) =
                level[steps % 2][view_index(&view, x, y, z)];
        }
    }
    free(level[0]);
    free(level[1]);
}

static void queue_sweep(Bench *bench, Lane lane, int steps, const Box *boxes, int count) {
    Sweep sweep = {.layout = &bench->layout, .steps = steps, .box_count = count};
    for (int box = 0; box < count; box++) {
        sweep.box[box] = boxes[box];
        for (int variable = 0; variable < bench->problem.variables; variable++)
            expect_sweep(bench, boxes[box], steps, variable);
    }
    bench->kernels->step.sweep(&bench->kernels->step, lane, &sweep, bench->from, bench->to);
}

static void check_whole_sweep(Case problem, int steps) {
    Bench bench = bench_create(problem);
    const Box owned = box_of_size(problem.size);
    queue_sweep(&bench, LANE_BULK, steps, &owned, 1);
    bench_finish(&bench);
}

// A shell on one lane and its inside on another, cutting in on each other.
static void check_split_sweep(Case problem, int steps, int64_t outside, int64_t thickness) {
    Bench bench = bench_create(problem);
    lanes_scramble(bench.device, (uint64_t)problem.size[AXIS_X]);
    const Box whole = box_grow(box_of_size(problem.size), outside);
    const Box inside = box_grow(whole, -thickness);
    Box shell[BOX_MAX_PARTS];
    queue_sweep(&bench, LANE_BOUNDARY, steps, shell, box_subtract(whole, inside, shell));
    queue_sweep(&bench, LANE_BULK, steps, &inside, box_cells(inside) > 0);
    bench_finish(&bench);
}

// Three planes are a pair and one left over.
static void sweeps_with_edge_stores_at_every_width(void **state) {
    (void)state;
    for (Stencil stencil = 0; stencil < STENCIL_COUNT; stencil++) {
        const int radius = stencil_radius(stencil);
        for (int64_t width = radius; width <= 50; width++) {
            check_whole_sweep((Case){stencil, {width, 3, 3}, radius, 2 * radius, 2, 1, false}, 1);
            check_whole_sweep((Case){stencil, {width, 1, 1}, 9, 9 + radius, 1, 1, false}, 1);
        }
    }
}

static void sweeps_of_thin_boxes_that_reach_into_the_ghosts(void **state) {
    (void)state;
    for (Stencil stencil = 0; stencil < STENCIL_COUNT; stencil++)
        for (int64_t width = 1; width <= 40; width += 3)
            check_split_sweep(
                (Case){stencil, {width, 5, 4}, stencil_radius(stencil) + 3, 0, 2, 1, false}, 1,
                width % 4, 1 + width % 5);
}

static void sweeps_of_many_tiles_by_several_threads(void **state) {
    (void)state;
    check_whole_sweep((Case){STENCIL_STAR7, {9001, 3, 4}, 1, 2, 1, 3, true}, 1);
    check_whole_sweep((Case){STENCIL_STAR25, {700, 30, 5}, 4, 8, 1, 2, false}, 1);
    check_whole_sweep((Case){STENCIL_BOX27, {20, 19, 101}, 1, 2, 2, 5, true}, 1);
    check_whole_sweep((Case){STENCIL_STAR7, {2, 9000, 2}, 1, 2, 1, 2, true}, 1);
}

// Over 8 MiB a thread, so the stores go past the caches.
static void sweeps_that_stream(void **state) {
    (void)state;
    check_whole_sweep((Case){STENCIL_STAR7, {1100 / sizeof(real), 40, 9}, 16, 17, 3, 1, false}, 1);
    check_split_sweep((Case){STENCIL_STAR7, {1100 / sizeof(real), 40, 9}, 16, 0, 3, 1, false}, 3, 1,
                      3);
}

static void fused_sweeps_equal_single_steps(void **state) {
    (void)state;
    for (int steps = 2; steps <= MAX_FUSE; steps++) {
        for (int64_t width = 1; width <= 50; width++)
            check_split_sweep(
                (Case){
                    STENCIL_STAR7, {width, 1 + width % 11, 1 + width % 13}, steps, 0, 2, 1, false},
                steps, 0, 1 + width % 5);
        check_split_sweep((Case){STENCIL_STAR7, {1100, 45, 8}, steps, 0, 1, 3, true}, steps, 0, 2);
        check_split_sweep((Case){STENCIL_STAR7, {21, 150, 70}, steps + 1, 0, 1, 2, true}, steps, 1,
                          9);
    }
}

static void expect_piece(Bench *bench, const Piece *piece, bool update) {
    const Box block = box_of_size(piece->size);
    const int64_t *stride = piece->from.stride;
    const Stencil stencil = bench->problem.stencil;
    for (int variable = 0; variable < piece->variables; variable++)
        FOR_EACH_CELL(block) {
            const real *cell = cell_in(bench->from, &piece->from, variable, x, y, z);
            const real value = update ? update_at((Scheme){EQUATION_DIFFUSION, stencil}, cell,
                                                  stride[AXIS_X], stride[AXIS_Y], stride[AXIS_Z],
                                                  (real)stencil_scale(stencil, alpha))
                                      : *cell;
            *cell_in(bench->expected, &piece->to, variable, x, y, z) =
                piece->negate ? -value : value;
        }
}

// The bits of `kind` choose the stores on either side, the mirrored axes, update and negate.
static void check_piece(Case problem, int kind) {
    Bench bench = bench_create(problem);
    const bool narrow = kind & 3;
    Piece piece = {.size = {narrow ? problem.depth : problem.size[AXIS_X], problem.size[AXIS_Y],
                            problem.size[AXIS_Z]},
                   .from_buffer = 0,
                   .to_buffer = 1,
                   .from = bench.layout.store[kind & 1 ? STORE_LOW_EDGE : STORE_MAIN].view,
                   .to = bench.layout.store[kind & 2 ? STORE_LOW_EDGE : STORE_MAIN].view,
                   .negate = kind & 8,
                   .variables = kind % 5 == 0 ? 1 : problem.variables,
                   .value_bytes = sizeof(real),
                   .number = number_of_real(sizeof(real))};
    if (!(kind & 1)) { // stay clear of the ghosts that the main store lacks
        piece.from.origin += problem.depth;
        piece.size[AXIS_X] -= narrow ? 0 : 2 * problem.depth;
    }
    for (int axis = 0; axis < AXES; axis++) {
        if (kind & 16 << axis) {
            piece.to.origin += (piece.size[axis] - 1) * piece.to.stride[axis];
            piece.to.stride[axis] *= -1;
        }
    }
    expect_piece(&bench, &piece, kind & 4);
    const Piece pieces[] = {{.size = {0, 1, 1}}, piece};
    void *const buffers[] = {bench.from, bench.to};
    if (kind & 4)
        bench.kernels->step.compute_faces(&bench.kernels->step, LANE_BOUNDARY, pieces, 2, buffers);
    else
        bench.device->move(bench.device, LANE_BOUNDARY, pieces, 2, buffers);
    bench_finish(&bench);
}

static void moves_along_any_strides(void **state) {
    (void)state;
    for (Stencil stencil = 0; stencil < STENCIL_COUNT; stencil++) {
        const int radius = stencil_radius(stencil);
        for (int kind = 0; kind < 128; kind += stencil == STENCIL_STAR7 ? 1 : 3)
            check_piece((Case){stencil, {29, 19, 2}, radius, 2 * radius, 2, 1, false}, kind);
    }
    check_piece((Case){STENCIL_STAR7, {90, 70, 9}, 1, 2, 2, 3, true}, 4);
}

static void copies_any_bytes_at_any_alignment(void **state) {
    (void)state;
    const size_t sizes[] = {0, 1, 63, 64, 200, 131073, 700001};
    for (size_t size = 0; size < sizeof sizes / sizeof *sizes; size++) {
        for (int by_kernel = 0; by_kernel < 2; by_kernel++) {
            Bench bench =
                bench_create((Case){STENCIL_STAR7, {size < 5 ? 8 : 600, 18, 18}, 1, 0, 1, 2, true});
            const char *from = (char *)bench.from + 1003;
            memcpy((char *)bench.expected + 5 * size, from, sizes[size]);
            (by_kernel ? bench.device->copy_kernel : bench.device->copy)(
                bench.device, LANE_BULK, (char *)bench.to + 5 * size, from, sizes[size]);
            bench_finish(&bench);
        }
    }
}

static void fills_and_measures_one_variable(void **state) {
    (void)state;
    Bench bench = bench_create((Case){STENCIL_STAR7, {67, 45, 33}, 1, 2, 2, 3, true});
    ProblemKernels *kernels = bench.kernels;
    const Formula formula = {
        .grid = {99, 98, 97}, .corner = {3, 2, 1}, .variable = 1, .random = true, .seed = 7};
    const View *view = &bench.layout.store[STORE_MAIN].view;
    const Box owned = box_of_size(bench.layout.size);
    uint64_t checksum = 0;
    FOR_EACH_CELL(owned) {
        const real value = (real)formula_value(&formula, bench.layout.size, x, y, z);
        *cell_in(bench.expected, view, 1, x, y, z) = value;
        uint64_t bits = 0;
        memcpy(&bits, &value, sizeof value); // little-endian
        checksum += formula_cell_hash(formula_position(&formula, x, y, z), bits);
    }
    kernels->visit(kernels, &bench.layout, bench.to, &formula, true);
    const FieldStats stats = kernels->visit(kernels, &bench.layout, bench.to, &formula, false);
    assert_int_equal(stats.checksum, checksum);
    assert_true(stats.difference < 1e-7);

    real *cell = cell_in(bench.to, view, 1, 66, 44, 32);
    const real kept = *cell;
    *cell += 4;
    assert_true(fabs(kernels->visit(kernels, &bench.layout, bench.to, &formula, false).difference -
                     4) < 1e-6);
    *cell = NAN;
    assert_true(
        isinf(kernels->visit(kernels, &bench.layout, bench.to, &formula, false).difference));
    *cell = kept;
    bench_finish(&bench);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sweeps_with_edge_stores_at_every_width),
        cmocka_unit_test(sweeps_of_thin_boxes_that_reach_into_the_ghosts),
        cmocka_unit_test(sweeps_of_many_tiles_by_several_threads),
        cmocka_unit_test(sweeps_that_stream),
        cmocka_unit_test(fused_sweeps_equal_single_steps),
        cmocka_unit_test(moves_along_any_strides),
        cmocka_unit_test(copies_any_bytes_at_any_alignment),
        cmocka_unit_test(fills_and_measures_one_variable),
    };
    int failures = 0;
    for (Simd simd = 0; simd < SIMD_KINDS; simd++) {
        print_message("%s: %s\n", simd_name(simd),
                      simd_available(simd) ? "testing" : "skipped, not on this processor");
        if (simd_available(simd))
            failures += setenv("HALOAPP_SIMD", simd_name(simd), 1) ||
                        cmocka_run_group_tests_name(simd_name(simd), tests, NULL, NULL);
    }
    return failures;
}
