// The top of the report: what ran where.
#include "cpu/runtime/simd.h"
#include "report/report.h"
#include "report/wrap.h"

#include <math.h>

static Phrase size_of(Box box) {
    return text_format("%lldx%lldx%lld", (long long)box_size(box, AXIS_X),
                       (long long)box_size(box, AXIS_Y), (long long)box_size(box, AXIS_Z));
}

static void print_problem(const Config *config) {
    Prose prose = {0};
    if (config->equation != EQUATION_DIFFUSION)
        prose_add(&prose, "%s with ", EQUATION_NAMES[config->equation]);
    prose_add(&prose, "%s in %s precision on %s cells", config_word(KEY_STENCIL, config->stencil),
              config_word(KEY_PRECISION, config->precision),
              size_of(box_of_size(config->grid)).text);
    if (config->variables > 1)
        prose_add(&prose, ", %d variables", config->variables);
    prose_add(&prose, ", %s, initial=%s", config_value(config, KEY_BOUNDARY).text,
              config_value(config, KEY_INITIAL).text);
    const Key others[] = {KEY_SPEED, KEY_SOLVER};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (config_uses(config, others[i]))
            prose_add(&prose, ", %s=%s", config_key_name(others[i]),
                      config_value(config, others[i]).text);
    if (config_has_multigrid(config))
        prose_add(&prose, ", preconditioner=multigrid");
    if (config->reduce_every)
        prose_add(&prose, "; a global maximum every %s",
                  prose_plural(config->reduce_every, "step").text);
    if (config->work > 1)
        prose_add(&prose, "; the bulk kernel runs %d times a step", config->work);
    print_entry("Problem", "%s", prose.text);
}

static void print_ranks(const Config *config, const Decomposition *split, const Machine *machine) {
    Prose prose = {0};
    prose_add(&prose, "%s on %s", text_count(split->ranks).text,
              machine->hosts > 1 ? prose_plural(machine->hosts, "host").text : machine->own.host);
    if (split->ranks > 1) {
        bool even = true;
        for (int axis = 0; axis < AXES; axis++)
            even &= split->domain.grid[axis] % split->process_grid[axis] == 0;
        prose_add(&prose, ", as %dx%dx%d boxes of %s%s cells", split->process_grid[AXIS_X],
                  split->process_grid[AXIS_Y], split->process_grid[AXIS_Z], even ? "" : "up to ",
                  size_of(decomposition_box(split, split->rank_at[0])).text);
    }
    if (config->placement == PLACEMENT_SHUFFLE)
        prose_add(&prose, ", shuffled");
    print_entry("Ranks", "%s", prose.text);
}

static void add_gpus(Prose *prose, const Machine *machine) {
    prose_add(prose, "CUDA on %s (%s%s)", prose_plural(machine->gpus, "GPU").text,
              machine->gpus > 1 ? "rank 0: " : "", machine->own.gpu.name);
    if (machine->ranks_per_gpu > 1)
        prose_add(prose, ", %s%d ranks sharing %s %s", machine->gpus > 1 ? "up to " : "",
                  machine->ranks_per_gpu, machine->gpus > 1 ? "each" : "it",
                  machine->mps_unknown   ? "(the driver cannot tell whether under MPS)"
                  : machine->time_sliced ? "in time slices"
                                         : "under MPS");
    if (!machine->has_priorities)
        prose_add(prose, "; the device has no stream priorities, so `priority` has no effect");
}

static void print_backend(const Config *config, const Machine *machine) {
    Prose prose = {0};
    if (config->backend == BACKEND_CUDA)
        add_gpus(&prose, machine);
    else
        prose_add(&prose, "CPU, %s a rank, %s; its lanes emulate CUDA streams",
                  prose_plural(machine->own.threads, "thread").text, simd_name(simd_chosen()));
    print_entry("Backend", "%s", prose.text);
    if (machine->why_cpu[0])
        print_entry("", "NO GPU was used: %s", machine->why_cpu);
}

static Phrase trial_time(double seconds) {
    return isnan(seconds) ? (Phrase){"wrong halos"} : prose_seconds(seconds);
}

static void print_transport_choice(const Config *config, const Summary *summary) {
    if (!isnan(summary->trial_mpi_seconds) || !isnan(summary->trial_staged_seconds))
        print_entry("", "chosen by trial: mpi %s, staged %s a step",
                    trial_time(summary->trial_mpi_seconds).text,
                    trial_time(summary->trial_staged_seconds).text);
    else if (config->backend == BACKEND_CUDA && config->cuda_aware == CHOICE_OFF &&
             !config_is_set(config, KEY_TRANSPORT))
        print_entry("", "chosen because this MPI is not CUDA-aware");
}

static void print_exchange(const Config *config, const Decomposition *split,
                           const Summary *summary) {
    Prose prose = {0};
    if (!summary->message_bytes) {
        print_entry("Exchange", "no messages: ghosts are copied in place");
        return;
    }
    prose_add(&prose, "transport=%s: %s", config_word(KEY_TRANSPORT, config->transport),
              prose_plural(summary->direct_messages + summary->mpi_messages, "message").text);
    if (summary->direct_messages || transport_has(config->transport, TRANSPORT_FALLS_BACK))
        prose_add(&prose, " (%s direct, %s through MPI)", text_count(summary->direct_messages).text,
                  text_count(summary->mpi_messages).text);
    else
        prose_add(&prose, " through MPI");
    if (summary->mpi_sends < summary->mpi_messages)
        prose_add(&prose, " in %s", prose_plural(summary->mpi_sends, "send").text);
    prose_add(&prose, ", up to %s a rank", text_bytes((double)summary->message_bytes).text);
    if (config_halo_depth(config) > 1)
        prose_add(&prose, ", %d cells deep", config_halo_depth(config));
    if (config->loopback)
        prose_add(&prose, ", loopback");
    if (config->exchange == ROUTING_AXES)
        prose_add(&prose, "; exchange=axes, in %s",
                  prose_plural(decomposition_rounds(split), "round").text);
    print_entry("Exchange", "%s", prose.text);
    print_transport_choice(config, summary);
    if (!summary->emulated)
        return;
    Prose link = {0};
    if (config->link_latency_us > 0)
        prose_add(&link, " %s latency%s", prose_seconds(1e-6 * config->link_latency_us).text,
                  config->link_bandwidth_gbs > 0 ? "," : "");
    if (config->link_bandwidth_gbs > 0)
        prose_add(&link, " %s GB/s a rank", prose_number(config->link_bandwidth_gbs).text);
    print_entry("", "EMULATED link, not this machine's network:%s", link.text);
}

static void print_schedule(const Config *config, const Summary *summary) {
    Prose prose = {0};
    if (config->schedule == SCHEDULE_OVERLAP)
        prose_add(&prose, ", priority=%s, launch_first=%s",
                  config_word(KEY_PRIORITY, config->priority),
                  config_word(KEY_LAUNCH_FIRST, config->launch_first));
    if (config->schedule == SCHEDULE_RESIDENT)
        prose_add(&prose, ": one kernel takes many steps, and its blocks exchange their own halos");
    else if (config->backend == BACKEND_CUDA)
        prose_add(&prose, config->graph == CHOICE_ON ? ", replayed as a CUDA graph" : ", no graph");
    print_entry("Schedule", "%s%s", config_word(KEY_SCHEDULE, config->schedule), prose.text);
    if (config->backend == BACKEND_CUDA && config_reduces(config))
        print_entry("", summary->reductions_on_device ? "reductions stay on the GPU"
                                                      : "reductions go through MPI on the host");
    if (summary->one_piece)
        print_entry("", "a box is updated in one piece, and then exchanged");
    if (!isnan(summary->trial_one_piece_seconds))
        print_entry("", "chosen by trial: with a shell %s, in one piece %s a step",
                    prose_seconds(summary->trial_shell_seconds).text,
                    prose_seconds(summary->trial_one_piece_seconds).text);
    if (summary->reserved_sms)
        print_entry("", "the bulk kernel leaves %s free (reserve_sms=%d)",
                    prose_plural(summary->reserved_sms, "multiprocessor").text,
                    config->reserve_sms);
    if (config->fuse > 1)
        print_entry("", "%d steps per exchange, %s", config->fuse,
                    summary->one_pass ? "in one pass over memory"
                                      : "step by step on the deep halo");
}

void report_setup(const Config *config, const Decomposition *split, const Machine *machine,
                  const Summary *summary) {
    print_problem(config);
    print_ranks(config, split, machine);
    print_backend(config, machine);
    print_exchange(config, split, summary);
    print_schedule(config, summary);
}
