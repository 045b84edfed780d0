// Rank 0 picks a file by its header; all ranks load it, and check it against its checksum.
#include "io/arrays.h"
#include "io/header.h"
#include "io/input.h"
#include "io/snapshots.h"
#include "io/volume.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char path[FILE_PATH_BYTES];
    Header header;
} Candidate;

// Rank 0's walk through the files, furthest first.
typedef struct {
    const Comm *comm;
    const Config *config;
    bool aloud;
    Candidate named; // `restart = FILE`, or the output; missing once it has had its turn
    Snapshots snapshots;
    Error first_loss; // why the first file that may have held a field was passed over
} Search;

static Search search_start(const Comm *comm, const Config *config, bool aloud) {
    Search search = {
        .comm = comm, .config = config, .aloud = aloud, .named.header.kind = FILE_MISSING};
    const bool automatic = config->restart == RESTART_AUTO;
    if (comm->rank != 0)
        return search;
    snprintf(search.named.path, sizeof search.named.path, "%s",
             automatic ? config->output : config->restart_file);
    search.named.header = header_read(search.named.path);
    if (automatic && config->output[0])
        search.snapshots = snapshots_find(config);
    return search;
}

static bool search_next(Search *search, Candidate *candidate) {
    const Header *named = &search->named.header;
    Snapshots *snapshots = &search->snapshots;
    if (named->kind != FILE_MISSING && (named->kind != FILE_WHOLE || !snapshots->count ||
                                        named->step >= snapshots->steps[snapshots->count - 1])) {
        *candidate = search->named;
        search->named.header.kind = FILE_MISSING;
        return true;
    }
    if (!snapshots->count)
        return false;
    snapshot_path(search->config, snapshots->steps[--snapshots->count], candidate->path);
    candidate->header = header_read(candidate->path);
    return true;
}

static bool refuse_file(const Config *config, const Candidate *candidate, Error *error) {
    return config_refuse(config, KEY_RESTART, error, "%s %s", candidate->path,
                         candidate->header.complaint);
}

// False if the run must not go on to an earlier file.
static bool pass_over(Search *search, const Candidate *candidate, Error *error) {
    const FileKind kind = candidate->header.kind;
    if (search->config->restart == RESTART_FILE || kind == FILE_NEWER || kind == FILE_UNREADABLE)
        return refuse_file(search->config, candidate, error);
    if (search->aloud)
        fprintf(stderr, "haloapp: restart=auto passes over %s, which %s\n", candidate->path,
                candidate->header.complaint);
    if (kind != FILE_NO_FIELDS && !search->first_loss.status)
        error_set(&search->first_loss, STATUS_BAD_INPUT, "%s %s", candidate->path,
                  candidate->header.complaint);
    return true;
}

static bool check_fits(const Config *config, const Candidate *candidate, Error *error) {
    Error differences;
    if (!header_matches(&candidate->header, config, &differences))
        return config_refuse(config, KEY_RESTART, error, "%s is of another problem: %s. %s",
                             candidate->path, differences.text,
                             config->restart == RESTART_AUTO
                                 ? "Match its settings, move it away, or choose another output name"
                                 : "Match its settings, or name another file");
    return candidate->header.step <= config->steps ||
           config_refuse(config, KEY_RESTART, error,
                         "%s is at step %lld, past steps=%lld; raise steps, or name an earlier "
                         "snapshot as restart=FILE",
                         candidate->path, (long long)candidate->header.step,
                         (long long)config->steps);
}

// The next file with a whole header, or a missing one for a fresh start.
static bool choose(Search *search, Candidate *candidate, Error *error) {
    const Config *config = search->config;
    if (config->restart == RESTART_FILE && search->named.header.kind == FILE_MISSING)
        return config_refuse(config, KEY_RESTART, error,
                             "%s does not exist; name an output or a snapshot, or use auto",
                             search->named.path);
    while (search_next(search, candidate)) {
        if (candidate->header.kind == FILE_WHOLE)
            return check_fits(config, candidate, error);
        if (!pass_over(search, candidate, error))
            return false;
    }
    candidate->header.kind = FILE_MISSING;
    return !search->first_loss.status ||
           config_refuse(config, KEY_RESTART, error,
                         "%s, and there is no whole file to take instead; to start afresh, move "
                         "the files away or choose another output name",
                         search->first_loss.text);
}

static bool choose_together(Search *search, Candidate *candidate, Error *error) {
    if (!comm_agree(search->comm, search->comm->rank != 0 || choose(search, candidate, error),
                    error))
        return false;
    comm_broadcast(search->comm, 0, candidate, sizeof *candidate);
    return true;
}

bool restart_inspect(const Comm *comm, const Config *config, Error *error) {
    if (config->restart == RESTART_NONE)
        return true;
    Search search = search_start(comm, config, false);
    Candidate candidate = {0};
    const bool ok = choose_together(&search, &candidate, error);
    free(search.snapshots.steps);
    return ok;
}

typedef struct {
    const FieldAccess *field;
    int variable;
} Destination;

static bool store(void *context, Box box, const void *values, Error *error) {
    (void)error;
    const Destination *to = context;
    to->field->write(to->field, to->variable, box, values);
    return true;
}

// Collective. If the file fails, its header says why afterwards.
static bool load_fields(const Config *config, const FieldAccess *field, Candidate *candidate) {
    Header *header = &candidate->header;
    Error cause = {0};
    bool ok = true;
    for (int variable = 0; ok && variable < config->variables; variable++) {
        char name[32];
        snprintf(name, sizeof name, FIELD_PATH, variable);
        Volume volume;
        ok = volume_open(&volume, candidate->path, name, &cause) &&
             volume_has_size(&volume, config->grid, &cause) &&
             volume_read(&volume, field->owned, config->precision, store,
                         &(Destination){field, variable}, &cause);
        volume_close(&volume);
    }
    ok = comm_agree(field->comm, ok, &cause);
    if (ok && field->checksum(field) == header->checksum)
        return true;
    header->kind = FILE_DAMAGED;
    snprintf(header->complaint, sizeof header->complaint, "is damaged (%.360s)",
             ok ? "its values do not match its checksum" : cause.text);
    return false;
}

static char source[FILE_PATH_BYTES];

const char *restart_source(void) {
    return source;
}

static bool load_furthest(Search *search, const FieldAccess *field, RestartPoint *point,
                          Error *error) {
    Candidate candidate = {0};
    while (choose_together(search, &candidate, error)) {
        if (candidate.header.kind == FILE_MISSING)
            return true;
        if (load_fields(search->config, field, &candidate)) {
            memcpy(source, candidate.path, sizeof source);
            *point = (RestartPoint){.loaded = true, .step = candidate.header.step, .path = source};
            return true;
        }
        if (!comm_agree(search->comm,
                        search->comm->rank != 0 || pass_over(search, &candidate, error), error))
            break;
    }
    return false;
}

bool restart_load(const Config *config, const FieldAccess *field, RestartPoint *point,
                  Error *error) {
    *point = (RestartPoint){0};
    if (config->restart == RESTART_NONE)
        return true;
    // Its values are part of the problem that the file must match.
    if (config->initial == INITIAL_FILE && !initial_file_load(config, field, error))
        return false;
    Search search = search_start(field->comm, config, true);
    const bool ok = load_furthest(&search, field, point, error);
    free(search.snapshots.steps);
    return ok;
}
