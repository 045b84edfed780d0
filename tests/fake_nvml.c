// Stands in for NVML, with a sound H100 behind each UUID of the emulated GPUs.
//
// FAKE_NVML changes its readings, with words such as "clock=900 reasons=0x20". With `gpu=N` only
// that GPU differs. A reading of -1 is not supported. With `answers=N` the driver stalls for good
// after N readings.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS, NOT_SUPPORTED = 3, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9, GPUS = 64 };

typedef const char *Gpu; // points into `handles`
static const char handles[GPUS];

static double word(const char *name, double usual) {
    char key[32];
    snprintf(key, sizeof key, "%s=", name);
    const char *words = getenv("FAKE_NVML");
    for (const char *at = words; at && (at = strstr(at, key)); at++)
        if (at == words || at[-1] == ' ')
            return strtod(at + strlen(key), NULL);
    return usual;
}

static double reading(Gpu gpu, const char *name, double usual) {
    const int number = (int)(gpu - handles);
    return word("gpu", number) == number ? word(name, usual) : usual;
}

static int answer(Gpu gpu, const char *name, double usual, unsigned *value) {
    const double found = reading(gpu, name, usual);
    if (found < 0)
        return NOT_SUPPORTED;
    *value = (unsigned)found;
    return SUCCESS;
}

int nvmlInit_v2(void) {
    return word("driver", 1) ? SUCCESS : DRIVER_NOT_LOADED;
}

int nvmlShutdown(void) {
    return SUCCESS;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Gpu *gpu) {
    *gpu = &handles[strtol(strrchr(uuid, '-') + 1, NULL, 10) % GPUS];
    const char *prefix = reading(*gpu, "mig", 0) ? "MIG-" : "GPU-";
    return reading(*gpu, "known", 1) && !strncmp(uuid, prefix, 4) ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Gpu instance, Gpu *gpu) {
    *gpu = instance;
    return SUCCESS;
}

typedef struct {
    char legacy_text[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char text[32];
} PciInfo;

int nvmlDeviceGetPciInfo_v3(Gpu gpu, PciInfo *pci) {
    *pci = (PciInfo){.bus = 0xa0 + (unsigned)(gpu - handles)};
    return SUCCESS;
}

#define GETTER(function, name, usual)                                                              \
    int function(Gpu gpu, unsigned *value) {                                                       \
        return answer(gpu, name, usual, value);                                                    \
    }
GETTER(nvmlDeviceGetCurrPcieLinkGeneration, "generation", 5)
GETTER(nvmlDeviceGetCurrPcieLinkWidth, "width", 16)
GETTER(nvmlDeviceGetMaxPcieLinkGeneration, "max_generation", 5)
GETTER(nvmlDeviceGetMaxPcieLinkWidth, "max_width", 16)
GETTER(nvmlDeviceGetEnforcedPowerLimit, "limit", 700000)
GETTER(nvmlDeviceGetPowerManagementDefaultLimit, "default_limit", 700000)
GETTER(nvmlDeviceGetPerformanceState, "state", 0)

int nvmlDeviceGetClockInfo(Gpu gpu, int type, unsigned *mhz) {
    return type == 1 ? answer(gpu, "clock", 1965, mhz) : answer(gpu, "memory_clock", 2619, mhz);
}

int nvmlDeviceGetMaxClockInfo(Gpu gpu, int type, unsigned *mhz) {
    return answer(gpu, "max_clock", type == 1 ? 1980 : 2619, mhz);
}

int nvmlDeviceGetTemperature(Gpu gpu, int sensor, unsigned *celsius) {
    return answer(gpu, "celsius", sensor == 0 ? 61 : -1, celsius);
}

int nvmlDeviceGetMigMode(Gpu gpu, unsigned *current, unsigned *pending) {
    *pending = 0;
    return answer(gpu, "mig", 0, current);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Gpu gpu, unsigned long long *reasons) {
    static int answered;
    while (answered >= reading(gpu, "answers", INFINITY))
        pause();
    answered++;
    *reasons = (unsigned long long)reading(gpu, "reasons", 0);
    return usleep((useconds_t)reading(gpu, "delay_us", 0)) ? NOT_SUPPORTED : SUCCESS;
}

// Ten jumps a second, as on the slowest real counter.
int nvmlDeviceGetTotalEnergyConsumption(Gpu gpu, unsigned long long *millijoules) {
    const double watts = reading(gpu, "watts", 500);
    struct timespec now;
    if (watts < 0 || clock_gettime(CLOCK_MONOTONIC, &now))
        return NOT_SUPPORTED;
    const double tenths = 10 * (double)now.tv_sec + floor(1e-8 * (double)now.tv_nsec);
    *millijoules = (unsigned long long)(100 * tenths * watts);
    return SUCCESS;
}
