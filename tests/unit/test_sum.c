// Binned sums give the same bits for any order and any partition of their terms.
#include "box_support.h"

#include "physics/accumulator.h"
#include "physics/formula.h"

#include <float.h>

enum { TERMS = 1000, MOST_PARTS = 7, RANKS = 3, ORDERS = 20 };

static uint64_t random_state;

static int draw(int choices) {
    random_state = splitmix64(random_state);
    return (int)(random_state % (uint64_t)choices);
}

static void add(Sum *sum, double term) {
    double rest = term * sum_raise(sum, fabs(term));
    for (int i = 0; i < SUM_BINS; i++)
        sum->bin[i] += sum_slice(&rest);
}

// Shuffles the terms, deals them to some threads, and those to the accumulators of some ranks.
static Total sum_somehow(double *terms, int count) {
    Sum parts[MOST_PARTS] = {0};
    const int used = 1 + draw(MOST_PARTS);
    for (int left = count; left > 0; left--) {
        const int chosen = draw(left);
        const double term = terms[chosen];
        terms[chosen] = terms[left - 1];
        terms[left - 1] = term;
        add(&parts[draw(used)], term);
    }
    Accumulator ranks[RANKS] = {0};
    for (int part = 0; part < MOST_PARTS; part++)
        accumulator_add(&ranks[draw(RANKS)], parts[part]);
    Total total = {0};
    for (int rank = 0; rank < RANKS; rank++) {
        const Total own = accumulator_total(&ranks[rank]);
        total_add(&total, &own);
    }
    return total;
}

static double sum_in_any_order(double *terms, int count) {
    const Total first = sum_somehow(terms, count);
    for (int order = 0; order < ORDERS; order++) {
        const Total other = sum_somehow(terms, count);
        for (int i = 0; i < SUM_BINS; i++)
            assert_true(other.bin[i] == first.bin[i]);
        assert_true(other.largest == first.largest);
    }
    return total_value(&first);
}

static double random_term(int lowest_exponent, int exponents) {
    const double digits = draw(1 << 30) + ldexp(draw(1 << 23), -23);
    return ldexp(draw(2) ? digits : -digits, lowest_exponent + draw(exponents) - 30);
}

static void terms_of_any_range_keep_52_bits_of_the_largest(void **state) {
    (void)state;
    const int ranges[][2] = {{0, 1}, {20, 12}, {-60, 120}, {-1070, 2000}, {-950, 30}, {960, 30}};
    for (size_t range = 0; range < sizeof ranges / sizeof *ranges; range++) {
        double terms[TERMS], largest = 0;
        long double plain = 0;
        for (int i = 0; i < TERMS; i++) {
            terms[i] = random_term(ranges[range][0], ranges[range][1]);
            plain += terms[i];
            largest = fmax(largest, fabs(terms[i]));
        }
        assert_true(fabsl(sum_in_any_order(terms, TERMS) - plain) <= TERMS * DBL_EPSILON * largest);
    }
}

// Powers of two and halves of a bin's unit are where a term could round either way.
static void terms_at_the_edges_of_bins_round_alike(void **state) {
    (void)state;
    for (int top = -2 * SUM_BIN_BITS; top <= 2 * SUM_BIN_BITS; top++) {
        double terms[4 * SUM_BINS * SUM_BIN_BITS];
        const int count = sizeof terms / sizeof *terms;
        for (int i = 0; i < count; i++)
            terms[i] = ldexp((double[]){1, -1.5, 1 - DBL_EPSILON / 2}[i % 3], top - i / 3);
        assert_true(fabs(sum_in_any_order(terms, count) - ldexp(1, top)) <= ldexp(count, top - 52));
    }
}

static void large_terms_cancel_exactly(void **state) {
    (void)state;
    double terms[TERMS + 1] = {[TERMS] = 0.375};
    for (int i = 0; i < TERMS; i += 2) {
        terms[i] = random_term(0, 45);
        terms[i + 1] = -terms[i];
    }
    assert_true(sum_in_any_order(terms, TERMS + 1) == 0.375);
}

static void zeros_and_denormals_add_nothing(void **state) {
    (void)state;
    double terms[] = {0.0, -0.0, DBL_TRUE_MIN, DBL_MIN / 2, 3};
    assert_true(sum_in_any_order(terms, 0) == 0);
    assert_true(sum_in_any_order(terms, 4) == 0);
    assert_true(sum_in_any_order(terms, 5) == 3);
}

// Even if far larger terms came later.
static void a_term_that_is_not_finite_is_never_lost(void **state) {
    (void)state;
    const double bad[] = {NAN, INFINITY, -INFINITY};
    for (int order = 0; order < 3 * ORDERS; order++) {
        double terms[] = {bad[order % 3], 1e-200, 1, 1e200};
        const Total total = sum_somehow(terms, 4);
        assert_true(isnan(total_value(&total)));
    }
}

static void an_accumulator_has_the_bins_of_every_double(void **state) {
    (void)state;
    assert_int_equal(accumulator_top(0), SUM_BINS - 1);
    assert_int_equal(accumulator_top(INFINITY), SUM_ALL_BINS - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(terms_of_any_range_keep_52_bits_of_the_largest),
        cmocka_unit_test(terms_at_the_edges_of_bins_round_alike),
        cmocka_unit_test(large_terms_cancel_exactly),
        cmocka_unit_test(zeros_and_denormals_add_nothing),
        cmocka_unit_test(a_term_that_is_not_finite_is_never_lost),
        cmocka_unit_test(an_accumulator_has_the_bins_of_every_double),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
