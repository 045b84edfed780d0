// Reads the user's own datasets: `initial` and `speed`.
#include "io/header.h"
#include "io/input.h"
#include "io/volume/volume.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// The files that were named, and those that their links and virtual sources lead to.
static struct stat *sources;
static size_t source_count;

static Prose reordered;

const char *initial_file_reordered(void) {
    return reordered.text;
}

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

static bool refuse(const Config *config, Key key, const char *advice, Error *error) {
    const Error cause = *error;
    return config_refuse(config, key, error, "%s%s", cause.text, advice);
}

// With `grid_per_rank`, the dataset's shape decides the ranks along each axis.
static bool fit_ranks(Config *config, Key key, const Volume *volume, Error *error) {
    int64_t grid[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        if (!config->process_grid[axis])
            config->process_grid[axis] =
                larger(1, volume->size[axis] / config->grid_per_rank[axis]);
        grid[axis] = config->process_grid[axis] * config->grid_per_rank[axis];
    }
    return volume_has_size(volume, grid, error) ||
           refuse(config, key, "; leave grid_per_rank unset to take the dataset's shape", error);
}

static bool adopt_size(Config *config, Key key, const Volume *volume, Error *error) {
    if (config->grid_per_rank[AXIS_X])
        return fit_ranks(config, key, volume, error);
    if (config_is_set(config, KEY_GRID))
        return volume_has_size(volume, config->grid, error) ||
               refuse(config, key, "; leave grid unset to take the dataset's shape", error);
    if (key == KEY_SPEED && config->initial == INITIAL_FILE)
        return volume_has_size(volume, config->grid, error) ||
               refuse(config, key, "; the initial dataset has set the grid", error);

    // The limits of a grid that the user wrote apply to this one too.
    const Phrase grid =
        text_format("%lld %lld %lld", (long long)volume->size[AXIS_X],
                    (long long)volume->size[AXIS_Y], (long long)volume->size[AXIS_Z]);
    Config trial = *config;
    if (!config_set(&trial, "grid", grid.text, error))
        return config_refuse(config, key, error,
                             "the shape of %s:%s makes the grid %s, which is empty or too large",
                             volume->path, volume->name, grid.text);
    memcpy(config->grid, volume->size, sizeof config->grid);
    return true;
}

static bool inspect(Config *config, Key key, const Dataset *dataset, Volume *volume, Error *error) {
    if (!dataset->file[0])
        return true;
    Packing packing;
    note_source(dataset->file);
    if (!volume_open(volume, dataset->file, dataset->name, true, error) ||
        !volume_inspect(volume, &packing, note_source, error))
        return refuse(config, key, "", error);
    if (volume_is_reordered(volume))
        prose_add(&reordered,
                  ". %s:%s is read by its axes %s; earlier releases took them for (z, y, x), so "
                  "their runs solved another problem",
                  volume->path, volume->name, labels_text(&volume->labels).text);
    return adopt_size(config, key, volume, error);
}

static bool inspect_both(Config *config, Error *error) {
    Volume initial = {.file = -1, .dataset = -1}, speed = initial;
    reordered = (Prose){0};
    bool ok = inspect(config, KEY_INITIAL, &config->initial_source, &initial, error) &&
              inspect(config, KEY_SPEED, &config->speed_source, &speed, error);
    if (ok && initial.path && speed.path)
        ok = volume_lies_on(&speed, &initial, error) || refuse(config, KEY_SPEED, "", error);
    volume_close(&initial);
    volume_close(&speed);
    return ok;
}

bool initial_file_inspect(const Comm *comm, Config *config, Error *error) {
    if (config->initial != INITIAL_FILE && config->speed != SPEED_FILE)
        return true;
    const bool ok = comm->rank != 0 || inspect_both(config, error);
    if (!comm_agree(comm, ok, error))
        return false;
    comm_broadcast(comm, 0, config, sizeof *config);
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

static bool load(Key key, const Dataset *dataset, Loader loader, Error *error) {
    if (!volume_load(dataset->file, dataset->name, loader, error))
        return refuse(loader.config, key, "", error);
    header_set_checksum(key, loader.field->checksum(loader.field));
    return true;
}

bool initial_file_load(const Config *config, const FieldAccess *field, Error *error) {
    return load(KEY_INITIAL, &config->initial_source,
                (Loader){config, field, .store = set_variables}, error);
}

bool speed_file_load(const Config *config, const FieldAccess *field, Error *error) {
    const Loader loader = {config, field, .store = set_variables, .positive = true};
    return load(KEY_SPEED, &config->speed_source, loader, error);
}
