#include "io/replace.h"

#include "io/header.h"
#include "io/input.h"
#include "io/snapshots.h"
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

static bool is_output(const Header *header) {
    return header->kind == FILE_WHOLE || header->kind == FILE_NO_FIELDS;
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

static bool would_lose_checkpoint(const Config *config, const Header *header) {
    const bool restarts =
        config->restart == RESTART_AUTO ||
        (config->restart == RESTART_FILE && same_file(config->restart_file, config->output));
    return restarts && !config->write_fields && header->kind == FILE_WHOLE &&
           header->step < config->steps;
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
    if (!is_output(&header))
        return (header.kind == FILE_DAMAGED && config->restart == RESTART_AUTO) ||
               refuse(config, path, header.why_unusable, error);
    if (is_anothers(path, &header, snapshot))
        return refuse(config, path,
                      snapshot ? "is another run's output" : "is another output's snapshot", error);
    return !would_lose_checkpoint(config, &header) ||
           config_refuse(config, KEY_WRITE_FIELDS, error,
                         "timings alone would replace the checkpoint %s; turn write_fields on, or "
                         "name it as restart=FILE and choose another output name",
                         path);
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
    h5_start();
    const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        return true;
    H5_CHECK(H5Fclose(file));
    return refuse(config, path, "is an HDF5 file", error);
}

// NULL if the run has more to give than the earlier file holds.
static const char *reason_to_keep(const Config *config, const Summary *summary, const char *path,
                                  const Header *earlier) {
    const bool adds_field = summary->step == earlier->step && earlier->kind == FILE_NO_FIELDS;
    const bool further = config->write_fields && (summary->step > earlier->step || adds_field);
    if (same_file(restart_source(), path))
        return further ? NULL : "this run restarted from it, and adds no later field";
    if (summary->step > summary->first_step)
        return NULL;
    // A solve can be complete without an iteration, as when f is zero.
    if (summary->converged == ANSWER_YES && summary->step == 0 && config->steps > 0)
        return NULL;
    // With no step made, a field may still have come from a snapshot.
    if (further && !header_differences(earlier, config).length)
        return NULL;
    // A run that asks for step 0 replaces the like.
    if (config->steps == 0 && earlier->step == 0 &&
        (config->write_fields || earlier->kind == FILE_NO_FIELDS))
        return NULL;
    return "this run made no step";
}

bool replace_is_allowed(const Config *config, const Summary *summary, const char *path) {
    const Header earlier = header_read(path);
    if (!is_output(&earlier) || (restart_found_output_damaged() && config->write_fields))
        return true;
    const char *reason = reason_to_keep(config, summary, path, &earlier);
    if (reason)
        fprintf(stderr, "haloapp: %s stays as it is, at step %lld: %s\n", path,
                (long long)earlier.step, reason);
    return !reason;
}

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

// For a damaged file that `restart = auto` skipped, anything put here during the run, and timings
// that give way to a snapshot's field.
bool replace_make_way(const Summary *summary, const StagedFile *output, const StagedFile *index,
                      Error *error) {
    const char *path = staged_file_target(output);
    if (holds_something(path)) {
        const Header earlier = header_read(path);
        const bool only_timings = earlier.kind == FILE_NO_FIELDS && earlier.step > 0 &&
                                  summary->step == summary->first_step;
        if ((!is_output(&earlier) || only_timings) && !set_aside(path, earlier.why_unusable, error))
            return false;
    }
    path = index ? staged_file_target(index) : NULL;
    return !path || !holds_something(path) || xdmf_is_ours(path) ||
           set_aside(path, "was not written by haloapp", error);
}
