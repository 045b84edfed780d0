#include "io/links_file.h"

#include "io/contents.h"
#include "io/header.h"
#include "io/replace.h"

#include <string.h>
#include <unistd.h>

static const char FORMAT[] = "haloapp-links";

static bool is_links_file(const char *path) {
    char format[sizeof FORMAT + 1];
    const hid_t file = h5_open_file(path);
    const bool is = file >= 0 && H5Aexists(file, "seal") == 0 &&
                    h5_get_text(file, "format", format, sizeof format) && !strcmp(format, FORMAT);
    h5_close(file);
    return is;
}

static bool prepare_on_rank_0(const Config *config, Error *error) {
    if (access(config->output, F_OK) == 0 && !is_links_file(config->output))
        return config_refuse(config, KEY_OUTPUT, error,
                             "%s is not an output of --links. It will not be replaced: move it, or "
                             "choose another output name",
                             config->output);
    StagedFile *trial = staged_file_create(config->output, error);
    const bool ok = trial;
    if (ok)
        staged_file_clear_stale(trial);
    staged_file_free(trial);
    return ok;
}

bool links_file_prepare(const Comm *comm, const Config *config, Error *error) {
    return !config->output[0] ||
           comm_agree(comm, comm->rank != 0 || prepare_on_rank_0(config, error), error);
}

static void *add_matrix(Arrays *arrays, const char *group, const char *name, hid_t type, int rows,
                        int64_t columns) {
    return arrays_add_rows(arrays, text_format("%s/%s", group, name).text, H5_CHECK(H5Tcopy(type)),
                           2, rows, columns);
}

// A row for each member. A host with fewer ranks than others leaves the rest of its rows
// unmeasured.
static void list_league(Arrays *arrays, const League *league, const char *group) {
    const int64_t columns = comm_max_count(arrays->comm, league->members);
    const int rows = league->members > 0;
    float *seconds = add_matrix(arrays, group, "seconds", H5T_NATIVE_FLOAT, rows, columns),
          *latency = add_matrix(arrays, group, "latency_seconds", H5T_NATIVE_FLOAT, rows, columns),
          *usual = add_matrix(arrays, group, "usual_seconds", H5T_NATIVE_FLOAT, rows, columns);
    uint8_t *verdict = add_matrix(arrays, group, "verdict", H5T_NATIVE_UINT8, rows, columns);
    for (int peer = 0; peer < rows * columns; peer++) {
        const Pair pair = peer < league->members ? league->row[peer] : UNTIMED_PAIR;
        seconds[peer] = (float)pair.seconds;
        latency[peer] = (float)pair.latency;
        usual[peer] = (float)pair.usual;
        verdict[peer] = (uint8_t)pair_verdict(&pair);
    }
}

static void list_ranks(Arrays *arrays, const Seat *seat) {
    static const H5Column COLUMNS[] = {COLUMN_AS("host", Seat, info.host),
                                       COLUMN_AS("host_number", Seat, host),
                                       COLUMN_AS("local_rank", Seat, info.local_rank),
                                       COLUMN_AS("gpu_name", Seat, info.gpu.name),
                                       COLUMN_AS("gpu_uuid", Seat, info.gpu.uuid),
                                       COLUMN_AS("slow_host", Seat, blamed[BETWEEN_HOSTS]),
                                       COLUMN_AS("slow_rank", Seat, blamed[WITHIN_HOSTS]),
                                       {0}};
    arrays_add_table(arrays, "/ranks", COLUMNS, seat, 1, sizeof *seat);
}

static void put_totals(hid_t file, const char *name, const PairTotals *totals) {
    const hid_t group = h5_create_group(file, name);
#define PUT_TOTAL(type, key)                                                                       \
    h5_put(group, #key,                                                                            \
           _Generic(totals->key, double                                                            \
                    : H5T_NATIVE_DOUBLE, int64_t                                                   \
                    : H5T_NATIVE_INT64),                                                           \
           0, &totals->key);
    FOR_EACH_PAIR_TOTAL(PUT_TOTAL)
    H5_CHECK(H5Gclose(group));
}

static void lay_out(const char *path, const Arrays *arrays, const Config *config,
                    const PairsSummary *summary) {
    const hid_t file = h5_create_file(path);
    h5_put_text(file, "format", FORMAT);
    h5_put_integer(file, "format_version", 1);
    h5_put_integer(file, "message_bytes", summary->message_bytes);
    h5_put_text(file, "stopped_by", summary->stopped_by ? summary->stopped_by : "");
    contents_put_config(file, config);
    contents_put_machine(file);
    put_totals(file, "summary", &summary->all);
    for (int which = 0; which < LEAGUES; which++)
        put_totals(file, LEAGUE_NAMES[which], &summary->of[which]);
    arrays_create_datasets(arrays, file);
    H5_CHECK(H5Fclose(file));
}

// No timing of the links supersedes another.
static bool commit(const Config *config, const StagedFile *file, Error *error) {
    if (!staged_file_flush(file, error))
        return false;
    const NameLock lock = name_lock(config->output);
    const FileStamp seen = path_stamp(config->output);
    const bool replaces = config->overwrite && is_links_file(config->output);
    const bool ok = replace_file(file, seen, replaces ? "" : "holds earlier timings", error);
    name_unlock(&lock);
    return ok;
}

bool links_file_write(const Config *config, const Pairs *pairs, const PairsSummary *summary,
                      Error *error) {
    const Comm *comm = &pairs->machine->comm;
    h5_start();
    Arrays arrays = {.comm = comm};
    list_ranks(&arrays, &summary->own);
    for (int which = 0; which < LEAGUES; which++)
        list_league(&arrays, &pairs->league[which], LEAGUE_NAMES[which]);
    SharedFile file = {0};
    bool ok = shared_file_create(&file, &arrays, config->output, error);
    if (ok && comm->rank == 0)
        lay_out(file.names.temporary, &arrays, config, summary);
    ok = ok &&
         comm_agree(comm, comm->rank != 0 || staged_file_reserve(file.staged, error), error) &&
         arrays_write(&arrays, NULL, &file, config->read_back, error) &&
         comm_agree(comm, comm->rank != 0 || commit(config, file.staged, error), error);
    if (!ok)
        error->status = STATUS_FAILURE; // the input was good when the run began
    staged_file_free(file.staged);
    arrays_free(&arrays);
    return ok;
}
