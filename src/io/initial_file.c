#include "io/header.h"
#include "io/input.h"
#include "io/volume.h"
#include "job.h"

#include <string.h>

static bool refuse(const Config *config, const char *advice, Error *error) {
    const Error cause = *error;
    return config_refuse(config, KEY_INITIAL, error, "%s%s", cause.text, advice);
}

// With `grid_per_rank`, the dataset's shape decides the ranks along each axis.
static bool fit_ranks(Config *config, const Volume *volume, Error *error) {
    int64_t grid[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        if (!config->process_grid[axis])
            config->process_grid[axis] =
                larger(1, volume->size[axis] / config->grid_per_rank[axis]);
        grid[axis] = config->process_grid[axis] * config->grid_per_rank[axis];
    }
    return volume_has_size(volume, grid, error) ||
           refuse(config, "; leave grid_per_rank unset to take the dataset's shape", error);
}

static bool adopt_size(Config *config, const Volume *volume, Error *error) {
    if (config->grid_per_rank[AXIS_X])
        return fit_ranks(config, volume, error);
    if (config_is_set(config, KEY_GRID))
        return volume_has_size(volume, config->grid, error) ||
               refuse(config, "; leave grid unset to take the dataset's shape", error);

    // The limits of a grid that the user wrote apply to this one too.
    char grid[72];
    snprintf(grid, sizeof grid, "%lld %lld %lld", (long long)volume->size[AXIS_X],
             (long long)volume->size[AXIS_Y], (long long)volume->size[AXIS_Z]);
    Config trial = *config;
    if (!config_set(&trial, "grid", grid, error))
        return config_refuse(config, KEY_INITIAL, error,
                             "the shape of %s:%s makes the grid %s, which is empty or too large",
                             volume->path, volume->name, grid);
    memcpy(config->grid, volume->size, sizeof config->grid);
    return true;
}

static bool inspect_on_rank_0(Config *config, Error *error) {
    Volume volume;
    const bool ok = volume_open(&volume, config->initial_file, config->initial_dataset, error)
                        ? adopt_size(config, &volume, error)
                        : refuse(config, "", error);
    volume_close(&volume);
    return ok;
}

bool initial_file_inspect(Config *config, Error *error) {
    if (config->initial != INITIAL_FILE)
        return true;
    if (!job_agree(job_rank() != 0 || inspect_on_rank_0(config, error), error))
        return false;
    job_broadcast(config->grid, sizeof config->grid);
    job_broadcast(config->process_grid, sizeof config->process_grid);
    return true;
}

bool initial_file_load(const Config *config, const FieldAccess *field, Error *error) {
    Volume volume;
    const bool ok =
        volume_open(&volume, config->initial_file, config->initial_dataset, error) &&
        volume_has_size(&volume, config->grid, error) &&
        volume_load(&volume, field, config->precision, 0, config->variables, true, error);
    volume_close(&volume);
    if (!job_agree(ok || refuse(config, "", error), error))
        return false;
    header_set_initial_checksum(field->checksum(field));
    return true;
}
