#include "io/xdmf.h"

#include "io/header.h"
#include "io/sealed_text.h"
#include "io/snapshots.h"
#include "io/volume/volume.h"
#include "util/clock.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPENING "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!-- Written by haloapp"

Path xdmf_path(const Config *config) {
    return output_stem(config->output, ".xmf");
}

bool xdmf_is_ours(const char *path) {
    return file_starts_with(path, OPENING);
}

// An index holds nothing of its own until someone edits it. Those of release 1.0 have no seal.
bool xdmf_is_superseded(const Config *config, const char *path) {
    return sealed_text_is_intact(path, "") ||
           file_starts_with(path, config->overwrite ? OPENING
                                                    : OPENING ", which replaces it in every run.");
}

// The index grows with the series, so writing it for every snapshot would take quadratic time.
static const double MOST_SHARE_OF_TIME = 0.02;

// Where the fields of one step are.
typedef struct {
    const char *file;    // absolute, or from the index's folder
    const char *dataset; // NULL: as in an output
    size_t value_bytes;
    int64_t step;
} Frame;

// A snapshot's name, and what was under it at the last look.
typedef struct {
    Snapshot snapshot;
    FileStamp seen;
    bool fits;
} Member;

// This run's, kept between calls so that the folder is listed once and no file is opened twice.
static struct {
    bool started;
    Snapshots earlier; // what the folder held at the start
    int earlier_joined;
    Member *members; // by ascending step
    int count;
    Frame initial; // with no file if there is none to show
    double write_after;
} series;

static void join(Snapshot snapshot) {
    series.members = grow(series.members, (size_t)series.count, sizeof(Member));
    series.members[series.count++] = (Member){.snapshot = snapshot};
}

// Any run's snapshot fits if it is of the same problem, since it then holds exactly what this run
// would have written. While a run goes on, users delete snapshots and other jobs replace them.
static bool fits(Member *member, const Config *config, const char *path) {
    const FileStamp stamp = path_stamp(path);
    if (stamp != member->seen) {
        const Header header = header_read(path);
        member->seen = stamp;
        member->fits = header.kind == FILE_WHOLE && header.step == member->snapshot.step &&
                       !header_differences(&header, config).length;
    }
    return member->fits;
}

// No file is written for step 0, but the user's own volume may already hold that field.
static Frame initial_frame(const Config *config) {
    static char file[PATH_MAX];
    static Volume volume;
    char folder[PATH_MAX];
    if (config->initial != INITIAL_FILE || config->variables > 1 ||
        config_traits(config)->converges || !realpath(config->initial_source.file, file) ||
        !realpath(path_folder(config->output).text, folder) || strchr(file, ':') ||
        strchr(config->initial_source.name, ':'))
        return (Frame){0};
    Error error;
    const size_t bytes = volume_open(&volume, file, config->initial_source.name, true, &error)
                             ? volume_plain_bytes(&volume)
                             : 0;
    volume_close(&volume);
    const size_t length = strlen(folder);
    const bool inside = !strncmp(file, folder, length) && file[length] == '/';
    return bytes ? (Frame){inside ? file + length + 1 : file, volume.stored_name.text, bytes, 0}
                 : (Frame){0};
}

bool xdmf_add(const Config *config, int64_t step, bool snapshot) {
    if (!series.started) {
        series.earlier = snapshots_find(config);
        series.initial = initial_frame(config);
    }
    series.started = true;
    const Snapshots *earlier = &series.earlier;
    while (series.earlier_joined < earlier->count &&
           earlier->files[series.earlier_joined].step < step)
        join(earlier->files[series.earlier_joined++]);
    if (snapshot)
        join((Snapshot){.step = step});
    return !snapshot || clock_now() >= series.write_after;
}

static void print_escaped(FILE *out, const char *text) {
    for (; *text; text++)
        if (strchr("&<>\"'\t\n\r", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
}

// The planes between cells: 0, 1, ... cells.
static void print_planes(FILE *out, int64_t cells) {
    fprintf(out,
            "      <DataItem Dimensions=\"%lld\" NumberType=\"Float\" Precision=\"8\" "
            "Format=\"XML\">",
            (long long)cells + 1);
    for (long long plane = 0; plane <= cells; plane++)
        fprintf(out, plane ? " %lld" : "%lld", plane);
    fputs("</DataItem>\n", out);
}

// Readers agree best on listed planes. But their XML parser gives up at 10 MB of text, so a very
// long grid gets an origin and a spacing.
static void print_mesh(FILE *out, const int64_t grid[AXES]) {
    enum { MOST_LISTED_PLANES = 100000 };
    const long long x = grid[AXIS_X], y = grid[AXIS_Y], z = grid[AXIS_Z];
    const bool listed = x + y + z <= MOST_LISTED_PLANES;
    fprintf(out,
            "    <Topology TopologyType=\"%s\" Dimensions=\"%lld %lld %lld\"/>\n"
            "    <Geometry GeometryType=\"%s\">\n",
            listed ? "3DRectMesh" : "3DCoRectMesh", z + 1, y + 1, x + 1,
            listed ? "VXVYVZ" : "ORIGIN_DXDYDZ");
    for (int axis = 0; listed && axis < AXES; axis++)
        print_planes(out, grid[axis]);
    if (!listed)
        fputs("      <DataItem Dimensions=\"3\" Format=\"XML\">0 0 0</DataItem>\n"
              "      <DataItem Dimensions=\"3\" Format=\"XML\">1 1 1</DataItem>\n",
              out);
    fputs("    </Geometry>\n", out);
}

static void print_grid(FILE *out, const Config *config, Frame frame) {
    const long long x = config->grid[AXIS_X], y = config->grid[AXIS_Y], z = config->grid[AXIS_Z];
    fprintf(out,
            "   <Grid Name=\"haloapp\" GridType=\"Uniform\">\n"
            "    <Time Value=\"%lld\"/>\n",
            (long long)frame.step);
    print_mesh(out, config->grid);
    // If the file name has a colon, readers would mistake the part before it for a storage type.
    const char *domain = strchr(frame.file, ':') ? "FILE:" : "";
    for (int variable = 0; variable < config->variables; variable++) {
        fprintf(out,
                "    <Attribute Name=\"u%d\" AttributeType=\"Scalar\" Center=\"Cell\">\n"
                "      <DataItem Dimensions=\"%lld %lld %lld\" NumberType=\"Float\" "
                "Precision=\"%zu\" Format=\"HDF\">%s%s",
                variable, z, y, x, frame.value_bytes, domain, frame.file[0] == '/' ? "" : "./");
        print_escaped(out, frame.file);
        fputc(':', out);
        print_escaped(out, frame.dataset ? frame.dataset : text_format(FIELD_PATH, variable).text);
        fputs("</DataItem>\n    </Attribute>\n", out);
    }
    fputs("   </Grid>\n", out);
}

// An output with no snapshots stays one picture, so that viewers open on the result.
static void print_series(FILE *out, const Config *config, const char *latest, int64_t step) {
    const size_t bytes = precision_bytes(config->precision);
    int64_t shown = -1;
    for (int i = 0; i < series.count; i++) {
        Member *member = &series.members[i];
        const int64_t at = member->snapshot.step;
        const Path path = snapshot_path(config, member->snapshot);
        if (at == shown || (at < step && !fits(member, config, path.text)))
            continue;
        if (shown < 0 && at > 0 && series.initial.file &&
            access(config->initial_source.file, F_OK) == 0)
            print_grid(out, config, series.initial);
        if (at < step)
            print_grid(out, config, (Frame){path_name(path.text), NULL, bytes, at});
        shown = at;
    }
    print_grid(out, config, (Frame){path_name(latest), NULL, bytes, step});
}

bool xdmf_write(const char *path, const Config *config, const char *latest, int64_t step,
                Error *error) {
    const double start = clock_now();
    char *text = NULL;
    FILE *out = text_stream_open(&text);
    fputs(OPENING ", " BLANK_SEAL " -->\n<Xdmf Version=\"2.0\">\n <Domain>\n"
                  "  <Grid Name=\"steps\" GridType=\"Collection\" CollectionType=\"Temporal\">\n",
          out);
    print_series(out, config, latest, step);
    fputs("  </Grid>\n </Domain>\n</Xdmf>\n", out);
    text_stream_close(out);
    const bool ok = sealed_text_write(path, text, "", error);
    free(text);
    series.write_after = start + (clock_now() - start) / MOST_SHARE_OF_TIME;
    return ok;
}
