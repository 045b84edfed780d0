// The few types and constants of nvml.h are declared here, so that building needs no CUDA toolkit.
#include "device/gpu_state.h"

#include "util/text.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, CLOCK_SM = 1, CLOCK_MEMORY = 2, SENSOR_DIE = 0, LAST_COMPUTE_STATE = 2 };

typedef struct {
    char legacy_text[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char text[32];
} PciInfo;

struct Nvml {
    void *library, *gpu;
};

// Whether this driver has the function, and it succeeded. `Type` is a pointer to it.
#define CALL(nvml, name, Type, ...)                                                                \
    (dlsym((nvml)->library, name) && ((Type)dlsym((nvml)->library, name))(__VA_ARGS__) == SUCCESS)

typedef int (*Action)(void);
typedef int (*GetHandle)(const char *, void **);
typedef int (*GetParent)(void *, void **);
typedef int (*GetPciInfo)(void *, PciInfo *);
typedef int (*GetMigMode)(void *, unsigned *, unsigned *);
typedef int (*GetNumber)(void *, unsigned *);
typedef int (*GetNumberOf)(void *, int, unsigned *);
typedef int (*GetLong)(void *, unsigned long long *);

static double number(const Nvml *nvml, const char *name, double missing) {
    unsigned value = 0;
    return CALL(nvml, name, GetNumber, nvml->gpu, &value) ? value : missing;
}

static double number_of(const Nvml *nvml, const char *name, int which) {
    unsigned value = 0;
    return CALL(nvml, name, GetNumberOf, nvml->gpu, which, &value) ? (double)value : NAN;
}

// The library stays loaded, since MPI and NCCL may use it too. It counts its users itself.
Nvml *nvml_open(const char *uuid) {
    Nvml found = {dlopen("libnvidia-ml.so.1", RTLD_NOW), NULL};
    if (!found.library || !CALL(&found, "nvmlInit_v2", Action, ))
        return NULL;
    Nvml *nvml = allocate(1, sizeof *nvml);
    *nvml = found;
    if (CALL(nvml, "nvmlDeviceGetHandleByUUID", GetHandle, uuid, &nvml->gpu))
        return nvml;
    // NVML has another prefix for a MIG instance, and only the whole GPU has sensors.
    void *instance = NULL;
    if (CALL(nvml, "nvmlDeviceGetHandleByUUID", GetHandle,
             text_format("MIG%s", uuid + strcspn(uuid, "-")).text, &instance) &&
        CALL(nvml, "nvmlDeviceGetDeviceHandleFromMigDeviceHandle", GetParent, instance, &nvml->gpu))
        return nvml;
    nvml_close(nvml);
    return NULL;
}

void nvml_close(Nvml *nvml) {
    if (nvml)
        (void)CALL(nvml, "nvmlShutdown", Action, ); // failing here is no reason to fail the run
    free(nvml);
}

GpuRating nvml_rating(const Nvml *nvml) {
    GpuRating rating = {.max_link = {(int)number(nvml, "nvmlDeviceGetMaxPcieLinkGeneration", 0),
                                     (int)number(nvml, "nvmlDeviceGetMaxPcieLinkWidth", 0)},
                        .max_clock_mhz = number_of(nvml, "nvmlDeviceGetMaxClockInfo", CLOCK_SM),
                        .power_limit_watts =
                            number(nvml, "nvmlDeviceGetEnforcedPowerLimit", NAN) / 1000,
                        .default_power_limit_watts =
                            number(nvml, "nvmlDeviceGetPowerManagementDefaultLimit", NAN) / 1000};
    PciInfo pci = {0};
    if (CALL(nvml, "nvmlDeviceGetPciInfo_v3", GetPciInfo, nvml->gpu, &pci))
        snprintf(rating.pci, sizeof rating.pci, "%04x:%02x:%02x.0", pci.domain,
                 (unsigned char)pci.bus, (unsigned char)pci.device);
    return rating;
}

GpuReading nvml_read(const Nvml *nvml) {
    // These two first: they change soonest once the work has ended.
    unsigned long long reasons = 0;
    const double clock = number_of(nvml, "nvmlDeviceGetClockInfo", CLOCK_SM);
    if (!CALL(nvml, "nvmlDeviceGetCurrentClocksThrottleReasons", GetLong, nvml->gpu, &reasons))
        reasons = 0;
    GpuReading reading = {.clock_mhz = clock,
                          .reasons = reasons,
                          .memory_clock_mhz =
                              number_of(nvml, "nvmlDeviceGetClockInfo", CLOCK_MEMORY),
                          .celsius = number_of(nvml, "nvmlDeviceGetTemperature", SENSOR_DIE),
                          .link = {(int)number(nvml, "nvmlDeviceGetCurrPcieLinkGeneration", 0),
                                   (int)number(nvml, "nvmlDeviceGetCurrPcieLinkWidth", 0)}};
    // Last, so that a GPU which fell asleep meanwhile does not count as awake.
    reading.awake = number(nvml, "nvmlDeviceGetPerformanceState", NAN) <= LAST_COMPUTE_STATE;
    return reading;
}

double nvml_joules(const Nvml *nvml) {
    // With MIG, the counter also holds what the other instances use.
    unsigned mig = 0, pending = 0;
    if (CALL(nvml, "nvmlDeviceGetMigMode", GetMigMode, nvml->gpu, &mig, &pending) && mig)
        return NAN;
    unsigned long long millijoules = 0;
    return CALL(nvml, "nvmlDeviceGetTotalEnergyConsumption", GetLong, nvml->gpu, &millijoules)
               ? (double)millijoules / 1000
               : NAN;
}
