#include "box_support.h"

static const Box BOX = {{-1, 2, 0}, {4, 6, 3}};

static void directions_number_every_step_once(void **state) {
    (void)state;
    int with_axes[AXES + 1] = {0};
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        int step[AXES] = {0};
        for (int axis = 0; axis < AXES; axis++) {
            step[axis] = direction_step(direction, axis);
            assert_int_equal(direction_step(direction_opposite(direction), axis), -step[axis]);
        }
        assert_int_equal(direction_of(step), direction);
        with_axes[direction_axes(direction)]++;
    }
    assert_memory_equal(with_axes, ((int[]){1, 6, 12, 8}), sizeof with_axes);
    assert_int_equal(direction_of_face(AXIS_Y, -1), 10);
}

static void cells_are_counted_in_64_bits_and_never_negative(void **state) {
    (void)state;
    assert_int_equal(box_cells(BOX), 60);
    assert_int_equal(box_cells(box_of_size((int64_t[]){2000, 2000, 2000})), 8000000000);
    assert_int_equal(box_cells(box_grow(BOX, -3)), 0);
    assert_int_equal(box_cells(box_intersect(BOX, (Box){{9, 9, 0}, {12, 12, 3}})), 0);
}

static void outer_layers_tile_the_halo(void **state) {
    (void)state;
    Box layers[DIRECTIONS];
    int64_t cells = 0;
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        const Box inner = box_inner_layer(BOX, direction, (int64_t[]){2, 2, 2});
        layers[direction] = box_outer_layer(BOX, direction, (int64_t[]){2, 2, 2});
        cells += box_cells(layers[direction]);
        assert_int_equal(box_cells(box_intersect(inner, BOX)), box_cells(layers[direction]));
    }
    const Box whole = box_grow(BOX, 2),
              face = box_inner_layer(BOX, DIRECTION_SELF + 1, (int64_t[]){2, 2, 2});
    assert_int_equal(cells, box_cells(whole));
    for (int64_t i = 0; i < cells; i++)
        assert_int_equal(boxes_holding(layers, DIRECTIONS, box_cell(whole, i)), 1);
    assert_memory_equal(&face, (&(Box){{2, 2, 0}, {4, 6, 3}}), sizeof face);
}

static void subtracting_leaves_each_other_cell_once(void **state) {
    (void)state;
    const Box around = box_grow(BOX, 2);
    for (int64_t place = 0; place < box_cells(around); place++)
        for (int64_t reach = -1; reach < 4; reach++) {
            const Box hole = box_grow(box_cell(around, place), reach);
            Box parts[BOX_MAX_PARTS];
            const int count = box_subtract(BOX, hole, parts);
            for (int i = 0; i < count; i++)
                assert_true(box_cells(parts[i]) > 0);
            for (int64_t i = 0; i < box_cells(around); i += 7) {
                const Box cell = box_cell(around, i);
                assert_int_equal(boxes_holding(parts, count, cell),
                                 boxes_holding(&BOX, 1, cell) && !boxes_holding(&hole, 1, cell));
            }
        }
}

static void chunks_follow_each_other_in_memory_order(void **state) {
    (void)state;
    for (int64_t most = 1; most < 70; most++) {
        int64_t next = 0;
        for (int64_t index = 0; index < box_chunk_count(BOX, most); index++) {
            const Box chunk = box_chunk(BOX, most, index);
            assert_in_range(box_cells(chunk), 1, most);
            for (int64_t i = 0; i < box_cells(chunk); i++) {
                const Box cell = box_cell(chunk, i), expected = box_cell(BOX, next++);
                assert_memory_equal(&cell, &expected, sizeof cell);
            }
        }
        assert_int_equal(next, box_cells(BOX));
    }
    assert_int_equal(box_chunk_count(box_grow(BOX, -2), 10), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(directions_number_every_step_once),
        cmocka_unit_test(cells_are_counted_in_64_bits_and_never_negative),
        cmocka_unit_test(outer_layers_tile_the_halo),
        cmocka_unit_test(subtracting_leaves_each_other_cell_once),
        cmocka_unit_test(chunks_follow_each_other_in_memory_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
