// Rank 0 lays out the file and its empty datasets alone, so that no metadata call is collective.
// Then all ranks fill the datasets, and rank 0 renames the file.
#include "io/output.h"

#include "io/contents.h"
#include "io/replace.h"
#include "io/snapshots.h"
#include "io/supersede.h"
#include "io/xdmf.h"

#include <unistd.h>

static bool refuse_place(const Config *config, Error *error) {
    const Error cause = *error;
    return config_refuse(config, KEY_OUTPUT, error,
                         "%s; name a file in a folder that exists and may be written", cause.text);
}

bool output_inspect(const Config *config, Error *error) {
    return !config->output[0] ||
           (replace_check(config, error) &&
            (path_seems_writable(config->output, error) || refuse_place(config, error)));
}

static bool try_writing(const Config *config, const char *path, double bytes, Error *error) {
    StagedFile *trial = staged_file_create(path, error);
    if (!trial)
        return error->status == STATUS_BAD_INPUT && refuse_place(config, error);
    staged_file_clear_stale(trial);
    const bool ok = staged_file_has_room(trial, bytes, error);
    staged_file_free(trial);
    return ok;
}

static bool prepare_on_rank_0(const Config *config, Error *error) {
    if (!replace_check(config, error))
        return false;
    if (!config->write_fields)
        return try_writing(config, config->output, METADATA_BYTES, error);

    const int64_t *grid = config->grid;
    const double fields = (double)config_field_bytes(config);
    const double axes = (double)(grid[AXIS_X] + grid[AXIS_Y] + grid[AXIS_Z]) * sizeof(double);
    const double bytes = fields + axes + METADATA_BYTES;
    const Path last_snapshot = snapshot_path(config, (Snapshot){.step = config->steps});
    return try_writing(config, config->output, bytes, error) &&
           try_writing(config, xdmf_path(config).text, 0, error) &&
           (!config->snapshot_every || try_writing(config, last_snapshot.text, bytes, error));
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
    SharedFile file;
    StagedFile *index;
    SavedState state;
} PendingOutput;

static bool stage_index(PendingOutput *output, Error *error) {
    const Config *config = output->config;
    const int64_t step = output->results->summary.step;
    if (!config->write_fields || !xdmf_add(config, step, output->snapshot))
        return true;
    output->index = staged_file_name(output->index_path, error);
    return output->index && xdmf_write(output->index->temporary, config, output->path, step, error);
}

static bool lay_out(PendingOutput *output, Error *error) {
    contents_lay_out(output->file.names.temporary, &output->arrays, output->config, output->results,
                     &output->state, output->snapshot);
    return staged_file_reserve(output->file.staged, error) && stage_index(output, error);
}

static bool flush(const PendingOutput *output, Error *error) {
    return staged_file_flush(output->file.staged, error) &&
           (!output->index || staged_file_flush(output->index, error));
}

static bool commit_index(const PendingOutput *output, Error *error) {
    const char *path = output->index_path;
    if (!output->index && output->config->write_fields)
        return true;
    const FileStamp seen = path_stamp(path);
    const bool superseded = xdmf_is_superseded(output->config, path);
    if (output->index)
        return replace_file(output->index, seen, superseded ? "" : "was written or edited by hand",
                            error);
    if (superseded)
        (void)unlink(path); // it points at fields that are gone
    return true;
}

// Collective. One lock covers all of an output's files, so that two jobs cannot end up with one
// file each.
static bool commit(const PendingOutput *output, Error *error) {
    const Comm *comm = output->arrays.comm;
    const bool first = comm->rank == 0;
    const NameLock lock = first ? name_lock(output->config->output) : (NameLock){.descriptor = -1};
    const FileStamp seen = first ? path_stamp(output->path) : 0;
    const Prose why_keep = why_not_superseded(
        &(Succession){comm, output->file.writers, output->config, &output->results->summary,
                      output->path, output->file.names.temporary});
    const bool ok = !first || (replace_file(output->file.staged, seen, why_keep.text, error) &&
                               commit_index(output, error));
    name_unlock(&lock);
    return comm_agree(comm, ok, error);
}

bool output_write(const Config *config, Results *results, const FieldAccess *field, bool snapshot,
                  Error *error) {
    const Comm *comm = field->comm;
    const Summary *summary = &results->summary;
    const Path numbered = snapshot_path(config, (Snapshot){.step = summary->step}),
               index = xdmf_path(config);
    const char *path = snapshot ? numbered.text : config->output;
    results->output_kept = comm_any(comm, comm->rank == 0 && replace_is_needless(summary, path));
    if (results->output_kept)
        return true;
    h5_start();
    PendingOutput output = {config, results, snapshot, path, index.text, .arrays.comm = comm};
    output.state = field->save_state(field);
    contents_list(&output.arrays, config, results, &output.state, field->owned, snapshot);

    const bool ok = shared_file_create(&output.file, &output.arrays, path, error) &&
                    comm_agree(comm, comm->rank != 0 || lay_out(&output, error), error) &&
                    arrays_write(&output.arrays, field, &output.file, config->read_back, error) &&
                    comm_agree(comm, comm->rank != 0 || flush(&output, error), error) &&
                    commit(&output, error);
    if (!ok)
        error->status = STATUS_FAILURE; // the input was good when the run began
    staged_file_free(output.file.staged);
    staged_file_free(output.index);
    arrays_free(&output.arrays);
    return ok;
}
