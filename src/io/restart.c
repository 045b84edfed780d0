// Rank 0 picks a file by its header; all ranks load it, and check it against its checksum.
#include "io/arrays.h"
#include "io/header.h"
#include "io/input.h"
#include "io/snapshots.h"
#include "io/volume/volume.h"

#include <stdlib.h>

typedef struct {
    Path path;
    Header header;
} RestartFile;

// The files that rank 0 has yet to try, latest step first.
typedef struct {
    const Config *config;
    bool verbose;
    RestartFile named; // `restart = FILE`, or the output; marked missing once it is tried
    Snapshots snapshots;
    Error first_damage; // why the first file that may have held a field was skipped
} FileList;

static Path source;

const char *restart_source(void) {
    return source.text;
}

static FileList list_files(const Comm *comm, const Config *config, bool verbose) {
    FileList list = {.config = config, .verbose = verbose, .named.header.kind = FILE_MISSING};
    const bool automatic = config->restart == RESTART_AUTO;
    if (comm->rank != 0)
        return list;
    snprintf(list.named.path.text, sizeof list.named.path, "%s",
             automatic ? config->output : config->restart_file);
    list.named.header = header_read(list.named.path.text);
    if (automatic && config->output[0])
        list.snapshots = snapshots_find(config);
    return list;
}

static bool next_file(FileList *list, RestartFile *file) {
    const Header *named = &list->named.header;
    Snapshots *snapshots = &list->snapshots;
    if (named->kind != FILE_MISSING &&
        (named->kind != FILE_WHOLE || !snapshots->count ||
         named->step >= snapshots->files[snapshots->count - 1].step)) {
        *file = list->named;
        list->named.header.kind = FILE_MISSING;
        return true;
    }
    if (!snapshots->count)
        return false;
    file->path = snapshot_path(list->config, snapshots->files[--snapshots->count]);
    file->header = header_read(file->path.text);
    return true;
}

// False if the run must not go on to an earlier file.
static bool skip(FileList *list, const RestartFile *file, Error *error) {
    const FileKind kind = file->header.kind;
    const char *path = file->path.text, *why = file->header.why_unusable;
    if (list->config->restart == RESTART_FILE || kind == FILE_NEWER || kind == FILE_UNREADABLE)
        return config_refuse(list->config, KEY_RESTART, error, "%s %s", path, why);
    if (list->verbose)
        fprintf(stderr, "haloapp: restart=auto passes over %s, which %s\n", path, why);
    if (kind != FILE_NO_FIELDS && !list->first_damage.status)
        error_set(&list->first_damage, STATUS_BAD_INPUT, "%s %s", path, why);
    return true;
}

static bool check_fits(const Config *config, const RestartFile *file, Error *error) {
    const Prose differences = header_differences(&file->header, config);
    if (differences.length)
        return config_refuse(config, KEY_RESTART, error, "%s is of another problem: %s%s. %s",
                             file->path.text, differences.text, initial_file_reordered(),
                             config->restart == RESTART_AUTO
                                 ? "Match its settings, move it away, or choose another output name"
                                 : "Match its settings, or name another file");
    return file->header.step <= config->steps ||
           config_refuse(config, KEY_RESTART, error,
                         "%s is at step %lld, past steps=%lld; raise steps, or name an earlier "
                         "snapshot as restart=FILE",
                         file->path.text, (long long)file->header.step, (long long)config->steps);
}

// Finds the next file with an intact header. FILE_MISSING means that the run starts from step 0.
// On entry, `file` is the last choice if that proved to be damaged.
static bool choose(FileList *list, RestartFile *file, Error *error) {
    const Config *config = list->config;
    if (file->header.kind == FILE_DAMAGED && !skip(list, file, error))
        return false;
    if (config->restart == RESTART_FILE && list->named.header.kind == FILE_MISSING)
        return config_refuse(config, KEY_RESTART, error,
                             "%s does not exist; name an output or a snapshot, or use auto",
                             list->named.path.text);
    while (next_file(list, file)) {
        if (file->header.kind == FILE_WHOLE)
            return check_fits(config, file, error);
        if (!skip(list, file, error))
            return false;
    }
    file->header.kind = FILE_MISSING;
    return !list->first_damage.status ||
           config_refuse(config, KEY_RESTART, error,
                         "%s, and there is no whole file to take instead; to start afresh, move "
                         "the files away or choose another output name",
                         list->first_damage.text);
}

static void store(const Loader *loader, Box box, const void *values) {
    loader->field->write(loader->field, loader->variable, box, values);
}

// Collective. On failure, marks the file's header as damaged and says why.
static bool load_fields(const Config *config, const FieldAccess *field, RestartFile *file) {
    Header *header = &file->header;
    Error cause = {0};
    bool ok = true;
    const int stored = fields_in_file(config, &header->state);
    for (int variable = 0; ok && variable < stored; variable++)
        ok = volume_load(file->path.text, config_stored_path(config, variable).text,
                         (Loader){config, field, store, variable, .verbatim = true}, &cause);
    if (ok && field->checksum(field) == header->checksum &&
        field->restore_state(field, &header->state))
        return true;
    header->kind = FILE_DAMAGED;
    snprintf(header->why_unusable, sizeof header->why_unusable, "is damaged (%.360s)",
             ok ? "its values do not match its checksum" : cause.text);
    return false;
}

// With no `field`, this stops at the first header that fits, and reports no skipped file.
static bool load_latest(const Comm *comm, const Config *config, const FieldAccess *field,
                        int64_t *step, Error *error) {
    FileList list = list_files(comm, config, field != NULL);
    RestartFile file = {0};
    bool ok, to_load;
    do {
        ok = comm_agree(comm, comm->rank != 0 || choose(&list, &file, error), error);
        comm_broadcast(comm, 0, &file, sizeof file);
        to_load = ok && field && file.header.kind != FILE_MISSING;
    } while (to_load && !load_fields(config, field, &file));
    if (to_load) {
        source = file.path;
        *step = file.header.step;
    }
    free(list.snapshots.files);
    return ok;
}

bool restart_inspect(const Comm *comm, const Config *config, Error *error) {
    return config->restart == RESTART_NONE || load_latest(comm, config, NULL, NULL, error);
}

bool restart_load(const Config *config, const FieldAccess *field, int64_t *step, Error *error) {
    return config->restart == RESTART_NONE || load_latest(field->comm, config, field, step, error);
}
