// Reads made-up /proc and /sys trees.
#include "made_up_root.h"

#include "device/sysfs.h"

#include <math.h>

static void what_is_unknown_limits_nothing(void **state) {
    uint64_t group = 0;
    assert_true(isinf(limit_host_memory(*state)));
    assert_true(isinf(limit_cgroup_memory(*state, &group)));
    put(*state, "proc/meminfo", "MemTotal: 900 kB\nMemFree: 1 kB\nMemAvailable:    300 kB\n");
    assert_true(limit_host_memory(*state) == 300 * 1024);
}

static void tasks_share_their_jobs_limit_less_what_is_not_cache(void **state) {
    put(*state, "sys/fs/cgroup/job/memory.max", "1000\n");
    put(*state, "sys/fs/cgroup/job/memory.current", "700\n");
    put(*state, "sys/fs/cgroup/job/memory.stat", "anon 400\ninactive_file 200\nactive_file 100\n");
    put(*state, "sys/fs/cgroup/job/task0/memory.max", "max\n");
    put(*state, "sys/fs/cgroup/job/task1/memory.max", "5000\n");
    put(*state, "sys/fs/cgroup/job/task2/memory.max", "50\n");
    uint64_t group[3];
    put(*state, "proc/self/cgroup", "0::/job/task0\n");
    assert_true(limit_cgroup_memory(*state, &group[0]) == 600);
    put(*state, "proc/self/cgroup", "0::/job/task1\n");
    assert_true(limit_cgroup_memory(*state, &group[1]) == 600);
    put(*state, "proc/self/cgroup", "0::/job/task2\n");
    assert_true(limit_cgroup_memory(*state, &group[2]) == 50);
    assert_true(group[0] == group[1] && group[0] != group[2]);
}

static void a_version_1_container_sees_its_limit_at_the_top(void **state) {
    put(*state, "proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\n");
    put(*state, "sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
    put(*state, "sys/fs/cgroup/memory/memory.usage_in_bytes", "300\n");
    put(*state, "sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 100\n");
    uint64_t group = 0;
    assert_true(limit_cgroup_memory(*state, &group) == 800);
}

static double quota_from(const char *root, const char *membership) {
    uint64_t group = 0;
    if (membership)
        put(root, "proc/self/cgroup", membership);
    return limit_cpu_quota(root, &group);
}

static void quotas_are_read_from_both_versions_of_control_groups(void **state) {
    put(*state, "sys/fs/cgroup/job/cpu.max", "250000 100000\n");
    put(*state, "sys/fs/cgroup/job/task/cpu.max", "max 100000\n");
    put(*state, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
    put(*state, "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
    assert_true(quota_from(*state, NULL) == 0);
    assert_true(quota_from(*state, "0::/job/task\n") == 2.5);
    assert_true(quota_from(*state, "5:memory:/job\n4:cpu,cpuacct:/not/mounted/here\n") == 3);
    assert_true(quota_from(*state, "0::/\n") == 0);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, make_root, remove_root)
    const struct CMUnitTest tests[] = {
        TEST(what_is_unknown_limits_nothing),
        TEST(tasks_share_their_jobs_limit_less_what_is_not_cache),
        TEST(a_version_1_container_sees_its_limit_at_the_top),
        TEST(quotas_are_read_from_both_versions_of_control_groups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
