#include "device/gpu_meter.h"

#include "device/nvml.h"
#include "util/text.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// A reading may take the rank's only core, or a lock in the driver. So readings are far enough
// apart to cost the loop no more than this share even then.
static const double READING_SHARE = 0.002, SHORTEST_PERIOD_SECONDS = 0.25;

struct GpuMeter {
    const Machine *machine;
    Nvml *nvml;     // NULL on a rank that reads nothing
    GpuState state; // the sampler's, while that runs
    EnergyCount energy;
    double period, started_at, joules_at_start;
    pthread_t sampler;
    sem_t stopped;
    bool sampling;
};

static bool is_reader(const Machine *machine) {
    return machine->gpus && machine->own.local_rank == machine->first_on_gpu;
}

// The faster of two, since a first call may have to set things up.
static double reading_seconds(const Nvml *nvml) {
    double least = INFINITY;
    for (int i = 0; i < 2; i++) {
        const double start = clock_now();
        nvml_read(nvml);
        least = fmin(least, clock_now() - start);
    }
    return least;
}

GpuMeter *gpu_meter_create(const Machine *machine, Error *error) {
    const char *wanted = getenv("HALOAPP_NVML");
    const bool on = !wanted || !*wanted || !strcmp(wanted, "on");
    const bool ok = on || !strcmp(wanted, "off") ||
                    error_set(error, STATUS_BAD_INPUT, "HALOAPP_NVML=%s is not on or off",
                              text_shown(wanted).text);
    if (!comm_agree(&machine->comm, ok, error))
        return NULL;
    GpuMeter *meter = allocate(1, sizeof *meter);
    meter->machine = machine;
    meter->state = gpu_state_unmeasured();
    meter->nvml = on && is_reader(machine) ? nvml_open(machine->own.gpu.uuid) : NULL;
    if (meter->nvml)
        meter->state.rating = nvml_rating(meter->nvml);
    // All ranks read at the same moments. Otherwise their delays would add up through the exchange.
    const double cost = comm_max(&machine->comm, meter->nvml ? reading_seconds(meter->nvml) : 0);
    meter->period = fmax(SHORTEST_PERIOD_SECONDS, cost / READING_SHARE);
    return meter;
}

void gpu_meter_free(GpuMeter *meter) {
    if (meter)
        nvml_close(meter->nvml);
    free(meter);
}

static void take_reading(GpuMeter *meter) {
    const GpuReading reading = nvml_read(meter->nvml);
    gpu_state_add(&meter->state, &reading);
}

// False once the span has ended.
static bool wait_for_next_period(GpuMeter *meter) {
    struct timespec deadline;
    if (clock_gettime(CLOCK_REALTIME, &deadline))
        return false;
    const double seconds = 1e-9 * (double)deadline.tv_nsec + meter->period -
                           fmod(clock_now() - meter->started_at, meter->period);
    deadline.tv_sec += (time_t)seconds;
    deadline.tv_nsec = (long)(1e9 * fmod(seconds, 1));
    while (sem_timedwait(&meter->stopped, &deadline))
        if (errno != EINTR)
            return errno == ETIMEDOUT;
    return false;
}

static void *sample(void *meter) {
    while (wait_for_next_period(meter))
        take_reading(meter);
    return NULL;
}

// A process that may start no thread still gets the reading at the span's end.
void gpu_meter_start(GpuMeter *meter) {
    if (!meter->nvml)
        return;
    meter->joules_at_start = nvml_joules(meter->nvml);
    meter->started_at = clock_now();
    meter->sampling = sem_init(&meter->stopped, 0, 0) == 0 &&
                      pthread_create(&meter->sampler, NULL, sample, meter) == 0;
}

void gpu_meter_stop(GpuMeter *meter, double timed_seconds) {
    if (!meter->nvml)
        return;
    if (meter->sampling && (sem_post(&meter->stopped) || pthread_join(meter->sampler, NULL) ||
                            sem_destroy(&meter->stopped)))
        fatal("cannot end the thread that reads the GPU's sensors");
    take_reading(meter);
    EnergyCount *energy = &meter->energy;
    energy->joules += nvml_joules(meter->nvml) - meter->joules_at_start;
    energy->seconds += clock_now() - meter->started_at;
    energy->timed_seconds += timed_seconds;
    energy->spans++;
    meter->state.joules = energy_count_joules(energy);
}

GpuState gpu_meter_state(const GpuMeter *meter) {
    const Machine *machine = meter->machine;
    GpuState *on_host = comm_gather(&machine->host_comm, &meter->state, sizeof meter->state);
    const GpuState state = on_host[machine->first_on_gpu];
    free(on_host);
    return state;
}

double gpu_meter_joules(const GpuMeter *meter) {
    const Machine *machine = meter->machine;
    return machine->gpus ? comm_sum(&machine->comm, is_reader(machine) ? meter->state.joules : 0)
                         : NAN;
}
