// Settings that are each in range, but wrong together on any machine.
#include "config/keys.h"

bool config_check_size(const Config *config, const int64_t grid[AXES], Error *error) {
    const double values =
        (double)grid[AXIS_X] * (double)grid[AXIS_Y] * (double)grid[AXIS_Z] * config->variables;
    if (values <= MAX_VALUES)
        return true;
    return config_refuse(config, config_grid_key(config), error,
                         "cells x variables is %.3g, above the limit of %.0e, past which sizes "
                         "would overflow; use a smaller grid",
                         values, MAX_VALUES);
}

static bool check_problem(const Config *config, Error *error) {
    const char *stencil = config_word(KEY_STENCIL, config->stencil);
    const int radius = stencil_radius(config->stencil);
    if (config_halo_depth(config) < config->fuse * radius)
        return config_refuse(config, KEY_HALO_DEPTH, error,
                             "%d is too shallow: %s with fuse = %d reaches %d cells; use auto, or "
                             "at least %d",
                             config->halo_depth, stencil, config->fuse, config->fuse * radius,
                             config->fuse * radius);
    return config_check_size(config, config->grid[AXIS_X] ? config->grid : config->grid_per_rank,
                             error);
}

bool config_check_cpu(const Config *config, const char *why_cpu, Error *error) {
    const Phrase why = why_cpu ? text_format("and this run is on the CPU (%s)", why_cpu)
                               : (Phrase){"but backend is cpu"};
    const Obstacle obstacle = obstacle_to(config_needs(config));
    if (obstacle == TRANSPORT_LACKS_GPU)
        return config_refuse(config, KEY_TRANSPORT, error,
                             why_cpu ? "%s needs GPUs, %s; use mpi, staged or auto"
                                     : "%s needs a GPU, %s; use mpi or staged",
                             TRANSPORT_NAMES[config->transport], why.text);
    if (config->backend == BACKEND_CPU && config->graph == CHOICE_ON)
        return config_refuse(config, KEY_GRAPH, error,
                             "a CUDA graph needs a GPU, %s; use auto or off", why.text);
    return obstacle != RESERVE_LACKS_GPU ||
           config_refuse(config, KEY_RESERVE_SMS, error,
                         "only a GPU has multiprocessors, %s; use 0", why.text);
}

static bool check_transport(const Config *config, Error *error) {
    const char *transport = config_word(KEY_TRANSPORT, config->transport);
    const bool direct = transport_has(config->transport, TRANSPORT_IS_DIRECT);
    const bool graph = config->graph == CHOICE_ON;
    if (graph && config_has_multigrid(config))
        return config_refuse(config, KEY_GRAPH, error,
                             "multigrid gathers a coarse level on the host, so no graph can hold "
                             "the step; use auto or off");
    if (graph && !direct && config->transport != TRANSPORT_AUTO)
        return config_refuse(config, KEY_GRAPH, error,
                             "transport = %s needs the host in every step, so no graph can hold "
                             "it; use transport = ipc, nccl or nvshmem, or graph = auto",
                             transport);
    if (obstacle_to(config_needs(config)) == LINK_LACKS_HOST ||
        (graph && config_emulates_link(config)))
        return config_refuse(config, config_link_key(config), error,
                             "a link is emulated on the host, which %s%s leaves out; use "
                             "transport = mpi or staged with no graph, or remove this key",
                             direct ? "transport = " : "graph = ", direct ? transport : "on");
    return true;
}

Key config_needing_shell(const Config *config) {
    return config->priority != PRIORITY_HIGH        ? KEY_PRIORITY
           : config->launch_first != FIRST_BOUNDARY ? KEY_LAUNCH_FIRST
           : config->reserve_sms                    ? KEY_RESERVE_SMS
                                                    : KEY_COUNT;
}

static bool check_shell(const Config *config, Error *error) {
    const Key key = config->shell == CHOICE_OFF ? config_needing_shell(config) : KEY_COUNT;
    return key == KEY_COUNT ||
           config_refuse(config, key, error,
                         "%s needs a boundary and a bulk kernel, but with shell = off there is "
                         "only one; remove one of the two",
                         config_value(config, key).text);
}

// The first key that does not go with schedule = resident, or KEY_COUNT.
static Key resident_conflict(const Config *config) {
    const struct {
        Key key;
        bool conflicts;
    } keys[] = {
        {KEY_EQUATION, config_traits(config)->converges},
        {KEY_REDUCE_EVERY, config->reduce_every > 0},
        {KEY_BACKEND, config->backend == BACKEND_CPU},
        {KEY_TRANSPORT, config->transport != TRANSPORT_AUTO &&
                            !transport_has(config->transport, TRANSPORT_HAS_WINDOWS)},
        {KEY_GRAPH, config->graph == CHOICE_ON},
        {KEY_FUSE, config->fuse > 1},
        {KEY_HALO_DEPTH, config_halo_depth(config) > stencil_radius(config->stencil)},
        {KEY_EXCHANGE, config->exchange != ROUTING_DIRECT},
        {KEY_SHELL, config->shell != CHOICE_AUTO},
        {KEY_RESERVE_SMS, config->reserve_sms > 0},
        {KEY_WORK, config->work > 1},
        {KEY_PRIORITY, config->priority != PRIORITY_HIGH},
        {KEY_LAUNCH_FIRST, config->launch_first != FIRST_BOUNDARY},
        {config_link_key(config), config_emulates_link(config)},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].conflicts)
            return keys[i].key;
    return KEY_COUNT;
}

static bool check_resident(const Config *config, Error *error) {
    const Key key = config->schedule == SCHEDULE_RESIDENT ? resident_conflict(config) : KEY_COUNT;
    return key == KEY_COUNT ||
           config_refuse(config, key, error,
                         "%s does not go with schedule = resident, where one GPU kernel "
                         "computes and exchanges by itself; remove one of the two",
                         config_value(config, key).text);
}

Phrase config_make_resident(Config *config) {
    Phrase changes = {"schedule=resident"};
    // These say what is measured, so a run without them would be no remedy.
    if (config->backend == BACKEND_CPU || config->work > 1 || config_emulates_link(config) ||
        config_reduces(config))
        return (Phrase){""};
    config->schedule = SCHEDULE_RESIDENT;
    for (Key key; (key = resident_conflict(config)) != KEY_COUNT;) {
        const char *usual = CONFIG_KEYS[key].default_text;
        Error error;
        if (!config_set(config, config_key_name(key), usual, &error))
            fatal("%s", error.text);
        changes = text_format("%s %s=%s", changes.text, config_key_name(key), usual);
    }
    return changes;
}

static bool check_output(const Config *config, Error *error) {
    const bool output = config->output[0];
    const Key key = config->snapshot_every ? KEY_SNAPSHOT_EVERY : KEY_TIME_LIMIT;
    if ((config->snapshot_every || config->time_limit > 0) && !(output && config->write_fields))
        return config_refuse(
            config, key, error, "%s writes no field to restart from; %s, or set %s = 0",
            output ? "write_fields = off" : "output = none",
            output ? "turn write_fields on" : "name an output file", config_key_name(key));
    if (config->restart == RESTART_AUTO && !output)
        return config_refuse(config, KEY_RESTART, error,
                             "auto looks for files named after the output, but output = none; "
                             "name an output file, or the file to restart from");
    return true;
}

bool config_validate(const Config *config, Error *error) {
    return config_check_equation(config, error) && check_problem(config, error) &&
           check_resident(config, error) && check_shell(config, error) &&
           config_check_cpu(config, NULL, error) && check_transport(config, error) &&
           check_output(config, error);
}
