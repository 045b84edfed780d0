#include "io/contents.h"

#include "cpu/runtime/simd.h"
#include "io/header.h"
#include "util/version.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char STEP_TIMES[] = "/timings/step";

// A series would grow with the square of the steps if each snapshot repeated every sample.
enum { MOST_SNAPSHOT_SAMPLES = 32 };

static int samples_merged(const Results *results, bool snapshot) {
    return snapshot ? (int)larger(1, divide_up(results->step_samples, MOST_SNAPSHOT_SAMPLES)) : 1;
}

void contents_put_config(hid_t file, const Config *config) {
    const hid_t group = h5_create_group(file, "config");
    for (Key key = 0; key < KEY_COUNT; key++) {
        const Value value = config_value(config, key);
        if (value.kind != VALUE_ABSENT)
            h5_put_value(group, config_key_name(key), value);
    }
    H5_CHECK(H5Gclose(group));
}

void contents_put_machine(hid_t file) {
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
                      const Results *results, const SavedState *state, bool snapshot) {
    const hid_t file = h5_create_file(path);
    header_write(file, config, &results->summary, snapshot);
    contents_put_config(file, config);
    contents_put_machine(file);
    put_summary(file, &results->summary);
    H5_CHECK(H5Gclose(h5_create_group(file, "/timings")));
    H5_CHECK(H5Gclose(h5_create_group(file, "/timings/phases")));
    if (config->write_fields)
        H5_CHECK(H5Gclose(h5_create_group(file, "/fields")));
    if (config->write_fields && config_stored_fields(config) > config->variables)
        header_write_state(file, config, state);
    arrays_create_datasets(arrays, file);
    if (config->write_fields)
        axes_attach(file, config->variables);

    const hid_t step_times = H5_CHECK(H5Dopen2(file, STEP_TIMES, H5P_DEFAULT));
    h5_put_integer(step_times, "steps_per_sample",
                   larger(1, results->steps_per_sample) * samples_merged(results, snapshot));
    H5_CHECK(H5Dclose(step_times));
    H5_CHECK(H5Fclose(file));
}

static void list_ranks(Arrays *arrays, const Results *results) {
    typedef struct {
        int rank;
        RankInfo info;
        Box box;
        double compute_seconds, copy_bandwidth_gbs;
        Topology topology;
        GpuState gpu;
        PcieLink best_link;
    } Row;
    static const H5Column MACHINE[] = {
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
        COLUMN_AS("mps_unknown", Row, info.gpu.mps_unknown),
        COLUMN_AS("driver_version", Row, info.gpu.driver_version),
        COLUMN_AS("runtime_version", Row, info.gpu.runtime_version),
        COLUMN_AS("box_low", Row, box.low),
        COLUMN_AS("box_high", Row, box.high),
        COLUMN_AS("cpu_model", Row, topology.cpu_model),
        COLUMN_AS("kernel", Row, topology.kernel),
        COLUMN_AS("numa_nodes", Row, topology.numa_nodes),
        COLUMN_AS("network_adapter", Row, topology.network_adapter),
        COLUMN_AS("gpu_pci", Row, gpu.rating.pci),
        COLUMN_AS("gpu_numa_node", Row, topology.gpu_numa_node),
        COLUMN_AS("gpu_numa_distance", Row, topology.gpu_numa_distance),
        COLUMN_AS("pcie_generation", Row, gpu.link.generation),
        COLUMN_AS("pcie_width", Row, gpu.link.width),
        COLUMN_AS("pcie_max_generation", Row, best_link.generation),
        COLUMN_AS("pcie_max_width", Row, best_link.width),
        COLUMN_AS("gpu_readings", Row, gpu.readings),
        COLUMN_AS("gpu_clock_mhz", Row, gpu.clock_mhz),
        COLUMN_AS("gpu_max_clock_mhz", Row, gpu.rating.max_clock_mhz),
        COLUMN_AS("gpu_memory_clock_mhz", Row, gpu.memory_clock_mhz),
        COLUMN_AS("gpu_celsius", Row, gpu.celsius),
        COLUMN_AS("gpu_power_limit_watts", Row, gpu.rating.power_limit_watts),
        COLUMN_AS("gpu_throttle", Row, gpu.throttle),
        COLUMN_AS("gpu_joules", Row, gpu.joules),
        {0},
    };
    static const H5Column TIMINGS[] = {
        COLUMN(Row, rank), COLUMN(Row, compute_seconds), COLUMN(Row, copy_bandwidth_gbs), {0}};
    const RankEvidence *own = &results->own;
    const Row row = {arrays->comm->rank,          own->info,     results->box, own->compute_seconds,
                     results->copy_bandwidth_gbs, own->topology, own->gpu,     best_pcie_link(own)};
    arrays_add_table(arrays, "/machine/ranks", MACHINE, &row, 1, sizeof row);
    arrays_add_table(arrays, "/timings/ranks", TIMINGS, &row, 1, sizeof row);
}

static void list_settings(Arrays *arrays, const Results *results) {
    static const H5Column COLUMNS[] = {
        COLUMN(Setting, name), COLUMN(Setting, value), COLUMN(Setting, rank), {0}};
    arrays_add_table(arrays, "/machine/settings", COLUMNS, results->settings,
                     results->setting_count, sizeof(Setting));
}

static void list_findings(Arrays *arrays, const Results *results) {
    typedef struct {
        int finding, rank;
        char host[HOST_BYTES];
    } Row;
    static const H5Column FINDINGS[] = {
        COLUMN(Finding, code), COLUMN(Finding, text), COLUMN(Finding, rank_count), {0}};
    static const H5Column RANKS[] = {
        COLUMN(Row, finding), COLUMN(Row, rank), COLUMN(Row, host), {0}};
    const int count = results->finding_count;
    arrays_add_table(arrays, "/summary/findings", FINDINGS, results->findings, count,
                     sizeof(Finding));

    Row *rows = NULL;
    int used = 0;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < results->findings[i].rank_count; j++) {
            rows = grow(rows, (size_t)used, sizeof *rows);
            rows[used] = (Row){.finding = i, .rank = results->findings[i].ranks[j]};
            memcpy(rows[used++].host, results->findings[i].hosts[j], HOST_BYTES);
        }
    arrays_add_table(arrays, "/summary/finding_ranks", RANKS, rows, used, sizeof *rows);
    free(rows);

    static const H5Column SLOWNESS[] = {COLUMN(Slowness, rank), COLUMN(Slowness, ratio), {0}};
    arrays_add_table(arrays, "/summary/slowness", SLOWNESS, results->slowness,
                     results->slowness ? results->summary.ranks : 0, sizeof(Slowness));
}

static void list_checks(Arrays *arrays, const Results *results) {
    static const H5Column COLUMNS[] = {
        COLUMN(Check, passed), COLUMN(Check, counted), COLUMN(Check, text), {0}};
    const int count = arrays->comm->rank == 0 ? results->check_count : 0;
    arrays_add_table(arrays, "/summary/checks", COLUMNS, results->checks, count, sizeof(Check));
}

static void list_links(Arrays *arrays, const Results *results) {
    static const H5Column COLUMNS[] = {
        COLUMN(Link, source),          COLUMN(Link, destination),   COLUMN(Link, direction),
        COLUMN(Link, bytes),           COLUMN(Link, seconds),       COLUMN(Link, path),
        COLUMN(Link, latency_seconds), COLUMN(Link, bandwidth_gbs), {0},
    };
    arrays_add_table(arrays, "/timings/links", COLUMNS, results->own.links, results->own.link_count,
                     sizeof(Link));
    static const H5Column SLOW[] = {COLUMN(SlowLink, source),
                                    COLUMN(SlowLink, destination),
                                    COLUMN(SlowLink, seconds),
                                    COLUMN(SlowLink, usual_seconds),
                                    {0}};
    arrays_add_table(arrays, "/summary/slow_links", SLOW, results->slow_links,
                     results->slow_link_count, sizeof(SlowLink));
}

static void list_levels(Arrays *arrays, const Results *results) {
    static const H5Column COLUMNS[] = {COLUMN(LevelFigures, level),
                                       COLUMN(LevelFigures, grid),
                                       COLUMN(LevelFigures, box),
                                       COLUMN(LevelFigures, whole),
                                       COLUMN(LevelFigures, messages),
                                       COLUMN(LevelFigures, message_bytes),
                                       COLUMN(LevelFigures, gathered_bytes),
                                       COLUMN(LevelFigures, compute_seconds),
                                       COLUMN(LevelFigures, exchange_seconds),
                                       {0}};
    if (results->level_count)
        arrays_add_table(arrays, "/timings/levels", COLUMNS, results->levels,
                         arrays->comm->rank == 0 ? results->level_count : 0, sizeof(LevelFigures));
}

static void list_trace(Arrays *arrays, const Results *results) {
    typedef struct {
        Span span;
        char phase[16];
    } Row;
    static const H5Column COLUMNS[] = {
        COLUMN_AS("rank", Row, span.rank),
        COLUMN_AS("step", Row, span.step),
        COLUMN(Row, phase),
        COLUMN_AS("lane", Row, span.lane),
        COLUMN_AS("begin", Row, span.begin),
        COLUMN_AS("end", Row, span.end),
        COLUMN_AS("alone", Row, span.alone),
        {0},
    };
    Row *rows = allocate((size_t)results->span_count, sizeof *rows);
    for (int i = 0; i < results->span_count; i++) {
        rows[i].span = results->spans[i];
        snprintf(rows[i].phase, sizeof rows[i].phase, "%s", PHASE_NAMES[rows[i].span.phase]);
    }
    arrays_add_table(arrays, "/timings/trace", COLUMNS, rows, results->span_count, sizeof *rows);
    free(rows);
}

static void list_samples(Arrays *arrays, const char *path, const double *seconds, int count) {
    const hid_t type = H5_CHECK(H5Tcopy(H5T_NATIVE_DOUBLE));
    memcpy(arrays_add_rows(arrays, path, type, 2, 1, count), seconds,
           (size_t)count * sizeof *seconds);
}

static void list_step_times(Arrays *arrays, const Results *results, int merged) {
    const int64_t steps = results->summary.step - results->sample_origin,
                  each = results->steps_per_sample;
    double *means = arrays_add_rows(arrays, STEP_TIMES, H5_CHECK(H5Tcopy(H5T_NATIVE_DOUBLE)), 2, 1,
                                    divide_up(results->step_samples, merged));
    for (int i = 0; i < results->step_samples; i++) {
        // The first and the last may have fewer steps.
        const int64_t first = (i - i % merged) * each;
        const int64_t in_sample =
                          results_steps_between(results, i * each, smaller((i + 1) * each, steps)),
                      in_mean = results_steps_between(results, first,
                                                      smaller(first + merged * each, steps));
        means[i / merged] += results->step_seconds[i] * ((double)in_sample / (double)in_mean);
    }
}

void contents_list(Arrays *arrays, const Config *config, const Results *results,
                   const SavedState *state, Box owned, bool snapshot) {
    list_ranks(arrays, results);
    list_settings(arrays, results);
    list_findings(arrays, results);
    list_checks(arrays, results);
    list_links(arrays, results);
    list_levels(arrays, results);
    list_trace(arrays, results);
    list_step_times(arrays, results, samples_merged(results, snapshot));
    for (Phase phase = 0; phase < PHASES; phase++)
        if (results->phase_seconds[phase])
            list_samples(arrays, text_format("/timings/phases/%s", PHASE_NAMES[phase]).text,
                         results->phase_seconds[phase], results->phase_samples);
    if (!config->write_fields)
        return;
    axes_list(arrays, config->grid);
    for (int variable = 0; variable < fields_in_file(config, state); variable++)
        arrays_add_field(arrays, config, variable, owned);
}
