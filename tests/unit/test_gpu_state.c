// What a GPU's readings add up to.
#include "device/gpu_state.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void readings_give_mean_clocks_the_highest_temperature_and_every_reason(void **state) {
    (void)state;
    GpuState gpu = gpu_state_unmeasured();
    gpu_state_add(&gpu, &(GpuReading){1000, 2000, 50, THROTTLE_IDLE, true, {5, 16}});
    assert_string_equal(gpu.throttle, "");
    gpu_state_add(&gpu, &(GpuReading){2000, 2000, 80, THROTTLE_HARDWARE_THERMAL, true, {5, 16}});
    gpu_state_add(&gpu, &(GpuReading){1800, 2300, NAN, THROTTLE_POWER_CAP, true, {5, 16}});
    assert_true(gpu.clock_mhz == 1600 && gpu.memory_clock_mhz == 2100 && gpu.celsius == 80);
    assert_string_equal(gpu.throttle, "power_cap,thermal");
}

static void energy_needs_spans_that_are_long_for_the_counter(void **state) {
    (void)state;
    assert_true(energy_count_joules(&(EnergyCount){1, 1000, 2.21, 2.2}) == 1000);
    assert_true(energy_count_joules(&(EnergyCount){10, 1000, 25.1, 25}) == 1000);
    const EnergyCount doubtful[] = {
        {1, 1000, 1.9, 1.9}, // too short
        {20, 1000, 22, 22},  // too many snapshots
        {1, 1000, 4, 3},     // it waited for other ranks before the loop
        {1, 0, 3, 3},        // the counter stood still,
        {1, -1000, 3, 3},    // or was reset
    };
    for (size_t i = 0; i < sizeof doubtful / sizeof *doubtful; i++)
        assert_true(isnan(energy_count_joules(&doubtful[i])));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readings_give_mean_clocks_the_highest_temperature_and_every_reason),
        cmocka_unit_test(energy_needs_spans_that_are_long_for_the_counter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
