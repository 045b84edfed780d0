// Rank 0 creates the file and its empty datasets alone, so that no metadata call is collective.
// Then all ranks fill the datasets, and rank 0 renames the file.
#include "io/output.h"

#include "io/contents.h"
#include "io/header.h"
#include "io/input.h"
#include "io/snapshots.h"
#include "io/xdmf.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { METADATA_BYTES = 1 << 16 };

static bool holds_something(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > 0);
}

static bool same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_output(const Header *header) {
    return header->kind == FILE_WHOLE || header->kind == FILE_NO_FIELDS;
}

static bool check_replaceable(const Config *config, const char *path, Error *error) {
    if (!holds_something(path))
        return true;
    if (config->initial == INITIAL_FILE && same_file(path, config->initial_file))
        return config_refuse(config, KEY_OUTPUT, error,
                             "%s is this run's initial file; choose another output name", path);
    const Header header = header_read(path);
    return is_output(&header) || (header.kind == FILE_DAMAGED && config->restart == RESTART_AUTO) ||
           config_refuse(config, KEY_OUTPUT, error,
                         "%s %s. It will not be replaced: move it, or choose another output name",
                         path, header.why_unusable);
}

static bool check_snapshots(const Config *config, Error *error) {
    if (!config->snapshot_every)
        return true;
    const Snapshots found = snapshots_find(config);
    bool ok = true;
    for (int i = 0; ok && i < found.count && found.steps[i] <= config->steps; i++)
        if (found.steps[i] > 0 && found.steps[i] % config->snapshot_every == 0)
            ok = check_replaceable(config, snapshot_path(config, found.steps[i]).text, error);
    free(found.steps);
    return ok;
}

static bool check_index(const Config *config, const char *path, Error *error) {
    if (!strcmp(path, config->output))
        return config_refuse(config, KEY_OUTPUT, error,
                             "%s is the name of the XDMF file beside the output; end it in .h5",
                             path);
    return !holds_something(path) || xdmf_is_ours(path) ||
           config_refuse(config, KEY_OUTPUT, error,
                         "%s was not written by haloapp. It will not be replaced: move it, or "
                         "choose another output name",
                         path);
}

static bool check_names(const Config *config, Error *error) {
    return check_replaceable(config, config->output, error) &&
           (!config->write_fields ||
            (check_index(config, xdmf_path(config).text, error) && check_snapshots(config, error)));
}

static bool refuse_place(const Config *config, const Error *cause, Error *error) {
    return config_refuse(config, KEY_OUTPUT, error,
                         "%s; name a file in a folder that exists and may be written", cause->text);
}

bool output_inspect(const Config *config, Error *error) {
    Error cause;
    return !config->output[0] ||
           (check_names(config, error) &&
            (path_seems_writable(config->output, &cause) || refuse_place(config, &cause, error)));
}

static bool try_writing(const Config *config, const char *path, double bytes, Error *error) {
    Error cause;
    StagedFile *trial = staged_file_create(path, &cause);
    if (!trial && cause.status == STATUS_BAD_INPUT)
        return refuse_place(config, &cause, error);
    if (!trial)
        return error_set(error, cause.status, "%s", cause.text);
    staged_file_clear_stale(trial);
    const bool ok = staged_file_has_room(trial, bytes, error);
    staged_file_free(trial);
    return ok;
}

static bool prepare_on_rank_0(const Config *config, Error *error) {
    if (!check_names(config, error))
        return false;
    if (!config->write_fields)
        return try_writing(config, config->output, METADATA_BYTES, error);

    const double bytes = (double)box_cells(box_of_size(config->grid)) * config->variables *
                             (double)precision_bytes(config->precision) +
                         METADATA_BYTES;
    return try_writing(config, config->output, bytes, error) &&
           try_writing(config, xdmf_path(config).text, 0, error) &&
           (!config->snapshot_every ||
            try_writing(config, snapshot_path(config, config->steps).text, bytes, error));
}

bool output_prepare(const Comm *comm, const Config *config, Error *error) {
    return !config->output[0] ||
           comm_agree(comm, comm->rank != 0 || prepare_on_rank_0(config, error), error);
}

// One output or snapshot on its way to disk. Only rank 0 has the staged files.
typedef struct {
    const Config *config;
    const Results *results;
    bool snapshot;
    const char *path, *index_path;
    Arrays arrays;
    StagedFile *file, *index;
    char temporary[2 * FILE_PATH_BYTES];
} PendingOutput;

static bool stage_index(PendingOutput *output, Error *error) {
    output->index = staged_file_create(output->index_path, error);
    return output->index && xdmf_write(staged_file_temporary(output->index), output->config,
                                       output->path, output->results->summary.step, error);
}

static bool stage(PendingOutput *output, Error *error) {
    output->file = staged_file_create(output->path, error);
    if (!output->file ||
        !staged_file_has_room(output->file, arrays_bytes(&output->arrays) + METADATA_BYTES, error))
        return false;
    const char *temporary = staged_file_temporary(output->file);
    snprintf(output->temporary, sizeof output->temporary, "%s", temporary);
    contents_lay_out(temporary, &output->arrays, output->config, output->results, output->snapshot);
    return staged_file_reserve(output->file, error) &&
           (!output->config->write_fields || stage_index(output, error));
}

// For a damaged file that `restart = auto` skipped, and anything put here during the run.
static bool set_aside(const char *path, const char *why_unusable, Error *error) {
    char aside[FILE_PATH_BYTES + 32];
    int number = 0;
    do
        snprintf(aside, sizeof aside, "%s.kept%d", path, ++number);
    while (access(aside, F_OK) == 0);
    if (rename(path, aside) != 0)
        return error_set(error, STATUS_FAILURE, "cannot move %s aside: %s", path, strerror(errno));
    fprintf(stderr, "haloapp: %s %s; it is kept as %s\n", path, why_unusable, aside);
    return true;
}

static bool commit(const PendingOutput *output, Error *error) {
    const char *path = output->path, *index = output->index_path;
    if (holds_something(path)) {
        const Header earlier = header_read(path);
        if (!is_output(&earlier) && !set_aside(path, earlier.why_unusable, error))
            return false;
    }
    if (output->index && holds_something(index) && !xdmf_is_ours(index) &&
        !set_aside(index, "was not written by haloapp", error))
        return false;
    if (!staged_file_commit(output->file, output->index, error))
        return false;
    if (!output->index && xdmf_is_ours(index))
        (void)unlink(index); // it points at fields that are gone
    return true;
}

// A job that restarts from a finished output takes no step, and must not replace its timings.
static bool was_finished(const Comm *comm, const Config *config, const Summary *summary) {
    return config->write_fields && summary->step == summary->first_step &&
           comm_any(comm, comm->rank == 0 && same_file(restart_source(), config->output));
}

bool output_write(const Config *config, const Results *results, const FieldAccess *field,
                  bool snapshot, Error *error) {
    const Comm *comm = field->comm;
    if (was_finished(comm, config, &results->summary))
        return true;
    h5_start();
    const Path numbered = snapshot_path(config, results->summary.step), index = xdmf_path(config);
    PendingOutput output = {config,     results,
                            snapshot,   snapshot ? numbered.text : config->output,
                            index.text, .arrays.comm = comm};
    contents_list(&output.arrays, config, results, field->owned);

    bool ok = comm_agree(comm, comm->rank != 0 || stage(&output, error), error);
    if (ok) {
        comm_broadcast(comm, 0, output.temporary, sizeof output.temporary);
        ok = arrays_write(&output.arrays, field, output.temporary, error) &&
             comm_agree(comm, comm->rank != 0 || commit(&output, error), error);
    }
    if (!ok)
        error->status = STATUS_FAILURE; // the input was good when the run began
    staged_file_free(output.file);
    staged_file_free(output.index);
    arrays_free(&output.arrays);
    return ok;
}
