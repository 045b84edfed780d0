// Which pairs --links finds slow, on made-up machines.
#include "box_support.h"

#include "analysis/pairs_judge.h"

#include <math.h>
#include <stdio.h>

enum { MOST = 8 };

// Between hosts, or with `one_host` between its ranks.
typedef struct {
    int members;
    bool one_host;
    Pair pair[MOST * MOST];
} Matrix;

static void set(Matrix *matrix, int a, int b, double latency, double seconds) {
    matrix->pair[a * matrix->members + b] = matrix->pair[b * matrix->members + a] =
        (Pair){1e-6 * latency, 1e-6 * seconds, 10e-6, .timings_alone = TIMINGS_ALONE};
}

// From `first_far` on, the members are a group of their own.
static Matrix machine(int members, int first_far, double far_latency, double far_seconds) {
    Matrix matrix = {.members = members};
    for (int a = 0; a < members; a++)
        for (int b = 0; b <= a; b++) {
            const bool far = a >= first_far && b < first_far;
            set(&matrix, a, b, far ? far_latency : 2,
                a == b ? NAN
                : far  ? far_seconds
                       : 100 + a + b);
        }
    return matrix;
}

// The slow pairs as "ab", and then the blamed members as "[a]".
static const char *verdict(Matrix matrix) {
    static char text[256];
    const int members = matrix.members;
    Like likes[MOST][MOST];
    Pair fastest[MOST] = {0};
    int length = 0;
    for (int a = 0; a < members; a++)
        fastest[a] = pairs_fastest(&matrix.pair[(ptrdiff_t)a * members], members);
    const Pair typical = pairs_typical(fastest, members);
    for (int a = 0; a < members; a++)
        if (matrix.one_host)
            pairs_like_on_host(matrix.pair, members, a, likes[a]);
        else
            pairs_like_in_row(&matrix.pair[(ptrdiff_t)a * members], members, &typical, likes[a]);
    text[0] = '\0';
    for (int a = 0; a < members; a++)
        for (int b = 0; b < members; b++) {
            Pair *pair = &matrix.pair[a * members + b];
            pair->usual = pair_usual(likes[a][b], likes[b][a]);
            if (a < b && pair_is_slow(pair))
                length += sprintf(text + length, "%d%d ", a, b);
        }
    for (int a = 0; a < members; a++)
        if (pairs_blame_member(&matrix.pair[(ptrdiff_t)a * members], members))
            length += sprintf(text + length, "[%d]", a);
    return text;
}

static void a_further_switch_is_no_fault_but_a_slow_one_is(void **state) {
    (void)state;
    assert_string_equal(verdict(machine(5, 2, 3.5, 104)), "");
    assert_string_equal(verdict(machine(5, 2, 2000, 30000)), "");
    assert_string_equal(verdict(machine(4, 3, 500, 1600)), ""); // one host is alone behind it
    assert_string_equal(verdict(machine(4, 2, 3, 400)), "02 03 12 13 ");
}

static void a_bad_pair_is_found_near_and_far(void **state) {
    (void)state;
    Matrix matrix = machine(6, 3, 2000, 6000);
    set(&matrix, 0, 1, 2, 300);
    set(&matrix, 2, 4, 2000, 12000);
    assert_string_equal(verdict(matrix), "01 24 ");
    matrix = machine(6, 4, 2000, 6100);
    set(&matrix, 4, 5, 2, 300); // all other links from its ends are far
    assert_string_equal(verdict(matrix), "45 ");
    matrix = machine(3, 3, 0, 0);
    set(&matrix, 0, 2, 500, 600); // only its latency is bad
    assert_string_equal(verdict(matrix), "02 ");
}

static void a_bad_host_is_blamed_and_its_partners_are_not(void **state) {
    (void)state;
    assert_string_equal(verdict(machine(3, 2, 2, 200)), "02 12 [2]");
    assert_string_equal(verdict(machine(4, 3, 500, 3200)), "03 13 23 [3]");
    Matrix matrix = machine(5, 2, 2000, 6000);
    set(&matrix, 0, 1, 2, 200);
    for (int other = 2; other < 5; other++)
        set(&matrix, 1, other, 2000, 12000);
    assert_string_equal(verdict(matrix), "01 12 13 14 [1]");
}

static void two_bad_hosts_do_not_hide_each_other(void **state) {
    (void)state;
    for (int latency = 2; latency <= 200; latency *= 10) {
        Matrix matrix = machine(4, 2, latency, 2000);
        set(&matrix, 2, 3, 2 * latency, 2000);
        assert_string_equal(verdict(matrix), "02 03 12 13 23 [2][3]");
    }
}

static void a_pair_that_could_not_show_half_the_rate_is_too_quick(void **state) {
    (void)state;
    assert_false(pair_is_too_quick(&(Pair){2e-6, 100e-6, 10e-6, .usual = 100e-6}));
    assert_true(pair_is_too_quick(&(Pair){1e-6, 9e-6, 10e-6, .usual = 9e-6}));
    assert_true(pair_is_too_quick(&(Pair){25e-6, 135e-6, 10e-6, .usual = 135e-6}));
    assert_false(pair_is_too_quick(&(Pair){1e-6, 90e-6, 10e-6, .usual = 9e-6})); // a suspect
}

static void a_far_link_whose_likes_were_not_timed_is_not_judged(void **state) {
    (void)state;
    Matrix matrix = machine(4, 2, 2000, 6000);
    set(&matrix, 0, 2, NAN, NAN);
    set(&matrix, 1, 3, NAN, NAN);
    assert_string_equal(verdict(matrix), "");
}

static void bridges_between_a_hosts_gpus_are_no_fault(void **state) {
    (void)state;
    Matrix matrix = machine(8, 8, 0, 0);
    matrix.one_host = true;
    for (int a = 0; a < 8; a += 2)
        set(&matrix, a, a + 1, 2, 10);
    assert_string_equal(verdict(matrix), "");
    set(&matrix, 1, 6, 2, 300);
    assert_string_equal(verdict(matrix), "16 ");
    matrix = machine(4, 3, 2, 250);
    matrix.one_host = true;
    assert_string_equal(verdict(matrix), "03 13 23 [3]");
    for (int a = 0; a < 3; a++)
        matrix.pair[a * 4 + 3].far = matrix.pair[3 * 4 + a].far = true; // it is on another socket
    assert_string_equal(verdict(matrix), "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_further_switch_is_no_fault_but_a_slow_one_is),
        cmocka_unit_test(a_bad_pair_is_found_near_and_far),
        cmocka_unit_test(a_bad_host_is_blamed_and_its_partners_are_not),
        cmocka_unit_test(two_bad_hosts_do_not_hide_each_other),
        cmocka_unit_test(a_pair_that_could_not_show_half_the_rate_is_too_quick),
        cmocka_unit_test(a_far_link_whose_likes_were_not_timed_is_not_judged),
        cmocka_unit_test(bridges_between_a_hosts_gpus_are_no_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
