#include "io/header.h"

#include "io/staged_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static const char FORMAT[] = "haloapp";
static const Key PROBLEM_KEYS[] = {
    KEY_EQUATION, KEY_GRID,  KEY_STENCIL, KEY_PRECISION, KEY_VARIABLES, KEY_BOUNDARY, KEY_ALPHA,
    KEY_COURANT,  KEY_SPEED, KEY_SHIFT,   KEY_SOLVER,    KEY_INITIAL,   KEY_SEED};

// A file of this equation has no such line.
static const char USUAL_EQUATION[] = "equation=diffusion\n";

static Phrase initial_checksum, speed_checksum;

void header_set_checksum(Key key, uint64_t checksum) {
    *(key == KEY_INITIAL ? &initial_checksum : &speed_checksum) =
        text_format("%s_checksum=%016llx\n", config_key_name(key), (unsigned long long)checksum);
}

static Prose describe_problem(const Config *config) {
    Prose problem = {0};
    for (size_t i = 0; i < COUNT_OF(PROBLEM_KEYS); i++) {
        const Key key = PROBLEM_KEYS[i];
        const bool from_file = (key == KEY_INITIAL && config->initial == INITIAL_FILE) ||
                               (key == KEY_SPEED && config->speed == SPEED_FILE);
        const Phrase line = text_format(
            "%s=%.64s%s\n", config_key_name(key),
            from_file ? "file" : config_value(config, key).text,
            key == KEY_SOLVER && config_has_multigrid(config) ? " preconditioner=multigrid" : "");
        if (config_uses(config, key) && strcmp(line.text, USUAL_EQUATION) != 0 &&
            (key != KEY_SEED || config->initial == INITIAL_RANDOM))
            prose_add(&problem, "%s", line.text);
        else if (key == KEY_ALPHA) // a release that knows only diffusion then refuses the file
            prose_add(&problem, "alpha=none\n");
    }
    prose_add(&problem, "%s%s", initial_checksum.text, speed_checksum.text);
    return problem;
}

static Prose with_equation(const char *problem) {
    Prose whole = {0};
    prose_add(&whole, "%s%s", strstr(problem, "equation=") ? "" : USUAL_EQUATION, problem);
    return whole;
}

static int line_length(const char *line) {
    return (int)strcspn(line, "\n");
}

static const char *next_line(const char *line) {
    const char *end = line + line_length(line);
    return *end ? end + 1 : end;
}

Prose header_differences(const Header *header, const Config *config) {
    const Prose problem = with_equation(describe_problem(config).text),
                stored = with_equation(header->problem);
    Prose differences = {0};
    for (const char *ours = problem.text; *ours; ours = next_line(ours)) {
        const char *theirs = stored.text;
        while (*theirs && strncmp(theirs, ours, strcspn(ours, "=") + 1) != 0)
            theirs = next_line(theirs);
        // A key that only one side has is skipped: another one differs then, and is reported.
        if (*theirs && strncmp(theirs, ours, (size_t)line_length(ours) + 1) != 0)
            prose_add(&differences, "%sit has %.*s, this run has %.*s",
                      differences.length ? "; " : "", line_length(theirs), theirs,
                      line_length(ours), ours);
    }
    return differences;
}

// The attribute `seal` is a checksum of the header itself.
static uint64_t seal_of(const char *problem, int64_t step, uint64_t checksum) {
    const Phrase numbers =
        text_format("%lld %016llx", (long long)step, (unsigned long long)checksum);
    return hash_text(hash_text(0xCBF29CE484222325U, problem), numbers.text);
}

void header_write(hid_t file, const Config *config, const Summary *summary, bool snapshot) {
    const Prose problem = describe_problem(config);
    const uint64_t seal = seal_of(problem.text, summary->step, summary->checksum);
    const hid_t problem_type = h5_text_type(problem.length + 1);
    h5_put_text(file, "format", FORMAT);
    h5_put_integer(file, "format_version", FORMAT_VERSION);
    h5_put_integer(file, "step", summary->step);
    h5_put_integer(file, "snapshot", snapshot);
    h5_put(file, "problem", problem_type, 0, problem.text);
    h5_put(file, "field_checksum", H5T_NATIVE_UINT64, 0, &summary->checksum);
    h5_put(file, "seal", H5T_NATIVE_UINT64, 0, &seal);
    H5_CHECK(H5Tclose(problem_type));
}

void header_write_state(hid_t file, const Config *config, const SavedState *state) {
    const hid_t group = h5_create_group(file, STATE_PATH);
    h5_put(group, "checksum", H5T_NATIVE_UINT64, 0, &state->checksum);
    for (size_t i = 0; config_traits(config)->converges && i < COUNT_OF(SAVED_NUMBERS); i++)
        h5_put(group, SAVED_NUMBERS[i], H5T_NATIVE_DOUBLE, 0, &state->number[i]);
    H5_CHECK(H5Gclose(group));
}

// What is missing stays 0, and the checksum then shows whether it should have been there.
static SavedState read_state(hid_t file) {
    SavedState state = {0};
    const hid_t group = H5Gopen2(file, STATE_PATH, H5P_DEFAULT);
    if (group < 0)
        return state;
    (void)h5_get(group, "checksum", H5T_NATIVE_UINT64, &state.checksum);
    for (size_t i = 0; i < COUNT_OF(SAVED_NUMBERS); i++)
        (void)h5_get(group, SAVED_NUMBERS[i], H5T_NATIVE_DOUBLE, &state.number[i]);
    H5_CHECK(H5Gclose(group));
    return state;
}

PRINTF_LIKE(2, 3) static Header unusable(FileKind kind, const char *format, ...) {
    Header header = {.kind = kind};
    FORMAT_INTO(header.why_unusable, sizeof header.why_unusable, format);
    return header;
}

static Header damaged(const char *reason) {
    return unusable(FILE_DAMAGED, "is damaged (%s)", reason);
}

static Header foreign(void) {
    return unusable(FILE_FOREIGN, "is not a haloapp output");
}

static Header read_attributes(hid_t file) {
    // HDF5 keeps variable-length text without a checksum and can loop for ever on a damaged one,
    // so read none from a file that has a seal.
    const htri_t sealed = H5Aexists(file, "seal");
    if (sealed < 0)
        return damaged(h5_reason());
    char format[16];
    if (!sealed && (!h5_get_text(file, "format", format, sizeof format) || strcmp(format, FORMAT)))
        return foreign();

    int64_t version = 0;
    if (h5_get(file, "format_version", H5T_NATIVE_INT64, &version) && version > FORMAT_VERSION)
        return unusable(FILE_NEWER,
                        "has format version %lld, and this haloapp reads only up to version %d; "
                        "it needs a newer haloapp",
                        (long long)version, FORMAT_VERSION);
    Header header = {.kind = FILE_WHOLE, .residual = NAN, .tolerance = NAN};
    uint64_t seal = 0;
    if (version < 1 || !h5_get(file, "step", H5T_NATIVE_INT64, &header.step) ||
        !h5_get(file, "field_checksum", H5T_NATIVE_UINT64, &header.checksum) ||
        !h5_get_text(file, "problem", header.problem, sizeof header.problem) ||
        !h5_get(file, "seal", H5T_NATIVE_UINT64, &seal) ||
        seal != seal_of(header.problem, header.step, header.checksum))
        return damaged("its header does not match its checksum");

    const htri_t has_fields = H5Lexists(file, "fields", H5P_DEFAULT);
    if (has_fields < 0)
        return damaged(h5_reason());
    header.state = read_state(file);
    // These stay as they are if the file lacks them.
    (void)h5_get(file, "summary/first_step", H5T_NATIVE_INT64, &header.first_step);
    (void)h5_get(file, "summary/residual", H5T_NATIVE_DOUBLE, &header.residual);
    (void)h5_get(file, "config/tolerance", H5T_NATIVE_DOUBLE, &header.tolerance);
    int64_t snapshot = 0;
    header.snapshot = h5_get(file, "snapshot", H5T_NATIVE_INT64, &snapshot) && snapshot;
    if (!has_fields) {
        header.kind = FILE_NO_FIELDS;
        snprintf(header.why_unusable, sizeof header.why_unusable,
                 "holds no fields (it had write_fields=off)");
    }
    return header;
}

// HDF5 could not open it: a binary file may be the remains of an output, but a text file is not.
static Header classify_unopened(const char *path, const char *reason) {
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return unusable(FILE_UNREADABLE, "cannot be read: %s", strerror(errno));
    char start[4096];
    const size_t count = fread(start, 1, sizeof start, stream);
    (void)fclose(stream);
    if (count == 0)
        return damaged("it is empty");
    if (start[0] != '\x89' && !memchr(start, 0, count))
        return foreign();
    return unusable(FILE_DAMAGED, "is damaged, or not a haloapp output (%s)", reason);
}

Header header_read(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? unusable(FILE_MISSING, "does not exist")
                   : unusable(FILE_UNREADABLE, "cannot be read: %s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return unusable(FILE_FOREIGN, "is %s, not a haloapp output",
                        S_ISDIR(status.st_mode) ? "a folder" : "a special file");
    const hid_t file = h5_open_file(path);
    if (file < 0)
        return classify_unopened(path, h5_reason());
    const Header header = read_attributes(file);
    H5_CHECK(H5Fclose(file));
    return header;
}

Path header_output(const char *path) {
    Path output = {""};
    const Header header = header_read(path);
    const hid_t file = header_is_output(&header) ? h5_open_file(path) : -1;
    if (file >= 0 && !h5_get_text(file, "config/output", output.text, PATH_BYTES))
        output.text[0] = '\0';
    h5_close(file);
    return output;
}
