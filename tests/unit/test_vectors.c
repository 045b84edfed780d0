// The rows of a pass over whole arrays.
#include "box_support.h"

#include "physics/vectors.h"

enum { VARIABLES = 2 };

// Rows follow one another, so they hold each element once, and meet the owned cells in order.
static void check_rows(const Layout *layout) {
    const View view = layout->store[STORE_MAIN].view;
    const VectorJob job = {.layout = *layout, .weights = {NULL, 100, 10000}};
    const Box owned = box_of_size(layout->size);
    const int64_t per_variable = larger(1, box_cells(owned));
    int64_t next = 0, cells = 0;
    for (int64_t number = 0; number < vector_rows(layout); number++) {
        const VectorRow row = vector_row(&job, number);
        assert_int_equal(row.begin, next);
        assert_int_equal(row.end * layout->value_bytes % 16, 0);
        assert_in_range(row.owned_end, row.begin, row.end);
        for (int64_t i = row.begin; i < row.owned_end; i++, cells++) {
            const Box cell = box_cell(owned, cells);
            assert_int_equal(i, view_starting_at(view, cell).origin +
                                    cells / per_variable * view.variable_stride);
            assert_int_equal(i + row.to_weight,
                             cell.low[AXIS_X] + 100 * cell.low[AXIS_Y] + 10000 * cell.low[AXIS_Z]);
        }
        next = row.end;
    }
    assert_int_equal(next, layout->elements);
    assert_int_equal(cells, VARIABLES * per_variable);
}

static void rows_cover_each_element_once(void **state) {
    (void)state;
    for (int kind = 0; kind < 6; kind++)
        for (int64_t columns = 1; columns < 36; columns++)
            for (int depth = 1; depth <= smaller(columns, 4); depth++)
                for (int copies = 0; copies <= 2 * depth; copies += depth) {
                    const int64_t size[] = {columns, depth + columns % 3, depth + columns % 2};
                    const Layout layout =
                        layout_create(size, depth, copies, VARIABLES, kind % 2 ? 4 : 8, kind / 2);
                    check_rows(&layout);
                }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rows_cover_each_element_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
