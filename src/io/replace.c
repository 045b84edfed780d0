#include "io/replace.h"

#include "io/header.h"
#include "io/input.h"
#include "io/snapshots.h"
#include "io/supersede.h"
#include "io/xdmf.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool holds_something(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > 0);
}

static bool same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool refuse(const Config *config, const char *path, const char *why, Error *error) {
    return config_refuse(config, KEY_OUTPUT, error,
                         "%s %s. It will not be replaced: move it, or choose another output name",
                         path, why);
}

// An output may be named like another's snapshot. Whichever came first keeps the name.
static bool is_anothers(const char *link, const Header *header, bool snapshot) {
    char path[PATH_MAX]; // it is the target of a link that gets replaced
    if (header->snapshot == snapshot || !realpath(link, path))
        return false;
    return snapshot ? !strcmp(path_name(header_output(path).text), path_name(path))
                    : snapshot_is_of(path, header->step, header_output(path).text);
}

static Path kept_name(const char *path, int number) {
    Path name;
    snprintf(name.text, sizeof name.text, "%.*s.kept%d", PATH_BYTES, path, number);
    return name;
}

static bool check_file(const Config *config, const char *path, bool snapshot, Error *error) {
    if (!holds_something(path))
        return true;
    if (initial_file_reads(path))
        return refuse(config, path,
                      config->speed == SPEED_FILE ? "is one of this run's input files"
                                                  : "is this run's initial file",
                      error);
    const Header header = header_read(path);
    if (may_overwrite(config, &header))
        return true;
    if (access(kept_name(path_target(path).text, 99).text, F_OK) != 0 && errno == ENAMETOOLONG)
        return refuse(config, path, "has too long a name to be kept as NAME.keptN", error);
    if (!header_is_output(&header))
        return (header.kind == FILE_DAMAGED && config->restart == RESTART_AUTO) ||
               refuse(config, path, header.why_unusable, error);
    return !is_anothers(path, &header, snapshot) ||
           refuse(config, path,
                  snapshot ? "is another run's output" : "is another output's snapshot", error);
}

static bool check_snapshots(const Config *config, Error *error) {
    if (!config->snapshot_every)
        return true;
    const Snapshots found = snapshots_find(config);
    bool ok = true;
    for (int i = 0; ok && i < found.count; i++) {
        const Snapshot file = found.files[i];
        if (!file.former_name && file.step > 0 && file.step <= config->steps &&
            file.step % config->snapshot_every == 0)
            ok = check_file(config, snapshot_path(config, file).text, true, error);
    }
    free(found.files);
    return ok;
}

static bool check_index(const Config *config, Error *error) {
    const Path path = xdmf_path(config);
    return !config->write_fields || !holds_something(path.text) || xdmf_is_ours(path.text) ||
           refuse(config, path.text, "was not written by haloapp", error);
}

bool replace_check(const Config *config, Error *error) {
    const char *extension = strrchr(path_name(config->output), '.');
    if (extension && !strcmp(extension, ".xmf"))
        return config_refuse(config, KEY_OUTPUT, error,
                             "%s is the name of an XDMF file beside an output; end it in .h5",
                             config->output);
    return check_file(config, config->output, false, error) && check_index(config, error) &&
           check_snapshots(config, error);
}

bool replace_check_text(const Config *config, const char *path, Error *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return refuse(config, path, "is not a plain file", error);
    const hid_t file = h5_open_file(path);
    h5_close(file);
    return file < 0 || refuse(config, path, "is an HDF5 file", error);
}

bool replace_is_needless(const Summary *summary, const char *path) {
    if (summary->step > summary->first_step)
        return false;
    const Header earlier = header_read(path);
    const bool needless =
        header_is_output(&earlier) && (same_file(restart_source(), path) ||
                                       (summary->stopped_by && earlier.step >= summary->step));
    if (needless)
        fprintf(stderr, "haloapp: %s stays as it is, at step %lld: this run made no step\n", path,
                (long long)earlier.step);
    return needless;
}

// A link leaves the file under its name too, so that a kill cannot leave that name empty. A folder
// cannot be linked, and nor can anything on some file systems.
static bool keep(const char *path, const char *why, Error *error) {
    Path name;
    struct stat status;
    for (int number = 1;; number++) {
        name = kept_name(path, number);
        if (lstat(name.text, &status) == 0)
            continue;
        if (link(path, name.text) == 0 || (errno != EEXIST && rename(path, name.text) == 0))
            break;
        if (errno != EEXIST)
            return error_set(error, STATUS_FAILURE, "cannot keep %s as %s: %s", path, name.text,
                             strerror(errno));
    }
    fprintf(stderr, "haloapp: %s %s; it is kept as %s\n", path, why, name.text);
    return true;
}

bool replace_file(const StagedFile *file, FileStamp seen, const char *why_keep, Error *error) {
    const char *path = file->path;
    // Editors take no lock, and some file systems keep locks per host.
    if (path_stamp(path) != seen)
        why_keep = "changed while this run looked at it";
    else if (!*why_keep && access(path, W_OK) != 0)
        why_keep = "is write-protected";
    return (!*why_keep || !holds_something(path) || keep(path, why_keep, error)) &&
           staged_file_rename(file, error);
}
