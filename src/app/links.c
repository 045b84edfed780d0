// --links: times every pair with the run's backend, transport and largest message.
#include "app/commands.h"
#include "app/setup.h"
#include "app/stop.h"
#include "app/watchdog.h"
#include "device/gpu_meter.h"
#include "io/input.h"
#include "io/links_file.h"
#include "report/links_report.h"
#include "util/prose.h"

#include <string.h>

// Of `time_limit`: the rest is for the suspects, and then the output.
static const double ROUNDS_SHARE = 0.7, OUTPUT_SECONDS = 1;

typedef struct {
    bool silent;
    double asked_at, longest, told_at;
    int64_t rounds;
} Pace;

// A permit that ends with its time limit or a signal, and tells how far a long job has come.
typedef struct {
    Permit permit;
    Stop *stop;
    const char *what;
    Pace *pace; // shared, as two permits take turns
} Deadline;

static bool has_time(Permit *permit) {
    enum { SECONDS_BETWEEN_LINES = 30 };
    const Deadline *deadline = (Deadline *)permit;
    Pace *pace = deadline->pace;
    const double now = clock_now();
    if (!pace->rounds++)
        pace->asked_at = pace->told_at = now;
    pace->longest = fmax(pace->longest, now - pace->asked_at);
    pace->asked_at = now;
    if (!pace->silent && now > pace->told_at + SECONDS_BETWEEN_LINES) {
        fprintf(stderr, "haloapp: round %lld, timing %s\n", (long long)pace->rounds,
                deadline->what);
        pace->told_at = now;
    }
    stop_resume(deadline->stop, pace->longest + OUTPUT_SECONDS);
    return !stop_reason(deadline->stop);
}

// A config file's `output` is that of its run.
static bool name_output(Config *config, Error *error) {
    if (!config->output[0] || config->origin[KEY_OUTPUT] == ORIGIN_COMMAND_LINE)
        return true;
    const Path path = output_stem(config->output, ".links.h5");
    const size_t bytes = strlen(path.text) + 1;
    if (bytes > sizeof config->output)
        return config_refuse(config, KEY_OUTPUT, error, "too long to take the ending .links.h5");
    memcpy(config->output, path.text, bytes);
    return true;
}

static int64_t largest_message(const Config *config, const Decomposition *split, const Comm *comm) {
    HaloPlan *plan = config_plan(config, split, comm->rank);
    int64_t bytes = 0;
    FOR_EACH_DIRECTION(direction, plan->messages) {
        bytes = larger(bytes, (int64_t)plan->neighbour[direction].send_bytes);
    }
    plan_free(plan);
    return round_up(comm_max_count(comm, bytes), SMALL_MESSAGE_BYTES);
}

static bool set_up(Config *config, Machine *machine, int64_t *bytes, Error *error) {
    const Comm *comm = &machine->comm;
    Decomposition split;
    if (comm->ranks == 1)
        return error_set(error, STATUS_BAD_INPUT,
                         "--links times pairs of ranks, but there is only one; start it with "
                         "mpirun -np N");
    watchdog_pause(0);
    if (!initial_file_inspect(comm, config, error) || !name_output(config, error) ||
        !links_file_prepare(comm, config, error))
        return false;
    watchdog_enter_library("starting the backend");
    if (!setup_backend(config, machine, error) ||
        !config_split(config, comm->ranks, machine->host_of_rank, &split, error))
        return false;
    watchdog_resume();
    *bytes = largest_message(config, &split, comm);
    decomposition_free(&split);
    config->cuda_aware = cuda_aware_choose(machine, config->cuda_aware);
    if (config->transport == TRANSPORT_AUTO)
        config->transport = config->schedule == SCHEDULE_RESIDENT
                                ? transport_with(TRANSPORT_HAS_WINDOWS)
                                : usual_transport(config_needs(config));
    return setup_check_mpi(config, error);
}

// Of a rank's GPU, if the system tells, and of its cores.
static int socket_of(const Machine *machine, GpuMeter *meter) {
    const Topology topology = topology_read("", &machine->cpus, gpu_meter_state(meter).rating.pci);
    return (int)(hash_text((uint64_t)topology.gpu_numa_node, topology.numa_nodes) % INT32_MAX);
}

// What cut each part short, or NULL. The suspects may be finished though the rounds are not.
typedef struct {
    const char *rounds, *suspects;
} StoppedBy;

static bool measure(const Command *command, const Config *config, Pairs *pairs, int64_t bytes,
                    StoppedBy *stopped_by, Error *error) {
    const Machine *machine = pairs->machine;
    const Comm *comm = &machine->comm;
    const EngineSettings settings = config_engine_settings(config);
    Pace pace = {.silent = command->quiet || comm->rank != 0};
    Device *device =
        machine_create_device(machine, config->priority, true, config_peer_timeout(config));
    Deadline rounds = {{has_time},
                       stop_create(comm, ROUNDS_SHARE * config->time_limit, 0),
                       "all pairs",
                       &pace},
             suspects = {{has_time}, stop_create(comm, config->time_limit, 0), "suspects", &pace};
    watchdog_enter_library("starting the transport");
    PairLink *link =
        pair_link_create(machine, device, &settings, config->transport, (size_t)bytes, error);
    bool ok = (link && pair_link_connect(link, NO_RANK, error)) ||
              setup_refuse_as(config, KEY_TRANSPORT, error);
    watchdog_resume();
    setup_guard_mpi(config, config->transport, comm);
    ok = ok && pairs_measure(pairs, link, &rounds.permit, &suspects.permit, error);
    setup_unguard_mpi();
    *stopped_by = (StoppedBy){stop_reason(rounds.stop), stop_reason(suspects.stop)};
    stop_free(rounds.stop);
    stop_free(suspects.stop);
    pair_link_free(link);
    device->free(device);
    return ok;
}

static bool passes(const PairsSummary *summary, StoppedBy stopped_by, Error *error) {
    const PairTotals *all = &summary->all;
    if (all->pairs_wrong)
        return error_set(error, STATUS_WRONG_RESULT, "messages arrived changed, between %s",
                         prose_plural(all->pairs_wrong, "pair").text);
    if (all->pairs_slow)
        return error_set(error, STATUS_TOO_SLOW, "found %s",
                         prose_plural(all->pairs_slow, "slow pair").text);
    if (all->pairs_unconfirmed)
        return error_set(error, STATUS_FAILURE, "no verdict: %s seemed slow, but %s",
                         prose_plural(all->pairs_unconfirmed, "pair").text,
                         stopped_by.suspects
                             ? "there was no time to make sure"
                             : "other work on the cores may explain that; run again on idle hosts, "
                               "with a core for each rank");
    if (all->pairs_timed < all->pairs)
        return error_set(error, STATUS_FAILURE, "no verdict: %s left %s untimed", stopped_by.rounds,
                         prose_plural(all->pairs - all->pairs_timed, "pair").text);
    return true;
}

bool links_command(Machine *machine, const Command *command, Error *error) {
    Config config = command->config;
    int64_t bytes = 0;
    GpuMeter *meter =
        set_up(&config, machine, &bytes, error) ? gpu_meter_create(machine, error) : NULL;
    if (!meter)
        return false;
    Pairs pairs = pairs_create(machine, socket_of(machine, meter));
    gpu_meter_free(meter);
    StoppedBy stopped_by;
    bool ok = measure(command, &config, &pairs, bytes, &stopped_by, error);
    if (ok) {
        PairsSummary summary = pairs_summarise(&pairs, bytes);
        summary.stopped_by = stopped_by.rounds ? stopped_by.rounds : stopped_by.suspects;
        watchdog_pause((int64_t)sizeof(float) * 4 * machine->hosts * machine->hosts);
        ok = !config.output[0] || links_file_write(&config, &pairs, &summary, error);
        watchdog_resume();
        if (!ok)
            config.output[0] = '\0';
        if (machine->comm.rank == 0 && (command->json || !command->quiet))
            (command->json ? links_print_json : links_print)(&config, machine, &summary);
        ok = ok && passes(&summary, stopped_by, error);
        pairs_summary_free(&summary);
    }
    pairs_free(&pairs);
    return ok;
}
