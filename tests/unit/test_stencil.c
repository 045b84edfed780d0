#include "box_support.h"

typedef double real;
#include "physics/update.h"

enum { SIDE = 2 * MAX_RADIUS + 1, CELLS = SIDE * SIDE * SIDE };

static const Box CUBE = {{-MAX_RADIUS, -MAX_RADIUS, -MAX_RADIUS},
                         {MAX_RADIUS + 1, MAX_RADIUS + 1, MAX_RADIUS + 1}};

static double next_value(Stencil stencil, const double cube[CELLS], double alpha) {
    return update_at((Scheme){EQUATION_DIFFUSION, stencil}, cube + CELLS / 2, 1, SIDE, SIDE * SIDE,
                     stencil_scale(stencil, alpha));
}

static void the_kernels_scale_a_mode_by_its_eigenvalue(void **state) {
    (void)state;
    const double angles[][AXES] = {{0, 0, 0}, {0.3, 1.1, 2.5}, {M_PI, 0.01, 2}, {M_PI, M_PI, M_PI}};
    for (Stencil stencil = 0; stencil < STENCIL_COUNT; stencil++)
        for (size_t mode = 0; mode < sizeof angles / sizeof *angles; mode++) {
            const double *angle = angles[mode];
            double cube[CELLS];
            for (int i = 0; i < CELLS; i++) {
                const Box cell = box_cell(CUBE, i);
                cube[i] = cos(0.4 + angle[AXIS_X] * cell.low[AXIS_X] +
                              angle[AXIS_Y] * cell.low[AXIS_Y] + angle[AXIS_Z] * cell.low[AXIS_Z]);
            }
            const double expected = cos(0.4) * (1 + 0.1 * stencil_eigenvalue(stencil, angle));
            assert_true(fabs(next_value(stencil, cube, 0.1) - expected) < 1e-14);
        }
}

static void each_reads_as_many_cells_as_its_name_says(void **state) {
    (void)state;
    const int points[] = {7, 13, 19, 25, 27};
    for (Stencil stencil = 0; stencil < STENCIL_COUNT; stencil++) {
        const Box reach = box_grow(box_cell(CUBE, CELLS / 2), stencil_radius(stencil));
        int count = 0;
        for (int i = 0; i < CELLS; i++) {
            double cube[CELLS] = {0};
            cube[i] = NAN;
            if (isnan(next_value(stencil, cube, 0.1))) {
                assert_true(boxes_holding(&reach, 1, box_cell(CUBE, i)));
                count++;
            }
        }
        assert_int_equal(count, points[stencil]);
    }
}

static void no_mode_grows_at_the_limit_of_alpha(void **state) {
    (void)state;
    const double limits[] = {1. / 6, 1. / 8, 15. / 136, 105. / 1024, 15. / 46};
    for (Stencil stencil = 0; stencil < STENCIL_COUNT; stencil++) {
        const double limit = EQUATIONS[EQUATION_DIFFUSION].limit(stencil);
        assert_true(fabs(limit - limits[stencil]) < 1e-15);
        for (int i = 0; i < CELLS; i++) {
            const Box cell = box_cell(CUBE, i);
            double angle[AXES];
            for (int axis = 0; axis < AXES; axis++)
                angle[axis] = M_PI * cell.low[axis] / MAX_RADIUS;
            assert_true(fabs(1 + limit * stencil_eigenvalue(stencil, angle)) < 1 + 1e-14);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_scale_a_mode_by_its_eigenvalue),
        cmocka_unit_test(each_reads_as_many_cells_as_its_name_says),
        cmocka_unit_test(no_mode_grows_at_the_limit_of_alpha),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
