#include "box_support.h"

#include "grid/layout.h"
#include "physics/equation.h"
#include "util/error.h"

#include <stdlib.h>

enum { VARIABLES = 2 };

static void check_no_two_cells_share_an_element(const Layout *layout) {
    bool *used = allocate((size_t)layout->elements, sizeof *used);
    for (const Store *store = layout->store; store < layout->store + STORES; store++)
        for (int64_t i = 0; i < VARIABLES * box_cells(store->cells); i++) {
            const int64_t index =
                view_starting_at(store->view, box_cell(store->cells, i / VARIABLES)).origin +
                i % VARIABLES * store->view.variable_stride;
            const int64_t slack = store == &layout->store[STORE_MAIN] ? LAYOUT_SLACK : 0;
            assert_in_range(index, slack, layout->elements - 1 - slack);
            assert_false(used[index]);
            used[index] = true;
        }
    free(used);
}

static void check_every_cell_has_a_store(const Layout *layout, int depth) {
    const Box all = box_grow(box_of_size(layout->size), depth);
    const Box stores[] = {layout->store[0].cells, layout->store[1].cells, layout->store[2].cells};
    for (int64_t i = 0; i < box_cells(all); i++)
        assert_true(boxes_holding(stores, STORES, box_cell(all, i)) > 0);
}

static void check_rows_are_aligned(const Layout *layout, int64_t value_bytes) {
    const View *view = &layout->store[STORE_MAIN].view;
    const int64_t alignment = layout->size[AXIS_X] * value_bytes >= 128 ? 128 : 16;
    const int64_t steps[] = {view->origin, view->stride[AXIS_Y], view->stride[AXIS_Z],
                             view->variable_stride};
    assert_int_equal(view->stride[AXIS_X], 1);
    for (int i = 0; i < 4; i++)
        assert_int_equal(steps[i] * value_bytes % alignment, 0);
}

static void any_shape_is_complete_disjoint_and_aligned(void **state) {
    (void)state;
    for (Precision precision = PRECISION_DOUBLE; precision <= PRECISION_SINGLE; precision++)
        for (int64_t columns = 1; columns < 36; columns++)
            for (int depth = 1; depth <= smaller(columns, 4); depth++)
                for (int copies = 0; copies <= 2 * depth; copies += depth) {
                    const Layout layout =
                        layout_create((int64_t[]){columns, 5, 4}, depth, copies, VARIABLES,
                                      (int)precision_bytes(precision), ROWS_OF_LINES);
                    check_no_two_cells_share_an_element(&layout);
                    check_every_cell_has_a_store(&layout, depth);
                    check_rows_are_aligned(&layout, (int64_t)precision_bytes(precision));
                }
}

static void thin_x_ghosts_share_a_sector_on_a_gpu(void **state) {
    (void)state;
    const int64_t size[] = {64, 5, 4};
    const Layout thin = layout_create(size, 4, 0, VARIABLES, sizeof(float), ROWS_SHARING_SECTORS);
    const View *view = &thin.store[STORE_MAIN].view;
    check_no_two_cells_share_an_element(&thin);
    assert_int_equal(view_index(view, 64, 0, 0) % 8, 0);
    assert_int_equal(view_index(view, -1, 1, 0), view_index(view, 64, 0, 0) + 7);

    const Layout deep = layout_create(size, 4, 0, VARIABLES, sizeof(double), ROWS_SHARING_SECTORS);
    const Layout with_edge_stores =
        layout_create(size, 1, 2, VARIABLES, sizeof(float), ROWS_SHARING_SECTORS);
    check_rows_are_aligned(&deep, sizeof(double));
    check_rows_are_aligned(&with_edge_stores, sizeof(float));
}

static void rows_of_sectors_give_each_end_its_own(void **state) {
    (void)state;
    for (int64_t columns = 3; columns < 40; columns++) {
        const Layout layout = layout_create((int64_t[]){columns, 5, 4}, 3, 0, VARIABLES,
                                            sizeof(double), ROWS_OF_SECTORS);
        const View *view = &layout.store[STORE_MAIN].view;
        check_no_two_cells_share_an_element(&layout);
        assert_int_equal(layout.x_margin, 4);
        assert_int_equal(view->origin % 4, 0);
        assert_int_equal(view->stride[AXIS_Y], round_up(columns + 8, 4));
    }
}

static void a_large_box_wastes_little_and_overflows_nothing(void **state) {
    (void)state;
    for (int64_t side = 512; side <= 2048; side *= 4) {
        const int64_t size[] = {side, side, side}, cells = side * side * side;
        assert_in_range(layout_create(size, 1, 2, 1, sizeof(double), ROWS_OF_LINES).elements, cells,
                        cells + cells / 20);
        assert_in_range(layout_create(size, 4, 0, 1, sizeof(double), ROWS_OF_LINES).elements, cells,
                        cells + cells / 10);
    }
}

static void packed_views_start_at_zero_and_have_no_gaps(void **state) {
    (void)state;
    const Box box = {{-2, 1, 5}, {0, 4, 9}};
    const View along_x = view_packed(box),
               along_y = view_in_order(box, 1, (Order){{AXIS_Y, AXIS_Z, AXIS_X, AXIS_VARIABLE}});
    for (int64_t i = 0; i < box_cells(box); i++) {
        const Box cell = box_cell(box, i);
        assert_int_equal(view_starting_at(along_x, cell).origin, i);
        assert_int_equal(view_starting_at(along_y, cell).origin, i % 2 * 12 + i / 2);
    }
    assert_int_equal(along_y.variable_stride, 24);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_shape_is_complete_disjoint_and_aligned),
        cmocka_unit_test(thin_x_ghosts_share_a_sector_on_a_gpu),
        cmocka_unit_test(rows_of_sectors_give_each_end_its_own),
        cmocka_unit_test(a_large_box_wastes_little_and_overflows_nothing),
        cmocka_unit_test(packed_views_start_at_zero_and_have_no_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
