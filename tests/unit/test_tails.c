#include "analysis/tails.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void quantiles_count_steps_and_not_spans(void **state) {
    (void)state;
    static Tails tails;
    assert_true(isnan(tails_quantile(&tails, 0.5)));
    tails_add(&tails, 980 * 2e-6, 980);
    for (int i = 0; i < 19; i++)
        tails_add(&tails, 3e-3, 1);
    tails_add(&tails, 60, 1);
    assert_true(fabs(tails_quantile(&tails, 0.5) / 2e-6 - 1) < 0.006);
    assert_true(fabs(tails_quantile(&tails, 0.99) / 3e-3 - 1) < 0.006);
    assert_true(tails.longest == 60 && tails_quantile(&tails, 1) <= 60);
}

static void times_beyond_the_bins_are_counted(void **state) {
    (void)state;
    static Tails tails;
    tails_add(&tails, 0, 1);
    tails_add(&tails, 1e9, 1);
    assert_int_equal(tails.steps[0], 1);
    assert_int_equal(tails.steps[TAIL_BINS - 1], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(quantiles_count_steps_and_not_spans),
                                       cmocka_unit_test(times_beyond_the_bins_are_counted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
