#include "io/contents.h"

#include "cpu/runtime/simd.h"
#include "io/header.h"
#include "util/version.h"

#include <string.h>
#include <time.h>

static const char STEP_TIMES[] = "/timings/step";

static void put_config(hid_t file, const Config *config) {
    const hid_t group = h5_create_group(file, "config");
    for (Key key = 0; key < KEY_COUNT; key++) {
        const Value value = config_value(config, key);
        if (value.kind != VALUE_ABSENT)
            h5_put_value(group, config_key_name(key), value);
    }
    H5_CHECK(H5Gclose(group));
}

static void put_machine(hid_t file) {
    char created[32];
    struct tm utc;
    const time_t now = time(NULL);
    if (!gmtime_r(&now, &utc) || !strftime(created, sizeof created, "%Y-%m-%dT%H:%M:%SZ", &utc))
        fatal("cannot tell the date");
    const char *cuda = cuda_build_description();

    const hid_t group = h5_create_group(file, "machine");
    h5_put_text(group, "haloapp_version", HALOAPP_VERSION);
    h5_put_text(group, "commit", version_commit());
    h5_put_text(group, "mpi_version", mpi_version());
    h5_put_text(group, "hdf5_version", h5_version());
    h5_put_text(group, "cuda_build", cuda ? cuda : "none");
    h5_put_text(group, "cpu_simd", simd_name(simd_chosen()));
    h5_put_text(group, "created", created);
    H5_CHECK(H5Gclose(group));
}

static void put_summary(hid_t file, const Summary *summary) {
    const hid_t group = h5_create_group(file, "summary");
    for (const char *const *key = SUMMARY_KEYS; *key; key++)
        h5_put_value(group, *key, summary_value(summary, *key));
    H5_CHECK(H5Gclose(group));
}

void contents_lay_out(const char *path, const Arrays *arrays, const Config *config,
                      const Results *results, bool snapshot) {
    const hid_t file = h5_create_file(path);
    header_write(file, config, &results->summary, snapshot);
    put_config(file, config);
    put_machine(file);
    put_summary(file, &results->summary);
    H5_CHECK(H5Gclose(h5_create_group(file, "/timings")));
    H5_CHECK(H5Gclose(h5_create_group(file, "/timings/phases")));
    if (config->write_fields)
        H5_CHECK(H5Gclose(h5_create_group(file, "/fields")));
    arrays_create(arrays, file);

    const hid_t step_times = H5_CHECK(H5Dopen2(file, STEP_TIMES, H5P_DEFAULT));
    h5_put_integer(step_times, "steps_per_sample", larger(1, results->steps_per_sample));
    H5_CHECK(H5Dclose(step_times));
    H5_CHECK(H5Fclose(file));
}

typedef enum {
    COLUMN_FLAG,
    COLUMN_INT,
    COLUMN_INT64,
    COLUMN_REAL,
    COLUMN_TRIPLE,
    COLUMN_TEXT
} Kind;

typedef struct {
    const char *name;
    size_t offset, bytes;
    Kind kind;
} Column;

// A column takes its type from the struct's member, so the two cannot drift apart.
#define MEMBER(Row, member) (((Row *)0)->member)
#define COLUMN_AS(name, Row, member)                                                                    \
    {                                                                                                   \
        name, offsetof(Row, member), sizeof MEMBER(Row, member),                                      \
     _Generic(MEMBER(Row, member),                                                                 \
         bool: COLUMN_FLAG,                                                                        \
         int: COLUMN_INT,                                                                          \
         int64_t: COLUMN_INT64,                                                                    \
         double: COLUMN_REAL,                                                                      \
         int64_t *: COLUMN_TRIPLE,                                                                 \
         char *: COLUMN_TEXT) \
    }
#define COLUMN(Row, member) COLUMN_AS(#member, Row, member)

static hid_t column_type(const Column *column) {
    if (column->kind == COLUMN_TEXT)
        return h5_text_type(column->bytes);
    if (column->kind == COLUMN_TRIPLE)
        return H5_CHECK(H5Tarray_create2(H5T_NATIVE_INT64, 1, (hsize_t[]){AXES}));
    const hid_t numbers[] = {[COLUMN_FLAG] = H5T_NATIVE_UINT8,
                             [COLUMN_INT] = H5T_NATIVE_INT,
                             [COLUMN_INT64] = H5T_NATIVE_INT64,
                             [COLUMN_REAL] = H5T_NATIVE_DOUBLE};
    return H5_CHECK(H5Tcopy(numbers[column->kind]));
}

// Rows are stored without the struct's padding, and without whatever follows the end of a text.
typedef struct {
    const Column *columns; // ends with a NULL name
    char *next;
} Table;

static Table table_add(Arrays *arrays, const char *path, const Column *columns, int64_t rows) {
    size_t row_bytes = 0, offset = 0;
    for (const Column *column = columns; column->name; column++)
        row_bytes += column->bytes;
    const hid_t row_type = H5_CHECK(H5Tcreate(H5T_COMPOUND, row_bytes));
    for (const Column *column = columns; column->name; column++) {
        const hid_t type = column_type(column);
        H5_CHECK(H5Tinsert(row_type, column->name, offset, type));
        H5_CHECK(H5Tclose(type));
        offset += column->bytes;
    }
    return (Table){columns, arrays_add_rows(arrays, path, row_type, 1, rows, 1)};
}

static void table_append(Table *table, const void *row) {
    for (const Column *column = table->columns; column->name; column++) {
        const char *value = (const char *)row + column->offset;
        memcpy(table->next, value,
               column->kind == COLUMN_TEXT ? strnlen(value, column->bytes - 1) : column->bytes);
        table->next += column->bytes;
    }
}

static void list_ranks(Arrays *arrays, const Results *results) {
    typedef struct {
        int rank;
        RankInfo info;
        Box box;
        double compute_seconds, copy_bandwidth_gbs;
    } Row;
    static const Column MACHINE[] = {
        COLUMN(Row, rank),
        COLUMN_AS("host", Row, info.host),
        COLUMN_AS("cpus", Row, info.cpus),
        COLUMN_AS("cores", Row, info.cores),
        COLUMN_AS("threads", Row, info.threads),
        COLUMN_AS("local_rank", Row, info.local_rank),
        COLUMN_AS("local_ranks", Row, info.local_ranks),
        COLUMN_AS("shares_cores", Row, info.shares_cores),
        COLUMN_AS("gpu_name", Row, info.gpu.name),
        COLUMN_AS("gpu_uuid", Row, info.gpu.uuid),
        COLUMN_AS("gpu_ranks", Row, info.gpu_ranks),
        COLUMN_AS("has_priorities", Row, info.gpu.has_priorities),
        COLUMN_AS("under_mps", Row, info.gpu.under_mps),
        COLUMN_AS("driver_version", Row, info.gpu.driver_version),
        COLUMN_AS("runtime_version", Row, info.gpu.runtime_version),
        COLUMN_AS("box_low", Row, box.low),
        COLUMN_AS("box_high", Row, box.high),
        {0},
    };
    static const Column TIMINGS[] = {
        COLUMN(Row, rank), COLUMN(Row, compute_seconds), COLUMN(Row, copy_bandwidth_gbs), {0}};
    const Row row = {arrays->comm->rank, results->own.info, results->box,
                     results->own.compute_seconds, results->copy_bandwidth_gbs};
    Table machine = table_add(arrays, "/machine/ranks", MACHINE, 1);
    Table timings = table_add(arrays, "/timings/ranks", TIMINGS, 1);
    table_append(&machine, &row);
    table_append(&timings, &row);
}

static void list_findings(Arrays *arrays, const Results *results) {
    typedef struct {
        int finding, rank;
        char host[HOST_BYTES];
    } Named;
    static const Column FINDINGS[] = {
        COLUMN(Finding, code), COLUMN(Finding, text), COLUMN(Finding, rank_count), {0}};
    static const Column NAMED[] = {
        COLUMN(Named, finding), COLUMN(Named, rank), COLUMN(Named, host), {0}};
    const int count = results->finding_count;
    int64_t named_count = 0;
    for (int i = 0; i < count; i++)
        named_count += results->findings[i].rank_count;

    Table findings = table_add(arrays, "/summary/findings", FINDINGS, count);
    Table named = table_add(arrays, "/summary/finding_ranks", NAMED, named_count);
    for (int i = 0; i < count; i++) {
        const Finding *finding = &results->findings[i];
        table_append(&findings, finding);
        for (int j = 0; j < finding->rank_count; j++) {
            Named row = {.finding = i, .rank = finding->ranks[j]};
            memcpy(row.host, finding->hosts[j], sizeof row.host);
            table_append(&named, &row);
        }
    }
}

static void list_checks(Arrays *arrays, const Results *results) {
    static const Column COLUMNS[] = {
        COLUMN(Check, passed), COLUMN(Check, counted), COLUMN(Check, text), {0}};
    const int count = arrays->comm->rank == 0 ? results->check_count : 0;
    Table table = table_add(arrays, "/summary/checks", COLUMNS, count);
    for (int i = 0; i < count; i++)
        table_append(&table, &results->checks[i]);
}

static void list_links(Arrays *arrays, const Results *results) {
    static const Column COLUMNS[] = {
        COLUMN(Link, source),
        COLUMN(Link, destination),
        COLUMN(Link, direction),
        COLUMN(Link, bytes),
        COLUMN(Link, seconds),
        COLUMN(Link, path),
        {0},
    };
    Table table = table_add(arrays, "/timings/links", COLUMNS, results->own.link_count);
    for (int i = 0; i < results->own.link_count; i++)
        table_append(&table, &results->own.links[i]);
}

static void list_trace(Arrays *arrays, const Results *results) {
    typedef struct {
        Span span;
        char phase[16];
    } Row;
    static const Column COLUMNS[] = {
        COLUMN_AS("rank", Row, span.rank),
        COLUMN_AS("step", Row, span.step),
        COLUMN(Row, phase),
        COLUMN_AS("lane", Row, span.lane),
        COLUMN_AS("begin", Row, span.begin),
        COLUMN_AS("end", Row, span.end),
        COLUMN_AS("alone", Row, span.alone),
        {0},
    };
    Table table = table_add(arrays, "/timings/trace", COLUMNS, results->span_count);
    for (int i = 0; i < results->span_count; i++) {
        Row row = {.span = results->spans[i]};
        snprintf(row.phase, sizeof row.phase, "%s", PHASE_NAMES[row.span.phase]);
        table_append(&table, &row);
    }
}

static void list_samples(Arrays *arrays, const char *path, const double *seconds, int count) {
    const hid_t type = H5_CHECK(H5Tcopy(H5T_NATIVE_DOUBLE));
    memcpy(arrays_add_rows(arrays, path, type, 2, 1, count), seconds,
           (size_t)count * sizeof *seconds);
}

void contents_list(Arrays *arrays, const Config *config, const Results *results, Box owned) {
    list_ranks(arrays, results);
    list_findings(arrays, results);
    list_checks(arrays, results);
    list_links(arrays, results);
    list_trace(arrays, results);
    list_samples(arrays, STEP_TIMES, results->step_seconds, results->step_samples);
    for (Phase phase = 0; phase < PHASES; phase++) {
        char path[sizeof arrays->array->path];
        snprintf(path, sizeof path, "/timings/phases/%s", PHASE_NAMES[phase]);
        if (results->phase_seconds[phase])
            list_samples(arrays, path, results->phase_seconds[phase], results->phase_samples);
    }
    for (int variable = 0; config->write_fields && variable < config->variables; variable++)
        arrays_add_field(arrays, variable, config->precision, config->grid, owned);
}
