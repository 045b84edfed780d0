// Reads made-up hosts.
#include "made_up_root.h"

#include "device/sysfs.h"

#include <unistd.h>

static const char GPU[] = "0000:83:00.0";

// Writes a file in a PCI device's folder, and makes a link to that folder.
static void put_device(const char *root, const char *link, const char *path, const char *node) {
    put(root, text_format("sys/devices/%s/numa_node", path).text, node);
    const Phrase name = text_format("%s/sys/%s", root, link);
    put(root, text_format("sys/%s", link).text, "");
    assert_int_equal(unlink(name.text), 0);
    assert_int_equal(symlink(text_format("%s/sys/devices/%s", root, path).text, name.text), 0);
}

static void put_adapter(const char *root, const char *name, const char *path, const char *node,
                        const char *state) {
    put_device(root, text_format("class/infiniband/%s/device", name).text, path, node);
    put(root, text_format("sys/class/infiniband/%s/ports/1/state", name).text, state);
}

// Nodes 0 and 1 are one socket, and 8 is another. The GPU is behind a switch.
static void put_host(const char *root, const char *gpu_node) {
    put(root, "sys/devices/system/node/online", "0-1,8-9\n");
    put(root, "sys/devices/system/node/has_cpu", "0-1,8\n");
    put(root, "sys/devices/system/node/node0/cpulist", "0-3,16-19\n");
    put(root, "sys/devices/system/node/node1/cpulist", "4-7\n");
    put(root, "sys/devices/system/node/node8/cpulist", "8-15\n");
    put(root, "sys/devices/system/node/node9/cpulist", "\n");
    put(root, "sys/devices/system/node/node0/distance", "10 12 32 80\n");
    put(root, "sys/devices/system/node/node1/distance", "12 10 32 80\n");
    put(root, "sys/devices/system/node/node8/distance", "32 32 10 80\n");
    put(root, "sys/devices/system/node/node9/distance", "80 80 80 10\n");
    put_device(root, "bus/pci/devices/0000:83:00.0", "pci80/switch/port0/gpu", gpu_node);
}

static Topology seen_from(const char *root, const char *cpus, const char *gpu) {
    const CpuSet set = cpu_set_parse(cpus);
    return topology_read(root, &set, gpu);
}

static void a_host_without_those_files_is_unknown(void **state) {
    const Topology found = seen_from(*state, "0", GPU);
    assert_string_equal(found.cpu_model, "");
    assert_string_equal(found.numa_nodes, "");
    assert_string_equal(found.network_adapter, "");
    assert_int_equal(found.gpu_numa_node, -1);
    assert_int_equal(found.gpu_numa_distance + found.slot.width, 0);
}

static void the_distance_is_from_the_nearest_of_the_ranks_cpus(void **state) {
    static const struct {
        const char *cpus, *nodes;
        int distance;
    } CASES[] = {{"5", "1", 10}, {"17", "0", 12}, {"8-9", "8", 32}, {"0-19", "0-1,8", 10}};
    put_host(*state, "1\n");
    for (size_t i = 0; i < COUNT(CASES); i++) {
        const Topology found = seen_from(*state, CASES[i].cpus, GPU);
        assert_string_equal(found.numa_nodes, CASES[i].nodes);
        assert_int_equal(found.gpu_numa_node, 1);
        assert_int_equal(found.gpu_numa_distance, CASES[i].distance);
    }
}

static void no_rank_is_far_from_an_unknown_node_or_one_without_cpus(void **state) {
    put_host(*state, "-1\n");
    assert_int_equal(seen_from(*state, "8", GPU).gpu_numa_node, -1);
    assert_int_equal(seen_from(*state, "8", GPU).gpu_numa_distance, 0);
    put(*state, "sys/devices/pci80/switch/port0/gpu/numa_node", "9\n");
    assert_int_equal(seen_from(*state, "8", GPU).gpu_numa_node, 9);
    assert_int_equal(seen_from(*state, "8", GPU).gpu_numa_distance, 0);
}

static void the_slot_is_the_port_above_the_gpu(void **state) {
    static const char *const SPEEDS[] = {"Unknown",       "2.5 GT/s PCIe",  "5 GT/s",
                                         "8.0 GT/s PCIe", "16.0 GT/s PCIe", "32.0 GT/s PCIe",
                                         "64.0 GT/s PCIe"};
    put_host(*state, "1\n");
    put(*state, "sys/devices/pci80/switch/port0/gpu/max_link_width", "16\n");
    put(*state, "sys/devices/pci80/switch/port0/max_link_width", "8\n");
    for (size_t generation = 0; generation < COUNT(SPEEDS); generation++) {
        put(*state, "sys/devices/pci80/switch/port0/max_link_speed", SPEEDS[generation]);
        const PcieLink slot = seen_from(*state, "0", GPU).slot;
        assert_int_equal(slot.generation, generation);
        assert_int_equal(slot.width, generation ? 8 : 0);
    }
    put(*state, "sys/devices/pci80/switch/port0/max_link_width", "32\n");
    assert_int_equal(seen_from(*state, "0", GPU).slot.width, 0);
}

static void assert_adapter(const char *root, const char *cpus, const char *gpu, const char *name) {
    const Topology found = seen_from(root, cpus, gpu);
    assert_string_equal(found.network_adapter, name);
}

static void each_nearer_adapter_that_is_up_takes_over(void **state) {
    put_host(*state, "1\n");
    put(*state, "sys/class/net/docker0/carrier", "1\n");
    assert_adapter(*state, "8", GPU, "");
    put_device(*state, "class/net/eth0/device", "pci80/ethernet", "1\n");
    put(*state, "sys/class/net/eth0/carrier", "1\n");
    assert_adapter(*state, "8", GPU, "eth0");
    put_adapter(*state, "mlx5_0", "pcic0/adapter", "8\n", "4: ACTIVE\n");
    assert_adapter(*state, "8", GPU, "mlx5_0");
    put_adapter(*state, "mlx5_1", "pci00/adapter", "0\n", "4: ACTIVE\n");
    assert_adapter(*state, "8", GPU, "mlx5_1");
    put_adapter(*state, "mlx5_2", "pci80/switch/port1/adapter", "1\n", "1: DOWN\n");
    assert_adapter(*state, "8", GPU, "mlx5_1");
    put_adapter(*state, "mlx5_3", "pci80/adapter", "1\n", "4: ACTIVE\n");
    put_adapter(*state, "mlx5_4", "pci80/switch/port2/adapter", "1\n", "4: ACTIVE\n");
    assert_adapter(*state, "8", GPU, "mlx5_4");
    assert_adapter(*state, "8", "", "mlx5_0");
    assert_adapter(*state, "0", "", "mlx5_1");
}

static void the_cpu_model_is_valid_text(void **state) {
    put(*state, "proc/cpuinfo",
        "cpu family\t: 6\nmodel\t\t: 1\nmodel name\t: X\xAE \033[1m: \u00B5\n");
    Topology found = seen_from(*state, "0", "");
    assert_string_equal(found.cpu_model, "X\\xAE \\x1B[1m: \u00B5");
    put(*state, "proc/cpuinfo", "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd4f\n");
    found = seen_from(*state, "0", "");
    assert_string_equal(found.cpu_model, "0xd4f");
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, make_root, remove_root)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_host_without_those_files_is_unknown),
        CASE(the_distance_is_from_the_nearest_of_the_ranks_cpus),
        CASE(no_rank_is_far_from_an_unknown_node_or_one_without_cpus),
        CASE(the_slot_is_the_port_above_the_gpu),
        CASE(each_nearer_adapter_that_is_up_takes_over),
        CASE(the_cpu_model_is_valid_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
