// The arithmetic behind the report: statistics, timelines, summary keys and wording.
#include "analysis/statistics.h"
#include "analysis/timeline.h"
#include "report/wrap.h"
#include "util/prose.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define TIMELINE(steps, spans) ((Timeline){steps, sizeof(spans) / sizeof *(spans), spans})
#define assert_near(value, expected) assert_true(fabs((value) - (expected)) < 1e-12)

static Span span(int step, Phase phase, double begin, double end) {
    return (Span){.step = step, .phase = phase, .begin = begin, .end = end, .alone = NAN};
}

TEST(the_median_is_the_lower_one_and_skips_nan) {
    assert_near(statistics_median((double[]){4, NAN, 1, 3, 2}, 5), 2);
    assert_near(statistics_estimate((double[]){4, 1, 3, 2}, 4).value, 2.5);
    assert_true(isnan(statistics_median((double[]){NAN}, 1)));
}

TEST(one_stray_repeat_of_seven_moves_nothing) {
    const Estimate estimate = statistics_estimate((double[]){10, 11, 9, 10, 500, 10, 9}, 7);
    assert_near(estimate.value, 10);
    assert_near(estimate.noise, 1);
    assert_near(statistics_estimate((double[]){10, 30, 10}, 3).noise, 10);
}

static Summary overlap(double step, double exchange, double noise, bool overlaps, int64_t bytes) {
    Summary summary = {
        .seconds_per_step = step, .serial_seconds = 6 + exchange, .message_bytes = bytes};
    const PartTimes parts = {.compute = {6, noise}, .exchange = {exchange, 0}, .step = {step, 0}};
    statistics_overlap(&summary, &parts, overlaps);
    return summary;
}

TEST(hidden_is_the_share_of_the_shorter_part_and_is_not_clamped) {
    assert_near(overlap(6.5, 2, 0, true, 8).hidden, 0.75);
    assert_near(overlap(6.5, 2, 0, true, 8).exposed_seconds, 0.5);
    assert_near(overlap(23, 20, 0, true, 8).hidden, 0.5);
    assert_near(overlap(9, 2, 0, true, 8).hidden, -0.5);
    assert_near(overlap(5, 2, 0, true, 8).hidden, 1.5);
}

TEST(with_reductions_hidden_is_a_share_of_what_runs_beside_the_exchange) {
    // Computing is a stencil of 1 and vector passes of 5, and the reductions add 4.
    Summary summary = {.seconds_per_step = 12, .serial_seconds = 13, .message_bytes = 8};
    const PartTimes parts = {{6, 0}, {3, 0}, {12, 0}, .reducing = {10, 0}, .cover = 1};
    statistics_overlap(&summary, &parts, true);
    assert_near(summary.hidden, 1);
    assert_near(summary.exposed_seconds, 6);
}

TEST(hidden_is_null_when_serial_without_messages_or_without_steps) {
    assert_true(isnan(overlap(8, 2, 0, false, 8).hidden));
    assert_true(isnan(overlap(8, 2, 0, true, 0).hidden));
    assert_true(isnan(overlap(NAN, 2, 0, true, 8).hidden));
    assert_near(overlap(8, 2, 0, false, 8).exposed_seconds, 2);
}

TEST(noise_beyond_the_effect_makes_a_figure_unclear) {
    const Summary quiet = overlap(6.5, 2, 0.1, true, 8), noisy = overlap(6.5, 2, 1, true, 8);
    assert_near(quiet.hidden_uncertainty, 0.05);
    assert_true(statistics_hidden_is_clear(&quiet) && statistics_exposed_is_clear(&quiet));
    assert_false(statistics_hidden_is_clear(&noisy) || statistics_exposed_is_clear(&noisy));
}

TEST(drift_between_the_passes_and_the_timed_loop_counts_as_noise) {
    Summary summary = {.seconds_per_step = 8, .serial_seconds = 8, .message_bytes = 8};
    const PartTimes parts = {.compute = {6, 0}, .exchange = {2, 0}, .step = {6, 0}};
    statistics_overlap(&summary, &parts, true);
    assert_near(summary.hidden_uncertainty, 1);
}

TEST(an_impossible_figure_is_never_a_confident_one) {
    const Summary beats_exchange = overlap(17, 20, 0, true, 8);
    assert_near(beats_exchange.hidden, 1.5);
    assert_near(beats_exchange.hidden_uncertainty, 0.5);
    assert_false(statistics_hidden_is_clear(&beats_exchange));
    const Summary beats_compute = overlap(5.5, 2, 0, true, 8);
    assert_near(beats_compute.hidden_uncertainty, 0.25);
    assert_near(beats_compute.exposed_uncertainty, 0.5);
}

TEST(parts_that_do_not_add_up_to_the_serial_step_count_as_noise) {
    Summary summary = {.seconds_per_step = 20, .serial_seconds = 23, .message_bytes = 8};
    const PartTimes parts = {.compute = {6, 0}, .exchange = {20, 0}, .step = {20, 0}};
    statistics_overlap(&summary, &parts, true);
    assert_near(summary.hidden, 1);
    assert_near(summary.hidden_uncertainty, 0.5);
}

TEST(a_phase_counts_the_time_that_any_of_its_spans_is_open) {
    Span spans[] = {span(0, PHASE_UNPACK, 7, 8), span(0, PHASE_UNPACK, 1, 4),
                    span(0, PHASE_UNPACK, 2, 3), span(0, PHASE_UNPACK, 3, 5),
                    span(0, PHASE_BULK, 0, 9),   span(1, PHASE_UNPACK, 10, 20)};
    const Timeline timeline = TIMELINE(2, spans);
    assert_near(timeline_phase_seconds(&timeline, 0, PHASE_UNPACK), 5);
    assert_near(timeline_phase_seconds(&timeline, 0, PHASE_COPY_IN), 0);
    assert_near(timeline_extent(&timeline, 0).end, 9);
}

TEST(keeping_steps_renumbers_them) {
    Span spans[] = {span(0, PHASE_BULK, 0, 1), span(1, PHASE_BULK, 1, 2),
                    span(2, PHASE_BULK, 2, 3)};
    Timeline timeline = TIMELINE(3, spans);
    timeline_keep(&timeline, 1, 1);
    assert_int_equal(timeline.count, 1);
    assert_int_equal(spans[0].step, 0);
    assert_near(spans[0].begin, 1);
}

TEST(a_fused_step_takes_its_shell_from_the_sweeps_and_its_pack_from_the_exchange) {
    Span sweeps[] = {span(0, PHASE_BOUNDARY, 100, 102), span(0, PHASE_BULK, 102, 110)};
    Span exchange[] = {span(0, PHASE_BOUNDARY, 50, 51), span(0, PHASE_MESSAGE_WAIT, 51, 54)};
    Span real[] = {span(0, PHASE_BULK, 10, 17), span(0, PHASE_BOUNDARY, 10, 19),
                   span(0, PHASE_BOUNDARY, 19, 21), span(0, PHASE_MESSAGE_WAIT, 21, 24)};
    timeline_set_alone(&TIMELINE(1, real), &TIMELINE(1, sweeps), &TIMELINE(1, exchange));
    assert_near(real[0].alone, 7); // never more than the span
    assert_near(real[1].alone, 2);
    assert_near(real[2].alone, 1);
    assert_true(isnan(real[3].alone));

    const Milestones alone =
        timeline_milestones_alone(&TIMELINE(1, sweeps), &TIMELINE(1, exchange));
    const Milestones together = timeline_milestones(&TIMELINE(1, real));
    assert_near(alone.packed, 3);
    assert_near(alone.arrived, 6);
    assert_near(alone.bulk_end, 8);
    assert_near(together.packed, 11);
    assert_near(together.arrived, 14);
    assert_near(together.operations, 3);
    assert_true(isnan(together.made_way));
}

TEST(a_wait_before_the_pack_is_for_free_ghosts) {
    Span spans[] = {span(0, PHASE_MESSAGE_WAIT, 10, 15), span(0, PHASE_BOUNDARY, 15, 16),
                    span(0, PHASE_BULK, 11, 19), span(0, PHASE_MESSAGE_WAIT, 16, 18)};
    const Milestones landed = timeline_milestones(&TIMELINE(1, spans));
    assert_near(landed.made_way, 5);
    assert_near(landed.packed, 6);
    assert_near(landed.arrived, 8);
}

TEST(nothing_is_measured_in_new_results) {
    Results *results = results_create();
    results->summary.checksum = 0xabc;
    for (const char *const *key = SUMMARY_KEYS; *key; key++)
        assert_int_not_equal(summary_value(&results->summary, *key).kind, VALUE_REAL);
    const Value checksum = summary_value(&results->summary, "checksum");
    assert_string_equal(checksum.text, "0000000000000abc");
    results_free(results);
}

TEST(figures_have_three_digits_and_a_fitting_unit) {
    assert_string_equal(prose_seconds(6.8e-3).text, "6.80 ms");
    assert_string_equal(prose_seconds(0.99996e-3).text, "1.00 ms");
    assert_string_equal(prose_seconds(-138.4e-6).text, "-138 us");
    assert_string_equal(prose_seconds(1234).text, "1234 s");
    assert_string_equal(prose_number(0.04123).text, "0.0412");
    assert_string_equal(prose_number(99.97).text, "100");
    assert_string_equal(prose_plural(4096, "rank").text, "4,096 ranks");
}

TEST(wrapping_keeps_a_number_with_its_unit) {
    char text[128] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_non_null(out);
    print_wrapped(out, "it took 6.80 ms in all", 2, 15);
    assert_int_equal(fclose(out), 0);
    assert_string_equal(text, "it took\n  6.80 ms in\n  all\n");
}

// Of a step of 10 ms, with 1 ms to hide.
static double hidden_with(Estimate compute, Estimate exchange, double step_noise) {
    Summary summary = {.seconds_per_step = 0.010,
                       .serial_seconds = compute.value + exchange.value,
                       .message_bytes = 1};
    const PartTimes parts = {compute, exchange, .step = {0.010, step_noise}};
    statistics_overlap(&summary, &parts, true);
    statistics_drop_hidden_in_noise(&summary, &parts);
    assert_true(summary.hidden_uncertainty >= 0);
    return summary.hidden;
}

static void hidden_is_dropped_where_the_scatter_exceeds_what_there_is_to_hide(void **state) {
    (void)state;
    const Estimate quiet = {0.001, 0};
    assert_true(fabs(hidden_with(quiet, (Estimate){0.0095, 0.0009}, 0) - 0.5) < 1e-9);
    assert_true(isnan(hidden_with(quiet, (Estimate){0.0095, 0.0011}, 0)));
    assert_true(isnan(hidden_with(quiet, (Estimate){0.0095, 0}, 0.0011)));
    assert_true(isnan(hidden_with((Estimate){0.010, 0}, (Estimate){0.001, 0.0011}, 0)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hidden_is_dropped_where_the_scatter_exceeds_what_there_is_to_hide),
        cmocka_unit_test(the_median_is_the_lower_one_and_skips_nan),
        cmocka_unit_test(one_stray_repeat_of_seven_moves_nothing),
        cmocka_unit_test(hidden_is_the_share_of_the_shorter_part_and_is_not_clamped),
        cmocka_unit_test(with_reductions_hidden_is_a_share_of_what_runs_beside_the_exchange),
        cmocka_unit_test(hidden_is_null_when_serial_without_messages_or_without_steps),
        cmocka_unit_test(noise_beyond_the_effect_makes_a_figure_unclear),
        cmocka_unit_test(drift_between_the_passes_and_the_timed_loop_counts_as_noise),
        cmocka_unit_test(an_impossible_figure_is_never_a_confident_one),
        cmocka_unit_test(parts_that_do_not_add_up_to_the_serial_step_count_as_noise),
        cmocka_unit_test(a_phase_counts_the_time_that_any_of_its_spans_is_open),
        cmocka_unit_test(keeping_steps_renumbers_them),
        cmocka_unit_test(
            a_fused_step_takes_its_shell_from_the_sweeps_and_its_pack_from_the_exchange),
        cmocka_unit_test(a_wait_before_the_pack_is_for_free_ghosts),
        cmocka_unit_test(nothing_is_measured_in_new_results),
        cmocka_unit_test(figures_have_three_digits_and_a_fitting_unit),
        cmocka_unit_test(wrapping_keeps_a_number_with_its_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
