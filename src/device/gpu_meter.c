// Only short-lived threads call NVML, so that a driver which stalls cannot hold up the run.
#include "device/gpu_meter.h"

#include "util/clock.h"
#include "util/text.h"
#include "util/wait.h"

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

// How long a rank waits for NVML, and how often its watchers get a turn meanwhile.
static const double SETUP_PATIENCE_SECONDS = 20, READING_PATIENCE_SECONDS = 1, TURN_SECONDS = 0.01;

// All that a thread uses. One that stalls keeps it.
typedef struct {
    Gpu gpu;
    Nvml *nvml; // NULL if it does not know the GPU
    GpuState state;
    EnergyCount energy;
    double reading_seconds, period, started_at, joules_at_start;
    sem_t stopped;
} Reader;

struct GpuMeter {
    const Machine *machine;
    Reader *reader; // NULL on a rank that reads nothing, or has given up
    pthread_t thread;
    GpuState state; // as of the last span's end
};

static struct timespec deadline_in(double seconds) {
    struct timespec now;
    if (clock_gettime(CLOCK_REALTIME, &now))
        fatal("clock_gettime failed: %s", strerror(errno));
    seconds += 1e-9 * (double)now.tv_nsec;
    return (struct timespec){now.tv_sec + (time_t)seconds, (long)(1e9 * fmod(seconds, 1))};
}

// Times the faster of two readings, since a first call may have to set things up.
static void *open_gpu(void *argument) {
    Reader *reader = argument;
    reader->nvml = nvml_open(reader->gpu.uuid);
    if (!reader->nvml)
        return NULL;
    reader->state.rating = nvml_rating(reader->nvml);
    reader->reading_seconds = INFINITY;
    for (int i = 0; i < 2; i++) {
        const double start = clock_now();
        nvml_read(reader->nvml);
        reader->reading_seconds = fmin(reader->reading_seconds, clock_now() - start);
    }
    return NULL;
}

static void *close_gpu(void *reader) {
    nvml_close(((Reader *)reader)->nvml);
    return NULL;
}

static void *begin_span(void *argument) {
    Reader *reader = argument;
    reader->joules_at_start = nvml_joules(reader->nvml);
    reader->started_at = clock_now();
    return NULL;
}

// False once the span has ended.
static bool wait_for_next_period(Reader *reader) {
    const struct timespec deadline =
        deadline_in(reader->period - fmod(clock_now() - reader->started_at, reader->period));
    while (sem_timedwait(&reader->stopped, &deadline))
        if (errno != EINTR)
            return errno == ETIMEDOUT;
    return false;
}

static void *read_until_span_ends(void *argument) {
    Reader *reader = argument;
    for (bool more = true; more;) {
        more = wait_for_next_period(reader);
        const GpuReading reading = nvml_read(reader->nvml);
        gpu_state_add(&reader->state, &reading);
    }
    reader->energy.joules += nvml_joules(reader->nvml) - reader->joules_at_start;
    reader->energy.seconds += clock_now() - reader->started_at;
    return NULL;
}

// What earlier spans read stays true, but their energy is not that of the whole loop.
static void give_up(GpuMeter *meter) {
    meter->reader = NULL;
    meter->state.joules = NAN;
}

static void start_thread(GpuMeter *meter, void *(*job)(void *)) {
    if (meter->reader && pthread_create(&meter->thread, NULL, job, meter->reader))
        give_up(meter);
}

// Whether the meter still has its reader. Each turn is a new wait, since this one is sure to end
// and must not count towards `peer_timeout`.
static bool join_thread(GpuMeter *meter, double patience) {
    if (!meter->reader)
        return false;
    for (long turns = lround(patience / TURN_SECONDS); turns > 0; turns--) {
        const struct timespec deadline = deadline_in(TURN_SECONDS);
        if (!pthread_timedjoin_np(meter->thread, NULL, &deadline))
            return true;
        wait_turn(&(double){NAN});
    }
    give_up(meter);
    return false;
}

static bool run_thread(GpuMeter *meter, void *(*job)(void *), double patience) {
    start_thread(meter, job);
    return join_thread(meter, patience);
}

static void free_reader(GpuMeter *meter) {
    if (!run_thread(meter, close_gpu, SETUP_PATIENCE_SECONDS))
        return;
    if (sem_destroy(&meter->reader->stopped))
        fatal("sem_destroy failed: %s", strerror(errno));
    free(meter->reader);
    meter->reader = NULL;
}

static void add_reader(GpuMeter *meter) {
    Reader *reader = meter->reader = allocate(1, sizeof *reader);
    *reader = (Reader){.gpu = meter->machine->own.gpu, .state = meter->state};
    if (sem_init(&reader->stopped, 0, 0))
        fatal("sem_init failed: %s", strerror(errno));
    if (!run_thread(meter, open_gpu, SETUP_PATIENCE_SECONDS))
        return;
    meter->state = reader->state;
    if (!reader->nvml)
        free_reader(meter);
}

static bool is_reader(const Machine *machine) {
    return machine->gpus && machine->own.local_rank == machine->first_on_gpu;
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
    if (on && is_reader(machine))
        add_reader(meter);
    // All ranks read at the same moments. Otherwise their delays would add up through the exchange.
    Reader *reader = meter->reader;
    const double cost = comm_max(&machine->comm, reader ? reader->reading_seconds : 0);
    if (reader)
        reader->period = fmax(SHORTEST_PERIOD_SECONDS, cost / READING_SHARE);
    return meter;
}

void gpu_meter_free(GpuMeter *meter) {
    if (meter)
        free_reader(meter);
    free(meter);
}

void gpu_meter_start(GpuMeter *meter) {
    if (run_thread(meter, begin_span, READING_PATIENCE_SECONDS))
        start_thread(meter, read_until_span_ends);
}

void gpu_meter_stop(GpuMeter *meter, double timed_seconds) {
    Reader *reader = meter->reader;
    if (reader && sem_post(&reader->stopped))
        fatal("sem_post failed: %s", strerror(errno));
    if (!join_thread(meter, READING_PATIENCE_SECONDS))
        return;
    reader->energy.timed_seconds += timed_seconds;
    reader->energy.spans++;
    meter->state = reader->state;
    meter->state.joules = energy_count_joules(&reader->energy);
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
