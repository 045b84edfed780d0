// What Linux says of a rank's processor, and of what lies near it and its GPU.
#include "device/sysfs.h"

#include "util/integers.h"
#include "util/text.h"

#include <glob.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

static void read_cpu_model(const char *root, char *model, size_t size) {
    static const char *const KEYS[] = {"model name", "cpu", "CPU part", NULL}; // x86, POWER, Arm
    FILE *file = sysfs_open(root, "proc/cpuinfo");
    if (!file)
        return;
    for (char line[512]; !*model && fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *value = line;
        const char *key = text_trim(strsep(&value, ":"));
        if (value && text_find(key, KEYS) >= 0)
            text_show(model, size, text_trim(value));
    }
    fclose(file);
}

// Linux lists nodes as it lists CPUs, so a CpuSet holds either.
static CpuSet read_nodes(const char *root, const char *which) {
    return cpu_set_parse(
        sysfs_line(root, text_format("sys/devices/system/node/%s", which).text).text);
}

static SysfsLine about_node(const char *root, int node, const char *name) {
    return sysfs_line(root, text_format("sys/devices/system/node/node%d/%s", node, name).text);
}

static CpuSet nodes_of(const char *root, const CpuSet *cpus) {
    const CpuSet online = read_nodes(root, "online");
    CpuSet nodes = {0};
    for (int node = 0; node < MAX_CPUS; node++) {
        if (!cpu_set_has(&online, node))
            continue;
        const CpuSet own = cpu_set_parse(about_node(root, node, "cpulist").text);
        if (cpu_sets_overlap(&own, cpus))
            cpu_set_add(&nodes, node);
    }
    return nodes;
}

// To the nearest of `nodes`; 0 if unknown. A node has a distance for each node that is online.
static int numa_distance(const char *root, int from, const CpuSet *nodes) {
    const CpuSet online = read_nodes(root, "online");
    SysfsLine distances = about_node(root, from, "distance");
    char *rest = distances.text;
    int least = 0;
    for (int node = 0; node < MAX_CPUS; node++) {
        const int distance = cpu_set_has(&online, node) ? (int)strtol(rest, &rest, 10) : 0;
        if (cpu_set_has(nodes, node) && (!least || distance < least))
            least = distance;
    }
    return least;
}

// A device's folder lies inside those of the bridges that lead to it.
typedef struct {
    char path[PATH_MAX]; // empty if there is no such device
    int node;
} Place;

static Place place_of(const char *folder, const char *name) {
    char link[PATH_MAX];
    Place place;
    if (snprintf(link, sizeof link, "%s/%s", folder, name) >= PATH_MAX ||
        !realpath(link, place.path))
        return (Place){"", -1};
    place.node = (int)sysfs_number(place.path, "numa_node", "%lf", -1);
    return place;
}

static int shared_folders(const Place *a, const Place *b) {
    int count = 0;
    for (int i = 0; a->path[i] && a->path[i] == b->path[i]; i++)
        count += a->path[i] == '/';
    return count;
}

static PcieLink read_slot(const Place *gpu) {
    enum { WIDEST = 16 }; // a hypervisor's made-up port claims 32 lanes, whatever the real one has
    const double width = sysfs_number(gpu->path, "../max_link_width", "%lf", 0),
                 transfers = sysfs_number(gpu->path, "../max_link_speed", "%lf", 0);
    if (!(width > 0 && width <= WIDEST && transfers > 0))
        return (PcieLink){0};
    // 2.5, 5, 8, 16, 32 GT/s and so on.
    return (PcieLink){transfers < 5 ? 1 : (int)lround(log2(transfers)), (int)width};
}

typedef struct {
    const char *name;
    const char *state, *up; // a file, and how it begins if the link is up; NULL if there is none
} AdapterClass;

// The one that shares the most bridges with the GPU, and of those the nearest to `nodes`.
static void choose_adapter(const char *root, const AdapterClass *class, const Place *gpu,
                           const CpuSet *nodes, char *name, size_t size) {
    glob_t found;
    const bool any =
        glob(text_format("%s/sys/class/%s/*", root, class->name).text, 0, NULL, &found) == 0;
    int most_shared = -1, least_distance = INT_MAX;
    for (size_t i = 0; any && i < found.gl_pathc; i++) {
        const char *folder = found.gl_pathv[i];
        const Place adapter = place_of(folder, "device");
        if (!*adapter.path || (class->state && strncmp(sysfs_line(folder, class->state).text,
                                                       class->up, strlen(class->up)) != 0))
            continue;
        const int shared = shared_folders(gpu, &adapter),
                  known = numa_distance(root, adapter.node, nodes),
                  distance = known ? known : INT_MAX;
        if (shared > most_shared || (shared == most_shared && distance < least_distance)) {
            most_shared = shared;
            least_distance = distance;
            text_show(name, size, strrchr(folder, '/') + 1);
        }
    }
    globfree(&found);
}

Topology topology_read(const char *root, const CpuSet *cpus, const char *gpu_pci) {
    // RDMA adapters first: a host that has them keeps Ethernet for its management.
    static const AdapterClass CLASSES[] = {
        {"infiniband", "ports/1/state", "4:"}, {"cxi", NULL, NULL}, {"net", "carrier", "1"}};
    Topology topology = {0};
    read_cpu_model(root, topology.cpu_model, sizeof topology.cpu_model);
    struct utsname system;
    if (uname(&system) == 0)
        text_show(topology.kernel, sizeof topology.kernel, system.release);
    CpuSet nodes = nodes_of(root, cpus);
    cpu_set_print(&nodes, topology.numa_nodes, sizeof topology.numa_nodes);

    Place gpu = {"", -1};
    if (*gpu_pci)
        gpu = place_of(root, text_format("sys/bus/pci/devices/%s", gpu_pci).text);
    topology.gpu_numa_node = gpu.node;
    if (*gpu.path)
        topology.slot = read_slot(&gpu);
    const CpuSet with_cpus = read_nodes(root, "has_cpu");
    if (cpu_set_has(&with_cpus, gpu.node)) {
        topology.gpu_numa_distance = numa_distance(root, gpu.node, &nodes);
        // The adapter should be near the GPU, wherever the rank is bound.
        nodes = (CpuSet){0};
        cpu_set_add(&nodes, gpu.node);
    }
    for (size_t i = 0; i < COUNT_OF(CLASSES) && !*topology.network_adapter; i++)
        choose_adapter(root, &CLASSES[i], &gpu, &nodes, topology.network_adapter,
                       sizeof topology.network_adapter);
    return topology;
}
