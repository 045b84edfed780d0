#include "io/header.h"
#include "io/input.h"
#include "io/volume.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// The initial file, and those that its links and virtual sources lead to.
static struct stat *sources;
static size_t source_count;

bool initial_file_reads(const char *path) {
    struct stat file;
    for (size_t i = stat(path, &file) == 0 ? source_count : 0; i > 0; i--)
        if (sources[i - 1].st_dev == file.st_dev && sources[i - 1].st_ino == file.st_ino)
            return true;
    return false;
}

static void note_source(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0 || initial_file_reads(path))
        return;
    sources = grow(sources, source_count, sizeof file);
    sources[source_count++] = file;
}

static bool refuse(const Config *config, const char *advice, Error *error) {
    const Error cause = *error;
    return config_refuse(config, KEY_INITIAL, error, "%s%s", cause.text, advice);
}

// With `grid_per_rank`, the dataset's shape decides the ranks along each axis.
static bool fit_ranks(const Config *config, const Volume *volume, Choices *choices, Error *error) {
    int64_t grid[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        if (!choices->process_grid[axis])
            choices->process_grid[axis] =
                larger(1, volume->size[axis] / config->grid_per_rank[axis]);
        grid[axis] = choices->process_grid[axis] * config->grid_per_rank[axis];
    }
    return volume_has_size(volume, grid, error) ||
           refuse(config, "; leave grid_per_rank unset to take the dataset's shape", error);
}

static bool adopt_size(const Config *config, const Volume *volume, Choices *choices, Error *error) {
    if (config->grid_per_rank[AXIS_X])
        return fit_ranks(config, volume, choices, error);
    if (config_is_set(config, KEY_GRID))
        return volume_has_size(volume, config->grid, error) ||
               refuse(config, "; leave grid unset to take the dataset's shape", error);

    // The limits of a grid that the user wrote apply to this one too.
    const Phrase grid =
        text_format("%lld %lld %lld", (long long)volume->size[AXIS_X],
                    (long long)volume->size[AXIS_Y], (long long)volume->size[AXIS_Z]);
    Config trial = *config;
    if (!config_set(&trial, "grid", grid.text, error))
        return config_refuse(config, KEY_INITIAL, error,
                             "the shape of %s:%s makes the grid %s, which is empty or too large",
                             volume->path, volume->name, grid.text);
    memcpy(choices->grid, volume->size, sizeof choices->grid);
    return true;
}

static bool inspect_on_rank_0(const Config *config, Choices *choices, Error *error) {
    Volume volume;
    Packing packing;
    note_source(config->initial_file);
    const bool ok = volume_open(&volume, config->initial_file, config->initial_dataset, error) &&
                            volume_inspect(&volume, &packing, note_source, error)
                        ? adopt_size(config, &volume, choices, error)
                        : refuse(config, "", error);
    volume_close(&volume);
    return ok;
}

bool initial_file_inspect(const Comm *comm, const Config *config, Choices *choices, Error *error) {
    if (config->initial != INITIAL_FILE)
        return true;
    if (!comm_agree(comm, comm->rank != 0 || inspect_on_rank_0(config, choices, error), error))
        return false;
    comm_broadcast(comm, 0, choices, sizeof *choices);
    return true;
}

static void divide(Precision precision, int64_t cells, const void *values, int divisor, void *out) {
    for (int64_t i = 0; i < cells; i++) {
        if (precision == PRECISION_SINGLE)
            ((float *)out)[i] = ((const float *)values)[i] / (float)divisor;
        else
            ((double *)out)[i] = ((const double *)values)[i] / divisor;
    }
}

// Variable v gets the dataset divided by v + 1, so that the variables differ.
static void set_variables(const Loader *loader, Box box, const void *values) {
    const Config *config = loader->config;
    const FieldAccess *field = loader->field;
    field->write(field, 0, box, values);
    void *scaled = allocate((size_t)box_cells(box), precision_bytes(config->precision));
    for (int variable = 1; variable < config->variables; variable++) {
        divide(config->precision, box_cells(box), values, variable + 1, scaled);
        field->write(field, variable, box, scaled);
    }
    free(scaled);
}

bool initial_file_load(const Config *config, const FieldAccess *field, Error *error) {
    const Loader loader = {config, field, .store = set_variables};
    if (!volume_load(config->initial_file, config->initial_dataset, loader, error))
        return refuse(config, "", error);
    header_set_initial_checksum(field->checksum(field));
    return true;
}
