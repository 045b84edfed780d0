#include "app/job.h"
#include "device/affinity.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static CoreClaim on(int first, int last) {
    CoreClaim claim = {.threads = 0};
    for (int cpu = first; cpu <= last; cpu++)
        cpu_set_add(&claim.cpus, cpu);
    return claim;
}

static CoreClaim wanting(CoreClaim claim, int threads) {
    claim.threads = threads;
    return claim;
}

static CoreClaim limited(CoreClaim claim, double quota, uint64_t group) {
    claim.quota = quota;
    claim.quota_group = group;
    return claim;
}

// Each rank's threads, with a * where it shares cores.
static const char *describe(const CoreClaim *claims, int ranks) {
    static char text[128];
    for (int rank = 0, used = 0; rank < ranks; rank++) {
        const CoreShare share = affinity_share_cores(claims, ranks, rank);
        used += snprintf(text + used, sizeof text - used, "%s%d%s", rank ? " " : "", share.threads,
                         share.shares_cores ? "*" : "");
    }
    return text;
}

#define ASSERT_THREADS(expected, ...)                                                              \
    do {                                                                                           \
        const CoreClaim claims[] = {__VA_ARGS__};                                                  \
        assert_string_equal(describe(claims, sizeof claims / sizeof *claims), expected);           \
    } while (0)

static void ranks_spread_evenly_over_any_number_of_gpus(void **state) {
    (void)state;
    for (int gpus = 1; gpus <= 9; gpus++) {
        int load[9] = {0};
        for (int ranks = 1; ranks <= 40; ranks++) {
            load[affinity_gpu(ranks - 1, gpus)]++;
            for (int gpu = 0; gpu < gpus; gpu++)
                assert_in_range(load[gpu], ranks / gpus, (ranks + gpus - 1) / gpus);
        }
    }
}

static void the_innermost_launcher_gives_the_local_rank(void **state) {
    (void)state;
    assert_int_equal(clearenv(), 0);
    assert_int_equal(job_local_rank(), -1);
    assert_int_equal(setenv("SLURM_LOCALID", "0", 1), 0);
    assert_int_equal(job_local_rank(), 0);
    assert_int_equal(setenv("MPI_LOCALRANKID", "3", 1), 0);
    const char *const junk[] = {"", "x", "2x", "-2", "99999999999"};
    for (size_t i = 0; i < sizeof junk / sizeof *junk; i++) {
        assert_int_equal(setenv("OMPI_COMM_WORLD_LOCAL_RANK", junk[i], 1), 0);
        assert_int_equal(job_local_rank(), 3);
    }
}

static void ranks_divide_the_cores_that_they_share(void **state) {
    (void)state;
    ASSERT_THREADS("16", on(0, 15));
    ASSERT_THREADS("5 5 5", on(0, 15), on(0, 15), on(0, 15));
    ASSERT_THREADS("2 2 2", on(0, 5), on(0, 5), on(0, 5));
    ASSERT_THREADS("1 1", on(0, 0), on(1, 1));
    ASSERT_THREADS("4 8 4", on(0, 7), on(8, 15), on(0, 7));
    ASSERT_THREADS("1 3", on(0, 0), on(0, 3));
    ASSERT_THREADS("3 3", on(0, 3), on(2, 5));
}

static void crowded_ranks_know_it(void **state) {
    (void)state;
    ASSERT_THREADS("1* 1* 1*", on(0, 1), on(0, 1), on(0, 1));
    ASSERT_THREADS("1* 1 1*", on(0, 0), on(1, 1), on(0, 0));
    ASSERT_THREADS("1* 1* 1*", on(0, 0), on(1, 1), on(0, 1));
}

static void a_wanted_thread_count_is_kept(void **state) {
    (void)state;
    ASSERT_THREADS("2", wanting(on(0, 7), 2));
    ASSERT_THREADS("3*", wanting(on(0, 1), 3));
    ASSERT_THREADS("4 4", wanting(on(0, 7), 4), wanting(on(0, 7), 4));
    ASSERT_THREADS("5* 5*", wanting(on(0, 7), 5), wanting(on(0, 7), 5));
}

static void a_quota_is_divided_within_its_group(void **state) {
    (void)state;
    const CoreClaim all = on(0, 63);
    ASSERT_THREADS("2", limited(all, 2.5, 1));
    ASSERT_THREADS("2 2", limited(all, 4, 1), limited(all, 4, 1));
    ASSERT_THREADS("4 4", limited(all, 4, 1), limited(all, 4, 2));
    ASSERT_THREADS("1* 1*", limited(all, 1.5, 1), limited(all, 1.5, 1));
    ASSERT_THREADS("2", limited(on(0, 1), 8, 1));
}

static void cpu_sets_print_as_ranges(void **state) {
    (void)state;
    CpuSet cpus = on(0, 3).cpus;
    cpu_set_add(&cpus, 8);
    cpu_set_add(&cpus, MAX_CPUS - 1);
    assert_int_equal(cpu_set_count(&cpus), 6);
    char text[32];
    cpu_set_print(&cpus, text, sizeof text);
    assert_string_equal(text, "0-3,8,8191");
    cpu_set_print(&cpus, text, 10);
    assert_string_equal(text, "0-3,8...");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_spread_evenly_over_any_number_of_gpus),
        cmocka_unit_test(ranks_divide_the_cores_that_they_share),
        cmocka_unit_test(crowded_ranks_know_it),
        cmocka_unit_test(a_wanted_thread_count_is_kept),
        cmocka_unit_test(a_quota_is_divided_within_its_group),
        cmocka_unit_test(cpu_sets_print_as_ranges),
        cmocka_unit_test(the_innermost_launcher_gives_the_local_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
